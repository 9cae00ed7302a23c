//! Envoy's side of ADS: what it asks for and when, and what it holds.
//!
//! It asks for clusters, then their endpoints and secrets, and for listeners once those are warm. A new or changed
//! cluster warms until its endpoints arrive again, and the answer to the clusters waits for that.

pub mod messages;
mod resource;

use std::{mem, rc::Rc};

use anyhow::{Context, Result};
use bytes::{BufMut, Bytes};
use foldhash::{HashMap, HashSet};
use prost::Message;
pub use resource::{Detail, Resource};
use serde::Serialize;
use smol_str::SmolStr;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Variant {
    Sotw,
    Delta,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Type {
    Cluster,
    Endpoints,
    Listener,
    Route,
    Secret,
}

impl Type {
    const ALL: [Self; 5] = [Self::Cluster, Self::Endpoints, Self::Listener, Self::Route, Self::Secret];

    fn url(self) -> &'static str {
        match self {
            Self::Cluster => "type.googleapis.com/envoy.config.cluster.v3.Cluster",
            Self::Endpoints => "type.googleapis.com/envoy.config.endpoint.v3.ClusterLoadAssignment",
            Self::Listener => "type.googleapis.com/envoy.config.listener.v3.Listener",
            Self::Route => "type.googleapis.com/envoy.config.route.v3.RouteConfiguration",
            Self::Secret => "type.googleapis.com/envoy.extensions.transport_sockets.tls.v3.Secret",
        }
    }

    fn is_wildcard(self) -> bool {
        matches!(self, Self::Cluster | Self::Listener)
    }
}

#[derive(Default)]
struct Subscription {
    wanted: HashSet<SmolStr>,
    held: HashMap<SmolStr, Rc<Resource>>,
    version: String,
    /// Of the last response; empty before the first.
    nonce: String,
}

pub struct Envoy {
    variant: Variant,
    /// Goes with the first request.
    node: Option<messages::Node>,
    subscriptions: [Subscription; Type::ALL.len()],
    /// The endpoints and secrets that clusters are waiting for.
    warming: [HashSet<SmolStr>; 2],
    cluster_answers_due: Vec<String>,
    asked_for_listeners: bool,
    outbox: Vec<u8>,
}

impl Envoy {
    pub fn start(variant: Variant, node: messages::Node) -> Self {
        let (subscriptions, warming, cluster_answers_due, outbox) = Default::default();
        let node = Some(node);
        let mut envoy =
            Self { variant, node, subscriptions, warming, cluster_answers_due, asked_for_listeners: false, outbox };
        envoy.ask(Type::Cluster, String::new(), Default::default());
        envoy
    }

    pub fn get(&self, of: Type, name: &str) -> Option<&Resource> {
        self.of(of).held.get(name).map(|resource| &**resource)
    }

    pub fn all(&self, of: Type) -> impl Iterator<Item = &Resource> {
        self.of(of).held.values().map(|resource| &**resource)
    }

    pub fn has_warming_clusters(&self) -> bool {
        self.warming.iter().any(|names| !names.is_empty())
    }

    /// Whether all that it holds is in use.
    pub fn is_warm(&self) -> bool {
        let is_complete = |of| self.of(of).held.len() == self.of(of).wanted.len();
        !self.has_warming_clusters()
            && !self.of(Type::Listener).nonce.is_empty()
            && is_complete(Type::Route)
            && is_complete(Type::Secret)
    }

    /// The requests to send, with gRPC's framing.
    pub fn take_requests(&mut self) -> Bytes {
        mem::take(&mut self.outbox).into()
    }

    pub fn receive(&mut self, message: Bytes) -> Result<()> {
        let response = messages::Response::decode(message.clone())?;
        let of = Type::ALL.into_iter().find(|of| of.url() == response.type_url).context("an unknown type")?;
        let (resources, removed) = self.unwrap(of, response.entries, message)?;
        let subscription = &mut self.subscriptions[of as usize];
        (subscription.version, subscription.nonce) = (response.version, response.nonce.clone());

        let arrived = resources.iter().map(|resource| &resource.name).chain(&removed);
        match of {
            Type::Endpoints => arrived.for_each(|name| _ = self.warming[0].remove(name)),
            Type::Secret => arrived.for_each(|name| _ = self.warming[1].remove(name)),
            _ => {}
        }
        let (changed, needs_differ) = self.keep(of, resources, &removed);
        if of == Type::Cluster {
            self.warm(&changed, needs_differ);
            self.cluster_answers_due.push(response.nonce);
        } else {
            if needs_differ {
                self.follow_needs(Type::Route);
                self.follow_needs(Type::Secret);
            }
            self.ask(of, response.nonce, Default::default());
        }
        if !self.has_warming_clusters() {
            self.finish_warming();
        }
        Ok(())
    }

    /// Also what Envoy does when its clusters' wait times out.
    pub fn finish_warming(&mut self) {
        self.warming = Default::default();
        let mut due = mem::take(&mut self.cluster_answers_due);
        if self.variant == Variant::Sotw {
            due.drain(..due.len().saturating_sub(1));
        }
        due.into_iter().for_each(|nonce| self.ask(Type::Cluster, nonce, Default::default()));
        if !mem::replace(&mut self.asked_for_listeners, true) {
            self.ask(Type::Listener, String::new(), Default::default());
        }
    }

    fn of(&self, of: Type) -> &Subscription {
        &self.subscriptions[of as usize]
    }

    /// The resources in a response, and the names that it removes.
    fn unwrap(&self, of: Type, entries: Vec<Bytes>, message: Bytes) -> Result<(Vec<Rc<Resource>>, Vec<SmolStr>)> {
        let read = |entry| {
            let any = match self.variant {
                Variant::Sotw => messages::Any::decode(entry)?,
                Variant::Delta => messages::DeltaEntry::decode(entry)?.resource.context("an entry is empty")?,
            };
            Resource::read(of, any.value)
        };
        let resources: Vec<_> = entries.into_iter().map(read).collect::<Result<_>>()?;
        let removed = match self.variant {
            Variant::Delta => messages::DeltaRemovals::decode(message)?.names.into_iter().map(Into::into).collect(),
            Variant::Sotw if of.is_wildcard() => {
                let listed: HashSet<_> = resources.iter().map(|resource| &resource.name).collect();
                self.of(of).held.keys().filter(|name| !listed.contains(name)).cloned().collect()
            }
            Variant::Sotw => Vec::new(),
        };
        Ok((resources, removed))
    }

    /// Returns those that are new or changed, and whether anything now needs other resources than it did.
    fn keep(&mut self, of: Type, mut resources: Vec<Rc<Resource>>, removed: &[SmolStr]) -> (Vec<Rc<Resource>>, bool) {
        let Subscription { wanted, held, .. } = &mut self.subscriptions[of as usize];
        let mut needs_differ = false;
        for gone in removed.iter().filter_map(|name| held.remove(name)) {
            needs_differ |= !gone.needs.is_empty();
        }
        resources.retain(|new| {
            if !of.is_wildcard() && !wanted.contains(&new.name) {
                return false;
            }
            let old = held.insert(new.name.clone(), new.clone());
            needs_differ |= old.as_ref().map_or(&[][..], |old| &old.needs) != new.needs;
            old.is_none_or(|old| old.hash != new.hash)
        });
        (resources, needs_differ)
    }

    fn warm(&mut self, changed: &[Rc<Resource>], needs_differ: bool) {
        let secrets = &self.subscriptions[Type::Secret as usize].held;
        for cluster in changed {
            self.warming[0].extend(cluster.needed(Type::Endpoints).cloned());
            self.warming[1].extend(cluster.needed(Type::Secret).filter(|name| !secrets.contains_key(*name)).cloned());
        }
        let mut asked = false;
        if needs_differ {
            asked = self.follow_needs(Type::Endpoints);
            self.follow_needs(Type::Secret);
            for (names, of) in self.warming.iter_mut().zip([Type::Endpoints, Type::Secret]) {
                names.retain(|name| self.subscriptions[of as usize].wanted.contains(name));
            }
        }
        // A changed cluster subscribes anew, which shows on the wire only in SotW.
        if !asked && self.variant == Variant::Sotw && !changed.is_empty() && !self.warming[0].is_empty() {
            self.ask(Type::Endpoints, self.of(Type::Endpoints).nonce.clone(), Default::default());
        }
    }

    /// Subscribes to just what the clusters and listeners need. Returns whether that is a change.
    fn follow_needs(&mut self, of: Type) -> bool {
        let users = self.all(Type::Cluster).chain(self.all(Type::Listener));
        let wanted: HashSet<SmolStr> = users.flat_map(|user| user.needed(of)).cloned().collect();
        let subscription = &mut self.subscriptions[of as usize];
        if wanted == subscription.wanted {
            return false;
        }
        let only_in = |a: &HashSet<SmolStr>, b| a.difference(b).map(ToString::to_string).collect();
        let difference = [only_in(&wanted, &subscription.wanted), only_in(&subscription.wanted, &wanted)];
        subscription.held.retain(|name, _| wanted.contains(name));
        subscription.wanted = wanted;
        let nonce = if self.variant == Variant::Sotw { subscription.nonce.clone() } else { String::new() };
        self.ask(of, nonce, difference);
        true
    }

    fn ask(&mut self, of: Type, nonce: String, [subscribe, unsubscribe]: [Vec<String>; 2]) {
        let (node, type_url) = (self.node.take(), of.url().to_owned());
        let request = match self.variant {
            Variant::Sotw => {
                let Subscription { wanted, version, .. } = self.of(of);
                let names = wanted.iter().map(ToString::to_string).collect();
                messages::SotwRequest { version: version.clone(), node, names, type_url, nonce }.encode_to_vec()
            }
            Variant::Delta => messages::DeltaRequest { node, type_url, subscribe, unsubscribe, nonce }.encode_to_vec(),
        };
        self.outbox.put_u8(0);
        self.outbox.put_u32(request.len() as u32);
        self.outbox.extend(request);
    }
}
