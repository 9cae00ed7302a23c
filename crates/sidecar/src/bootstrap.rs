//! Asks the zone for Envoy's bootstrap, for as long as it is worth asking.

use std::{collections::BTreeMap, error::Error, path::Path, time::Duration};

use anyhow::{Context, Result, anyhow};
use reqwest::{Client, StatusCode, header::RETRY_AFTER};
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};
use ursa_model::feature;
use ursa_net::tls::{self, Trust};

use crate::{VERSION, envoy, settings::Settings};

const FIRST_PAUSE: Duration = Duration::from_millis(100);
const REQUEST_TIMEOUT: Duration = Duration::from_secs(10);

enum Failure {
    Passing(String),
    Lasting(String),
}

pub async fn fetch(settings: &Settings, envoy: &envoy::Version, work_dir: &Path) -> Result<String> {
    let zone = &settings.control_plane;
    let trust = match &zone.ca_pem {
        Some(pem) => Trust::Roots(pem.clone().into()),
        None if zone.skip_verify => Trust::SkipVerify,
        None => Trust::System,
    };
    let config = tls::client_config(&trust, None).context("cannot use the control plane's CA certificate")?;
    // Envoy will connect directly, so going through a proxy would only put off the failure.
    let client = Client::builder().tls_backend_preconfigured(config).no_proxy();
    let client = client.redirect(reqwest::redirect::Policy::none()).timeout(REQUEST_TIMEOUT).build()?;
    let request = request(settings, envoy, work_dir);

    let (started, mut pause, mut last_reason) = (Instant::now(), FIRST_PAUSE, String::new());
    let reason = loop {
        match ask(&client, settings, &request).await {
            Ok(bootstrap) => return Ok(bootstrap),
            Err(Failure::Passing(reason)) if started.elapsed() < zone.retry_for => {
                if reason != last_reason {
                    tracing::warn!("no bootstrap yet, will keep asking: {reason}");
                }
                last_reason = reason;
            }
            Err(Failure::Passing(reason) | Failure::Lasting(reason)) => break reason,
        }
        sleep(pause).await;
        pause = (pause * 2).min(zone.retry_backoff).max(FIRST_PAUSE);
    };
    Err(anyhow!("cannot get a bootstrap from {}: {reason}", zone.url.origin().ascii_serialization()))
}

async fn ask(client: &Client, settings: &Settings, request: &Value) -> Result<String, Failure> {
    let url = format!("{}/bootstrap", settings.control_plane.url.as_str().trim_end_matches('/'));
    let response = client.post(url).json(request).send().await.map_err(transport_failure)?;
    let (status, come_back) = (response.status(), response.headers().contains_key(RETRY_AFTER));
    let body = response.text().await.map_err(transport_failure)?;
    let said = format!("{} ({status})", body[..body.floor_char_boundary(2000)].trim());
    match status {
        StatusCode::OK => Ok(body),
        StatusCode::NOT_FOUND if body.is_empty() => Err(Failure::Passing(format!(
            "the zone has no {} called {}; create it, or pass --dataplane-file",
            settings.identity.role, settings.identity.name
        ))),
        _ if come_back || status.is_server_error() || status == StatusCode::TOO_MANY_REQUESTS => {
            Err(Failure::Passing(said))
        }
        _ => Err(Failure::Lasting(said)),
    }
}

fn transport_failure(error: reqwest::Error) -> Failure {
    let causes = std::iter::successors(Some(&error as &dyn Error), |&cause| cause.source());
    let reason = causes.last().map(ToString::to_string).unwrap_or_default();
    // rustls's error is wrapped where `source` cannot reach it, so only its words tell.
    if reason.contains("invalid peer certificate") {
        return Failure::Lasting(format!(
            "{reason}; pass its CA with --ca-cert-file, or use --skip-verify to try things out"
        ));
    }
    Failure::Passing(reason)
}

fn request(settings: &Settings, envoy: &envoy::Version, work_dir: &Path) -> Value {
    let mut features = settings.features.clone();
    features.extend(settings.dns.as_ref().map(|_| feature::EMBEDDED_DNS));
    features.extend(settings.transparent.as_ref().map(|_| "feature-transparent-proxy-in-dataplane-metadata"));
    json!({
        "mesh": settings.identity.mesh,
        "name": settings.identity.name,
        "proxyType": settings.identity.role,
        "dataplaneResource": settings.identity.resource,
        "dataplaneToken": settings.token,
        "dataplaneTokenPath": settings.token_path.as_ref().map(|path| path.to_string_lossy()),
        "version": {
            "kumaDp": {"version": VERSION},
            "envoy": {"version": envoy.number, "build": envoy.build, "kumaDpCompatible": envoy.is_supported()},
        },
        "caCert": settings.control_plane.ca_pem,
        "workdir": work_dir.to_string_lossy(),
        "operatingSystem": std::env::consts::OS,
        "systemCaPath": settings.system_ca_path,
        "ipv6Enabled": settings.ipv6,
        "readinessPort": settings.readiness_port,
        "dynamicMetadata": BTreeMap::from_iter(std::env::var("HOST_IP").map(|ip| ("HOST_IP", ip))),
        "features": features,
        "dnsPort": settings.dns.as_ref().map_or(0, |dns| dns.port),
        "dataplaneConfig": settings.transparent.as_ref().map(|config| config.for_zone(settings.ipv6)),
        // The name says the opposite of what it means.
        "appProbeProxyDisabled": settings.probe_proxy_port != 0,
        "spireResources": {"socketPath": settings.spire_socket},
        "metricsResources": {"certPath": settings.metrics_cert_path, "keyPath": settings.metrics_key_path},
    })
}
