//! Cuts two versions of a message down to where they differ. Most pairs then come out alike, however their names,
//! addresses and other settings vary, so that the slow way to JSON is taken once for all of them.

use crate::{
    schema::{Content, MAX_DEPTH, Shape},
    wire::{Field, fields, payload, put_field},
};

/// The type URL of an `Any`, and the key of a map entry.
const IDENTITY: u32 = 1;

/// As JSON, the results differ at the same paths and in the same ways as the originals.
pub fn contrast(type_name: &str, sides: [&[u8]; 2]) -> [Vec<u8>; 2] {
    Shape::named(type_name).map_or_else(|| sides.map(<[u8]>::to_vec), |shape| cut(shape, false, sides, 0))
}

fn cut(shape: Shape, is_entry: bool, sides: [&[u8]; 2], depth: usize) -> [Vec<u8>; 2] {
    let has_identity = is_entry || shape.is_any();
    let are_unrelated = has_identity && payload(sides[0], IDENTITY) != payload(sides[1], IDENTITY);
    if depth > MAX_DEPTH || are_unrelated || (shape.is_well_known() && !shape.is_any()) {
        return sides.map(<[u8]>::to_vec);
    }
    let all = sides.map(|message| {
        let mut all: Vec<Field<'_>> = fields(message).collect();
        all.sort_by_key(|field| field.number);
        all
    });
    let (mut rest, mut out) = ([&all[0][..], &all[1][..]], [Vec::new(), Vec::new()]);
    while let Some(number) = rest.iter().filter_map(|fields| Some(fields.first()?.number)).min() {
        let split = rest.map(|fields| fields.split_at(fields.partition_point(|field| field.number == number)));
        let [old, new] = split.map(|(same_number, _)| same_number);
        rest = split.map(|(_, later)| later);
        let is_equal = old.iter().map(|field| field.raw).eq(new.iter().map(|field| field.raw));
        if is_equal && !(has_identity && number == IDENTITY) {
            continue;
        }
        let same_keys =
            || old.iter().zip(new).all(|(a, b)| payload(a.payload, IDENTITY) == payload(b.payload, IDENTITY));
        let (inner, are_entries) = match shape.content(number, sides[0]).filter(|_| old.len() == new.len()) {
            Some(Content::Message(inner)) => (inner, false),
            Some(Content::MapEntry(inner)) if same_keys() => (inner, true),
            _ => {
                for (out, kept) in out.iter_mut().zip([old, new]) {
                    kept.iter().for_each(|field| out.extend_from_slice(field.raw));
                }
                continue;
            }
        };
        // An item of a list that has not changed stays as an empty one, which keeps the others in their places.
        for (old, new) in old.iter().zip(new).filter(|(old, new)| !are_entries || old.raw != new.raw) {
            let parts = cut(inner, are_entries, [old.payload, new.payload], depth + 1);
            out.iter_mut().zip(parts).for_each(|(out, part)| put_field(out, number, &part));
        }
    }
    out
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::json::{Spelling, bytes_to_value, value_to_bytes};

    const LISTENER: &str = "envoy.config.listener.v3.Listener";
    const TCP_PROXY: &str = "type.googleapis.com/envoy.extensions.filters.network.tcp_proxy.v3.TcpProxy";

    fn listener(name: &str, timeout: &str) -> Vec<u8> {
        let filter = |timeout| json!({"name": name, "typedConfig": {"@type": TCP_PROXY, "cluster": name, "idleTimeout": timeout}});
        let metadata = json!({"filterMetadata": {"same": {"name": name}, "other": {"a": 1, "b": timeout}}});
        let chains = json!([{"filters": [filter("9s")]}, {"filters": [filter(timeout)]}]);
        value_to_bytes(LISTENER, &json!({"name": name, "metadata": metadata, "filterChains": chains})).unwrap()
    }

    #[test]
    fn what_is_left_says_what_changed_and_where() {
        let of = |name| contrast(LISTENER, [&listener(name, "1.5s"), &listener(name, "1.25s")]);
        assert_eq!(of("one"), of("another"));
        let new: Value = bytes_to_value(LISTENER, &of("one")[1], Spelling::CamelCase).unwrap();
        let changed = json!({"filters": [{"typedConfig": {"@type": TCP_PROXY, "idleTimeout": "1.250s"}}]});
        assert_eq!(new["filterChains"], json!([{}, changed]));
        assert_eq!(new["metadata"], json!({"filterMetadata": {"other": {"a": 1.0, "b": "1.25s"}}}));
    }
}
