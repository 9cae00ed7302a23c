//! Kuma picks one legacy policy for a connection: the one whose selectors name the most tags, then the most exact
//! values, and then the newest. Equivalents are numbered in that order, since the first name wins among targetRef
//! policies.

use std::{cmp::Reverse, collections::BTreeSet};

use serde_json::{Value, json};
use ursa_model::{Labels, Str, label};

use super::{Context, Equivalent, Outcome, field, legacy};
use crate::Entry;

pub(super) const ANY: &str = "*";

legacy! {
    struct Selector {
        r#match: Labels,
    }
}

/// The part of a policy that has one selector of proxies, and so one equivalent.
pub(super) struct Piece<'a> {
    pub entry: &'a Entry,
    pub name: String,
    pub proxies: Labels,
    /// What those proxies call: some services, or only [`ANY`].
    pub services: BTreeSet<Str>,
    /// The policy that it first shuts out, if there is one.
    pub outranks: Option<&'a Entry>,
    position: usize,
}

pub(super) type Convert = fn(&Context<'_>, &Piece<'_>, &mut Equivalent) -> Result<(), String>;

pub(super) fn selectors(entry: &Entry, name: &str) -> Result<BTreeSet<Labels>, String> {
    let all: BTreeSet<Labels> = field::<Vec<Selector>>(entry, name)?.into_iter().map(|it| it.r#match).collect();
    if all.is_empty() { Err(format!("it has no {name}")) } else { Ok(all) }
}

/// Converts policies that act on their sources' outbounds.
pub(super) fn each_outbound(context: &Context<'_>, entries: &[&Entry], convert: Convert) -> Vec<Outcome> {
    let split = |entry: &Entry| {
        let destinations = selectors(entry, "destinations")?;
        // An outbound is matched by its service alone, so a selector with another tag never fits.
        let services = destinations.iter().filter(|it| it.len() == 1).filter_map(|it| it.get(label::SERVICE).cloned());
        let (any, named): (BTreeSet<_>, BTreeSet<_>) = services.partition(|service| service == ANY);
        let groups = [named, any].into_iter().filter(|group| !group.is_empty());
        let sources = selectors(entry, "sources")?;
        Ok(groups.flat_map(|group| sources.iter().map(move |it| (it.clone(), group.clone()))).collect())
    };
    each(entries, split, |piece, equivalent| {
        convert(context, piece, equivalent)?;
        if !context.has_routes {
            let problem = "Kuma ignores it while the mesh has no TrafficRoute, but will obey its equivalent";
            equivalent.note(problem, "Leave the equivalent out, unless you want it to take effect");
        }
        if let Some(other) = piece.outranks {
            let problem = format!(
                "Where it overlaps {} {}, Kuma uses only the more specific or newer one. Their equivalents are merged",
                other.kind, other.name
            );
            equivalent.note(problem, "Check the result with `ursactl explain` or `kumactl inspect dataplane`");
        }
        Ok(())
    })
}

/// `split` gives a policy's pieces, as their proxies and services.
pub(super) fn each(
    entries: &[&Entry],
    split: impl Fn(&Entry) -> Result<Vec<(Labels, BTreeSet<Str>)>, String>,
    convert: impl Fn(&Piece<'_>, &mut Equivalent) -> Result<(), String>,
) -> Vec<Outcome> {
    let (mut outcomes, mut pieces) = (Vec::new(), Vec::new());
    for (position, &entry) in entries.iter().enumerate() {
        let piece =
            |(proxies, services)| Piece { entry, name: String::new(), proxies, services, outranks: None, position };
        outcomes.push(
            split(entry).map(|parts| pieces.extend(parts.into_iter().map(piece))).map(|()| Equivalent::default()),
        );
    }
    pieces.sort_by_key(|it| (Reverse((it.rank(), it.entry.created)), it.entry.name.clone()));
    let digits = pieces.len().to_string().len().max(3);
    for index in 0..pieces.len() {
        let Some((piece, weaker)) = pieces[index..].split_first_mut() else { break };
        let rival = weaker.iter().find(|it| it.position != piece.position && it.overlaps(piece));
        let is_guess =
            |it: &&Piece<'_>| it.rank() == piece.rank() && it.entry.created.and(piece.entry.created).is_none();
        if let (Some(rival), Ok(equivalent)) = (rival.filter(is_guess), &mut outcomes[piece.position]) {
            let problem = format!(
                "Kuma obeys the newer of it and {}. The input has no creation times, so the names decided",
                rival.entry.name
            );
            equivalent.note(problem, "Check the live Kuma instead");
        }
        piece.outranks = rival.map(|it| it.entry);
        piece.name = format!("legacy-{:0digits$}-{}", index + 1, dns_label(piece.entry.display_name(), 48));
        let outcome = &mut outcomes[piece.position];
        if let Ok(equivalent) = outcome
            && let Err(reason) = convert(piece, equivalent)
        {
            *outcome = Err(reason);
        }
    }
    outcomes
}

impl Piece<'_> {
    /// The top-level `targetRef`.
    pub fn target(&self) -> Result<Value, String> {
        let tags = self.proxies.filtered(|key, value| (key, value) != (label::SERVICE, ANY));
        if !tags.iter().any(|(_, value)| value == ANY) {
            return Ok(subset(&tags));
        }
        let service =
            tags.get(label::SERVICE).ok_or("only a reference to one service can ask for any value of a tag")?;
        Ok(json!({"kind": "MeshServiceSubset", "name": service, "tags": tags.without(label::SERVICE)}))
    }

    fn rank(&self) -> (usize, usize) {
        let values = || self.proxies.iter().map(|(_, value)| value).chain(self.services.first());
        (values().count(), values().filter(|value| *value != ANY).count())
    }

    fn overlaps(&self, other: &Self) -> bool {
        let agrees = |(key, value): (&Str, &Str)| {
            value == ANY || other.proxies.get(key).is_none_or(|theirs| theirs == ANY || theirs == value)
        };
        let is_for_all = |piece: &Self| piece.services.is_empty() || piece.services.contains(ANY);
        self.proxies.iter().all(agrees)
            && (is_for_all(self) || is_for_all(other) || !self.services.is_disjoint(&other.services))
    }
}

pub(super) fn subset(tags: &Labels) -> Value {
    if tags.is_empty() { json!({"kind": "Mesh"}) } else { json!({"kind": "MeshSubset", "tags": tags}) }
}

pub(super) fn dns_label(text: &str, longest: usize) -> String {
    let plain = |it: char| if it.is_ascii_alphanumeric() { it.to_ascii_lowercase() } else { '-' };
    text.chars().map(plain).take(longest).collect::<String>().trim_matches('-').to_owned()
}
