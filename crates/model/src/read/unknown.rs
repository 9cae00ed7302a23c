//! Finds the fields of synced JSON that this version would drop.

use serde_json::Value;

use super::schema::without_null;

pub(super) fn collect(schema: &Value, value: &Value, path: &str, found: &mut Vec<String>) {
    let schema = without_null(schema);
    match value {
        Value::Array(items) => {
            for (index, item) in items.iter().enumerate() {
                collect(&schema["items"], item, &format!("{path}[{index}]"), found);
            }
        }
        Value::Object(fields) => {
            for (name, field) in fields.iter().filter(|(_, field)| !field.is_null()) {
                let path = format!("{path}.{name}");
                match schema["properties"].as_object().map(|known| known.get(name)) {
                    None => collect(&schema["additionalProperties"], field, &path, found),
                    Some(Some(known)) => collect(known, field, &path, found),
                    Some(None) => found.push(path),
                }
            }
        }
        _ => {}
    }
}
