//! Regenerates `descriptors/envoy.binpb` from the descriptor set that envoy-types ships but does not export.

use std::{env, error::Error, fs};

use prost::Message;
use prost_types::FileDescriptorSet;

fn main() -> Result<(), Box<dyn Error>> {
    let source = env::args_os().nth(1).ok_or("usage: descriptors <envoy-types>/src/generated/types.bin")?;
    let mut set = FileDescriptorSet::decode(fs::read(source)?.as_slice())?;
    for file in &mut set.file {
        file.source_code_info = None;
    }
    fs::write(concat!(env!("CARGO_MANIFEST_DIR"), "/descriptors/envoy.binpb"), set.encode_to_vec())?;
    Ok(())
}
