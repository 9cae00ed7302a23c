use std::{env, error::Error, fs, path::PathBuf};

use prost::Message;

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=proto");
    tonic_prost_build::configure()
        .build_transport(false)
        .btree_map(".")
        .bytes(".kuma")
        .compile_fds(protox::compile(["kds.proto"], ["proto"])?)?;

    // Specs have typed structs in the model already, so these files are used by reflection only.
    let mut specs = protox::compile(["insights.proto", "mesh.proto", "proxies.proto", "system.proto"], ["proto"])?;
    specs.file.iter_mut().for_each(|file| file.source_code_info = None);
    Ok(fs::write(PathBuf::from(env::var("OUT_DIR")?).join("specs.bin"), specs.encode_to_vec())?)
}
