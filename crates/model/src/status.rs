//! How far a change has got, and what has refused it.

use std::fmt;

use crate::{Resource, Str, label, zone::Unsynced};

/// How many proxies a zone names in each list.
pub const MOST_NAMED: usize = 100;
/// How many proxies a rejection names.
const MOST_WITNESSES: usize = 5;

choices! {
    pub enum State {
        /// Some zone or proxy that the change concerns has yet to accept it.
        Pending = "pending",
        /// Every proxy that it concerns has accepted it.
        Live = "live",
        Rejected = "rejected",
        /// The zone runs Kuma, which does not say.
        Unknown = "unknown",
    }

    /// Why a proxy is behind.
    pub enum Lag {
        /// It is connected, and has not answered.
        Unanswered = "unanswered",
        /// It was connected a moment ago, and may come back.
        Disconnected = "disconnected",
        /// It keeps old configuration, because of a rejection.
        Stuck = "stuck",
    }

    /// What refused.
    pub enum Stage {
        Envoy = "envoy",
        /// A zone could not build a proxy's configuration.
        Translation = "translation",
        /// A zone did not take a resource from global, or global one from a zone.
        Sync = "sync",
    }
}

records! {
    /// The state of one revision, or of everything that has been written.
    pub struct Status {
        /// Absent for everything.
        pub revision: Option<u64>,
        /// The first of rejected, pending and unknown that any zone is, or else live.
        #[always]
        pub state: State,
        #[always]
        pub zones: Vec<ZoneStatus>,
    }

    pub struct ZoneStatus {
        #[always]
        pub zone: Str,
        #[always]
        pub state: State,
        /// What holds the zone up, other than its proxies.
        pub reason: String,
        /// The proxies that the change concerns and that lack it. The list is cut at 100.
        pub behind: Vec<Laggard>,
        pub behind_count: usize,
        /// The proxies that are long gone, and are not waited for. The list is cut at 100.
        pub offline: Vec<Subject>,
        pub offline_count: usize,
        pub rejections: Vec<Rejection>,
    }

    pub struct Laggard {
        #[always]
        pub proxy: Subject,
        #[always]
        pub lag: Lag,
    }

    /// A resource, in terms that are the same on global and in every zone.
    #[derive(PartialOrd, Ord)]
    pub struct Subject {
        #[serde(rename = "type")]
        pub kind: Str,
        pub mesh: Str,
        /// Its display name.
        pub name: Str,
        pub namespace: Str,
        /// Where it was written. Absent for global.
        pub zone: Str,
    }

    /// A refusal that still stands.
    pub struct Rejection {
        #[always]
        pub by: Stage,
        /// The resource to mend.
        #[always]
        pub resource: Subject,
        #[always]
        pub message: String,
        /// Where it was refused. Absent for global.
        pub zone: Str,
        /// The first few proxies that it leaves on old configuration.
        pub proxies: Vec<Str>,
    }
}

impl Status {
    pub fn new(revision: Option<u64>, zones: Vec<ZoneStatus>) -> Self {
        let any = |state: &State| zones.iter().any(|zone| zone.state == *state);
        let state = [State::Rejected, State::Pending, State::Unknown].into_iter().find(any).unwrap_or(State::Live);
        Self { revision, state, zones }
    }
}

impl ZoneStatus {
    /// For a zone of whose proxies nothing is known.
    pub fn because(zone: &Str, state: State, reason: impl fmt::Display) -> Self {
        Self { zone: zone.clone(), state, reason: reason.to_string(), ..Self::default() }
    }
}

impl Subject {
    /// `here` is the zone whose store holds `resource`, and is empty on global.
    pub fn of(resource: &Resource, here: &str) -> Self {
        let Resource { key, labels, .. } = resource;
        let zone = match labels.has(label::ORIGIN, label::ORIGIN_GLOBAL) || here.is_empty() {
            true => labels.value(label::ZONE),
            false => here.into(),
        };
        let (kind, namespace) = (Str::new_static(key.kind.name), labels.value(label::NAMESPACE));
        Self { kind, mesh: key.mesh.clone(), name: resource.display_name().clone(), namespace, zone }
    }

    /// Its name, followed by its namespace if it has one.
    pub fn full_name(&self) -> Str {
        if self.namespace.is_empty() { self.name.clone() } else { format!("{}.{}", self.name, self.namespace).into() }
    }
}

impl fmt::Display for Subject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}{}{}", self.kind, self.mesh, if self.mesh.is_empty() { "" } else { "/" }, self.full_name())
    }
}

impl Rejection {
    /// `refused_in` did not take a resource that was `written_in` elsewhere. Global's name is empty.
    pub fn of_sync(Unsynced { kind, mesh, name, reason }: &Unsynced, refused_in: &str, written_in: &str) -> Self {
        let (kind, mesh, name, zone) = (kind.clone(), mesh.clone(), name.clone(), written_in.into());
        let resource = Subject { kind, mesh, name, zone, ..Subject::default() };
        Self { by: Stage::Sync, resource, message: reason.clone(), zone: refused_in.into(), proxies: Vec::new() }
    }

    /// Adds it to `all`, as one with an entry that differs only in its proxies. A list that has `most` grows no more.
    pub fn join(self, all: &mut Vec<Self>, most: usize) {
        let is_alike = |other: &Self| {
            (other.by, &other.resource, &other.zone, &other.message)
                == (self.by, &self.resource, &self.zone, &self.message)
        };
        match all.iter().position(is_alike) {
            Some(place) => {
                let proxies = &mut all[place].proxies;
                proxies.extend(self.proxies);
                proxies.sort_unstable();
                proxies.dedup();
                proxies.truncate(MOST_WITNESSES);
            }
            None if all.len() < most => all.push(self),
            None => {}
        }
    }
}

impl fmt::Display for Rejection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let verdict = match self.by {
            Stage::Envoy => "is refused by Envoy",
            Stage::Translation => "cannot be translated",
            Stage::Sync => "did not sync",
        };
        write!(f, "{} {verdict}", self.resource)?;
        if !self.zone.is_empty() {
            write!(f, " in zone {}", self.zone)?;
        }
        if !self.proxies.is_empty() {
            write!(f, " ({})", self.proxies.join(", "))?;
        }
        write!(f, ": {}", self.message)
    }
}
