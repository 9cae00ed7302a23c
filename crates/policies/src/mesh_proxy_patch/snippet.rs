//! Reads the Envoy YAML and JSON that users write, checking it against Envoy's schema.

use prost::{Message, Name};
use prost_reflect::{DynamicMessage, FieldDescriptor, Kind, MessageDescriptor};
use serde_json::{Map, Value};
use ursa_envoy::json::descriptor;
use ursa_model::{Duration, Seconds, syntax};

pub(super) fn read<M: Message + Name + Default>(yaml: &str) -> Result<M, String> {
    let value = serde_saphyr::from_str(yaml).map_err(|error| format!("not YAML: {}", error.without_snippet()))?;
    from_json(&M::full_name(), value)?.transcode_to().map_err(|error| error.to_string())
}

/// `type_name` is a full name or a type URL.
pub(super) fn from_json(type_name: &str, mut value: Value) -> Result<DynamicMessage, String> {
    let schema = descriptor(type_name).map_err(|error| error.to_string())?;
    message(&schema, &mut value, "")?;
    DynamicMessage::deserialize(schema, value).map_err(|error| error.to_string())
}

/// Why `name` is not a field of the message, if it is not.
pub(super) fn field_named(schema: &MessageDescriptor, name: &str) -> Result<FieldDescriptor, String> {
    schema.get_field_by_json_name(name).or_else(|| schema.get_field_by_name(name)).ok_or_else(|| {
        let fields: Vec<_> = schema.fields().collect();
        let advice = syntax::nearest(name, fields.iter().map(FieldDescriptor::json_name));
        let advice = advice.map(|meant| format!("; did you mean {meant}?")).unwrap_or_default();
        format!("Envoy's {} has no field {name}{advice}", schema.name())
    })
}

/// Finds what is wrong along with its path, which protobuf's reader does not give, and respells durations like `3h`.
fn message(schema: &MessageDescriptor, value: &mut Value, path: &str) -> Result<(), String> {
    match (schema.full_name(), &mut *value) {
        ("google.protobuf.Duration", Value::String(text)) => {
            if let Some(seconds) =
                text.parse::<Duration>().ok().and_then(|each| serde_json::to_value(Seconds(each)).ok())
            {
                *value = seconds;
            }
        }
        ("google.protobuf.Any", Value::Object(fields)) => {
            let url = fields.remove("@type").unwrap_or_default();
            let name = url.as_str().ok_or_else(|| at(path, "needs an '@type'"))?;
            let inner = descriptor(name).map_err(|error| at(path, error))?;
            if inner.package_name() != "google.protobuf" {
                record(&inner, fields, path)?;
            }
            fields.insert("@type".into(), url);
            return Ok(());
        }
        (_, Value::Object(fields)) if schema.package_name() != "google.protobuf" => {
            return record(schema, fields, path);
        }
        _ => {}
    }
    DynamicMessage::deserialize(schema.clone(), &*value).map(drop).map_err(|error| at(path, error))
}

fn record(schema: &MessageDescriptor, fields: &mut Map<String, Value>, path: &str) -> Result<(), String> {
    fields.retain(|_, value| !value.is_null());
    for (name, value) in fields {
        let field = field_named(schema, name).map_err(|fault| at(path, fault))?;
        let path = if path.is_empty() { name.clone() } else { format!("{path}.{name}") };
        match (field.kind(), &mut *value) {
            (Kind::Message(entry), Value::Object(entries)) if field.is_map() => {
                if let Kind::Message(inner) = entry.map_entry_value_field().kind() {
                    entries
                        .iter_mut()
                        .try_for_each(|(key, each)| message(&inner, each, &format!("{path}[{key:?}]")))?;
                }
            }
            (Kind::Message(inner), Value::Array(items)) if field.is_list() => {
                let mut items = items.iter_mut().enumerate();
                items.try_for_each(|(index, each)| message(&inner, each, &format!("{path}[{index}]")))?;
            }
            (Kind::Message(inner), _) if !field.is_list() && !field.is_map() => message(&inner, value, &path)?,
            _ => {
                let alone = Value::from_iter([(name.clone(), value.clone())]);
                DynamicMessage::deserialize(schema.clone(), alone).map_err(|error| at(&path, error))?;
            }
        }
    }
    Ok(())
}

fn at(path: &str, fault: impl std::fmt::Display) -> String {
    if path.is_empty() { fault.to_string() } else { format!("{path}: {fault}") }
}
