//! Kubernetes manifests, which are rewritten to the universal form.

use super::{
    Fault,
    node::{Content, Fields, Node},
};
use crate::{Encoding, FieldError, Registry, Scope, label};

const SYSTEM_NAMESPACES: [&str; 2] = ["kuma-system", "ursa-system"];

/// What the Kubernetes API server adds to `metadata`.
const BOOKKEEPING: [&str; 7] =
    ["creationTimestamp", "finalizers", "generation", "managedFields", "ownerReferences", "resourceVersion", "uid"];

/// Returns any other document as it is.
pub(super) fn convert(node: Node, registry: &Registry, faults: &mut Vec<Fault>) -> Option<(Node, Vec<FieldError>)> {
    let line = node.line;
    let mut fields = match node.content {
        Content::Map(fields) if fields.get("apiVersion").is_some() => fields.into_fields(),
        content => return Some((Node { line, content }, Vec::new())),
    };
    let mut refuse =
        |line, field: &str, reason: &str| faults.push(Fault { line, field: field.into(), reason: reason.into() });
    let version = fields.remove("apiVersion")?;
    let kind = fields.remove("kind").unwrap_or(Node::scalar(line, ()));
    let kind = match (version.as_str(), kind.as_str(), fields.get("type").map(Node::as_str)) {
        (Some("kuma.io/v1alpha1"), _, None) => kind,
        (Some("v1"), Some("Secret"), Some(Some("system.kuma.io/secret"))) => secret(&mut fields, "Secret", line),
        (Some("v1"), Some("Secret"), Some(Some("system.kuma.io/global-secret"))) => {
            secret(&mut fields, "GlobalSecret", line)
        }
        _ => {
            refuse(version.line, "apiVersion", "this is not a mesh resource (kuma.io/v1alpha1); apply it with kubectl");
            return None;
        }
    };

    let mut warnings = Vec::new();
    let metadata = fields.remove("metadata").and_then(into_fields).unwrap_or_default();
    for (key, value) in metadata {
        match key.as_str() {
            "name" | "labels" => drop(fields.insert(key, value)),
            "namespace" if value.as_str().is_none_or(|name| SYSTEM_NAMESPACES.contains(&name)) => {}
            // Without its namespace, a policy would reach the whole mesh.
            "namespace" => refuse(value.line, "metadata.namespace", "cannot be kept; apply with kubectl, or remove it"),
            "annotations" => {
                warnings.push(FieldError { field: "metadata.annotations".into(), reason: "are not stored".into() });
            }
            known if BOOKKEEPING.contains(&known) => {}
            _ => refuse(value.line, &format!("metadata.{key}"), "unknown field; metadata has name and labels"),
        }
    }

    let known = kind.as_str().and_then(|name| registry.by_name(name));
    if known.is_some_and(|kind| kind.scope == Scope::Mesh) && !fields.contains_key("mesh") {
        let labelled = fields.get("labels").and_then(|labels| labels.get(label::MESH)).cloned();
        fields.insert("mesh".into(), labelled.unwrap_or(Node::scalar(line, "default")));
    }
    if known.is_some_and(|kind| kind.encoding == Encoding::Protobuf)
        && let Some(spec) = fields.remove("spec")
    {
        match spec.content {
            Content::Map(spec) => fields.extend(spec.into_fields()),
            Content::Scalar(serde_json::Value::Null) => {}
            _ => refuse(spec.line, "spec", "must be a mapping"),
        }
    }
    fields.insert("type".into(), kind);
    Some((Node { line, content: Content::Map(fields.into()) }, warnings))
}

/// A Kubernetes Secret keeps the content under `data.value`.
fn secret(fields: &mut Fields, kind: &str, line: usize) -> Node {
    if let Some(Node { content: Content::Map(data), .. }) = fields.get("data")
        && data.iter().len() == 1
        && let Some(value) = data.get("value")
    {
        fields.insert("data".into(), value.clone());
    }
    Node::scalar(line, kind)
}

fn into_fields(node: Node) -> Option<Fields> {
    match node.content {
        Content::Map(fields) => Some(fields.into_fields()),
        _ => None,
    }
}
