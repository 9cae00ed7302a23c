//! What all watches share.

use std::time::Duration;

use futures::{Stream, StreamExt, stream};
use kube::runtime::watcher::{self, Event};
use tokio::time::{Instant, sleep};

const FIRST_RETRY: Duration = Duration::from_millis(100);
const LAST_RETRY: Duration = Duration::from_secs(5);
/// A watch is opened anew this often, which bounds how long a dead connection can go unnoticed.
const WATCH_SECONDS: u32 = 120;

pub(crate) fn config() -> watcher::Config {
    watcher::Config::default().timeout(WATCH_SECONDS)
}

/// Pauses after each failure, for longer each time, and logs those that last.
pub(crate) fn persistently<K>(
    what: String,
    events: impl Stream<Item = watcher::Result<Event<K>>>,
) -> impl Stream<Item = watcher::Result<Event<K>>> {
    let start = (Box::pin(events), what, FIRST_RETRY, Instant::now());
    stream::unfold(start, async |(mut events, what, mut pause, mut failed)| {
        let event = events.next().await?;
        if let Err(error) = &event {
            // A healthy watch may yield nothing for hours, so only time tells that the last failure has passed.
            pause = if failed.elapsed() > LAST_RETRY * 3 { FIRST_RETRY } else { (pause * 2).min(LAST_RETRY) };
            if pause < LAST_RETRY && pause * 2 >= LAST_RETRY {
                tracing::warn!(%error, "cannot watch {what}; the last known state stands. Are the CRDs and roles installed?");
            }
            sleep(pause).await;
            failed = Instant::now();
        }
        Some((event, (events, what, pause, failed)))
    })
}
