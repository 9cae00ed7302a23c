use std::collections::BTreeMap;

use anyhow::{Context, Result};
use clap::Args;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use ursa_model::{
    FieldError, Str,
    preview::{CallChange, Difference, Effect, Party, Preview, ProxyGroup, ResourceChange},
};

use super::{Style, counted, inline, some_of, unless_kuma};
use crate::{files::Files, output, session::Session};

/// How many groups, and how many sets of calls, the text shows.
const MOST_PARTS: usize = 20;

#[derive(Args)]
#[command(after_help = "Exit codes: 0 nothing would change, 1 something would, 2 an error.")]
pub struct Options {
    #[command(flatten)]
    files: Files,
    #[arg(short, long, value_enum, default_value_t)]
    output: Style,
}

#[derive(Deserialize)]
struct DryRun {
    revision: u64,
    items: Vec<Item>,
    preview: Preview,
}

#[derive(Deserialize)]
struct Item {
    #[serde(default)]
    warnings: Vec<FieldError>,
}

#[derive(Serialize)]
struct Shown<'a> {
    /// What it was compared with.
    revision: u64,
    #[serde(flatten)]
    preview: &'a Preview,
}

pub fn run(session: &Session, Options { files, output }: &Options) -> Result<u8> {
    let (inputs, client) = (files.read(session)?, session.client()?);
    let answer = files.send(client, &inputs, &[("dryRun", "true".into())], None);
    let answer = answer.map_err(|error| unless_kuma(client, "diff", error))?;
    let DryRun { revision, items, preview } =
        serde_json::from_slice(&answer).context("the server's answer cannot be read")?;
    inputs.iter().zip(&items).for_each(|(input, item)| input.warn(&item.warnings));
    output.print(&Shown { revision, preview: &preview }, || lines(&preview))?;
    Ok((!preview.resources.is_empty()).into())
}

pub(super) fn lines(preview: &Preview) -> Vec<String> {
    if preview.resources.is_empty() {
        return Vec::new();
    }
    let mut parts: Vec<Vec<String>> = preview.resources.iter().map(resource).collect();
    parts.extend(preview.groups.iter().take(MOST_PARTS).map(group));
    if let Some(rest) = preview.groups.get(MOST_PARTS..).filter(|rest| !rest.is_empty()) {
        let proxies = counted(rest.iter().map(|group| group.proxies.len()).sum(), "more proxy", "more proxies");
        parts.push(vec![format!("{proxies} would change in other ways; -o yaml lists them")]);
    }
    parts.extend(preview.calls.iter().take(MOST_PARTS).map(calls));
    if preview.calls.len() > MOST_PARTS {
        parts.push(vec!["More calls would become denied or allowed; -o yaml lists them".into()]);
    }
    let setbacks =
        preview.setbacks.iter().map(|it| format!("Would fail in zone {}: {}: {}", it.zone, it.resource, it.message));
    let gaps = preview.not_previewed.iter().map(|gap| format!("Not previewed: {}", gap.reason));
    parts.push(setbacks.chain(gaps).chain([summary(preview)]).collect());
    parts.join(&String::new())
}

fn summary(preview: &Preview) -> String {
    let proxies = preview.groups.iter().map(|group| group.proxies.len()).sum();
    let mut text = format!(
        "{} and {} would change",
        counted(preview.resources.len(), "resource", "resources"),
        counted(proxies, "proxy", "proxies")
    );
    for (allowed, word) in [(false, "denied"), (true, "allowed")] {
        let pairs = preview.calls.iter().filter(|it| it.allowed == allowed).map(|it| it.from.len() * it.to.len()).sum();
        if pairs > 0 {
            text += &format!("; {} would become {word}", counted(pairs, "call", "calls"));
        }
    }
    text + if preview.not_previewed.is_empty() { "." } else { ", as far as is known." }
}

fn resource(ResourceChange { kind, mesh, name, result, differences, hidden }: &ResourceChange) -> Vec<String> {
    let slash = if mesh.is_empty() { "" } else { "/" };
    let mut lines = vec![format!("{} {kind} {mesh}{slash}{name} would be {result}", sign(*result))];
    lines.extend(differences.iter().flat_map(difference).map(|line| format!("    {line}")));
    lines.extend(hidden.then(|| "    (secret content is not shown)".into()));
    lines
}

fn group(ProxyGroup { kind, mesh, result, proxies, changes, omitted }: &ProxyGroup) -> Vec<String> {
    let plural = format!("{kind}{}", if kind.ends_with('s') { "es" } else { "s" });
    let of_mesh = if mesh.is_empty() { String::new() } else { format!(" of mesh {mesh}") };
    let verb = match result {
        Effect::Changed => "change",
        Effect::Created => "get a configuration",
        Effect::Deleted => "get no more changes",
    };
    let mut lines = vec![format!("{}{of_mesh} would {verb}", counted(proxies.len(), kind, &plural))];
    lines.extend(by_zone(proxies).map(|(zone, names)| format!("  in zone {zone}: {names}")));
    for change in changes {
        lines.push(format!("  {} {} {}", sign(change.result), change.kind, some_of(&change.names)));
        // The whole of a resource that goes would bury what changes.
        let differences = change.differences.iter().filter(|_| change.result != Effect::Deleted);
        lines.extend(differences.flat_map(difference).map(|line| format!("      {line}")));
    }
    lines.extend((*omitted > 0).then(|| format!("  and {}", counted(*omitted, "more change", "more changes"))));
    lines
}

fn calls(CallChange { mesh, from, to, reason, .. }: &CallChange) -> Vec<String> {
    let side = |word, parties| by_zone(parties).map(move |(zone, names)| format!("  {word} zone {zone}: {names}"));
    let heading = format!("Calls in mesh {mesh} would become {reason}");
    [heading].into_iter().chain(side("from", from)).chain(side("to", to)).collect()
}

fn by_zone(parties: &[Party]) -> impl Iterator<Item = (&Str, String)> {
    let mut zones: BTreeMap<&Str, Vec<&Str>> = BTreeMap::new();
    parties.iter().for_each(|party| zones.entry(&party.zone).or_default().push(&party.name));
    zones.into_iter().map(|(zone, names)| (zone, some_of(&names)))
}

fn sign(effect: Effect) -> char {
    match effect {
        Effect::Changed => '~',
        Effect::Created => '+',
        Effect::Deleted => '-',
    }
}

fn difference(Difference { path, before, after }: &Difference) -> Vec<String> {
    let is_scalar = |value: &Value| !value.is_object() && !value.is_array();
    if let Some((before, after)) =
        before.as_ref().zip(after.as_ref()).filter(|(old, new)| is_scalar(old) && is_scalar(new))
    {
        return vec![format!("~ {path}: {} -> {}", inline(before), inline(after))];
    }
    let mut lines = Vec::new();
    for (sign, value) in
        [('-', before), ('+', after)].into_iter().filter_map(|(sign, side)| Some((sign, side.as_ref()?)))
    {
        let yaml = output::yaml(&value.to_string()).unwrap_or_else(|_| value.to_string());
        if path.is_empty() {
            lines.extend(yaml.lines().map(|line| format!("{sign} {line}")));
        } else if is_scalar(value) {
            lines.push(format!("{sign} {path}: {}", inline(value)));
        } else {
            lines.push(format!("{sign} {path}:"));
            lines.extend(yaml.lines().map(|line| format!("{sign}   {line}")));
        }
    }
    lines
}
