use std::fmt;

use serde::{Deserialize, Serialize};

/// What is wrong with one field, and how to mend it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FieldError {
    /// A path such as `spec.to[0].default` or `labels["team"]`.
    pub field: String,
    pub reason: String,
}

impl fmt::Display for FieldError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.field.is_empty() { f.write_str(&self.reason) } else { write!(f, "{}: {}", self.field, self.reason) }
    }
}

/// Everything that validation found.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Findings {
    pub errors: Vec<FieldError>,
    pub warnings: Vec<FieldError>,
}

impl Findings {
    /// A cursor at the top of the document.
    pub fn check(&mut self) -> Check<'_> {
        Check { path: String::new(), findings: self }
    }
}

/// A cursor on one field of a document, through which a validator reports.
pub struct Check<'a> {
    path: String,
    findings: &'a mut Findings,
}

impl Check<'_> {
    pub fn path(&self) -> &str {
        &self.path
    }

    /// A cursor at the top of the document, for its name and labels.
    pub fn root(&mut self) -> Check<'_> {
        self.findings.check()
    }

    pub fn field(&mut self, name: &str) -> Check<'_> {
        let dot = if self.path.is_empty() { "" } else { "." };
        Check { path: format!("{}{dot}{name}", self.path), findings: self.findings }
    }

    pub fn index(&mut self, index: usize) -> Check<'_> {
        Check { path: format!("{}[{index}]", self.path), findings: self.findings }
    }

    pub fn key(&mut self, key: &str) -> Check<'_> {
        Check { path: format!("{}[{key:?}]", self.path), findings: self.findings }
    }

    /// Checks each item of the list in the field `name`.
    pub fn each<T>(
        &mut self,
        name: &str,
        items: impl IntoIterator<Item = T>,
        mut check: impl FnMut(T, &mut Check<'_>),
    ) {
        let mut list = self.field(name);
        for (index, item) in items.into_iter().enumerate() {
            check(item, &mut list.index(index));
        }
    }

    pub fn error(&mut self, reason: impl Into<String>) {
        self.findings.errors.push(FieldError { field: self.path.clone(), reason: reason.into() });
    }

    pub fn warn(&mut self, reason: impl Into<String>) {
        self.findings.warnings.push(FieldError { field: self.path.clone(), reason: reason.into() });
    }

    /// Reports `reason` unless `holds`.
    pub fn require(&mut self, holds: bool, reason: impl Into<String>) {
        if !holds {
            self.error(reason);
        }
    }
}
