//! Envoy cannot be told "the way that this came", so for a proxy without ADS the way is spelt out in each resource.

use std::sync::Arc;

use ursa_envoy::{
    ResourceType, build,
    pb::{
        envoy::config::core::v3::{
            ApiConfigSource, ApiVersion, GrpcService, Node,
            api_config_source::ApiType,
            config_source::ConfigSourceSpecifier,
            grpc_service::{EnvoyGrpc, TargetSpecifier},
        },
        google::protobuf::value::Kind,
    },
};

use crate::machine::Response;

/// In this field of its metadata, a node without ADS names its static cluster that leads to the control plane.
const CLUSTER_FIELD: &str = "xds.cluster";
const POLL_SECONDS: u64 = 1;
const POLL_TIMEOUT_SECONDS: u64 = 15;

pub struct SameWay(Option<Box<ConfigSourceSpecifier>>);

impl SameWay {
    pub fn of(node: &Node, api: ApiType) -> Self {
        let field = node.metadata.as_ref().and_then(|metadata| metadata.fields.get(CLUSTER_FIELD)?.kind.as_ref());
        let Some(Kind::StringValue(cluster)) = field else { return Self(None) };
        let mut source = ApiConfigSource {
            api_type: api.into(),
            transport_api_version: ApiVersion::V3.into(),
            ..Default::default()
        };
        if api == ApiType::Rest {
            source.cluster_names.push(cluster.clone());
            source.refresh_delay = build::seconds(POLL_SECONDS);
            source.request_timeout = build::seconds(POLL_TIMEOUT_SECONDS);
        } else {
            let target = TargetSpecifier::EnvoyGrpc(EnvoyGrpc { cluster_name: cluster.clone(), ..Default::default() });
            source.grpc_services.push(GrpcService { target_specifier: Some(target), ..Default::default() });
            source.set_node_on_first_message_only = true;
        }
        Self(Some(Box::new(ConfigSourceSpecifier::ApiConfigSource(source))))
    }

    pub fn apply(&self, mut response: Response) -> Response {
        if let (Some(source), ResourceType::Cluster | ResourceType::Listener) = (&self.0, response.of) {
            for resource in &mut response.resources {
                *resource = Arc::new(resource.redirected(response.of, &response.caller, source));
            }
        }
        response
    }
}
