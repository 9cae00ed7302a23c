//! Wakes the feed when another replica writes. A notification is only a hint, and a slow timer covers a lost one.

use std::{convert::Infallible, sync::Arc, time::Duration};

use sqlx::{
    Executor,
    postgres::{PgConnectOptions, PgListener, PgPoolOptions},
};
use tokio::{
    sync::Notify,
    time::{sleep, timeout},
};
use uuid::Uuid;

use crate::connection::in_time;

pub(crate) const CHANNEL: &str = "ursa_changes";
const LOOK_ANYWAY_AFTER: Duration = Duration::from_secs(5);
const RECONNECT_AFTER: Duration = Duration::from_millis(500);

pub(crate) struct Stirring {
    /// The payload of this instance's own notifications, which it need not act on.
    pub sender: u64,
    pub wake: Notify,
}

impl Stirring {
    pub fn new() -> Arc<Self> {
        Arc::new(Self { sender: Uuid::new_v4().as_u64_pair().1, wake: Notify::new() })
    }

    pub async fn listen(self: Arc<Self>, options: PgConnectOptions) {
        loop {
            let Err(error) = self.listen_once(options.clone()).await;
            tracing::debug!(%error, "lost the database's notifications");
            self.wake.notify_one();
            sleep(RECONNECT_AFTER).await;
        }
    }

    async fn listen_once(&self, options: PgConnectOptions) -> sqlx::Result<Infallible> {
        let pool = PgPoolOptions::new().max_connections(1).max_lifetime(None).idle_timeout(None);
        let mut listener = in_time(PgListener::connect_with(&pool.connect_lazy_with(options))).await?;
        listener.eager_reconnect(false);
        in_time(listener.listen(CHANNEL)).await?;
        self.wake.notify_one();
        loop {
            match timeout(LOOK_ANYWAY_AFTER, listener.try_recv()).await {
                Ok(notification) => {
                    if notification?.ok_or(sqlx::Error::PoolClosed)?.payload().parse() != Ok(self.sender) {
                        self.wake.notify_one();
                    }
                }
                Err(_) => {
                    self.wake.notify_one();
                    in_time(listener.execute("SELECT 1")).await?;
                }
            }
        }
    }
}
