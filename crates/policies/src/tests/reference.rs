//! Writes each policy's reference page. `UPDATE_EXPECT=1 cargo test -p ursa-policies` refreshes them.

use std::{collections::BTreeMap, fmt::Write, fs};

use schemars::SchemaGenerator;
use serde_json::Value;
use ursa_model::Kind;

use crate::fixture::{read, refusal};

const SOURCES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/src");
const PAGES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/reference/policies");

/// The text of each folder's example, by its kind. Reading it fails for a kind that is not registered.
fn examples() -> BTreeMap<Kind, String> {
    let folders = fs::read_dir(SOURCES).unwrap().map(Result::unwrap);
    let policies = folders.filter(|folder| folder.file_name().to_string_lossy().starts_with("mesh_"));
    let texts = policies.map(|folder| fs::read_to_string(folder.path().join("example.yaml")).expect("an example.yaml"));
    texts.map(|text| (read(&text)[0].key.kind, text)).collect()
}

#[test]
fn the_reference_pages_are_current() {
    let examples = examples();
    let mut index =
        "# Policy reference\n\n<!-- Generated from crates/policies. -->\n\n| Policy | |\n|---|---|\n".to_owned();
    for kind in crate::kinds() {
        let mut generator = SchemaGenerator::default();
        let schema = (kind.codec.spec_schema)(&mut generator).to_value();
        let summary = description(&schema);
        let mut table = Table { types: generator.take_definitions(false).into(), ..Table::default() };
        table.has_matches = !refusal(kind.name, "{unknown: 1, rules: [{matches: []}]}").contains("not a field of this");
        table.fields(&schema, "spec");
        let page = format!(
            "# {kind}\n\n<!-- Generated from crates/policies. -->\n\n{summary}\n\n```yaml\n{}```\n\n\
             Its REST path is `/meshes/MESH/{}`. [Policies](../../policies.md) explains `targetRef` and how entries \
             combine.\n{}",
            examples[&kind],
            kind.plural,
            table.sections.concat()
        );
        let file = format!("{}.md", kind.name.to_lowercase());
        expect_test::expect_file![format!("{PAGES}/{file}")].assert_eq(&page);
        writeln!(index, "| [{kind}]({file}) | {summary} |").unwrap();
    }
    expect_test::expect_file![format!("{PAGES}/README.md")].assert_eq(&index);
}

/// A section for each record, under the path where it first appears.
#[derive(Default)]
struct Table {
    types: Value,
    /// All policies share one type of rule, but only some take its `matches`.
    has_matches: bool,
    paths: BTreeMap<String, String>,
    sections: Vec<String>,
}

impl Table {
    fn fields(&mut self, record: &Value, path: &str) {
        let position = self.sections.len();
        self.sections.push(String::new());
        let summary = Some(description(record)).filter(|text| !text.is_empty() && path != "spec");
        let summary = summary.map(|text| text + "\n\n").unwrap_or_default();
        let mut section = format!("\n## `{path}`\n\n{summary}| Field | Type | Meaning |\n|---|---|---|\n");
        // `to` comes before `from` and `rules`, and so gets the sections that they share.
        let mut fields: Vec<_> = record["properties"].as_object().into_iter().flatten().collect();
        fields.retain(|(name, _)| self.has_matches || (path, name.as_str()) != ("spec.rules[]", "matches"));
        fields.sort_by_key(|(name, _)| {
            ["targetRef", "type", "to", "rules"].iter().position(|first| first == name).unwrap_or(9)
        });
        for (name, field) in fields {
            let shown = self.type_of(field, &format!("{path}.{name}"));
            let required = record["required"].as_array().is_some_and(|names| names.contains(&name.as_str().into()));
            let default = field.get("default").filter(|value| !value.is_object() && !value.is_array() && *value != "");
            let note = if required {
                ", required".into()
            } else {
                default.map(|value| format!(", by default `{value}`")).unwrap_or_default()
            };
            writeln!(section, "| `{name}` | {shown}{} | {} |", note.replace('"', ""), description(field)).unwrap();
        }
        self.sections[position] = section;
    }

    fn type_of(&mut self, schema: &Value, path: &str) -> String {
        if let Some(first) = schema["anyOf"].get(0) {
            return self.type_of(first, path);
        }
        if let Some(name) = schema["$ref"].as_str().and_then(|link| link.rsplit('/').next()) {
            let definition = self.types[name].clone();
            if name == "TargetRef" {
                return "[reference](../../policies.md#references)".into();
            } else if definition["properties"].is_null() {
                return self.type_of(&definition, path);
            } else if !self.paths.contains_key(name) {
                self.paths.insert(name.into(), path.into());
                self.fields(&definition, path);
            }
            return format!("[object](#{})", self.paths[name].to_lowercase().replace(['.', '[', ']'], ""));
        }
        let choices = choices(schema);
        match schema["type"].get(0).unwrap_or(&schema["type"]).as_str() {
            _ if !choices.is_empty() => choices.join(" or "),
            _ if schema["format"] == "go-duration" => "duration".into(),
            _ if schema["x-kubernetes-int-or-string"] == true => "number".into(),
            Some("array") => format!("list of {}", self.type_of(&schema["items"], &format!("{path}[]"))),
            Some("object") if schema["additionalProperties"].is_object() => "map of strings".into(),
            Some("object") => "`{}`".into(),
            name => name.unwrap_or("any").into(),
        }
    }
}

fn choices(schema: &Value) -> Vec<String> {
    let listed = schema["enum"].as_array().into_iter().flatten().chain(schema.get("const"));
    let meaning = Some(description(schema)).filter(|text| schema["const"].is_string() && !text.is_empty());
    let meaning = meaning.map(|text| format!(" ({})", text.trim_end_matches('.'))).unwrap_or_default();
    let listed = listed.map(|choice| format!("`{}`{meaning}", choice.to_string().replace('"', "")));
    listed.chain(schema["oneOf"].as_array().into_iter().flatten().flat_map(choices)).collect()
}

fn description(schema: &Value) -> String {
    schema["description"].as_str().unwrap_or_default().replace('\n', " ").replace('|', "\\|")
}
