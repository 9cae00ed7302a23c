//! A zone that starts on an empty or old store learns of its proxies again as they return. Until they have, its
//! configuration lacks their services, and must not replace what the first to return still have.

use std::{collections::HashSet, time::Duration};

use parking_lot::Mutex;
use tokio::time::{Instant, sleep_until};
use ursa_model::Key;

/// Envoy's longest pause between attempts is 30 seconds.
const ALL_RETURN_WITHIN: Duration = Duration::from_secs(40);
/// The rest are taken to be gone when none has returned for this long.
const QUIET_FOR: Duration = Duration::from_secs(10);

pub(super) struct Regrouping {
    ends: Instant,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// Proxies that the store did not have.
    unknown: HashSet<Key>,
    held_until: Option<Instant>,
}

impl Regrouping {
    /// When the zone starts to serve.
    pub fn begin() -> Self {
        Self { ends: Instant::now() + ALL_RETURN_WITHIN, state: Mutex::default() }
    }

    pub fn registered(&self, proxy: &Key) {
        let unknown = &mut self.state.lock().unknown;
        if Instant::now() < self.ends {
            unknown.insert(proxy.clone());
        } else {
            *unknown = HashSet::new();
        }
    }

    /// For a proxy that comes with a configuration. If the store did not have it, the store has been lost.
    pub async fn wait_for_the_rest(&self, returning: &Key) {
        {
            let mut state = self.state.lock();
            if state.unknown.remove(returning) {
                tracing::info!(proxy = %returning, "a running proxy was not in the store; waiting for others to return");
                state.held_until = Some(self.ends.min(Instant::now() + QUIET_FOR));
            }
        }
        let held_until = || self.state.lock().held_until.filter(|until| *until > Instant::now());
        while let Some(until) = held_until() {
            sleep_until(until).await;
        }
    }
}

#[cfg(test)]
mod tests {
    use tokio::time::sleep;
    use ursa_model::Dataplane;

    use super::*;

    fn proxy(number: u64) -> Key {
        Key::of::<Dataplane>("demo", number.to_string())
    }

    /// How long the first is held, when unknown proxies return after each of these pauses.
    async fn held_for(pauses: &[u64]) -> u64 {
        let (regrouping, start) = (&Regrouping::begin(), Instant::now());
        let times = pauses.iter().scan(0, |time, pause| Some(*time + pause).inspect(|now| *time = *now));
        let returns = times.map(async |time| {
            sleep(Duration::from_secs(time)).await;
            regrouping.registered(&proxy(time));
            regrouping.wait_for_the_rest(&proxy(time)).await;
            start.elapsed().as_secs() - time
        });
        futures::future::join_all(returns).await[0]
    }

    #[tokio::test(start_paused = true)]
    async fn proxies_are_held_while_others_keep_returning_and_only_soon_after_the_start() {
        assert_eq!(held_for(&[0]).await, 10);
        assert_eq!(held_for(&[0, 8, 8, 11]).await, 26);
        assert_eq!(held_for(&[0, 9, 9, 9, 9, 3]).await, 40);
        assert_eq!(held_for(&[41]).await, 0);
    }

    #[tokio::test(start_paused = true)]
    async fn neither_a_new_proxy_nor_a_known_one_holds_anybody() {
        let (regrouping, start) = (Regrouping::begin(), Instant::now());
        regrouping.registered(&proxy(1));
        regrouping.wait_for_the_rest(&proxy(2)).await;
        assert_eq!(start.elapsed(), Duration::ZERO);
    }
}
