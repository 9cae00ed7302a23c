//! Compares the rules that inspection shows with dumps of Kuma's own structures.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};
use ursa_translate::{Installation, inspect::Inspector};

use crate::compare;

pub fn installation() -> Installation {
    Installation { policies: ursa_policies::all(), ..Installation::default() }
}

/// The rules of one kind of policy.
pub fn rules_of(mut inspector: Inspector, kind: &str) -> Value {
    let shown = serde_json::to_value(inspector.rules()).unwrap();
    items(&shown["rules"]).find(|rules| rules["type"] == kind).cloned().unwrap_or_default()
}

pub fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

/// A field under any of its spellings.
fn field<'a>(value: &'a Value, names: &[&str]) -> &'a Value {
    names.iter().find_map(|name| value.get(name)).unwrap_or(&Value::Null)
}

fn name(resource: &Value) -> &Value {
    field(resource, &["name", "Name"])
}

fn origin(origin: &Value) -> Value {
    json!([name(field(origin, &["resourceMeta", "Resource"])), field(origin, &["ruleIndex", "RuleIndex"])])
}

pub fn merged(rule: &Value) -> Value {
    json!({"conf": field(rule, &["conf", "Conf"]), "origin": items(field(rule, &["origin", "Origin"])).map(name).collect::<Vec<_>>()})
}

/// Two lists of which the first match wins are the same if they give the same for every combination of their tags.
pub fn compare_by_tags(ours: &Value, kumas: &Value) -> Result<(), String> {
    fn matchers(rule: &Value) -> impl Iterator<Item = (&str, &str, bool)> {
        items(field(rule, &["matchers", "Subset"])).map(|each| {
            let text = |names| field(each, names).as_str().unwrap();
            (text(&["key", "Key"]), text(&["value", "Value"]), field(each, &["not", "Not"]) == true)
        })
    }
    let mut values = BTreeMap::<&str, BTreeSet<&str>>::new();
    for (key, value, _) in items(ours).chain(items(kumas)).flat_map(matchers) {
        values.entry(key).or_default().insert(value);
    }
    let mut combinations = vec![BTreeMap::new()];
    for (key, values) in values {
        let with = |tags: &BTreeMap<_, _>, value| tags.clone().into_iter().chain([(key, value)]).collect();
        let more: Vec<_> = combinations.iter().flat_map(|tags| values.iter().map(|value| with(tags, *value))).collect();
        combinations.extend(more);
    }
    combinations.iter().try_for_each(|tags| {
        let fits = |rule: &&Value| matchers(rule).all(|(key, value, not)| (tags.get(key) == Some(&value)) != not);
        let [ours, kumas] = [ours, kumas].map(|rules| json!(items(rules).find(fits).map(merged)));
        compare(&ours, &kumas).map_err(|difference| format!("for {tags:?} {difference}"))
    })
}

pub fn compare_resources(ours: &Value, kumas: &Value) -> Result<(), String> {
    let entry = |rule: &Value| {
        let section = field(rule, &["resourceSectionName", "ResourceSectionName"]);
        let origins: Value = items(field(rule, &["origin", "Origin"])).map(origin).collect();
        (
            format!("{} {section}", name(field(rule, &["resourceMeta", "Resource"]))),
            json!([field(rule, &["conf", "Conf"]), origins]),
        )
    };
    let kumas = kumas.as_object().into_iter().flat_map(|rules| rules.values());
    compare(&items(&ours["toResourceRules"]).map(entry).collect(), &kumas.map(entry).collect())
}

pub fn compare_outbound(ours: &Value, kumas: &Value) -> Result<(), String> {
    compare_resources(ours, &kumas["ResourceRules"])?;
    compare_by_tags(&ours["toRules"], &kumas["Rules"])
}

/// Of `ours[section]`, the rules for the port of `address`.
pub fn on_port<'a>(ours: &'a Value, section: &str, address: &str) -> &'a Value {
    let found = items(&ours[section]).find(|each| address.ends_with(&format!(":{}", each["inbound"]["port"])));
    found.map_or(&Value::Null, |found| &found["rules"])
}

pub fn compare_inbound_rules(ours: &Value, kumas: &Value) -> Result<(), String> {
    let ours = items(ours).map(|rule| json!([rule["match"], rule["conf"][0], origin(&rule["origin"][0])]));
    let kumas = items(kumas).map(|rule| json!([rule["match"], rule["conf"], origin(&rule["origin"])]));
    compare(&ours.collect(), &kumas.collect())
}

pub fn compare_inbound(ours: &Value, kumas: &Value) -> Result<(), String> {
    let own_ports = items(&ours["fromRules"])
        .chain(items(&ours["inboundRules"]))
        .map(|each| format!(":{}", each["inbound"]["port"]));
    let addresses: Vec<&String> = kumas["Rules"].as_object().into_iter().flat_map(|rules| rules.keys()).collect();
    for port in own_ports {
        addresses.iter().find(|address| address.ends_with(&port)).ok_or(format!("Kuma has no rules for {port}"))?;
    }
    addresses.into_iter().try_for_each(|address| {
        compare_inbound_rules(on_port(ours, "inboundRules", address), &kumas["InboundRules"][address])?;
        compare_by_tags(on_port(ours, "fromRules", address), &kumas["Rules"][address])
    })
}
