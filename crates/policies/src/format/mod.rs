//! Envoy's format strings, as in log lines and header values. Envoy refuses a whole resource for one `%` that it
//! cannot read, so any that does not start a command is sent as plain text.

mod cel;
mod commands;
mod re2;

use std::sync::LazyLock;

use regex::{Captures, Regex};

/// An escaped percent sign, a command, or a stray percent sign. As in Envoy, an argument may hold brackets, and ends
/// at the first one that can end the command.
static TOKEN: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r"%%|%([A-Z0-9_]+)(?:\((.*?)\))?(?::([0-9]+))?%|%").ok());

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
    TOKEN.iter().flat_map(move |pattern| pattern.captures_iter(text)).filter_map(|token| Command::of(&token))
}

/// Makes `text` fit for Envoy. `own` gives the text of the commands that the control plane fills in itself.
pub fn lower(text: &str, own: impl Fn(&str) -> Option<String>) -> String {
    let Some(pattern) = &*TOKEN else { return text.replace('%', "%%") };
    let replace = |token: &Captures<'_>| match Command::of(token) {
        None => "%%".into(),
        Some(command) if command.fault().is_none() => token[0].into(),
        Some(command) => own(command.name).filter(|_| command.is_bare()).unwrap_or_else(|| token[0].replace('%', "%%")),
    };
    pattern.replace_all(text, replace).into()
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
