//! The metrics that are worked out when they are scraped, so that a change pays nothing for them.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    sync::{Arc, atomic::Ordering},
};

use ursa_control::revisions::{listed_in, proxy_kinds};
use ursa_model::{
    DataplaneInsight, Mesh, Spec, Str, Timestamp, Zone, ZoneInsight,
    insight::{is_online, subscriptions},
    status::Stage,
};
use ursa_net::ServerCertificate;
use ursa_observe::metrics::METRICS;
use ursa_store::{Snapshot, Store};
use ursa_translate::{Installation, World, analysis};

/// Linux reports processor time in these to every program.
const TICKS_A_SECOND: f64 = 100.0;

pub fn of_process(certificates: &[Arc<ServerCertificate>]) {
    METRICS.build_info.of(env!("CARGO_PKG_VERSION")).set(1.0);
    if let Some(end) = certificates.iter().filter_map(|it| analysis::first_expiry(&it.pem())).min() {
        METRICS.server_certificate_expiry_seconds.set(end.as_second() as f64);
    }
    let stat = fs::read_to_string("/proc/self/stat").unwrap_or_default();
    let in_user_and_kernel = stat.rsplit(')').next().unwrap_or_default().split_whitespace().skip(11).take(2);
    let ticks: f64 = in_user_and_kernel.filter_map(|field| field.parse::<f64>().ok()).sum();
    METRICS.cpu_seconds.inner().store((ticks / TICKS_A_SECOND).to_bits(), Ordering::Relaxed);
    let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
    let kibibytes = status.split_whitespace().skip_while(|word| *word != "VmRSS:").nth(1);
    METRICS.resident_memory_bytes.set(kibibytes.and_then(|it| it.parse().ok()).unwrap_or(0.0) * 1024.0);
}

pub fn of_store(store: &Store, is_global: bool) {
    let now = store.snapshot();
    METRICS.leader.set(store.membership().borrow().fence.is_some().into());
    for kind in store.registry().kinds() {
        METRICS.resources.of(kind.name).set(now.count(kind) as f64);
    }
    if is_global {
        zones(&now);
    }
    proxies(&now);
    rejections(&now);
    authorities(&now);
    proxy_certificates(&now);
}

fn zones(now: &Snapshot) {
    let (held_back, online): (Vec<_>, Vec<_>) =
        now.all::<ZoneInsight>().filter(|it| it.is_online()).partition(|it| !it.held_back.is_empty());
    let offline = now.count(Zone::kind()).saturating_sub(online.len() + held_back.len());
    for (state, count) in [("online", online.len()), ("held_back", held_back.len()), ("offline", offline)] {
        METRICS.zones.of(state).set(count as f64);
    }
}

fn proxies(now: &Snapshot) {
    let all: usize = proxy_kinds().into_iter().map(|(kind, _)| now.count(kind)).sum();
    let insights = proxy_kinds().into_iter().flat_map(|(_, insights)| now.list(insights));
    let connected = insights.filter(|insight| is_online(subscriptions(insight)));
    let (online, stuck): (Vec<_>, Vec<_>) = connected.partition(|insight| listed_in(insight).is_empty());
    let offline = all.saturating_sub(online.len() + stuck.len());
    for (state, count) in [("online", online.len()), ("stuck", stuck.len()), ("offline", offline)] {
        METRICS.proxies.of(state).set(count as f64);
    }
}

fn rejections(now: &Snapshot) {
    let kinds = proxy_kinds().into_iter().map(|(_, insights)| insights).chain([ZoneInsight::kind()]);
    let standing = kinds.flat_map(|kind| now.list(kind)).flat_map(|insight| listed_in(insight));
    let at_fault: BTreeSet<_> = standing.map(|rejection| (rejection.by.to_string(), rejection.resource)).collect();
    for stage in [Stage::Envoy, Stage::Translation, Stage::Sync].map(|stage| stage.to_string()) {
        METRICS.rejected_resources.of(&stage).set(at_fault.iter().filter(|(by, _)| *by == stage).count() as f64);
    }
}

fn authorities(now: &Snapshot) {
    let mut world = World::new(Installation { zone: Str::default(), internal_networks: vec![], policies: vec![] });
    analysis::authority_kinds().into_iter().flat_map(|kind| now.list(kind)).for_each(|it| world.apply(None, Some(it)));
    METRICS.authority_expiry_seconds.clear();
    for mesh in now.list(Mesh::kind()).map(|mesh| &mesh.key.name) {
        if let Some(end) = world.engine.inspect(|view| analysis::authority_expiry(view, mesh)) {
            METRICS.authority_expiry_seconds.of(mesh).set(end.as_second() as f64);
        }
    }
}

fn proxy_certificates(now: &Snapshot) {
    let (time, mut first, mut overdue) = (Timestamp::now(), BTreeMap::<Str, Timestamp>::new(), 0.0);
    for insight in now.all::<DataplaneInsight>().filter(|insight| is_online(&insight.subscriptions)) {
        let Some((mtls, end)) = insight.mtls.as_ref().and_then(|it| Some((it, it.certificate_expiration_time?))) else {
            continue;
        };
        first.entry(insight.key().mesh.clone()).and_modify(|first| *first = end.min(*first)).or_insert(end);
        overdue += f64::from(mtls.is_overdue(time));
    }
    METRICS.proxy_certificates_overdue.set(overdue);
    METRICS.proxy_certificate_expiry_seconds.clear();
    for (mesh, end) in first {
        METRICS.proxy_certificate_expiry_seconds.of(&mesh).set(end.as_second() as f64);
    }
}
