//! Service probes: Envoy checks the workload's ports, and what it finds becomes the state of their inbounds.

use std::{collections::BTreeMap, net::IpAddr, time::Duration};

use futures::{StreamExt, stream::BoxStream};
use ursa_envoy::{
    build,
    pb::envoy::{
        config::{
            core::v3::{
                Address, BindConfig, HealthCheck, HealthStatus, Pipe, SocketAddress, address,
                health_check::{HealthChecker, HttpHealthCheck, TcpHealthCheck},
                socket_address::PortSpecifier,
            },
            endpoint::v3::Endpoint,
        },
        service::health::v3::{ClusterHealthCheck, EndpointHealthResponse, HealthCheckSpecifier, LocalityEndpoints},
    },
};
use ursa_model::{
    Body, Dataplane, Key, Resource, Seconds, Str,
    dataplane::{Health, Inbound, InboundState, ServiceProbe},
};
use ursa_store::{Commit, Expect, Snapshot};
use ursa_translate::Node;

use super::Connection;

/// The check of Envoy itself, which fails once it drains.
const OWN_CHECK: &str = "probe_envoy";
/// Envoy reports even when it has nothing to check, and cannot be told to stop.
const HARDLY_EVER: Duration = Duration::from_secs(24 * 3600);

/// How often Envoy reports, and what a `serviceProbe` gets where it says nothing.
#[derive(Clone, Copy, Debug, Default)]
pub struct ProbeSettings {
    pub report_interval: Duration,
    pub interval: Duration,
    pub timeout: Duration,
    pub healthy_threshold: u32,
    pub unhealthy_threshold: u32,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Probe {
    host: Str,
    port: u32,
    intercepted: bool,
    spec: ServiceProbe,
}

/// By the name under which Envoy reports each.
pub(super) type Probes = BTreeMap<String, Probe>;

pub(super) fn wanted(snapshot: &Snapshot, key: &Key, node: &Node) -> Probes {
    let Some(dataplane) = snapshot.get(key).and_then(|stored| stored.spec::<Dataplane>()) else { return Probes::new() };
    let networking = &dataplane.networking;
    let intercepted = node.redirect.is_some() || networking.transparent_proxying.is_some();
    let probe = |inbound: &Inbound| {
        let hosts = [&inbound.service_address, &inbound.address, &networking.address];
        let host = hosts.into_iter().find(|host| !host.is_empty())?.clone();
        let spec = inbound.service_probe.clone()?;
        Some((name(inbound), Probe { host, port: inbound.workload_port(), intercepted, spec }))
    };
    networking.inbound.iter().filter_map(probe).collect()
}

fn name(inbound: &Inbound) -> String {
    format!("probe_{}_{}", inbound.address.replace(['.', ':'], "-"), inbound.port)
}

impl Connection {
    /// What Envoy is to check: now, and again whenever that changes.
    pub fn health_checks(&self) -> BoxStream<'static, HealthCheckSpecifier> {
        let (link, settings) = (self.seat.link.clone(), self.shared.settings.probes);
        let mut probes = link.probes.subscribe();
        probes.mark_changed();
        let updates = futures::stream::unfold((link, probes), move |(link, mut probes)| async move {
            probes.changed().await.ok()?;
            let wanted = probes.borrow_and_update().clone();
            Some((specifier(settings, &link.introduction.node, wanted).await, (link, probes)))
        });
        updates.boxed()
    }

    /// Writes the inbounds' states, if the report changes any.
    pub async fn report_health(&self, report: EndpointHealthResponse) {
        let (link, store) = (&self.seat.link, &self.shared.store);
        let (key, findings) = (&link.introduction.key, findings(report));
        // A predecessor that is still draining must not take its successor out of service.
        if !self.shared.is_newest(link) || revised(&store.snapshot(), key, &findings).is_none() {
            return;
        }
        let plan = |snapshot: &Snapshot| {
            let mut commit = Commit::new();
            if let Some(resource) = revised(snapshot, key, &findings) {
                commit.put_if(resource, Expect::still(snapshot.get(key)));
            }
            Ok::<_, ursa_store::Error>(commit)
        };
        if let Err(error) = store.update(plan).await {
            tracing::warn!(proxy = %key, %error, "cannot record a probe's result; the next report will try again");
        }
    }
}

async fn specifier(settings: ProbeSettings, node: &Node, probes: Probes) -> HealthCheckSpecifier {
    let mut checks = Vec::new();
    for (name, probe) in probes {
        let found = tokio::net::lookup_host((probe.host.as_str(), 0)).await.into_iter().flatten();
        let Some(ip) = found.map(|address| address.ip()).min() else {
            tracing::warn!(host = %probe.host, "cannot probe a workload whose address does not resolve");
            continue;
        };
        let tcp = HealthChecker::TcpHealthCheck(TcpHealthCheck::default());
        let mut check = check(settings, name, build::socket_address(ip.to_string(), probe.port), &probe.spec, tcp);
        check.upstream_bind_config = (probe.intercepted && !ip.is_loopback()).then(|| past_interception(ip));
        checks.push(check);
    }
    if checks.is_empty() {
        return HealthCheckSpecifier { cluster_health_checks: checks, interval: build::duration(HARDLY_EVER) };
    }
    if let Some(admin) = admin_address(node) {
        let http = HealthChecker::HttpHealthCheck(HttpHealthCheck { path: "/ready".into(), ..Default::default() });
        checks.push(check(settings, OWN_CHECK.into(), Some(admin), &ServiceProbe::default(), http));
    }
    HealthCheckSpecifier { cluster_health_checks: checks, interval: build::duration(settings.report_interval) }
}

fn check(
    defaults: ProbeSettings,
    cluster_name: String,
    address: Option<Address>,
    spec: &ServiceProbe,
    checker: HealthChecker,
) -> ClusterHealthCheck {
    // Envoy refuses a period of zero.
    let period = |given: &Option<Seconds>, default: Duration| {
        build::duration(given.as_ref().map_or(default, |given| given.0.to_std()).max(Duration::from_millis(1)))
    };
    let check = HealthCheck {
        timeout: period(&spec.timeout, defaults.timeout),
        interval: period(&spec.interval, defaults.interval),
        no_traffic_interval: period(&spec.interval, defaults.interval),
        healthy_threshold: build::uint32(spec.healthy_threshold.unwrap_or(defaults.healthy_threshold)),
        unhealthy_threshold: build::uint32(spec.unhealthy_threshold.unwrap_or(defaults.unhealthy_threshold)),
        health_checker: Some(checker),
        ..Default::default()
    };
    let endpoints = vec![Endpoint { address, ..Default::default() }];
    let locality_endpoints = vec![LocalityEndpoints { endpoints, locality: None }];
    ClusterHealthCheck { cluster_name, health_checks: vec![check], locality_endpoints, ..Default::default() }
}

fn admin_address(node: &Node) -> Option<Address> {
    if !node.admin_socket.is_empty() {
        let pipe = Pipe { path: node.admin_socket.to_string(), mode: 0 };
        return Some(Address { address: Some(address::Address::Pipe(pipe)) });
    }
    let loopback = if node.admin_address.contains(':') { "::1" } else { "127.0.0.1" };
    build::socket_address(loopback, node.admin_port).filter(|_| node.admin_port != 0)
}

/// The firewall rules let connections from this source through to the workload.
fn past_interception(to: IpAddr) -> BindConfig {
    let address = if to.is_ipv6() { "::6" } else { "127.0.0.6" }.into();
    let source = SocketAddress { address, port_specifier: Some(PortSpecifier::PortValue(0)), ..Default::default() };
    BindConfig { source_address: Some(source), ..Default::default() }
}

/// Whether each check passed.
fn findings(report: EndpointHealthResponse) -> BTreeMap<String, bool> {
    let found = report.cluster_endpoints_health.into_iter().filter_map(|cluster| {
        let status = cluster.locality_endpoints_health.first()?.endpoints_health.first()?.health_status();
        Some((cluster.cluster_name, status == HealthStatus::Healthy))
    });
    found.collect()
}

/// The Dataplane with the findings in it, or `None` if it has them already.
fn revised(snapshot: &Snapshot, key: &Key, findings: &BTreeMap<String, bool>) -> Option<Resource> {
    let stored = snapshot.get(key)?;
    let (mut dataplane, mut changed) = (stored.spec::<Dataplane>()?.clone(), false);
    let probed = |inbound: &&mut Inbound| inbound.service_probe.is_some() && inbound.state != InboundState::Ignored;
    for inbound in dataplane.networking.inbound.iter_mut().filter(probed) {
        let ready = findings.get(&name(inbound)).map(|&passed| passed && findings.get(OWN_CHECK) != Some(&false));
        if let Some(ready) = ready.filter(|&ready| ready != inbound.is_ready()) {
            inbound.state = if ready { InboundState::Ready } else { InboundState::NotReady };
            (inbound.health, changed) = (Some(Health { ready }), true);
        }
    }
    changed.then(|| Resource { spec: Body::new(dataplane), ..Resource::clone(stored) })
}
