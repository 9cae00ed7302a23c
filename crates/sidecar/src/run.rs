//! One proxy's life: bootstrap, run, drain, stop.

use std::{
    fs::{DirBuilder, Permissions},
    io::Write,
    os::unix::fs::{DirBuilderExt, PermissionsExt},
    path::{Path, PathBuf},
    sync::{Arc, OnceLock},
};

use anyhow::{Context, Result, ensure};
use axum::{Router, extract::State, http::StatusCode, routing::get};
use tempfile::{NamedTempFile, TempDir};
use tokio::{
    process::Child,
    signal::unix::{Signal, SignalKind, signal},
    time::sleep,
};
use tokio_util::sync::CancellationToken;
use ursa_model::feature;

use crate::{
    admin::Admin,
    bootstrap, dns, envoy,
    pages::{Page, Pages},
    probes,
    settings::Settings,
    telemetry,
};

#[derive(Default)]
struct Readiness {
    admin: OnceLock<Admin>,
    /// An application that started before its names were known would be told that they do not exist.
    names: Option<Page>,
    terminating: CancellationToken,
}

pub async fn run(mut settings: Settings) -> Result<()> {
    // Whoever chose REST has no gRPC to the zone.
    let streams = !settings.features.contains(&feature::XDS_REST);
    settings.features.extend(streams.then_some(feature::LAUNCHER_STREAM));
    let (settings, pages) = (&settings, Pages::default());
    let mut signals = Signals::listen()?;
    let binary = envoy::locate(&settings.envoy.binary)?;
    let (work_dir, _removed_on_exit) = work_dir(settings.work_dir.as_deref())?;
    let readiness =
        Arc::new(Readiness { names: settings.dns.as_ref().map(|_| pages.names.clone()), ..Default::default() });
    if settings.readiness_port != 0 {
        let listener = ursa_net::bind(&settings.readiness_address, settings.readiness_port);
        let listener = listener.context("cannot report readiness; give each proxy its own URSA_READINESS_PORT")?;
        let router = Router::new().route("/ready", get(report)).with_state(readiness.clone());
        tokio::spawn(ursa_net::serve(listener, None, router, CancellationToken::new()));
    }
    // Ahead of the bootstrap: the host's other names must resolve while the zone is out of reach.
    let _dns = settings.dns.as_ref().map(|dns| dns::start(dns, &pages.names)).transpose()?;
    if settings.probe_proxy_port != 0 {
        let listener = ursa_net::bind("", settings.probe_proxy_port).context("cannot pass probes on")?;
        tokio::spawn(probes::serve(listener));
    }

    let prepare = async {
        let version = envoy::Version::of(&binary).await?;
        if !version.is_supported() {
            tracing::warn!(version = version.number, "this Envoy is too old to be supported");
        }
        bootstrap::fetch(settings, &version, &work_dir).await
    };
    let bootstrap = tokio::select! {
        bootstrap = prepare => bootstrap?,
        () = signals.stop.next() => return Ok(()),
    };
    let admin = Admin::of(&bootstrap)?;
    let admin = readiness.admin.get_or_init(|| admin);
    let path = work_dir.join("bootstrap.yaml");
    write_private(&path, &bootstrap)?;
    let in_mesh = !settings.identity.mesh.is_empty();
    let _telemetry = in_mesh.then(|| {
        telemetry::start(&settings.identity, &work_dir, admin, &pages)
            .inspect_err(|error| tracing::warn!("running without TCP logs, merged metrics or OpenTelemetry: {error:#}"))
    });
    let mut envoy = envoy::start(&binary, &path, &settings.envoy)?;
    tracing::info!(name = settings.identity.name, pid = envoy.id(), "started Envoy");
    tokio::select! {
        result = supervise(&mut envoy, admin, &readiness.terminating, &mut signals, settings) => result,
        Err(error) = pages.follow(settings, &bootstrap, &work_dir) => Err(error),
    }
}

async fn supervise(
    envoy: &mut Child,
    admin: &Admin,
    terminating: &CancellationToken,
    signals: &mut Signals,
    settings: &Settings,
) -> Result<()> {
    loop {
        tokio::select! {
            biased;
            () = signals.stop.next() => break,
            status = envoy.wait() => {
                let status = status?;
                ensure!(status.success(), "Envoy stopped ({status}); its log says why");
                return Ok(());
            }
            _ = signals.drain.recv() => {
                terminating.cancel();
                match admin.drain_inbound().await {
                    Ok(()) => tracing::info!("draining inbound connections until told to stop"),
                    Err(error) => tracing::warn!("cannot drain Envoy: {error:#}"),
                }
            }
        }
    }
    // A proxy that was drained beforehand, or never served, has nothing to wait for.
    let drained = terminating.is_cancelled();
    terminating.cancel();
    let drain = async {
        if !drained && admin.is_ready().await && admin.start_draining().await.is_ok() {
            tracing::info!("draining for {:?}; signal again to stop now", settings.envoy.drain_time);
            sleep(settings.envoy.drain_time).await;
        }
    };
    tokio::select! {
        () = drain => {}
        () = signals.stop.next() => {}
        _ = envoy.wait() => {}
    }
    envoy::stop(envoy).await
}

async fn report(State(readiness): State<Arc<Readiness>>) -> (StatusCode, &'static str) {
    match readiness.admin.get().filter(|_| readiness.names.as_ref().is_none_or(Page::is_known)) {
        _ if readiness.terminating.is_cancelled() => (StatusCode::SERVICE_UNAVAILABLE, "TERMINATING"),
        Some(admin) if admin.is_ready().await => (StatusCode::OK, "READY"),
        _ => (StatusCode::SERVICE_UNAVAILABLE, "NOT_READY"),
    }
}

struct Signals {
    stop: Either,
    drain: Signal,
}

struct Either(Signal, Signal);

impl Signals {
    fn listen() -> Result<Self> {
        let stop = Either(signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
        Ok(Self { stop, drain: signal(SignalKind::user_defined2())? })
    }
}

impl Either {
    async fn next(&mut self) {
        tokio::select! {
            _ = self.0.recv() => {}
            _ = self.1.recv() => {}
        }
    }
}

pub async fn until_stopped(work: impl Future<Output = Result<()>>) -> Result<()> {
    let mut signals = Signals::listen()?;
    tokio::select! {
        result = work => result,
        () = signals.stop.next() => Ok(()),
    }
}

pub fn work_dir(given: Option<&Path>) -> Result<(PathBuf, Option<TempDir>)> {
    let Some(given) = given else {
        let temporary =
            tempfile::Builder::new().prefix("ursa-dp-").permissions(Permissions::from_mode(0o700)).tempdir();
        let temporary = temporary.context("cannot make a temporary directory; pass --work-dir")?;
        return Ok((temporary.path().to_owned(), Some(temporary)));
    };
    let created = DirBuilder::new().recursive(true).mode(0o700).create(given);
    created.with_context(|| format!("cannot make the work directory {}", given.display()))?;
    Ok((std::path::absolute(given)?, None))
}

/// Replaces a file by an atomic move. It may hold a token or a key, so only its owner may read it.
pub fn write_private(path: &Path, content: &str) -> Result<()> {
    let write = || {
        let mut file = NamedTempFile::new_in(path.parent().unwrap_or(path))?;
        file.write_all(content.as_bytes())?;
        anyhow::Ok(file.persist(path).map(drop)?)
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}
