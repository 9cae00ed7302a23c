//! A zone's side: the client that dials global.

mod ask;
mod dial;
mod left_out;
mod link;
mod regroup;
mod session;

use std::{path::PathBuf, sync::Arc, time::Duration};

pub use ask::ask_global;
pub use dial::{Address, AddressError, Channel, Dial};
pub(crate) use link::{Link, Stranger};
pub use link::{accept_global, first_sync, last_commit};
pub(crate) use regroup::has_way_in;
use tokio::time::{Instant, sleep};
use ursa_model::Str;
use ursa_store::Store;

use crate::{Answerers, EnvoyAdmin, catalog::Publisher, export::Direction};

/// A session that lasted this long was healthy, so the next retry is quick again.
const HEALTHY_AFTER: Duration = Duration::from_secs(10);

pub struct Settings {
    pub name: Str,
    pub global: Address,
    /// Used if the address asks for TLS.
    pub tls: Arc<rustls::ClientConfig>,
    pub token: Option<Token>,
    /// The zone's settings as JSON, for global to show. It must hold no secret.
    pub config: String,
    pub first_backoff: Duration,
    pub max_backoff: Duration,
    /// How often the copies are compared with what global sent. Zero means never.
    pub drift_check_interval: Duration,
    pub answerers: Answerers,
}

pub enum Token {
    Inline(String),
    /// Read for each connection, so that it can be replaced without a restart.
    File(PathBuf),
}

/// Syncs with global until dropped, or until the store closes. Only the zone's leader may run it.
pub async fn run(store: Store, settings: &Settings, admin: &dyn EnvoyAdmin) {
    run_over(settings, store, settings, admin).await;
}

/// As [`run`], with `global` in place of the address in the settings.
pub async fn run_over(global: &dyn Dial, store: Store, settings: &Settings, admin: &dyn EnvoyAdmin) {
    let publisher = Publisher::new(store.clone(), Direction::Up(settings.name.clone()));
    let regrouping = regroup::Regrouping::new(&store.snapshot());
    let session = session::Session { store: &store, settings, global, admin, publisher: &publisher, regrouping };
    let reconnect = async {
        let mut backoff = settings.first_backoff;
        loop {
            let started = Instant::now();
            let Err(reason) = session.run().await;
            if started.elapsed() > HEALTHY_AFTER {
                backoff = settings.first_backoff;
            }
            tracing::warn!(global = %settings.global, reason = %reason, "not connected to global; will try again");
            // The spread keeps a fleet of zones from returning in step.
            sleep(backoff.mul_f64(0.5 + fastrand::f64() / 2.0)).await;
            backoff = backoff.saturating_mul(2).min(settings.max_backoff);
        }
    };
    tokio::select! { () = publisher.run() => {}, () = reconnect => {} }
}
