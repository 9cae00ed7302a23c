//! The annotations by which pods and Services talk to the mesh, and how their values are read.

use std::{collections::BTreeMap, fmt, str::FromStr};

use kube::api::ObjectMeta;
use ursa_model::label;

/// A label, on a namespace or a pod.
pub const SIDECAR_INJECTION: &str = "kuma.io/sidecar-injection";
/// A label, on the Service and the pods of a mesh's own ingress or egress.
pub const ZONE_PROXY_TYPE: &str = "k8s.kuma.io/zone-proxy-type";

pub const GATEWAY: &str = "kuma.io/gateway";
pub const INGRESS: &str = "kuma.io/ingress";
pub const EGRESS: &str = "kuma.io/egress";
pub const INGRESS_PUBLIC_ADDRESS: &str = "kuma.io/ingress-public-address";
pub const INGRESS_PUBLIC_PORT: &str = "kuma.io/ingress-public-port";
pub const IGNORE: &str = "kuma.io/ignore";
pub const TAGS: &str = "kuma.io/tags";

pub const REACHABLE_BACKENDS: &str = "kuma.io/reachable-backends";
pub const REACHABLE_SERVICES: &str = "kuma.io/transparent-proxying-reachable-services";
pub const DIRECT_ACCESS_SERVICES: &str = "kuma.io/direct-access-services";

pub const CONTAINER_PATCHES: &str = "kuma.io/container-patches";
pub const ENVOY_ADMIN_PORT: &str = "kuma.io/envoy-admin-port";
pub const ENVOY_COMPONENT_LOG_LEVEL: &str = "kuma.io/envoy-component-log-level";
pub const ENVOY_LOG_LEVEL: &str = "kuma.io/envoy-log-level";
pub const INIT_FIRST: &str = "kuma.io/init-first";
pub const SIDECAR_CONCURRENCY: &str = "kuma.io/sidecar-proxy-concurrency";
pub const SIDECAR_DRAIN_TIME: &str = "kuma.io/sidecar-drain-time";
pub const SIDECAR_ENV_VARS: &str = "kuma.io/sidecar-env-vars";
pub const SPIRE_SUPPORT: &str = "k8s.kuma.io/spire-support";
pub const TOKEN_VOLUME: &str = "kuma.io/service-account-token-volume";
pub const WAIT_FOR_DATAPLANE: &str = "kuma.io/wait-for-dataplane-ready";
pub const XDS_VARIANT: &str = "kuma.io/xds-transport-protocol-variant";

pub const BUILTIN_DNS: &str = "kuma.io/builtin-dns";
pub const BUILTIN_DNS_LOGGING: &str = "kuma.io/builtin-dns-logging";
pub const BUILTIN_DNS_PORT: &str = "kuma.io/builtin-dns-port";
pub const PROBE_PROXY_PORT: &str = "kuma.io/application-probe-proxy-port";
pub const VIRTUAL_PROBES: &str = "kuma.io/virtual-probes";

pub const DROP_INVALID_PACKETS: &str = "traffic.kuma.io/drop-invalid-packets";
pub const EXCLUDE_INBOUND_IPS: &str = "traffic.kuma.io/exclude-inbound-ips";
pub const EXCLUDE_INBOUND_PORTS: &str = "traffic.kuma.io/exclude-inbound-ports";
pub const EXCLUDE_OUTBOUND_IPS: &str = "traffic.kuma.io/exclude-outbound-ips";
pub const EXCLUDE_OUTBOUND_PORTS: &str = "traffic.kuma.io/exclude-outbound-ports";
pub const EXCLUDE_OUTBOUND_PORTS_FOR_UIDS: &str = "traffic.kuma.io/exclude-outbound-ports-for-uids";
pub const IPTABLES_LOGS: &str = "traffic.kuma.io/iptables-logs";
pub const IP_FAMILY_MODE: &str = "kuma.io/transparent-proxying-ip-family-mode";

// The injector writes these, whatever the pod said.
pub const SIDECAR_INJECTED: &str = "kuma.io/sidecar-injected";
pub const SIDECAR_UID: &str = "kuma.io/sidecar-uid";
pub const TRANSPARENT_PROXYING: &str = "kuma.io/transparent-proxying";
pub const INBOUND_REDIRECT_PORT: &str = "kuma.io/transparent-proxying-inbound-port";
pub const OUTBOUND_REDIRECT_PORT: &str = "kuma.io/transparent-proxying-outbound-port";

/// The container that the injector adds to run `ursa-dp`.
pub const SIDECAR_CONTAINER: &str = "kuma-sidecar";

/// A value that cannot be read.
#[derive(Clone, Debug, PartialEq)]
pub struct BadValue {
    pub name: String,
    pub value: String,
    pub reason: String,
}

impl fmt::Display for BadValue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} cannot be {:?}: {}", self.name, self.value, self.reason)
    }
}

impl std::error::Error for BadValue {}

/// An object's annotations or labels. Each reader gives `None` for a name that is absent.
#[derive(Clone, Copy)]
pub struct Annotations<'a>(Option<&'a BTreeMap<String, String>>);

impl<'a> Annotations<'a> {
    pub fn of(metadata: &'a ObjectMeta) -> Self {
        Self(metadata.annotations.as_ref())
    }

    pub fn labels_of(metadata: &'a ObjectMeta) -> Self {
        Self(metadata.labels.as_ref())
    }

    pub fn text(self, name: &str) -> Option<&'a str> {
        self.0?.get(name).map(|value| value.trim())
    }

    pub fn switch(self, name: &str) -> Result<Option<bool>, BadValue> {
        let choice = self.choice(name, &["enabled", "disabled", "true", "false", "yes", "no"])?;
        Ok(choice.map(|word| matches!(word, "enabled" | "true" | "yes")))
    }

    pub fn choice(self, name: &str, words: &[&str]) -> Result<Option<&'a str>, BadValue> {
        match self.text(name) {
            Some(word) if !words.contains(&word) => Err(self.bad(name, format!("write one of {}", words.join(", ")))),
            word => Ok(word),
        }
    }

    /// `wanted` completes "write ...".
    pub fn parse<T: FromStr>(self, name: &str, wanted: &str) -> Result<Option<T>, BadValue> {
        self.text(name).map(|text| text.parse().map_err(|_| self.bad(name, format!("write {wanted}")))).transpose()
    }

    pub fn port(self, name: &str) -> Result<Option<u16>, BadValue> {
        self.parse(name, "a port number")
    }

    /// Items separated by commas.
    pub fn list(self, name: &str) -> Option<Vec<&'a str>> {
        self.text(name).map(|text| items(text, ',').collect())
    }

    /// `wanted` completes "write ..., separated by commas".
    pub fn parse_list<T: FromStr>(self, name: &str, wanted: &str) -> Result<Option<Vec<T>>, BadValue> {
        let parse =
            |item: &str| item.parse().map_err(|_| self.bad(name, format!("write {wanted}, separated by commas")));
        self.list(name).map(|items| items.into_iter().map(parse).collect()).transpose()
    }

    /// `key=value;key=value`. Empty if the name is absent.
    pub fn pairs(self, name: &str) -> Result<Vec<(&'a str, &'a str)>, BadValue> {
        let pair = |item: &'a str| match item.split_once('=') {
            Some((key, value)) if !key.trim().is_empty() => Ok((key.trim(), value.trim())),
            _ => Err(self.bad(name, "write key=value pairs, separated by semicolons")),
        };
        items(self.text(name).unwrap_or_default(), ';').map(pair).collect()
    }

    pub fn bad(self, name: &str, reason: impl Into<String>) -> BadValue {
        BadValue { name: name.into(), value: self.text(name).unwrap_or_default().into(), reason: reason.into() }
    }
}

pub(crate) fn items(text: &str, separator: char) -> impl Iterator<Item = &str> {
    text.split(separator).map(str::trim).filter(|item| !item.is_empty())
}

/// The mesh that an object names, or else its namespace, or else `default`. A label wins over an annotation.
pub fn mesh_of<'a>(object: &'a ObjectMeta, namespace: &'a ObjectMeta) -> &'a str {
    let places = [object, namespace].into_iter().flat_map(|each| [Annotations::labels_of(each), Annotations::of(each)]);
    places.filter_map(|place| place.text(label::MESH)).find(|mesh| !mesh.is_empty()).unwrap_or("default")
}
