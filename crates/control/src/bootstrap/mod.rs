//! Answers `POST /bootstrap` with the configuration that Envoy starts from.
//!
//! It only checks that there is a token. The xDS stream verifies it, and a bootstrap holds nothing secret.

mod envoy;
mod request;
#[cfg(test)]
mod tests;

use std::{net::IpAddr, sync::Arc, time::Duration};

use base64::{Engine, engine::general_purpose::STANDARD};
use serde_json::{Value, json};
use ursa_identity::San;
use ursa_model::{Dataplane, Key, Mesh, Resource, Str, feature, label, mesh::MeshServicesMode};
use ursa_net::ServerCertificate;
use ursa_store::Store;

use self::{envoy::Transport, request::Request};
use crate::{
    envoy_admin::admin_port,
    proxies::{Authentication, own_resource},
};

#[derive(Clone, Debug)]
pub struct Settings {
    pub authentication: Authentication,
    pub delta_by_default: bool,
    /// Whether sidecars ask for service probes to run.
    pub probes: bool,
    /// The certificate that the xDS port presents.
    pub certificate: Arc<ServerCertificate>,
    /// Where Envoy finds xDS. If empty, the host that the launcher asked for.
    pub xds_host: String,
    pub xds_port: u16,
    pub xds_connect_timeout: Duration,
    /// Makes Envoy read a token's file on each connection, so that the token can be replaced.
    pub reloadable_tokens: bool,
    pub admin_address: String,
    /// For proxies whose resource names none.
    pub admin_port: u32,
    /// Puts the admin interface on a socket in the proxy's work directory, out of the workload's reach.
    pub admin_unix_socket: bool,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the request is malformed: {0}")]
    Malformed(#[from] serde_json::Error),
    #[error(
        "a token is required: make one with `ursactl generate dataplane-token` (`zone-token` for a zone ingress or \
         egress) and pass it with --dataplane-token-file"
    )]
    NoToken,
    #[error("{0}")]
    InvalidResource(String),
    /// It may yet arrive from global.
    #[error("mesh {0:?} does not exist")]
    NoMesh(Str),
    #[error("{0} does not exist")]
    NotFound(Key),
    #[error(
        "the control plane's certificate is for {names}, not {host:?}: use one of those in --cp-address, or give the \
         control plane a certificate for this name (URSA_GENERAL_TLS_CERT_FILE)"
    )]
    WrongHost { host: String, names: String },
    #[error("{0} is not a CA certificate: pass the CA that signed the control plane's certificate with --ca-cert-file")]
    NotACa(&'static str),
    #[error("cannot write the bootstrap: {0}")]
    Internal(String),
}

#[derive(Debug)]
pub struct Reply {
    pub yaml: String,
    /// The Dataplane's address.
    address: Str,
}

impl Reply {
    /// The form for a launcher that accepts JSON.
    pub fn to_json(&self) -> Value {
        json!({
            "bootstrap": STANDARD.encode(&self.yaml),
            "kumaSidecarConfiguration": {
                "networking": {"address": self.address, "corefileTemplate": null},
                "metrics": {"aggregate": []},
            },
        })
    }
}

pub struct Bootstrap {
    store: Store,
    settings: Settings,
}

impl Bootstrap {
    /// Fails if the configured xDS host is not in the certificate.
    pub fn new(store: Store, settings: Settings) -> Result<Self, Error> {
        let bootstrap = Self { store, settings };
        if !bootstrap.settings.xds_host.is_empty() {
            bootstrap.check_host(&bootstrap.settings.xds_host)?;
        }
        Ok(bootstrap)
    }

    /// `host` is the one that the launcher asked for, without a port.
    pub fn answer(&self, host: &str, body: &[u8]) -> Result<Reply, Error> {
        let (request, settings) = (Request::parse(body)?, &self.settings);
        let has_token = !request.dataplane_token.is_empty() || !request.dataplane_token_path.is_empty();
        if settings.authentication.of(request.proxy_type) && !has_token {
            return Err(Error::NoToken);
        }
        let host = if settings.xds_host.is_empty() { host.trim_matches(['[', ']']) } else { &settings.xds_host };
        self.check_host(host)?;
        let own = ursa_identity::certificates_pem(&settings.certificate.pem()).map_err(internal)?;
        let (ca_pem, origin) = match request.ca_cert.as_str() {
            "" => (own.as_str(), "the control plane's own certificate"),
            given => (given, "the certificate that the proxy trusts"),
        };
        if !ursa_identity::is_authority(ca_pem.as_bytes()).unwrap_or(false) {
            return Err(Error::NotACa(origin));
        }

        let (snapshot, key) = (self.store.snapshot(), request.proxy_type.key(&request.mesh, &request.name));
        let resource = match request.dataplane_resource.as_str() {
            "" => Resource::clone(snapshot.get(&key).ok_or_else(|| Error::NotFound(key.clone()))?),
            text => own_resource(self.store.registry(), &key, text).map_err(Error::InvalidResource)?,
        };
        let dataplane = resource.spec::<Dataplane>();
        let mesh = snapshot.typed::<Mesh>("", &key.mesh);
        if dataplane.is_some() && mesh.is_none() {
            return Err(Error::NoMesh(key.mesh));
        }
        let service = dataplane.map(|dataplane| {
            let named = dataplane.services().next().or_else(|| resource.labels.get(label::WORKLOAD));
            named.map_or("unknown", Str::as_str)
        });
        let has = |feature: &str| request.features.contains(feature);
        let transport = match (has(feature::XDS_REST), has(feature::XDS_SEPARATE)) {
            (true, _) => Transport::Rest,
            (_, true) => Transport::Separate,
            _ => Transport::Aggregated,
        };
        let has_envoy = !has(feature::PROXYLESS);
        let plan = envoy::Plan {
            transport,
            probes: settings.probes && dataplane.is_some(),
            settings,
            request: &request,
            key: &key,
            service: service.unwrap_or(request.proxy_type.as_str()),
            host,
            ca_pem,
            admin_port: if has_envoy { admin_port(&resource).unwrap_or(settings.admin_port) } else { 0 },
            delta: has(feature::DELTA) || (settings.delta_by_default && !has(feature::SOTW)),
            unified_names: has(feature::UNIFIED_NAMES)
                && mesh.is_some_and(|mesh| mesh.mesh_services_mode() == MeshServicesMode::Exclusive),
        };
        let yaml = serde_saphyr::to_string(&plan.bootstrap()).map_err(internal)?;
        Ok(Reply { yaml, address: dataplane.map(|dataplane| dataplane.networking.address.clone()).unwrap_or_default() })
    }

    /// Envoy would refuse the certificate later, with far less to go on.
    fn check_host(&self, host: &str) -> Result<(), Error> {
        let server_names = ursa_identity::subject_names(&self.settings.certificate.pem()).map_err(internal)?;
        let parent = host.split_once('.').map(|(_, parent)| format!("*.{parent}"));
        let matches = |name: &San| match name {
            San::Ip(address) => host.parse::<IpAddr>() == Ok(*address),
            San::Dns(name) => {
                name.eq_ignore_ascii_case(host) || parent.as_ref().is_some_and(|p| name.eq_ignore_ascii_case(p))
            }
            San::Uri(_) => false,
        };
        if server_names.iter().any(matches) {
            return Ok(());
        }
        let names = server_names.iter().map(|name| match name {
            San::Ip(address) => address.to_string(),
            San::Dns(name) | San::Uri(name) => name.clone(),
        });
        Err(Error::WrongHost { host: host.to_owned(), names: names.collect::<Vec<_>>().join(", ") })
    }
}

fn internal(cause: impl ToString) -> Error {
    Error::Internal(cause.to_string())
}
