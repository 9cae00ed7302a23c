//! Passes a question for a zone to the replica of global that holds the zone's stream.
//!
//! The replicas trust one CA, which they share through the store and use for nothing else.

use std::{net::IpAddr, time::Duration};

use anyhow::{Context, Result, ensure};
use axum::{
    Json, Router,
    body::Bytes,
    extract::{DefaultBodyLimit, Path, State},
    http::StatusCode,
    routing::post,
};
use serde::{Deserialize, Serialize};
use tokio::net::TcpListener;
use ursa_identity::{Authority, San, generate_admin_ca, secret_names::REPLICA_CA};
use ursa_kds::{
    AdminQuery, Question,
    global::{ForwardError, Server},
};
use ursa_model::{GlobalSecret, Key, Resource, Str, Timestamp};
use ursa_net::tls::{self, Identity, Trust};
use ursa_store::{Commit, Snapshot, Store};

use super::Core;
use crate::settings::StoreType;

const PATH: &str = "/envoy-admin";
const CONNECT_WITHIN: Duration = Duration::from_secs(3);
/// Longer than the other replica waits for its zone.
const ANSWER_WITHIN: Duration = Duration::from_secs(25);
/// The key never leaves the process, which outlives no such time.
const CERTIFICATE_LIFETIME: Duration = Duration::from_secs(5 * 365 * 24 * 3600);

/// This replica's port, open but not yet served.
pub struct Port {
    pub address: Str,
    host: String,
    listener: TcpListener,
}

/// Asks any zone, whichever replica it is connected to.
#[derive(Clone)]
pub struct Zones {
    kds: Server,
    replicas: Option<reqwest::Client>,
}

#[derive(Serialize, Deserialize)]
struct AboutProxy {
    kind: Str,
    mesh: Str,
    name: Str,
    query: AdminQuery,
}

impl Port {
    /// `None` on a store that admits one replica only.
    pub fn open(Core { settings, .. }: &Core) -> Result<Option<Self>> {
        if settings.store_type != StoreType::Postgres {
            return Ok(None);
        }
        let listener = ursa_net::bind("", settings.replica_port).or_else(|_| ursa_net::bind("", 0))?;
        let host = settings.replica_address.clone().unwrap_or_else(|| own_address().to_string());
        let (host, port) = (host.trim_matches(['[', ']']).to_owned(), listener.local_addr()?.port());
        let address = if host.contains(':') { format!("[{host}]:{port}") } else { format!("{host}:{port}") };
        Ok(Some(Self { address: address.into(), host, listener }))
    }
}

impl Zones {
    pub async fn start(Core { store, tasks, .. }: &Core, kds: Server, port: Option<Port>) -> Result<Self> {
        let Some(Port { address, host, listener }) = port else { return Ok(Self { kds, replicas: None }) };
        let authority = authority(store).await.with_context(|| format!("GlobalSecret {REPLICA_CA} is unusable"))?;
        let own = authority.issue(&[San::host(&host)], Timestamp::now(), CERTIFICATE_LIFETIME)?;
        let (identity, ca) = (Identity::new(own.cert_pem, own.key_pem), authority.cert_pem().as_bytes());

        let router = Router::new()
            .route(PATH, post(answer))
            .route("/zones/{zone}/{subject}", post(pass_on).layer(DefaultBodyLimit::disable()))
            .with_state((store.clone(), kds.clone()));
        let only_replicas = tls::server_config(&identity, Some(ca))?;
        tracing::info!(%address, "serving the other replicas");
        tasks.finish_on_stop(ursa_net::serve(listener, Some(only_replicas), router, tasks.stop.clone()));

        let client = reqwest::Client::builder()
            .tls_backend_preconfigured(tls::client_config(&Trust::Roots(ca.into()), Some(&identity))?)
            .no_proxy()
            .pool_max_idle_per_host(0)
            .connect_timeout(CONNECT_WITHIN)
            .timeout(ANSWER_WITHIN);
        Ok(Self { kds, replicas: Some(client.build()?) })
    }

    /// Fails with a sentence that says why.
    pub async fn envoy_admin(&self, proxy: &Resource, query: AdminQuery) -> Result<Vec<u8>, String> {
        let result = self.kds.envoy_admin(proxy, query).await;
        if let (Err(elsewhere @ ForwardError::Elsewhere { address, .. }), Some(client)) = (&result, &self.replicas) {
            let Key { kind, mesh, name } = proxy.key.clone();
            let question = AboutProxy { kind: kind.name.into(), mesh, name, query };
            return send(client.post(format!("https://{address}{PATH}")).json(&question))
                .await
                .map_err(|error| format!("{elsewhere}: {}", error.root_cause()));
        }
        result.map_err(|error| error.to_string())
    }

    /// Fails with a sentence that names the zone and says why, as when it is offline or runs Kuma.
    pub async fn ask<Q: Question>(&self, zone: &Str, question: &Q) -> Result<Q::Answer, String> {
        let question = Bytes::from(serde_json::to_vec(question).map_err(|error| error.to_string())?);
        let answer = match (self.kds.question(zone, Q::SUBJECT, question.clone()).await, &self.replicas) {
            (Err(ForwardError::Elsewhere { address, instance, .. }), Some(client)) => {
                let request = client.post(format!("https://{address}/zones/{zone}/{}", Q::SUBJECT)).body(question);
                send(request).await.map_err(|error| match error.downcast_ref::<reqwest::Error>() {
                    Some(_) => format!("zone {zone} is connected to replica {instance}: {}", error.root_cause()),
                    None => error.to_string(),
                })
            }
            (result, _) => result.map_err(|error| error.to_string()),
        };
        serde_json::from_slice(&answer?).map_err(|error| format!("zone {zone} gave an unreadable answer: {error}"))
    }
}

async fn send(request: reqwest::RequestBuilder) -> Result<Vec<u8>> {
    let response = request.send().await?;
    let (status, body) = (response.status(), response.bytes().await?);
    ensure!(status.is_success(), "{}", String::from_utf8_lossy(&body));
    Ok(body.into())
}

/// Never forwards again, so two replicas that each name the other cannot loop.
async fn answer(
    State((store, kds)): State<(Store, Server)>,
    Json(AboutProxy { kind, mesh, name, query }): Json<AboutProxy>,
) -> Result<Vec<u8>, (StatusCode, String)> {
    let key = store.registry().by_name(&kind).map(|kind| Key::new(kind, mesh, name));
    let proxy = key.and_then(|key| store.snapshot().get(&key).cloned());
    let proxy = proxy.ok_or((StatusCode::NOT_FOUND, "it does not know this proxy".to_owned()))?;
    kds.envoy_admin(&proxy, query).await.map_err(|error| (StatusCode::BAD_GATEWAY, error.to_string()))
}

/// As [`answer`], for a typed question.
async fn pass_on(
    State((_, kds)): State<(Store, Server)>,
    Path((zone, subject)): Path<(Str, String)>,
    question: Bytes,
) -> Result<Vec<u8>, (StatusCode, String)> {
    kds.question(&zone, &subject, question).await.map_err(|error| (StatusCode::BAD_GATEWAY, error.to_string()))
}

/// The first replica makes it.
async fn authority(store: &Store) -> Result<Authority> {
    let key = Key::global::<GlobalSecret>(REPLICA_CA);
    if !store.snapshot().contains(&key) {
        let made = tokio::task::spawn_blocking(|| generate_admin_ca(Timestamp::now())).await??;
        let secret = Resource::new("", REPLICA_CA, GlobalSecret::new(made.bundle()));
        let plan = |now: &Snapshot| {
            anyhow::Ok(if now.contains(&key) { Commit::new() } else { Commit::new().create(secret.clone()).into() })
        };
        store.update(plan).await?;
    }
    let secret = store.snapshot().typed::<GlobalSecret>("", REPLICA_CA).context("it has just been deleted")?;
    Ok(Authority::load(&secret.data, &secret.data)?)
}

fn own_address() -> IpAddr {
    let interfaces =
        if_addrs::get_if_addrs().into_iter().flatten().filter(|it| !it.is_loopback() && !it.is_link_local());
    interfaces.map(|it| it.ip()).min_by_key(IpAddr::is_ipv6).unwrap_or([127, 0, 0, 1].into())
}
