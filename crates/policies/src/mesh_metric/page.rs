//! Tells `ursa-dp` what to collect, in the form that `kuma-dp` reads too.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use ursa_model::{Dataplane, Duration, Labels, Str, dataplane::ListenerType, label};
use ursa_translate::policy::Local;

use super::{BackendType, Conf, Sidecar};

pub(super) const PATH: &str = "/meshmetric";

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Metrics<'a> {
    applications: Option<Vec<Application<'a>>>,
    backends: &'a [Backend],
    #[serde(skip_serializing_if = "Option::is_none")]
    sidecar: Option<&'a Sidecar>,
    extra_labels: BTreeMap<String, String>,
}

#[derive(Serialize)]
struct Application<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    name: Option<&'a Str>,
    path: &'a str,
    port: u32,
    address: &'a str,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Backend {
    pub r#type: BackendType,
    pub name: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub open_telemetry: Option<Push>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Push {
    /// A socket on which Envoy listens.
    pub endpoint: String,
    pub refresh_interval: Duration,
}

pub(super) fn body(cx: &Local<'_>, conf: &Conf, backends: &[Backend]) -> Option<String> {
    let applications = conf.applications.iter().flatten().filter(|_| has_workload(cx.dataplane)).map(|each| {
        let address = each.address.as_deref().filter(|address| !address.is_empty()).unwrap_or(cx.ip);
        Application { name: each.name.as_ref(), path: &each.path, port: each.port, address }
    });
    let applications = Some(applications.collect::<Vec<_>>()).filter(|all| !all.is_empty());
    let metrics = Metrics { applications, backends, sidecar: conf.sidecar.as_ref(), extra_labels: labels(cx) };
    serde_json::to_string(&BTreeMap::from([("observability", BTreeMap::from([("metrics", metrics)]))])).ok()
}

/// False for a proxy that is nothing but a zone's ingress or egress.
fn has_workload(dataplane: &Dataplane) -> bool {
    dataplane.networking.listeners.is_empty() || !dataplane.networking.inbound.is_empty() || dataplane.is_gateway()
}

fn labels(cx: &Local<'_>) -> BTreeMap<String, String> {
    let (dataplane, mut labels) = (cx.dataplane, BTreeMap::new());
    let workload = dataplane.labels().get(label::WORKLOAD).filter(|_| has_workload(dataplane));
    let mut add = |name: &str, value: Option<&str>| {
        let name = name.into();
        labels.extend(value.filter(|value| !value.is_empty()).map(|value| (name, value.to_owned())));
    };
    if !cx.scope.unified_names {
        let mut tags: BTreeMap<&str, BTreeSet<&str>> = BTreeMap::new();
        for (key, value) in dataplane.tag_sets().flat_map(Labels::iter) {
            tags.entry(key).or_default().insert(value);
        }
        for (key, values) in tags {
            let key = key.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
            add(&key, values.first().copied());
            add(&format!("{key}s"), Some(&format!(",{},", Vec::from_iter(values).join(","))));
        }
        add("dataplane", Some(&dataplane.key().name));
        add("service", dataplane.services().min().filter(|_| workload.is_none()).map(Str::as_str));
    }
    add("mesh", Some(&cx.scope.mesh.name));
    add("zone", dataplane.labels().get(label::ZONE).map(Str::as_str));
    add("kuma.proxy_role", Some(role(dataplane)));
    add("kuma.workload", workload.map(Str::as_str));
    labels
}

fn role(dataplane: &Dataplane) -> &'static str {
    let has = |wanted| dataplane.networking.listeners.iter().any(|listener| listener.r#type == wanted);
    match (has(ListenerType::ZoneIngress), has(ListenerType::ZoneEgress)) {
        _ if dataplane.is_gateway() => "gateway",
        (true, true) => "zone-proxy",
        (true, false) => "zone-ingress",
        (false, true) => "zone-egress",
        (false, false) => "sidecar",
    }
}
