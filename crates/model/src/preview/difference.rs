//! Where two JSON documents differ, in a form for people to read.

use std::collections::BTreeSet;

use serde_json::Value;

records! {
    /// One field, before and after. A side is absent where the field is.
    pub struct Difference {
        /// Such as `spec.to[0].default`; empty for the whole document.
        #[always]
        pub path: String,
        pub before: Option<Value>,
        pub after: Option<Value>,
    }
}

pub fn differences(before: Option<&Value>, after: Option<&Value>) -> Vec<Difference> {
    let mut found = Vec::new();
    compare("", before, after, &mut found);
    found
}

fn compare(path: &str, before: Option<&Value>, after: Option<&Value>, found: &mut Vec<Difference>) {
    match (before, after) {
        _ if before == after => {}
        (Some(Value::Object(before)), Some(Value::Object(after))) => {
            for name in before.keys().chain(after.keys()).collect::<BTreeSet<_>>() {
                let inner = match path {
                    _ if name.contains('.') => format!("{path}[{name:?}]"),
                    "" => name.clone(),
                    _ => format!("{path}.{name}"),
                };
                compare(&inner, before.get(name), after.get(name), found);
            }
        }
        (Some(Value::Array(before)), Some(Value::Array(after))) => {
            // With their common end set aside, an item put in front is one addition.
            let end = before.iter().rev().zip(after.iter().rev()).take_while(|(old, new)| old == new).count();
            let (before, after) = (&before[..before.len() - end], &after[..after.len() - end]);
            for index in 0..before.len().max(after.len()) {
                compare(&format!("{path}[{index}]"), before.get(index), after.get(index), found);
            }
        }
        _ => found.push(Difference { path: path.into(), before: before.cloned(), after: after.cloned() }),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_what_differs_is_listed() {
        let before = json!({"same": 1, "gone": 1, "list": [1, 2], "labels": {"a.io/b": "x"}, "deep": [{"n": 1}]});
        let after = json!({"same": 1, "list": [0, 1, 2], "labels": {"a.io/b": "y"}, "deep": [{"n": 2}]});
        let expected = json!([
            {"path": "deep[0].n", "before": 1, "after": 2},
            {"path": "gone", "before": 1},
            {"path": "labels[\"a.io/b\"]", "before": "x", "after": "y"},
            {"path": "list[0]", "after": 0},
        ]);
        assert_eq!(json!(differences(Some(&before), Some(&after))), expected);
        assert_eq!(json!(differences(None, Some(&json!(1)))), json!([{"path": "", "after": 1}]));
    }
}
