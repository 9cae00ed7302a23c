//! One JSON Schema for a document of any kind, from which an editor completes and checks files.

use serde_json::{Value, json};
use ursa_model::Registry;

use super::schemas;

/// It is of draft 7, which editors know best.
pub fn schema(registry: &Registry) -> Value {
    let kinds: Vec<_> = registry.kinds().filter(|kind| !kind.internal && !kind.read_only).collect();
    let case = |kind: &ursa_model::Kind| {
        let mut own = schemas::resource(*kind);
        // Its schema lies in the OpenAPI document, and no one writes it.
        own["properties"]["rejections"] = json!({"readOnly": true});
        close(&mut own);
        json!({"if": {"required": ["type"], "properties": {"type": {"const": kind.name}}}, "then": own})
    };
    json!({
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "An Ursa resource",
        "type": "object",
        "required": ["type"],
        "properties": {"type": {"enum": kinds.iter().map(|kind| kind.name).collect::<Value>()}},
        "allOf": kinds.iter().map(case).collect::<Value>(),
    })
}

/// Makes a misspelt field an error, as it is for the API.
fn close(schema: &mut Value) {
    let Value::Object(keywords) = schema else { return };
    if let Some(Value::Object(fields)) = keywords.get_mut("properties") {
        fields.values_mut().for_each(close);
        keywords.entry("additionalProperties").or_insert(false.into());
    }
    for (keyword, inner) in keywords {
        match (keyword.as_str(), inner) {
            ("anyOf" | "oneOf", Value::Array(choices)) => choices.iter_mut().for_each(close),
            ("items" | "additionalProperties", inner) => close(inner),
            _ => {}
        }
    }
}
