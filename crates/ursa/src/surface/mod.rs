//! Holds the public surface to the record of it in `surface/`. See the README there.

mod describe;

use std::{
    collections::{BTreeMap, BTreeSet},
    env, fmt, fs,
};

use clap::{Arg, Command, CommandFactory};
use serde_json::json;

/// The one fact that asks something of users, instead of promising them something.
const REQUIRED: &str = "required";

/// Each thing that users can name, with the facts about it that they can rely on.
#[derive(Default, PartialEq)]
struct Surface(BTreeMap<String, BTreeSet<String>>);

impl Surface {
    fn add(&mut self, subject: impl ToString, facts: impl IntoIterator<Item = impl ToString>) {
        let facts = facts.into_iter().map(|fact| fact.to_string().replace(char::is_whitespace, "_"));
        self.0.entry(subject.to_string()).or_default().extend(facts);
    }

    fn parse(text: &str) -> Self {
        let mut surface = Self::default();
        for line in text.lines().filter(|line| !line.is_empty()) {
            let (subject, facts) = line.split_once(" :: ").unwrap_or((line, ""));
            surface.add(subject, facts.split_whitespace());
        }
        surface
    }

    /// What would stop working for someone who relied on `earlier`.
    fn breaks(&self, earlier: &Self) -> Vec<String> {
        let mut breaks = Vec::new();
        for (subject, promised) in &earlier.0 {
            let Some(facts) = self.0.get(subject) else {
                breaks.push(format!("{subject} is gone"));
                continue;
            };
            let lost = promised.difference(facts).filter(|fact| *fact != REQUIRED);
            breaks.extend(lost.map(|fact| format!("{subject} has lost {fact}")));
        }
        for (subject, _) in self.0.iter().filter(|(_, facts)| facts.contains(REQUIRED)) {
            let parent = subject.rsplit_once(['.', ' ']).map_or("", |(parent, _)| parent);
            if earlier.0.contains_key(parent) && earlier.0.get(subject).is_none_or(|was| !was.contains(REQUIRED)) {
                breaks.push(format!("{subject} has become required"));
            }
        }
        breaks
    }
}

impl fmt::Display for Surface {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (subject, facts) in &self.0 {
            let facts = Vec::from_iter(facts.iter().map(String::as_str)).join(" ");
            writeln!(f, "{subject}{}{facts}", if facts.is_empty() { "" } else { " :: " })?;
        }
        Ok(())
    }
}

fn current() -> [(&'static str, Surface); 8] {
    let openapi = ursa_api::openapi(&crate::registry());
    let commands = [crate::command::Arguments::command(), ursa_sidecar::command(), ursa_cli::command::<crate::Tool>()];
    [
        ("commands", describe::commands(commands)),
        ("crds", describe::definitions(&ursa_k8s::crd::definitions(&crate::registry()))),
        ("helm", describe::helm_values()),
        ("kds", describe::protos(&ursa_kds::DESCRIPTOR_SETS)),
        ("metrics", describe::metrics()),
        ("rest", describe::operations(&openapi)),
        ("schemas", describe::schemas(&openapi["components"]["schemas"])),
        ("settings", describe::settings()),
    ]
}

fn path(name: &str) -> String {
    format!("{}/../../surface/{name}.txt", env!("CARGO_MANIFEST_DIR"))
}

#[test]
fn the_public_surface_only_grows() {
    let (mut breaks, mut unrecorded) = (Vec::new(), Vec::new());
    for (name, surface) in current() {
        let recorded = Surface::parse(&fs::read_to_string(path(name)).unwrap());
        let own = surface.breaks(&recorded);
        match (own.is_empty() && surface != recorded, env::var_os("UPDATE_EXPECT").is_some()) {
            (true, true) => fs::write(path(name), surface.to_string()).unwrap(),
            (true, false) => unrecorded.push(name),
            (false, _) => breaks.extend(own.iter().map(|each| format!("surface/{name}.txt: {each}"))),
        }
    }
    assert!(breaks.is_empty(), "these changes would break users:\n{}", breaks.join("\n"));
    assert!(
        unrecorded.is_empty(),
        "{unrecorded:?} grew; record that with `UPDATE_EXPECT=1 cargo test -p ursa surface`"
    );
}

#[test]
fn a_removal_from_any_part_is_caught() {
    for (name, surface) in current() {
        let mut smaller = Surface::parse(&surface.to_string());
        assert!(smaller == surface, "{name} does not survive being recorded");
        let (removed, _) = smaller.0.pop_last().unwrap();
        assert_eq!(smaller.breaks(&surface), [format!("{removed} is gone")]);
        assert_eq!(surface.breaks(&smaller).iter().find(|each| !each.ends_with(REQUIRED)), None);
    }
}

#[test]
fn a_schema_may_widen_but_not_narrow() {
    let of = |properties, required: &[&str]| {
        describe::schemas(&json!({"K": {"properties": properties, "required": required}}))
    };
    let (mode, text) = (json!({"type": "string", "enum": ["a", "b"]}), json!({"type": "string"}));
    let before = of(json!({"mode": mode, "name": text}), &["name"]);
    let optional_part = json!({"properties": {"inner": text}, "required": ["inner"]});
    for (after, expected) in [
        (of(json!({"mode": {"enum": ["a", "b", "c"]}, "name": text, "new": optional_part}), &[]), None),
        (of(json!({"name": text}), &["name"]), Some("K.mode is gone")),
        (of(json!({"mode": {"enum": ["a"]}, "name": text}), &["name"]), Some("K.mode has lost =b")),
        (of(json!({"mode": mode, "name": {"type": "integer"}}), &["name"]), Some("K.name has lost string")),
        (of(json!({"mode": mode, "name": mode}), &["name"]), Some("K.name has lost string")),
        (of(json!({"mode": mode, "name": text}), &["name", "mode"]), Some("K.mode has become required")),
        (of(json!({"mode": mode, "name": text, "new": text}), &["name", "new"]), Some("K.new has become required")),
    ] {
        assert_eq!(after.breaks(&before), Vec::from_iter(expected));
    }
}

#[test]
fn a_flag_keeps_its_letter_and_default_and_stays_optional() {
    let of = |flag: Arg| describe::commands([Command::new("tool").arg(flag)]);
    let flag = || Arg::new("mesh").long("mesh");
    let before = of(flag().short('m').default_value("default"));
    assert_eq!(of(flag().default_value("default")).breaks(&before), ["tool --mesh has lost -m"]);
    assert_eq!(of(flag().short('m').default_value("other")).breaks(&before), ["tool --mesh has lost default=default"]);
    assert_eq!(of(flag().required(true)).breaks(&of(flag())), ["tool --mesh has become required"]);
}
