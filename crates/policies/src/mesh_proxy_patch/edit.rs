//! The two ways to patch one Envoy message, whatever its type.

use prost::{Message, Name};
use prost_reflect::{DynamicMessage, ReflectMessage, Value};
use ursa_envoy::{
    json::{self, Spelling},
    pack, unpack,
};
use ursa_translate::envoy::protobuf::Any;

use super::{JsonPatch, ResourceChange, json_patch, snippet};

/// Copying a value into itself doubles it, so a short list of steps could otherwise fill the memory.
const LARGEST_PATCHED_BYTES: usize = 16 << 20;

impl<Match: Default + PartialEq> ResourceChange<Match> {
    pub(super) fn read<M: Message + Name + Default>(&self) -> Result<M, String> {
        snippet::read(self.value.as_deref().unwrap_or_default())
    }

    pub(super) fn patch<M: Message + Name + Default>(&self, target: &mut M) -> Result<(), String> {
        let patched = match self.json_patches.as_deref().filter(|patches| !patches.is_empty()) {
            Some(patches) => with_steps(&pack(target), patches)?,
            None => merged(&pack(target), &pack(&self.read::<M>()?))?,
        };
        *target = unpack(&patched).map_err(|error| error.to_string())?;
        Ok(())
    }
}

pub(super) fn with_steps(target: &Any, patches: &[JsonPatch]) -> Result<Any, String> {
    let Any { type_url, value } = target;
    let mut document = json::bytes_to_value(type_url, value, Spelling::CamelCase).map_err(|error| error.to_string())?;
    for patch in patches {
        json_patch::apply(&mut document, patch)?;
        if patch.from.is_some() && document.to_string().len() > LARGEST_PATCHED_BYTES {
            return Err(format!("the result is larger than {LARGEST_PATCHED_BYTES} bytes"));
        }
    }
    Ok(Any { type_url: type_url.clone(), value: snippet::from_json(type_url, document)?.encode_to_vec() })
}

pub(super) fn merged(target: &Any, overlay: &Any) -> Result<Any, String> {
    let open = |any: &Any| {
        let schema = json::descriptor(&any.type_url).map_err(|error| error.to_string())?;
        DynamicMessage::decode(schema, any.value.as_slice()).map_err(|error| error.to_string())
    };
    let (mut base, overlay) = (open(target)?, open(overlay)?);
    let (have, given) = (base.descriptor(), overlay.descriptor());
    if have != given {
        return Err(format!("a {} cannot be merged into a {}", given.full_name(), have.full_name()));
    }
    merge(&mut base, &overlay);
    Ok(Any { type_url: target.type_url.clone(), value: base.encode_to_vec() })
}

/// As protobuf merges, except that durations and wrapped scalars are single values, so zero and false can be set.
fn merge(base: &mut DynamicMessage, overlay: &DynamicMessage) {
    for (field, given) in overlay.fields() {
        let value = match (base.take_field(&field), given) {
            (Some(Value::List(old)), Value::List(new)) => Value::List([old, new.clone()].concat()),
            (Some(Value::Map(old)), Value::Map(new)) => Value::Map(old.into_iter().chain(new.clone()).collect()),
            (Some(Value::Message(mut old)), Value::Message(new)) if has_parts(new) => {
                merge(&mut old, new);
                Value::Message(old)
            }
            _ => given.clone(),
        };
        base.set_field(&field, value);
    }
}

fn has_parts(message: &DynamicMessage) -> bool {
    let schema = message.descriptor();
    schema.package_name() != "google.protobuf" || schema.name() == "Struct"
}
