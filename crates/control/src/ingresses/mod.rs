//! Probes the other zones' ingresses over TCP, and records which have stopped answering.
//!
//! A zone that has died whole cannot withdraw its address, and one that has lost only its control plane must keep its
//! traffic. Only the ingress itself tells the two apart.

mod judge;
#[cfg(test)]
mod tests;

use std::{
    collections::{BTreeMap, BTreeSet},
    net::SocketAddr,
    time::Duration,
};

use futures::future::join_all;
use judge::Judge;
use tokio::{
    net::{TcpStream, lookup_host},
    sync::watch,
    time::{Instant, sleep, timeout},
};
use ursa_model::{MeshZoneAddress, Spec, Str, ZoneIngress, label};
use ursa_store::{Error, Snapshot, Store};
use ursa_translate::service::remote_gate;

use crate::driver::lookups::REFRESH;

/// A host name or an address, and a port.
type Target = (Str, u16);

/// Runs until dropped. Only the leader may call it. An `interval` of zero forgets all that was found, and returns.
pub async fn watch_over(store: Store, zone: &Str, interval: Duration) {
    let (mut snapshots, mut names) = (store.watch(), Names::default());
    let mut judge = Judge::resume(&store.snapshot(), interval);
    loop {
        let (seen, started) = (snapshots.borrow_and_update().clone(), Instant::now());
        let wanted = if interval.is_zero() { BTreeSet::new() } else { targets(&seen, zone) };
        let patience = interval - interval / 4;
        let (addresses, all_resolved) = names.resolve(&wanted, patience).await;
        if all_resolved {
            judge.keep_only(&addresses);
        }
        let probes = addresses.iter().map(|&address| async move { (address, answers(address, patience).await) });
        for (address, answered) in join_all(probes).await {
            judge.hear(address, answered, started);
        }
        let settled = match store.commit(judge.record(&store.snapshot())).await {
            Ok(_) => wanted.is_empty(),
            Err(Error::Closed) => return,
            Err(error) => {
                tracing::warn!(%error, "cannot record which ingresses answer; will try again");
                false
            }
        };
        if interval.is_zero() {
            return;
        }
        tokio::select! {
            () = sleep(judge.pace(started).saturating_sub(started.elapsed())), if !settled => {}
            open = other_targets(&mut snapshots, seen, zone, &wanted) => if !open { return },
        }
    }
}

async fn answers(address: SocketAddr, patience: Duration) -> bool {
    matches!(timeout(patience, TcpStream::connect(address)).await, Ok(Ok(_)))
}

fn targets(snapshot: &Snapshot, zone: &Str) -> BTreeSet<Target> {
    let target = |(address, port): (&Str, u32)| Some((address.clone(), port.try_into().ok()?));
    let ingresses = snapshot.all::<ZoneIngress>().filter_map(|ingress| target(remote_gate(&ingress, zone)?));
    let of_meshes =
        snapshot.all::<MeshZoneAddress>().filter(|it| it.labels().get(label::ZONE).is_some_and(|it| it != zone));
    ingresses.chain(of_meshes.filter_map(|it| target((&it.address, it.port)))).collect()
}

/// Returns when the targets are no longer `known`, or with false when the store has closed.
async fn other_targets(
    snapshots: &mut watch::Receiver<Snapshot>,
    mut seen: Snapshot,
    zone: &Str,
    known: &BTreeSet<Target>,
) -> bool {
    while snapshots.changed().await.is_ok() {
        let now = snapshots.borrow_and_update().clone();
        let kinds = [ZoneIngress::kind(), MeshZoneAddress::kind()];
        if kinds.iter().any(|&kind| now.changes_of(kind, &seen).next().is_some()) && targets(&now, zone) != *known {
            return true;
        }
        seen = now;
    }
    false
}

/// When each target was last looked up, and what it last resolved to.
#[derive(Default)]
struct Names(BTreeMap<Target, (Option<Instant>, Vec<SocketAddr>)>);

impl Names {
    /// The addresses to probe, and whether every target has some.
    async fn resolve(&mut self, wanted: &BTreeSet<Target>, patience: Duration) -> (BTreeSet<SocketAddr>, bool) {
        self.0.retain(|target, _| wanted.contains(target));
        for target in wanted {
            self.0.entry(target.clone()).or_default();
        }
        let due = self.0.iter_mut().filter(|(_, (asked, _))| asked.is_none_or(|at| at.elapsed() > REFRESH));
        let lookups = due.map(|((host, port), (asked, known))| async move {
            *asked = Some(Instant::now());
            if let Ok(Ok(found)) = timeout(patience, lookup_host((host.as_str(), *port))).await {
                *known = found.collect();
            }
        });
        join_all(lookups.collect::<Vec<_>>()).await;
        let addresses = self.0.values().flat_map(|(_, known)| known).copied().collect();
        (addresses, self.0.values().all(|(_, known)| !known.is_empty()))
    }
}
