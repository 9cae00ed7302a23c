//! Totals over services, meshes and zones.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::json;
use ursa_model::{
    Key, Mesh, MeshExternalService, MeshInsight, Resource, Scope, ServiceInsight, Spec, Timestamp, Typed, Zone,
    ZoneEgress, ZoneEgressInsight, ZoneIngress, ZoneIngressInsight, ZoneInsight,
    insight::is_online,
    mesh_insight::{DataplaneStat, DataplanesByType, ServiceStatus, ServiceSummary, ServiceType},
    rest::Meta,
};

use crate::{
    Problem,
    call::{Answer, Call, json},
    list,
    roles::{Target, Verb},
};

/// A mesh has one ServiceInsight, which the API shows as one resource for each service.
#[derive(Serialize)]
struct Service<'a> {
    #[serde(flatten)]
    meta: Meta<'a>,
    #[serde(flatten)]
    summary: &'a ServiceSummary,
}

fn expand(insight: &Resource) -> impl Iterator<Item = Service<'_>> {
    let services = insight.spec::<ServiceInsight>().into_iter().flat_map(|insight| &insight.services);
    services.map(|(name, summary)| Service { meta: Meta { name, ..insight.meta() }, summary })
}

pub(crate) fn services(call: &Call, mesh: Option<&str>) -> Answer {
    call.authorize_list(ServiceInsight::kind(), mesh)?;
    let parse =
        |name: &str| ServiceType::parse(name.trim()).ok_or_else(|| Problem::field("type", "is not a type of service"));
    let types: Vec<ServiceType> =
        call.parameter("type").iter().flat_map(|all| all.split(',')).map(parse).collect::<Result<_, _>>()?;
    let name = call.parameter("name").unwrap_or_default();
    let insights =
        call.snapshot.list(ServiceInsight::kind()).filter(|each| mesh.is_none_or(|mesh| each.key.mesh == mesh));
    let insights = insights.filter(|insight| call.may_read(&insight.key));
    let wanted = |service: &Service<'_>| {
        service.meta.name.contains(name) && (types.is_empty() || types.contains(&service.summary.service_type))
    };
    let services: Vec<Service<'_>> = insights.flat_map(|insight| expand(insight)).filter(wanted).collect();
    list::page(call, &services, serde_json::to_string)
}

pub(crate) fn service(call: &Call, key: &Key) -> Answer {
    call.authorize_list(key.kind, Some(&key.mesh))?;
    let mut services = call.snapshot.list_in(key.kind, &key.mesh).flat_map(|insight| expand(insight));
    json(services.find(|service| service.meta.name == key.name).ok_or_else(|| Problem::missing(key))?)
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct Tally {
    total: u32,
    online: u32,
    offline: u32,
    partially_degraded: u32,
}

impl Tally {
    fn of(parts: impl Iterator<Item = DataplaneStat>) -> Self {
        parts.fold(Self::default(), |sum, part| Self {
            total: sum.total.saturating_add(part.total),
            online: sum.online.saturating_add(part.online),
            offline: sum.offline.saturating_add(part.offline),
            partially_degraded: sum.partially_degraded.saturating_add(part.partially_degraded),
        })
    }
}

pub(crate) fn global(call: &Call) -> Answer {
    call.caller.authorize(Verb::Read, Target::EVERYTHING)?;
    let snapshot = &call.snapshot;
    let dataplanes = |pick: fn(&DataplanesByType) -> &DataplaneStat| {
        Tally::of(snapshot.all::<MeshInsight>().map(|insight| pick(&insight.dataplanes_by_type).clone()))
    };
    let services = |wanted| {
        let all = snapshot.list(ServiceInsight::kind()).flat_map(|insight| expand(insight)).map(|each| each.summary);
        Tally::of(all.filter(|summary| summary.service_type == wanted).map(|summary| {
            let is = |status| u32::from(summary.status == status);
            let (online, offline) = (is(ServiceStatus::Online), is(ServiceStatus::Offline));
            DataplaneStat { total: 1, online, offline, partially_degraded: is(ServiceStatus::PartiallyDegraded) }
        }))
    };
    let kinds = || call.api.store.registry().kinds().filter(|kind| !kind.read_only && !kind.internal);
    let policies: usize = kinds().filter(|kind| kind.policy.is_some()).map(|kind| snapshot.count(kind)).sum();
    let resources: BTreeMap<_, _> = kinds().map(|kind| (kind.name, json!({"total": snapshot.count(kind)}))).collect();
    json(json!({
        "createdAt": Timestamp::now(),
        "meshes": {"total": snapshot.count(Mesh::kind())},
        "policies": {"total": policies},
        "resources": resources,
        "dataplanes": {
            "standard": dataplanes(|all| &all.standard),
            "gatewayBuiltin": dataplanes(|all| &all.gateway_builtin),
            "gatewayDelegated": dataplanes(|all| &all.gateway_delegated),
        },
        "services": {
            "internal": services(ServiceType::Internal),
            "external": {"total": snapshot.count(MeshExternalService::kind())},
            "gatewayBuiltin": services(ServiceType::GatewayBuiltin),
            "gatewayDelegated": services(ServiceType::GatewayDelegated),
        },
        "zones": {
            "controlPlanes": connected::<Zone, ZoneInsight>(call, |insight| insight.is_online()),
            "zoneIngresses": connected::<ZoneIngress, ZoneIngressInsight>(call, |each| is_online(&each.subscriptions)),
            "zoneEgresses": connected::<ZoneEgress, ZoneEgressInsight>(call, |each| is_online(&each.subscriptions)),
        },
    }))
}

fn connected<S: Spec, Insight: Spec>(call: &Call, online: fn(&Typed<Insight>) -> bool) -> serde_json::Value {
    json!({"total": call.snapshot.count(S::kind()), "online": call.snapshot.all().filter(online).count()})
}

/// The older form, which only counts.
pub(crate) fn global_counts(call: &Call) -> Answer {
    call.caller.authorize(Verb::Read, Target::EVERYTHING)?;
    let kinds = call.api.store.registry().kinds();
    let counted = kinds.filter(|kind| kind.scope == Scope::Global && !kind.read_only && !kind.internal);
    let resources: BTreeMap<_, _> =
        counted.map(|kind| (kind.name, json!({"total": call.snapshot.count(kind)}))).collect();
    json(json!({"type": "GlobalInsights", "creationTime": Timestamp::now(), "resources": resources}))
}
