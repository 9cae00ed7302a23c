//! Takes out of a document whatever could be a credential.
//!
//! It goes by the names of fields and not by their kinds, so that it also holds for a server of a later version.

use serde_json::Value;
use ursa_model::common::REDACTED;

/// Free text in which operators put keys, passwords and tokens, with what proxies say of themselves.
const NEVER_SHOWN: [&str; 7] = ["inline", "inlineString", "insecureInline", "literal", "metadata", "send", "data"];
/// Elsewhere a `value` is a header's, or a patch's.
const VALUE_IS_SHOWN_IN: [&str; 4] = ["path", "spiffeID", "sni", "match"];

pub fn scrub(document: &mut Value) {
    within("", document);
}

fn within(parent: &str, value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| within(parent, item)),
        Value::Object(fields) => {
            for (name, value) in fields {
                // Envoy quotes what it refuses, and a reverted rollout quotes Envoy.
                let is_quote = [("rejections", "message"), ("items", "reason")].contains(&(parent, name.as_str()));
                let is_free_text = name == "value" && !VALUE_IS_SHOWN_IN.contains(&parent);
                if is_quote || is_free_text || NEVER_SHOWN.contains(&name.as_str()) {
                    *value = REDACTED.into();
                } else {
                    within(name, value);
                }
            }
        }
        Value::String(text) if parent != "config" => {
            if let Some((scheme, rest)) = text.split_once("://") {
                let address = rest.rsplit('@').next().unwrap_or(rest).split('?').next().unwrap_or_default();
                *text = format!("{scheme}://{address}");
            }
        }
        _ => {}
    }
}

#[test]
fn credentials_go_and_structure_stays() {
    let mut document = serde_json::json!({
        "conf": {"key": {"inline": "SECRET"}, "cert": {"secret": "its-name"}},
        "matches": [{"path": {"value": "/kept"}, "headers": [{"name": "authorization", "value": "SECRET"}]}],
        "appendModifications": [{"cluster": {"jsonPatches": [{"op": "add", "value": {"a": "SECRET"}}]}}],
        "zipkin": {"url": "https://user:SECRET@zipkin:9411/spans?key=SECRET"},
        "rejections": [{"by": "envoy", "message": "bad field SECRET"}],
        "items": [{"state": "reverted", "reason": "zone east: bad field SECRET"}],
    });
    scrub(&mut document);
    let text = document.to_string();
    assert!(!text.contains("SECRET"), "{text}");
    for kept in ["its-name", "/kept", "authorization", "https://zipkin:9411/spans", "envoy"] {
        assert!(text.contains(kept), "{kept} is gone from {text}");
    }
}
