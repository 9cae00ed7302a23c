use serde::Serialize;
use ursa_model::{FieldError, Str};

use crate::Entry;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Severity {
    /// It would be lost.
    Refused,
    Differs,
}

/// Findings sort so that those with the same problem are together.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Finding {
    pub severity: Severity,
    pub problem: String,
    pub fix: String,
    /// Empty for one that is about the control plane as a whole.
    #[serde(rename = "type", skip_serializing_if = "str::is_empty")]
    pub kind: Str,
    #[serde(skip_serializing_if = "str::is_empty")]
    pub mesh: Str,
    #[serde(skip_serializing_if = "str::is_empty")]
    pub name: Str,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub place: Option<String>,
}

impl Finding {
    pub fn general(severity: Severity, problem: impl Into<String>, fix: impl Into<String>) -> Self {
        Self::new(severity, &Entry::default(), problem.into(), fix.into())
    }

    pub(crate) fn refused(entry: &Entry, problem: impl Into<String>, fix: impl Into<String>) -> Self {
        Self::new(Severity::Refused, entry, problem.into(), fix.into())
    }

    pub(crate) fn differs(entry: &Entry, problem: impl Into<String>, fix: impl Into<String>) -> Self {
        Self::new(Severity::Differs, entry, problem.into(), fix.into())
    }

    /// A validator's reason has its advice after a semicolon.
    pub(crate) fn of_field(severity: Severity, entry: &Entry, error: &FieldError) -> Self {
        let sentence = error.to_string();
        let (problem, advice) = sentence.split_once("; ").unwrap_or((&sentence, "change or remove that field in Kuma"));
        let mut letters = advice.chars();
        let fix = letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect();
        Self::new(severity, entry, problem.to_owned(), fix)
    }

    fn new(severity: Severity, entry: &Entry, problem: String, fix: String) -> Self {
        let (kind, mesh, name, place) =
            (entry.kind.clone(), entry.mesh.clone(), entry.name.clone(), entry.place.clone());
        Self { severity, problem, fix, kind, mesh, name, place }
    }

    /// Findings as text, with each problem stated once above the resources that have it.
    pub fn lines(findings: &[Self]) -> Vec<String> {
        let mut lines = Vec::new();
        for group in findings.chunk_by(|a, b| (a.severity, &a.problem, &a.fix) == (b.severity, &b.problem, &b.fix)) {
            let [first, ..] = group else { continue };
            lines.push(format!("{:?}: {}", first.severity, first.problem));
            lines.extend(group.iter().filter(|it| !it.kind.is_empty()).map(|it| {
                let (slash, place) = (if it.mesh.is_empty() { "" } else { "/" }, it.place.as_ref());
                let place = place.map(|place| format!(" ({place})")).unwrap_or_default();
                format!("    {} {}{slash}{}{place}", it.kind, it.mesh, it.name)
            }));
            lines.extend([format!("  Fix: {}", first.fix), String::new()]);
        }
        lines
    }
}
