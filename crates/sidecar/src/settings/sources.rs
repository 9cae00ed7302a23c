//! Where a setting's value comes from: a flag, `URSA_*`, `KUMA_*`, the config file or its default, in that order.

use std::{collections::BTreeMap, fmt::Display, fs, str::FromStr};

use anyhow::{Context, Result, anyhow, bail};
use clap::{Arg, ArgAction, ArgMatches};
use serde_json::Value;

use super::table::{self, Setting};

const CONFIG_FILE: &str = "config-file";
pub const LOG_LEVEL: &str = "log-level";
pub const VARIABLES: &str = "dataplane-var";

pub fn global_flags() -> [Arg; 1] {
    let levels = ["off", "error", "warn", "info", "debug"];
    [Arg::new(LOG_LEVEL)
        .long(LOG_LEVEL)
        .global(true)
        .value_parser(levels)
        .default_value("info")
        .help("How much to log")]
}

pub fn run_flags() -> impl Iterator<Item = Arg> {
    let flags = table::ALL.iter().filter(|setting| !setting.flag.is_empty()).map(|setting| {
        let default =
            if setting.default.is_empty() { String::new() } else { format!(" [default: {}]", setting.default) };
        let help = format!("{} [env: URSA_{}]{default}", setting.help, setting.variable);
        let short = (setting.flag == table::RESOURCE_FILE.flag).then_some('d');
        let flag = Arg::new(setting.flag).long(setting.flag).short(short).help(help).overrides_with(setting.flag);
        match setting.is_switch() {
            true => flag.value_name("BOOL").num_args(0..=1).require_equals(true).default_missing_value("true"),
            false => flag.value_name("VALUE"),
        }
    });
    let variables = Arg::new(VARIABLES).long(VARIABLES).short('v').value_name("NAME=VALUE").action(ArgAction::Append);
    flags.chain([
        variables.help("A value for {{ NAME }} in the resource"),
        Arg::new(CONFIG_FILE).long(CONFIG_FILE).short('c').value_name("FILE").help("A YAML file of settings"),
    ])
}

pub struct Sources<'a> {
    pub flags: &'a ArgMatches,
    environment: BTreeMap<String, String>,
    file: BTreeMap<String, String>,
}

impl<'a> Sources<'a> {
    pub fn new(flags: &'a ArgMatches, environment: impl Iterator<Item = (String, String)>) -> Result<Self> {
        let mut file = BTreeMap::new();
        if let Ok(Some(path)) = flags.try_get_one::<String>(CONFIG_FILE) {
            let read = read_text(path).and_then(|text| flatten("", serde_saphyr::from_str(&text)?, &mut file));
            read.with_context(|| format!("cannot use the config file {path}"))?;
        }
        let sources = Self { flags, environment: environment.collect(), file };
        if let Some(unknown) = sources.unknown_variables("URSA_").next() {
            let known = table::ALL.iter().map(|setting| format!("URSA_{}", setting.variable));
            bail!("{unknown} is not a setting of ursa-dp{}", suggestion(unknown, known));
        }
        Ok(sources)
    }

    pub fn unknown_variables(&self, prefix: &'static str) -> impl Iterator<Item = &str> {
        let is_known = |suffix: &str| table::ALL.iter().any(|setting| setting.variable == suffix);
        let unknown = self.environment.iter().filter(move |(name, value)| {
            name.strip_prefix(prefix).is_some_and(|suffix| !is_known(suffix) && !is_service_link(name, value))
        });
        unknown.map(|(name, _)| name.as_str())
    }

    /// The value, and how to name its source in an error.
    pub fn find(&self, setting: &Setting) -> (&str, String) {
        let flag = || Some((self.flags.try_get_one::<String>(setting.flag).ok()??, format!("--{}", setting.flag)));
        let variable = |prefix: &str| {
            let name = format!("{prefix}{}", setting.variable);
            Some((self.environment.get(&name).filter(|value| !value.is_empty())?, name))
        };
        let file = || Some((self.file.get(setting.path)?, format!("{} in the config file", setting.path)));
        let found = flag().or_else(|| variable("URSA_")).or_else(|| variable("KUMA_")).or_else(file);
        found.map_or_else(|| (setting.default, setting.path.into()), |(value, source)| (value.as_str(), source))
    }

    pub fn text(&self, setting: &Setting) -> String {
        self.find(setting).0.to_owned()
    }

    pub fn optional(&self, setting: &Setting) -> Option<String> {
        Some(self.text(setting)).filter(|text| !text.is_empty())
    }

    pub fn parse<T: FromStr<Err: Display>>(&self, setting: &Setting) -> Result<T> {
        let (value, source) = self.find(setting);
        value.trim().parse().map_err(|error| anyhow!("{source} cannot be {value:?}: {error}"))
    }

    /// The value among `choices`, in any case, or `None` if it is empty.
    pub fn choice(&self, setting: &Setting, choices: &[&'static str]) -> Result<Option<&'static str>> {
        let (value, source) = self.find(setting);
        let found = choices.iter().copied().find(|choice| choice.eq_ignore_ascii_case(value.trim()));
        if found.is_none() && !value.is_empty() {
            bail!("{source} cannot be {value:?}: use one of {}", choices.join(", "));
        }
        Ok(found)
    }

    pub fn switch(&self, setting: &Setting) -> Result<bool> {
        Ok(matches!(self.choice(setting, &["true", "false", "1", "0"])?, Some("true" | "1")))
    }
}

/// Reads text as editors and shells save it: UTF-8 or UTF-16, with or without a byte order mark.
pub fn read_text(path: &str) -> Result<String> {
    let bytes = fs::read(path)?;
    let utf16 = |rest: &[u8], unit: fn([u8; 2]) -> u16| {
        String::from_utf16(&rest.as_chunks().0.iter().copied().map(unit).collect::<Vec<_>>()).ok()
    };
    let text = match bytes.as_slice() {
        [0xff, 0xfe, rest @ ..] => utf16(rest, u16::from_le_bytes),
        [0xfe, 0xff, rest @ ..] => utf16(rest, u16::from_be_bytes),
        [0xef, 0xbb, 0xbf, rest @ ..] | rest => String::from_utf8(rest.to_vec()).ok(),
    };
    text.context("it is not UTF-8 or UTF-16 text")
}

fn flatten(path: &str, value: Value, out: &mut BTreeMap<String, String>) -> Result<()> {
    let text = match value {
        Value::Null => return Ok(()),
        Value::Object(fields) => {
            let dot = if path.is_empty() { "" } else { "." };
            return fields.into_iter().try_for_each(|(name, value)| flatten(&format!("{path}{dot}{name}"), value, out));
        }
        _ if path.is_empty() => bail!("it must be a mapping of settings"),
        Value::Array(_) => bail!("{path} cannot be a list"),
        Value::String(text) => text,
        scalar => scalar.to_string(),
    };
    if !table::ALL.iter().any(|setting| setting.path == path) {
        bail!("{path} is not a setting{}", suggestion(path, table::ALL.iter().map(|setting| setting.path.into())));
    }
    out.insert(path.to_owned(), text);
    Ok(())
}

fn suggestion(wrong: &str, known: impl Iterator<Item = String>) -> String {
    let nearest = known.map(|name| (strsim::levenshtein(wrong, &name), name)).min();
    nearest
        .filter(|(distance, _)| *distance <= 4)
        .map(|(_, name)| format!("; did you mean {name}?"))
        .unwrap_or_default()
}

/// Kubernetes gives each pod variables for the services in its namespace, and one may be called `ursa-...`.
fn is_service_link(name: &str, value: &str) -> bool {
    let numbered_port = name.rsplit("_PORT_").next().is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit()));
    let url = name.ends_with("_PORT") && value.contains("://");
    name.ends_with("_SERVICE_HOST") || name.contains("_SERVICE_PORT") || numbered_port || url
}
