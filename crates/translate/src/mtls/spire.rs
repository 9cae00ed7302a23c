//! The way to a SPIRE agent beside the proxy, which serves its secrets in place of the control plane.

use ursa_model::{Duration, common::Protocol};

use crate::{
    Node,
    envoy::{
        build,
        core::{
            ApiConfigSource, ApiVersion, ConfigSource, GrpcService,
            api_config_source::ApiType,
            config_source::ConfigSourceSpecifier,
            grpc_service::{EnvoyGrpc, TargetSpecifier},
        },
    },
    plan::{ClusterPlan, Origin},
};

/// The agent's name for the authorities of every trust domain that it is federated with.
pub(super) const ALL_AUTHORITIES: &str = "ALL";
pub(super) const DEFAULT_TIMEOUT: Duration = Duration::from_secs(1);
const DEFAULT_SOCKET: &str = "/tmp/spire-agent/public/api.sock";
const CLUSTER: &str = "system_identity_sds-spire-agent";

pub(super) fn cluster(node: &Node, timeout: Duration) -> ClusterPlan {
    let socket = if node.spire_socket.is_empty() { DEFAULT_SOCKET } else { &node.spire_socket };
    let mut plan =
        ClusterPlan::unix_socket(CLUSTER, Origin::Policy("mesh-identity-spire"), socket).speaking(Protocol::Grpc);
    plan.cluster.connect_timeout = build::duration(timeout.to_std());
    plan
}

pub(super) fn source() -> Option<ConfigSource> {
    let agent = EnvoyGrpc { cluster_name: CLUSTER.into(), ..Default::default() };
    let api = ApiConfigSource {
        api_type: ApiType::Grpc.into(),
        transport_api_version: ApiVersion::V3.into(),
        grpc_services: vec![GrpcService {
            target_specifier: Some(TargetSpecifier::EnvoyGrpc(agent)),
            ..Default::default()
        }],
        ..Default::default()
    };
    Some(ConfigSource { config_source_specifier: Some(ConfigSourceSpecifier::ApiConfigSource(api)), ..build::ads()? })
}
