//! One of Kuma's resources, of any type, however it was obtained.

use serde_json::{Value, json};
use ursa_model::{Encoding, Labels, Object, Registry, Scope, Str, Timestamp, label};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Entry {
    pub kind: Str,
    pub mesh: Str,
    pub name: Str,
    pub labels: Labels,
    pub created: Option<Timestamp>,
    /// The other fields, as the REST API has them.
    pub content: Object,
    /// Its file and line, if it came from one.
    pub place: Option<String>,
}

impl Entry {
    /// From the form of the REST API, or a Kubernetes manifest. `None` for a manifest that is not Kuma's.
    pub fn read(document: Value, registry: &Registry) -> Result<Option<Self>, String> {
        let Value::Object(mut content) = document else { return Err("a resource must be a mapping".into()) };
        if content.contains_key("apiVersion") {
            return Self::from_manifest(&Value::Object(content), registry);
        }
        let mut take = |field: &str| content.remove(field).unwrap_or_default();
        let (kind, mesh, name) = (text(&take("type")), text(&take("mesh")), text(&take("name")));
        if kind.is_empty() || name.is_empty() {
            return Err("a resource needs a type and a name".into());
        }
        let (labels, created) = (labels(&take("labels"))?, text(&take("creationTime")).parse().ok());
        Ok(Some(Self { kind, mesh, name, labels, created, content, place: None }))
    }

    /// Gives it a spec and a status that were kept apart from the rest.
    #[must_use]
    pub fn with_spec(mut self, spec: Value, status: Value, registry: &Registry) -> Self {
        let is_nested = registry.by_name(&self.kind).is_some_and(|kind| kind.encoding == Encoding::Json);
        self.content = match spec {
            Value::Object(fields) if !is_nested => fields,
            Value::Null if !is_nested => Object::new(),
            spec => Object::from_iter([("spec".to_owned(), spec)]),
        };
        self.content.extend((is_nested && !status.is_null()).then(|| ("status".to_owned(), status)));
        self
    }

    fn from_manifest(manifest: &Value, registry: &Registry) -> Result<Option<Self>, String> {
        let (metadata, secret) = (&manifest["metadata"], || json!({"data": manifest["data"]["value"]}));
        let (kind, spec) = match (manifest["apiVersion"].as_str(), text(&manifest["kind"]), manifest["type"].as_str()) {
            (Some("v1"), _, Some("system.kuma.io/secret")) => ("Secret".into(), secret()),
            (Some("v1"), _, Some("system.kuma.io/global-secret")) => ("GlobalSecret".into(), secret()),
            (Some("kuma.io/v1alpha1"), kind, _) if kind == "DataplaneInsight" => (kind, manifest["status"].clone()),
            (Some("kuma.io/v1alpha1"), kind, _) if kind != "ContainerPatch" => (kind, manifest["spec"].clone()),
            _ => return Ok(None),
        };
        let (mut name, mut labels) = (text(&metadata["name"]), labels(&metadata["labels"])?);
        if let Some(namespace) = metadata["namespace"].as_str().filter(|_| !kind.ends_with("Secret")) {
            (name, labels) = (format!("{name}.{namespace}").into(), labels.with(label::NAMESPACE, namespace));
        }
        let named = [text(&manifest["mesh"]), labels.value(label::MESH)].into_iter().find(|mesh| !mesh.is_empty());
        let is_global = registry.by_name(&kind).is_some_and(|kind| kind.scope == Scope::Global);
        let mesh = if is_global { Str::default() } else { named.unwrap_or("default".into()) };
        let created = text(&metadata["creationTimestamp"]).parse().ok();
        let entry = Self { kind, mesh, name, labels, created, ..Self::default() };
        Ok(Some(entry.with_spec(spec, manifest["status"].clone(), registry)))
    }

    /// The name that its author gave it.
    pub(crate) fn display_name(&self) -> &Str {
        self.labels.get(label::DISPLAY_NAME).unwrap_or(&self.name)
    }

    pub(crate) fn into_document(self) -> Value {
        let mut document = Value::Object(self.content);
        (document["type"], document["name"]) = (json!(self.kind), json!(self.name));
        (document["mesh"], document["labels"]) =
            (json!(Some(self.mesh).filter(|it| !it.is_empty())), json!(self.labels));
        document
    }
}

fn text(value: &Value) -> Str {
    value.as_str().unwrap_or_default().into()
}

fn labels(value: &Value) -> Result<Labels, String> {
    let read: Option<Labels> =
        serde_json::from_value(value.clone()).map_err(|_| "each label's value must be text; put it in quotes")?;
    Ok(read.unwrap_or_default())
}
