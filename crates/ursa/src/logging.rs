use std::{
    fs::File,
    io::{self, IsTerminal, Write, stderr},
    os::unix::fs::OpenOptionsExt,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use tracing::level_filters::LevelFilter;
use tracing_subscriber::{filter::Targets, fmt, prelude::*};

use crate::settings::{LogFormat, LogLevel};

pub fn start(level: LogLevel, format: LogFormat, audit_file: Option<PathBuf>) -> Result<()> {
    let level = match level {
        LogLevel::Off => LevelFilter::OFF,
        LogLevel::Error => LevelFilter::ERROR,
        LogLevel::Warn => LevelFilter::WARN,
        LogLevel::Info => LevelFilter::INFO,
        LogLevel::Debug => LevelFilter::DEBUG,
    };
    // Libraries' finer levels would print headers and queries, and so tokens and keys.
    let filter = Targets::new().with_target("ursa", level).with_default(level.min(LevelFilter::WARN));
    let lines = fmt::layer().with_writer(stderr);
    let lines = match format {
        // By itself it obeys NO_COLOR, but would colour a file.
        LogFormat::Text if !stderr().is_terminal() => lines.with_ansi(false).boxed(),
        LogFormat::Text => lines.boxed(),
        LogFormat::Json => lines.json().flatten_event(true).boxed(),
    };
    let audit = audit_file.map(|path| {
        append_to(&path).with_context(|| format!("cannot write the audit log {}", path.display()))?;
        let lines = fmt::layer().json().flatten_event(true).with_target(false).with_level(false);
        let only_audit = Targets::new().with_target(ursa_api::AUDIT_TARGET, LevelFilter::INFO);
        anyhow::Ok(lines.with_writer(move || AuditFile(path.clone())).with_filter(only_audit))
    });
    tracing_subscriber::registry().with(lines.with_filter(filter)).with(audit.transpose()?).init();
    Ok(())
}

/// Opened for each line, so that it can be rotated by renaming it.
struct AuditFile(PathBuf);

impl Write for AuditFile {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        if let Err(error) = append_to(&self.0).and_then(|mut file| file.write_all(line)) {
            _ = write!(stderr(), "cannot write the audit log ({error}): {}", String::from_utf8_lossy(line));
        }
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn append_to(path: &Path) -> io::Result<File> {
    File::options().create(true).append(true).mode(0o600).open(path)
}
