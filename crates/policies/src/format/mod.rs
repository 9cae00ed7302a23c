//! Envoy's format strings, as in log lines and header values. Envoy refuses a whole resource for one `%` that it
//! cannot read, so any that does not start a command is sent as plain text.

mod cel;
mod commands;
mod re2;

use std::sync::LazyLock;

use regex::{Captures, Regex};

/// An escaped percent sign, a command, or a stray percent sign. As in Envoy, an argument may hold brackets, and ends
/// at the first one that can end the command.
static TOKEN: LazyLock<Option<Regex>> = LazyLock::new(|| token_with(".*?"));
/// The same where no argument can end. Otherwise each open bracket would be searched to the end of its line.
static TOKEN_AFTER_LAST_END: LazyLock<Option<Regex>> = LazyLock::new(|| token_with("[a&&b]"));
static END: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(r"\)(?::[0-9]+)?%").ok());

fn token_with(argument: &str) -> Option<Regex> {
    Regex::new(&format!(r"%%|%([A-Z0-9_]+)(?:\(({argument})\))?(?::([0-9]+))?%|%")).ok()
}

fn tokens(line: &str) -> impl Iterator<Item = Captures<'_>> {
    let last_end = END.iter().flat_map(|end| end.find_iter(line)).last().map_or(0, |end| end.start());
    let mut at = 0;
    std::iter::from_fn(move || {
        at += line.get(at..)?.find('%')?;
        let token = if at < last_end { &TOKEN } else { &TOKEN_AFTER_LAST_END }.as_ref()?.captures_at(line, at)?;
        at += token[0].len();
        Some(token)
    })
}

/// `%NAME(argument):length%`.
pub struct Command<'a> {
    pub name: &'a str,
    argument: Option<&'a str>,
    length: Option<&'a str>,
}

impl<'a> Command<'a> {
    fn of(token: &Captures<'a>) -> Option<Self> {
        let part = |index| token.get(index).map(|part| part.as_str());
        Some(Self { name: part(1)?, argument: part(2), length: part(3) })
    }

    pub fn is_bare(&self) -> bool {
        self.argument.is_none() && self.length.is_none()
    }
}

pub fn commands(text: &str) -> impl Iterator<Item = Command<'_>> {
    text.split_inclusive('\n').flat_map(tokens).filter_map(|token| Command::of(&token))
}

/// Makes `text` fit for Envoy. `own` gives the text of the commands that the control plane fills in itself.
pub fn lower(text: &str, own: impl Fn(&str) -> Option<String>) -> String {
    let replace = |token: &Captures<'_>| match Command::of(token) {
        None => "%%".to_owned(),
        Some(command) if command.fault().is_none() => token[0].into(),
        Some(command) => own(command.name).filter(|_| command.is_bare()).unwrap_or_else(|| token[0].replace('%', "%%")),
    };
    let mut lowered = String::new();
    for line in text.split_inclusive('\n') {
        let mut copied = 0;
        for token in tokens(line) {
            let place = token.get_match().range();
            lowered.push_str(&line[std::mem::replace(&mut copied, place.end)..place.start]);
            lowered.push_str(&replace(&token));
        }
        lowered.push_str(&line[copied..].replace('%', "%%"));
    }
    lowered
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_commands_that_envoy_takes_stay_commands() {
        let own = |name: &str| (name == "OURS").then(|| "filled".to_owned());
        for (text, lowered) in [
            ("%REQ(a?b):10% %START_TIME(%Y-%m)% %%", "%REQ(a?b):10% %START_TIME(%Y-%m)% %%"),
            ("%CEL(a.contains('%')):3% %START_TIME((%Y))%", "%CEL(a.contains('%')):3% %START_TIME((%Y))%"),
            ("%START_TIME(a\nb)%", "%%START_TIME(a\nb)%%"),
            ("100% of %OURS%", "100%% of filled"),
            ("%%OURS%% %OURS(x)%", "%%OURS%% %%OURS(x)%%"),
            ("a%2F%3A %REQ% %DURATION(x)%", "a%%2F%%3A %%REQ%% %%DURATION(x)%%"),
        ] {
            assert_eq!(lower(text, own), lowered);
        }
    }

    /// Searching the rest of the line for each bracket would take hours.
    #[test]
    fn brackets_that_never_close_are_passed_once() {
        let text = format!("%REQ(a)%{}", "%A()x".repeat(100_000));
        assert_eq!((commands(&text).count(), lower(&text, |_| None).len()), (1, text.len() + 100_000));
    }

    #[test]
    fn a_command_is_sound_faulty_or_in_doubt() {
        for (text, faulty, doubted) in [
            ("%REQUESTED_SERVER_NAME(SNI_ONLY:HOST)%", false, false),
            ("%REQUESTED_SERVER_NAME(SNI_ONLY:x)%", true, false),
            ("%COALESCE(x)%", true, true),
            (r#"%COALESCE({"operators": ["PROTOCOL"]})%"#, false, true),
            (r#"%COALESCE({"operators": ["NO_SUCH"]})%"#, true, true),
            (r#"%COALESCE({"operators": [{"command": "CEL", "param": "size(a)", "max_length": 3}]})%"#, false, true),
            (r#"%COALESCE({"operators": [{"command": "CEL", "param": "a +"}]})%"#, true, true),
            ("%CEL(request.method)%", false, false),
            ("%TYPED_CEL(no_such(1))%", true, false),
            ("%SPAN_ID%", false, true),
        ] {
            let command = commands(text).next().unwrap();
            assert_eq!((command.fault().is_some(), command.doubt().is_some()), (faulty, doubted), "{text}");
        }
    }
}
