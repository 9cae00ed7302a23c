//! The commands that say what would happen, or why it does. Each exits as diff(1) does: 0 if there is nothing to
//! report, 1 if there is, and 2 on an error.

pub mod analyze;
pub mod diff;
pub mod explain;
#[cfg(test)]
mod tests;
pub mod validate;

use std::{fmt::Display, io};

use anyhow::{Result, anyhow};
use clap::ValueEnum;
use reqwest::StatusCode;
use serde::Serialize;

use crate::{
    client::{Client, status_of},
    exit::Exit,
    output::{self, Format, Table},
};

const TROUBLE: u8 = 2;
/// How many names are listed on one line.
const MOST_SHOWN: usize = 10;

#[derive(Clone, Copy, Default, ValueEnum)]
pub enum Style {
    #[default]
    Text,
    Yaml,
    Json,
}

impl Style {
    /// A reader that has seen enough does not change the exit code.
    pub fn print(self, data: &impl Serialize, lines: impl FnOnce() -> Vec<String>) -> Result<()> {
        let printed = match self {
            Self::Text => {
                output::print(lines().iter().map(|line| output::printable(line, "") + "\n").collect::<String>())
            }
            Self::Yaml => Format::Yaml.print(data, || Ok(Table::default())),
            Self::Json => Format::Json.print(data, || Ok(Table::default())),
        };
        let is_closed = |error: &anyhow::Error| {
            error.downcast_ref::<io::Error>().is_some_and(|it| it.kind() == io::ErrorKind::BrokenPipe)
        };
        printed.or_else(|error| if is_closed(&error) { Ok(()) } else { Err(error) })
    }
}

/// Ends with a command's code.
pub fn exit(outcome: Result<u8>) -> Result<()> {
    match outcome {
        Ok(0) => Ok(()),
        Ok(code) => Err(Exit { code, message: String::new() }.into()),
        Err(error) => Err(Exit { code: TROUBLE, message: format!("{error:#}") }.into()),
    }
}

/// Kuma answers as it does for any path that it lacks.
fn unless_kuma(client: &Client, command: &str, error: anyhow::Error) -> anyhow::Error {
    let is_lacking = matches!(
        status_of(&error),
        Some(StatusCode::NOT_FOUND | StatusCode::METHOD_NOT_ALLOWED | StatusCode::BAD_REQUEST)
    );
    if is_lacking && !client.is_ursa() {
        anyhow!("{command} needs an Ursa control plane, and this is none")
    } else {
        error
    }
}

fn some_of(names: &[impl Display]) -> String {
    let listed = names.iter().take(MOST_SHOWN).map(ToString::to_string).collect::<Vec<_>>().join(", ");
    if names.len() > MOST_SHOWN { format!("{listed} and {} more", names.len() - MOST_SHOWN) } else { listed }
}

pub fn counted(count: usize, one: &str, many: &str) -> String {
    format!("{count} {}", if count == 1 { one } else { many })
}

/// A value on one line, without quotes where it is plain text.
fn inline(value: &serde_json::Value) -> String {
    value.as_str().filter(|text| !text.is_empty()).map_or_else(|| value.to_string(), Into::into)
}
