use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use kube::api::DynamicObject;
use serde_json::{Value, json};
use ursa_model::{Encoding, Key, Labels, Resource, Scope, Str, label, syntax};

use super::{Codec, Form, Place, REMAINDER, Remainder, SOURCE_UID, api_resource, spec_field};

impl Codec {
    /// Where a new resource goes, unless another has that place.
    pub fn place(&self, resource: &Resource) -> Place {
        let (Key { kind, name, .. }, labels) = (&resource.key, &resource.labels);
        let form = Form::of(*kind);
        if form == Form::Namespaced
            && let Some((stem, namespace)) = name.rsplit_once('.')
            && syntax::is_subdomain(stem)
            && labels.has(label::NAMESPACE, namespace)
            && !labels.has(label::ORIGIN, label::ORIGIN_GLOBAL)
        {
            return Place { kind: *kind, namespace: namespace.into(), name: stem.into() };
        }
        let namespace = if form == Form::ClusterWide { Str::default() } else { self.system_namespace.clone() };
        Place {
            kind: *kind,
            namespace,
            name: if syntax::is_subdomain(name) { name.clone() } else { hashed_name(&resource.key) },
        }
    }

    /// `owner` is where the resource's owner is, and its UID.
    pub fn encode(
        &self,
        resource: &Resource,
        place: &Place,
        owner: Option<(&Place, &str)>,
    ) -> serde_json::Result<DynamicObject> {
        let (Key { kind, mesh, name }, spec) = (&resource.key, resource.spec.to_value()?);
        let form = Form::of(*kind);
        let mut data = match form {
            Form::Secret(r#type) => {
                json!({"type": r#type, "data": {"value": spec["data"].as_str().unwrap_or_default()}})
            }
            Form::ConfigMap => json!({"data": {"config": spec["config"].as_str().unwrap_or_default()}}),
            Form::Namespaced | Form::ClusterWide => json!({spec_field(*kind): spec}),
        };
        if let Some(status) = &resource.status {
            data["status"] = status.to_value()?;
        }

        let mut remainder = Remainder {
            name: Some(name.clone()).filter(|name| *name != place.natural_name() || form == Form::ConfigMap),
            ..Remainder::default()
        };
        let (mut labels, mut annotations) = (BTreeMap::new(), BTreeMap::new());
        for (key, value) in resource.labels.iter() {
            if label::HOLD_NAMES.contains(&key.as_str()) {
                annotations.insert(key.to_string(), value.to_string());
            } else if syntax::is_label_key(key) && syntax::is_label_value(value) {
                labels.insert(key.to_string(), value.to_string());
            } else {
                remainder.labels = Labels::with(&remainder.labels, key.clone(), value.clone());
            }
        }
        if kind.scope == Scope::Mesh {
            if form.is_custom() && kind.encoding == Encoding::Protobuf {
                data["mesh"] = json!(mesh);
            } else if !self.is_trusted(&place.namespace) {
                labels.insert(label::MESH.into(), mesh.to_string());
            } else if labels.get(label::MESH).is_none_or(|labelled| labelled != mesh) {
                remainder.mesh = Some(mesh.clone());
                // Kuma, if it gets the zone back, goes by the label alone.
                if syntax::is_label_value(mesh) {
                    labels.entry(label::MESH.into()).or_insert_with(|| mesh.to_string());
                }
            }
        }

        let mut object = DynamicObject::new(&place.name, &api_resource(*kind)).data(data);
        // Kubernetes deletes an object whose owner is in another namespace, as if that were gone.
        let owner = owner.filter(|(home, _)| {
            Form::of(home.kind).is_custom() && (home.namespace.is_empty() || home.namespace == place.namespace)
        });
        object.metadata.owner_references = owner.map(|(home, uid)| {
            let of = api_resource(home.kind);
            vec![OwnerReference {
                api_version: of.api_version,
                kind: of.kind,
                name: home.name.to_string(),
                uid: uid.into(),
                ..Default::default()
            }]
        });
        if let Some(source) = source_of(resource, place) {
            object.metadata.owner_references = Some(vec![source]);
        }
        let implied = |key: &&Key| {
            owner.is_some_and(|(home, _)| home.natural_name() == key.name && (key.mesh.is_empty() || key.mesh == *mesh))
        };
        remainder.owner = resource
            .owner
            .as_ref()
            .filter(|key| !implied(key))
            .map(|key| (key.kind.name.into(), key.mesh.clone(), key.name.clone()));
        if remainder != Remainder::default() && self.is_trusted(&place.namespace) {
            annotations.insert(REMAINDER.into(), serde_json::to_string(&remainder)?);
        }
        object.metadata.namespace = Some(place.namespace.to_string()).filter(|namespace| !namespace.is_empty());
        (object.metadata.labels, object.metadata.annotations) = (Some(labels), Some(annotations));
        Ok(object)
    }
}

/// With it, tools show the object under its source, and Kubernetes deletes it even while no control plane runs.
fn source_of(Resource { key, labels, .. }: &Resource, place: &Place) -> Option<OwnerReference> {
    let uid = labels.get(SOURCE_UID).filter(|_| !labels.has(label::ORIGIN, label::ORIGIN_GLOBAL))?;
    let (kind, name) = match key.kind.name {
        "MeshService" => ("Service", labels.get(label::SERVICE_NAME)?),
        "MeshZoneAddress" => ("Service", &place.name),
        "Dataplane" | "ZoneIngress" | "ZoneEgress" => ("Pod", &place.name),
        _ => return None,
    };
    let (api_version, kind, name, uid) = ("v1".into(), kind.into(), name.to_string(), uid.to_string());
    Some(OwnerReference { api_version, kind, name, uid, ..Default::default() })
}

/// A valid name that no other resource gets.
pub(crate) fn hashed_name(key: &Key) -> Str {
    let stem: String = key
        .name
        .chars()
        .take(200)
        .map(|c| if c.is_ascii_alphanumeric() { c.to_ascii_lowercase() } else { '-' })
        .collect();
    let hash = xxhash_rust::xxh3::xxh3_64(format!("{}\0{}\0{}", key.kind, key.mesh, key.name).as_bytes());
    format!("{stem}-{hash:016x}").trim_start_matches('-').into()
}

/// The JSON merge patch that turns one value into another. What others have added to the object is in neither, and so
/// stays.
pub(crate) fn merge_patch(old: &Value, new: &Value) -> Option<Value> {
    let (Value::Object(old), Value::Object(new)) = (old, new) else { return (old != new).then(|| new.clone()) };
    let removed = old.keys().filter(|name| !new.contains_key(*name)).map(|name| (name.clone(), Value::Null));
    let changed = new
        .iter()
        .filter_map(|(name, value)| Some((name.clone(), merge_patch(old.get(name).unwrap_or(&Value::Null), value)?)));
    Some(removed.chain(changed).collect::<serde_json::Map<_, _>>()).filter(|patch| !patch.is_empty()).map(Value::Object)
}
