//! How large a program RE2 makes of a regular expression.

use regex_syntax::{
    ParserBuilder,
    hir::{Class, Hir, HirKind},
};

/// Failing, matching, and the loop that looks for a start.
const FRAME: usize = 4;
/// The sequences of UTF-8 that spell whatever is not ASCII.
const BEYOND_ASCII: usize = 8;
const ODD_CASES: usize = 6;

/// Errs on the large side. `None` for a pattern with classes of Unicode, most of which take hundreds of instructions.
pub(super) fn program_size(pattern: &str) -> Option<usize> {
    // In RE2, `\d`, `\s` and `\w` are ASCII.
    let tree = ParserBuilder::new().unicode(false).utf8(false).build().parse(pattern).ok()?;
    let folds_case =
        pattern.split("(?").skip(1).any(|rest| rest.chars().take_while(char::is_ascii_alphabetic).any(|c| c == 'i'));
    Some(size(&tree, folds_case).saturating_add(FRAME))
}

fn size(tree: &Hir, folds_case: bool) -> usize {
    let size = |part: &Hir| size(part, folds_case);
    let sum = |parts: &[Hir]| parts.iter().map(size).fold(0, usize::saturating_add);
    match tree.kind() {
        HirKind::Empty | HirKind::Look(_) => 1,
        // A letter beyond ASCII can have four cases.
        HirKind::Literal(literal) => {
            literal.0.iter().map(|byte| if folds_case && !byte.is_ascii() { 4 } else { 1 }).sum()
        }
        HirKind::Class(Class::Bytes(class)) => {
            let has = |letter| class.iter().any(|range| (range.start()..=range.end()).contains(&letter));
            // The Kelvin sign is a case of k, and the long s one of s.
            let odd_cases = if folds_case && (has(b'k') || has(b's') || !class.is_ascii()) { ODD_CASES } else { 0 };
            class.ranges().len() + odd_cases + if class.is_ascii() { 0 } else { BEYOND_ASCII }
        }
        HirKind::Class(Class::Unicode(class)) => class.iter().map(|range| range.len() * range.end().len_utf8()).sum(),
        HirKind::Capture(group) => size(&group.sub).saturating_add(2),
        HirKind::Concat(parts) => sum(parts),
        HirKind::Alternation(parts) => sum(parts).saturating_add(parts.len()),
        HirKind::Repetition(repeat) => {
            let (copies, choices) =
                repeat.max.map_or((repeat.min.max(1), 2), |max| (max, max.saturating_sub(repeat.min)));
            size(&repeat.sub).saturating_mul(copies as usize).saturating_add(choices as usize)
        }
    }
}
