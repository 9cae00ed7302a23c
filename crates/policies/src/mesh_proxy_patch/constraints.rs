//! Finds where a message breaks the limits that Envoy's schema puts on values, beyond their types.

use std::{collections::HashMap, fmt, sync::LazyLock};

use prost::{Message, Name};
use prost_reflect::{DynamicMessage, FieldDescriptor, Kind, MessageDescriptor};
use serde_json::Value;
use ursa_envoy::json::{self, descriptor};

use super::rules;

/// The rules of each field that has any, and `true` for each required oneof, by full name.
static RULES: LazyLock<HashMap<String, Value>> = LazyLock::new(|| {
    let mut all = HashMap::new();
    let Ok(any) = descriptor("google.protobuf.Any") else { return all };
    for schema in any.parent_pool().all_messages() {
        all.extend(schema.fields().filter_map(|it| option(it.full_name(), &it.options(), "validate.rules")));
        all.extend(schema.oneofs().filter_map(|it| option(it.full_name(), &it.options(), "validate.required")));
    }
    all
});

pub(super) struct Breach {
    /// The full name of the field or oneof in Envoy's schema.
    pub field: String,
    /// Whether it was left out, rather than given a bad value.
    pub is_omission: bool,
    path: String,
    fault: String,
}

impl Breach {
    /// Paths are not compared, as they shift when a list grows.
    pub fn is_among(&self, others: &[Self]) -> bool {
        others.iter().any(|other| other.field == self.field && other.fault == self.fault)
    }
}

impl fmt::Display for Breach {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.path, self.fault)
    }
}

/// A message that is not `whole` is merged into another, so only the items of its lists and maps must be complete.
pub(super) fn breaches<M: Message + Name>(message: &M, whole: bool) -> Vec<Breach> {
    let mut walk = Walk(Vec::new());
    if let (Ok(schema), Ok(value)) = (descriptor(&M::full_name()), json::to_value(message)) {
        walk.message(&schema, &value, "", whole);
    }
    walk.0
}

struct Walk(Vec<Breach>);

impl Walk {
    fn message(&mut self, schema: &MessageDescriptor, value: &Value, path: &str, whole: bool) {
        if schema.package_name() == "google.protobuf" {
            let packed =
                value["@type"].as_str().filter(|_| schema.name() == "Any").and_then(|url| descriptor(url).ok());
            if let Some(inner) = packed.filter(|inner| inner.name() != "Any") {
                self.message(&inner, value, path, whole);
            }
            return;
        }
        for group in schema.oneofs().filter(|group| whole && *rules_of(group.full_name()) == true) {
            if group.fields().all(|field| value.get(field.json_name()).is_none()) {
                let names: Vec<_> = group.fields().map(|field| field.json_name().to_owned()).collect();
                let (path, fault) = (format!("{path}{}", names.join(" or ")), "one of these is required".into());
                self.0.push(Breach { field: group.full_name().into(), is_omission: true, path, fault });
            }
        }
        for field in schema.fields() {
            let place = || format!("{path}{}", field.json_name());
            match value.get(field.json_name()) {
                Some(given) => self.field(&field, given, &place(), whole),
                None if whole && rules::demand_presence(&field, rules_of(field.full_name())) => {
                    let (field, fault) = (field.full_name().into(), "is required".into());
                    self.0.push(Breach { field, is_omission: true, path: place(), fault });
                }
                None => {}
            }
        }
    }

    fn field(&mut self, field: &FieldDescriptor, given: &Value, path: &str, whole: bool) {
        let rules = rules_of(field.full_name());
        match (field.kind(), given) {
            (Kind::Message(entry), Value::Object(entries)) if field.is_map() => {
                self.note(field, path, rules::count_fault(&rules["map"], entries.len(), whole));
                for (key, each) in entries {
                    let path = format!("{path}[{key:?}]");
                    self.note(field, &path, rules::fault(&Kind::String, &rules["map"]["keys"], &key.as_str().into()));
                    self.value(
                        field,
                        &entry.map_entry_value_field().kind(),
                        &rules["map"]["values"],
                        each,
                        &path,
                        true,
                    );
                }
            }
            (kind, Value::Array(items)) if field.is_list() => {
                self.note(field, path, rules::count_fault(&rules["repeated"], items.len(), whole));
                for (index, each) in items.iter().enumerate() {
                    self.value(field, &kind, &rules["repeated"]["items"], each, &format!("{path}[{index}]"), true);
                }
            }
            (kind, _) => self.value(field, &kind, rules, given, path, whole),
        }
    }

    fn value(&mut self, field: &FieldDescriptor, kind: &Kind, rules: &Value, given: &Value, path: &str, whole: bool) {
        self.note(field, path, rules::fault(kind, rules, given));
        if let Some(inner) = kind.as_message().filter(|_| given.is_object() && rules["message"]["skip"] != true) {
            self.message(inner, given, &format!("{path}."), whole);
        }
    }

    fn note(&mut self, field: &FieldDescriptor, path: &str, fault: Option<String>) {
        let breach = |fault| Breach { field: field.full_name().into(), is_omission: false, path: path.into(), fault };
        self.0.extend(fault.map(breach));
    }
}

fn rules_of(full_name: &str) -> &'static Value {
    RULES.get(full_name).unwrap_or(&Value::Null)
}

/// One of the options that protoc-gen-validate defines, as JSON, under the name of its `owner`.
fn option(owner: &str, options: &DynamicMessage, name: &str) -> Option<(String, Value)> {
    let value = match options.extensions().find(|(extension, _)| extension.full_name() == name)?.1 {
        prost_reflect::Value::Message(rules) => serde_json::to_value(rules).ok()?,
        other => other.as_bool()?.into(),
    };
    Some((owner.into(), value))
}
