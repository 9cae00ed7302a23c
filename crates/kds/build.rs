use std::{env, error::Error, fs, path::PathBuf};

use prost::Message;

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=proto");
    let out = PathBuf::from(env::var("OUT_DIR")?);
    let protocol = protox::compile(["kds.proto"], ["proto"])?;
    fs::write(out.join("protocol.bin"), protocol.encode_to_vec())?;
    tonic_prost_build::configure().build_transport(false).btree_map(".").bytes(".kuma").compile_fds(protocol)?;

    // Specs have typed structs in the model already, so these files are used by reflection only.
    let mut specs = protox::compile(["insights.proto", "mesh.proto", "proxies.proto", "system.proto"], ["proto"])?;
    specs.file.iter_mut().for_each(|file| file.source_code_info = None);
    Ok(fs::write(out.join("specs.bin"), specs.encode_to_vec())?)
}
