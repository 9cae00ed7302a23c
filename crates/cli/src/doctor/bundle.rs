//! The support bundle. Secrets are never asked for, and all else is scrubbed as it goes in.

use std::path::Path;

use anyhow::{Context, Result};
use flate2::{Compression, write::GzEncoder};
use serde::Serialize;
use tempfile::NamedTempFile;
use ursa_model::Timestamp;

use super::{Report, evidence::Evidence, scrub::scrub};
use crate::{output::note, session::Session};

struct Archive(tar::Builder<GzEncoder<NamedTempFile>>);

impl Archive {
    fn add(&mut self, name: &str, content: &impl Serialize) -> Result<()> {
        let mut document = serde_json::to_value(content)?;
        scrub(&mut document);
        let (bytes, mut header) = (serde_json::to_vec_pretty(&document)?, tar::Header::new_gnu());
        header.set_size(bytes.len() as u64);
        header.set_mode(0o600);
        header.set_mtime(Timestamp::now().as_second().unsigned_abs());
        Ok(self.0.append_data(&mut header, format!("ursa-support/{name}.json"), bytes.as_slice())?)
    }

    /// What could not be read is in the bundle as the reason.
    fn add_answer<T: Serialize>(&mut self, name: &str, answer: &Result<T, String>) -> Result<()> {
        match answer {
            Ok(content) => self.add(name, content),
            Err(reason) => self.add(&format!("{name}.error"), reason),
        }
    }
}

/// The file appears whole or not at all, and only its owner may read it.
pub fn write(session: &Session, evidence: &Evidence, report: &Report, path: &Path) -> Result<()> {
    let failed = || format!("cannot write {}", path.display());
    let file = NamedTempFile::new_in(path.parent().unwrap_or(Path::new("."))).with_context(failed)?;
    let mut archive = Archive(tar::Builder::new(GzEncoder::new(file, Compression::default())));
    archive.add("checks", report)?;
    if let Ok(answers) = evidence {
        archive.add("control-plane", &answers.index)?;
        archive.add_answer("settings", &answers.settings)?;
        archive.add_answer("status", &answers.status)?;
        archive.add_answer("analysis", &answers.findings)?;
        let client = session.client()?;
        for path in ["_history", "_rollouts"] {
            let answer = client.json::<serde_json::Value>(&[path], &[]);
            archive.add_answer(path.trim_start_matches('_'), &answer.map_err(|error| error.to_string()))?;
        }
        note("Reading the resources...");
        for kind in session.registry.kinds().filter(|kind| !kind.internal && !kind.admin_only) {
            let items = client.list(&[kind.plural], &[]).map(|listing| listing.items).map_err(|it| it.to_string());
            if !items.as_ref().is_ok_and(Vec::is_empty) {
                archive.add_answer(&format!("resources/{}", kind.plural), &items)?;
            }
        }
    }
    let file = archive.0.into_inner().and_then(GzEncoder::finish).with_context(failed)?;
    file.persist(path).map(drop).with_context(failed)
}
