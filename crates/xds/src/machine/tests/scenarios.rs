use std::{collections::HashMap, sync::Arc, time::Instant};

use ursa_envoy::{
    Caller, Hole, ProxyConfig,
    ResourceType::{self, *},
    stamped,
};

use super::{config, resource};
use crate::{Event, machine::*};

const BOTH: [Variant; 2] = [Variant::Sotw, Variant::Delta];

struct Client {
    machine: Machine,
    now: Instant,
    nonces: HashMap<ResourceType, String>,
    names: HashMap<ResourceType, Vec<String>>,
}

impl Client {
    fn new(variant: Variant, config: Arc<ProxyConfig>) -> Self {
        let machine = Machine::new(variant, 1, config);
        Self { machine, now: Instant::now(), nonces: HashMap::new(), names: HashMap::new() }
    }

    /// Subscribed as Envoy would be, with everything accepted.
    fn following(variant: Variant, config: Arc<ProxyConfig>) -> Self {
        let mut client = Self::new(variant, config);
        for (of, names) in [(Cluster, &[][..]), (Endpoints, &["blue"]), (Listener, &[]), (Route, &["web"])] {
            client.want(of, names);
            client.take();
            client.answer(of, None);
        }
        client
    }

    fn want(&mut self, of: ResourceType, names: &[&str]) {
        let names: Vec<String> = names.iter().map(|name| name.to_string()).collect();
        let before = self.names.insert(of, names.clone()).unwrap_or_default();
        let minus = |a: &[String], b: &[String]| a.iter().filter(|name| !b.contains(name)).cloned().collect();
        let request = match self.machine.variant {
            Variant::Sotw => Request { names, ..Request::default() },
            Variant::Delta => {
                Request { names: minus(&names, &before), unsubscribe: minus(&before, &names), ..Request::default() }
            }
        };
        self.machine.handle(of, &request).unwrap();
    }

    /// Answers the latest response, and tells whether the machine took that as news.
    fn answer(&mut self, of: ResourceType, error: Option<&str>) -> bool {
        let names = if self.machine.variant == Variant::Sotw { self.names[&of].clone() } else { Vec::new() };
        let request = Request {
            names,
            nonce: self.nonces.get(&of).cloned().unwrap_or_default(),
            error: error.map(Into::into),
            ..Request::default()
        };
        let verdict = self.machine.handle(of, &request).unwrap();
        verdict == Some(error.map_or(Event::Accepted, Event::Rejected))
    }

    /// All waiting responses, as `Type name -removed; ...`.
    fn take(&mut self) -> String {
        let mut lines = Vec::new();
        while let Some(response) = self.machine.next_response(self.now) {
            let mut names: Vec<_> = response.resources.iter().map(|found| format!(" {}", found.name())).collect();
            names.sort();
            names.extend(response.removed.iter().map(|name| format!(" -{name}")));
            lines.push(format!("{:?}{}", response.of, names.concat()));
            self.nonces.insert(response.of, response.nonce.into());
        }
        lines.join("; ")
    }

    fn push(&mut self, config: Arc<ProxyConfig>) -> String {
        self.machine.set_config(config);
        self.take()
    }

    fn either<'a>(&self, sotw: &'a str, delta: &'a str) -> &'a str {
        if self.machine.variant == Variant::Sotw { sotw } else { delta }
    }
}

fn services(services: &[(&str, &str, &str)]) -> Arc<ProxyConfig> {
    config(services.iter().flat_map(|(name, cluster, endpoints)| {
        [(Cluster, resource(name, cluster, &[])), (Endpoints, resource(name, endpoints, &[]))]
    }))
}

fn routed_to(backend: &str, permissions: &str) -> Arc<ProxyConfig> {
    config([
        (Cluster, resource(backend, "", &[])),
        (Endpoints, resource(backend, "", &[])),
        (Listener, resource("inbound", permissions, &[])),
        (Route, resource("web", "", &[backend])),
    ])
}

#[test]
fn every_form_of_wildcard() {
    for variant in BOTH {
        for (names, expected) in [(&[][..], "a b"), (&["*"], "a b"), (&["*", "a"], "a b"), (&["a"], "a")] {
            let mut client = Client::new(variant, services(&[("a", "", ""), ("b", "", "")]));
            client.want(Cluster, names);
            assert_eq!(client.take(), format!("Cluster {expected}"));
            if !names.is_empty() {
                client.want(Cluster, &[]);
                assert_eq!(client.push(services(&[("a", "2", ""), ("b", "2", "")])), "", "{variant:?} {names:?}");
            }
        }
    }
}

#[test]
fn an_empty_configuration_is_answered_once() {
    for variant in BOTH {
        let mut client = Client::new(variant, config([]));
        client.want(Listener, &[]);
        assert_eq!(client.take(), "Listener");
        assert!(client.answer(Listener, None));
        assert_eq!(client.take(), "");
    }
}

#[test]
fn subscribing_again_brings_the_resource_again() {
    for variant in BOTH {
        let mut client = Client::following(variant, services(&[("blue", "", "")]));
        client.want(Endpoints, &[]);
        client.want(Endpoints, &["blue"]);
        assert_eq!(client.take(), "Endpoints blue");
    }
}

#[test]
fn a_missing_name_is_removed_or_empty_but_never_invented() {
    for variant in BOTH {
        let mut client = Client::new(variant, config([]));
        for of in [Endpoints, Secret, Route] {
            client.want(of, &["x"]);
        }
        assert_eq!(client.take(), client.either("Endpoints x", "Endpoints -x; Secret -x; Route -x"));
    }
}

#[test]
fn a_changed_cluster_gets_its_endpoints_again_whatever_is_in_flight() {
    for variant in BOTH {
        let mut client = Client::following(variant, services(&[("blue", "1", "1")]));
        assert_eq!(client.push(services(&[("blue", "1", "2")])), "Endpoints blue");
        assert_eq!(client.push(services(&[("blue", "2", "2")])), "Cluster blue; Endpoints blue");
    }
}

#[test]
fn a_returning_delta_client_gets_what_it_missed_and_endpoints_for_changed_clusters() {
    let (old, new) =
        (services(&[("a", "", ""), ("b", "", ""), ("c", "", "")]), services(&[("a", "", ""), ("b", "2", "")]));
    let mut client = Client::new(Variant::Delta, new);
    for (of, names, expected) in [(Cluster, &[][..], "Cluster b -c"), (Endpoints, &["a", "b"], "Endpoints b")] {
        let claims = old.resources(of).iter().map(|held| (held.name().to_string(), version_text(held.hash()).into()));
        let names = names.iter().map(|name| name.to_string()).collect();
        client
            .machine
            .handle(of, &Request { names, initial_versions: claims.collect(), ..Request::default() })
            .unwrap();
        assert_eq!(client.take(), expected);
    }
}

#[test]
fn what_was_rejected_waits_for_a_change_and_then_travels_apart() {
    for variant in BOTH {
        let mut client = Client::new(variant, services(&[("a", "", "bad"), ("b", "", "")]));
        client.want(Endpoints, &["a", "b"]);
        client.take();
        assert!(client.answer(Endpoints, Some("no")));
        assert!(!client.answer(Endpoints, None), "the same nonce again is not an acceptance");
        assert_eq!(client.take(), "");
        assert_eq!(client.push(services(&[("a", "", "good"), ("b", "", "")])), "Endpoints a; Endpoints b");
    }
}

#[test]
fn a_route_waits_for_its_new_cluster_and_the_old_one_goes_last() {
    for variant in BOTH {
        let mut client = Client::following(variant, routed_to("blue", "allow"));
        let expected = client.either("Cluster blue green; Listener inbound", "Cluster green; Listener inbound");
        assert_eq!(client.push(routed_to("green", "deny")), expected);
        client.want(Endpoints, &["blue", "green"]);
        assert_eq!(client.take(), "Endpoints green");
        client.answer(Cluster, None);
        assert_eq!(client.take(), "Route web");
        client.answer(Listener, None);
        client.answer(Route, None);
        assert_eq!(client.take(), client.either("Cluster green; Endpoints blue", "Cluster -blue; Endpoints -blue"));
    }
}

#[test]
fn a_route_stops_waiting_at_the_deadline_and_keeps_its_old_cluster_if_rejected() {
    for variant in BOTH {
        let mut client = Client::following(variant, routed_to("blue", ""));
        client.push(routed_to("green", ""));
        client.now = client.machine.deadline(client.now).unwrap();
        assert_eq!(client.take(), "Route web");
        client.answer(Route, Some("no"));
        assert_eq!(client.take(), "");
        assert_eq!(client.machine.deadline(client.now), None);
    }
}

#[test]
fn a_listeners_removal_travels_with_its_replacement() {
    let listening = |name| config([(Cluster, resource(name, "", &[])), (Listener, resource(name, "", &[name]))]);
    for variant in BOTH {
        let mut client = Client::new(variant, listening("old"));
        for of in [Cluster, Listener] {
            client.want(of, &[]);
            client.take();
            client.answer(of, None);
        }
        assert_eq!(client.push(listening("new")), client.either("Cluster new old", "Cluster new"));
        client.answer(Cluster, None);
        assert_eq!(client.take(), client.either("Listener new", "Listener new -old"));
    }
}

#[test]
fn a_withheld_resource_is_never_taken_from_a_proxy() {
    let mut broken = ProxyConfig::clone(&services(&[("other", "", "")]));
    broken.withheld = vec![(Cluster, "blue".into()), (Endpoints, "blue".into())];
    let broken = Arc::new(broken);
    for variant in BOTH {
        let mut client = Client::following(variant, services(&[("blue", "", "")]));
        assert_eq!(client.push(broken.clone()), client.either("Cluster blue other", "Cluster other"));

        let mut starting = Client::new(variant, broken.clone());
        starting.want(Cluster, &[]);
        assert_eq!(starting.take(), "Cluster other");

        let mut returning = Client::new(variant, broken.clone());
        returning.machine.handle(Cluster, &Request { claims_any: true, ..Request::default() }).unwrap();
        returning.want(Endpoints, &["blue", "other"]);
        assert_eq!(returning.take(), returning.either("Endpoints other", "Cluster other; Endpoints other"));

        let shared = ProxyConfig { does_without_withheld: true, ..ProxyConfig::clone(&broken) };
        assert_eq!(returning.push(Arc::new(shared)), returning.either("Cluster other; Endpoints other", ""));
    }
}

#[test]
fn a_new_caller_resends_only_what_names_it() {
    let calling = |service: &str| {
        let shared = config([
            (Listener, resource("plain", "", &[])),
            (Listener, resource("stamped", &stamped(Hole::Service), &[])),
        ]);
        Arc::new(ProxyConfig {
            caller: Arc::new(Caller::default().with(Hole::Service, service)),
            ..ProxyConfig::clone(&shared)
        })
    };
    let mut client = Client::following(Variant::Delta, calling("web"));
    assert_eq!(client.push(calling("web")), "");
    assert_eq!(client.push(calling("shop")), "Listener stamped");
}

#[test]
fn a_star_is_answered_once_for_every_type_even_if_there_is_nothing() {
    for (variant, of) in BOTH.into_iter().flat_map(|variant| ResourceType::ALL.map(|of| (variant, of))) {
        let mut client = Client::new(variant, Arc::default());
        client.want(of, &["*"]);
        assert_eq!(client.take(), format!("{of:?}"));
        assert!(client.answer(of, None));
        assert_eq!(client.take(), "");
    }
}

#[test]
fn a_client_that_names_its_clusters_keeps_each_until_it_lets_go() {
    let mut client = Client::new(Variant::Sotw, routed_to("blue", ""));
    for (of, name) in [(Listener, "inbound"), (Route, "web"), (Cluster, "blue"), (Endpoints, "blue")] {
        client.want(of, &[name]);
        client.take();
        client.answer(of, None);
    }
    assert_eq!(client.push(routed_to("green", "")), "Route web");
    client.answer(Route, None);
    client.want(Cluster, &["blue", "green"]);
    assert_eq!(client.take(), "Cluster blue green");
    client.answer(Cluster, None);
    assert_eq!(client.take(), "");
}

#[test]
fn names_cannot_pile_up_over_many_requests() {
    for (length, at_once, unsubscribes) in [(1 << 20, 1, false), (1 << 20, 1, true), (8, 50_000, true)] {
        let mut client = Client::new(Variant::Delta, Arc::default());
        client.want(Cluster, &["*"]);
        let mut earlier = Vec::new();
        let refused = (0..40).any(|round| {
            let names: Vec<_> = (0..at_once).map(|index| format!("{round}-{index}{}", "x".repeat(length))).collect();
            let unsubscribe = if unsubscribes { std::mem::replace(&mut earlier, names.clone()) } else { Vec::new() };
            let refused =
                client.machine.handle(Cluster, &Request { names, unsubscribe, ..Request::default() }).is_err();
            while client.machine.next_response(client.now).is_some() {}
            refused
        });
        assert!(refused, "{at_once} names of {length} bytes at once");
    }
}

#[test]
fn endpoints_asked_for_first_are_answered_even_if_they_name_a_cluster_that_is_gone() {
    for variant in BOTH {
        let mut client = Client::new(variant, services(&[("blue", "", "")]));
        client.want(Endpoints, &["blue", "gone"]);
        assert_eq!(client.take(), client.either("Endpoints blue gone", "Endpoints blue -gone"));
    }
}

#[test]
fn a_name_that_is_added_under_a_stale_nonce_is_served() {
    for variant in BOTH {
        let mut client = Client::following(variant, services(&[("blue", "", "1"), ("green", "", "")]));
        let nonce = client.nonces[&Endpoints].clone();
        assert_eq!(client.push(services(&[("blue", "", "2"), ("green", "", "")])), "Endpoints blue");
        let names = client.either("blue green", "green").split(' ').map(String::from).collect();
        client.machine.handle(Endpoints, &Request { names, nonce, ..Request::default() }).unwrap();
        assert_eq!(client.take(), "Endpoints green");
    }
}

#[test]
fn a_holding_tells_only_what_the_client_has_accepted() {
    let numbered = |serial, config: Arc<ProxyConfig>| Arc::new(ProxyConfig { serial, ..ProxyConfig::clone(&config) });
    let news = |client: &mut Client| {
        let show = |it: Holding| format!("{:?} {} {:?} {:?}", it.of, it.serial, it.lacking, it.reason);
        client.machine.holdings().into_iter().map(show).collect::<Vec<_>>()
    };
    for variant in BOTH {
        let mut client = Client::following(variant, numbered(1, routed_to("blue", "allow")));
        assert!(news(&mut client).iter().all(|holding| holding.ends_with(" 1 [] None")));
        assert!(news(&mut client).is_empty());

        client.push(numbered(2, routed_to("blue", "bad")));
        assert_eq!(news(&mut client), ["Cluster 2 [] None", "Endpoints 2 [] None", "Route 2 [] None"]);
        client.answer(Listener, Some("no"));
        assert_eq!(news(&mut client), [r#"Listener 2 ["inbound"] Some("no")"#]);

        client.push(numbered(3, routed_to("green", "deny")));
        assert!(news(&mut client).contains(&r#"Route 3 ["web"] None"#.into()), "it waits for its cluster");
        client.answer(Listener, None);
        client.answer(Cluster, None);
        client.take();
        assert_eq!(news(&mut client), ["Cluster 3 [] None", "Listener 3 [] None"]);
        client.answer(Route, None);
        assert_eq!(news(&mut client), ["Route 3 [] None"]);
    }
}
