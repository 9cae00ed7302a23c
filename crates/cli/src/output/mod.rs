//! Results go to standard output, and everything else to standard error.

mod table;
mod tree;

use std::io::{self, Write};

use anyhow::Result;
use clap::ValueEnum;
use serde::Serialize;
pub use table::Table;
pub use tree::Tree;
use ursa_model::Timestamp;

#[derive(Clone, Copy, Default, PartialEq, ValueEnum)]
pub enum Format {
    /// A table that fits the terminal
    #[default]
    Table,
    /// A table with every column, uncut
    Wide,
    Yaml,
    Json,
}

impl Format {
    pub fn print(self, data: &impl Serialize, table: impl FnOnce() -> Result<Table>) -> Result<()> {
        print(match self {
            Self::Table => table()?.without_details().fitted(terminal_width()).to_string(),
            Self::Wide => table()?.to_string(),
            Self::Yaml => yaml(&serde_json::to_string(data)?)?,
            Self::Json => serde_json::to_string_pretty(&Tree::parse(&serde_json::to_string(data)?)?)? + "\n",
        })
    }
}

pub fn print(text: impl AsRef<[u8]>) -> Result<()> {
    let mut out = io::stdout().lock();
    Ok(out.write_all(text.as_ref()).and_then(|()| out.flush())?)
}

pub fn note(text: impl AsRef<str>) {
    _ = writeln!(io::stderr(), "{}", printable(text.as_ref(), "\n"));
}

pub fn yaml(json: &str) -> Result<String> {
    Ok(Tree::parse(json)?.to_yaml())
}

/// Keeps text from a file or a server from steering the terminal.
pub fn printable(text: &str, allowed: &str) -> String {
    text.replace(|c: char| c.is_control() && !allowed.contains(c), "\u{fffd}")
}

/// Output that goes to a program is never cut.
fn terminal_width() -> usize {
    let size = rustix::termios::tcgetwinsize(io::stdout()).ok();
    size.map(|size| usize::from(size.ws_col)).filter(|width| *width > 0).unwrap_or(usize::MAX)
}

pub fn ago(time: Option<Timestamp>) -> String {
    time.map_or("never".into(), |time| span(Timestamp::now().as_second() - time.as_second()))
}

/// A number of seconds, in its largest whole unit.
pub fn span(seconds: i64) -> String {
    let units = [("y", 365 * 86_400), ("d", 86_400), ("h", 3_600), ("m", 60)];
    let (unit, length) = units.into_iter().find(|(_, length)| seconds >= *length).unwrap_or(("s", 1));
    format!("{}{unit}", seconds.max(0) / length)
}

/// A string without its quotes, and anything else as JSON.
pub fn text(value: &serde_json::Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}
