//! Values with a JSON form of their own.

use std::{
    fmt,
    hash::{Hash, Hasher},
    ops::Deref,
    sync::Arc,
};

use base64::{
    Engine, alphabet,
    engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig, general_purpose::STANDARD},
};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use serde_json::value::RawValue;

use crate::{Duration, Str};

/// A JSON object whose fields depend on a `type` beside it, or belong to an extension.
pub type Object = serde_json::Map<String, serde_json::Value>;

/// An [`Object`] that is only passed on. As text, it takes a tenth of the memory.
#[derive(Clone, Debug, Serialize)]
#[serde(transparent)]
pub struct OpaqueObject(Arc<RawValue>);

impl OpaqueObject {
    pub fn new(object: &Object) -> serde_json::Result<Self> {
        Ok(Self(serde_json::value::to_raw_value(object)?.into()))
    }

    pub fn parse<T: de::DeserializeOwned>(&self) -> serde_json::Result<T> {
        serde_json::from_str(self.0.get())
    }
}

impl PartialEq for OpaqueObject {
    fn eq(&self, other: &Self) -> bool {
        self.0.get() == other.0.get()
    }
}

impl Eq for OpaqueObject {}

impl Hash for OpaqueObject {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.get().hash(state);
    }
}

impl<'de> Deserialize<'de> for OpaqueObject {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::new(&Object::deserialize(deserializer)?).map_err(de::Error::custom)
    }
}

scalar_schema!(OpaqueObject, {"type": "object", "additionalProperties": true});

/// Bytes written as base64. They are often keys, so `Debug` shows only their length.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Blob(Arc<[u8]>);

impl Blob {
    pub fn new(bytes: impl AsRef<[u8]>) -> Self {
        Self(bytes.as_ref().into())
    }

    /// Takes either alphabet, with or without padding and line breaks.
    pub fn from_base64(text: &str) -> Option<Self> {
        const LENIENT: GeneralPurpose = GeneralPurpose::new(
            &alphabet::STANDARD,
            GeneralPurposeConfig::new()
                .with_decode_padding_mode(DecodePaddingMode::Indifferent)
                .with_decode_allow_trailing_bits(true),
        );
        LENIENT.decode(text.replace(['\r', '\n'], "").replace('-', "+").replace('_', "/")).ok().map(Self::new)
    }
}

impl Deref for Blob {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.0
    }
}

impl fmt::Debug for Blob {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "<{} bytes>", self.0.len())
    }
}

impl Serialize for Blob {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&STANDARD.encode(&self.0))
    }
}

impl<'de> Deserialize<'de> for Blob {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::from_base64(&String::deserialize(deserializer)?).ok_or_else(|| de::Error::custom("not base64"))
    }
}

scalar_schema!(Blob, {"type": "string", "format": "byte"});

/// A 64-bit counter, which protobuf's JSON writes as a string.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Count(pub u64);

impl Serialize for Count {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&self.0)
    }
}

impl<'de> Deserialize<'de> for Count {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match IntOrString::deserialize(deserializer)? {
            IntOrString::Int(number) => u64::try_from(number).map(Self).map_err(de::Error::custom),
            IntOrString::String(text) => text.parse().map(Self).map_err(de::Error::custom),
        }
    }
}

scalar_schema!(Count, {"type": ["string", "integer"], "format": "uint64"});

/// A duration in a protobuf kind, which is written in seconds alone: `90s`, `0.250s`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize)]
pub struct Seconds(pub Duration);

impl Serialize for Seconds {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let sign = if self.0 < Duration::ZERO { "-" } else { "" };
        let nanos = self.0.as_nanos().unsigned_abs();
        let fraction = format!(".{:09}", nanos % 1_000_000_000);
        let fraction = fraction.trim_end_matches("000").trim_end_matches('.');
        serializer.collect_str(&format_args!("{sign}{}{fraction}s", nanos / 1_000_000_000))
    }
}

scalar_schema!(Seconds, {"type": "string", "format": "go-duration"});

/// A whole number, or text: a port's name, or a decimal such as `"12.5"`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(untagged)]
pub enum IntOrString {
    Int(i64),
    String(Str),
}

impl Default for IntOrString {
    fn default() -> Self {
        Self::Int(0)
    }
}

impl IntOrString {
    /// The number that it stands for, if it is one.
    pub fn decimal(&self) -> Option<f64> {
        match self {
            Self::Int(number) => Some(*number as f64),
            Self::String(text) => text.parse().ok().filter(|number: &f64| number.is_finite()),
        }
    }
}

impl fmt::Display for IntOrString {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Int(number) => number.fmt(f),
            Self::String(text) => text.fmt(f),
        }
    }
}

scalar_schema!(IntOrString, {"type": ["integer", "string"], "format": "int32", "x-kubernetes-int-or-string": true});

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json, to_value};

    use super::*;

    #[test]
    fn seconds_are_written_as_protobuf_does() {
        for (text, written) in [("1m30s", "90s"), ("250ms", "0.250s"), ("1500us", "0.001500s"), ("0", "0s")] {
            assert_eq!(to_value(from_value::<Seconds>(json!(text)).unwrap()).unwrap(), written);
        }
    }

    #[test]
    fn a_blob_reads_wrapped_base64_and_never_prints_itself() {
        let blob = Blob::from_base64("c2Vj\ncmV0\n").unwrap();
        assert_eq!((&*blob, format!("{blob:?}").as_str()), (&b"secret"[..], "<6 bytes>"));
    }
}
