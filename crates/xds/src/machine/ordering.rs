//! Make before break: which changes go out now, and which resources the client keeps for the moment.
//!
//! Each rule relates two types on one stream, so none applies to a stream of a single type.

use std::{cell::LazyCell, time::Instant};

use foldhash::HashSet;
use smol_str::SmolStr;
use ursa_envoy::{Encoded, ResourceType};

use super::{
    Machine,
    subscription::{Change, Exceptions},
};

const SENDERS: [ResourceType; 2] = [ResourceType::Listener, ResourceType::Route];

#[derive(Default)]
pub struct Plan {
    pub changes: Vec<Change>,
    pub kept: Exceptions,
    /// Something is held back for a cluster.
    pub waiting: bool,
    /// Something that the client subscribes to failed to translate.
    pub withholding: bool,
}

impl Machine {
    pub(super) fn plan(&self, of: ResourceType, now: Instant) -> Plan {
        let (subscription, desired, caller) = (self.of(of), self.config.resources(of), &self.config.caller);
        let withheld = self.config.withheld.iter().filter(|(kind, name)| *kind == of && subscription.covers(name));
        let withheld: HashSet<&SmolStr> = withheld.map(|(_, name)| name).collect();
        let candidates = subscription.candidates(desired, caller);
        let must_wait = |name: &str| {
            desired.get(name).is_some_and(|new| subscription.sent(name) != Some(new) && self.lacks_cluster(new, now))
        };
        let addition_waits =
            LazyCell::new(|| candidates.iter().any(|name| subscription.sent(name).is_none() && must_wait(name)));
        let senders_behind =
            LazyCell::new(|| SENDERS.iter().any(|&of| self.of(of).is_behind(self.config.resources(of))));
        let in_use = LazyCell::new(|| {
            SENDERS.iter().flat_map(|&of| self.of(of).outdated_destinations()).collect::<HashSet<_>>()
        });
        let outlives_removal = |name: &SmolStr| match of {
            // gRPC names its clusters, uses one until its successor has endpoints, and then unsubscribes.
            ResourceType::Cluster if !subscription.wildcard && self.of(ResourceType::Listener).started => true,
            ResourceType::Cluster => *senders_behind || in_use.contains(name),
            ResourceType::Endpoints => self.of(ResourceType::Cluster).is_in_transition(name),
            // The addition may be its replacement, on the same address.
            ResourceType::Listener => *addition_waits,
            // A draining listener goes on using its routes, and the client unsubscribes when it is done.
            ResourceType::Route => self.of(ResourceType::Listener).started,
            ResourceType::Secret => false,
        };

        let mut plan =
            Plan { withholding: !withheld.is_empty() && !self.config.does_without_withheld, ..Plan::default() };
        for &name in &candidates {
            let (old, mut new) = (subscription.sent(name), desired.get(name));
            let waits = must_wait(name);
            plan.waiting |= waits;
            if waits || withheld.contains(name) || (new.is_none() && old.is_some() && outlives_removal(name)) {
                plan.kept.insert(name.clone(), old.cloned());
                if old.is_none() {
                    continue;
                }
                new = old;
            }
            if subscription.is_owed(name) || subscription.sent_version(name) != new.map(|new| new.version(caller)) {
                plan.changes.push(Change { name: name.clone(), old: old.cloned(), new: new.cloned() });
            }
        }
        plan
    }

    /// Envoy accepts a cluster only once it is warm, so that one answer covers its endpoints and secrets too.
    fn lacks_cluster(&self, resource: &Encoded, now: Instant) -> bool {
        resource.clusters().iter().any(|cluster| self.of(ResourceType::Cluster).is_warming(cluster, now))
    }
}
