//! Regenerates `descriptors/envoy.binpb` from the descriptor set that envoy-types ships but does not export.

use std::{env, error::Error, fs};

use ursa_envoy::wire::{fields, put_field};

/// In `FileDescriptorProto`.
const SOURCE_CODE_INFO: u32 = 9;

fn main() -> Result<(), Box<dyn Error>> {
    let source = env::args_os().nth(1).ok_or("usage: descriptors <envoy-types>/src/generated/types.bin")?;
    let mut set = Vec::new();
    // Decoding a file would drop its custom options, which hold Envoy's limits on values.
    for file in fields(&fs::read(source)?) {
        let kept = fields(file.payload).filter(|field| field.number != SOURCE_CODE_INFO);
        put_field(&mut set, file.number, &kept.map(|field| field.raw).collect::<Vec<_>>().concat());
    }
    fs::write(concat!(env!("CARGO_MANIFEST_DIR"), "/descriptors/envoy.binpb"), set)?;
    Ok(())
}
