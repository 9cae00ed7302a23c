//! The listener through which the control plane reaches Envoy's admin interface, and probes its readiness.

use ursa_engine::View;
use ursa_model::{Duration, GlobalSecret, Str};

use crate::{
    Node,
    envoy::{
        build,
        tls::{DownstreamTlsContext, subject_alt_name_matcher::SanType},
    },
    feature,
    mtls::{CertificateRequest, Issuer, Subject, san, sds_context},
    plan::{ChainPlan, ClusterPlan, Endpoint, HttpPlan, ListenerPlan, Origin, RoutePlan, matchers},
    policy::ProxyPlan,
    world::object,
};

const IDENTITY_SECRET: &str = "system_envoy_admin_identity";
const TRUST_SECRET: &str = "system_envoy_admin_ca";
const CONTROL_PLANE: &str = "kuma-cp";
const LIFETIME: Duration = Duration::from_secs(30 * 24 * 3600);

/// The name of the cluster that leads to the admin interface.
pub fn cluster_name(node: &Node) -> &'static str {
    if node.has(feature::UNIFIED_NAMES) { "system_envoy_admin" } else { "kuma:envoy:admin" }
}

/// `hosts` are the names under which the control plane may dial the proxy, and `ip` is where it listens.
pub(crate) fn add(
    view: &View<'_>,
    node: &Node,
    ip: &str,
    hosts: &[&Str],
    plan: &mut ProxyPlan,
) -> Option<CertificateRequest> {
    if node.admin_port == 0 {
        return None;
    }
    let name = cluster_name(node);
    let readiness = if node.has(feature::UNIFIED_NAMES) { "system_probe_readiness" } else { "kuma:readiness" };
    // Whatever the proxy says, these lead nowhere but to its own loopback.
    let loopback = if node.admin_address.contains(':') { "::1" } else { "127.0.0.1" };
    let local = |name, socket: &str, port| match socket {
        "" => ClusterPlan::fixed(name, Origin::Admin, vec![Endpoint::at(loopback, port)], false),
        path => ClusterPlan::unix_socket(name, Origin::Admin, path),
    };
    let readiness_socket =
        node.has(feature::READINESS_SOCKET).then(|| format!("{}/kuma-readiness-reporter.sock", node.work_dir));
    plan.clusters.push(local(name, &node.admin_socket, node.admin_port));
    plan.clusters.push(local(readiness, &readiness_socket.unwrap_or_default(), node.readiness_port));
    if ip == loopback && node.admin_socket.is_empty() {
        return None; // the admin interface itself has this address and port
    }

    let chain = |paths: &[(&str, &str)]| {
        let mut http = HttpPlan::local(name, node.ipv6);
        http.routes.extend(paths.iter().map(|&(path, cluster)| {
            RoutePlan::forward(path, &[(cluster, 1)]).with_action(|action| action.prefix_rewrite = path.into())
        }));
        ChainPlan::from(http)
    };
    let mut listener = ListenerPlan::inbound(name, Origin::Admin, ip, node.admin_port, node.has(feature::REUSE_PORT));
    listener.inspect_tls();
    listener.chains.push(chain(&[("/ready", readiness)]));

    let request = certificate(view, hosts);
    if request.is_some() {
        let mut secure = chain(&[("/ready", readiness), ("/", name)]);
        secure.matching().transport_protocol = "tls".into();
        let peers = vec![san(SanType::Dns, matchers::exact(CONTROL_PLANE))];
        secure.tls = Some(DownstreamTlsContext {
            common_tls_context: Some(sds_context(IDENTITY_SECRET, TRUST_SECRET, peers)),
            require_client_certificate: build::boolean(true),
            ..Default::default()
        });
        listener.chains.push(secure);
    }
    plan.listeners.push(listener);
    request
}

fn certificate(view: &View<'_>, hosts: &[&Str]) -> Option<CertificateRequest> {
    let name = "envoy-admin-ca";
    let bundle = object::<GlobalSecret>(view, "", name)?.data.clone();
    Some(CertificateRequest {
        secret: IDENTITY_SECRET.into(),
        trust_secret: Some(TRUST_SECRET.into()),
        issuer: Issuer { name: name.into(), cert: bundle.clone(), key: bundle, lifetime: LIFETIME },
        subject: Subject::Admin { hosts: hosts.iter().copied().filter(|host| !host.is_empty()).cloned().collect() },
    })
}
