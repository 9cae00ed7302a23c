//! The Envoy configuration that a zone builds for a proxy, and what shadow policies would change in it.

use std::collections::BTreeSet;

use serde_json::{Value, json};
use ursa_model::{Key, common::REDACTED};

use crate::{
    Problem,
    auth::Access,
    call::{Answer, Call, json},
    ports::Config,
};

pub(super) async fn answer(call: &Call, proxy: &Key) -> Answer {
    if call.api.settings.zone.is_none() {
        return Err(Problem::not_allowed("only a zone builds Envoy configuration; ask the proxy's zone"));
    }
    let shadow = call.flag("shadow")?.unwrap_or(false);
    if call.query.iter().any(|(name, value)| name == "include" && value != "diff") {
        return Err(Problem::field("include", "must be diff"));
    }
    let build = async |shadow| {
        let mut config = call.api.proxies.config(proxy, shadow).await?;
        if call.caller.access < Access::Admin {
            redact_keys(&mut config.xds);
        }
        Ok::<_, Problem>(config)
    };
    let (Config { xds, faults }, mut answer) = (build(shadow).await?, json!({}));
    if call.parameter("include").is_some() {
        let mut patch = Vec::new();
        if shadow {
            diff("", Some(&build(false).await?.xds), Some(&xds), &mut patch);
        }
        answer["diff"] = patch.into();
    }
    if !faults.is_empty() {
        let fault = |(Key { kind, mesh, name }, message)| json!({"type": kind.name, "mesh": mesh, "name": name, "message": message});
        answer["faults"] = faults.into_iter().map(fault).collect();
    }
    answer["xds"] = xds;
    json(answer)
}

fn redact_keys(config: &mut Value) {
    match config {
        Value::Array(items) => items.iter_mut().for_each(redact_keys),
        Value::Object(fields) => fields.iter_mut().for_each(|(name, value)| match name.as_str() {
            "privateKey" | "private_key" => *value = json!({"inlineString": REDACTED}),
            _ => redact_keys(value),
        }),
        _ => {}
    }
}

/// A JSON patch (RFC 6902) in Kuma's form, which shows each value that goes: a test, a removal, then an addition.
fn diff(path: &str, old: Option<&Value>, new: Option<&Value>, patch: &mut Vec<Value>) {
    match (old, new) {
        _ if old == new => {}
        (Some(Value::Object(old)), Some(Value::Object(new))) => {
            for key in old.keys().chain(new.keys()).collect::<BTreeSet<_>>() {
                diff(
                    &format!("{path}/{}", key.replace('~', "~0").replace('/', "~1")),
                    old.get(key),
                    new.get(key),
                    patch,
                );
            }
        }
        (Some(Value::Array(old)), Some(Value::Array(new))) => {
            // With their common end set aside, an item put in front is one addition. Removals go from the back.
            let common = old.iter().rev().zip(new.iter().rev()).take_while(|(old, new)| old == new).count();
            let (old, new) = (&old[..old.len() - common], &new[..new.len() - common]);
            for index in (new.len()..old.len()).rev().chain(0..new.len()) {
                diff(&format!("{path}/{index}"), old.get(index), new.get(index), patch);
            }
        }
        _ => {
            let steps = [("test", old), ("remove", old), ("add", new)].into_iter();
            patch.extend(steps.filter_map(|(op, value)| Some(json!({"op": op, "path": path, "value": value?}))));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_diff_turns_any_document_into_any_other() {
        let parts = [
            json!(1),
            json!([]),
            json!([1, 2, 3]),
            json!([0, 1, 2, 3]),
            json!([3]),
            json!([[1], {"a/~": [2, 2]}]),
            json!([[], {"a/~": [2]}, 4]),
            json!({"b": 1}),
        ];
        for (old, new) in parts.iter().flat_map(|old| parts.iter().map(move |new| (old, new))) {
            let (mut document, wanted, mut patch) = (json!({"x": old}), json!({"x": new}), Vec::new());
            diff("", Some(&document), Some(&wanted), &mut patch);
            json_patch::patch(&mut document, &serde_json::from_value::<json_patch::Patch>(patch.into()).unwrap())
                .unwrap();
            assert_eq!(document, wanted);
        }
    }
}
