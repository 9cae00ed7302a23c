use std::{
    collections::BTreeMap,
    sync::{Arc, OnceLock},
};

use schemars::JsonSchema;
use serde_json::Value;

use super::{
    Limits, replacement_for,
    schema::{self, Walker},
};
use crate::{
    Check, Encoding, FieldError, Findings, Key, Kind, Labels, Object, Registry, Resource, Scope, Str, label, syntax,
};

/// Fields that the API adds. They are ignored, so that what it returns can be applied again.
const COMPUTED: [&str; 6] = ["creationTime", "modificationTime", "kri", "snis", "status", "rejections"];
const ENVELOPE: [&str; 5] = ["type", "mesh", "name", "labels", "spec"];

/// Turns users' JSON into valid resources. Cheap to clone.
#[derive(Clone, Debug)]
pub struct Decoder {
    registry: Registry,
    limits: Limits,
    schemas: Arc<BTreeMap<Kind, OnceLock<Value>>>,
}

#[derive(Clone, Debug)]
pub struct Decoded {
    pub resource: Resource,
    pub warnings: Vec<FieldError>,
}

impl Decoder {
    pub fn new(registry: Registry) -> Self {
        let schemas = Arc::new(registry.kinds().map(|kind| (kind, OnceLock::new())).collect());
        Self { registry, limits: Limits::default(), schemas }
    }

    #[must_use]
    pub fn with_limits(self, limits: Limits) -> Self {
        Self { limits, ..self }
    }

    pub fn registry(&self) -> &Registry {
        &self.registry
    }

    pub fn limits(&self) -> &Limits {
        &self.limits
    }

    /// Checks a document against its kind's schema and validator, and reports all that is wrong with it.
    pub fn decode(&self, document: Value) -> Result<Decoded, Vec<FieldError>> {
        let mut findings = Findings::default();
        let resource = match document {
            Value::Object(fields) => self.resource(fields, &mut findings),
            _ => {
                findings.check().error("a resource must be a mapping with a type and a name");
                None
            }
        };
        match resource {
            Some(resource) if findings.errors.is_empty() => Ok(Decoded { resource, warnings: findings.warnings }),
            _ => Err(findings.errors),
        }
    }

    /// The paths in `spec` that its kind does not have.
    pub fn unknown_fields(&self, kind: Kind, spec: &Value) -> Vec<String> {
        let mut found = Vec::new();
        if let Some(schema) = self.schemas.get(&kind) {
            let schema = schema.get_or_init(|| schema::generate(kind.codec.spec_schema));
            super::unknown::collect(schema, spec, "spec", &mut found);
        }
        found
    }

    fn resource(&self, mut fields: Object, findings: &mut Findings) -> Option<Resource> {
        let mut check = findings.check();
        let kind = self.kind(fields.remove("type"), &mut check.field("type"))?;
        fields.retain(|name, _| !COMPUTED.contains(&name.as_str()));
        let mut walker = Walker::new(kind.encoding);
        let mut take = |name: &str, schema: Value| {
            let mut value = fields.remove(name).filter(|value| !value.is_null())?;
            walker.value(&schema, &mut value, &mut check.field(name));
            Some(value)
        };
        let mut text = |name| take(name, schema::generate(String::json_schema))?.as_str().map(Str::new);
        let (name, mut mesh) = (text("name").unwrap_or_default(), text("mesh").filter(|_| kind.scope == Scope::Mesh));
        let labels = take("labels", schema::generate(Labels::json_schema));
        let labels: Labels = labels.and_then(|labels| serde_json::from_value(labels).ok()).unwrap_or_default();

        let schema = self.schemas.get(&kind)?.get_or_init(|| schema::generate(kind.codec.spec_schema));
        let spec = match kind.encoding {
            Encoding::Protobuf => {
                let mut spec = Value::Object(fields);
                walker.envelope = ENVELOPE.split_last().map_or(&[], |(_, without_spec)| without_spec);
                walker.value(schema, &mut spec, &mut check);
                spec
            }
            Encoding::Json => {
                let mut spec = fields.remove("spec").unwrap_or_default();
                walker.envelope = &ENVELOPE;
                walker.value(&serde_json::json!({"type": "object"}), &mut Value::Object(fields), &mut check);
                walker.value(schema, &mut spec, &mut check.field("spec"));
                spec
            }
        };
        let spec = (kind.codec.spec_from_json)(&spec.to_string())
            .map_err(|error| check.error(format!("the spec cannot be read: {error}")))
            .ok()?;

        if mesh.is_none() && kind.scope == Scope::Mesh && kind.encoding == Encoding::Json {
            check.field("mesh").warn("is missing, so it is taken to be default");
            mesh = Some("default".into());
        }
        let key = Key::new(kind, mesh.unwrap_or_default(), name);
        let resource = Resource::from_body(key, (kind.codec.complete)(spec)).with_labels(labels);
        let mut judged = resource.validate();
        judged.errors.retain(|error| !walker.explains(&error.field));
        findings.errors.append(&mut judged.errors);
        findings.warnings.append(&mut judged.warnings);
        Some(resource)
    }

    fn kind(&self, name: Option<Value>, check: &mut Check<'_>) -> Option<Kind> {
        let Some(name) = name.as_ref().and_then(Value::as_str) else {
            check.error("is required, and names the kind of resource, such as Mesh or MeshTimeout");
            return None;
        };
        let kinds = || self.registry.kinds().filter(|kind| !kind.internal);
        let found = kinds().find(|kind| kind.name == name);
        if found.is_none() {
            check.error(match (replacement_for(name), syntax::nearest(name, kinds().map(|kind| kind.name))) {
                (Some(advice), _) => advice,
                (None, Some(meant)) => format!("{name:?} is not a known type; did you mean {meant}?"),
                (None, None) => format!("{name:?} is not a known type"),
            });
        }
        found
    }
}

impl Resource {
    /// Checks the names, the labels and the spec.
    pub fn validate(&self) -> Findings {
        let mut findings = Findings::default();
        let mut check = findings.check();
        check.field("name").require(!self.key.name.is_empty(), "is required");
        check.field("name").require(
            self.key.name.is_empty() || syntax::is_subdomain(&self.key.name),
            "must be up to 253 lower-case letters, digits, dashes and dots, with a letter or digit at each end",
        );
        if self.key.kind.scope == Scope::Mesh {
            check.field("mesh").require(!self.key.mesh.is_empty(), "is required, such as `mesh: default`");
            check.field("mesh").require(syntax::is_reference_name(&self.key.mesh), "is not the name of a mesh");
        }
        for (key, value) in self.labels.iter() {
            const FORM: &str = "up to 63 letters, digits and - _ . with a letter or digit at each end";
            let mut labels = check.field("labels");
            if !syntax::is_label_key(key) {
                labels.key(key).error(format!("a label's name must be {FORM}, perhaps after a domain and a slash"));
            }
            if !(syntax::is_label_value(value)
                || label::HOLD_NAMES.contains(&key.as_str()) && syntax::is_subdomain(value))
            {
                labels.key(key).error(format!("a label's value must be {FORM}"));
            }
        }
        // On Kubernetes a name ends in its namespace, which its author did not write.
        let written = self
            .labels
            .get(label::NAMESPACE)
            .and_then(|namespace| self.key.name.strip_suffix(namespace.as_str())?.strip_suffix('.'));
        let key = Key { name: written.map_or_else(|| self.key.name.clone(), Str::from), ..self.key.clone() };
        let validate = key.kind.codec.validate;
        match key.kind.encoding {
            Encoding::Protobuf => validate(&self.spec, &key, &self.labels, &mut check),
            Encoding::Json => validate(&self.spec, &key, &self.labels, &mut check.field("spec")),
        }
        findings
    }
}
