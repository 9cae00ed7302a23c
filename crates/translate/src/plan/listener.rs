use ipnet::IpNet;
use prost::{Message, Name};
use ursa_envoy::pack;
use ursa_model::{Key, Labels};

use super::{ClusterPlan, Origin, endpoints::labels_struct, stat_name};
use crate::envoy::{
    build,
    core::{Address, CidrRange, Metadata, Pipe, TrafficDirection, address},
    extensions::filters::{
        http::{grpc_stats, router::v3::Router},
        listener::tls_inspector::v3::TlsInspector,
    },
    hcm::{
        self, HttpConnectionManager, HttpFilter,
        http_connection_manager::{InternalAddressConfig, RouteSpecifier},
    },
    listener::{self, Filter, FilterChain, FilterChainMatch, Listener, ListenerFilter},
    route::{
        Route, RouteAction, RouteConfiguration, RouteMatch, VirtualHost, WeightedCluster,
        route::Action,
        route_action::{ClusterSpecifier, HostRewriteSpecifier},
        route_match::PathSpecifier,
        weighted_cluster::ClusterWeight,
    },
    tcp::{TcpProxy, tcp_proxy},
    tls::DownstreamTlsContext,
};

pub(super) const HTTP_MANAGER: &str = "envoy.filters.network.http_connection_manager";
pub(super) const TCP_PROXY: &str = "envoy.filters.network.tcp_proxy";
const TLS_INSPECTOR: &str = "envoy.filters.listener.tls_inspector";

#[derive(Clone, Debug)]
pub struct ListenerPlan {
    pub origin: Origin,
    /// Everything but the filter chains.
    pub listener: Listener,
    pub chains: Vec<ChainPlan>,
    /// Clusters that exist for this listener's sake, such as the application's or a log collector's.
    pub clusters: Vec<ClusterPlan>,
}

#[derive(Clone, Debug)]
pub struct ChainPlan {
    /// The name, the match, and the filters that run before the terminal one.
    pub chain: FilterChain,
    pub tls: Option<DownstreamTlsContext>,
    pub terminal: Terminal,
}

/// The filter that ends a chain.
#[derive(Clone, Debug)]
pub enum Terminal {
    Http(Box<HttpPlan>),
    Tcp(Box<TcpProxy>),
    Other(Box<Filter>),
}

/// An HTTP connection manager with one virtual host.
#[derive(Clone, Debug)]
pub struct HttpPlan {
    /// Everything but the routes and the router filter.
    pub manager: HttpConnectionManager,
    /// Everything but the virtual host.
    pub config: RouteConfiguration,
    /// Everything but the routes.
    pub host: VirtualHost,
    pub routes: Vec<RoutePlan>,
}

#[derive(Clone, Debug)]
pub struct RoutePlan {
    pub route: Route,
    /// The route policy that it came from, which other policies can target.
    pub source: Option<Key>,
}

impl ListenerPlan {
    pub fn inbound(name: &str, origin: Origin, address: &str, port: u32, reuse_port: bool) -> Self {
        let mut plan = Self::outbound(name, origin, address, port);
        plan.listener.traffic_direction = TrafficDirection::Inbound.into();
        plan.listener.enable_reuse_port = build::boolean(reuse_port);
        plan
    }

    pub fn outbound(name: &str, origin: Origin, address: &str, port: u32) -> Self {
        let listener = Listener {
            name: name.into(),
            address: build::socket_address(address, port),
            traffic_direction: TrafficDirection::Outbound.into(),
            ..Default::default()
        };
        Self { origin, listener, chains: Vec::new(), clusters: Vec::new() }
    }

    pub fn unix_socket(name: &str, origin: Origin, path: &str) -> Self {
        let address = Some(address::Address::Pipe(Pipe { path: path.into(), mode: 0 }));
        let listener = Listener { name: name.into(), address: Some(Address { address }), ..Default::default() };
        Self { origin, listener, chains: Vec::new(), clusters: Vec::new() }
    }

    pub fn name(&self) -> &str {
        &self.listener.name
    }

    pub(crate) fn without_chains(&self) -> Self {
        Self { origin: self.origin, listener: self.listener.clone(), chains: Vec::new(), clusters: Vec::new() }
    }

    pub fn set_tags(&mut self, tags: &Labels) {
        let filter_metadata = [("io.kuma.tags".into(), labels_struct(tags))].into();
        self.listener.metadata = Some(Metadata { filter_metadata, ..Default::default() });
    }

    /// Lets chains and filters see the TLS client hello.
    pub fn inspect_tls(&mut self) {
        if self.listener.listener_filters.iter().all(|filter| filter.name != TLS_INSPECTOR) {
            let config_type = Some(listener::listener_filter::ConfigType::TypedConfig(pack(&TlsInspector::default())));
            let filter = ListenerFilter { name: TLS_INSPECTOR.into(), config_type, ..Default::default() };
            self.listener.listener_filters.push(filter);
        }
    }

    /// Says whether an inbound with mesh TLS also takes plain text and the application's own TLS.
    pub fn set_permissive(&mut self, permissive: bool) {
        let Some(mut secure) = self.chains.iter().find(|chain| chain.tls.is_some()).cloned() else { return };
        secure.chain.filter_chain_match = None;
        if !permissive {
            self.listener.listener_filters.retain(|filter| filter.name != TLS_INSPECTOR);
            self.chains = vec![secure];
            return;
        }
        let open = |transport: &str| {
            let mut open = ChainPlan { tls: None, ..secure.clone() };
            open.matching().transport_protocol = transport.into();
            open
        };
        self.chains = vec![open("raw_buffer"), open("tls")];
        secure.matching().transport_protocol = "tls".into();
        secure.matching().application_protocols = vec![crate::mtls::ALPN.into()];
        self.chains.push(secure);
        self.inspect_tls();
    }

    pub fn http(&mut self) -> impl Iterator<Item = &mut HttpPlan> {
        self.chains.iter_mut().filter_map(ChainPlan::http)
    }

    pub fn tcp(&mut self) -> impl Iterator<Item = &mut TcpProxy> {
        self.chains.iter_mut().filter_map(ChainPlan::tcp)
    }

    /// The listener with its routes inline, and the clusters that come with it.
    pub fn lower(self) -> (Listener, Vec<ClusterPlan>) {
        let filter_chains = self.chains.into_iter().map(ChainPlan::lower).collect();
        (Listener { filter_chains, ..self.listener }, self.clusters)
    }
}

impl ChainPlan {
    pub fn new(terminal: Terminal) -> Self {
        Self { chain: FilterChain::default(), tls: None, terminal }
    }

    pub fn matching(&mut self) -> &mut FilterChainMatch {
        self.chain.filter_chain_match.get_or_insert_default()
    }

    #[must_use]
    pub fn for_server_name(mut self, sni: &str) -> Self {
        self.matching().transport_protocol = "tls".into();
        self.matching().server_names = vec![sni.into()];
        self
    }

    pub fn server_name(&self) -> Option<&str> {
        self.chain.filter_chain_match.as_ref()?.server_names.first().map(String::as_str)
    }

    pub fn http(&mut self) -> Option<&mut HttpPlan> {
        if let Terminal::Http(http) = &mut self.terminal { Some(http) } else { None }
    }

    pub fn tcp(&mut self) -> Option<&mut TcpProxy> {
        if let Terminal::Tcp(tcp) = &mut self.terminal { Some(tcp) } else { None }
    }

    /// The cluster of a chain that sends everything to one.
    pub fn cluster(&self) -> Option<&str> {
        match &self.terminal {
            Terminal::Tcp(tcp) => match tcp.cluster_specifier.as_ref()? {
                tcp_proxy::ClusterSpecifier::Cluster(name) => Some(name),
                tcp_proxy::ClusterSpecifier::WeightedClusters(_) => None,
            },
            Terminal::Http(http) => match &http.routes.last()?.route.action {
                Some(Action::Route(RouteAction {
                    cluster_specifier: Some(ClusterSpecifier::Cluster(name)), ..
                })) => Some(name),
                _ => None,
            },
            Terminal::Other(_) => None,
        }
    }

    pub fn lower(self) -> FilterChain {
        let Self { mut chain, tls, terminal } = self;
        chain.filters.push(match terminal {
            Terminal::Http(http) => network_filter(HTTP_MANAGER, &http.lower()),
            Terminal::Tcp(tcp) => network_filter(TCP_PROXY, &*tcp),
            Terminal::Other(filter) => *filter,
        });
        if let Some(tls) = tls {
            chain.transport_socket = build::tls_socket(&tls);
        }
        chain
    }
}

impl Terminal {
    /// Spreads connections over clusters by weight.
    pub fn tcp(stats: &str, clusters: &[(&str, u32)]) -> Self {
        let weighted = |&(name, weight): &(&str, u32)| tcp_proxy::weighted_cluster::ClusterWeight {
            name: name.into(),
            weight,
            ..Default::default()
        };
        let cluster_specifier = Some(match clusters {
            [(only, _)] => tcp_proxy::ClusterSpecifier::Cluster((*only).into()),
            _ => tcp_proxy::ClusterSpecifier::WeightedClusters(tcp_proxy::WeightedCluster {
                clusters: clusters.iter().map(weighted).collect(),
            }),
        });
        Self::Tcp(Box::new(TcpProxy { stat_prefix: stat_name(stats), cluster_specifier, ..Default::default() }))
    }
}

impl HttpPlan {
    /// `internal` lists the networks whose clients Envoy trusts with its own headers.
    pub fn new(stats: &str, config_name: &str, host_name: &str, internal: impl IntoIterator<Item = IpNet>) -> Self {
        let range = |network: IpNet| CidrRange {
            address_prefix: network.network().to_string(),
            prefix_len: build::uint32(network.prefix_len().into()),
        };
        let internal =
            InternalAddressConfig { unix_sockets: false, cidr_ranges: internal.into_iter().map(range).collect() };
        Self {
            manager: HttpConnectionManager {
                stat_prefix: stat_name(stats),
                internal_address_config: Some(internal),
                ..Default::default()
            },
            config: RouteConfiguration {
                name: config_name.into(),
                validate_clusters: build::boolean(false),
                ..Default::default()
            },
            host: VirtualHost { name: host_name.into(), domains: vec!["*".into()], ..Default::default() },
            routes: Vec::new(),
        }
    }

    /// For one of the proxy's own services, which trusts only its own machine.
    pub fn local(name: &str, ipv6: bool) -> Self {
        let loopbacks = ["127.0.0.1/32", "::1/128"].into_iter().take(if ipv6 { 2 } else { 1 });
        Self::new(name, "", name, loopbacks.filter_map(|network| network.parse().ok()))
    }

    pub fn count_grpc_calls(&mut self) {
        let config = grpc_stats::v3::FilterConfig { emit_filter_state: true, ..Default::default() };
        self.manager.http_filters.push(http_filter("envoy.filters.http.grpc_stats", &config));
    }

    /// The routes that forward, as opposed to redirecting or answering.
    pub fn actions(&mut self) -> impl Iterator<Item = &mut RouteAction> {
        self.routes.iter_mut().filter_map(RoutePlan::action)
    }

    fn lower(self) -> HttpConnectionManager {
        let Self { mut manager, mut config, mut host, routes } = self;
        host.routes = routes.into_iter().map(|plan| plan.route).collect();
        config.virtual_hosts.push(host);
        manager.route_specifier = Some(RouteSpecifier::RouteConfig(config));
        manager.http_filters.push(http_filter("envoy.filters.http.router", &Router::default()));
        manager
    }
}

impl From<HttpPlan> for ChainPlan {
    fn from(http: HttpPlan) -> Self {
        Self::new(Terminal::Http(Box::new(http)))
    }
}

impl RoutePlan {
    /// Spreads the requests under a path prefix over clusters by weight.
    pub fn forward(prefix: &str, clusters: &[(&str, u32)]) -> Self {
        let weighted = |&(name, weight): &(&str, u32)| ClusterWeight {
            name: name.into(),
            weight: build::uint32(weight),
            ..Default::default()
        };
        let cluster_specifier = Some(match clusters {
            [(only, _)] => ClusterSpecifier::Cluster((*only).into()),
            _ => ClusterSpecifier::WeightedClusters(WeightedCluster {
                clusters: clusters.iter().map(weighted).collect(),
                ..Default::default()
            }),
        });
        let route = Route {
            r#match: Some(RouteMatch {
                path_specifier: Some(PathSpecifier::Prefix(prefix.into())),
                ..Default::default()
            }),
            action: Some(Action::Route(RouteAction { cluster_specifier, ..Default::default() })),
            ..Default::default()
        };
        Self { route, source: None }
    }

    pub fn is_catch_all(&self) -> bool {
        self.route.r#match == Self::forward("/", &[]).route.r#match
    }

    pub fn action(&mut self) -> Option<&mut RouteAction> {
        if let Some(Action::Route(action)) = &mut self.route.action { Some(action) } else { None }
    }

    #[must_use]
    pub fn with_action(mut self, edit: impl FnOnce(&mut RouteAction)) -> Self {
        self.action().map(edit);
        self
    }
}

pub fn network_filter<M: Message + Name>(name: &str, config: &M) -> Filter {
    Filter { name: name.into(), config_type: Some(listener::filter::ConfigType::TypedConfig(pack(config))) }
}

pub fn http_filter<M: Message + Name>(name: &str, config: &M) -> HttpFilter {
    let config_type = Some(hcm::http_filter::ConfigType::TypedConfig(pack(config)));
    HttpFilter { name: name.into(), config_type, ..Default::default() }
}

/// Sends each request under the name of the endpoint that it goes to, as a server outside the mesh expects.
pub fn rewrite_host(action: &mut RouteAction) {
    action.host_rewrite_specifier = build::boolean(true).map(HostRewriteSpecifier::AutoHostRewrite);
}
