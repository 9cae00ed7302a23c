//! A change that reaches zones in stages. Global stores the new versions, and pins the earlier ones for the zones
//! whose stage has not begun. Only a store with a ledger holds these kinds, so they are not among the core ones.

use crate::{
    Descriptor, Duration, Key, Kind, Labels, Mesh, NoStatus, Registry, Resource, Scope, Spec, Str, Timestamp,
    history::Touched,
};

records! {
    /// A staged rollout, under way or ended.
    pub struct Rollout {
        #[always]
        pub id: u64,
        #[always]
        pub state: RolloutState,
        /// Why it is paused, or was reverted.
        pub reason: String,
        #[always]
        pub author: Str,
        pub start_time: Option<Timestamp>,
        pub end_time: Option<Timestamp>,
        /// How long a stage stays live before the next begins.
        #[always]
        pub soak: Duration,
        /// How long a stage may take to become live.
        #[always]
        pub timeout: Duration,
        #[always]
        pub stages: Vec<RolloutStage>,
        #[always]
        pub items: Vec<Touched>,
        /// The revision that brought the earlier versions back.
        pub revert_revision: Option<u64>,
    }

    pub struct RolloutStage {
        /// Empty in the last stage, which has every zone that no other names.
        #[always]
        pub zones: Vec<Str>,
        #[always]
        pub state: StageState,
        /// The revision that gave its zones the change.
        pub revision: Option<u64>,
        /// When its soak began.
        pub live_time: Option<Timestamp>,
        /// An operator has said to go on without word from the zones that cannot report.
        pub resumed: bool,
    }

    /// Holds one resource for a rollout, which owns the pin.
    pub struct Pin {
        pub rollout: u64,
        /// What the later zones keep. Absent if the rollout creates the resource.
        pub earlier: Option<Earlier>,
    }

    pub struct Earlier {
        pub labels: Labels,
        /// As JSON.
        pub spec: String,
    }
}

choices! {
    pub enum RolloutState {
        Running = "running",
        /// A zone cannot say whether the change is live, so an operator must resume or abort.
        Paused = "paused",
        Applied = "applied",
        Reverted = "reverted",
    }

    pub enum StageState {
        Waiting = "waiting",
        Applying = "applying",
        Soaking = "soaking",
        Done = "done",
        /// The rollout was reverted during this stage.
        Stopped = "stopped",
    }
}

/// How an operator asks for a rollout.
#[derive(Clone, Debug, PartialEq)]
pub struct Staging {
    /// The zones of each stage.
    pub stages: Vec<Vec<Str>>,
    pub soak: Duration,
    pub timeout: Duration,
}

/// What an operator can tell a rollout that is under way.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    Resume,
    Abort,
}

pub fn kinds() -> [Kind; 2] {
    [Rollout::kind(), Pin::kind()]
}

impl Staging {
    pub const DEFAULT_TIMEOUT: Duration = Duration::from_secs(300);

    /// Reads `east,west+north`: commas part the stages, and a plus joins zones in one.
    pub fn parse_stages(text: &str) -> Result<Vec<Vec<Str>>, String> {
        // In a URL's query, a plus that is not escaped arrives as a space.
        let zones = |stage: &str| stage.split(['+', ' ']).filter(|zone| !zone.is_empty()).map(Str::new).collect();
        let stages: Vec<Vec<Str>> = text.split(',').map(zones).collect();
        if stages.iter().any(Vec::is_empty) {
            return Err("each stage needs a zone, as in east,west+north".into());
        }
        let mut named = std::collections::BTreeSet::new();
        if let Some(zone) = stages.iter().flatten().find(|zone| !named.insert(*zone)) {
            return Err(format!("zone {zone} is named twice"));
        }
        Ok(stages)
    }
}

impl Rollout {
    /// Stands for the revision of the commit that writes the record, which is not known until it is made.
    pub const THIS_REVISION: Option<u64> = Some(0);

    pub fn key_of(id: u64) -> Key {
        Key::global::<Self>(id.to_string())
    }

    /// Reads a stored record.
    pub fn of(record: &Resource) -> Option<Self> {
        let mut rollout = record.spec::<Self>()?.clone();
        let revisions = rollout.stages.iter_mut().map(|stage| &mut stage.revision);
        for revision in revisions.chain([&mut rollout.revert_revision]).filter(|it| **it == Self::THIS_REVISION) {
            *revision = Some(record.version);
        }
        Some(rollout)
    }

    pub fn has_ended(&self) -> bool {
        matches!(self.state, RolloutState::Applied | RolloutState::Reverted)
    }

    /// The position of the latest stage that has begun.
    pub fn current(&self) -> usize {
        self.stages.iter().rposition(|stage| stage.state != StageState::Waiting).unwrap_or(0)
    }

    /// The position of the stage that `zone` is in.
    pub fn stage_of(&self, zone: &str) -> Option<usize> {
        self.stages.iter().position(|stage| stage.zones.is_empty() || stage.zones.iter().any(|it| it == zone))
    }

    /// The zones that have been given the change. `None` once all have.
    pub fn reached(&self) -> Option<Vec<Str>> {
        let begun = || self.stages.iter().filter(|stage| stage.state != StageState::Waiting);
        begun().all(|stage| !stage.zones.is_empty()).then(|| begun().flat_map(|stage| stage.zones.clone()).collect())
    }
}

impl std::fmt::Display for RolloutStage {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        if self.zones.is_empty() { f.write_str("other zones") } else { f.write_str(&self.zones.join("+")) }
    }
}

impl Pin {
    pub fn key_of(held: &Key) -> Key {
        Key::global::<Self>(format!("{}/{}/{}", held.kind, held.mesh, held.name))
    }

    /// The resource that the pin under `key` holds.
    pub fn held_by(key: &Key, registry: &Registry) -> Option<Key> {
        let (kind, rest) = key.name.split_once('/')?;
        let (mesh, name) = rest.split_once('/')?;
        Some(Key::new(registry.by_name(kind)?, mesh, name))
    }

    pub fn new(rollout: u64, earlier: Option<&Resource>) -> serde_json::Result<Self> {
        let keep = |it: &Resource| it.spec.to_json().map(|spec| Earlier { labels: it.labels.clone(), spec });
        Ok(Self { rollout, earlier: earlier.map(keep).transpose()? })
    }

    /// What `held` was before the rollout.
    pub fn earlier(&self, held: &Key) -> serde_json::Result<Option<Resource>> {
        let Some(Earlier { labels, spec }) = &self.earlier else { return Ok(None) };
        let resource = Resource::from_body(held.clone(), (held.kind.codec.spec_from_json)(spec)?);
        let owner = (held.kind.scope == Scope::Mesh).then(|| Key::global::<Mesh>(held.mesh.clone()));
        Ok(Some(Resource { labels: labels.clone(), owner, ..resource }))
    }
}

impl Spec for Rollout {
    type Status = NoStatus;

    const DESCRIPTOR: &'static Descriptor = &Descriptor {
        scope: Scope::Global,
        read_only: true,
        internal: true,
        ..Descriptor::of::<Self>("Rollout", "rollouts", "")
    };
}

impl Spec for Pin {
    type Status = NoStatus;

    // It may hold a secret, so it is encrypted at rest as one.
    const DESCRIPTOR: &'static Descriptor = &Descriptor {
        scope: Scope::Global,
        read_only: true,
        admin_only: true,
        internal: true,
        ..Descriptor::of::<Self>("Pin", "pins", "")
    };
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stages_are_parted_by_commas_and_name_each_zone_once() {
        for text in ["east,west+north", "east, west north"] {
            assert_eq!(Staging::parse_stages(text).unwrap(), [vec!["east"], vec!["west", "north"]]);
        }
        for text in ["", "east,", "east,,west", "+", "east,west+east"] {
            assert!(Staging::parse_stages(text).is_err(), "{text}");
        }
    }
}
