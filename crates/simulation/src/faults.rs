//! What goes wrong. Each seed has only some kinds of fault, so that one kind does not always hide another.

use std::sync::Arc;

use tokio::time::sleep;

use crate::{
    network::{Condition, Link},
    scenario::Fleet,
    site::Stop,
    world::World,
};

#[derive(Clone, Copy)]
enum Fault {
    Kill,
    Restart,
    RestartProxy,
    Reset,
    Network(Condition),
    Flap,
    /// Between one replica and its database.
    Storage(Condition),
    /// Between every replica and the database.
    Outage(Condition),
}

const ALL: [Fault; 13] = [
    Fault::Kill,
    Fault::Restart,
    Fault::RestartProxy,
    Fault::Reset,
    Fault::Network(Condition::Slow),
    Fault::Network(Condition::Lossy),
    Fault::Network(Condition::Cut),
    Fault::Flap,
    Fault::Storage(Condition::Slow),
    Fault::Storage(Condition::Lossy),
    Fault::Storage(Condition::Cut),
    Fault::Outage(Condition::Lossy),
    Fault::Outage(Condition::Cut),
];

/// Starts faults until dropped. Each ends by itself.
pub async fn inject(world: &Arc<World>, fleet: &Fleet) {
    let kinds: Vec<Fault> = (0..5).map(|_| *world.pick(&ALL)).collect();
    loop {
        world.pause(0..4000).await;
        let site = world.pick(&fleet.sites);
        let leader = site.replicas.iter().find(|replica| replica.leads());
        let replica = leader.filter(|_| world.chance(40)).unwrap_or_else(|| world.pick(&site.replicas));
        let proxy = &world.pick(&fleet.proxies).1;
        let link = *world.pick(&[&replica.front, &replica.uplink, &proxy.link]);
        let spoil = |link: &Arc<Link>, condition| drop(tokio::spawn(spoil(world.clone(), link.clone(), condition, 1)));
        match *world.pick(&kinds) {
            Fault::Kill => replica.stop(Stop { killed: true, downtime: world.millis(0..12_000) }),
            Fault::Restart => replica.stop(Stop { killed: false, downtime: world.millis(0..4000) }),
            Fault::RestartProxy => proxy.restart.notify_one(),
            Fault::Reset => {
                world.note(&link.name, "is reset");
                link.reset();
            }
            Fault::Network(condition) => spoil(link, condition),
            Fault::Flap => drop(tokio::spawn(self::spoil(world.clone(), link.clone(), Condition::Cut, 4))),
            Fault::Storage(condition) => spoil(&replica.storage, condition),
            Fault::Outage(condition) => site.replicas.iter().for_each(|replica| spoil(&replica.storage, condition)),
        }
    }
}

async fn spoil(world: Arc<World>, link: Arc<Link>, condition: Condition, times: u64) {
    for time in 1..=times {
        for condition in [condition, Condition::Clear] {
            world.note(&link.name, format_args!("is {condition:?}"));
            link.condition.send_replace(condition);
            sleep(world.millis(0..16_000 / times / times)).await;
        }
        if time < times {
            link.reset();
        }
    }
}
