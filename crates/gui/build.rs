//! Lists the files in `web/`, so that one which is added cannot be forgotten.

use std::{env, error::Error, fs, path::PathBuf};

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=web");
    let (mut unread, mut entries) = (vec![PathBuf::from("web")], Vec::new());
    while let Some(path) = unread.pop() {
        if path.is_dir() {
            for entry in path.read_dir()? {
                unread.push(entry?.path());
            }
            continue;
        }
        let media_type = match path.extension().and_then(|it| it.to_str()) {
            Some("html") => "text/html; charset=utf-8",
            Some("js") => "text/javascript; charset=utf-8",
            Some("css") => "text/css; charset=utf-8",
            Some("svg") => "image/svg+xml",
            _ => continue,
        };
        let name = path.strip_prefix("web")?;
        let content = format!("include_bytes!(concat!(env!(\"CARGO_MANIFEST_DIR\"), \"/\", {path:?}))");
        entries.push(format!("File {{ name: {name:?}, media_type: {media_type:?}, content: {content} }},\n"));
    }
    entries.sort();
    Ok(fs::write(PathBuf::from(env::var("OUT_DIR")?).join("files.rs"), format!("&[\n{}]", entries.concat()))?)
}
