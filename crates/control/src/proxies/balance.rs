//! Spreads proxies over the replicas again after the set of replicas has changed.
//!
//! A replica with more than its share sends a few proxies away each second, and the load balancer in front places
//! them anew. Each change allows only so many moves, since without a balancer they all come back.

use std::{sync::Arc, time::Duration};

use tokio::time::sleep;
use ursa_model::{DataplaneInsight, Spec, ZoneEgressInsight, ZoneIngressInsight, insight::is_online};

use super::{Error, Shared, insight, link::Link};

const STEP: Duration = Duration::from_secs(1);
/// Each step moves one proxy in this many.
const STEP_SHARE: usize = 100;

impl Shared {
    pub(super) async fn rebalance(&self) {
        let (delay, mut membership) = (self.settings.rebalance_delay, self.store.membership());
        while !delay.is_zero() {
            let instances = membership.borrow_and_update().instances.clone();
            let changed = async { membership.wait_for(|now| now.instances != instances).await.is_ok() };
            let round = async {
                if instances.len() > 1 {
                    // A replica is listed before it is ready.
                    sleep(delay).await;
                    self.move_excess(instances.len()).await;
                }
                std::future::pending().await
            };
            if !tokio::select! { open = changed => open, never = round => never } {
                return;
            }
        }
    }

    async fn move_excess(&self, replicas: usize) {
        let snapshot = self.store.snapshot();
        let kinds = [DataplaneInsight::kind(), ZoneIngressInsight::kind(), ZoneEgressInsight::kind()];
        let insights = kinds.into_iter().flat_map(|kind| snapshot.list(kind));
        let everywhere = insights.filter(|it| is_online(insight::subscriptions(it))).count();
        drop(snapshot);
        let Some(mut round) = Round::begin(self.open_links().len(), everywhere, replicas) else { return };
        tracing::info!(share = round.share, "this replica has more than its share of proxies; moving some away");
        loop {
            let mut links = self.open_links();
            let count = round.step(links.len());
            if count == 0 {
                return;
            }
            links.sort_by_key(|link| link.opened);
            links.drain(..).take(count).for_each(|link| self.send_away(&link));
            sleep(STEP).await;
        }
    }

    fn open_links(&self) -> Vec<Arc<Link>> {
        let state = self.state.lock();
        let newest = state.proxies.values().filter_map(|presence| presence.links.last());
        newest.filter(|link| !link.closed.is_cancelled()).cloned().collect()
    }

    /// Ends a proxy's streams, expecting it to connect again.
    fn send_away(&self, link: &Link) {
        link.record.lock().sent_away = true;
        let state = self.state.lock();
        for seat in state.proxies.get(&link.introduction.key).into_iter().flat_map(|presence| &presence.seats) {
            seat.dismissal
                .send_replace(Some(Error::Unavailable("proxies are being spread over the replicas; reconnect".into())));
        }
    }
}

struct Round {
    share: usize,
    moves_left: usize,
}

impl Round {
    /// `None` if the replica is within a tenth of its share.
    fn begin(own: usize, everywhere: usize, replicas: usize) -> Option<Self> {
        let share = everywhere.max(own).div_ceil(replicas);
        // A balancer sends up to half of them straight back.
        (own > share + share / 10).then(|| Self { share, moves_left: 3 * (own - share) })
    }

    /// How many to send away now.
    fn step(&mut self, own: usize) -> usize {
        let count = own.div_ceil(STEP_SHARE).min(own.saturating_sub(self.share)).min(self.moves_left);
        self.moves_left -= count;
        count
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How many the replica is left with, and how many it moved, if one in `returning` comes back.
    fn outcome(mut own: usize, everywhere: usize, replicas: usize, returning: usize) -> (usize, usize) {
        let (Some(mut round), mut moved) = (Round::begin(own, everywhere, replicas), 0) else { return (own, 0) };
        while let count @ 1.. = round.step(own) {
            assert!(count <= everywhere / 100, "{count} at once");
            own -= (moved..moved + count).filter(|each| each % returning != 0).count();
            moved += count;
        }
        (own, moved)
    }

    #[test]
    fn an_excess_moves_gradually_and_never_for_ever() {
        assert_eq!(outcome(2000, 2000, 2, 2), (1000, 2000));
        assert_eq!(outcome(1500, 3000, 3, 3), (1000, 750));
        assert_eq!(outcome(1090, 2000, 2, 2), (1090, 0));
        assert_eq!(outcome(2000, 2000, 2, 1), (2000, 3000));
    }
}
