use std::fmt::{self, Write};

use serde::{Deserialize, Serialize};

/// Of errors, and of warnings. More help nobody, and would take more memory than the input.
pub(crate) const MOST_FINDINGS: usize = 1000;
/// Each finding has a copy of its path, which a long key could make as large as the input.
const LONGEST_PATH: usize = 1024;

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
        Check { path: Path::Top(String::new()), len: 0, findings: self }
    }
}

/// A cursor on one field of a document, through which a validator reports.
pub struct Check<'a> {
    path: Path<'a>,
    /// How much of `path` is this cursor's. The rest was left by cursors below it.
    len: usize,
    findings: &'a mut Findings,
}

/// One buffer serves a whole walk, since nearly every field is valid and its path is never read.
enum Path<'a> {
    Top(String),
    Below(&'a mut String),
}

impl Check<'_> {
    pub fn path(&self) -> &str {
        let path = match &self.path {
            Path::Top(path) => &path[..self.len],
            Path::Below(path) => &path[..self.len],
        };
        &path[..path.floor_char_boundary(LONGEST_PATH)]
    }

    /// A cursor at the top of the document, for its name and labels.
    pub fn root(&mut self) -> Check<'_> {
        self.findings.check()
    }

    pub fn field(&mut self, name: &str) -> Check<'_> {
        self.descend(|path| path.extend([if path.is_empty() { "" } else { "." }, name]))
    }

    pub fn index(&mut self, index: usize) -> Check<'_> {
        self.descend(|path| _ = write!(path, "[{index}]"))
    }

    pub fn key(&mut self, key: &str) -> Check<'_> {
        self.descend(|path| _ = write!(path, "[{key:?}]"))
    }

    fn descend(&mut self, step: impl FnOnce(&mut String)) -> Check<'_> {
        let path = match &mut self.path {
            Path::Top(path) => path,
            Path::Below(path) => &mut **path,
        };
        path.truncate(self.len);
        step(path);
        Check { len: path.len(), path: Path::Below(path), findings: self.findings }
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
        if self.findings.errors.len() < MOST_FINDINGS {
            let field = self.path().to_owned();
            self.findings.errors.push(FieldError { field, reason: reason.into() });
        }
    }

    pub fn warn(&mut self, reason: impl Into<String>) {
        if self.findings.warnings.len() < MOST_FINDINGS {
            let field = self.path().to_owned();
            self.findings.warnings.push(FieldError { field, reason: reason.into() });
        }
    }

    /// Reports `reason` unless `holds`.
    pub fn require(&mut self, holds: bool, reason: impl Into<String>) {
        if !holds {
            self.error(reason);
        }
    }
}
