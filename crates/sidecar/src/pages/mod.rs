//! The settings that the zone has for this program, as JSON pages. The zone pushes them on a stream of our own.

mod through_envoy;

use std::{convert::Infallible, path::Path, time::Duration};

use anyhow::{Context, Result};
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::{
    sync::watch,
    time::{Instant, sleep, timeout},
};
use tonic::{Code, Status};
use ursa_envoy::{
    ResourceType,
    pb::envoy::config::{
        core::v3::data_source::Specifier,
        route::v3::{Route, RouteConfiguration, route::Action, route_match::PathSpecifier},
    },
    unpack,
};
use ursa_model::feature;

use self::through_envoy::Poller;
use crate::{
    complaint::Complaint,
    settings::Settings,
    zone::{FIRST_PAUSE, Zone, plainly},
};

const NAMES: &str = "names";
const TELEMETRY: &str = "telemetry";
/// How often a zone that refused the stream is asked again, at the least.
const SECOND_THOUGHTS: Duration = Duration::from_secs(30);

/// A page's text: `None` until it is known, and empty if the zone has no such page. Clones share it.
#[derive(Clone, Default)]
pub struct Page(watch::Sender<Option<String>>);

impl Page {
    pub fn set(&self, text: String) {
        self.0.send_if_modified(|known| known.replace(text) != *known);
    }

    pub fn is_known(&self) -> bool {
        self.0.borrow().is_some()
    }

    pub fn changes(&self) -> watch::Receiver<Option<String>> {
        self.0.subscribe()
    }

    /// The default if there is no such page, and `None` if it is not known or makes no sense.
    pub fn parse<T: DeserializeOwned + Default>(&self) -> Option<T> {
        match self.0.borrow().as_deref()? {
            "" => Some(T::default()),
            text => serde_json::from_str(text)
                .inspect_err(|error| tracing::warn!("cannot read the zone's settings for this proxy: {error}"))
                .ok(),
        }
    }
}

#[derive(Clone, Default)]
pub struct Pages {
    pub names: Page,
    pub metrics: Page,
    pub collectors: Page,
}

impl Pages {
    /// Each page, after the resource that brings it and its path there.
    fn all(&self) -> [(&'static str, &'static str, &Page); 3] {
        [
            (NAMES, "/dns", &self.names),
            (TELEMETRY, "/meshmetric", &self.metrics),
            (TELEMETRY, "/otel", &self.collectors),
        ]
    }

    /// Keeps the pages current. While the zone is out of reach, they stay as they are.
    pub async fn follow(&self, settings: &Settings, bootstrap: &str, work_dir: &Path) -> Result<Infallible> {
        let poller = Poller::new(work_dir)?;
        if !settings.features.contains(&feature::LAUNCHER_STREAM) {
            return Ok(poller.keep_reading(self).await);
        }
        let mut bootstrap: Value = serde_saphyr::from_str(bootstrap)?;
        let metadata = bootstrap.pointer_mut("/node/metadata").and_then(Value::as_object_mut);
        metadata.context("the bootstrap has no node")?.insert("launcher".into(), true.into());

        let (complaint, mut pause) = (Complaint::default(), FIRST_PAUSE);
        loop {
            let started = Instant::now();
            let Err(error) = self.subscribe(settings, &bootstrap, &complaint).await;
            let longest = match error.downcast_ref::<Status>().map(|status| (status.code(), status.message())) {
                Some((Code::Unimplemented, _)) => {
                    _ = timeout(SECOND_THOUGHTS, poller.keep_reading(self)).await;
                    continue;
                }
                Some((Code::Unauthenticated | Code::PermissionDenied, reason)) => {
                    if complaint.is_news(reason) {
                        tracing::error!("{}", refusal(settings, reason));
                    }
                    SECOND_THOUGHTS
                }
                _ => {
                    complaint.unless_ok("follow the zone, and will try again", Err::<(), _>(plainly(error)));
                    settings.control_plane.retry_backoff
                }
            };
            pause = if started.elapsed() > longest { FIRST_PAUSE } else { (pause * 2).min(longest).max(FIRST_PAUSE) };
            sleep(pause).await;
        }
    }

    async fn subscribe(&self, settings: &Settings, bootstrap: &Value, complaint: &Complaint) -> Result<Infallible> {
        let (mut stream, mut nonce) = (Zone::reach(settings, bootstrap).await?.open_routes().await?, String::new());
        if self.names.is_known() {
            stream.resume();
        }
        loop {
            stream.ask(ResourceType::Route, vec![NAMES.into(), TELEMETRY.into()], &nonce);
            let response = stream.next().await?;
            complaint.is_news("");
            for resource in &response.resources {
                self.take(&unpack(resource)?);
            }
            nonce = response.nonce;
        }
    }

    fn take(&self, resource: &RouteConfiguration) {
        for (_, path, page) in self.all().into_iter().filter(|(name, ..)| *name == resource.name) {
            let mut routes = resource.virtual_hosts.iter().flat_map(|host| &host.routes);
            page.set(routes.find_map(|route| body_at(route, path)).unwrap_or_default().to_owned());
        }
    }
}

fn body_at<'a>(route: &'a Route, wanted: &str) -> Option<&'a str> {
    let PathSpecifier::Path(path) = route.r#match.as_ref()?.path_specifier.as_ref()? else { return None };
    let Action::DirectResponse(answer) = route.action.as_ref()? else { return None };
    let Specifier::InlineString(body) = answer.body.as_ref()?.specifier.as_ref()? else { return None };
    (path == wanted).then_some(body)
}

fn refusal(settings: &Settings, reason: &str) -> String {
    let origin = settings.token_path.as_ref().map(|path| format!(" in {}", path.display())).unwrap_or_default();
    let kind = if settings.identity.role == "dataplane" { "dataplane" } else { "zone" };
    format!(
        "the zone refuses the token{origin}: {reason}. Envoy gets no configuration until it has one that is accepted; \
         outside Kubernetes, make one with `ursactl generate {kind}-token` and restart this proxy"
    )
}
