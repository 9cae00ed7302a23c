use std::collections::BTreeSet;

use ursa_envoy::unpack;

use crate::envoy::{
    build,
    cluster::{Cluster, cluster::LbPolicy},
    core::{TransportSocket, transport_socket::ConfigType},
    endpoint::{ClusterLoadAssignment, LbEndpoint, LocalityLbEndpoints},
    tls::{
        CertificateProviderPluginInstance, CertificateValidationContext, CommonTlsContext, UpstreamTlsContext,
        common_tls_context::ValidationContextType,
    },
};

/// The name that `ursa-dp` gives the certificate files in the client's bootstrap.
const PROVIDER: &str = "mesh";

/// `None` for a cluster that serves Envoy's own purposes, such as a log collector's, or whose transport
/// gRPC cannot follow.
pub(super) fn cluster(envoys: Cluster, permissive: bool) -> Option<Cluster> {
    let hashes = matches!(envoys.lb_policy(), LbPolicy::RingHash | LbPolicy::Maglev);
    // A permissive inbound knows mesh TLS by a protocol name that gRPC cannot offer, and takes plain text.
    let transport_socket = match envoys.transport_socket.filter(|_| !permissive) {
        Some(socket) => Some(tls(socket)?),
        None => None,
    };
    Some(Cluster {
        name: envoys.name,
        cluster_discovery_type: envoys.cluster_discovery_type,
        eds_cluster_config: Some(envoys.eds_cluster_config?),
        lb_policy: if hashes { LbPolicy::RingHash } else { LbPolicy::RoundRobin }.into(),
        circuit_breakers: envoys.circuit_breakers,
        outlier_detection: envoys.outlier_detection,
        transport_socket,
        ..Default::default()
    })
}

/// The same peers and server name, with certificates from files.
fn tls(envoys: TransportSocket) -> Option<TransportSocket> {
    let context: UpstreamTlsContext = envoys.config_type.and_then(|ConfigType::TypedConfig(any)| unpack(&any).ok())?;
    let peers = match context.common_tls_context.and_then(|common| common.validation_context_type) {
        Some(ValidationContextType::CombinedValidationContext(combined)) => combined.default_validation_context,
        Some(ValidationContextType::ValidationContext(checks)) => Some(checks),
        _ => None,
    };
    let peers = peers.into_iter().flat_map(|checks| checks.match_typed_subject_alt_names).filter_map(|san| san.matcher);
    let files = || Some(CertificateProviderPluginInstance { instance_name: PROVIDER.into(), ..Default::default() });
    #[expect(deprecated, reason = "gRPC reads only the older field, and without it would take any server")]
    let checks = CertificateValidationContext {
        ca_certificate_provider_instance: files(),
        match_subject_alt_names: peers.collect(),
        ..Default::default()
    };
    let common = CommonTlsContext {
        tls_certificate_provider_instance: files(),
        validation_context_type: Some(ValidationContextType::ValidationContext(checks)),
        ..Default::default()
    };
    build::tls_socket(&UpstreamTlsContext { common_tls_context: Some(common), sni: context.sni, ..Default::default() })
}

/// gRPC ignores a locality without a weight, and refuses one without a name and a gap between priorities.
pub(super) fn endpoints(envoys: ClusterLoadAssignment) -> ClusterLoadAssignment {
    let priorities: BTreeSet<u32> = envoys.endpoints.iter().map(|group| group.priority).collect();
    let group = |group: LocalityLbEndpoints| {
        let weights = group.lb_endpoints.iter().map(|each| each.load_balancing_weight.map_or(1, |weight| weight.value));
        LocalityLbEndpoints {
            locality: Some(group.locality.unwrap_or_default()),
            load_balancing_weight: group.load_balancing_weight.or(build::uint32(weights.fold(0, u32::saturating_add))),
            priority: priorities.range(..group.priority).count() as u32,
            lb_endpoints: group.lb_endpoints.into_iter().map(|each| LbEndpoint { metadata: None, ..each }).collect(),
            ..Default::default()
        }
    };
    let endpoints = envoys.endpoints.into_iter().map(group).collect();
    ClusterLoadAssignment { cluster_name: envoys.cluster_name, endpoints, ..Default::default() }
}
