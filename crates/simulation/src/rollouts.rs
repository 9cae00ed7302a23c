//! People who roll out a set of policies in stages, and the judge of what that does to each database.
//!
//! - A rollout ends, with global holding all that it wrote or all that it replaced. Nothing else changes the set meanwhile.
//! - A zone only ever holds a whole set, and none before its stage has begun.
//! - A stage is done only once its zones have held the set.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use anyhow::{Result, ensure};
use serde_json::json;
use ursa_control::admission::Request;
use ursa_model::{
    Duration, Resource, Str,
    rollout::{Order, Pin, Rollout, RolloutState, StageState, Staging},
};

use crate::{
    operator::{self, MESH, SERVICES},
    scenario::Fleet,
    site::{GLOBAL, Process},
    world::World,
};

/// Every set has the first, so that no two rollouts may run at once.
const NAMES: [&str; 3] = ["staged-a", "staged-b", "staged-c"];
const LABEL: &str = "set";

/// The serial number of the apply that wrote each policy.
type Set = BTreeMap<Str, Str>;

#[derive(Default)]
pub struct Judge {
    on_global: Set,
    under_way: Option<UnderWay>,
    /// The sets that every zone may hold, and those that one may.
    for_all: BTreeSet<Set>,
    for_one: BTreeSet<(Str, Set)>,
    held: BTreeSet<(Str, Set)>,
}

struct UnderWay {
    id: u64,
    before: Set,
}

pub fn concerns(resource: &Resource) -> bool {
    resource.labels.contains(LABEL) || resource.key.kind.is::<Rollout>()
}

fn set_in(stored: &[Arc<Resource>]) -> Set {
    stored.iter().filter_map(|it| Some((it.display_name().clone(), it.labels.get(LABEL)?.clone()))).collect()
}

impl Judge {
    /// The database of `site` holds `stored` after a commit.
    pub fn stored(&mut self, site: &str, stored: &[Arc<Resource>]) -> Result<()> {
        let set = set_in(stored);
        if site == GLOBAL {
            return self.stored_on_global(set, stored);
        }
        let holding = (Str::new(site), set);
        let allowed = holding.1.is_empty() || self.for_all.contains(&holding.1) || self.for_one.contains(&holding);
        ensure!(allowed, "{site} holds {:?}, which is partial or not yet for it", holding.1);
        self.held.insert(holding);
        Ok(())
    }

    fn stored_on_global(&mut self, set: Set, stored: &[Arc<Resource>]) -> Result<()> {
        let latest = stored.iter().filter_map(|it| Rollout::of(it)).max_by_key(|rollout| rollout.id);
        let before = std::mem::replace(&mut self.on_global, set.clone());
        let rollout = match (latest, &self.under_way) {
            (Some(rollout), Some(under_way)) => {
                ensure!(rollout.id == under_way.id, "rollout {} began during rollout {}", rollout.id, under_way.id);
                let expected = if rollout.state == RolloutState::Reverted { &under_way.before } else { &before };
                ensure!(set == *expected, "rollout {} is {} with {set:?}, not {expected:?}", rollout.id, rollout.state);
                rollout
            }
            (Some(rollout), None) if !rollout.has_ended() => {
                self.under_way = Some(UnderWay { id: rollout.id, before });
                rollout
            }
            _ => {
                self.for_all.insert(set);
                return Ok(());
            }
        };
        for stage in rollout.stages.iter().filter(|_| rollout.state != RolloutState::Reverted) {
            for holding in stage.zones.iter().map(|zone| (zone.clone(), set.clone())) {
                let is_past = matches!(stage.state, StageState::Soaking | StageState::Done);
                ensure!(!is_past || self.held.contains(&holding), "a rollout went past {stage} before it had {set:?}");
                self.for_one.extend((stage.state != StageState::Waiting).then_some(holding));
            }
        }
        if rollout.has_ended() || rollout.reached().is_none() {
            self.for_all.insert(set);
        }
        self.under_way.take_if(|_| rollout.has_ended());
        Ok(())
    }
}

/// What must be true some time after the last fault.
pub fn check_at_rest(Fleet { sites, .. }: &Fleet) -> Result<()> {
    let global = sites[0].database.resources();
    let unended = global.iter().filter_map(|it| Rollout::of(it)).find(|rollout| !rollout.has_ended());
    ensure!(unended.is_none(), "a rollout has not ended: {unended:?}");
    ensure!(!global.iter().any(|it| it.key.kind.is::<Pin>()), "a pin has outlived its rollout");
    for zone in &sites[1..] {
        let (held, wanted) = (set_in(&zone.database.resources()), set_in(&global));
        ensure!(held == wanted, "{} is left with {held:?}, and global with {wanted:?}", zone.name);
    }
    Ok(())
}

/// Starts and aborts rollouts, and writes over them, until dropped.
pub async fn work(world: &Arc<World>, Fleet { sites, .. }: &Fleet) -> Result<()> {
    for serial in 1.. {
        world.pause(0..5000).await;
        let Some((replica, process)) = sites[0].any() else { continue };
        let mut zones: Vec<Vec<Str>> = sites[1..].iter().map(|zone| vec![zone.name.into()]).collect();
        zones.rotate_left(usize::from(world.chance(50)));
        zones.truncate(*world.pick(&[1, 2]));
        let [soak, timeout] = [[0, 0, 2], [2, 8, 30]].map(|choices| Duration::from_secs(*world.pick(&choices)));
        let staging = world.chance(85).then_some(Staging { stages: zones, soak, timeout });
        let request = Request { staging, author: Some("releaser".into()), ..set(world, serial)? };
        tokio::spawn(act(world.clone(), replica.name.clone(), process, request));
    }
    Ok(())
}

async fn act(world: Arc<World>, through: String, process: Process, request: Request) {
    let admission = process.plane.admission();
    let started = admission.apply(request).await.map(|applied| applied.rollout);
    world.note(&through, format_args!("is asked to apply a set: {:?}", started.as_ref().map_err(ToString::to_string)));
    if let Ok(Some(id)) = started
        && world.chance(25)
    {
        world.pause(0..1500).await;
        let aborted = admission.steer(id, Order::Abort, "releaser".into()).await.map_err(|error| error.to_string());
        world.note(&through, format_args!("is asked to abort rollout {id}: {aborted:?}"));
    }
}

/// Each policy changes every proxy's clusters, in a way that the registers do not.
fn set(world: &World, serial: u32) -> Result<Request> {
    let mut request = Request::default();
    for name in NAMES {
        let target = json!({"kind": "MeshService", "name": SERVICES[0]});
        let spec = json!({"to": [{"targetRef": target, "default": {"connectionLimits": {"maxRequests": serial}}}]});
        let labels = json!({LABEL: serial.to_string()});
        let document =
            json!({"type": "MeshCircuitBreaker", "mesh": MESH, "name": name, "labels": labels, "spec": spec});
        let policy = operator::decode(document)?;
        if name == NAMES[0] || world.chance(60) {
            request.resources.push((policy, None));
        } else {
            request.deletions.push((policy.key, None));
        }
    }
    Ok(request)
}
