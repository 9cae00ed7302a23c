//! Writes the chart's schema and reference page from its `values.yaml`. `UPDATE_EXPECT=1 cargo test -p ursa` refreshes them.

use std::fmt::Write;

use serde_json::{Value, json};

const VALUES: &str = include_str!("../../../deploy/helm/ursa/values.yaml");
const NAMED_SCHEMAS: &str = include_str!("../../../deploy/helm/ursa/schemas.yaml");

const INTRODUCTION: &str = "\
# Values of the Helm chart

<!-- Generated from deploy/helm/ursa/values.yaml. -->

[Installing on Kubernetes](../kubernetes.md) shows them in use. An unknown or malformed value stops the installation,
and is named. Of a value that is a map, give only the keys to change.

| Value | Default | Meaning |
|---|---|---|
";

/// A key that has a comment.
pub struct Entry {
    pub path: Vec<&'static str>,
    pub default: Value,
    doc: &'static str,
    schema: Value,
}

pub fn entries() -> Vec<Entry> {
    let [defaults, named] = [VALUES, NAMED_SCHEMAS].map(|text| serde_saphyr::from_str::<Value>(text).unwrap());
    let (mut entries, mut path, mut doc, mut extra) = (Vec::<Entry>::new(), Vec::new(), None, json!({}));
    for line in VALUES.lines().filter(|line| !line.is_empty() && !line.starts_with("##")) {
        let (text, depth) = (line.trim_start(), (line.len() - line.trim_start().len()) / 2);
        if let Some(schema) = text.strip_prefix("# @schema ") {
            extra = named.get(schema).cloned().unwrap_or_else(|| serde_saphyr::from_str(schema).unwrap());
        } else if let Some(comment) = text.strip_prefix("# ") {
            doc = Some(comment);
        } else {
            let (key, rest) = text.split_once(':').unwrap();
            path.truncate(depth);
            path.push(key);
            if let Some(doc) = doc.take() {
                let default = path.iter().fold(&defaults, |node, key| &node[key]).clone();
                let schema = schema_of(&default, std::mem::replace(&mut extra, json!({})), doc);
                entries.push(Entry { path: path.clone(), default, doc, schema });
            } else {
                let is_part_of_a_value = entries.last().is_some_and(|last| path.starts_with(&last.path));
                assert!(is_part_of_a_value || rest.is_empty(), "{} has no comment", path.join("."));
            }
        }
    }
    entries
}

/// Any value may be null, which is how Kuma's chart leaves one unset.
fn schema_of(default: &Value, mut schema: Value, doc: &str) -> Value {
    if let Some(Value::Array(choices)) = schema.get_mut("enum") {
        choices.push(Value::Null);
    } else {
        let own = match default {
            Value::Bool(_) => "boolean",
            Value::Number(_) => "integer",
            Value::Array(_) => "array",
            Value::Object(_) => "object",
            Value::String(_) | Value::Null => "string",
        };
        let given = schema["type"].as_array().cloned().unwrap_or_else(|| vec![own.into()]);
        schema["type"] = given.into_iter().chain(["null".into()]).collect();
    }
    schema["description"] = doc.into();
    schema
}

pub fn schema() -> Value {
    let mut root = json!({"$schema": "http://json-schema.org/draft-07/schema#"});
    for entry in entries() {
        let mut node = &mut root;
        for key in entry.path {
            (node["type"], node["additionalProperties"]) = ("object".into(), false.into());
            node = &mut node["properties"][key];
        }
        *node = entry.schema;
    }
    // Helm shares this section with a parent chart and its other children.
    root["properties"]["global"]["additionalProperties"] = true.into();
    root["properties"]["global"]["properties"]["image"]["additionalProperties"] = true.into();
    root
}

#[test]
fn the_charts_schema_is_current() {
    expect_test::expect_file!["../../../deploy/helm/ursa/values.schema.json"].assert_eq(&format!("{:#}\n", schema()));
}

#[test]
fn the_charts_reference_page_is_current() {
    let mut page = INTRODUCTION.to_owned();
    for Entry { path, default, doc, schema } in entries() {
        let quoted =
            |value: &Value| format!("`{}`", value.to_string().replace('"', "").replace(',', ", ").replace(':', ": "));
        let is_unset = |value: &Value| [Value::Null, json!(""), json!([]), json!({})].contains(value);
        let choices = schema["enum"].as_array().into_iter().flatten().filter(|choice| !is_unset(choice));
        let choices: Vec<String> = choices.map(quoted).collect();
        let choices = if choices.len() < 2 { String::new() } else { format!(" One of {}.", choices.join(", ")) };
        let default = if is_unset(&default) { String::new() } else { quoted(&default) };
        writeln!(page, "| `{}` | {default} | {doc}{choices} |", path.join(".")).unwrap();
    }
    expect_test::expect_file!["../../../docs/reference/helm-values.md"].assert_eq(&page);
}

#[test]
fn the_chart_has_the_programs_version() {
    let chart: Value = serde_saphyr::from_str(include_str!("../../../deploy/helm/ursa/Chart.yaml")).unwrap();
    assert_eq!([&chart["version"], &chart["appVersion"]], [env!("CARGO_PKG_VERSION"); 2]);
}
