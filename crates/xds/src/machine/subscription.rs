//! What one stream wants, has been sent and has confirmed, of one resource type.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Instant,
};

use foldhash::HashSet;
use smol_str::SmolStr;
use ursa_envoy::{Caller, Encoded, Holding, ProxyConfig, ResourceSet, ResourceType};

use super::{Request, has_implicit_wildcard, unconfirmed::Unconfirmed, version_text};

const WILDCARD: &str = "*";

/// Where the client's copy differs from a shared set. `None` means that it has no copy from this stream.
pub type Exceptions = BTreeMap<SmolStr, Option<Arc<Encoded>>>;

pub struct Change {
    pub name: SmolStr,
    pub old: Option<Arc<Encoded>>,
    pub new: Option<Arc<Encoded>>,
}

#[derive(Default)]
pub struct Subscription {
    pub started: bool,
    pub wildcard: bool,
    /// Something is held back for a cluster.
    pub waiting: bool,
    /// Once a SotW client has named anything, an empty list means nothing rather than everything.
    named: bool,
    names: HashSet<SmolStr>,
    /// With `exceptions`, what the client was sent, as far as it subscribes to it.
    base: ResourceSet,
    caller: Arc<Caller>,
    exceptions: Exceptions,
    /// Names to answer for even if nothing changed.
    owed: BTreeSet<SmolStr>,
    unconfirmed: Unconfirmed,
    last_sent: u64,
    last_answered: u64,
    /// Rises with each change. What was rejected is not sent again within one epoch.
    epoch: u64,
    /// The client's words for the last response that it refused.
    reason: Option<Arc<str>>,
    /// The serial number of the configuration in the last [`Holding`]. `None` if the client has spoken since.
    reported: Option<u64>,
}

impl Subscription {
    pub fn replace_names(&mut self, of: ResourceType, config: &ProxyConfig, request: &Request) {
        self.start(of, config);
        self.named |= !request.names.is_empty();
        let wanted: HashSet<&str> = request.names.iter().map(String::as_str).collect();
        let wildcard = wanted.contains(WILDCARD) || (!self.named && has_implicit_wildcard(of));
        let before = self.names.len();
        self.names.retain(|name| wanted.contains(name.as_str()));
        let narrowed = self.names.len() < before || (self.wildcard && !wildcard);
        for name in wanted {
            if name != WILDCARD && !self.names.contains(name) {
                self.subscribe(name);
            }
        }
        self.set_wildcard(wildcard);
        if narrowed {
            self.forget_uncovered();
        }
    }

    /// `trust_claims` says whether a returning client's versions can spare it a resource.
    pub fn update_names(&mut self, of: ResourceType, config: &ProxyConfig, request: &Request, trust_claims: bool) {
        let first = !self.started;
        self.start(of, config);
        let warming = if first { self.owed.clone() } else { BTreeSet::new() };
        if first && request.names.is_empty() && has_implicit_wildcard(of) {
            self.set_wildcard(true);
        }
        for name in &request.unsubscribe {
            if name == WILDCARD {
                self.wildcard = false;
            } else if self.names.remove(name.as_str()) && self.wildcard {
                // The client cannot tell whether the wildcard covers the name, so it must be told.
                self.owed.insert(name.into());
            }
        }
        if !request.unsubscribe.is_empty() {
            self.forget_uncovered();
        }
        for name in &request.names {
            if name == WILDCARD { self.set_wildcard(true) } else { self.subscribe(name) }
        }
        for (name, claimed) in request.initial_versions.iter().filter(|_| first) {
            let trusted = trust_claims && !warming.contains(name.as_str());
            let current =
                self.base.get(name).is_some_and(|found| version_text(found.version(&self.caller)) == *claimed);
            if trusted && current {
                self.owed.remove(name.as_str());
                self.exceptions.remove(name.as_str());
            } else if self.covers(name) {
                self.owed.insert(name.into());
            }
        }
    }

    fn start(&mut self, of: ResourceType, config: &ProxyConfig) {
        if !self.started {
            (self.started, self.base, self.caller) = (true, config.resources(of).clone(), config.caller.clone());
        }
    }

    fn subscribe(&mut self, name: &str) {
        // Share the configuration's copy of the name with every other stream.
        let name = self.base.get(name).map_or_else(|| name.into(), |resource| resource.name().clone());
        if !self.covers(&name) {
            self.exceptions.insert(name.clone(), None);
        }
        self.owed.insert(name.clone());
        self.names.insert(name);
    }

    fn set_wildcard(&mut self, wildcard: bool) {
        if wildcard && !self.wildcard {
            let uncovered = self.base.iter().map(|found| found.name()).filter(|name| !self.names.contains(*name));
            self.exceptions.extend(uncovered.map(|name| (name.clone(), None)));
        }
        self.wildcard = wildcard;
    }

    fn forget_uncovered(&mut self) {
        if !self.wildcard {
            self.exceptions.retain(|name, _| self.names.contains(name));
            self.owed.retain(|name| self.names.contains(name));
            self.unconfirmed.retain(|name, _| self.names.contains(name));
            self.allow_retry();
        }
    }

    /// Takes a verdict on response `serial` and those before it. False if it is not news.
    pub fn answer(&mut self, serial: u64, accepted: bool, whole: bool) -> bool {
        if serial <= self.last_answered || serial > self.last_sent {
            return false;
        }
        self.last_answered = serial;
        if !accepted {
            self.unconfirmed.reject(serial);
        }
        self.unconfirmed.retain(|_, entry| entry.serial > serial || (entry.rejected && !(accepted && whole)));
        // A tree keeps its last node when emptied, and this one is empty for most of a stream's life.
        if self.owed.is_empty() {
            self.owed.clear();
        }
        true
    }

    /// A request has come, with its verdict if it is a refusal that is news.
    pub fn heard(&mut self, refusal: Option<&str>) {
        self.reported = None;
        self.reason = refusal.map(Arc::from).or(self.reason.take());
    }

    /// What the client has of `config`, if that is news. While a response is on its way, the last report stays true.
    pub fn holding(&mut self, of: ResourceType, config: &ProxyConfig) -> Option<Holding> {
        let in_flight = self.last_answered < self.last_sent;
        if !self.started || self.reported.is_some_and(|reported| in_flight || reported == config.serial) {
            return None;
        }
        let desired = config.resources(of);
        if self.base != *desired || self.caller != config.caller || (self.wildcard && self.last_answered == 0) {
            return self.reported.replace(0).is_none_or(|reported| reported > 0).then(|| Holding::whole(of, 0));
        }
        self.reported = Some(config.serial);
        // What is only kept for traffic that is draining is not lacking. A listener is kept for its replacement.
        let matters =
            |name: &&SmolStr| self.covers(name) && (of == ResourceType::Listener || desired.get(name).is_some());
        let unsent = self.exceptions.keys().chain(&self.owed).filter(matters);
        let lacking = unsent.chain(self.unconfirmed.names()).cloned().collect();
        let rejected = self.unconfirmed.iter().filter(|(_, entry)| entry.rejected).map(|(name, _)| name.clone());
        let rejected: Vec<SmolStr> = rejected.collect();
        let reason = self.reason.clone().filter(|_| !rejected.is_empty());
        Some(Holding { of, serial: config.serial, lacking, rejected, reason })
    }

    pub fn allow_retry(&mut self) {
        self.epoch += 1;
    }

    /// Before the first request nothing is known of the names, so all are remembered.
    pub fn owe<'a>(&mut self, names: impl Iterator<Item = &'a SmolStr>) {
        for name in names {
            if !self.started || self.covers(name) {
                self.owed.insert(name.clone());
            }
        }
    }

    /// Records that the client is to have `desired`, but for `kept`.
    pub fn advance(&mut self, desired: &ResourceSet, caller: &Arc<Caller>, kept: Exceptions) {
        self.base.clone_from(desired);
        self.caller.clone_from(caller);
        self.exceptions = kept;
        self.owed.retain(|name| self.wildcard || self.names.contains(name));
    }

    /// These names have had their answer.
    pub fn settle(&mut self, changes: &[Change]) {
        for change in changes {
            self.owed.remove(&change.name);
            if let Some(entry) = self.unconfirmed.get_mut(&change.name) {
                entry.epoch = self.epoch;
            }
        }
    }

    /// Returns the response's serial number.
    pub fn record_sent(&mut self, changes: &[Change], deadline: Instant) -> u64 {
        self.last_sent += 1;
        self.unconfirmed.record(changes, self.last_sent, self.epoch, deadline);
        self.last_sent
    }

    pub fn unconfirmed_names(&self) -> impl Iterator<Item = &SmolStr> {
        self.unconfirmed.names()
    }

    pub fn retries(&self) -> Vec<Change> {
        let due = self.unconfirmed.iter().filter(|(_, entry)| entry.rejected && entry.epoch != self.epoch);
        let again = |name: &SmolStr| {
            let sent = self.sent(name).cloned();
            Change { name: name.clone(), old: sent.clone(), new: sent }
        };
        due.map(|(name, _)| again(name)).collect()
    }

    /// The subscribed names for which the client may lack what `desired` has.
    pub fn candidates<'a>(&'a self, desired: &'a ResourceSet, caller: &Arc<Caller>) -> Vec<&'a SmolStr> {
        let mut names = desired.changed_since(&self.base);
        names.extend(self.exceptions.keys().chain(&self.owed));
        if *caller != self.caller {
            names.extend(desired.iter().map(|resource| resource.name()));
        }
        names.retain(|name| self.covers(name));
        names.sort_unstable();
        names.dedup();
        names
    }

    pub fn sent(&self, name: &str) -> Option<&Arc<Encoded>> {
        self.exceptions.get(name).map_or_else(|| self.base.get(name), Option::as_ref)
    }

    pub fn sent_version(&self, name: &str) -> Option<u64> {
        self.sent(name).map(|resource| resource.version(&self.caller))
    }

    /// Everything that the client has been sent and subscribes to.
    pub fn held(&self) -> Vec<Arc<Encoded>> {
        let shared = self.base.iter().filter(|resource| !self.exceptions.contains_key(resource.name()));
        shared.chain(self.exceptions.values().flatten()).filter(|found| self.covers(found.name())).cloned().collect()
    }

    /// The clusters that outdated resources, which the client may be using, send traffic to.
    pub fn outdated_destinations(&self) -> impl Iterator<Item = &SmolStr> {
        let kept = self.exceptions.values().flatten().flat_map(|resource| resource.clusters());
        kept.chain(self.unconfirmed.iter().flat_map(|(_, entry)| &entry.clusters))
    }

    /// Whether a change is yet to be sent or answered.
    pub fn is_behind(&self, desired: &ResourceSet) -> bool {
        let answerable = |name: &SmolStr| desired.get(name).is_some();
        let in_flight = self.last_answered < self.last_sent;
        self.started && (in_flight || self.waiting || self.base != *desired || self.owed.iter().any(answerable))
    }

    pub fn has_accepted(&self, desired: &ResourceSet) -> bool {
        !self.is_behind(desired) && self.unconfirmed.is_empty()
    }

    /// Whether the client may be using a version other than the desired one.
    pub fn is_in_transition(&self, name: &str) -> bool {
        matches!(self.exceptions.get(name), Some(Some(_)))
            || self.unconfirmed.get(name).is_some_and(|entry| !entry.rejected && self.sent(name).is_some())
    }

    pub fn is_warming(&self, name: &str, now: Instant) -> bool {
        self.unconfirmed.get(name).and_then(|entry| entry.new_until).is_some_and(|until| now < until)
    }

    pub fn next_warming_deadline(&self, now: Instant) -> Option<Instant> {
        self.unconfirmed.iter().filter_map(|(_, entry)| entry.new_until).filter(|until| now < *until).min()
    }

    pub fn is_owed(&self, name: &str) -> bool {
        self.owed.contains(name)
    }

    pub fn is_unanswered(&self) -> bool {
        self.last_sent == 0
    }

    pub fn covers(&self, name: &str) -> bool {
        self.wildcard || self.names.contains(name)
    }

    pub fn name_count(&self) -> usize {
        self.names.len() + self.owed.len().max(self.unconfirmed.names().len())
    }

    /// Unconfirmed names count, as under a wildcard they outlast their subscription.
    pub fn name_bytes(&self) -> usize {
        self.names.iter().chain(&self.owed).chain(self.unconfirmed.names()).map(SmolStr::len).sum()
    }
}
