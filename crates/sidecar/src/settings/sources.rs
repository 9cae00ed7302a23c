//! Where a setting's value comes from: a flag, `URSA_*`, `KUMA_*`, the config file or its default, in that order.

use std::{collections::BTreeMap, fmt::Display, fs, str::FromStr, time::Duration};

use anyhow::{Context, Result, anyhow, bail, ensure};
use clap::{Arg, ArgAction, ArgMatches};
use serde_json::Value;

use super::table::{self, Setting};

type Table = &'static [&'static Setting];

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
    let variables = Arg::new(VARIABLES).long(VARIABLES).short('v').value_name("NAME=VALUE").action(ArgAction::Append);
    flags_of(table::ALL).chain([
        variables.help("A value for {{ NAME }} in the resource"),
        Arg::new(CONFIG_FILE).long(CONFIG_FILE).short('c').value_name("FILE").help("A YAML file of settings"),
    ])
}

pub fn flags_of(table: Table) -> impl Iterator<Item = Arg> {
    table.iter().filter(|setting| !setting.flag.is_empty()).map(|setting| {
        let unstated = setting.default.is_empty() || setting.is_list();
        let default = if unstated { String::new() } else { format!(" [default: {}]", setting.default) };
        let help = format!("{} [env: URSA_{}]{default}", setting.help, setting.variable);
        let short = (setting.flag == table::RESOURCE_FILE.flag).then_some('d');
        let flag = Arg::new(setting.flag).long(setting.flag).short(short).help(help).hide(setting.is_inert());
        if setting.is_list() {
            return flag.value_name("LIST").action(ArgAction::Append);
        }
        let flag = flag.overrides_with(setting.flag);
        match setting.is_switch() {
            true => flag.value_name("BOOL").num_args(0..=1).require_equals(true).default_missing_value("true"),
            false => flag.value_name("VALUE"),
        }
    })
}

pub struct Sources<'a> {
    pub flags: &'a ArgMatches,
    pub environment: BTreeMap<String, String>,
    table: Table,
    /// Each value, with the name of its file. A list has an item on each line.
    files: BTreeMap<String, (String, String)>,
}

impl<'a> Sources<'a> {
    /// Those of `ursa-dp`.
    pub fn new(flags: &'a ArgMatches, environment: impl Iterator<Item = (String, String)>) -> Result<Self> {
        let file = flags.try_get_one::<String>(CONFIG_FILE).ok().flatten();
        let sources = Self::of(table::ALL, flags, environment.collect(), file.map(String::as_str))?;
        sources.refuse_unknown_variables("URSA_")?;
        Ok(sources)
    }

    /// A later file wins over an earlier one.
    pub fn of<'p>(
        table: Table,
        flags: &'a ArgMatches,
        environment: BTreeMap<String, String>,
        paths: impl IntoIterator<Item = &'p str>,
    ) -> Result<Self> {
        let mut sources = Self { flags, environment, table, files: BTreeMap::new() };
        for path in paths {
            let text = if path == "-" { Ok(std::io::read_to_string(std::io::stdin())?) } else { read_text(path) };
            let read = text.and_then(|text| sources.flatten(path, "", serde_saphyr::from_str(&text)?));
            read.with_context(|| format!("cannot use the config file {path}"))?;
        }
        Ok(sources)
    }

    fn flatten(&mut self, file: &str, path: &str, value: Value) -> Result<()> {
        let setting = self.table.iter().find(|setting| setting.path == path);
        let scalar = |value| match value {
            Value::String(text) => Ok(text),
            Value::Array(_) | Value::Object(_) => bail!("{path} cannot hold a list or a mapping there"),
            scalar => Ok(scalar.to_string()),
        };
        let items: Result<Vec<String>> = match (value, setting) {
            (Value::Null, _) => return Ok(()),
            (Value::Object(fields), None) => {
                let dot = if path.is_empty() { "" } else { "." };
                let mut fields = fields.into_iter();
                return fields.try_for_each(|(name, value)| self.flatten(file, &format!("{path}{dot}{name}"), value));
            }
            _ if path.is_empty() => bail!("it must be a mapping of settings"),
            (_, None) => {
                let known = self.table.iter().map(|setting| setting.path.into());
                bail!("{path} is not a setting{}", suggestion(path, known))
            }
            (Value::Array(items), Some(setting)) if setting.is_list() => items.into_iter().map(scalar).collect(),
            (Value::Object(pairs), Some(setting)) if setting.is_list() => {
                pairs.into_iter().map(|(name, value)| Ok(format!("{name}:{}", scalar(value)?))).collect()
            }
            (value, _) => scalar(value).map(|text| vec![text]),
        };
        self.files.insert(path.to_owned(), (items?.join("\n"), file.to_owned()));
        Ok(())
    }

    pub fn refuse_unknown_variables(&self, prefix: &'static str) -> Result<()> {
        let Some(unknown) = self.unknown_variables(prefix).next() else { return Ok(()) };
        let known = every_setting().map(|setting| format!("URSA_{}", setting.variable));
        bail!("{unknown} is not a setting{}", suggestion(unknown, known))
    }

    pub fn unknown_variables(&self, prefix: &'static str) -> impl Iterator<Item = &str> {
        let is_known = |name: &str| {
            name.split_once('_').is_some_and(|(_, suffix)| every_setting().any(|setting| setting.variable == suffix))
        };
        let unknown = (self.environment.iter())
            .filter(move |(name, value)| name.starts_with(prefix) && !is_known(name) && !is_service_link(name, value));
        unknown.map(|(name, _)| name.as_str())
    }

    /// The value, and how to name its source in an error.
    pub fn find(&self, setting: &Setting) -> (&str, String) {
        let default = if setting.is_list() { "" } else { setting.default };
        self.given(setting).unwrap_or_else(|| (default, setting.path.into()))
    }

    /// As [`Self::find`], without the default.
    pub fn given(&self, setting: &Setting) -> Option<(&str, String)> {
        let flag = || Some((self.flags.try_get_one::<String>(setting.flag).ok()??, format!("--{}", setting.flag)));
        let variable = |prefix: &str| {
            let name = format!("{prefix}{}", setting.variable);
            Some((self.environment.get(&name).filter(|value| !value.is_empty())?, name))
        };
        let file = || self.files.get(setting.path).map(|(value, file)| (value, format!("{} in {file}", setting.path)));
        let found = flag().or_else(|| variable("URSA_")).or_else(|| variable("KUMA_")).or_else(file);
        found.map(|(value, source)| (value.as_str(), source))
    }

    /// The items of a list, from repeated flags or a list in a file, each split further at `separators`.
    pub fn list<T: FromStr<Err: Display>>(&self, setting: &Setting, separators: &[char]) -> Result<Vec<T>> {
        let (value, source) = self.find(setting);
        let flags = self.flags.try_get_many::<String>(setting.flag).ok().flatten();
        let values = flags.map_or_else(|| vec![value], |values| values.map(String::as_str).collect());
        let items = values.into_iter().flat_map(str::lines).flat_map(|line| line.split(separators)).map(str::trim);
        items
            .filter(|item| !item.is_empty())
            .map(|item| item.parse().map_err(|error| anyhow!("{source} cannot have {item:?}: {error}")))
            .collect()
    }

    pub fn duration(&self, setting: &Setting) -> Result<Duration> {
        let duration: ursa_model::Duration = self.parse(setting)?;
        ensure!(duration >= ursa_model::Duration::ZERO, "{} cannot be negative", self.find(setting).1);
        Ok(duration.to_std())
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

/// The proxy and the installer of its rules may share an environment.
fn every_setting() -> impl Iterator<Item = &'static &'static Setting> {
    table::ALL.iter().chain(crate::transparent::SETTINGS)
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
