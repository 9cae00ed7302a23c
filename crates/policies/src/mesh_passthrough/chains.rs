//! Sorts matches into filter chains. Envoy refuses two chains that take the same connections, and two virtual hosts
//! with one domain, so each is filed by exactly what it takes.

use std::collections::{BTreeMap, BTreeSet};

use ipnet::IpNet;
use ursa_model::common;
use ursa_translate::{
    envoy::{
        build,
        core::CidrRange,
        route::{DirectResponseAction, VirtualHost, route::Action},
    },
    plan::{ChainPlan, ClusterPlan, Origin, RoutePlan, Terminal},
    policy::Context,
};

use super::{Match, MatchType, Protocol};

const REFUSAL: &str = "The sidecar has no route to this domain. A MeshPassthrough policy can allow it.\n";

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Takes {
    traffic: Traffic,
    network: Option<IpNet>,
    port: Option<u32>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Traffic {
    Tls { server_name: Option<String> },
    Other,
    Http,
}

/// A chain's matches by their domain. Anything but a domain over HTTP is filed as `*`.
type Hosts<'a> = BTreeMap<String, &'a Match>;

pub(super) fn build(cx: &Context<'_>, matches: &[Match], ipv6: bool) -> (Vec<ChainPlan>, Vec<ClusterPlan>) {
    let ports: BTreeSet<_> = matches.iter().map(|each| each.port).collect();
    let in_family = |each: &&Match| {
        each.network().map_or(each.r#type == MatchType::Domain, |network| network.addr().is_ipv6() == ipv6)
    };
    let mut filed: BTreeMap<Takes, Hosts<'_>> = BTreeMap::new();
    for each in matches.iter().filter(in_family) {
        let domain = (each.r#type == MatchType::Domain && each.value != "*").then(|| each.value.to_lowercase());
        // Once Envoy has a chain for a port it looks at no other, so a match for any port is repeated for each.
        for &port in ports.iter().filter(|port| each.port.is_none() || **port == each.port) {
            let (traffic, host) = match each.protocol {
                Protocol::Tls => (Traffic::Tls { server_name: domain.clone() }, None),
                Protocol::Tcp | Protocol::Mysql => (Traffic::Other, None),
                Protocol::Http | Protocol::Http2 | Protocol::Grpc => (Traffic::Http, domain.clone()),
            };
            let hosts = filed.entry(Takes { traffic, network: each.network(), port }).or_default();
            let held = hosts.entry(host.unwrap_or("*".into())).or_insert(each);
            if each.port >= held.port {
                *held = each;
            }
        }
    }
    let clusters = filed.iter().flat_map(|(takes, hosts)| hosts.values().map(|each| cluster(each, takes.port)));
    (filed.iter().filter_map(|(takes, hosts)| chain(cx, takes, hosts)).collect(), clusters.collect())
}

fn name(each: &Match, port: Option<u32>) -> String {
    let protocol = if each.protocol == Protocol::Mysql { Protocol::Tcp } else { each.protocol };
    format!("meshpassthrough_{protocol}_{}_{}", each.value, port_text(port))
}

fn port_text(port: Option<u32>) -> String {
    port.map_or("*".into(), |port| port.to_string())
}

fn cluster(each: &Match, port: Option<u32>) -> ClusterPlan {
    let plan = ClusterPlan::original_destination(&name(each, port), Origin::Policy("meshpassthrough"));
    if matches!(each.protocol, Protocol::Http2 | Protocol::Grpc) {
        plan.speaking(common::Protocol::Http2)
    } else {
        plan
    }
}

fn chain(cx: &Context<'_>, takes: &Takes, hosts: &Hosts<'_>) -> Option<ChainPlan> {
    let first = hosts.values().next()?;
    let mut name = name(first, takes.port);
    let mut chain = if takes.traffic == Traffic::Http {
        if takes.network.is_none() {
            name = format!("meshpassthrough_{}_{}", first.protocol, port_text(takes.port));
        }
        by_host(cx, &name, takes.port, hosts)
    } else {
        ChainPlan::new(Terminal::tcp(&name, &[(&name, 1)]))
    };
    chain.chain.name = name;

    let matching = chain.matching();
    matching.destination_port = takes.port.and_then(build::uint32);
    matching.prefix_ranges.extend(takes.network.map(|network| CidrRange {
        address_prefix: network.network().to_string(),
        prefix_len: build::uint32(network.prefix_len().into()),
    }));
    matching.transport_protocol = "raw_buffer".into();
    match &takes.traffic {
        Traffic::Tls { server_name } => {
            matching.transport_protocol = "tls".into();
            matching.server_names.extend(server_name.clone());
        }
        Traffic::Http => matching.application_protocols = vec!["http/1.1".into(), "h2c".into()],
        Traffic::Other => {}
    }
    Some(chain)
}

fn by_host(cx: &Context<'_>, chain: &str, port: Option<u32>, hosts: &Hosts<'_>) -> ChainPlan {
    let forward = |each: &Match| RoutePlan::forward("/", &[(&name(each, port), 1)]);
    let rest = hosts.get("*");
    let mut http = cx.http_plan(chain, chain, rest.map_or("no_match", |each| &each.value));
    http.config.validate_clusters = None;
    http.routes.push(rest.map_or_else(refusal, |each| forward(each)));
    http.config.virtual_hosts.extend(hosts.iter().filter(|(domain, _)| *domain != "*").map(|(domain, each)| {
        VirtualHost {
            name: domain.clone(),
            domains: vec![domain.clone(), format!("{domain}:{}", port_text(port))],
            routes: vec![forward(each).route],
            ..Default::default()
        }
    }));
    http.into()
}

fn refusal() -> RoutePlan {
    let answer = DirectResponseAction { status: 503, body: build::inline_string(REFUSAL), ..Default::default() };
    let mut plan = RoutePlan::forward("/", &[]);
    plan.route.action = Some(Action::DirectResponse(answer));
    plan
}
