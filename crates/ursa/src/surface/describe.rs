//! Reduces each part of the surface to subjects and facts. Wording, order and Rust's names are left out.

use clap::Command;
use prost_reflect::{DescriptorPool, Kind};
use serde_json::Value;

use super::{REQUIRED, Surface};

const NO_FACTS: [&str; 0] = [];

pub fn commands(programs: impl IntoIterator<Item = Command>) -> Surface {
    let mut surface = Surface::default();
    let mut pending: Vec<_> = programs.into_iter().map(|program| (program.get_name().to_owned(), program)).collect();
    while let Some((path, command)) = pending.pop() {
        surface.add(&path, command.get_all_aliases().map(|alias| format!("alias={alias}")));
        let mut positions = 1..;
        for argument in command.get_arguments() {
            let name = argument.get_long().map(|long| format!("--{long}"));
            let name = name.or(argument.get_short().map(|short| format!("-{short}")));
            let subject = format!("{path} {}", name.unwrap_or_else(|| format!("<{}>", positions.next().unwrap())));
            surface.add(&subject, [if argument.get_action().takes_values() { "value" } else { "switch" }]);
            surface.add(&subject, argument.get_short().map(|short| format!("-{short}")));
            surface.add(&subject, argument.get_all_aliases().into_iter().flatten().map(|alias| format!("--{alias}")));
            surface.add(&subject, argument.get_env().map(|name| format!("${}", name.display())));
            surface.add(&subject, argument.get_default_values().iter().map(|it| format!("default={}", it.display())));
            surface.add(&subject, argument.get_possible_values().iter().map(|it| format!("={}", it.get_name())));
            surface.add(&subject, argument.is_required_set().then_some(REQUIRED));
        }
        let visible = command.get_subcommands().filter(|each| !each.is_hide_set());
        pending.extend(visible.map(|each| (format!("{path} {}", each.get_name()), each.clone())));
    }
    surface
}

pub fn metrics() -> Surface {
    let mut surface = Surface::default();
    for metric in ursa_observe::metrics::descriptions() {
        surface.add(metric.name, [metric.kind].into_iter().chain(metric.label.map(|label| format!("by={label}"))));
    }
    surface
}

pub fn settings() -> Surface {
    let mut surface = Surface::default();
    for entry in crate::settings::ENTRIES {
        let subject = format!("ursa-cp {}", entry.path);
        surface.add(&subject, [format!("$URSA_{}", entry.variable()), format!("default={}", entry.default)]);
        surface.add(&subject, (entry.choices)().iter().map(|choice| format!("={choice}")));
    }
    for path in crate::settings::NEEDLESS {
        surface.add(format!("ursa-cp {path}"), NO_FACTS);
    }
    for (owner, table) in
        [("ursa-dp", ursa_sidecar::SETTINGS), ("transparent-proxy", ursa_sidecar::transparent::SETTINGS)]
    {
        for setting in table {
            let facts = [format!("$URSA_{}", setting.variable), format!("default={}", setting.default)];
            surface.add(format!("{owner} {}", setting.path), facts);
        }
    }
    surface
}

pub fn helm_values() -> Surface {
    let mut surface = schemas(&crate::helm_values::schema()["properties"]);
    for entry in crate::helm_values::entries().iter().filter(|entry| !entry.default.is_null()) {
        let is_whole = !entry.default.is_object() && !entry.default.is_array();
        surface.add(entry.path.join("."), is_whole.then(|| format!("default={}", word(&entry.default))));
    }
    surface
}

/// The fields of a spec are left to [`schemas`], unless its kind exists only on Kubernetes.
pub fn definitions(definitions: &[Value]) -> Surface {
    let mut surface = Surface::default();
    for definition in definitions {
        let (name, spec) = (word(&definition["metadata"]["name"]), &definition["spec"]);
        let (names, kind) = (&spec["names"], word(&spec["names"]["kind"]));
        surface.add(&name, [format!("kind={kind}"), word(&spec["scope"])]);
        surface.add(&name, items(&names["shortNames"]).map(|short| format!("short={}", word(short))));
        surface.add(&name, items(&names["categories"]).map(|category| format!("category={}", word(category))));
        for version in items(&spec["versions"]) {
            let (subject, root) = (format!("{name}/{}", word(&version["name"])), &version["schema"]["openAPIV3Schema"]);
            surface.add(&subject, entries(&root["properties"]).map(|(field, _)| format!(".{field}")));
            let columns = items(&version["additionalPrinterColumns"]);
            surface.add(&subject, columns.map(|column| format!("column={}", word(&column["name"]))));
            if crate::registry().by_name(&kind).is_none() {
                schema(&mut surface, &format!("{subject}.spec"), &root["properties"]["spec"]);
            }
        }
    }
    surface
}

pub fn protos(descriptor_sets: &[&[u8]]) -> Surface {
    let mut surface = Surface::default();
    let is_own = |name: &str| !name.starts_with("google.protobuf.");
    for pool in descriptor_sets.iter().map(|set| DescriptorPool::decode(*set).unwrap()) {
        for message in pool.all_messages().filter(|message| is_own(message.full_name())) {
            surface.add(message.full_name(), NO_FACTS);
            for field in message.fields() {
                let of = match field.kind() {
                    Kind::Message(message) => message.full_name().to_owned(),
                    Kind::Enum(choice) => choice.full_name().to_owned(),
                    scalar => format!("{scalar:?}"),
                };
                let of = if field.is_list() { format!("[{of}]") } else { of };
                surface.add(
                    field.full_name(),
                    [format!("#{}", field.number()), of, format!("json={}", field.json_name())],
                );
            }
        }
        for choice in pool.all_enums().filter(|choice| is_own(choice.full_name())) {
            surface
                .add(choice.full_name(), choice.values().map(|value| format!("{}={}", value.name(), value.number())));
        }
        for method in pool.services().flat_map(|service| service.methods().collect::<Vec<_>>()) {
            let stream = |streams| if streams { "stream:" } else { "" };
            let takes = format!("takes={}{}", stream(method.is_client_streaming()), method.input().full_name());
            let gives = format!("gives={}{}", stream(method.is_server_streaming()), method.output().full_name());
            surface.add(method.full_name(), [takes, gives]);
        }
    }
    surface
}

pub fn operations(openapi: &Value) -> Surface {
    let mut surface = Surface::default();
    for (path, methods) in entries(&openapi["paths"]) {
        for (method, operation) in entries(methods) {
            let subject = format!("{path} {}", method.to_uppercase());
            let query = items(&operation["parameters"]).filter(|parameter| parameter["in"] == "query");
            surface.add(&subject, query.map(|parameter| format!("?{}", word(&parameter["name"]))));
            for (status, response) in entries(&operation["responses"]) {
                surface.add(&subject, Some(status).filter(|status| *status != "default"));
                surface.add(&subject, entries(&response["headers"]).map(|(name, _)| format!("header={name}")));
            }
            for (side, body) in [("request", &operation["requestBody"]), ("response", &operation["responses"]["200"])] {
                for (media_type, content) in entries(&body["content"]) {
                    surface.add(&subject, [format!("{side}={media_type}")]);
                    if content["schema"] != serde_json::json!({"type": "object"}) {
                        schema(&mut surface, &format!("{subject} {side}"), &content["schema"]);
                    }
                }
            }
        }
    }
    surface
}

pub fn schemas(by_name: &Value) -> Surface {
    let mut surface = Surface::default();
    entries(by_name).for_each(|(name, each)| schema(&mut surface, name, each));
    surface
}

fn schema(surface: &mut Surface, subject: &str, node: &Value) {
    let choices: Vec<_> = items(&node["enum"]).chain(node.get("const")).collect();
    let types = items(&node["type"]).chain(node.get("type").filter(|one| one.is_string()));
    // A list of choices is narrower than its type, so it stands in the type's place.
    surface.add(subject, types.map(word).filter(|name| choices.is_empty() && name != "null"));
    surface.add(subject, choices.iter().filter(|choice| !choice.is_null()).map(|choice| format!("={}", word(choice))));
    surface.add(subject, node.get("format").map(word));
    surface.add(subject, node["$ref"].as_str().and_then(|target| target.rsplit('/').next()));
    for (name, field) in entries(&node["properties"]) {
        let subject = format!("{subject}.{name}");
        surface.add(&subject, items(&node["required"]).any(|each| each == name).then_some(REQUIRED));
        schema(surface, &subject, field);
    }
    for (keyword, mark) in [("items", "[]"), ("additionalProperties", "{}")] {
        if node[keyword].is_object() {
            schema(surface, &format!("{subject}{mark}"), &node[keyword]);
        }
    }
    items(&node["anyOf"]).chain(items(&node["oneOf"])).for_each(|variant| schema(surface, subject, variant));
}

fn entries(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
    object.as_object().into_iter().flatten()
}

fn items(array: &Value) -> impl Iterator<Item = &Value> {
    array.as_array().into_iter().flatten()
}

fn word(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}
