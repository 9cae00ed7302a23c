//! From a configuration to chains of rules, without looking at the host.
//!
//! Every rule is in a chain of ours, and the host's chains get only the jumps to those.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use super::{
    config::{Config, Flow},
    values::{Exemption, Network, Peers, Ports},
};

const INBOUND: &str = "URSA_INBOUND";
const INBOUND_PORTS: &str = "URSA_INBOUND_PORTS";
const OUTBOUND: &str = "URSA_OUTBOUND";
const DNS: &str = "URSA_DNS";
const NETWORKS: &str = "URSA_NETWORKS";
const INVALID: &str = "URSA_INVALID";
const DNS_PORT: u16 = 53;
const OWN_ZONE: &str = "CT --zone 2";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Family {
    V4,
    V6,
}

impl Family {
    pub const ALL: [Self; 2] = [Self::V4, Self::V6];

    pub fn of(address: IpAddr) -> Self {
        if address.is_ipv4() { Self::V4 } else { Self::V6 }
    }

    pub fn program(self) -> &'static str {
        if self == Self::V4 { "iptables" } else { "ip6tables" }
    }

    /// The address from which the proxy calls its own application.
    pub fn inbound_source(self) -> IpAddr {
        match self {
            Self::V4 => Ipv4Addr::new(127, 0, 0, 6).into(),
            Self::V6 => Ipv6Addr::from_bits(6).into(),
        }
    }

    fn loopback(self) -> &'static str {
        if self == Self::V4 { "127.0.0.0/8" } else { "::1" }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Table {
    Raw,
    Mangle,
    Nat,
}

impl Table {
    /// Redirection comes last, once what it leans on is there.
    pub const ALL: [Self; 3] = [Self::Raw, Self::Mangle, Self::Nat];

    pub fn name(self) -> &'static str {
        match self {
            Self::Raw => "raw",
            Self::Mangle => "mangle",
            Self::Nat => "nat",
        }
    }
}

pub struct Chain {
    pub table: Table,
    pub name: &'static str,
    /// The command that makes one of the host's chains lead here, less its target.
    pub hook: Option<String>,
    pub rules: Vec<String>,
}

/// What the rules need to know of the host.
pub struct Host {
    pub proxy_user: u32,
    pub name_servers: Vec<IpAddr>,
}

pub fn chains(config: &Config, host: &Host, family: Family) -> Vec<Chain> {
    let plan = Plan { config, host, family };
    let (inbound, outbound, dns) = (&config.inbound, &config.outbound, &config.dns);
    let to_dns_proxy = format!("REDIRECT --to-ports {}", dns.port);
    let (mut networks, mut tracked, mut tracked_networks) = (plan.networks(), Vec::new(), Vec::new());
    networks.extend(plan.queries_of_networks(&to_dns_proxy));
    // The proxy may pass a query on from the very port that it came from. Tracked together, the two would be taken for
    // one, and the second redirected too.
    if dns.enabled && dns.own_zone {
        tracked.push(format!("-p udp --sport {} {} -j {OWN_ZONE}", dns.port, plan.proxy()));
        tracked.extend(plan.queries(OWN_ZONE));
        tracked_networks = plan.queries_of_networks(OWN_ZONE);
    }
    let invalid = Vec::from_iter(config.drop_invalid.then(|| "-m conntrack --ctstate INVALID -j DROP".into()));

    let hook = |first, chain, filter| Some(format!("{} {chain}{filter}", if first { "-I" } else { "-A" }));
    let inbound_first = inbound.first || !networks.is_empty();
    let inbound_ports = if inbound.enabled { redirection(inbound, "") } else { Vec::new() };
    let all = [
        (Table::Raw, DNS, hook(false, "OUTPUT", " -p udp"), tracked),
        (Table::Raw, NETWORKS, hook(false, "PREROUTING", " -p udp"), tracked_networks),
        (Table::Mangle, INVALID, hook(false, "PREROUTING", ""), invalid),
        (Table::Nat, INBOUND_PORTS, None, inbound_ports),
        (Table::Nat, INBOUND, hook(inbound_first, "PREROUTING", " -p tcp"), plan.inbound()),
        (Table::Nat, NETWORKS, hook(true, "PREROUTING", ""), networks),
        (Table::Nat, OUTBOUND, hook(outbound.first, "OUTPUT", " -p tcp"), plan.outbound()),
        // Ahead of a container engine's rule for its own name server.
        (Table::Nat, DNS, hook(true, "OUTPUT", " -p udp"), plan.queries(&to_dns_proxy)),
    ];
    let needed = all.into_iter().filter(|(.., rules)| !rules.is_empty());
    let chain = |(table, name, hook, rules): (Table, &'static str, Option<String>, Vec<String>)| {
        let level = config.log_level.filter(|_| table == Table::Nat && hook.is_some());
        let log = level.map(|level| format!("-j LOG --log-prefix {name}: --log-level {level}"));
        Chain { table, name, hook, rules: log.into_iter().chain(rules).collect() }
    };
    needed.map(chain).collect()
}

struct Plan<'a> {
    config: &'a Config,
    host: &'a Host,
    family: Family,
}

impl Plan<'_> {
    fn inbound(&self) -> Vec<String> {
        let flow = &self.config.inbound;
        let rules = self.excluded_peers(flow, "-s").chain([format!("-j {INBOUND_PORTS}")]);
        rules.filter(|_| flow.enabled).collect()
    }

    fn outbound(&self) -> Vec<String> {
        let Config { inbound, outbound, dns, exemptions, .. } = self.config;
        if !outbound.enabled {
            return Vec::new();
        }
        let mut rules = Vec::new();
        if inbound.enabled {
            // An instance that its own proxy picks is called over mesh TLS like any other, so it too needs the inbound
            // listener. That listener's call to the application is told apart by its source.
            rules.push(format!("-s {} -o lo -j RETURN", self.family.inbound_source()));
            rules.push(format!("! -d {} -o lo {} -j {INBOUND_PORTS}", self.family.loopback(), self.proxy()));
        }
        rules.push("-o lo -j RETURN".into());
        rules.push(format!("{} -j RETURN", self.proxy()));
        rules.extend(dns.enabled.then(|| format!("-p tcp --dport {DNS_PORT} -j RETURN")));
        rules.extend(self.excluded_peers(outbound, "-d"));
        for exemption in exemptions.iter().filter(|exemption| exemption.tcp) {
            let users = users(exemption);
            rules.extend(exemption.ports.iter().map(|ports| format!("-p tcp --dport {ports} {users} -j RETURN")));
        }
        rules.extend(redirection(outbound, ""));
        rules
    }

    /// Sends this host's DNS queries to `target`.
    fn queries(&self, target: &str) -> Vec<String> {
        let Config { dns, outbound, exemptions, .. } = self.config;
        let listed = self.host.name_servers.iter().filter(|server| Family::of(**server) == self.family);
        let servers = if dns.any_server { vec![String::new()] } else { listed.map(|it| format!("-d {it} ")).collect() };
        if !dns.enabled || servers.is_empty() {
            return Vec::new();
        }
        let has_dns = |ports: &Ports| (ports.first.get()..=ports.last.get()).contains(&DNS_PORT);
        let exempt = exemptions.iter().filter(|exemption| exemption.udp && exemption.ports.iter().any(has_dns));
        ([self.proxy()].into_iter().chain(exempt.map(users)).map(|users| format!("{users} -j RETURN")))
            .chain(self.excluded_peers(outbound, "-d"))
            .chain(servers.iter().map(|server| format!("{server}-p udp --dport {DNS_PORT} -j {target}")))
            .collect()
    }

    /// The connections that leave the networks behind this host.
    fn networks(&self) -> Vec<String> {
        let flow = &self.config.outbound;
        let (mut rules, mut redirections) = (Vec::new(), Vec::new());
        for network in self.own_networks().filter(|_| flow.enabled) {
            let from = format!("-i {} ", network.interface);
            rules.push(format!("{from}-d {} -p tcp -j RETURN", network.range));
            redirections.extend(redirection(flow, &from));
        }
        if !rules.is_empty() {
            rules.extend(self.excluded_peers(flow, "-p tcp -d").chain(redirections));
        }
        rules
    }

    fn queries_of_networks(&self, target: &str) -> Vec<String> {
        let networks = self.own_networks().filter(|_| self.config.dns.enabled);
        networks.map(|network| format!("-i {} -p udp --dport {DNS_PORT} -j {target}", network.interface)).collect()
    }

    fn own_networks(&self) -> impl Iterator<Item = &Network> {
        self.config.networks.iter().filter(|network| Family::of(network.range.addr()) == self.family)
    }

    fn excluded_peers(&self, flow: &Flow, side: &str) -> impl Iterator<Item = String> {
        let peers = flow.excluded_peers.iter().filter(|Peers(peers)| Family::of(peers.addr()) == self.family);
        peers.map(move |Peers(peers)| format!("{side} {peers} -j RETURN"))
    }

    fn proxy(&self) -> String {
        format!("-m owner --uid-owner {}", self.host.proxy_user)
    }
}

/// Sends the ports that a flow takes to Envoy, for the packets that `filter` matches.
fn redirection(flow: &Flow, filter: &str) -> Vec<String> {
    let rule = |ports: Option<&Ports>, target: &str| {
        let ports = ports.map(|ports| format!(" --dport {ports}")).unwrap_or_default();
        format!("{filter}-p tcp{ports} -j {target}")
    };
    let included = flow.included.iter().map(Some).chain(flow.included.is_empty().then_some(None));
    let to_envoy = format!("REDIRECT --to-ports {}", flow.port);
    let excluded = flow.excluded.iter().map(|ports| rule(Some(ports), "RETURN"));
    excluded.chain(included.map(|ports| rule(ports, &to_envoy))).collect()
}

fn users(Exemption { users, .. }: &Exemption) -> String {
    format!("-m owner --uid-owner {}-{}", users.first, users.last)
}
