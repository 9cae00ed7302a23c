//! JSON Patch with the leniency that patches written for Kuma rely on.

use serde_json::Value;

use super::{JsonOperation, JsonPatch};

/// `None` for text that is not a JSON pointer.
pub(super) fn steps(pointer: &str) -> Option<Vec<String>> {
    let mut parts = pointer.split('/');
    parts.next().filter(|head| head.is_empty())?;
    Some(parts.map(|part| part.replace("~1", "/").replace("~0", "~")).collect())
}

pub(super) fn apply(document: &mut Value, patch: &JsonPatch) -> Result<(), String> {
    let missing = |pointer: &str| format!("cannot {} {pointer}: there is no such place", patch.op);
    let source = patch.from.as_deref().unwrap_or_default();
    let (path, from) = steps(&patch.path).zip(steps(source)).ok_or_else(|| missing(&patch.path))?;
    let given = || patch.value.clone().unwrap_or_default();
    let placed = match patch.op {
        JsonOperation::Add => insert(document, &path, given()),
        JsonOperation::Replace => find(document, &path).map(|place| *place = given()),
        JsonOperation::Remove => {
            take(document, &path);
            Some(())
        }
        JsonOperation::Move => {
            let value = take(document, &from).ok_or_else(|| missing(source))?;
            insert(document, &path, value)
        }
        JsonOperation::Copy => {
            let value = find(document, &from).ok_or_else(|| missing(source))?.clone();
            insert(document, &path, value)
        }
    };
    placed.ok_or_else(|| missing(&patch.path))
}

/// A position among `places`, counted from the end if it is negative.
fn index(step: &str, places: usize) -> Option<usize> {
    match step.strip_prefix('-') {
        Some(back) => places.checked_sub(back.parse().ok().filter(|back| *back > 0)?),
        None => step.parse().ok().filter(|index| *index < places),
    }
}

fn find<'a>(document: &'a mut Value, path: &[String]) -> Option<&'a mut Value> {
    path.iter().try_fold(document, |value, step| match value {
        Value::Object(fields) => fields.get_mut(step),
        Value::Array(items) => index(step, items.len()).and_then(|index| items.get_mut(index)),
        _ => None,
    })
}

fn take(document: &mut Value, path: &[String]) -> Option<Value> {
    let (last, parent) = path.split_last()?;
    match find(document, parent)? {
        Value::Object(fields) => fields.remove(last),
        Value::Array(items) => index(last, items.len()).map(|index| items.remove(index)),
        _ => None,
    }
}

fn insert(mut place: &mut Value, path: &[String], value: Value) -> Option<()> {
    for (depth, step) in path.iter().enumerate() {
        if place.is_null() {
            let list = step == "-" || step.parse::<isize>().is_ok();
            *place = if list { Value::Array(Vec::new()) } else { Value::Object(Default::default()) };
        }
        place = match place {
            Value::Object(fields) => fields.entry(step).or_insert(Value::Null),
            Value::Array(items) => {
                let existing = index(step, items.len()).filter(|_| depth + 1 < path.len());
                let position = existing.or(index(step, items.len() + 1)).or((step == "-").then_some(items.len()))?;
                if existing.is_none() {
                    items.insert(position, Value::Null);
                }
                items.get_mut(position)?
            }
            _ => return None,
        };
    }
    *place = value;
    Some(())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn steps_are_lenient_about_parents_and_strict_about_targets() {
        for (patch, result) in [
            (json!({"op": "add", "path": "/b/c/0/d", "value": 1}), Some(json!({"a": [1, 2], "b": {"c": [{"d": 1}]}}))),
            (json!({"op": "add", "path": "/a/-", "value": 3}), Some(json!({"a": [1, 2, 3]}))),
            (json!({"op": "add", "path": "/a/0", "value": 0}), Some(json!({"a": [0, 1, 2]}))),
            (json!({"op": "replace", "path": "/a/-1", "value": 9}), Some(json!({"a": [1, 9]}))),
            (json!({"op": "remove", "path": "/b/c"}), Some(json!({"a": [1, 2]}))),
            (json!({"op": "move", "from": "/a/0", "path": "/x~1y"}), Some(json!({"a": [2], "x/y": 1}))),
            (json!({"op": "copy", "from": "/a/1", "path": "/b"}), Some(json!({"a": [1, 2], "b": 2}))),
            (json!({"op": "replace", "path": "/b", "value": 1}), None),
            (json!({"op": "add", "path": "/a/3", "value": 1}), None),
        ] {
            let mut document = json!({"a": [1, 2]});
            let outcome = apply(&mut document, &serde_json::from_value(patch.clone()).unwrap());
            assert_eq!(outcome.ok().map(|()| document), result, "{patch}");
        }
    }
}
