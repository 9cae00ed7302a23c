mod flags;
mod sources;
pub mod table;
#[cfg(test)]
mod tests;

use std::{
    net::{Ipv6Addr, UdpSocket},
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, Result, bail, ensure};
use reqwest::Url;
use tracing::level_filters::LevelFilter;
use ursa_model::feature;

use self::table::*;
pub use self::{
    flags::{FlagSet, Flags},
    sources::{Sources, flags_of, global_flags, read_text, run_flags},
};
use crate::{
    dns,
    identity::{self, Identity},
    transparent,
};

const SYSTEM_CA_BUNDLES: [&str; 4] = [
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/tls/certs/ca-bundle.crt",
    "/etc/ssl/ca-bundle.pem",
    "/etc/ssl/cert.pem",
];

pub struct Settings {
    pub control_plane: ControlPlane,
    pub identity: Identity,
    pub transparent: Option<transparent::Config>,
    pub dns: Option<dns::Settings>,
    pub probe_proxy_port: u16,
    pub spire_socket: String,
    pub token: String,
    pub token_path: Option<PathBuf>,
    pub envoy: Envoy,
    pub work_dir: Option<PathBuf>,
    pub readiness_address: String,
    pub readiness_port: u16,
    pub features: Vec<&'static str>,
    pub ipv6: bool,
    pub system_ca_path: String,
    pub metrics_cert_path: String,
    pub metrics_key_path: String,
    pub log_level: LevelFilter,
    pub warnings: Vec<String>,
}

pub struct ControlPlane {
    pub url: Url,
    pub ca_pem: Option<String>,
    pub skip_verify: bool,
    pub retry_backoff: Duration,
    pub retry_for: Duration,
}

pub struct Envoy {
    pub binary: String,
    pub concurrency: u32,
    pub drain_time: Duration,
    pub log_level: String,
    pub component_log_level: Option<String>,
}

impl Settings {
    pub fn load(sources: &Sources<'_>) -> Result<Self> {
        let log_level =
            sources.flags.try_get_one::<String>(sources::LOG_LEVEL).ok().flatten().map_or("info", String::as_str);
        let envoy_levels = ["trace", "debug", "info", "warning", "warn", "error", "critical", "off"];
        let mut warnings = ignored(sources);
        let (identity, transparent) = (identity(sources, &mut warnings)?, transparent(sources)?);
        let probed_from_outside = pod(sources).is_some() && sources.given(READINESS_ADDRESS).is_none();
        let bundle = || SYSTEM_CA_BUNDLES.into_iter().find(|path| Path::new(path).exists()).unwrap_or_default().into();
        Ok(Self {
            control_plane: control_plane(sources)?,
            dns: dns(sources, &identity, transparent.as_ref())?,
            identity,
            transparent,
            probe_proxy_port: sources.parse(PROBE_PROXY_PORT)?,
            spire_socket: sources.text(SPIRE_SOCKET),
            token: token(sources)?,
            token_path: sources.optional(TOKEN_FILE).map(std::path::absolute).transpose()?,
            envoy: Envoy {
                binary: sources.text(BINARY),
                concurrency: sources.parse(CONCURRENCY)?,
                drain_time: sources.duration(DRAIN_TIME)?,
                log_level: sources.choice(ENVOY_LOG_LEVEL, &envoy_levels)?.unwrap_or(log_level).into(),
                component_log_level: sources.optional(ENVOY_COMPONENT_LOG_LEVEL),
            },
            work_dir: sources.optional(WORK_DIR).or_else(|| sources.optional(CONFIG_DIR)).map(PathBuf::from),
            readiness_address: if probed_from_outside { String::new() } else { sources.text(READINESS_ADDRESS) },
            readiness_port: sources.parse(READINESS_PORT)?,
            features: features(sources)?,
            ipv6: sources.switch(IPV6)? && UdpSocket::bind((Ipv6Addr::LOCALHOST, 0)).is_ok(),
            system_ca_path: sources.optional(SYSTEM_CA).unwrap_or_else(bundle),
            metrics_cert_path: sources.text(METRICS_CERT),
            metrics_key_path: sources.text(METRICS_KEY),
            log_level: log_level.parse()?,
            warnings,
        })
    }

    /// For the commands that run no Envoy, and so none of the servers beside it.
    pub fn serve_nothing(&mut self) {
        (self.readiness_port, self.probe_proxy_port, self.dns) = (0, 0, None);
    }
}

fn control_plane(sources: &Sources<'_>) -> Result<ControlPlane> {
    let (given, source) = sources.find(URL);
    let url = given.parse::<Url>().ok().filter(|url| url.scheme() == "https" && url.has_host());
    let read = |path: String| read_text(&path).with_context(|| format!("cannot read the CA certificate {path}"));
    Ok(ControlPlane {
        url: url.with_context(|| format!("{source} cannot be {given:?}: write it as https://host:5678"))?,
        ca_pem: sources.optional(CA_CERT_FILE).map(read).transpose()?.or_else(|| sources.optional(CA_CERT)),
        skip_verify: sources.switch(SKIP_VERIFY)?,
        retry_backoff: sources.duration(RETRY_BACKOFF)?,
        retry_for: sources.duration(RETRY_FOR)?,
    })
}

fn identity(sources: &Sources<'_>, warnings: &mut Vec<String>) -> Result<Identity> {
    let named = identity::Named {
        role: sources.choice(PROXY_TYPE, &identity::ROLES)?,
        mesh: sources.optional(MESH),
        name: sources.optional(NAME),
    };
    let (origin, bytes) = match (sources.optional(RESOURCE_FILE), sources.optional(RESOURCE)) {
        (None, None) => return identity::Named { name: named.name.or_else(|| pod(sources)), ..named }.into_identity(),
        (Some(_), Some(_)) => bail!("give the resource with --dataplane or --dataplane-file, not both"),
        (None, Some(text)) => (sources.find(RESOURCE).1, text.into_bytes()),
        (Some(path), None) if path == "-" => ("stdin".into(), std::io::read_to_string(std::io::stdin())?.into_bytes()),
        (Some(path), None) => {
            let bytes = std::fs::read(&path).with_context(|| format!("cannot read the resource {path}"))?;
            (path, bytes)
        }
    };
    let assignments = sources.flags.get_many::<String>(sources::VARIABLES).into_iter().flatten();
    named.with_resource(&origin, &bytes, &identity::variables(assignments)?, warnings)
}

fn token(sources: &Sources<'_>) -> Result<String> {
    let (token, origin) = match sources.optional(TOKEN_FILE) {
        Some(path) => {
            let token = read_text(&path).with_context(|| format!("cannot read the token file {path}"))?;
            ensure!(!token.trim().is_empty(), "the token file {path} is empty");
            (token, format!("the token file {path}"))
        }
        None => (sources.text(TOKEN), sources.find(TOKEN).1),
    };
    ensure!(token.trim().bytes().all(|byte| byte.is_ascii_graphic()), "{origin} must hold one token and nothing else");
    Ok(token.trim().to_owned())
}

fn features(sources: &Sources<'_>) -> Result<Vec<&'static str>> {
    let variant = sources.choice(XDS_VARIANT, &["GRPC", "DELTA_GRPC"])?;
    let transport = sources.choice(XDS_TRANSPORT, &["aggregated", "separate", "rest"])?;
    let features = [
        (feature::SOTW, variant == Some("GRPC")),
        (feature::DELTA, variant == Some("DELTA_GRPC")),
        (feature::XDS_SEPARATE, transport == Some("separate")),
        (feature::XDS_REST, transport == Some("rest")),
        (feature::BIND_OUTBOUNDS, sources.switch(BIND_OUTBOUNDS)?),
        (feature::UNIFIED_NAMES, sources.switch(UNIFIED_NAMES)?),
        (feature::STRICT_INBOUND_PORTS, sources.switch(STRICT_INBOUND_PORTS)?),
        (feature::TELEMETRY_RELAY, sources.switch(TELEMETRY_RELAY)?),
        (feature::REUSE_PORT, sources.switch(REUSE_PORT)?),
        (feature::SPIRE, sources.switch(SPIRE)?),
    ];
    Ok(features.into_iter().filter_map(|(name, on)| on.then_some(name)).collect())
}

/// A warning that names the variables which were given and do nothing.
fn ignored(sources: &Sources<'_>) -> Vec<String> {
    let names: Vec<&str> = sources.unknown_variables("KUMA_").collect();
    (!names.is_empty()).then(|| format!("not supported, and ignored: {}", names.join(", "))).into_iter().collect()
}

fn transparent(sources: &Sources<'_>) -> Result<Option<transparent::Config>> {
    let files: Vec<String> = sources.list(TRANSPARENT_FILES, &[','])?;
    let wanted = sources.switch(TRANSPARENT)? || !files.is_empty();
    wanted.then(|| transparent::Config::load(sources.flags, sources.environment.clone(), &files)).transpose()
}

fn dns(
    sources: &Sources<'_>,
    identity: &Identity,
    redirect: Option<&transparent::Config>,
) -> Result<Option<dns::Settings>> {
    let mut port = None;
    for setting in [OLDER_DNS_PORT, DNS_PORT].into_iter().filter(|setting| sources.optional(setting).is_some()) {
        port = Some(sources.parse::<u16>(setting)?).filter(|port| *port != 0).or(port);
    }
    // Several proxies that are not transparent may share a host, and would fight over the port.
    let implied = port.is_some() || redirect.is_some() || identity.transparent;
    let wanted = if sources.given(DNS).is_some() { sources.switch(DNS)? } else { implied };
    if !wanted || identity.role != "dataplane" {
        return Ok(None);
    }
    let servers: Vec<dns::Server> = sources.list(DNS_SERVERS, &[','])?;
    let resolv_conf = redirect.map_or(transparent::RESOLV_CONF, |config| &config.dns.resolv_conf);
    Ok(Some(dns::Settings {
        port: port.or(redirect.map(|config| config.dns.port.get())).unwrap_or(transparent::DNS_PORT),
        upstream: if servers.is_empty() {
            dns::Upstream::Listed(resolv_conf.into())
        } else {
            dns::Upstream::Fixed(servers)
        },
        networks: redirect.iter().flat_map(|config| &config.networks).map(|network| network.range).collect(),
        log: sources.switch(DNS_LOG)?,
    }))
}

/// The name of the resource that stands for the pod, if this is one.
fn pod(Sources { environment, .. }: &Sources<'_>) -> Option<String> {
    Some(format!("{}.{}", environment.get("POD_NAME")?, environment.get("POD_NAMESPACE")?))
}
