//! The forms that names, addresses and patterns may take.

use std::net::IpAddr;

use regex_syntax::ast::{self, Ast};

fn is_lower_alphanumeric(c: char) -> bool {
    c.is_ascii_lowercase() || c.is_ascii_digit()
}

/// Whether `text` is letters and digits, with `inner` characters allowed between them.
fn is_word(text: &str, edge: impl Fn(char) -> bool, inner: &str) -> bool {
    text.starts_with(&edge) && text.ends_with(&edge) && text.chars().all(|c| edge(c) || inner.contains(c))
}

pub fn is_dns_label(text: &str) -> bool {
    text.len() <= 63 && is_word(text, is_lower_alphanumeric, "-")
}

/// A DNS label that starts with a letter, as RFC 1035 wants.
pub fn is_strict_dns_label(text: &str) -> bool {
    is_dns_label(text) && text.starts_with(|c: char| c.is_ascii_lowercase())
}

pub fn is_subdomain(text: &str) -> bool {
    text.len() <= 253 && text.split('.').all(|part| is_word(part, is_lower_alphanumeric, "-"))
}

/// Whether `text` could be looked up: any case, underscores and a final dot are allowed.
pub fn is_host_name(text: &str) -> bool {
    let is_part = |part: &str| {
        (1..=63).contains(&part.len())
            && !part.starts_with('-')
            && part.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c))
    };
    text.len() <= 255 && !is_ip(text) && text.strip_suffix('.').unwrap_or(text).split('.').all(is_part)
}

pub fn is_ip(text: &str) -> bool {
    text.parse::<IpAddr>().is_ok()
}

/// The looser form of mesh names and of the names in references.
pub fn is_reference_name(text: &str) -> bool {
    text.len() <= 253 && text.chars().all(|c| is_lower_alphanumeric(c) || "-_.".contains(c))
}

pub fn is_label_key(text: &str) -> bool {
    let name = match text.split_once('/') {
        Some((prefix, name)) if is_subdomain(prefix) => name,
        Some(_) => return false,
        None => text,
    };
    !name.is_empty() && is_label_value(name)
}

pub fn is_label_value(text: &str) -> bool {
    text.is_empty() || (text.len() <= 63 && is_word(text, |c| c.is_ascii_alphanumeric(), "-_."))
}

pub fn is_header_name(text: &str) -> bool {
    (1..=256).contains(&text.len()) && text.chars().all(|c| is_lower_alphanumeric(c) || "!#$%&'*+-.^_`|~".contains(c))
}

pub fn is_spiffe_id(text: &str) -> bool {
    let Some(rest) = text.strip_prefix("spiffe://") else { return false };
    let mut parts = rest.split('/');
    let is_segment = |part: &str| {
        !["", ".", ".."].contains(&part) && part.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
    };
    parts.next().is_some_and(|domain| !domain.is_empty() && is_reference_name(domain)) && parts.all(is_segment)
}

/// The candidate that `word` is most likely a slip for.
pub fn nearest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let word: String = word.chars().take(128).filter(|c| !"-_".contains(*c)).collect::<String>().to_lowercase();
    let distance = |candidate: &str| strsim::osa_distance(&word, &candidate.to_lowercase());
    let (best, candidate) = candidates.into_iter().map(|candidate| (distance(candidate), candidate)).min()?;
    (best <= (word.chars().count() / 3).max(1)).then_some(candidate)
}

/// Why Envoy's regular expression engine, RE2, would refuse `pattern`.
pub fn regex_fault(pattern: &str) -> Option<String> {
    if pattern.is_empty() {
        return Some("it is empty".into());
    }
    let tree = match ast::parse::ParserBuilder::new().nest_limit(64).build().parse(pattern) {
        Ok(tree) => tree,
        Err(error) => return Some(error.kind().to_string()),
    };
    if let Some(fault) = beyond_re2(&tree, 1) {
        return Some(fault.into());
    }
    let mut translator = regex_syntax::hir::translate::Translator::new();
    translator.translate(pattern, &tree).err().map(|error| error.kind().to_string())
}

/// Finds syntax that the parser here takes but RE2 does not. `copies` is the product of the enclosing repeat counts.
fn beyond_re2(tree: &Ast, copies: u32) -> Option<&'static str> {
    use ast::{AssertionKind, Flag, FlagsItemKind, GroupKind, RepetitionKind, RepetitionRange};
    let flags = |flags: &ast::Flags| {
        let unknown = |item: &ast::FlagsItem| {
            matches!(item.kind, FlagsItemKind::Flag(Flag::Unicode | Flag::CRLF | Flag::IgnoreWhitespace))
        };
        flags.items.iter().any(unknown).then_some("only the flags i, m, s and U exist")
    };
    match tree {
        Ast::Flags(set) => flags(&set.flags),
        Ast::Literal(literal) => literal_beyond_re2(literal),
        Ast::ClassUnicode(class) => class_beyond_re2(class),
        Ast::ClassBracketed(class) => match &class.kind {
            ast::ClassSet::Item(item) => set_beyond_re2(item),
            ast::ClassSet::BinaryOp(_) => Some("escape &&, -- and ~~ inside [ ]"),
        },
        Ast::Assertion(assertion) => match assertion.kind {
            AssertionKind::StartLine | AssertionKind::EndLine | AssertionKind::StartText | AssertionKind::EndText => {
                None
            }
            AssertionKind::WordBoundary | AssertionKind::NotWordBoundary => None,
            _ => Some(r"the only word boundaries are \b and \B"),
        },
        Ast::Repetition(repeat) if matches!(*repeat.ast, Ast::Repetition(_)) => Some("a repeat cannot follow a repeat"),
        Ast::Repetition(repeat) => {
            let count = match repeat.op.kind {
                RepetitionKind::Range(
                    RepetitionRange::Exactly(count)
                    | RepetitionRange::AtLeast(count)
                    | RepetitionRange::Bounded(_, count),
                ) => count.max(1),
                _ => 1,
            };
            match copies.saturating_mul(count) {
                1001.. => Some("nothing may repeat more than 1000 times"),
                copies => beyond_re2(&repeat.ast, copies),
            }
        }
        Ast::Group(group) => match &group.kind {
            GroupKind::NonCapturing(set) => flags(set),
            GroupKind::CaptureName { name, .. } if name.name.contains(['.', '[', ']']) => Some("bad group name"),
            _ => None,
        }
        .or_else(|| beyond_re2(&group.ast, copies)),
        Ast::Alternation(parts) => parts.asts.iter().find_map(|part| beyond_re2(part, copies)),
        Ast::Concat(parts) => parts.asts.iter().find_map(|part| beyond_re2(part, copies)),
        Ast::Empty(_) | Ast::Dot(_) | Ast::ClassPerl(_) => None,
    }
}

fn set_beyond_re2(item: &ast::ClassSetItem) -> Option<&'static str> {
    use ast::ClassSetItem as Item;
    match item {
        Item::Literal(literal) => literal_beyond_re2(literal),
        Item::Range(range) => literal_beyond_re2(&range.start).or_else(|| literal_beyond_re2(&range.end)),
        Item::Unicode(class) => class_beyond_re2(class),
        Item::Bracketed(_) => Some("escape [ inside [ ]"),
        Item::Union(union) => union.items.iter().find_map(set_beyond_re2),
        Item::Empty(_) | Item::Ascii(_) | Item::Perl(_) => None,
    }
}

fn literal_beyond_re2(literal: &ast::Literal) -> Option<&'static str> {
    use ast::{HexLiteralKind, LiteralKind};
    match &literal.kind {
        LiteralKind::HexFixed(kind) | LiteralKind::HexBrace(kind) if *kind != HexLiteralKind::X => {
            Some(r"write a code point as \x{1F600}")
        }
        _ => None,
    }
}

fn class_beyond_re2(class: &ast::ClassUnicode) -> Option<&'static str> {
    let known = match &class.kind {
        ast::ClassUnicodeKind::OneLetter(letter) => letter.is_ascii_uppercase(),
        ast::ClassUnicodeKind::Named(name) => {
            let exists = |property: &str| regex_syntax::parse(&format!(r"\p{{{property}={name}}}")).is_ok();
            name.starts_with(|c: char| c.is_ascii_uppercase()) && exists(if name.len() <= 2 { "gc" } else { "sc" })
        }
        ast::ClassUnicodeKind::NamedValue { .. } => false,
    };
    (!known).then_some(r"\p takes a category such as Lu or a script such as Greek")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_patterns_that_envoy_takes_pass() {
        for pattern in [r"^/api/v\d+/(?:a|b)$", r"(?i)[a-z\-]{1,1000}", r"\p{Greek}\x{e9}+?"] {
            assert_eq!(regex_fault(pattern), None, "{pattern}");
        }
        for pattern in ["", "(", "a**", "a{1001}", "(a{100}){11}", "(?x)a", "(?=a)", r"(a)\1", r"\u00e9", r"\p{Emoji}"]
        {
            assert!(regex_fault(pattern).is_some(), "{pattern}");
        }
    }

    #[test]
    fn a_slip_finds_its_word_and_a_stranger_finds_none() {
        let words = ["mtls", "labels", "metrics", "idleTimeout"];
        let found = ["mlts", "lables", "idle_timeout", "colour"].map(|word| nearest(word, words));
        assert_eq!(found, [Some("mtls"), Some("labels"), Some("idleTimeout"), None]);
    }
}
