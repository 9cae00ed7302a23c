//! Replays Kuma's test data for the REST API, policy matching and merged rules. `KUMA_CORPUS` names its folder.
//!
//! Each case must match, or be named in `docs/differences.md`.
#![cfg(test)]

mod admission;
mod cli;
mod cluster;
mod fields;
mod files;
mod goldens;
mod injected;
mod injection;
mod matching;
mod pods;
mod rest;
mod rules;

use std::collections::BTreeSet;

use serde_json::Value;

/// The cases of one folder, each with how it differs, if it does.
struct Tally {
    folder: &'static str,
    cases: Vec<(String, Result<(), String>)>,
}

impl Tally {
    fn new(folder: &'static str) -> Self {
        Self { folder, cases: Vec::new() }
    }

    fn record(&mut self, case: &str, outcome: Result<(), String>) {
        self.cases.push((format!("{}/{case}", self.folder), outcome));
    }

    /// Holds the cases that differ to those that are documented. `expected` guards against an empty replay.
    fn finish(self, expected: usize) {
        let page = include_str!("../../../../docs/differences.md");
        let quoted = page.split('`').skip(1).step_by(2);
        let mut listed: BTreeSet<&str> = quoted.filter(|text| text.starts_with(&format!("{}/", self.folder))).collect();
        let (mut faults, mut differing) = (Vec::new(), 0);
        for (case, outcome) in &self.cases {
            let Err(difference) = outcome else { continue };
            differing += 1;
            if !listed.remove(case.as_str()) {
                faults.push(format!("{case} differs, and is not in docs/differences.md: {difference}"));
            }
        }
        faults.extend(listed.iter().map(|case| format!("{case} is in docs/differences.md, but does not differ")));
        println!("{}: {} cases, {differing} differ", self.folder, self.cases.len());
        assert!(faults.is_empty(), "{}", faults.join("\n"));
        assert_eq!(self.cases.len(), expected);
    }
}

/// Names the first place at which two documents differ.
fn compare(ours: &Value, kumas: &Value) -> Result<(), String> {
    fn at(path: &str, ours: &Value, kumas: &Value) -> Result<(), String> {
        match (ours, kumas) {
            _ if ours == kumas => Ok(()),
            (Value::Object(a), Value::Object(b)) if a.keys().all(|key| b.contains_key(key)) && a.len() == b.len() => {
                a.keys().try_for_each(|key| at(&format!("{path}/{key}"), &a[key], &b[key]))
            }
            (Value::Array(a), Value::Array(b)) if a.len() == b.len() => {
                (0..a.len()).try_for_each(|index| at(&format!("{path}/{index}"), &a[index], &b[index]))
            }
            _ => Err(format!("at {path}/\n  ours:   {ours}\n  Kuma's: {kumas}")),
        }
    }
    at("", ours, kumas)
}
