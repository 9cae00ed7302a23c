//! `{{ name }}` in files.
//!
//! Each is swapped for an inert marker before parsing and filled in afterwards. So a value can never change a file's
//! structure or its line numbers, and a mention in a comment needs no value.

use std::{borrow::Cow, sync::LazyLock};

use regex::{Captures, Regex};

use super::Variables;

/// A private-use character, on both sides of a marker's number.
const MARK: char = '\u{f8f0}';

/// Where no variable is given, later uses are left as they are, so that a file of nothing but braces stays small.
const MOST_USES: usize = 500_000;

pub(super) struct Marked<'a> {
    /// Each marker's variable, and the text that it replaced.
    uses: Vec<(String, String)>,
    variables: &'a Variables,
}

impl<'a> Marked<'a> {
    pub fn new<'t>(text: &'t str, variables: &'a Variables) -> (Self, Cow<'t, str>) {
        // A resource's own templates, `{{ .Name }}` and `{{ label "a" }}`, do not fit this.
        static USE: LazyLock<Option<Regex>> =
            LazyLock::new(|| Regex::new(r"\{\{\{ *([\w][\w./-]*) *\}\}\}|\{\{ *([\w][\w./-]*) *\}\}").ok());
        let mut uses = Vec::new();
        let pattern = (text.contains("{{") && !text.contains(MARK)).then(|| USE.as_ref()).flatten();
        let text = pattern.map_or(Cow::Borrowed(text), |pattern| {
            pattern.replacen(text, if variables.is_empty() { MOST_USES } else { 0 }, |found: &Captures<'_>| {
                let (whole, [name]) = found.extract();
                uses.push((name.to_owned(), whole.to_owned()));
                format!("{MARK}{}{MARK}", uses.len() - 1)
            })
        });
        (Self { uses, variables }, text)
    }

    /// In quotes, and with no variables given at all, braces are just text.
    pub fn fill(&self, scalar: &str, quoted: bool) -> Result<String, String> {
        if self.uses.is_empty() {
            return Ok(scalar.to_owned());
        }
        let mut filled = String::new();
        for (position, part) in scalar.split(MARK).enumerate() {
            let found = part.parse::<usize>().ok().filter(|_| position % 2 == 1).and_then(|index| self.uses.get(index));
            filled += match found.map(|(name, original)| (self.variables.get(name), name, original)) {
                None => part,
                Some((Some(value), ..)) => value,
                Some((None, _, original)) if quoted && self.variables.is_empty() => original,
                Some((None, name, _)) => {
                    return Err(format!("the variable {name} has no value; give it as {name}=VALUE"));
                }
            };
        }
        Ok(filled)
    }
}
