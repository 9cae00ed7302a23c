//! The JSON Schemas of bodies and parameters.

use schemars::JsonSchema;
use serde_json::{Value, json};
pub use ursa_model::read::schema_of;
use ursa_model::{
    Encoding, Kind, Scope,
    history::{Outcome, Touched},
    preview::Preview,
};

/// A whole resource: the fields that every kind has, its spec and its status.
pub fn resource(kind: Kind) -> Value {
    let spec = schema_of(kind.codec.spec_schema);
    let mut schema = match kind.encoding {
        Encoding::Protobuf => spec,
        Encoding::Json => record(json!({"spec": spec})),
    };
    let time = json!({"type": "string", "format": "date-time", "readOnly": true});
    let mut required = schema["required"].as_array().cloned().unwrap_or_default();
    required.extend(["type".into(), "name".into()]);
    let fields = &mut schema["properties"];
    fields["type"] = json!({"type": "string", "const": kind.name});
    fields["name"] = text();
    fields["labels"] = json!({"type": "object", "additionalProperties": text()});
    fields["kri"] = json!({"type": "string", "readOnly": true});
    (fields["creationTime"], fields["modificationTime"]) = (time.clone(), time);
    if kind.scope == Scope::Mesh {
        fields["mesh"] = text();
    }
    if !kind.read_only {
        fields["rejections"] = json!({"type": "array", "items": reference("Rejection"), "readOnly": true});
    }
    if (kind.codec.has_status)() {
        fields["status"] = schema_of(kind.codec.status_schema);
    }
    schema["required"] = required.into();
    schema
}

pub fn token_requests() -> [(&'static str, Value); 3] {
    let tags = json!({"type": "object", "additionalProperties": list(text())});
    let scope = list(json!({"type": "string", "enum": ["cp", "ingress", "egress"]}));
    [
        ("dataplane", json!({"mesh": text(), "name": text(), "tags": tags, "type": text(), "workload": text()})),
        ("zone", json!({"zone": text(), "scope": scope})),
        ("user", json!({"name": text(), "groups": list(text())})),
    ]
    .map(|(subject, mut claims)| {
        claims["validFor"] = text();
        (subject, record(claims))
    })
}

pub fn page_of(item: Value) -> Value {
    record(json!({"total": integer(), "items": list(item), "next": {"type": ["string", "null"]}}))
}

pub fn written() -> Value {
    record(json!({"warnings": list(text())}))
}

pub fn applied() -> Value {
    let mut item = schema_of(Touched::json_schema);
    item["properties"]["warnings"] = faults();
    let mut applied = record(
        json!({"revision": integer(), "dryRun": {"type": "boolean"}, "rollout": integer(), "items": list(item)}),
    );
    applied["properties"]["preview"] = schema_of(Preview::json_schema);
    applied
}

pub fn version(resource: Value) -> Value {
    let result = schema_of(Outcome::json_schema);
    record(json!({"revision": integer(), "author": text(), "time": text(), "result": result, "resource": resource}))
}

pub fn commit() -> Value {
    let mut item = schema_of(Touched::json_schema);
    (item["properties"]["before"], item["properties"]["after"]) = (object(), object());
    record(json!({"revision": integer(), "author": text(), "time": text(), "items": list(item)}))
}

pub fn problem() -> Value {
    let causes = list(record(json!({"field": text(), "message": text()})));
    record(json!({
        "type": text(),
        "status": integer(),
        "title": text(),
        "detail": text(),
        "invalid_parameters": faults(),
        "details": text(),
        "causes": causes,
    }))
}

/// One server-sent event.
pub fn event() -> Value {
    record(json!({"event": text(), "data": {"type": "string", "contentMediaType": "application/json"}}))
}

/// A flag with no value is true, and any other parameter with none is taken to be absent.
pub fn in_query(name: &str) -> Value {
    json!({"name": name, "in": "query", "allowEmptyValue": true, "schema": parameter(name)})
}

fn parameter(name: &str) -> Value {
    match name {
        "size" | "offset" | "before" | "after" => integer(),
        "dryRun" | "force" | "watch" | "include_eds" | "shadow" | "usedonly" => json!({"type": "boolean"}),
        "denied" | "preview" => json!({"type": "boolean"}),
        "tag" | "header" => list(text()),
        _ => text(),
    }
}

pub fn reference(name: &str) -> Value {
    json!({"$ref": format!("#/components/schemas/{name}")})
}

pub fn object() -> Value {
    json!({"type": "object"})
}

pub fn text() -> Value {
    json!({"type": "string"})
}

fn integer() -> Value {
    json!({"type": "integer"})
}

fn list(items: Value) -> Value {
    json!({"type": "array", "items": items})
}

fn record(properties: Value) -> Value {
    json!({"type": "object", "properties": properties})
}

fn faults() -> Value {
    list(record(json!({"field": text(), "reason": text(), "line": integer()})))
}
