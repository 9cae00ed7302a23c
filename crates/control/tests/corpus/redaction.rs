//! Blanks out what the golden files leave out, as it varies between runs.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

pub const DYNAMIC_CONFIG: &str = "_kuma:dynamicconfig";

pub fn addresses(text: &str) -> String {
    static IP: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\d+\.\d+\.\d+\.\d+|^[0-9a-f]*::[0-9a-f]*$").unwrap());
    IP.replace_all(text, "IP_REDACTED").into()
}

pub fn resource(resource: &Value) -> Value {
    let mut resource = resource.clone();
    let admin = ["kuma:envoy:admin", "kuma:readiness"].iter().any(|name| resource["name"] == *name);
    walk(&mut resource, &mut |value| match value {
        Value::String(text) => *text = addresses(text),
        Value::Object(fields) => {
            fields.retain(|name, _| !["dnsLookupFamily", "maxDirectResponseBodySizeBytes"].contains(&name.as_str()));
            let hidden = ["statPrefix", "trustBundle"].into_iter().chain(admin.then_some("address"));
            hidden.for_each(|name| _ = fields.get_mut(name).map(|value| *value = "REDACTED".into()));
        }
        _ => {}
    });
    resource
}

/// Visits a value, and then what it holds.
pub fn walk(value: &mut Value, visit: &mut impl FnMut(&mut Value)) {
    visit(value);
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| walk(item, visit)),
        Value::Object(fields) => fields.values_mut().for_each(|field| walk(field, visit)),
        _ => {}
    }
}
