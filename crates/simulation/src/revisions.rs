//! People who wait for their change, and the judge of what they are told.
//!
//! - Where a revision is reported live, each proxy has what it wrote, or something later. Only a proxy that has no
//!   configuration yet, or that is long gone, may lack it. So may one that had it and has restarted, while a replica that
//!   has lost its database still serves what it remembers.
//! - No model proxy refuses anything, and every zone reports, so nothing is rejected or unknown.
//! - Once the faults are over, a change becomes live.

use std::{sync::Arc, time::Duration};

use anyhow::{Context, Result, ensure};
use tokio::time::{Instant, sleep};
use ursa_model::{
    Dataplane, DataplaneInsight, Key, Spec, Str, Timestamp,
    insight::Subscription,
    status::{State, Status},
};

use crate::{
    convergence::find,
    operator::{self, Edit, MESH},
    scenario::Fleet,
    site::Site,
    world::World,
};

const TURN: Duration = Duration::from_secs(1);
const GIVES_UP_AFTER: Duration = Duration::from_secs(45);
/// A zone waits 30 seconds for a proxy. This leaves time for a question and its answer to travel.
const LONG_GONE_SECONDS: i64 = 20;

/// A write that was acknowledged.
pub struct Write {
    pub register: Str,
    /// In the register's history.
    pub place: usize,
    pub revision: u64,
}

/// Asks as `apply --wait` does, each time through any replica. Returns whether it became live.
pub async fn follow(world: &World, fleet: &Fleet, site: &Site, write: &Write) -> bool {
    let deadline = Instant::now() + GIVES_UP_AFTER;
    while Instant::now() < deadline {
        let asked = Instant::now();
        let excused = long_gone(fleet, asked);
        if let Some((replica, process)) = site.any()
            && let Ok(status) = process.plane.status(Some(write.revision), TURN).await
        {
            let states: Vec<_> = status.zones.iter().map(|it| format!("{} {}", it.zone, it.state)).collect();
            world.note(&replica.name, format_args!("says of revision {}: {states:?}", write.revision));
            if let Err(violation) = judge(world, fleet, write, &status, &[excused, long_gone(fleet, asked)].concat()) {
                world.fail(format!("{}'s revision {} {violation}", site.name, write.revision));
            }
            if status.state != State::Pending {
                return status.state == State::Live;
            }
        } else {
            sleep(TURN).await;
        }
    }
    false
}

fn judge(world: &World, fleet: &Fleet, write: &Write, status: &Status, excused: &[&str]) -> Result<()> {
    ensure!(matches!(status.state, State::Live | State::Pending), "is {}: {status:?}", status.state);
    let Write { register, place, .. } = write;
    let allowed = world.model(|model| model.since(register, *place).to_vec());
    let is_live = |zone: &Site| status.zones.iter().any(|it| it.zone == zone.name && it.state == State::Live);
    for (zone, proxy) in fleet.proxies.iter().filter(|(zone, it)| is_live(zone) && !excused.contains(&it.name.as_str()))
    {
        let (name, value) = (&proxy.name, proxy.values.lock().get(register).copied());
        let is_in_force = value.is_none_or(|value| allowed.contains(&value));
        let has_stray = zone.replicas.iter().any(|it| it.process.lock().is_some() && !zone.database.lists(&it.name));
        if has_stray && world.model(|model| model.had_before_restart(name, register, *place)) {
            continue;
        }
        ensure!(is_in_force, "is reported live, but {name} has {register} at {value:?}, not one of {allowed:?}");
    }
    Ok(())
}

/// The proxies that their zone's database has known no connection of for long, or has forgotten at any time `since`: one
/// zone's answer may be older than the reply that carries it.
fn long_gone(fleet: &Fleet, since: Instant) -> Vec<&str> {
    let is_old = |it: &Subscription| {
        it.disconnect_time.is_some_and(|left| Timestamp::now().as_second() - left.as_second() > LONG_GONE_SECONDS)
    };
    let gone = fleet.proxies.iter().filter(|(zone, proxy)| {
        let stored = zone.database.resources();
        find::<Dataplane>(&stored, &proxy.name).is_none()
            || zone.database.has_deleted(&Key::new(Dataplane::kind(), MESH, proxy.name.as_str()), since)
            || find::<DataplaneInsight>(&stored, &proxy.name).is_none_or(|it| it.subscriptions.iter().all(is_old))
    });
    gone.map(|(_, proxy)| proxy.name.as_str()).collect()
}

/// With every proxy connected, so that each seed has changes of which no proxy is excused.
pub async fn check_at_rest(world: &Arc<World>, fleet: &Fleet) -> Result<()> {
    for site in &fleet.sites {
        let edit = Edit::at(world, site).context("a replica has stopped")?;
        let write = edit.make(&operator::registers_at(site.name)[0]).await?;
        let is_live = follow(world, fleet, site, &write).await;
        ensure!(is_live, "{}'s revision {} did not become live", site.name, write.revision);
    }
    Ok(())
}
