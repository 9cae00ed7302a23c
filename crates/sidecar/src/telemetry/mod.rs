//! The parts of MeshAccessLog, MeshMetric and MeshTrace that Envoy cannot do itself.

mod access_log;
mod metrics;
mod otlp;
mod pages;

use std::{path::Path, sync::Arc, time::Duration};

use anyhow::{Context, Result};
use tokio::{net::UnixListener, task::JoinSet};
use ursa_model::sockets;

use self::{
    metrics::Collector,
    otlp::{Destination, Exporter, Signal, Variables},
    pages::{Collectors, Metrics, Push},
};
use crate::{admin::Admin, complaint::Complaint, identity::Identity, pages::Pages};

const DEFAULT_PUSH_INTERVAL: Duration = Duration::from_secs(60);

/// Call it before Envoy starts. The work goes on until the result is dropped.
pub fn start(identity: &Identity, work_dir: &Path, admin: &Admin, pages: &Pages) -> Result<JoinSet<()>> {
    let (work_dir, Identity { mesh, name, .. }) = (&work_dir.to_string_lossy(), identity);
    let collector = Arc::new(Collector::new(admin.clone(), pages.metrics.clone(), name));
    let lines = access_log::open(&sockets::access_log(work_dir, mesh, name))?;
    let scrapes = listen(&sockets::metrics(work_dir, mesh, name))?;

    let mut tasks = JoinSet::new();
    tasks.spawn(access_log::forward(lines));
    tasks.spawn(metrics::serve(scrapes, collector.clone()));
    tasks.spawn(follow(pages.clone(), collector));
    Ok(tasks)
}

/// Takes the place of whatever an earlier run left at `path`.
fn listen(path: &str) -> Result<UnixListener> {
    _ = std::fs::remove_file(path);
    UnixListener::bind(path).with_context(|| format!("cannot listen on {path}"))
}

/// Keeps the relays and the pushes of metrics as the control plane wants them.
async fn follow(pages: Pages, collector: Arc<Collector>) {
    let variables = Variables::from_environment();
    let (mut current, mut running) = (Default::default(), JoinSet::new());
    let (mut collectors_changed, mut metrics_changed) = (pages.collectors.changes(), pages.metrics.changes());
    loop {
        if let (Some(collectors), Some(metrics)) = (pages.collectors.parse(), Metrics::read(&pages.metrics)) {
            let wanted = (collectors, metrics.backends.into_iter().filter_map(|each| each.open_telemetry).collect());
            if wanted != current {
                running.shutdown().await;
                current = wanted;
                launch(&current, &variables, &collector, &mut running);
            }
        }
        tokio::select! {
            _ = collectors_changed.changed() => {}
            _ = metrics_changed.changed() => {}
        }
    }
}

fn launch(
    (collectors, pushes): &(Collectors, Vec<Push>),
    variables: &Variables,
    collector: &Arc<Collector>,
    running: &mut JoinSet<()>,
) {
    let mut push = |exporter: Option<Exporter>, interval: Option<ursa_model::Duration>| {
        let interval = interval.map_or(DEFAULT_PUSH_INTERVAL, ursa_model::Duration::to_std);
        exporter.map(|exporter| running.spawn(metrics::push(collector.clone(), exporter, interval)));
    };
    for each in pushes {
        push(usable(&each.endpoint, Exporter::through_envoy(&each.endpoint)), each.refresh_interval);
    }
    let mut relays = Vec::new();
    for backend in &collectors.backends {
        let exporter = |signal| {
            backend.signal(signal)?;
            // The variables name one collector, so they cannot be meant for several.
            let alone = collectors.backends.iter().filter(|each| each.signal(signal).is_some()).count() == 1;
            usable(&backend.name, Destination::of(backend, signal, variables, alone).and_then(Exporter::new))
        };
        push(exporter(Signal::Metrics), backend.metrics.as_ref().and_then(|metrics| metrics.refresh_interval));
        let exporters: Vec<_> = [Signal::Logs, Signal::Traces].into_iter().filter_map(exporter).collect();
        relays.extend(usable(&backend.name, listen(&backend.socket_path)).map(|socket| otlp::relay(socket, exporters)));
    }
    relays.into_iter().for_each(|relay| drop(running.spawn(relay)));
}

fn usable<T>(backend: &str, result: Result<T>) -> Option<T> {
    result.inspect_err(|error| tracing::warn!(backend, "cannot send to an OpenTelemetry collector: {error:#}")).ok()
}
