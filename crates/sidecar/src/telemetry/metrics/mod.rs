//! Merges Envoy's metrics with the applications'.

mod selection;
pub mod text;

use std::{
    collections::BTreeMap,
    sync::Arc,
    time::{Duration, SystemTime},
};

use anyhow::{Result, anyhow};
use axum::{Router, extract::State, http::StatusCode, response::IntoResponse};
use http_body_util::{BodyExt, Limited};
use reqwest::{Client, header};
pub use selection::Selection;
use text::Families;
use tokio::{net::UnixListener, time::MissedTickBehavior};

use super::{
    Complaint,
    otlp::{self, Exporter},
    pages::{Application, Metrics},
};
use crate::{admin::Admin, pages::Page, transparent::inbound_source};

const TEXT: &str = "text/plain; version=0.0.4; charset=utf-8";
/// Under Prometheus's own default, so that one stuck application does not cost the whole scrape.
const SCRAPE_TIMEOUT: Duration = Duration::from_secs(8);
const LARGEST_PAGE_BYTES: usize = 64 << 20;
const SHORTEST_PUSH_INTERVAL: Duration = Duration::from_millis(100);

pub struct Collector {
    admin: Admin,
    settings: Page,
    proxy_name: String,
    started: SystemTime,
    complaint: Complaint,
}

impl Collector {
    pub fn new(admin: Admin, settings: Page, proxy_name: &str) -> Self {
        Self {
            admin,
            settings,
            proxy_name: proxy_name.into(),
            started: SystemTime::now(),
            complaint: Complaint::default(),
        }
    }

    /// Whatever could be read, with the labels that every sample gets.
    async fn collect(&self) -> Option<(Families, BTreeMap<String, String>)> {
        let settings = Metrics::read(&self.settings)?;
        let envoy = async {
            let mut families = text::parse(&self.admin.metrics(settings.sidecar.include_unused, SCRAPE_TIMEOUT).await?);
            settings.sidecar.apply(&mut families);
            Ok(families)
        };
        let applications = futures::future::join_all(settings.applications.iter().map(|each| self.scrape(each)));
        let (envoy, applications) = tokio::join!(envoy, applications);

        let (mut merged, mut outcome) = (Families::new(), Ok(()));
        for page in std::iter::once(envoy).chain(applications) {
            outcome = outcome.and(page.map(|families| text::merge(&mut merged, families)));
        }
        self.complaint.unless_ok("read some metrics", outcome);
        Some((merged, settings.extra_labels))
    }

    async fn scrape(&self, Application { name, address, port, path }: &Application) -> Result<Families> {
        let host = match address.as_str() {
            "" => "localhost".into(),
            _ if address.contains(':') => format!("[{address}]"),
            _ => address.clone(),
        };
        let client = Client::builder().no_proxy().tls_certs_only([]).redirect(reqwest::redirect::Policy::none());
        let client = client.local_address(address.parse().ok().and_then(inbound_source)).timeout(SCRAPE_TIMEOUT);
        let request = client.build()?.get(format!("http://{host}:{port}/{}", path.trim_start_matches('/')));
        let read = async {
            let reply = request.header(header::ACCEPT, TEXT).send().await?.error_for_status()?;
            let body = Limited::new(reqwest::Body::from(reply), LARGEST_PAGE_BYTES).collect().await;
            anyhow::Ok(body.map_err(|error| anyhow!(error))?.to_bytes())
        };
        let page = read.await.map_err(|error| error.context(format!("application {name:?}")))?;
        Ok(text::parse(&String::from_utf8_lossy(&page)))
    }
}

pub async fn serve(socket: UnixListener, collector: Arc<Collector>) {
    let page = async |State(collector): State<Arc<Collector>>| match collector.collect().await {
        Some((families, labels)) => ([(header::CONTENT_TYPE, TEXT)], text::write(&families, &labels)).into_response(),
        None => (StatusCode::SERVICE_UNAVAILABLE, "the MeshMetric settings have not arrived yet\n").into_response(),
    };
    _ = axum::serve(socket, Router::new().fallback(page).with_state(collector)).await;
}

pub async fn push(collector: Arc<Collector>, exporter: Exporter, interval: Duration) {
    let mut ticks = tokio::time::interval(interval.max(SHORTEST_PUSH_INTERVAL));
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    loop {
        ticks.tick().await;
        let Some((families, labels)) = collector.collect().await else { continue };
        let period = collector.started..SystemTime::now();
        for request in otlp::metrics_requests(&families, &labels, &collector.proxy_name, period) {
            exporter.send(&request).await;
        }
    }
}
