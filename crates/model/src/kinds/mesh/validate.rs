use std::collections::BTreeSet;

use serde_json::Value;

use super::*;
use crate::{Check, Duration, Key, Object, read::decode_part, syntax};

pub(super) fn mesh(mesh: &Mesh, key: &Key, check: &mut Check<'_>) {
    check.service_name(&key.name, true);
    check.optional("mtls", mesh.mtls.as_ref(), mtls);
    check.optional("logging", mesh.logging.as_ref(), logging);
    check.optional("tracing", mesh.tracing.as_ref(), tracing);
    check.optional("metrics", mesh.metrics.as_ref(), metrics);
    if let Some(constraints) = mesh.constraints.as_ref().and_then(|constraints| constraints.dataplane_proxy.as_ref()) {
        for (name, rules) in [("requirements", &constraints.requirements), ("restrictions", &constraints.restrictions)]
        {
            check.field("constraints.dataplaneProxy").each(name, rules, |rule, check| {
                check.field("tags").require(!rule.tags.is_empty(), "must have at least one tag");
                check.field("tags").tag_selector(&rule.tags);
            });
        }
    }
    let mtls_on = mesh.mtls.as_ref().is_some_and(|mtls| !mtls.enabled_backend.is_empty());
    check.field("mtls").require(mtls_on || !mesh.uses_zone_egress(), "must be enabled for routing.zoneEgress to work");
}

/// Checks that backends' names differ, and that the field `chooser` picks one of them.
fn names<'a>(names: impl Iterator<Item = &'a Str>, chooser: &str, chosen: &Str, check: &mut Check<'_>) {
    let mut seen = BTreeSet::new();
    check.each("backends", names, |name, check| check.field("name").unique(&mut seen, name));
    check.field(chooser).require(chosen.is_empty() || seen.contains(chosen), "must be the name of one of the backends");
}

fn mtls(mtls: &Mtls, check: &mut Check<'_>) {
    check.field("backends").require(mtls.backends.len() <= 1, "must have at most one backend");
    names(mtls.backends.iter().map(|backend| &backend.name), "enabledBackend", &mtls.enabled_backend, check);
    check.each("backends", &mtls.backends, |backend, check| {
        if let Some(rotation) = backend.dp_cert.as_ref().and_then(|cert| cert.rotation.as_ref()) {
            lifetime(&rotation.expiration, &mut check.field("dpCert.rotation.expiration"));
        }
        check.field("type").one_of(&backend.r#type, &["builtin", "provided"]);
        let (conf, mut in_conf) = (backend.conf.as_ref(), check.field("conf"));
        if backend.r#type == "provided" {
            if let Some(ca) = decode_part::<ProvidedCa>(conf, &mut in_conf) {
                in_conf.required("cert", ca.cert.as_ref(), |source, check| source.validate(true, check));
                in_conf.required("key", ca.key.as_ref(), |source, check| source.validate(true, check));
            }
        } else if backend.r#type == "builtin"
            && let Some(BuiltinCa { ca_cert }) = decode_part(conf, &mut in_conf)
        {
            lifetime(&ca_cert.expiration, &mut in_conf.field("caCert.expiration"));
            let size_exists = ca_cert.rsa_bits.is_none_or(|bits| [2048, 3072, 4096, 8192].contains(&bits));
            in_conf.field("caCert.RSAbits").require(size_exists, "must be 2048, 3072, 4096 or 8192");
            // The name becomes part of the names of the backend's secrets.
            check.field("name").require(
                backend.name.len() <= 63 && syntax::is_subdomain(&backend.name),
                "must be up to 63 lower-case letters, digits, dashes and dots",
            );
        }
    });
}

fn lifetime(text: &str, check: &mut Check<'_>) {
    let usable = text.is_empty() || parse_lifetime(text).is_some_and(|lifetime| lifetime >= Duration::from_secs(1));
    check.require(usable, "must be a duration of at least 1s, such as 12h, 30d or 10y");
}

fn text<'a>(conf: Option<&'a Object>, name: &str) -> &'a str {
    conf.and_then(|conf| conf.get(name)?.as_str()).unwrap_or_default()
}

fn logging(logging: &Logging, check: &mut Check<'_>) {
    check.warn("has no effect; use MeshAccessLog");
    names(logging.backends.iter().map(|backend| &backend.name), "defaultBackend", &logging.default_backend, check);
    check.each("backends", &logging.backends, |backend, check| {
        check.field("name").filled(&backend.name);
        let conf = backend.conf.as_ref();
        match backend.r#type.as_str() {
            "file" => check.field("conf.path").filled(text(conf, "path")),
            "tcp" => {
                let parts = text(conf, "address").rsplit_once(':');
                let complete = parts.is_some_and(|(host, port)| {
                    (host.starts_with('[') || syntax::is_ip(host) || syntax::is_host_name(host))
                        && port.parse::<u16>().is_ok()
                });
                check.field("conf.address").require(complete, "must be HOST:PORT");
            }
            other => check.field("type").one_of(other, &["file", "tcp"]),
        }
    });
}

fn tracing(tracing: &Tracing, check: &mut Check<'_>) {
    check.warn("has no effect; use MeshTrace");
    names(tracing.backends.iter().map(|backend| &backend.name), "defaultBackend", &tracing.default_backend, check);
    check.each("backends", &tracing.backends, |backend, check| {
        check.field("name").filled(&backend.name);
        let sampling = backend.sampling.as_ref().and_then(serde_json::Number::as_f64).unwrap_or_default();
        check.field("sampling").require((0.0..=100.0).contains(&sampling), "must be from 0 to 100");
        let conf = backend.conf.as_ref();
        match backend.r#type.as_str() {
            "zipkin" => {
                let authority = text(conf, "url").split_once("://").and_then(|(_, rest)| rest.split('/').next());
                let port = authority.and_then(|authority| authority.rsplit_once(':')?.1.parse::<u16>().ok());
                check.field("conf.url").require(port.is_some(), "must be a URL with a port");
                let version = Some(text(conf, "apiVersion")).filter(|version| !version.is_empty());
                check.optional("conf.apiVersion", version, |version, check| {
                    check.one_of(version, &["httpJsonV1", "httpJson", "httpProto"]);
                });
            }
            "datadog" => {
                check.field("conf.address").filled(text(conf, "address"));
                let port = conf.and_then(|conf| conf.get("port")).and_then(Value::as_u64);
                check.field("conf.port").port(port.and_then(|port| port.try_into().ok()).unwrap_or_default());
            }
            other => check.field("type").one_of(other, &["zipkin", "datadog"]),
        }
    });
}

fn metrics(metrics: &Metrics, check: &mut Check<'_>) {
    check.warn("has no effect; use MeshMetric");
    names(metrics.backends.iter().map(|backend| &backend.name), "enabledBackend", &metrics.enabled_backend, check);
    check.each("backends", &metrics.backends, MetricsBackend::validate);
}

impl MetricsBackend {
    pub(crate) fn validate(&self, check: &mut Check<'_>) {
        check.field("type").one_of(&self.r#type, &["prometheus"]);
        let mut check = check.field("conf");
        let Some(conf) = decode_part::<PrometheusConf>(self.conf.as_ref(), &mut check) else { return };
        if let (Some(skip), Some(tls)) = (conf.skip_mtls, &conf.tls) {
            check.field("skipMTLS").require(tls.mode == PrometheusTlsMode::implied(skip), "contradicts tls.mode");
        }
        let filter = conf.envoy.as_ref().map(|envoy| &envoy.filter_regex).filter(|filter| !filter.is_empty());
        check.optional("envoy.filterRegex", filter, |filter, check| check.regex(filter));
        let mut seen = BTreeSet::new();
        check.each("aggregate", &conf.aggregate, |each, check| check.field("name").unique(&mut seen, &each.name));
    }

    /// Writes out the defaults, as Kuma zones expect to find them.
    pub(super) fn complete(&mut self) {
        let mut findings = crate::Findings::default();
        let Some(mut conf) = decode_part::<PrometheusConf>(self.conf.as_ref(), &mut findings.check()) else { return };
        let mode = PrometheusTlsMode::implied(conf.skip_mtls == Some(true));
        conf.tls.get_or_insert(PrometheusTls { mode });
        if conf.port == 0 {
            conf.port = 5670;
        }
        if conf.path.is_empty() {
            conf.path = "/metrics".into();
        }
        if conf.tags.is_empty() {
            conf.tags = [(crate::label::SERVICE, "dataplane-metrics")].into();
        }
        if let Ok(Value::Object(conf)) = serde_json::to_value(conf) {
            self.conf = Some(conf);
        }
    }
}

impl PrometheusTlsMode {
    fn implied(skip_mtls: bool) -> Self {
        if skip_mtls { Self::Disabled } else { Self::Mesh }
    }
}
