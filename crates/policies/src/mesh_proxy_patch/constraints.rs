//! The limits that Envoy's schema puts on values, beyond their types: required fields, lengths and ranges.

use prost_reflect::{DynamicMessage, FieldDescriptor, Kind, MessageDescriptor};
use serde_json::Value;
use ursa_envoy::json::descriptor;

pub(super) struct Breach {
    pub reason: String,
    /// Whether it lies inside a `typedConfig`.
    pub in_extension: bool,
}

/// `value` is the JSON that protobuf writes for the message. Only a `whole` one must have its required fields.
pub(super) fn breaches(schema: &MessageDescriptor, value: &Value, whole: bool) -> Vec<Breach> {
    let mut walk = Walk { whole, found: Vec::new() };
    walk.message(schema, value, "", false);
    walk.found
}

struct Walk {
    whole: bool,
    found: Vec<Breach>,
}

impl Walk {
    fn message(&mut self, schema: &MessageDescriptor, value: &Value, path: &str, in_extension: bool) {
        if schema.package_name() == "google.protobuf" {
            let packed =
                value["@type"].as_str().filter(|_| schema.name() == "Any").and_then(|url| descriptor(url).ok());
            if let Some(inner) = packed.filter(|inner| inner.name() != "Any") {
                self.message(&inner, value, path, true);
            }
            return;
        }
        for group in schema
            .oneofs()
            .filter(|group| self.whole && option(&group.options(), "validate.required") == true)
            .collect::<Vec<_>>()
        {
            let names: Vec<_> = group.fields().map(|field| field.json_name().to_owned()).collect();
            if names.iter().all(|name| value[name].is_null()) {
                let reason = format!("{path}{}: one of these is required", names.join(" or "));
                self.found.push(Breach { reason, in_extension });
            }
        }
        for field in schema.fields() {
            let (name, given) = (field.json_name(), &value[field.json_name()]);
            if given.is_null() && !self.whole {
                continue;
            }
            let rules = option(&field.options(), "validate.rules");
            let faults = rules.as_object().into_iter().flatten().filter_map(|(_, rules)| fault(&field, rules, given));
            self.found.extend(faults.map(|fault| Breach { reason: format!("{path}{name}: {fault}"), in_extension }));
            match (field.kind(), given) {
                (Kind::Message(inner), Value::Array(items)) => {
                    for (index, item) in items.iter().enumerate() {
                        self.message(&inner, item, &format!("{path}{name}[{index}]."), in_extension);
                    }
                }
                (Kind::Message(inner), Value::Object(_)) if !field.is_map() => {
                    self.message(&inner, given, &format!("{path}{name}."), in_extension);
                }
                _ => {}
            }
        }
    }
}

/// One of the options that protoc-gen-validate defines, as JSON.
fn option(options: &DynamicMessage, name: &str) -> Value {
    match options.extensions().find(|(extension, _)| extension.full_name() == name) {
        Some((_, prost_reflect::Value::Message(rules))) => serde_json::to_value(rules).unwrap_or_default(),
        Some((_, prost_reflect::Value::Bool(flag))) => (*flag).into(),
        _ => Value::Null,
    }
}

fn fault(field: &FieldDescriptor, rules: &Value, given: &Value) -> Option<String> {
    // A plain scalar or list that is left out is empty or zero, and is judged as that.
    if given.is_null() && (field.supports_presence() || rules["ignoreEmpty"] == true) {
        return (rules["required"] == true).then(|| "is required".into());
    }
    let length = given.as_str().map(str::len).or(given.as_array().map(Vec::len)).unwrap_or(0) as f64;
    let mut least = ["minLen", "minBytes", "minItems"].iter().filter_map(|rule| number(&rules[rule]));
    if let Some(least) = least.find(|least| length < *least && !field.is_map()) {
        return Some(if length == 0.0 {
            "is required".into()
        } else {
            format!("must have a length of at least {least}")
        });
    }
    let amount = if given.is_null() { 0.0 } else { number(given)? };
    [("gt", "above"), ("gte", "at least"), ("lt", "below"), ("lte", "at most")].into_iter().find_map(|(rule, words)| {
        let limit = number(&rules[rule])?;
        let holds = match rule {
            "gt" => amount > limit,
            "gte" => amount >= limit,
            "lt" => amount < limit,
            _ => amount <= limit,
        };
        (!holds).then(|| format!("must be {words} {}", rules[rule].to_string().trim_matches('"')))
    })
}

/// Protobuf's JSON writes durations and 64-bit numbers as text.
fn number(value: &Value) -> Option<f64> {
    value.as_f64().or_else(|| value.as_str()?.trim_end_matches('s').parse().ok())
}
