//! What protoc-gen-validate's rules mean for one value. Both are given as protobuf's JSON.
//!
//! A field's rules are grouped by the type that they are for, as in `{"string": {"minLen": "1"}}`.

use prost_reflect::{FieldDescriptor, Kind};
use regex::Regex;
use serde_json::Value;
use ursa_envoy::stamped;

/// Whether the field cannot be left out. A plain scalar or list that is left out is judged as empty or zero.
pub(super) fn demand_presence(field: &FieldDescriptor, rules: &Value) -> bool {
    groups(rules).any(|(of, group)| match of {
        // The rules of a oneof's member hold only if it is the one chosen.
        _ if field.containing_oneof().is_some() => false,
        _ if field.supports_presence() => group["required"] == true,
        _ if group["ignoreEmpty"] == true => false,
        "repeated" | "map" => count_fault(group, 0, true).is_some(),
        "string" | "bytes" => text_fault(group, "").is_some(),
        "bool" => group["const"] == true,
        _ => number_fault(group, 0.0).is_some(),
    })
}

/// For a list or a map. One that is not `whole` is added to another.
pub(super) fn count_fault(group: &Value, count: usize, whole: bool) -> Option<String> {
    let least: &[&str] = if whole { &["minItems", "minPairs"] } else { &[] };
    length_fault(group, count, least, &["maxItems", "maxPairs"])
}

pub(super) fn fault(kind: &Kind, rules: &Value, given: &Value) -> Option<String> {
    let is_duration = kind.as_message().is_some_and(|schema| schema.full_name() == "google.protobuf.Duration");
    let stated = groups(rules).find_map(|(of, group)| match of {
        "string" => text_fault(group, given.as_str()?),
        "bytes" => {
            let length = given.as_str()?.trim_end_matches('=').len() * 3 / 4;
            length_fault(group, length, &["minLen", "len"], &["maxLen", "len"])
        }
        "bool" => group.get("const").filter(|only| *only != given).map(|only| format!("must be {only}")),
        "enum" => choice_fault(kind, group, given),
        _ => number_fault(group, number(given)?),
    });
    // The schema does not say so, but Envoy takes no negative duration anywhere.
    stated.or_else(|| (is_duration && number(given)? < 0.0).then(|| "must not be negative".into()))
}

fn groups(rules: &Value) -> impl Iterator<Item = (&str, &Value)> {
    rules.as_object().into_iter().flatten().map(|(of, group)| (of.as_str(), group))
}

fn length_fault(group: &Value, length: usize, least: &[&str], most: &[&str]) -> Option<String> {
    let limit = |names: &[&str]| names.iter().find_map(|name| number(&group[name]));
    match (limit(least), limit(most)) {
        (Some(least), _) if (length as f64) < least => Some(format!("must have a length of at least {least}")),
        (_, Some(most)) if length as f64 > most => Some(format!("must have a length of at most {most}")),
        _ => None,
    }
}

fn text_fault(group: &Value, text: &str) -> Option<String> {
    // Stamped text is filled in for each proxy, and holds control characters until then.
    if (text.is_empty() && group["ignoreEmpty"] == true) || text.contains(&stamped("")) {
        return None;
    }
    let unless = |rule: &str, words: &str, holds: fn(&str, &str) -> bool| {
        group[rule].as_str().filter(|wanted| !holds(text, wanted)).map(|wanted| format!("must {words} {wanted}"))
    };
    length_fault(group, text.chars().count(), &["minLen", "len"], &["maxLen", "len"])
        .or_else(|| length_fault(group, text.len(), &["minBytes"], &["maxBytes"]))
        .or_else(|| unless("prefix", "start with", |text, start| text.starts_with(start)))
        .or_else(|| unless("suffix", "end with", |text, end| text.ends_with(end)))
        .or_else(|| unless("pattern", "match", |text, form| Regex::new(form).ok().is_none_or(|it| it.is_match(text))))
        .or_else(|| membership_fault(group, |listed| listed == text, Value::to_string))
        .or_else(|| header_fault(group, text))
}

fn header_fault(group: &Value, text: &str) -> Option<String> {
    let is_token = |c: char| c.is_ascii_alphanumeric() || "!#$%&'*+,-.^_`|~".contains(c);
    let (fits, fault) = match group["wellKnownRegex"].as_str()? {
        _ if group["strict"] == false => (!text.contains(['\0', '\n', '\r']), "must not hold line breaks"),
        "HTTP_HEADER_NAME" => (text.strip_prefix(':').unwrap_or(text).chars().all(is_token), "must be a header's name"),
        _ => (!text.contains(|c: char| c.is_ascii_control() && c != '\t'), "must not hold control characters"),
    };
    (!fits).then(|| fault.into())
}

fn choice_fault(kind: &Kind, group: &Value, given: &Value) -> Option<String> {
    let choices = kind.as_enum()?;
    // Only a number that has no name is written as a number.
    let Some(name) = given.as_str() else {
        let names: Vec<_> = choices.values().map(|choice| choice.name().to_owned()).collect();
        return (group["definedOnly"] == true).then(|| format!("must be one of {}", names.join(", ")));
    };
    let chosen = choices.get_value_by_name(name)?.number();
    let name_of = |listed: &Value| {
        let choice = choices.values().find(|choice| *listed == choice.number());
        choice.map_or_else(|| listed.to_string(), |choice| choice.name().into())
    };
    membership_fault(group, |listed| *listed == chosen, name_of)
}

fn number_fault(group: &Value, amount: f64) -> Option<String> {
    if amount == 0.0 && group["ignoreEmpty"] == true {
        return None;
    }
    let spell = |limit: &Value| limit.to_string().trim_matches('"').to_owned();
    let unless = |rule: &str, words: &str, holds: fn(&f64, &f64) -> bool| {
        (!holds(&amount, &number(&group[rule])?)).then(|| format!("must be {words} {}", spell(&group[rule])))
    };
    unless("gt", "above", f64::gt)
        .or_else(|| unless("gte", "at least", f64::ge))
        .or_else(|| unless("lt", "below", f64::lt))
        .or_else(|| unless("lte", "at most", f64::le))
        .or_else(|| membership_fault(group, |listed| number(listed) == Some(amount), spell))
}

fn membership_fault(
    group: &Value,
    is_given: impl Fn(&Value) -> bool,
    spell: impl Fn(&Value) -> String,
) -> Option<String> {
    if let Some(allowed) = group["in"].as_array().filter(|allowed| !allowed.iter().any(&is_given)) {
        return Some(format!("must be one of {}", Vec::from_iter(allowed.iter().map(spell)).join(", ")));
    }
    group["notIn"].as_array()?.iter().find(|barred| is_given(barred)).map(|it| format!("must not be {}", spell(it)))
}

/// Protobuf's JSON writes durations and 64-bit numbers as text.
fn number(value: &Value) -> Option<f64> {
    value.as_f64().or_else(|| value.as_str()?.trim_end_matches('s').parse().ok())
}
