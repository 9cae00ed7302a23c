//! The subscription state machine of one stream, state-of-the-world (SotW) or delta, aggregated or of one type.
//!
//! Requests and new configuration only change state. [`Machine::next_response`] then works out what the client
//! lacks, so a slow client skips to the latest configuration and nothing queues.

mod ordering;
mod subscription;
#[cfg(test)]
mod tests;
mod unconfirmed;

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use smol_str::{SmolStr, format_smolstr};
use ursa_envoy::{
    Caller, Encoded, Holding, ProxyConfig, ResourceSet, ResourceType,
    pb::envoy::config::endpoint::v3::ClusterLoadAssignment,
};

use self::subscription::{Change, Subscription};
use crate::Event;

/// How long a listener or route waits for the client to accept a cluster that it needs.
pub const WARMING_DEADLINE: Duration = Duration::from_secs(10);
/// How many names of one type a stream may subscribe to.
pub const MAX_NAMES: usize = 200_000;
/// How much memory those names may take. Delta requests add up, so the limit on one request does not bound it.
pub const MAX_NAME_BYTES: usize = 32 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Variant {
    Sotw,
    Delta,
}

/// A discovery request of either variant.
#[derive(Debug, Default)]
pub struct Request {
    /// In SotW, all the names wanted. In delta, those to add.
    pub names: Vec<String>,
    pub unsubscribe: Vec<String>,
    pub initial_versions: Vec<(String, String)>,
    pub nonce: String,
    pub error: Option<String>,
    /// The client says that it has resources already.
    pub claims_any: bool,
}

#[derive(Debug)]
pub struct Response {
    pub of: ResourceType,
    pub nonce: SmolStr,
    pub caller: Arc<Caller>,
    pub resources: Vec<Arc<Encoded>>,
    /// Delta only.
    pub removed: Vec<SmolStr>,
}

impl Response {
    /// Depends on the content alone, so it is the same on every replica.
    pub fn version(&self) -> SmolStr {
        let versions = self.resources.iter().map(|resource| resource.version(&self.caller));
        version_text(versions.fold(0, u64::wrapping_add))
    }
}

pub fn version_text(version: u64) -> SmolStr {
    format_smolstr!("{version:016x}")
}

#[derive(Debug)]
pub struct TooManyNames;

pub struct Machine {
    variant: Variant,
    /// Prefixes nonces, so that one which a client carries over from an earlier stream means nothing here.
    stream_id: u32,
    config: Arc<ProxyConfig>,
    subscriptions: [Subscription; ResourceType::ALL.len()],
    secrets_reported: bool,
    /// The client came with no clusters, so it loses none that is withheld.
    came_without_clusters: bool,
}

impl Machine {
    pub fn new(variant: Variant, stream_id: u32, config: Arc<ProxyConfig>) -> Self {
        let (subscriptions, secrets_reported, came_without_clusters) = Default::default();
        Self { variant, stream_id, config, subscriptions, secrets_reported, came_without_clusters }
    }

    pub fn set_config(&mut self, config: Arc<ProxyConfig>) {
        for of in ResourceType::ALL {
            if config.resources(of) != self.config.resources(of) {
                self.subscriptions[of as usize].allow_retry();
                self.secrets_reported &= of != ResourceType::Secret;
            }
        }
        self.config = config;
    }

    /// Returns the request's verdict on an earlier response, if it is the first to give one. A change of names
    /// counts whatever the nonce, as a client cannot know what is on its way.
    pub fn handle<'a>(&mut self, of: ResourceType, request: &'a Request) -> Result<Option<Event<'a>>, TooManyNames> {
        let serial = request
            .nonce
            .split_once('-')
            .and_then(|(stream_id, serial)| (stream_id.parse() == Ok(self.stream_id)).then(|| serial.parse().ok())?);
        let trust_claims = match of {
            // Envoy applies part of a rejected listener update and still claims the earlier versions.
            ResourceType::Listener => false,
            // It asks for clusters first unless one is warming, which only endpoints can end, current or not.
            ResourceType::Endpoints => self.of(ResourceType::Cluster).started,
            _ => true,
        };
        self.came_without_clusters |= of == ResourceType::Cluster && !self.of(of).started && !request.claims_any;
        let whole = self.sends_whole(of);
        let subscription = &mut self.subscriptions[of as usize];
        let answered = serial.is_some_and(|serial| subscription.answer(serial, request.error.is_none(), whole));
        subscription.heard(request.error.as_deref().filter(|_| answered));
        match self.variant {
            Variant::Sotw => subscription.replace_names(of, &self.config, request),
            Variant::Delta => subscription.update_names(of, &self.config, request, trust_claims),
        }
        let adds_names = !request.names.is_empty();
        if subscription.name_count() > MAX_NAMES || (adds_names && subscription.name_bytes() > MAX_NAME_BYTES) {
            return Err(TooManyNames);
        }
        Ok(answered.then(|| request.error.as_deref().map_or(Event::Accepted, Event::Rejected)))
    }

    /// Call until it gives `None` after each request, new configuration or [`Self::deadline`].
    pub fn next_response(&mut self, now: Instant) -> Option<Response> {
        use ResourceType::{Cluster, Endpoints, Listener, Route, Secret};
        // Clusters come round again, since they are removed only once listeners and routes have had their turn.
        [Cluster, Endpoints, Secret, Listener, Route, Cluster, Endpoints]
            .into_iter()
            .find_map(|of| self.send_changes(of, now).or_else(|| self.retry_rejected(of, now)))
    }

    /// As [`Self::next_response`], while the client may have a later configuration than this one.
    pub fn next_secrets(&mut self, now: Instant) -> Option<Response> {
        self.send_changes(ResourceType::Secret, now)
    }

    /// When something that is held back will stop waiting.
    pub fn deadline(&self, now: Instant) -> Option<Instant> {
        let waiting = self.subscriptions.iter().any(|subscription| subscription.waiting);
        waiting.then(|| self.of(ResourceType::Cluster).next_warming_deadline(now))?
    }

    /// The secrets, once for each time that the client comes to have accepted all that it wants of them.
    pub fn newly_held_secrets(&mut self) -> Option<&ResourceSet> {
        if self.secrets_reported || !self.of(ResourceType::Secret).has_accepted(&self.config.secrets) {
            return None;
        }
        self.secrets_reported = true;
        Some(&self.config.secrets)
    }

    /// What the client has accepted, of each type for which that is news. Call it when there is no response to send.
    pub fn holdings(&mut self) -> Vec<Holding> {
        let subscriptions = ResourceType::ALL.into_iter().zip(&mut self.subscriptions);
        subscriptions.filter_map(|(of, subscription)| subscription.holding(of, &self.config)).collect()
    }

    fn of(&self, of: ResourceType) -> &Subscription {
        &self.subscriptions[of as usize]
    }

    /// Whether each response lists every resource, and removes by leaving out.
    fn sends_whole(&self, of: ResourceType) -> bool {
        self.variant == Variant::Sotw && has_implicit_wildcard(of)
    }

    fn send_changes(&mut self, of: ResourceType, now: Instant) -> Option<Response> {
        if !self.of(of).started {
            return None;
        }
        let plan = self.plan(of, now);
        let may_lose = self.sends_whole(of) && !(of == ResourceType::Cluster && self.came_without_clusters);
        let subscription = &mut self.subscriptions[of as usize];
        subscription.waiting = plan.waiting;
        let first = subscription.is_unanswered();
        // A returning client has resources that this stream has no copy of. Leaving one out would remove it.
        if first && ((may_lose && plan.withholding) || (of == ResourceType::Listener && plan.waiting)) {
            return None;
        }
        subscription.advance(self.config.resources(of), &self.config.caller, plan.kept);
        if plan.changes.is_empty() && !(first && subscription.wildcard) {
            return None;
        }
        subscription.allow_retry();
        self.respond(of, plan.changes, now)
    }

    /// One bad resource gets its whole response rejected. The others are tried again once something has changed, in
    /// a response of their own so that they cannot hold up that change.
    fn retry_rejected(&mut self, of: ResourceType, now: Instant) -> Option<Response> {
        let changes = self.of(of).retries();
        if changes.is_empty() || self.sends_whole(of) {
            return None;
        }
        self.respond(of, changes, now)
    }

    fn respond(&mut self, of: ResourceType, mut changes: Vec<Change>, now: Instant) -> Option<Response> {
        let whole = self.sends_whole(of);
        if of == ResourceType::Cluster {
            // Envoy warms a changed cluster anew, which takes endpoints that arrive after it. A whole response
            // also changes the clusters of any earlier one that was rejected.
            let [clusters, endpoints, ..] = &mut self.subscriptions;
            let changed = changes.iter().map(|change| &change.name);
            let repeated = clusters.unconfirmed_names().filter(|_| whole);
            endpoints.owe(changed.chain(repeated).filter(|name| clusters.sent(name).is_some()));
        }
        let subscription = &mut self.subscriptions[of as usize];
        subscription.settle(&changes);
        if self.variant == Variant::Sotw && matches!(of, ResourceType::Route | ResourceType::Secret) {
            // SotW has no way to say that one of these is missing.
            changes.retain(|change| change.new.is_some());
            if changes.is_empty() && !(subscription.wildcard && subscription.is_unanswered()) {
                return None;
            }
        }
        self.secrets_reported &= of != ResourceType::Secret;
        let serial = subscription.record_sent(&changes, now + WARMING_DEADLINE);
        let (mut resources, mut removed) = (Vec::new(), Vec::new());
        if whole {
            resources = subscription.held();
        } else {
            for Change { name, new, .. } in changes {
                match (new, self.variant) {
                    (Some(resource), _) => resources.push(resource),
                    (None, Variant::Delta) => removed.push(name),
                    (None, Variant::Sotw) => resources.push(no_endpoints(name)),
                }
            }
        }
        let nonce = format_smolstr!("{}-{serial}", self.stream_id);
        Some(Response { of, nonce, caller: self.config.caller.clone(), resources, removed })
    }
}

/// Whether a first request without names asks for everything.
fn has_implicit_wildcard(of: ResourceType) -> bool {
    matches!(of, ResourceType::Cluster | ResourceType::Listener)
}

fn no_endpoints(name: SmolStr) -> Arc<Encoded> {
    let assignment = ClusterLoadAssignment { cluster_name: name.to_string(), ..Default::default() };
    Arc::new(Encoded::new(name, &assignment))
}
