//! Wakes the feed when another replica writes. A notification is only a hint, and a slow timer covers a lost one.
//! Where none gets through, as behind a pooler in transaction mode, the timer is quick.

use std::{sync::Arc, time::Duration};

use sqlx::{
    AssertSqlSafe, ConnectOptions, Connection, Executor,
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
const ECHO_WITHIN: Duration = Duration::from_secs(1);
const WHILE_DEAF_LOOK_EVERY: Duration = Duration::from_millis(250);
const LOOKS_BEFORE_LISTENING_AGAIN: usize = 240;

struct Deaf;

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
        let mut was_deaf = false;
        loop {
            let (looks, pause) = match self.listen_once(&options).await {
                Ok(Deaf) => {
                    if !std::mem::replace(&mut was_deaf, true) {
                        tracing::info!(
                            "no notification comes through from the database; asking it for changes instead"
                        );
                    }
                    (LOOKS_BEFORE_LISTENING_AGAIN, WHILE_DEAF_LOOK_EVERY)
                }
                Err(error) => {
                    tracing::debug!(%error, "lost the database's notifications");
                    (1, RECONNECT_AFTER)
                }
            };
            for _ in 0..looks {
                self.wake.notify_one();
                sleep(pause).await;
            }
        }
    }

    /// Whether a notification that is sent now arrives.
    async fn echoes(&self, listener: &mut PgListener, options: &PgConnectOptions) -> sqlx::Result<bool> {
        let mut other = in_time(options.connect()).await?;
        in_time(other.execute(AssertSqlSafe(format!("NOTIFY {CHANNEL}, '{}'", self.sender)))).await?;
        in_time(other.close()).await?;
        let echo = async {
            while listener.try_recv().await?.ok_or(sqlx::Error::PoolClosed)?.payload().parse() != Ok(self.sender) {}
            Ok(true)
        };
        timeout(ECHO_WITHIN, echo).await.unwrap_or(Ok(false))
    }

    async fn listen_once(&self, options: &PgConnectOptions) -> sqlx::Result<Deaf> {
        let pool = PgPoolOptions::new().max_connections(1).max_lifetime(None).idle_timeout(None);
        let mut listener = in_time(PgListener::connect_with(&pool.connect_lazy_with(options.clone()))).await?;
        listener.eager_reconnect(false);
        in_time(listener.listen(CHANNEL)).await?;
        if !self.echoes(&mut listener, options).await? {
            return Ok(Deaf);
        }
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
