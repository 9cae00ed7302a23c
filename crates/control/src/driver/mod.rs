//! Keeps every attached proxy's configuration in step with the store.
//!
//! One thread owns the engine. It takes whatever changes are waiting as one batch, with no debounce: what arrives
//! meanwhile forms the next. Signing and name resolution happen beside it, so neither delays a change.

mod batches;
mod certificates;
pub(crate) mod lookups;
mod served;
#[cfg(test)]
mod tests;
mod trail;
mod worker;
mod written;

use std::{io, num::NonZero, ops::Range, sync::Arc, thread, time::Duration};

pub use certificates::CertificateInfo;
use tokio::sync::{mpsc, oneshot, watch};
use trail::Bell;
pub(crate) use trail::{Cause, Sought, Trail};
use ursa_engine::{Crew, View};
use ursa_envoy::ProxyConfig;
use ursa_model::Key;
use ursa_store::Store;
use ursa_translate::{Hashed, Installation, Node, Proxy, Purpose, Translation};
use worker::{Command, Worker};
pub use written::{Steps, Written};

/// They share one lock, so more would mostly wait.
const MOST_TRANSLATORS: usize = 4;
/// For this long after it disconnects, a proxy is still waited for, and so is still translated.
pub(crate) const RETURNS_WITHIN: Duration = Duration::from_secs(30);

/// The thread ends when the last handle and attachment are dropped.
#[derive(Clone)]
pub struct Driver {
    commands: mpsc::UnboundedSender<Command>,
    ready: watch::Receiver<bool>,
    bell: Bell,
    installation: Arc<Installation>,
}

/// The commits that a survey is about.
#[derive(Default)]
pub(crate) struct Brief {
    pub revisions: Vec<Range<u64>>,
    /// Where instances share no revisions: keys, with the versions replaced.
    pub writes: Vec<(Key, u64)>,
    /// Every earlier commit counts too.
    pub is_cumulative: bool,
    /// What the operator's commit did.
    pub steps: Steps,
}

/// The proxies that an instance answers for, and what to look for in their trails.
pub(crate) struct Survey {
    pub trails: Vec<Arc<Trail>>,
    pub sought: Sought,
}

/// One stream's hold on a proxy's configuration. Dropping it lets go.
pub struct Attachment {
    /// `None` until the first complete configuration, and never again after it.
    pub config: watch::Receiver<Option<Arc<ProxyConfig>>>,
    /// The workload certificate, if the proxy has one.
    pub certificate: watch::Receiver<Option<CertificateInfo>>,
    /// There before the first configuration.
    pub(crate) trail: watch::Receiver<Option<Arc<Trail>>>,
    _hold: Hold,
}

struct Hold {
    proxy: Proxy,
    commands: mpsc::UnboundedSender<Command>,
}

impl Drop for Hold {
    fn drop(&mut self) {
        _ = self.commands.send(Command::Detach(self.proxy.clone()));
    }
}

#[derive(Debug, thiserror::Error)]
#[error("the control plane is shutting down")]
pub struct Stopped;

impl Driver {
    /// Nothing is served until `complete` ends, which must mean that the store holds the zone's whole state.
    pub fn start(
        store: &Store,
        installation: Installation,
        complete: impl Future<Output = ()> + Send + 'static,
    ) -> io::Result<Self> {
        let (commands, inbox) = mpsc::unbounded_channel();
        let (announce, ready) = watch::channel(false);
        let cores = thread::available_parallelism().map_or(1, NonZero::get);
        let runtime =
            tokio::runtime::Builder::new_current_thread().enable_time().max_blocking_threads(cores + 1).build()?;
        let crew = crew(cores.min(MOST_TRANSLATORS));
        let (snapshots, (open, opened)) = (store.watch(), oneshot::channel());
        let driver = Self { commands, ready, bell: Bell::default(), installation: Arc::new(installation.clone()) };
        let tracking = (driver.bell.clone(), store.has_ledger());
        tokio::spawn(async move {
            complete.await;
            _ = open.send(());
        });
        thread::Builder::new().name("translate".into()).spawn(move || {
            runtime.block_on(async {
                if opened.await.is_ok() {
                    Worker::new(installation, crew, tracking).run(snapshots, inbox, announce).await;
                }
            });
            runtime.shutdown_background();
        })?;
        Ok(driver)
    }

    /// As [`Self::start`], but as a task of the caller's runtime, which it holds up while it translates.
    pub fn in_task(
        store: &Store,
        installation: Installation,
        complete: impl Future<Output = ()> + Send + 'static,
    ) -> Self {
        let (commands, inbox) = mpsc::unbounded_channel();
        let ((announce, ready), snapshots) = (watch::channel(false), store.watch());
        let driver = Self { commands, ready, bell: Bell::default(), installation: Arc::new(installation.clone()) };
        let tracking = (driver.bell.clone(), store.has_ledger());
        tokio::spawn(async move {
            complete.await;
            Worker::new(installation, crew(1), tracking).run(snapshots, inbox, announce).await;
        });
        driver
    }

    /// Whether the first snapshot is complete, and the thread is alive.
    pub fn is_ready(&self) -> bool {
        *self.ready.borrow() && !self.commands.is_closed()
    }

    pub async fn ready(&self) -> Result<(), Stopped> {
        self.ready.clone().wait_for(|ready| *ready).await.map(drop).map_err(|_| Stopped)
    }

    /// Ends if the thread does. Its proxies would get no more changes, so the process should end too.
    pub async fn stopped(&self) {
        self.commands.closed().await;
    }

    /// `key` names a Dataplane, ZoneIngress or ZoneEgress, which need not exist yet.
    pub fn attach(&self, key: Key, node: Node) -> Attachment {
        self.hold(Proxy { key, node: Hashed::new(node), purpose: Purpose::Serve })
    }

    /// As [`Self::attach`], for the settings of the program that runs the proxy.
    pub fn attach_launcher(&self, key: Key, node: Node) -> Attachment {
        self.hold(Proxy { key, node: Hashed::new(node), purpose: Purpose::Launcher })
    }

    fn hold(&self, proxy: Proxy) -> Attachment {
        let ((config_sender, config), (certificate_sender, certificate)) = (watch::channel(None), watch::channel(None));
        let (trail_sender, trail) = watch::channel(None);
        let subscriber =
            served::Subscriber { config: config_sender, certificate: certificate_sender, trail: trail_sender };
        _ = self.commands.send(Command::Attach(proxy.clone(), subscriber));
        Attachment { config, certificate, trail, _hold: Hold { proxy, commands: self.commands.clone() } }
    }

    /// Returns once every attachment has been given what the store held at this call.
    pub async fn caught_up(&self) {
        while let Ok(Some(resumes)) = self.ask(|worker| worker.mended_at).await {
            tokio::time::sleep_until(resumes).await;
        }
    }

    /// Returns once all that the store held at this call is translated.
    pub(crate) async fn survey(&self, brief: Brief) -> Result<Survey, Stopped> {
        let (reply, answer) = oneshot::channel();
        self.ask(move |worker| worker.survey(brief, reply)).await?;
        answer.await.map_err(|_| Stopped)
    }

    pub(crate) fn bell(&self) -> watch::Receiver<u64> {
        self.bell.subscribe()
    }

    pub(crate) fn installation(&self) -> &Installation {
        &self.installation
    }

    /// Reads from the engine, as of a snapshot that is no older than this call.
    pub async fn inspect<T: Send + 'static>(
        &self,
        read: impl FnOnce(&View<'_>) -> T + Send + 'static,
    ) -> Result<T, Stopped> {
        self.ask(|worker| worker.inspect(read)).await
    }

    /// A proxy's configuration with its routes inline and no certificates. One that is not connected here is taken to
    /// have no optional features. `None` if the proxy or its mesh does not exist.
    pub async fn show(&self, key: Key, shadow: bool) -> Result<Option<Translation>, Stopped> {
        self.ask(move |worker| {
            let purpose = if shadow { Purpose::ShowShadow } else { Purpose::Show };
            let proxy =
                Proxy { node: worker.node_of(&key).unwrap_or_else(|| Hashed::new(Node::default())), key, purpose };
            worker.inspect(|view| (*view.get(&proxy)).clone())
        })
        .await
    }

    async fn ask<T: Send + 'static>(
        &self,
        question: impl FnOnce(&mut Worker) -> T + Send + 'static,
    ) -> Result<T, Stopped> {
        let (reply, answer) = oneshot::channel();
        _ = self.commands.send(Command::Ask(Box::new(|worker| _ = reply.send(question(worker)))));
        answer.await.map_err(|_| Stopped)
    }
}

/// The calling thread and enough others to make `size`.
fn crew(size: usize) -> Crew {
    Box::new(move |task| {
        thread::scope(|scope| {
            for _ in 1..size {
                // Without another thread, this one does it all.
                _ = thread::Builder::new().name("translate".into()).spawn_scoped(scope, task);
            }
            task();
        });
    })
}
