//! Resources to and from their bytes on the wire.

use std::{hash::Hash, sync::LazyLock};

use prost::{Message, bytes::Bytes};
use prost_reflect::{DescriptorPool, DynamicMessage, MessageDescriptor};
use prost_types::Any;
use serde_json::Value;
use ursa_model::{Body, Encoding, Key, Kind, Resource, read::Decoder};
use xxhash_rust::xxh3::Xxh3;

use crate::{
    names::{parse_wire_name, wire_name},
    wire::{KumaResource, NamedResource, kuma_resource::Meta},
};

const TYPE_PREFIX: &str = "type.googleapis.com/";

#[derive(Debug, thiserror::Error)]
pub(crate) enum CodecError {
    #[error("it is not valid protobuf: {0}")]
    Protobuf(#[from] prost::DecodeError),
    #[error("its content does not fit the kind: {0}")]
    Json(#[from] serde_json::Error),
    #[error("its JSON is not UTF-8")]
    NotText(#[from] std::str::Utf8Error),
    #[error("it has no {0}")]
    Missing(&'static str),
    #[error("{0}")]
    Withheld(String),
}

pub(crate) struct Encoded {
    pub bytes: Bytes,
    /// Not of the bytes, since protobuf maps come out in any order.
    pub hash: u128,
}

pub(crate) struct Decoded {
    pub resource: Resource,
    /// Fields of the spec that this build does not know, and has dropped.
    pub unknown_fields: Vec<String>,
}

/// With its spec as JSON, whatever its kind: several times cheaper than protobuf by reflection.
pub(crate) fn encode(resource: &Resource) -> Result<Encoded, CodecError> {
    let Resource { key, labels, .. } = resource;
    let spec = resource.spec.to_json()?;
    let status = match &resource.status {
        Some(status) => Some(status.to_json()?),
        None => (key.kind.codec.has_status)().then(|| "{}".to_owned()),
    };
    let mut hasher = Xxh3::new();
    (labels, &spec, &status).hash(&mut hasher);
    let hash = hasher.digest128();

    let as_json = |json: String| Any { type_url: String::new(), value: json.into_bytes() };
    let labels = labels.iter().map(|(key, value)| (key.to_string(), value.to_string())).collect();
    let meta = Meta { name: key.name.to_string(), mesh: key.mesh.to_string(), labels };
    let inner = KumaResource { meta: Some(meta), spec: Some(as_json(spec)), status: status.map(as_json) };
    let packed =
        Any { type_url: format!("{TYPE_PREFIX}kuma.mesh.v1alpha1.KumaResource"), value: inner.encode_to_vec() };
    let named = NamedResource {
        version: format!("{hash:032x}"),
        resource: Some(packed),
        name: wire_name(key).into(),
        withheld: String::new(),
    };
    Ok(Encoded { bytes: named.encode_to_vec().into(), hash })
}

/// Stands in for a resource that cannot be sent.
pub(crate) fn withheld(wire_name: &str, reason: String) -> Bytes {
    NamedResource { name: wire_name.to_owned(), withheld: reason, ..NamedResource::default() }.encode_to_vec().into()
}

/// What [`encode`] gave, in the form that Kuma reads.
pub(crate) fn for_kuma(kind: Kind, bytes: &Bytes) -> Result<Bytes, CodecError> {
    if kind.encoding == Encoding::Json {
        return Ok(bytes.clone());
    }
    let mut named = NamedResource::decode(bytes.clone())?;
    let packed = named.resource.as_mut().ok_or(CodecError::Missing("content"))?;
    let mut inner = KumaResource::decode(packed.value.as_slice())?;
    let (spec, descriptor) = (inner.spec.as_mut().ok_or(CodecError::Missing("spec"))?, message_of(kind)?);
    spec.type_url = format!("{TYPE_PREFIX}{}", descriptor.full_name());
    let message = DynamicMessage::deserialize(descriptor, &mut serde_json::Deserializer::from_slice(&spec.value))?;
    spec.value = message.encode_to_vec();
    packed.value = inner.encode_to_vec();
    Ok(named.encode_to_vec().into())
}

/// Fails as a whole only if not even the name can be read.
pub(crate) fn decode(
    decoder: &Decoder,
    kind: Kind,
    bytes: Bytes,
) -> Result<(Key, Result<Decoded, CodecError>), prost::DecodeError> {
    let named = NamedResource::decode(bytes)?;
    let decoded = match named.resource {
        Some(any) => decode_content(decoder, kind, &any.value),
        None if named.withheld.is_empty() => Err(CodecError::Missing("content")),
        None => Err(CodecError::Withheld(named.withheld)),
    };
    Ok((decoded.as_ref().map_or_else(|_| parse_wire_name(kind, &named.name), |it| it.resource.key.clone()), decoded))
}

fn decode_content(decoder: &Decoder, kind: Kind, bytes: &[u8]) -> Result<Decoded, CodecError> {
    let KumaResource { meta, spec, status } = KumaResource::decode(bytes)?;
    let (meta, spec) = (meta.ok_or(CodecError::Missing("name"))?, spec.ok_or(CodecError::Missing("spec"))?);
    let (body, unknown_fields) = if kind.encoding == Encoding::Json || spec.type_url.is_empty() {
        let json = std::str::from_utf8(&spec.value)?;
        let body = (kind.codec.spec_from_json)(json)?;
        // What comes out as it went in has lost nothing, which is far cheaper to see than to search for.
        let is_whole = body.to_json()? == json;
        (body, if is_whole { Vec::new() } else { decoder.unknown_fields(kind, &serde_json::from_str(json)?) })
    } else {
        let message = DynamicMessage::decode(message_of(kind)?, spec.value.as_slice())?;
        let mut value = serde_json::to_value(&message)?;
        restore_integers(&mut value);
        let unknown_fields = message.unknown_fields().map(|field| format!("number {}", field.number())).collect();
        ((kind.codec.spec_from_json)(&value.to_string())?, unknown_fields)
    };
    let mut resource = Resource::from_body(Key::new(kind, meta.mesh, meta.name), body);
    resource.labels = meta.labels.into_iter().collect();
    resource.status = status.map(|status| decode_status(kind, &status.value)).transpose()?.flatten();
    Ok(Decoded { resource, unknown_fields })
}

/// An empty status is no status.
fn decode_status(kind: Kind, bytes: &[u8]) -> Result<Option<Body>, CodecError> {
    if bytes.is_empty() {
        return Ok(None);
    }
    let parse = kind.codec.status_from_json;
    Ok(Some(parse(std::str::from_utf8(bytes)?)?).filter(|status| parse("{}").ok().as_ref() != Some(status)))
}

/// A protobuf `Struct` has only doubles, so a port written as 5670 comes back as 5670.0.
fn restore_integers(value: &mut Value) {
    const EXACT_BELOW: f64 = (1_u64 << 53) as f64;
    match value {
        Value::Array(items) => items.iter_mut().for_each(restore_integers),
        Value::Object(fields) => fields.values_mut().for_each(restore_integers),
        Value::Number(number) => {
            if let Some(whole) = number.as_f64().filter(|it| it.fract() == 0.0 && it.abs() < EXACT_BELOW) {
                *value = (whole as i64).into();
            }
        }
        _ => {}
    }
}

pub(crate) fn message_of(kind: Kind) -> Result<MessageDescriptor, CodecError> {
    static SPECS: LazyLock<DescriptorPool> = LazyLock::new(|| {
        DescriptorPool::decode(include_bytes!(concat!(env!("OUT_DIR"), "/specs.bin")).as_slice()).unwrap_or_default()
    });
    let name = match kind.name {
        "Secret" | "GlobalSecret" => "kuma.system.v1alpha1.Secret".to_owned(),
        "Config" => "kuma.system.v1alpha1.Config".to_owned(),
        name => format!("kuma.mesh.v1alpha1.{name}"),
    };
    SPECS.get_message_by_name(&name).ok_or(CodecError::Missing("protobuf form"))
}
