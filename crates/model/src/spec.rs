use std::{any::Any, fmt, sync::Arc};

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use crate::{Check, Descriptor, Key, Kind, Labels};

/// Plain data that can be stored, compared and described.
pub trait Data:
    Clone + PartialEq + fmt::Debug + Serialize + DeserializeOwned + JsonSchema + Send + Sync + 'static
{
}

impl<T> Data for T where
    T: Clone + PartialEq + fmt::Debug + Serialize + DeserializeOwned + JsonSchema + Send + Sync + 'static
{
}

/// The typed content of one kind of resource.
///
/// Deserializing is lenient about unknown fields, so that stored and synced data always opens. Users' input goes
/// through the strict decoder, which checks it against the schema first.
pub trait Spec: Data {
    /// What controllers report beside the spec.
    type Status: Data + Default;

    const DESCRIPTOR: &'static Descriptor;

    fn kind() -> Kind {
        Kind::new(Self::DESCRIPTOR)
    }

    /// Reports what the schema cannot express. Paths are relative to the spec.
    fn validate(&self, _key: &Key, _labels: &Labels, _check: &mut Check<'_>) {}

    /// Fills in defaults that depend on other fields. It runs on users' input, before validation.
    fn complete(&mut self) {}

    /// Hides inline keys, for a reader who is not an admin.
    fn redact(&mut self) {}

    /// For a spec that uses a field which Kuma lacks: a safe one without it, and a sentence on what is lost.
    fn for_kuma(&self) -> Option<(Self, &'static str)> {
        None
    }
}

/// The status of a kind that has none.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct NoStatus {}

/// A spec or a status whose type is known only at run time.
#[derive(Clone)]
pub struct Body(Arc<dyn Erased>);

impl Body {
    pub fn new(data: impl Data) -> Self {
        Self(Arc::new(data))
    }

    pub fn get<T: Data>(&self) -> Option<&T> {
        (&*self.0 as &dyn Any).downcast_ref()
    }

    pub fn shared<T: Data>(&self) -> Option<Arc<T>> {
        (self.0.clone() as Arc<dyn Any + Send + Sync>).downcast().ok()
    }

    /// A copy with `edit` made, if the body is a `T`.
    #[must_use]
    pub fn edited<T: Data>(self, edit: impl FnOnce(&mut T)) -> Self {
        let Some(mut data) = self.get::<T>().cloned() else { return self };
        edit(&mut data);
        Self::new(data)
    }

    /// Compact JSON. Equal bodies give equal text.
    pub fn to_json(&self) -> serde_json::Result<String> {
        self.0.to_json()
    }

    pub fn to_value(&self) -> serde_json::Result<serde_json::Value> {
        self.0.to_value()
    }
}

impl PartialEq for Body {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0) || self.0.equals(other)
    }
}

impl fmt::Debug for Body {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

trait Erased: Any + fmt::Debug + Send + Sync {
    fn equals(&self, other: &Body) -> bool;
    fn to_json(&self) -> serde_json::Result<String>;
    fn to_value(&self) -> serde_json::Result<serde_json::Value>;
}

impl<T: Data> Erased for T {
    fn equals(&self, other: &Body) -> bool {
        other.get() == Some(self)
    }

    fn to_json(&self) -> serde_json::Result<String> {
        serde_json::to_string(self)
    }

    fn to_value(&self) -> serde_json::Result<serde_json::Value> {
        serde_json::to_value(self)
    }
}

/// A kind's typed operations, for code that is generic over descriptors.
pub struct Codec {
    pub spec_from_json: fn(&str) -> serde_json::Result<Body>,
    pub status_from_json: fn(&str) -> serde_json::Result<Body>,
    pub spec_schema: fn(&mut SchemaGenerator) -> Schema,
    pub status_schema: fn(&mut SchemaGenerator) -> Schema,
    pub has_status: fn() -> bool,
    pub validate: fn(&Body, &Key, &Labels, &mut Check<'_>),
    pub complete: fn(Body) -> Body,
    pub redact: fn(Body) -> Body,
    pub for_kuma: fn(&Body) -> Option<(Body, &'static str)>,
}

impl Codec {
    pub const fn of<S: Spec>() -> Self {
        Self {
            spec_from_json: |text| serde_json::from_str::<S>(text).map(Body::new),
            status_from_json: |text| serde_json::from_str::<S::Status>(text).map(Body::new),
            spec_schema: S::json_schema,
            status_schema: S::Status::json_schema,
            has_status: || std::any::TypeId::of::<S::Status>() != std::any::TypeId::of::<NoStatus>(),
            complete: |body| body.edited(S::complete),
            redact: |body| body.edited(S::redact),
            for_kuma: |body| body.get::<S>()?.for_kuma().map(|(spec, loss)| (Body::new(spec), loss)),
            validate: |body, key, labels, check| {
                if let Some(spec) = body.get::<S>() {
                    spec.validate(key, labels, check);
                }
            },
        }
    }
}
