//! Envoy's node metadata, which the bootstrap fills in and the proxy sends back on each stream.

use std::collections::BTreeSet;

use serde::{Deserialize, Deserializer, de};
use serde_json::Value;
use ursa_envoy::pb::{envoy::config::core::v3 as core, google::protobuf};
use ursa_model::{Key, Labels, Object, OpaqueObject, Str, insight::ProxyVersion};
use ursa_translate::{Node, Redirect, feature};

use super::{Error, Role};

pub const RESOURCE_FIELD: &str = "dataplane.resource";

/// What a proxy says of itself.
#[derive(Debug, PartialEq)]
pub struct Introduction {
    pub key: Key,
    pub role: Role,
    pub resource: Option<String>,
    pub node: Node,
    pub version: ProxyVersion,
    /// All the metadata but the resource, for the insight.
    pub metadata: OpaqueObject,
}

impl Introduction {
    pub fn read(node: core::Node) -> Result<Self, Error> {
        let (mesh, name) = node
            .id
            .split_once('.')
            .filter(|(_, name)| !name.is_empty())
            .ok_or_else(|| Error::Invalid(format!("the node id must be <mesh>.<name>, not {:?}", node.id)))?;
        let metadata = object(node.metadata.unwrap_or_default()).filter(|_| !node.id.contains('\0'));
        let mut metadata = metadata.ok_or_else(|| Error::Invalid("the node has a NUL character in it".into()))?;
        let bad = |cause| Error::Invalid(format!("bad node metadata: {cause}"));
        let mut fields = Fields::deserialize(&metadata).map_err(bad)?;
        metadata.remove(RESOURCE_FIELD);
        let metadata = OpaqueObject::new(&metadata).map_err(bad)?;
        let (role, mut version) = (fields.role, fields.version.clone());
        version.dependencies = fields.dynamic_metadata.iter().filter_map(dependency).collect();
        let resource = Some(std::mem::take(&mut fields.resource)).filter(|text| !text.is_empty());
        Ok(Self { key: role.key(mesh, name), role, resource, node: fields.into_node(), version, metadata })
    }
}

/// Reads the metadata that an insight has kept.
pub(super) fn recorded_node(metadata: &OpaqueObject) -> Option<Node> {
    metadata.parse().ok().map(Fields::into_node)
}

impl Fields {
    fn into_node(self) -> Node {
        let mut features = self.features;
        features.extend(is_at_least(&self.version.envoy.version, (1, 38)).then(|| feature::ENVOY_1_38.into()));
        Node {
            admin_port: self.admin_port,
            admin_address: self.admin_address,
            admin_socket: self.admin_socket,
            readiness_port: self.readiness_port,
            dns_port: self.dns_port,
            work_dir: self.workdir,
            system_ca_path: self.system_ca_path,
            host_ip: self.dynamic_metadata.value("HOST_IP"),
            metrics_cert_path: self.metrics_cert_path,
            metrics_key_path: self.metrics_key_path,
            spire_socket: self.spire_socket,
            ipv6: self.ipv6_enabled,
            redirect: self.transparent_proxy.map(TransparentProxy::redirect),
            features,
        }
    }
}

/// A version that cannot be read counts as old.
fn is_at_least(version: &str, wanted: (u32, u32)) -> bool {
    let mut parts = version.split('.').map(|part| part.parse().ok());
    parts.next().flatten().zip(parts.next().flatten()).is_some_and(|found| found >= wanted)
}

fn dependency((key, version): (&Str, &Str)) -> Option<(Str, Str)> {
    Some((key.strip_prefix("version.dependencies.")?.into(), version.clone()))
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Fields {
    #[serde(rename = "dataplane.resource")]
    resource: String,
    #[serde(rename = "dataplane.proxyType")]
    role: Role,
    #[serde(rename = "dataplane.admin.port", deserialize_with = "port")]
    admin_port: u32,
    #[serde(rename = "dataplane.admin.address")]
    admin_address: Str,
    #[serde(rename = "dataplane.admin.socketPath")]
    admin_socket: Str,
    #[serde(rename = "dataplane.readinessReporter.port", deserialize_with = "port")]
    readiness_port: u32,
    #[serde(rename = "dataplane.dns.port", deserialize_with = "port")]
    dns_port: u32,
    #[serde(rename = "spireAgent.socketPath")]
    spire_socket: Str,
    workdir: Str,
    system_ca_path: Str,
    metrics_cert_path: Str,
    metrics_key_path: Str,
    ipv6_enabled: bool,
    features: BTreeSet<Str>,
    version: ProxyVersion,
    dynamic_metadata: Labels,
    transparent_proxy: Option<TransparentProxy>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct TransparentProxy {
    ip_family_mode: Str,
    redirect: Directions,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Directions {
    inbound: Interception,
    outbound: Interception,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Interception {
    enabled: bool,
    #[serde(deserialize_with = "port")]
    port: u32,
}

impl TransparentProxy {
    fn redirect(self) -> Redirect {
        let port = |direction: Interception| if direction.enabled { direction.port } else { 0 };
        Redirect {
            inbound_port: port(self.redirect.inbound),
            outbound_port: port(self.redirect.outbound),
            ipv6: !self.ip_family_mode.eq_ignore_ascii_case("ipv4"),
        }
    }
}

/// A port is written as text or as a number.
fn port<'de, D: Deserializer<'de>>(deserializer: D) -> Result<u32, D::Error> {
    let value = Value::deserialize(deserializer)?;
    let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    text.parse::<u16>().map(u32::from).map_err(|_| de::Error::custom(format!("{value} is not a port")))
}

/// Null fields are left out. `None` if any text holds NUL, which no store or generated configuration can carry.
fn object(fields: protobuf::Struct) -> Option<Object> {
    let entries = fields.fields.into_iter().map(|(key, field)| Some((text(key)?, value(field)?)));
    entries.filter(|entry| !matches!(entry, Some((_, Value::Null)))).collect()
}

fn value(field: protobuf::Value) -> Option<Value> {
    use protobuf::value::Kind;
    Some(match field.kind {
        None | Some(Kind::NullValue(_)) => Value::Null,
        Some(Kind::BoolValue(flag)) => flag.into(),
        Some(Kind::NumberValue(number)) if (number as i64) as f64 == number => (number as i64).into(),
        Some(Kind::NumberValue(number)) => number.into(),
        Some(Kind::StringValue(string)) => text(string)?.into(),
        Some(Kind::StructValue(fields)) => object(fields)?.into(),
        Some(Kind::ListValue(list)) => list.values.into_iter().map(value).collect::<Option<_>>()?,
    })
}

fn text(text: String) -> Option<String> {
    (!text.contains('\0')).then_some(text)
}

#[cfg(test)]
mod tests {
    #[test]
    fn versions_compare_as_numbers() {
        let recent = ["1.38.0", "1.40.2-dev", "1.100.0", "2.0.0"];
        for version in recent.into_iter().chain(["1.36.2", "1.4.0", "1", "", "unknown"]) {
            assert_eq!(super::is_at_least(version, (1, 38)), recent.contains(&version), "{version}");
        }
    }
}
