//! Folds configurations together as JSON merge patches (RFC 7396), lowest precedence first.

use serde_json::Value;
use ursa_model::Data;

/// Objects merge by key; scalars and lists are replaced, except lists named `append…`, which are joined.
pub fn merge<'a, C: Data>(confs: impl IntoIterator<Item = &'a C>) -> Option<C> {
    let confs: Vec<&C> = confs.into_iter().collect();
    let (&last, earlier) = confs.split_last()?;
    if earlier.is_empty() {
        return Some(last.clone());
    }
    let mut merged = Value::Null;
    for patch in confs.iter().filter_map(|conf| serde_json::to_value(conf).ok()) {
        overlay(&mut merged, patch);
    }
    // Each part is a `C`, so their merge is one too. Were it not, the part with the last word is the best answer.
    Some(serde_json::from_value(merged).unwrap_or_else(|_| last.clone()))
}

fn overlay(base: &mut Value, patch: Value) {
    match (base, patch) {
        (Value::Object(base), Value::Object(patch)) => {
            for (key, value) in patch {
                let appends = key.starts_with("append");
                match (base.entry(key).or_insert(Value::Null), value) {
                    (Value::Array(earlier), Value::Array(later)) if appends => earlier.extend(later),
                    (slot, value) => overlay(slot, value),
                }
            }
        }
        (_, Value::Null) => {}
        (base, patch) => *base = patch,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn objects_merge_lists_replace_and_append_lists_join() {
        let low = json!({"http": {"a": 1, "b": 1, "appendMatch": [1]}, "list": [1], "cleared": [1]});
        let high = json!({"http": {"b": 2, "appendMatch": [2]}, "list": [2], "cleared": []});
        let merged = json!({"http": {"a": 1, "b": 2, "appendMatch": [1, 2]}, "list": [2], "cleared": []});
        assert_eq!(merge([&low, &high]), Some(merged));
        assert_eq!(merge::<Value>([]), None);
    }
}
