//! The files that `-f` names.

use std::{
    fs,
    io::{self, Read},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};

use crate::{GlobalOptions, client::Client, config::ApiServer};

pub struct Source {
    /// What messages call it.
    pub name: String,
    pub bytes: Vec<u8>,
}

/// Reads standard input, a URL, a file, or the resource files under a folder. It stops one byte past `limit`.
pub fn read(argument: &Path, limit: usize, global: &GlobalOptions) -> Result<Vec<Source>> {
    let name = argument.display().to_string();
    if name == "-" {
        return Ok(vec![limited("<stdin>".into(), Ok(io::stdin()), limit)?]);
    }
    if name.starts_with("http://") || name.starts_with("https://") {
        let download = Client::new(&ApiServer { url: name.clone(), ..ApiServer::default() }, global)?.get(&[], &[]);
        return Ok(vec![Source { bytes: download.with_context(|| format!("cannot download {name}"))?, name }]);
    }
    let mut paths = Vec::new();
    if argument.is_dir() {
        gather(argument, &mut paths).with_context(|| format!("cannot read the folder {name}"))?;
        ensure!(!paths.is_empty(), "{name} has no .yaml, .yml or .json files");
    } else {
        paths.push(argument.into());
    }
    paths.iter().map(|path| limited(path.display().to_string(), fs::File::open(path), limit)).collect()
}

fn limited(name: String, reader: io::Result<impl Read>, limit: usize) -> Result<Source> {
    let mut bytes = Vec::new();
    let read = reader.and_then(|reader| reader.take((limit as u64).saturating_add(1)).read_to_end(&mut bytes));
    read.with_context(|| format!("cannot read {name}"))?;
    Ok(Source { name, bytes })
}

/// Hidden entries are left out. A link that leads back up ends in the system's error for too many links.
fn gather(folder: &Path, paths: &mut Vec<PathBuf>) -> io::Result<()> {
    let mut entries = fs::read_dir(folder)?.collect::<io::Result<Vec<_>>>()?;
    entries.retain(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."));
    entries.sort_by_key(fs::DirEntry::file_name);
    for path in entries.iter().map(fs::DirEntry::path) {
        let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
        if fs::metadata(&path)?.is_dir() {
            gather(&path, paths)?;
        } else if ["yaml", "yml", "json", "jsonl"].iter().any(|known| extension == *known) {
            paths.push(path);
        }
    }
    Ok(())
}
