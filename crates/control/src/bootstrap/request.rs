use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, de};
use serde_json::Value;
use ursa_envoy::json::{MOST_NODE_VALUES, values_below};
use ursa_model::{Object, insight::ProxyVersion};

use crate::proxies::Role;

/// The body of `POST /bootstrap`. Unknown fields are ignored, as newer launchers send more.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Request {
    pub mesh: String,
    pub name: String,
    pub proxy_type: Role,
    pub dataplane_token: String,
    pub dataplane_token_path: String,
    pub dataplane_resource: String,
    pub version: ProxyVersion,
    pub ca_cert: String,
    pub workdir: String,
    pub system_ca_path: String,
    pub ipv6_enabled: bool,
    pub dns_port: u16,
    pub readiness_port: u16,
    /// The name on the wire says the opposite of what it means.
    #[serde(rename = "appProbeProxyDisabled")]
    pub app_probe_proxy_enabled: bool,
    pub features: BTreeSet<String>,
    pub dynamic_metadata: BTreeMap<String, String>,
    pub otel_env: Option<Object>,
    pub metrics_resources: MetricsResources,
    pub spire_resources: SpireResources,
    #[serde(rename = "dataplaneConfig")]
    pub transparent_proxy: Option<Object>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct MetricsResources {
    pub cert_path: String,
    pub key_path: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct SpireResources {
    pub socket_path: String,
}

impl Request {
    pub fn parse(body: &[u8]) -> serde_json::Result<Self> {
        if values_below(body, 0) > MOST_NODE_VALUES {
            return Err(de::Error::custom(format!("it has over {MOST_NODE_VALUES} values")));
        }
        // Go writes an empty list or map as null.
        let mut fields: Object = serde_json::from_slice(body)?;
        fields.retain(|_, value| !value.is_null());
        serde_json::from_value(Value::Object(fields))
    }
}
