//! Which zones get which version of a resource, while a rollout holds it.

use std::sync::Arc;

use ursa_model::{
    Key, Resource, Spec, Str,
    rollout::{Pin, Rollout},
};
use ursa_store::Snapshot;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Audience {
    All,
    Only(Arc<[Str]>),
    AllBut(Arc<[Str]>),
}

impl Audience {
    pub fn includes(&self, zone: &str) -> bool {
        match self {
            Self::All => true,
            Self::Only(zones) => zones.iter().any(|it| it == zone),
            Self::AllBut(zones) => zones.iter().all(|it| it != zone),
        }
    }
}

/// The versions of `key` that are in force, each with its zones.
pub(crate) fn versions(key: &Key, snapshot: &Snapshot) -> serde_json::Result<Vec<(Arc<Resource>, Audience)>> {
    let stored = snapshot.get(key).cloned();
    let held = || {
        let pin = snapshot.typed::<Pin>("", &Pin::key_of(key).name)?;
        let reached = snapshot.get(&Rollout::key_of(pin.rollout))?.spec::<Rollout>()?.reached()?;
        Some((pin, Arc::<[Str]>::from(reached)))
    };
    let Some((pin, reached)) = (snapshot.count(Pin::kind()) > 0).then(held).flatten() else {
        return Ok(Vec::from_iter(stored.map(|it| (it, Audience::All))));
    };
    let earlier = pin.earlier(key)?.map(|it| (Arc::new(it), Audience::AllBut(reached.clone())));
    Ok(stored.map(|it| (it, Audience::Only(reached))).into_iter().chain(earlier).collect())
}
