//! ContainerPatch: JSON patches for the two injected containers. It exists only on Kubernetes, and is not synced.

use json_patch::PatchOperation;
use k8s_openapi::api::core::v1::Container;
use serde::Deserialize;
use serde_json::{Value, json};

use super::Error;

pub const KIND: &str = "ContainerPatch";
pub const PLURAL: &str = "containerpatches";

#[derive(Debug)]
pub struct ContainerPatch {
    name: String,
    sidecar: Vec<PatchOperation>,
    init: Vec<PatchOperation>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct Spec {
    sidecar_patch: Vec<Step>,
    init_patch: Vec<Step>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Step {
    op: String,
    path: String,
    from: Option<String>,
    /// JSON, as text.
    value: Option<String>,
}

impl ContainerPatch {
    /// Fails with the field and what is wrong with it.
    pub fn read(name: &str, spec: &Value) -> Result<Self, String> {
        let spec = Option::<Spec>::deserialize(spec).map_err(|error| format!("spec: {error}"))?.unwrap_or_default();
        let read = |field: &str, steps: Vec<Step>| -> Result<Vec<PatchOperation>, String> {
            let numbered = steps.into_iter().enumerate();
            numbered.map(|(at, step)| step.operation().map_err(|why| format!("spec.{field}[{at}]: {why}"))).collect()
        };
        let (sidecar, init) = (read("sidecarPatch", spec.sidecar_patch)?, read("initPatch", spec.init_patch)?);
        Ok(Self { name: name.into(), sidecar, init })
    }

    pub(super) fn apply(&self, sidecar: Container, init: Container) -> Result<(Container, Container), Error> {
        let both = || Ok((patched(sidecar, &self.sidecar)?, patched(init, &self.init)?));
        both().map_err(|reason| Error::Patch { name: self.name.clone(), reason })
    }
}

impl Step {
    fn operation(self) -> Result<PatchOperation, String> {
        let mut operation = json!({"op": self.op, "path": self.path, "from": self.from});
        if let Some(text) = self.value.filter(|text| !text.is_empty()) {
            let advice = |error| format!("the value is not JSON ({error}); write text with its quotes, as '\"text\"'");
            operation["value"] = serde_json::from_str(&text).map_err(advice)?;
        }
        serde_json::from_value(operation).map_err(|error| error.to_string())
    }
}

fn patched(container: Container, operations: &[PatchOperation]) -> Result<Container, String> {
    let mut document = json!(container);
    for operation in operations {
        if let PatchOperation::Add(add) = operation {
            let path: Vec<String> = add.path.tokens().map(|token| token.decoded().into_owned()).collect();
            make_parents(&mut document, &path);
        }
        json_patch::patch(&mut document, std::slice::from_ref(operation))
            .map_err(|error| format!("at {}, {}", error.path, error.kind))?;
    }
    let result = Container::deserialize(&document).map_err(|error| format!("the result is no container: {error}"))?;
    match lost_field(&document, &json!(result)) {
        Some(path) => Err(format!("a container has no field {path}")),
        None if result.name != container.name => Err("it may not rename the container".into()),
        None => Ok(result),
    }
}

/// An `add` may name a place inside an object or a list that is not there yet.
fn make_parents(node: &mut Value, path: &[String]) {
    let [step, next, ..] = path else { return };
    let empty = || if next == "-" || next.parse::<usize>().is_ok() { json!([]) } else { json!({}) };
    let child = match node {
        Value::Object(fields) => Some(fields.entry(step).or_insert_with(empty)),
        Value::Array(items) => step.parse().ok().and_then(|at: usize| items.get_mut(at)),
        _ => None,
    };
    if let Some(child) = child {
        make_parents(child, &path[1..]);
    }
}

/// The path of something that was written and not kept.
fn lost_field(written: &Value, kept: &Value) -> Option<String> {
    let within = |step: String, written: &Value, kept: &Value| match (written, kept) {
        (Value::Null, _) => None,
        (_, Value::Null) => Some(format!("/{step}")),
        _ => lost_field(written, kept).map(|rest| format!("/{step}{rest}")),
    };
    match written {
        Value::Object(fields) => fields.iter().find_map(|(name, field)| within(name.clone(), field, &kept[name])),
        Value::Array(items) => items.iter().enumerate().find_map(|(at, item)| within(at.to_string(), item, &kept[at])),
        _ => None,
    }
}

/// Its CustomResourceDefinition. Unknown fields are kept, so that the webhook can refuse them.
pub fn definition() -> Value {
    let text = |description: &str| json!({"type": "string", "description": description});
    let step = json!({
        "type": "object",
        "required": ["op", "path"],
        "x-kubernetes-preserve-unknown-fields": true,
        "properties": {
            "op": {"type": "string", "enum": ["add", "remove", "replace", "move", "copy"]},
            "path": text("A JSON pointer into the container."),
            "from": text("The source of a move or a copy."),
            "value": text("JSON, as text."),
        },
    });
    let steps = |description: &str| json!({"type": "array", "description": description, "items": step});
    let spec = json!({
        "type": "object",
        "x-kubernetes-preserve-unknown-fields": true,
        "properties": {
            "sidecarPatch": steps("Changes to the container kuma-sidecar."),
            "initPatch": steps("Changes to the container kuma-init."),
        },
    });
    let schema = json!({
        "type": "object",
        "description": "Changes the containers that are injected into the pods that name it.",
        "properties": {
            "apiVersion": {"type": "string"}, "kind": {"type": "string"}, "metadata": {"type": "object"},
            "mesh": text("Has no effect."), "spec": spec,
        },
    });
    crate::crd::custom_resource(KIND, PLURAL, "", "Namespaced", &schema, &[])
}
