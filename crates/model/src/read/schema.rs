//! Checks JSON against the schema that a spec derives.
//!
//! What is wrong is reported and then taken out or replaced, so that the rest can still be validated.

use schemars::{JsonSchema, Schema, SchemaGenerator, generate::SchemaSettings};
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use crate::{Blob, Check, Duration, Encoding, Object, Timestamp, syntax};

/// A schema with nothing left to look up.
pub fn generate(schema: fn(&mut SchemaGenerator) -> Schema) -> Value {
    schema(&mut SchemaSettings::draft2020_12().with(|settings| settings.inline_subschemas = true).into_generator())
        .into()
}

/// Strictly reads the `conf` of a protobuf kind, whose type depends on a field beside it.
pub(crate) fn decode_part<T: JsonSchema + DeserializeOwned>(part: Option<&Object>, check: &mut Check<'_>) -> Option<T> {
    let (mut value, mut walker) = (Value::Object(part.cloned().unwrap_or_default()), Walker::new(Encoding::Protobuf));
    walker.value(&generate(T::json_schema), &mut value, check);
    serde_json::from_value(value).ok().filter(|_| walker.spoiled.is_empty())
}

pub(super) struct Walker {
    encoding: Encoding,
    /// Paths whose value is no longer the author's, so that a validator's word on them would mislead.
    spoiled: Vec<String>,
    pub envelope: &'static [&'static str],
}

impl Walker {
    pub fn new(encoding: Encoding) -> Self {
        Self { encoding, spoiled: Vec::new(), envelope: &[] }
    }

    /// Whether a finding at `path` may stem from a fault that is already reported.
    pub fn explains(&self, path: &str) -> bool {
        let holds = |outer: &str, inner: &str| {
            inner.strip_prefix(outer).is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '[']))
        };
        self.spoiled.iter().any(|spoiled| holds(spoiled, path) || holds(path, spoiled))
    }

    /// Returns false if `value` was unusable, and has been replaced.
    pub fn value(&mut self, schema: &Value, value: &mut Value, check: &mut Check<'_>) -> bool {
        let schema = without_null(schema);
        self.coerce(schema, value);
        if let Err(reason) = fits(schema, value) {
            check.error(reason);
            self.spoil(check);
            *value = placeholder(schema);
            return false;
        }
        match value {
            Value::Object(fields) if schema["additionalProperties"].is_object() || is_free(schema) => {
                self.map(&schema["additionalProperties"], fields, check);
            }
            Value::Object(fields) => self.record(schema, fields, check),
            Value::Array(items) => {
                for (index, item) in items.iter_mut().enumerate() {
                    self.value(&schema["items"], item, &mut check.index(index));
                }
            }
            _ => {}
        }
        true
    }

    fn spoil(&mut self, check: &Check<'_>) {
        // Bounds the work of `explains` on input that is wrong throughout.
        if self.spoiled.len() < 1000 {
            self.spoiled.push(check.path().to_owned());
        }
    }

    fn map(&mut self, schema: &Value, fields: &mut Object, check: &mut Check<'_>) {
        for (key, value) in fields {
            check.key(key).require(!key.contains('\0'), "a key must not hold a NUL character");
            self.value(schema, value, &mut check.key(key));
        }
    }

    fn record(&mut self, schema: &Value, fields: &mut Object, check: &mut Check<'_>) {
        let none = Map::new();
        let known = schema["properties"].as_object().unwrap_or(&none);
        let envelope = std::mem::take(&mut self.envelope);
        let mut misspelt = Vec::new();
        for (key, mut value) in std::mem::take(fields) {
            // Protobuf's JSON takes a field under its snake-case name too.
            let snake = self.encoding == Encoding::Protobuf && !known.contains_key(&key);
            let name = if snake { camel_case(&key) } else { key.clone() };
            let mut field = check.field(&key);
            match known.get(&name) {
                None => {
                    let names = known.keys().map(String::as_str).chain(envelope.iter().copied());
                    let meant = syntax::nearest(&key, names.clone());
                    field.error(unknown_field(meant, names));
                    self.spoil(&check.field(meant.unwrap_or(&key)));
                    misspelt.extend(meant);
                }
                Some(_) if value.is_null() => {}
                Some(_) if fields.contains_key(&name) => field.error(format!("is the same field as {name}; keep one")),
                Some(property) => {
                    if self.value(property, &mut value, &mut field) {
                        fields.insert(name, value);
                    } else {
                        misspelt.extend(known.get_key_value(&name).map(|(name, _)| name.as_str()));
                    }
                }
            }
        }
        for name in required(schema) {
            if !fields.contains_key(name) {
                check.field(name).require(misspelt.contains(&name), "is required");
                // The fields beside it may depend on it, as they do on a `kind`.
                self.spoil(check);
                fields.insert(name.into(), placeholder(&schema["properties"][name]));
            }
        }
    }

    /// Takes the other spellings that files written for Kuma may use.
    fn coerce(&self, schema: &Value, value: &mut Value) {
        let protobuf = self.encoding == Encoding::Protobuf;
        let coerced = match (&*value, types(schema).as_slice()) {
            (Value::String(text), ["boolean"]) => match text.to_ascii_lowercase().as_str() {
                "yes" | "on" => Some(true.into()),
                "no" | "off" => Some(false.into()),
                _ => None,
            },
            (Value::String(text), ["integer" | "number"]) if protobuf => text.parse().ok().map(Value::Number),
            (Value::Number(number), ["integer" | "number", ..]) if number.is_f64() => {
                number.as_f64().filter(|number| number.fract() == 0.0 && number.abs() < 1e15).map(|n| (n as i64).into())
            }
            _ => None,
        };
        if let Some(coerced) = coerced {
            *value = coerced;
        }
    }
}

fn unknown_field<'a>(meant: Option<&str>, known: impl Iterator<Item = &'a str>) -> String {
    match (meant, known.collect::<Vec<_>>().as_slice()) {
        (Some(meant), _) => format!("unknown field; did you mean {meant}?"),
        (None, []) => "unknown field; nothing goes here".into(),
        (None, known) => format!("unknown field; the fields here are: {}", known.join(", ")),
    }
}

fn camel_case(snake: &str) -> String {
    let mut words = snake.split('_');
    let first = words.next().unwrap_or_default().to_owned();
    words.fold(first, |mut name, word| {
        let mut letters = word.chars();
        name.push(letters.next().map_or('_', |letter| letter.to_ascii_uppercase()));
        name + letters.as_str()
    })
}

/// The schema of `T`, given that of `Option<T>`.
pub(super) fn without_null(schema: &Value) -> &Value {
    let mut options = schema["anyOf"].as_array().into_iter().flatten();
    options.find(|option| option["type"] != "null").unwrap_or(schema)
}

fn types(schema: &Value) -> Vec<&str> {
    let listed = schema["type"].as_array().map_or(std::slice::from_ref(&schema["type"]), Vec::as_slice);
    listed.iter().filter_map(Value::as_str).filter(|name| *name != "null").collect()
}

/// Whether an object may hold anything.
fn is_free(schema: &Value) -> bool {
    schema["type"].is_null() || schema["additionalProperties"] == true
}

fn required(schema: &Value) -> impl Iterator<Item = &str> {
    schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str)
}

/// The only values allowed, if there is such a list.
fn choices(schema: &Value) -> Vec<&Value> {
    let listed = schema["enum"].as_array().into_iter().flatten().chain(schema.get("const"));
    let described = schema["oneOf"].as_array().into_iter().flatten().flat_map(choices);
    listed.chain(described).filter(|choice| !choice.is_null()).collect()
}

fn placeholder(schema: &Value) -> Value {
    let schema = without_null(schema);
    if let Some(first) = choices(schema).first() {
        return (*first).clone();
    }
    match types(schema).first().copied() {
        Some("object") => required(schema).map(|name| (name, placeholder(&schema["properties"][name]))).collect(),
        Some("array") => Value::Array(Vec::new()),
        Some("string") if schema["format"] == "go-duration" => "0s".into(),
        Some("string") => "".into(),
        Some("boolean") => false.into(),
        _ => 0.into(),
    }
}

/// Checks a value itself, not what is inside it. Reasons never quote text that could be a key.
fn fits(schema: &Value, value: &Value) -> Result<(), String> {
    let choices = choices(schema);
    if !choices.is_empty() {
        return if choices.contains(&value) { Ok(()) } else { Err(not_a_choice(&choices, value)) };
    }
    let types = types(schema);
    let allows = |name| types.is_empty() || types.contains(&name);
    match value {
        Value::Null if types.is_empty() => Ok(()),
        Value::Bool(_) if allows("boolean") => Ok(()),
        Value::Object(_) if allows("object") => Ok(()),
        Value::Array(items) if allows("array") => within(schema, items.len(), "minItems", "maxItems", "entries"),
        Value::String(text) if allows("string") => fits_text(schema, text),
        Value::Number(_) if allows("number") => Ok(()),
        Value::Number(number) if allows("integer") && !number.is_f64() => fits_integer(schema, number.as_i128()),
        _ => Err(wrong_type(schema, &types, value)),
    }
}

fn not_a_choice(choices: &[&Value], value: &Value) -> String {
    let names: Vec<String> =
        choices.iter().map(|choice| choice.as_str().map_or(choice.to_string(), Into::into)).collect();
    match value.as_str().and_then(|text| syntax::nearest(text, names.iter().map(String::as_str))) {
        Some(meant) if value != meant => format!("must be one of: {}; did you mean {meant}?", names.join(", ")),
        _ => format!("must be one of: {}", names.join(", ")),
    }
}

fn wrong_type(schema: &Value, types: &[&str], value: &Value) -> String {
    let wanted = match types {
        _ if schema["format"] == "go-duration" => return "must be a duration with a unit, such as 5s or 1h30m".into(),
        ["string"] if value.is_number() || value.is_boolean() => return "must be text; put it in quotes".into(),
        ["integer", "string"] if value.is_number() => return "must be a whole number; put a fraction in quotes".into(),
        ["object"] => "a mapping",
        ["array"] => "a list",
        ["string"] => "text",
        ["boolean"] => "true or false",
        ["integer"] => "a whole number",
        _ => "a number",
    };
    let found = match value {
        Value::Null => "empty",
        Value::Bool(_) => "a boolean",
        Value::Number(number) if number.is_f64() => "a fraction",
        Value::Number(_) => "a number",
        Value::String(_) => "text",
        Value::Array(_) => "a list",
        Value::Object(_) => "a mapping",
    };
    format!("must be {wanted}, not {found}")
}

fn within(schema: &Value, count: usize, least: &str, most: &str, unit: &str) -> Result<(), String> {
    match (schema[least].as_u64(), schema[most].as_u64()) {
        (Some(1), _) if count == 0 => Err("must not be empty".into()),
        (Some(least), _) if (count as u64) < least => Err(format!("must have at least {least} {unit}")),
        (_, Some(most)) if count as u64 > most => Err(format!("must have at most {most} {unit}")),
        _ => Ok(()),
    }
}

fn fits_text(schema: &Value, text: &str) -> Result<(), String> {
    within(schema, text.len(), "minLength", "maxLength", "characters")?;
    let fault = match schema["format"].as_str().unwrap_or_default() {
        _ if text.contains('\0') => "must not hold a NUL character",
        "go-duration" => return text.parse::<Duration>().map(drop).map_err(|error| error.to_string()),
        "byte" if Blob::from_base64(text).is_none() => "must be base64",
        "date-time" if text.parse::<Timestamp>().is_err() => "must be a time such as 2030-01-31T12:00:00Z",
        "uint64" if text.parse::<u64>().is_err() => "must be a whole number",
        "header-name" if !syntax::is_header_name(text) => "must be an HTTP header name in lower case",
        "hostname" if !syntax::is_subdomain(text) || syntax::is_ip(text) => "must be a host name in lower case",
        _ => return Ok(()),
    };
    Err(fault.into())
}

fn fits_integer(schema: &Value, number: Option<i128>) -> Result<(), String> {
    let (least, most): (i64, i64) = match schema["format"].as_str() {
        Some("uint32") => (0, u32::MAX.into()),
        Some("int32") => (i32::MIN.into(), i32::MAX.into()),
        Some("uint64") => (0, i64::MAX),
        _ => (i64::MIN, i64::MAX),
    };
    let (least, most) = (schema["minimum"].as_i64().unwrap_or(least), schema["maximum"].as_i64().unwrap_or(most));
    let fits = number.is_some_and(|number| (least.into()..=most.into()).contains(&number));
    if fits { Ok(()) } else { Err(format!("must be from {least} to {most}")) }
}
