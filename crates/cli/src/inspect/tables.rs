use std::collections::BTreeMap;

use serde_json::Value;
use ursa_model::{
    Dataplane, DataplaneInsight, Kind, MeshInsight, Registry, Spec, Timestamp, Zone, ZoneInsight,
    dataplane::InboundState,
    insight::{ResponseStats, Subscription, is_online},
    mesh_insight::{ServiceStatus, ServiceSummary},
    zone::KdsSubscription,
};

use super::skew;
use crate::{
    get::{name_columns, tags},
    output::{Table, ago, span},
    target::Item,
};

struct Proxy {
    dataplane: Dataplane,
    /// The insights of zone proxies are a part of a Dataplane's.
    insight: DataplaneInsight,
    latest: Subscription,
    zone_offline: bool,
}

impl Proxy {
    fn status(&self) -> &'static str {
        let inbounds = || self.dataplane.networking.inbound.iter().filter(|each| each.state != InboundState::Ignored);
        match (is_online(&self.insight.subscriptions), inbounds().filter(|inbound| !inbound.is_ready()).count()) {
            (false, _) => "Offline",
            // Only its zone could say that it has gone.
            _ if self.zone_offline => "Unknown",
            _ if !self.latest.rejections.is_empty() => "Stuck",
            (true, 0) => "Online",
            (true, unready) if unready == inbounds().count() => "Not ready",
            _ => "Partially degraded",
        }
    }
}

fn or_dash(text: &str) -> String {
    if text.is_empty() { "-" } else { text }.into()
}

/// The columns that proxies and zones share. `totals` has the counts of each of a row's connections.
fn connection_columns<T>(
    table: &mut Table,
    rows: &[T],
    times: impl Fn(&T) -> [Option<Timestamp>; 2],
    totals: impl Fn(&T) -> Vec<&ResponseStats>,
) {
    let sum =
        |row: &T, count: fn(&ResponseStats) -> u64| totals(row).into_iter().map(count).fold(0, u64::saturating_add);
    table.optional("CONNECTED", rows, |row| ago(times(row)[0]));
    table.optional("UPDATED", rows, |row| ago(times(row)[1]));
    table.detail("UPDATES", rows, |row| sum(row, |stats| stats.responses_sent.0));
    table.column("ERRORS", rows, |row| sum(row, |stats| stats.responses_rejected.0));
}

/// `server` is the version of the control plane that was asked.
pub fn proxies(kind: Kind, items: &[Item], zones: &[Item], server: &str) -> Table {
    let insight_field = format!(
        "{}{}Insight",
        kind.name.get(..1).unwrap_or_default().to_lowercase(),
        kind.name.get(1..).unwrap_or_default()
    );
    let is_offline =
        |zone: &&Item| zone.part::<Option<ZoneInsight>>(Some("zoneInsight")).is_some_and(|each| !each.is_online());
    let offline: Vec<&Item> = zones.iter().filter(is_offline).collect();
    let proxy = |item: &Item| {
        let insight: DataplaneInsight = item.part(Some(&insight_field));
        let latest = insight.subscriptions.iter().max_by_key(|each| (each.is_open(), each.connect_time)).cloned();
        let zone_offline = offline.iter().any(|zone| zone.name == item.zone());
        Proxy { dataplane: item.part(Some("dataplane")), latest: latest.unwrap_or_default(), insight, zone_offline }
    };
    let rows: Vec<Proxy> = items.iter().map(proxy).collect();

    let mut table = Table::default();
    name_columns(&mut table, kind, items);
    if kind.is::<Dataplane>() {
        table.elastic("TAGS", &rows, |row| tags(&row.dataplane));
    }
    table.column("STATUS", &rows, Proxy::status);
    connection_columns(
        &mut table,
        &rows,
        |row| [row.latest.connect_time, row.latest.status.last_update_time],
        |row| row.insight.subscriptions.iter().map(|each| &each.status.total).collect(),
    );
    if kind.is::<Dataplane>() {
        let certificates: Vec<_> = rows.iter().map(|row| row.insight.mtls.clone().unwrap_or_default()).collect();
        table.optional("CERT EXPIRES", &certificates, |mtls| {
            match mtls.certificate_expiration_time.map(|time| time.as_second() - Timestamp::now().as_second()) {
                None => "-".into(),
                Some(..=0) => "expired".into(),
                Some(seconds) => format!("in {}", span(seconds)),
            }
        });
        table.detail("CERT ISSUED", &certificates, |mtls| ago(mtls.last_certificate_regeneration));
        table.detail("CERTS", &certificates, |mtls| mtls.certificate_regenerations);
        table.detail("CERT BACKEND", &certificates, |mtls| or_dash(&mtls.issued_backend));
    }
    table.detail("DP VERSION", &rows, |row| or_dash(&row.latest.version.kuma_dp.version));
    table.optional("ENVOY", &rows, |row| or_dash(&row.latest.version.envoy.version));
    let zones: BTreeMap<&str, _> =
        zones.iter().map(|item| (item.name.as_str(), zone(item).2.version.kuma_cp.version)).collect();
    let skew = |(item, row): (&Item, &Proxy)| match zones.get(item.zone().as_str()) {
        Some(zone) => skew::of_proxy(&row.latest.version, zone, server),
        None => skew::of_proxy(&row.latest.version, server, ""),
    };
    skew::add_column(&mut table, &Vec::from_iter(items.iter().zip(&rows).map(skew)));
    table
}

fn zone(item: &Item) -> (Zone, ZoneInsight, KdsSubscription) {
    let insight: ZoneInsight = item.part(Some("zoneInsight"));
    let latest = insight.subscriptions.iter().max_by_key(|each| (each.is_open(), each.connect_time)).cloned();
    (item.part(Some("zone")), insight, latest.unwrap_or_default())
}

pub fn zones(items: &[Item], server: &str) -> Table {
    let rows: Vec<(Zone, ZoneInsight, KdsSubscription)> = items.iter().map(zone).collect();
    let mut table = Table::default();
    name_columns(&mut table, Zone::kind(), items);
    table.column("STATUS", &rows, |(zone, insight, _)| match (zone.is_enabled(), insight.is_online()) {
        (false, _) => "Disabled",
        (true, true) if !insight.held_back.is_empty() => "Held back",
        (true, true) => "Online",
        (true, false) => "Offline",
    });
    connection_columns(
        &mut table,
        &rows,
        |(.., latest)| [latest.connect_time, latest.status.last_update_time],
        |(_, insight, _)| insight.subscriptions.iter().map(|each| &each.status.total).collect(),
    );
    let unsynced = |insight: &ZoneInsight| {
        let all = insight.unsynced_in_zone.iter().chain(&insight.unsynced_on_global);
        all.map(|each| format!("{}/{}", each.kind, each.name)).collect::<Vec<_>>().join(",")
    };
    if rows.iter().any(|(_, insight, _)| !unsynced(insight).is_empty()) {
        table.elastic("UNSYNCED", &rows, |(_, insight, _)| or_dash(&unsynced(insight)));
    }
    table.optional("VERSION", &rows, |(.., latest)| or_dash(&latest.version.kuma_cp.version));
    table.optional("STORE", &rows, |(.., latest)| {
        or_dash(
            serde_json::from_str::<Value>(&latest.config).unwrap_or_default()["store"]["type"]
                .as_str()
                .unwrap_or_default(),
        )
    });
    let skews = rows.iter().map(|(.., latest)| skew::of_zone(&latest.version.kuma_cp.version, server));
    skew::add_column(&mut table, &Vec::from_iter(skews));
    table
}

pub fn meshes(items: &[Item], registry: &Registry) -> Table {
    let rows: Vec<MeshInsight> = items.iter().map(|item| item.part(None)).collect();
    let mut table = Table::default();
    table.column("MESH", items, |item| item.name.clone());
    table.column("DATAPLANES", &rows, |row| format!("{}/{}", row.dataplanes.online, row.dataplanes.total));
    table.column("SERVICES", &rows, |row| row.services.total);
    table.column("POLICIES", &rows, |row| row.policies.values().map(|each| u64::from(each.total)).sum::<u64>());
    for kind in registry.kinds().filter(|kind| kind.policy.is_some()) {
        table
            .detail(&kind.plural.to_uppercase(), &rows, |row| row.policies.get(kind.name).map_or(0, |each| each.total));
    }
    table
}

pub fn services(items: &[Item]) -> Table {
    let rows: Vec<ServiceSummary> = items.iter().map(|item| item.part(None)).collect();
    let mut table = Table::default();
    table.column("MESH", items, |item| item.mesh.clone());
    table.column("SERVICE", items, |item| item.name.clone());
    table.column("STATUS", &rows, |row| match row.status {
        ServiceStatus::Online => "Online",
        ServiceStatus::Offline => "Offline",
        ServiceStatus::PartiallyDegraded => "Partially degraded",
        ServiceStatus::None | ServiceStatus::NotAvailable => "Unknown",
    });
    table.column("DATAPLANES", &rows, |row| format!("{}/{}", row.dataplanes.online, row.dataplanes.total));
    table.elastic("ZONES", &rows, |row| row.zones.join(","));
    table
}

/// The policies that select a Dataplane. Of one type, a later one overrides an earlier.
pub fn policies(answer: &Value) -> Table {
    let attachments = answer["items"].as_array().into_iter().flatten();
    let by_type = attachments.filter_map(|each| each["matchedPolicies"].as_object()).flat_map(|types| types.values());
    let rows: Vec<&Value> = by_type.filter_map(Value::as_array).flatten().collect();
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let mut table = Table::default();
    table.column("TYPE", &rows, |policy| text(&policy["type"]));
    table.column("NAME", &rows, |policy| text(&policy["name"]));
    table.column("ZONE", &rows, |policy| text(&policy["labels"][ursa_model::label::ZONE]));
    table
}
