//! Reads a proxy's admin interface, through the mTLS listener that only the control plane can use.

use std::{net::Ipv6Addr, time::Duration};

use serde_json::Value;
use tokio::time::{Instant, sleep};
use ursa_identity::{ADMIN_CLIENT_NAME, Authority, San, secret_names::ENVOY_ADMIN_CA};
use ursa_model::{Dataplane, GlobalSecret, Key, Resource, Str, Timestamp, ZoneEgress, ZoneIngress};
use ursa_net::tls::{self, Identity, Trust};
use ursa_store::{Snapshot, Store};

use crate::proxies::insight;

const STARTS_WITHIN: Duration = Duration::from_secs(5);
const STARTING_PAUSE: Duration = Duration::from_millis(50);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);
const TIMEOUT: Duration = Duration::from_secs(30);
const CLIENT_CERT_LIFETIME: Duration = Duration::from_secs(3600);
const MAX_REPLY_BYTES: usize = 256 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Query {
    /// Always JSON. The proxy's token is redacted.
    ConfigDump {
        include_eds: bool,
    },
    Stats {
        json: bool,
        used_only: bool,
    },
    Clusters {
        json: bool,
    },
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0} does not exist")]
    NotFound(Key),
    #[error("GlobalSecret {ENVOY_ADMIN_CA} is unusable: {0}")]
    Authority(String),
    #[error("cannot read the admin interface of {proxy} at {address}: {reason}")]
    Unreachable { proxy: Key, address: String, reason: String },
}

/// Cloning it is cheap.
#[derive(Clone)]
pub struct EnvoyAdmin {
    store: Store,
    default_port: u32,
}

impl EnvoyAdmin {
    /// `default_port` is for proxies whose resource names no admin port.
    pub fn new(store: Store, default_port: u32) -> Self {
        Self { store, default_port }
    }

    /// `proxy` is a Dataplane, ZoneIngress or ZoneEgress of this zone.
    pub async fn fetch(&self, proxy: &Key, query: Query) -> Result<Vec<u8>, Error> {
        let snapshot = self.store.snapshot();
        let resource = snapshot.get(proxy).ok_or_else(|| Error::NotFound(proxy.clone()))?;
        let (host, port) = (admin_host(resource), admin_port(resource).unwrap_or(self.default_port));
        let address =
            if host.parse::<Ipv6Addr>().is_ok() { format!("[{host}]:{port}") } else { format!("{host}:{port}") };
        let client = client(&snapshot).map_err(|cause| Error::Authority(cause.to_string()))?;
        let (url, patience) = (format!("https://{address}/{}", query.path()), time_left_to_start(&snapshot, proxy));
        let (asked, mut reply) = (Instant::now(), get(&client, &url).await);
        while reply.as_ref().is_err_and(is_unconnected) && asked.elapsed() < patience {
            sleep(STARTING_PAUSE).await;
            reply = get(&client, &url).await;
        }
        let reply = match query {
            Query::ConfigDump { .. } => reply.and_then(redact),
            _ => reply,
        };
        reply.map_err(|cause| Error::Unreachable { proxy: proxy.clone(), address, reason: root_cause(&*cause) })
    }
}

impl Query {
    fn path(self) -> String {
        let format = |json: bool| json.then_some("format=json");
        let (page, options) = match self {
            Self::ConfigDump { include_eds } => ("config_dump", [include_eds.then_some("include_eds"), None]),
            Self::Stats { json, used_only } => ("stats", [format(json), used_only.then_some("usedonly")]),
            Self::Clusters { json } => ("clusters", [format(json), None]),
        };
        format!("{page}?{}", options.into_iter().flatten().collect::<Vec<_>>().join("&"))
    }
}

/// The admin port that a proxy's resource names.
pub(crate) fn admin_port(proxy: &Resource) -> Option<u32> {
    let admin = (proxy.spec::<Dataplane>().map(|spec| &spec.networking.admin))
        .or_else(|| proxy.spec::<ZoneIngress>().map(|spec| &spec.networking.admin))
        .or_else(|| proxy.spec::<ZoneEgress>().map(|spec| &spec.networking.admin));
    admin?.as_ref().map(|admin| admin.port).filter(|port| *port != 0)
}

fn admin_host(proxy: &Resource) -> Str {
    let dataplane = proxy.spec::<Dataplane>().map(|spec| &spec.networking);
    (dataplane.map(|networking| &networking.advertised_address).filter(|address| !address.is_empty()))
        .or_else(|| dataplane.map(|networking| &networking.address))
        .or_else(|| proxy.spec::<ZoneIngress>().map(|spec| &spec.networking.address))
        .or_else(|| proxy.spec::<ZoneEgress>().map(|spec| &spec.networking.address))
        .cloned()
        .unwrap_or_default()
}

type Cause = Box<dyn std::error::Error + Send + Sync>;

/// A proxy shows as online once it connects, and opens its admin listener only when it has its whole configuration.
fn time_left_to_start(snapshot: &Snapshot, proxy: &Key) -> Duration {
    let subscriptions = snapshot.get(&insight::key_of(proxy)).map_or(&[][..], |stored| insight::subscriptions(stored));
    let connected = subscriptions.iter().filter(|each| each.is_open()).filter_map(|each| each.connect_time).max();
    connected
        .map_or(Duration::ZERO, |at| STARTS_WITHIN.saturating_sub(Timestamp::now().duration_since(at).unsigned_abs()))
}

fn is_unconnected(cause: &Cause) -> bool {
    cause.downcast_ref::<reqwest::Error>().is_some_and(reqwest::Error::is_connect)
}

/// Requests are rare and a certificate takes a millisecond, so each gets its own and nothing needs renewing.
fn client(snapshot: &Snapshot) -> Result<reqwest::Client, Cause> {
    let secret = snapshot.typed::<GlobalSecret>("", ENVOY_ADMIN_CA).ok_or("it does not exist yet")?;
    let authority = Authority::load(&secret.data, &secret.data)?;
    let own = authority.issue(&[San::Dns(ADMIN_CLIENT_NAME.into())], Timestamp::now(), CLIENT_CERT_LIFETIME)?;
    let identity = Identity::new(own.cert_pem, own.key_pem);
    let config = tls::client_config(&Trust::Roots(authority.cert_pem().into()), Some(&identity))?;
    let builder = reqwest::Client::builder().tls_backend_preconfigured(config).no_proxy();
    Ok(builder.redirect(reqwest::redirect::Policy::none()).connect_timeout(CONNECT_TIMEOUT).timeout(TIMEOUT).build()?)
}

async fn get(client: &reqwest::Client, url: &str) -> Result<Vec<u8>, Cause> {
    let (mut response, mut body) = (client.get(url).send().await?.error_for_status()?, Vec::new());
    while let Some(chunk) = response.chunk().await? {
        if body.len() + chunk.len() > MAX_REPLY_BYTES {
            return Err(format!("the reply is over the limit of {MAX_REPLY_BYTES} bytes").into());
        }
        body.extend_from_slice(&chunk);
    }
    Ok(body)
}

fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    error.source().map_or_else(|| error.to_string(), root_cause)
}

/// Replaces text rather than values, so that the dump keeps Envoy's order and layout.
fn redact(dump: Vec<u8>) -> Result<Vec<u8>, Cause> {
    fn find_credentials(value: &Value, found: &mut Vec<String>) {
        let credential = &value["value"];
        if value["key"] == "authorization" && credential.as_str().is_some_and(|text| !text.is_empty()) {
            found.push(credential.to_string());
        }
        match value {
            Value::Object(fields) => fields.values().for_each(|field| find_credentials(field, found)),
            Value::Array(items) => items.iter().for_each(|item| find_credentials(item, found)),
            _ => {}
        }
    }
    let (dump, mut found) = (String::from_utf8(dump)?, Vec::new());
    find_credentials(&serde_json::from_str(&dump)?, &mut found);
    found.dedup();
    Ok(found.iter().fold(dump, |dump, quoted| dump.replace(quoted, "\"[redacted]\"")).into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_config_dump_loses_its_token_and_nothing_else() {
        let dump = |token: &str| {
            let headers =
                format!(r#"[{{"key": "authorization", "value": "{token}"}}, {{"key": "x", "value": "kept"}}]"#);
            format!(r#"{{"z": 1, "configs": [{{"grpc_services": [{{"initial_metadata": {headers}}}]}}]}}"#).into_bytes()
        };
        assert_eq!(redact(dump("a.b.c")).unwrap(), dump("[redacted]"));
        assert!(redact(b"a.b.c".to_vec()).is_err());
    }
}
