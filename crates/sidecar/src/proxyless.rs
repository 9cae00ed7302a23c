//! `ursa-dp proxyless`: what a gRPC client needs in order to be its own proxy.

use std::{io::ErrorKind, path::Path};

use anyhow::{Context, Result, ensure};
use axum::{Router, body::Body, extract::Request, response::Response};
use serde_json::{Value, json};
use tokio::net::UnixListener;
use tonic::Status;
use tower::ServiceExt;
use ursa_envoy::{
    ResourceType,
    pb::envoy::{
        config::core::v3::{DataSource, data_source::Specifier},
        extensions::transport_sockets::tls::v3::{Secret, secret::Type},
    },
    unpack,
};
use ursa_model::feature;

use crate::{
    bootstrap, envoy,
    run::{self, write_private},
    settings::Settings,
    zone::{Stream, Zone},
};

pub const COMMAND: &str = "proxyless";
/// The name by which the zone's clusters refer to the certificate files.
const PROVIDER: &str = "mesh";

const BOOTSTRAP: &str = "grpc-bootstrap.json";
/// The key and the certificate share a file, so that they are replaced together.
const IDENTITY: &str = "identity.pem";
const TRUST: &str = "ca.pem";
/// Some gRPC libraries send the path, percent-encoded, as the HTTP authority, which is valid only before an `@`.
const SOCKET: &str = "xds@zone";

pub async fn run(mut settings: Settings) -> Result<()> {
    let directory = settings.work_dir.as_deref().context("say where the application's files go, with --work-dir")?;
    let (directory, _) = run::work_dir(Some(directory))?;
    ensure!(settings.identity.role == "dataplane", "only a Dataplane can be proxyless");
    settings.features.push(feature::PROXYLESS);
    settings.serve_nothing();
    run::until_stopped(serve(&settings, &directory)).await
}

async fn serve(settings: &Settings, directory: &Path) -> Result<()> {
    let envoys: Value =
        serde_saphyr::from_str(&bootstrap::fetch(settings, &envoy::Version::default(), directory).await?)?;
    let zone = Zone::reach(settings, &envoys).await?;
    let socket = directory.join(SOCKET);
    let listener = listen(&socket).await.with_context(|| format!("cannot listen on {}", socket.display()))?;
    let relay = Router::new().fallback({
        let zone = zone.clone();
        async move |request| relay(zone, request).await
    });
    tokio::spawn(async { axum::serve(listener, relay).await });

    let mut unwritten = Some(format!("{:#}\n", grpc_bootstrap(directory, &envoys["node"])));
    zone.keep_following(async |mut stream: Stream| {
        let mut nonce = String::new();
        loop {
            stream.ask(ResourceType::Secret, vec!["*".into()], &nonce);
            let response = stream.next().await?;
            for secret in &response.resources {
                save(directory, unpack(secret)?)?;
            }
            // It comes last, so that an application that finds it finds the certificates too.
            if let Some(text) = unwritten.take() {
                write_private(&directory.join(BOOTSTRAP), &text)?;
                tracing::info!(
                    "ready: run the application with GRPC_XDS_BOOTSTRAP={}",
                    directory.join(BOOTSTRAP).display()
                );
            }
            nonce = response.nonce;
        }
    })
    .await
}

/// Whoever can connect acts as the proxy, so only the owner may.
async fn listen(path: &Path) -> Result<UnixListener> {
    match tokio::net::UnixStream::connect(path).await {
        Ok(_) => anyhow::bail!("another ursa-dp is using this work directory"),
        Err(error) if error.kind() == ErrorKind::ConnectionRefused => std::fs::remove_file(path)?,
        Err(_) => {}
    }
    let mask = rustix::process::umask(rustix::fs::Mode::from_raw_mode(0o177));
    let listener = UnixListener::bind(path);
    rustix::process::umask(mask);
    Ok(listener?)
}

/// Few gRPC libraries can put a token on their xDS stream, so it passes through here to get one.
async fn relay(zone: Zone, mut request: Request) -> Response {
    zone.authorize(request.headers_mut());
    match zone.channel.oneshot(request.map(tonic::body::Body::new)).await {
        Ok(response) => response.map(Body::new),
        Err(error) => Status::unavailable(format!("cannot reach the zone: {error}")).into_http(),
    }
}

fn grpc_bootstrap(directory: &Path, node: &Value) -> Value {
    let path = |name| directory.join(name).display().to_string();
    json!({
        "node": node,
        "xds_servers": [{
            "server_uri": format!("unix://{}", path(SOCKET)),
            "channel_creds": [{"type": "insecure"}],
            "server_features": ["xds_v3"],
        }],
        "certificate_providers": {PROVIDER: {"plugin_name": "file_watcher", "config": {
            "certificate_file": path(IDENTITY),
            "private_key_file": path(IDENTITY),
            "ca_certificate_file": path(TRUST),
            "refresh_interval": "1s",
        }}},
    })
}

fn save(directory: &Path, secret: Secret) -> Result<()> {
    let (name, parts) = match secret.r#type {
        Some(Type::TlsCertificate(identity)) => (IDENTITY, vec![identity.certificate_chain, identity.private_key]),
        Some(Type::ValidationContext(trust)) if trust.trusted_ca.is_some() => (TRUST, vec![trust.trusted_ca]),
        _ => return Ok(()),
    };
    let text = |part: DataSource| match part.specifier? {
        Specifier::InlineBytes(bytes) => String::from_utf8(bytes).ok(),
        Specifier::InlineString(text) => Some(text),
        _ => None,
    };
    let pem: Option<String> = parts.into_iter().map(|part| Some(format!("{}\n", text(part?)?.trim_end()))).collect();
    write_private(&directory.join(name), &pem.with_context(|| format!("the secret {} holds no PEM", secret.name))?)
}
