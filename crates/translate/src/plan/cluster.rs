use ursa_envoy::pack;
use ursa_model::{Str, common::Protocol, label};

use super::{Endpoint, EndpointsPlan, Origin, stat_name};
use crate::envoy::{
    build,
    cluster::{
        CircuitBreakers, Cluster,
        circuit_breakers::Thresholds,
        cluster::{
            ClusterDiscoveryType, DiscoveryType, DnsLookupFamily, EdsClusterConfig, LbPolicy, TransportSocketMatch,
        },
    },
    core::{self, BindConfig, Pipe, address},
    endpoint::{self, ClusterLoadAssignment, LbEndpoint, LocalityLbEndpoints, lb_endpoint::HostIdentifier},
    tls::UpstreamTlsContext,
    upstream_http::{
        HttpProtocolOptions,
        http_protocol_options::{ExplicitHttpConfig, UpstreamProtocolOptions, explicit_http_config::ProtocolConfig},
    },
};

#[derive(Clone, Debug)]
pub struct ClusterPlan {
    pub origin: Origin,
    pub cluster: Cluster,
    pub http: Option<HttpProtocolOptions>,
    pub tls: Option<UpstreamTlsContext>,
    /// The server names for the zones whose ingresses know the destination by another than that in `tls`.
    pub(crate) sni_by_zone: Vec<(Str, String)>,
}

impl ClusterPlan {
    /// A static cluster with no endpoints.
    pub fn empty(name: &str, origin: Origin) -> Self {
        let thresholds = vec![Thresholds { track_remaining: true, ..Default::default() }];
        let cluster = Cluster {
            name: name.into(),
            alt_stat_name: Some(stat_name(name)).filter(|stats| stats != name).unwrap_or_default(),
            connect_timeout: build::seconds(5),
            circuit_breakers: Some(CircuitBreakers { thresholds, ..Default::default() }),
            ..Default::default()
        };
        Self { origin, cluster, http: None, tls: None, sni_by_zone: Vec::new() }.of_type(DiscoveryType::Static)
    }

    /// A cluster whose endpoints come separately, under its name.
    pub fn discovered(name: &str, origin: Origin) -> Self {
        let mut plan = Self::empty(name, origin).of_type(DiscoveryType::Eds);
        plan.cluster.eds_cluster_config = Some(EdsClusterConfig { eds_config: build::ads(), ..Default::default() });
        plan
    }

    /// A cluster that connects to wherever the intercepted connection was going.
    pub fn original_destination(name: &str, origin: Origin) -> Self {
        let mut plan = Self::empty(name, origin).of_type(DiscoveryType::OriginalDst);
        plan.cluster.lb_policy = LbPolicy::ClusterProvided.into();
        plan
    }

    /// A cluster of fixed endpoints. Envoy resolves those that are host names.
    pub fn fixed(name: &str, origin: Origin, endpoints: Vec<Endpoint>, ipv6: bool) -> Self {
        let mut plan = Self::empty(name, origin);
        if endpoints.iter().any(|endpoint| endpoint.address.parse::<std::net::IpAddr>().is_err()) {
            plan = plan.of_type(DiscoveryType::StrictDns);
            plan.cluster.dns_lookup_family = if ipv6 { DnsLookupFamily::Auto } else { DnsLookupFamily::V4Only }.into();
        }
        plan.cluster.load_assignment = Some(EndpointsPlan::new(endpoints).lower(name));
        plan
    }

    pub fn unix_socket(name: &str, origin: Origin, path: &str) -> Self {
        let address = core::Address { address: Some(address::Address::Pipe(Pipe { path: path.into(), mode: 0 })) };
        let host = HostIdentifier::Endpoint(endpoint::Endpoint { address: Some(address), ..Default::default() });
        let lb_endpoints = vec![LbEndpoint { host_identifier: Some(host), ..Default::default() }];
        let endpoints = vec![LocalityLbEndpoints { lb_endpoints, ..Default::default() }];
        let mut plan = Self::empty(name, origin);
        plan.cluster.load_assignment =
            Some(ClusterLoadAssignment { cluster_name: name.into(), endpoints, ..Default::default() });
        plan
    }

    /// Sets the version of HTTP that is spoken upstream, if `protocol` is one.
    #[must_use]
    pub fn speaking(mut self, protocol: Protocol) -> Self {
        let version = match protocol {
            Protocol::Http => ProtocolConfig::HttpProtocolOptions(Default::default()),
            Protocol::Http2 | Protocol::Grpc => ProtocolConfig::Http2ProtocolOptions(Default::default()),
            Protocol::Tcp | Protocol::Kafka => return self,
        };
        let explicit = ExplicitHttpConfig { protocol_config: Some(version) };
        self.http.get_or_insert_default().upstream_protocol_options =
            Some(UpstreamProtocolOptions::ExplicitHttpConfig(explicit));
        self
    }

    /// Makes connections come from `address`.
    #[must_use]
    pub fn bound_to(mut self, address: &str) -> Self {
        let port_specifier = Some(core::socket_address::PortSpecifier::PortValue(0));
        let source = core::SocketAddress { address: address.into(), port_specifier, ..Default::default() };
        self.cluster.upstream_bind_config = Some(BindConfig { source_address: Some(source), ..Default::default() });
        self
    }

    pub fn name(&self) -> &str {
        &self.cluster.name
    }

    pub fn http_options(&mut self) -> &mut core::HttpProtocolOptions {
        self.http.get_or_insert_default().common_http_protocol_options.get_or_insert_default()
    }

    pub fn lower(self) -> Cluster {
        let Self { mut cluster, http, tls, sni_by_zone, .. } = self;
        if let Some(http) = http {
            let key = "envoy.extensions.upstreams.http.v3.HttpProtocolOptions";
            cluster.typed_extension_protocol_options.insert(key.into(), pack(&http));
        }
        if let Some(tls) = tls {
            cluster.transport_socket = build::tls_socket(&tls);
            cluster.transport_socket_matches.extend(sni_by_zone.into_iter().map(|(zone, sni)| TransportSocketMatch {
                name: zone.to_string(),
                r#match: Some(build::string_struct([(label::ZONE, zone)])),
                transport_socket: build::tls_socket(&UpstreamTlsContext { sni, ..tls.clone() }),
            }));
        }
        cluster
    }

    fn of_type(mut self, discovery: DiscoveryType) -> Self {
        self.cluster.cluster_discovery_type = Some(ClusterDiscoveryType::Type(discovery.into()));
        self
    }
}
