//! What a resource is called on the other side.

use ursa_model::{Key, Kind, Str, zone::Unsynced};

/// Leaves room for the suffix within Kubernetes' 253 characters.
const MAX_STEM: usize = 236;
const MAX_REPORTED_CHARS: usize = 500;

/// The name of a synced copy. `zone` and `namespace` are those of the original, and may be empty.
pub fn hashed_name(mesh: &str, display_name: &str, zone: &str, namespace: &str) -> Str {
    const DIGITS: &[u8; 16] = b"456789bcdfvwxz24";
    let bytes = [mesh, display_name, zone, namespace].into_iter().flat_map(str::bytes);
    let fnv1a =
        bytes.fold(0xcbf2_9ce4_8422_2325_u64, |hash, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3));
    let suffix = (0..16).rev().map(|place| char::from(DIGITS[(fnv1a >> (4 * place)) as usize % 16]));
    display_name.chars().take(MAX_STEM).chain(['-']).chain(suffix).collect()
}

/// Names a copy as its original's author would.
pub(crate) fn unsynced(copy: &Key, reason: &str) -> Unsynced {
    let hashed = copy.name.rsplit_once('-').filter(|(_, hash)| !copy.kind.flow.keeps_name && hash.len() == 16);
    bounded(copy.kind.name, &copy.mesh, hashed.map_or(&copy.name, |(stem, _)| stem), reason)
}

/// The texts come from a peer, and go into the store.
pub(crate) fn bounded(kind: &str, mesh: &str, name: &str, reason: &str) -> Unsynced {
    Unsynced { kind: cut(kind).into(), mesh: cut(mesh).into(), name: cut(name).into(), reason: cut(reason) }
}

pub(crate) fn cut(text: &str) -> String {
    text.chars().take(MAX_REPORTED_CHARS).map(|each| if each.is_control() { ' ' } else { each }).collect()
}

pub fn is_zone_name(name: &str) -> bool {
    let allowed = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || b"-_.".contains(&byte);
    (1..=63).contains(&name.len()) && name.bytes().all(allowed) && name.starts_with(char::is_alphanumeric)
}

pub(crate) fn wire_name(key: &Key) -> Str {
    format!("{}.{}", key.name, key.mesh).into()
}

pub(crate) fn parse_wire_name(kind: Kind, text: &str) -> Key {
    let (name, mesh) = text.rsplit_once('.').unwrap_or((text, ""));
    Key::new(kind, mesh, name)
}
