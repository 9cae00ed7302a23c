//! Long-running tasks, and how they stop.

use std::sync::{
    Arc, Mutex,
    atomic::{AtomicBool, Ordering},
};

use anyhow::{Context, Result, ensure};
use axum::Router;
use tokio_util::{sync::CancellationToken, task::TaskTracker};
use ursa_net::ServerCertificate;

/// Each task is vital: if one ends early, the whole control plane stops rather than run without it.
#[derive(Clone, Default)]
pub struct Tasks {
    pub stop: CancellationToken,
    tracker: TaskTracker,
    failed: Arc<AtomicBool>,
    certificates: Arc<Mutex<Vec<Arc<ServerCertificate>>>>,
}

impl Tasks {
    /// For a task that watches `stop`, and winds up by itself.
    pub fn finish_on_stop(&self, task: impl Future<Output = ()> + Send + 'static) {
        let (running, this) = (tokio::spawn(task), self.clone());
        self.tracker.spawn(async move {
            if running.await.is_err() || !this.stop.is_cancelled() {
                this.failed.store(true, Ordering::Relaxed);
                this.stop.cancel();
            }
        });
    }

    pub fn drop_on_stop(&self, task: impl Future<Output = ()> + Send + 'static) {
        let task = self.stop.clone().run_until_cancelled_owned(task);
        self.finish_on_stop(async { task.await.unwrap_or_default() });
    }

    /// Serves `router`, over TLS if there is an `identity`. An empty `host` means every interface.
    pub fn serve(
        &self,
        what: &str,
        host: &str,
        port: u16,
        identity: Option<&Arc<ServerCertificate>>,
        router: Router,
    ) -> Result<()> {
        let failed = || format!("cannot serve {what}");
        let tls = identity.cloned().map(ServerCertificate::server_config).transpose().with_context(failed)?;
        self.certificates.lock().iter_mut().for_each(|all| all.extend(identity.cloned()));
        let listener = ursa_net::bind(host, port).with_context(failed)?;
        tracing::info!(address = %listener.local_addr()?, tls = tls.is_some(), "serving {what}");
        self.finish_on_stop(ursa_net::serve(listener, tls, router, self.stop.clone()));
        Ok(())
    }

    /// Those that are served with.
    pub fn certificates(&self) -> Vec<Arc<ServerCertificate>> {
        self.certificates.lock().map(|all| all.clone()).unwrap_or_default()
    }

    pub async fn wind_up(&self) -> Result<()> {
        self.stop.cancel();
        self.tracker.close();
        self.tracker.wait().await;
        ensure!(!self.failed.load(Ordering::Relaxed), "stopped because a part of the control plane failed");
        Ok(())
    }
}
