//! A model of Envoy that subscribes, warms, rejects and reconnects, against random changes in a random order.

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    sync::Arc,
    time::Instant,
};

use fastrand::Rng;
use smol_str::SmolStr;
use ursa_envoy::{
    Caller, Encoded, ProxyConfig,
    ResourceType::{self, *},
};

use super::{config, resource};
use crate::machine::*;

const BAD: &str = "bad";

/// Listener `x` uses route `x` and secret `x`, and every cluster has endpoints.
fn random_config(rng: &mut Rng, may_be_bad: bool) -> Arc<ProxyConfig> {
    let mut clusters: Vec<_> = ["a", "b", "c", "d"].into_iter().filter(|_| rng.bool()).collect();
    clusters.push("local");
    let mut resources = Vec::new();
    let mut add = |rng: &mut Rng, of, name, clusters: &[&str]| {
        let content = if may_be_bad && rng.u8(..25) == 0 { BAD } else { ["1", "1", "2"][rng.usize(..3)] };
        resources.push((of, resource(name, content, clusters)));
    };
    for name in &clusters {
        add(rng, Cluster, *name, &[]);
        add(rng, Endpoints, *name, &[]);
    }
    for name in ["x", "y", "z"] {
        if rng.u8(..4) > 0 {
            for of in [Listener, Route] {
                let destination = clusters[rng.usize(..clusters.len())];
                add(rng, of, name, &[destination]);
            }
            add(rng, Secret, name, &[]);
        }
    }
    config(resources)
}

#[derive(Default)]
struct Envoy {
    delta: bool,
    held: BTreeMap<ResourceType, BTreeMap<SmolStr, Arc<Encoded>>>,
    names: BTreeMap<ResourceType, BTreeSet<SmolStr>>,
    nonces: BTreeMap<ResourceType, String>,
    warming: BTreeSet<SmolStr>,
    /// Cluster requests are paused while any cluster warms.
    paused: Vec<Request>,
    outbox: VecDeque<(ResourceType, Request)>,
}

impl Envoy {
    fn connect(&mut self, rng: &mut Rng) {
        self.outbox.clear();
        self.paused.clear();
        let mut order = ResourceType::ALL;
        rng.shuffle(&mut order[1..]);
        for of in order {
            let held = self.held.entry(of).or_default().iter();
            let claims = held.map(|(name, held)| (name.to_string(), version_text(held.hash()).into())).collect();
            let names = self.names.entry(of).or_default().iter().map(ToString::to_string).collect();
            self.send(of, Request { names, initial_versions: claims, ..Request::default() });
        }
    }

    fn send(&mut self, of: ResourceType, mut request: Request) {
        if !self.delta {
            request.names = self.names[&of].iter().map(ToString::to_string).collect();
            request.nonce = self.nonces.get(&of).cloned().unwrap_or_default();
        }
        if of == Cluster && !self.warming.is_empty() {
            self.paused.push(request);
        } else {
            self.outbox.push_back((of, request));
        }
    }

    fn receive(&mut self, response: Response) {
        let of = response.of;
        let is_bad =
            |found: &Arc<Encoded>| found.render(&Caller::default()).windows(3).any(|text| text == BAD.as_bytes());
        let error = response.resources.iter().any(is_bad).then(|| BAD.to_owned());
        self.nonces.insert(of, response.nonce.to_string());
        if error.is_none() {
            self.apply(&response);
        } else if of == Endpoints {
            // Envoy gives up waiting for endpoints that it rejects.
            self.warming.clear();
        }
        self.send(of, Request { nonce: response.nonce.into(), error, ..Request::default() });
        if self.warming.is_empty() {
            self.outbox.extend(self.paused.drain(..).map(|request| (Cluster, request)));
        }
    }

    fn apply(&mut self, response: &Response) {
        let (of, held) = (response.of, self.held.get_mut(&response.of).unwrap());
        let wildcard = matches!(of, Cluster | Listener);
        if wildcard && !self.delta {
            held.retain(|name, _| response.resources.iter().any(|found| found.name() == name));
        }
        held.retain(|name, _| !response.removed.contains(name));
        for found in response.resources.iter().filter(|found| wildcard || self.names[&of].contains(found.name())) {
            if held.insert(found.name().clone(), found.clone()).as_ref() != Some(found) && of == Cluster {
                self.warming.insert(found.name().clone());
            }
        }
        let names: BTreeSet<_> = held.keys().cloned().collect();
        match of {
            Cluster => {
                self.warming.retain(|name| names.contains(name));
                self.follow(Endpoints, &names);
            }
            Listener => [Route, Secret].into_iter().for_each(|of| self.follow(of, &names)),
            Endpoints => {
                let answered = response.resources.iter().map(|found| found.name()).chain(&response.removed);
                answered.for_each(|name| _ = self.warming.remove(name));
            }
            Route | Secret => {}
        }
    }

    fn follow(&mut self, of: ResourceType, wanted: &BTreeSet<SmolStr>) {
        let before = self.names.insert(of, wanted.clone()).unwrap();
        self.held.get_mut(&of).unwrap().retain(|name, _| wanted.contains(name));
        if before != *wanted {
            let names = wanted.difference(&before).map(ToString::to_string).collect();
            let unsubscribe = before.difference(wanted).map(ToString::to_string).collect();
            self.send(of, Request { names, unsubscribe, ..Request::default() });
        }
    }

    fn sends_only_to_clusters_it_has(&self) -> bool {
        let senders = self.held[&Listener].values().chain(self.held[&Route].values());
        senders.flat_map(|sender| sender.clusters()).all(|cluster| self.held[&Cluster].contains_key(cluster))
    }
}

struct World {
    rng: Rng,
    now: Instant,
    envoy: Envoy,
    machine: Machine,
    inbox: VecDeque<Response>,
}

impl World {
    fn new(seed: u64, variant: Variant) -> Self {
        let mut rng = Rng::with_seed(seed);
        let machine = Machine::new(variant, 0, random_config(&mut rng, false));
        let mut envoy = Envoy { delta: variant == Variant::Delta, ..Envoy::default() };
        envoy.connect(&mut rng);
        Self { rng, now: Instant::now(), envoy, machine, inbox: VecDeque::new() }
    }

    fn change(&mut self, may_be_bad: bool) {
        self.machine.set_config(random_config(&mut self.rng, may_be_bad));
    }

    fn reconnect(&mut self) {
        self.machine = Machine::new(self.machine.variant, self.machine.stream_id + 1, self.machine.config.clone());
        self.inbox.clear();
        self.envoy.connect(&mut self.rng);
    }

    /// Moves one message one hop. False if there was none to move.
    fn hop(&mut self, which: u8) -> bool {
        match which {
            0 => self.envoy.outbox.pop_front().map(|(of, request)| _ = self.machine.handle(of, &request).unwrap()),
            1 => self.machine.next_response(self.now).map(|response| self.inbox.push_back(response)),
            _ => self.inbox.pop_front().map(|response| self.envoy.receive(response)),
        }
        .is_some()
    }

    fn assert_converges(&mut self, seed: u64) {
        let quiet = (0..1000).any(|_| {
            let moved = self.hop(0) | self.hop(1) | self.hop(2);
            !moved && self.machine.deadline(self.now).inspect(|deadline| self.now = *deadline).is_none()
        });
        let context = format!("seed {seed}, {:?}", self.machine.variant);
        assert!(quiet, "never falls silent: {context}");
        assert_eq!(self.envoy.warming, BTreeSet::new(), "{context}");
        for of in ResourceType::ALL {
            let desired: Vec<_> = self.machine.config.resources(of).iter().collect();
            assert_eq!(self.envoy.held[&of].values().collect::<Vec<_>>(), desired, "{of:?}, {context}");
        }
    }
}

fn worlds() -> impl Iterator<Item = (u64, World)> {
    (0..100).flat_map(|seed| [Variant::Sotw, Variant::Delta].map(|variant| (seed, World::new(seed, variant))))
}

#[test]
fn whatever_happens_envoy_ends_with_the_desired_configuration() {
    for (seed, mut world) in worlds() {
        for _ in 0..200 {
            match world.rng.u8(..100) {
                0..2 => world.reconnect(),
                2..8 => world.change(true),
                8 => world.now += WARMING_DEADLINE,
                other => _ = world.hop(other % 3),
            }
        }
        world.change(false);
        world.assert_converges(seed);
    }
}

#[test]
fn on_a_steady_stream_nothing_ever_sends_to_a_missing_cluster() {
    for (seed, mut world) in worlds() {
        for step in 0..300 {
            match world.rng.u8(..100) {
                0..6 => world.change(false),
                other => _ = world.hop(other % 3),
            }
            assert!(
                world.envoy.sends_only_to_clusters_it_has(),
                "seed {seed}, step {step}, {:?}",
                world.machine.variant
            );
        }
        world.assert_converges(seed);
    }
}
