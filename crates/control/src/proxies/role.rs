//! The three kinds of proxy, and the resource that one may bring with it.

use serde::{Deserialize, Serialize};
use ursa_model::{
    Dataplane, Key, Registry, Resource, ZoneEgress, ZoneIngress,
    read::{Decoder, Document, Limits, Variables},
};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    #[default]
    #[serde(alias = "")]
    Dataplane,
    Ingress,
    Egress,
}

impl Role {
    /// Zone proxies belong to no mesh.
    pub fn key(self, mesh: &str, name: &str) -> Key {
        match self {
            Self::Dataplane => Key::of::<Dataplane>(mesh, name),
            Self::Ingress => Key::global::<ZoneIngress>(name),
            Self::Egress => Key::global::<ZoneEgress>(name),
        }
    }

    /// Also the scope that a zone token needs.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Dataplane => "dataplane",
            Self::Ingress => "ingress",
            Self::Egress => "egress",
        }
    }
}

/// Below the API's limit, since a bootstrap reads it for anyone. It holds thousands of outbounds.
const MOST_OWN_BYTES: usize = 512 << 10;

/// Reads and validates the resource that the proxy `key` describes itself with.
pub fn own_resource(registry: &Registry, key: &Key, text: &str) -> Result<Resource, String> {
    if text.len() > MOST_OWN_BYTES {
        let fix = "apply it with ursactl, and start the proxy with --name and --mesh";
        return Err(format!("a resource that a proxy brings may be at most {MOST_OWN_BYTES} bytes: {fix}"));
    }
    // YAML's aliases can make it larger than its text.
    let limits = Limits { resource_bytes: 2 * MOST_OWN_BYTES, apply_bytes: 2 * MOST_OWN_BYTES, ..Limits::default() };
    let documents = Decoder::new(registry.clone())
        .with_limits(limits)
        .read(text.as_bytes(), &Variables::new())
        .map_err(|faults| {
            let faults: Vec<_> = faults.iter().map(|fault| format!("line {fault}")).collect();
            format!("the proxy's resource is not valid: {}", faults.join("; "))
        })?;
    let [Document { resource, .. }] = <[_; 1]>::try_from(documents).map_err(|_| "a proxy must bring one resource")?;
    if resource.key != *key {
        return Err(format!("the proxy says that it is {key}, but its resource is {}", resource.key));
    }
    Ok(resource)
}
