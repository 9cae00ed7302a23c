use kube::{ResourceExt, api::DynamicObject};
use serde_json::{Value, json};
use ursa_model::{
    Body, Config, Encoding, FieldError, Key, Kind, Labels, Mesh, Resource, Scope, Str, Timestamp, label, read::Decoded,
};

use super::{Codec, Form, GROUP, Place, REMAINDER, Remainder, is_system_only, spec_field};
use crate::{role, store::without_rejection};

impl Place {
    pub fn of(kind: Kind, object: &DynamicObject) -> Self {
        let namespace = object.metadata.namespace.as_deref().filter(|_| Form::of(kind) != Form::ClusterWide);
        Self { kind, namespace: namespace.unwrap_or_default().into(), name: object.name_any().into() }
    }

    /// The name of the resource, unless an annotation gives another.
    pub(super) fn natural_name(&self) -> Str {
        match Form::of(self.kind) {
            Form::Namespaced => format!("{}.{}", self.name, self.namespace).into(),
            _ => self.name.clone(),
        }
    }
}

impl Codec {
    /// `None` for an object that is not a resource, such as another program's ConfigMap, or one in the wrong namespace.
    pub fn key(&self, kind: Kind, object: &DynamicObject) -> Option<Key> {
        let (place, remainder) = (Place::of(kind, object), self.remainder(object));
        let is_kumas = place.name == Config::CLUSTER_ID || Config::mesh_of_kumas_addresses(&place.name).is_some();
        let foreign = Form::of(kind) == Form::ConfigMap && remainder.name.is_none() && !is_kumas;
        if foreign || is_system_only(kind) && !self.is_trusted(&place.namespace) {
            return None;
        }
        let field = object.data["mesh"].as_str().filter(|mesh| !mesh.is_empty()).map(Str::from);
        let labelled = object.labels().get(label::MESH).map(Str::from);
        let mesh = remainder.mesh.or(field).or(labelled).unwrap_or("default".into());
        let mesh = if kind.scope == Scope::Mesh { mesh } else { Str::default() };
        let name = remainder.name.or_else(|| self.is_kumas_copy(&place, object).then(|| place.name.clone()));
        Some(Key::new(kind, mesh, name.unwrap_or_else(|| place.natural_name())))
    }

    /// Kuma keeps a copy from global under its synced name, with no annotation to say so. Read under that name, the
    /// object goes on as the copy, with the addresses in its status.
    fn is_kumas_copy(&self, place: &Place, object: &DynamicObject) -> bool {
        place.namespace == self.system_namespace
            && object.labels().get(label::ORIGIN).is_some_and(|origin| origin == label::ORIGIN_GLOBAL)
            && place.name.rsplit_once('-').is_some_and(|(_, hash)| hash.len() == 16)
    }

    /// Reads what is stored, as far as it can be read. The error holds none of the content.
    pub fn decode(&self, key: Key, object: &DynamicObject) -> Result<Resource, String> {
        let (kind, codec) = (key.kind, &key.kind.codec);
        let unreadable = |error: serde_json::Error| format!("it does not fit its kind, at column {}", error.column());
        // People's spelling is looser than our own, and only the decoder knows all of it.
        let by_people = !kind.read_only && Form::of(kind).is_custom() && !object.annotations().contains_key(REMAINDER);
        let spec = match by_people.then(|| self.checked(&key, object).ok()).flatten() {
            Some(decoded) => decoded.resource.spec,
            None => (codec.spec_from_json)(&spec_of(kind, object).to_string()).map_err(unreadable)?,
        };
        let status = Some(&object.data["status"]).filter(|status| !status.is_null() && (codec.has_status)());
        let status = status.and_then(|status| (codec.status_from_json)(&without_rejection(status).to_string()).ok());
        Ok(Resource { status, ..self.around(key, spec, object) })
    }

    /// Reads what someone wants to store, and finds all that is wrong with it.
    pub fn check(&self, key: Key, object: &DynamicObject) -> Result<Decoded, Vec<FieldError>> {
        let Decoded { resource, warnings } = self.checked(&key, object)?;
        Ok(Decoded { resource: self.around(key, resource.spec, object), warnings })
    }

    fn checked(&self, key: &Key, object: &DynamicObject) -> Result<Decoded, Vec<FieldError>> {
        let spec = spec_of(key.kind, object);
        let mut document =
            if key.kind.encoding == Encoding::Protobuf && spec.is_object() { spec } else { json!({"spec": spec}) };
        (document["type"], document["name"]) = (json!(key.kind.name), json!(object.name_any()));
        document["labels"] = json!(object.labels());
        if key.kind.scope == Scope::Mesh {
            document["mesh"] = json!(key.mesh);
        }
        self.decoder.decode(document)
    }

    fn around(&self, key: Key, spec: Body, object: &DynamicObject) -> Resource {
        let (metadata, remainder) = (&object.metadata, self.remainder(object));
        let created = metadata.creation_timestamp.as_ref().map_or(Timestamp::UNIX_EPOCH, |time| time.0);
        let edits = metadata.managed_fields.iter().flatten().filter_map(|entry| Some(entry.time.as_ref()?.0));
        Resource {
            labels: self.labels(&key, &spec, object, &remainder),
            owner: self.owner(&key, object, remainder.owner),
            version: version_of(object),
            modified: edits.max().unwrap_or(created),
            created,
            ..Resource::from_body(key, spec)
        }
    }

    fn labels(&self, key: &Key, spec: &Body, object: &DynamicObject, remainder: &Remainder) -> Labels {
        let long = object.annotations().iter().filter(|(name, _)| label::HOLD_NAMES.contains(&name.as_str()));
        let mut labels = Labels::from_iter(object.labels()).merged(&Labels::from_iter(long)).merged(&remainder.labels);
        if remainder.mesh.as_ref().is_some_and(|mesh| labels.has(label::MESH, mesh)) {
            // The object has it for Kuma's sake, and the resource does not.
            labels = labels.without(label::MESH);
        }
        let place = Place::of(key.kind, object);
        if Form::of(key.kind) != Form::Namespaced || remainder.name.is_some() {
            return labels;
        }
        if !labels.contains(label::DISPLAY_NAME) {
            labels.insert(label::DISPLAY_NAME, place.name);
        }
        if !self.is_trusted(&place.namespace) {
            // Whatever got past the webhooks, a namespace speaks only for itself.
            labels = labels.with(label::NAMESPACE, place.namespace.clone()).with(label::ORIGIN, label::ORIGIN_ZONE);
            if key.kind.policy.is_some() {
                labels.insert(label::POLICY_ROLE, role::in_namespace(spec, &place.namespace).unwrap_or(role::CONSUMER));
            }
        } else if !labels.has(label::ORIGIN, label::ORIGIN_GLOBAL) {
            labels.insert(label::NAMESPACE, place.namespace);
        }
        labels
    }

    fn owner(&self, key: &Key, object: &DynamicObject, noted: Option<(Str, Str, Str)>) -> Option<Key> {
        if let Some((kind, mesh, name)) = noted {
            return Some(Key::new(self.registry().by_name(&kind)?, mesh, name));
        }
        let ours = object.owner_references().iter().find(|owner| owner.api_version.split('/').next() == Some(GROUP))?;
        let kind = self.registry().by_name(&ours.kind)?;
        let place = Place { kind, name: ours.name.as_str().into(), ..Place::of(key.kind, object) };
        let mesh = if kind.scope == Scope::Mesh && !kind.is::<Mesh>() { key.mesh.clone() } else { Str::default() };
        Some(Key::new(kind, mesh, place.natural_name()))
    }

    fn remainder(&self, object: &DynamicObject) -> Remainder {
        let text =
            object.annotations().get(REMAINDER).filter(|_| self.is_trusted(&object.namespace().unwrap_or_default()));
        text.and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default()
    }
}

/// An API server's versions count up, and an object has the same one for every replica.
pub(crate) fn version_of(object: &DynamicObject) -> u64 {
    object.metadata.resource_version.as_ref().and_then(|version| version.parse().ok()).unwrap_or(0)
}

fn spec_of(kind: Kind, object: &DynamicObject) -> Value {
    let text = |name: &str| json!(object.data["data"][name].as_str().unwrap_or_default());
    match Form::of(kind) {
        Form::Secret(_) => json!({"data": text("value")}),
        Form::ConfigMap => json!({"config": text("config")}),
        _ => Some(&object.data[spec_field(kind)]).filter(|spec| !spec.is_null()).cloned().unwrap_or_else(|| json!({})),
    }
}
