//! The part of CEL that Envoy takes in a format string.

use cel::{
    IdedExpr,
    common::ast::{CallExpr, EntryExpr, Expr, LiteralValue},
    parser::{
        PrattParser,
        pratt_parser::{Lexer, Token, TokenKind},
    },
};
use ursa_model::syntax;

use super::re2;

/// This also bounds the depth of a chain such as `a.b.c`, which the parser builds without counting.
const LONGEST_BYTES: usize = 2048;
/// For the tree and its round brackets together. Envoy stops at 32, counting a little differently.
const DEEPEST: u16 = 28;
const LARGEST_REGEX_PROGRAM: usize = 100;

/// Names, and the ways to call them: whether on a value, and with how many arguments.
const FUNCTIONS: [(&str, &[(bool, usize)]); 6] = [
    ("bool bytes double duration dyn int timestamp type uint", &[(false, 1)]),
    ("size", &[(true, 0), (false, 1)]),
    ("contains endsWith matches startsWith", &[(true, 1), (false, 2)]),
    (
        "getDate getDayOfMonth getDayOfWeek getDayOfYear getFullYear getHours getMilliseconds getMinutes getMonth \
         getSeconds",
        &[(true, 0), (true, 1)],
    ),
    ("re.capture re.captureN", &[(false, 2)]),
    ("re.extract", &[(false, 3)]),
];

/// Why Envoy would refuse the expression.
pub(super) fn fault(expression: &str) -> Option<String> {
    if expression.len() > LONGEST_BYTES {
        return Some(format!("it must be at most {LONGEST_BYTES} bytes long"));
    }
    match PrattParser::new().max_recursion_depth(DEEPEST).parse(expression) {
        Ok(tree) => tokens(expression)
            .find_map(|token| literal_fault(token.kind, expression.get(token.start..token.end)?))
            .or_else(|| fault_in(&tree, bracket_depth(expression))),
        Err(faults) => Some(match faults.errors.first() {
            Some(first) => format!("at character {}: {}", first.pos.1, first.msg),
            None => "it is not CEL".into(),
        }),
    }
}

fn tokens(expression: &str) -> impl Iterator<Item = Token> {
    let mut lexer = Lexer::new(expression);
    std::iter::repeat_with(move || lexer.lex())
        .take_while(|token| !matches!(token.kind, TokenKind::TokEnd | TokenKind::TokError))
}

/// The spellings that the parser here takes, and Envoy's does not.
fn literal_fault(kind: TokenKind, text: &str) -> Option<String> {
    let is_raw = text.trim_start_matches(['b', 'B']).starts_with(['r', 'R']);
    let last_backslashes = text.trim_end_matches(['\'', '"']).chars().rev().take_while(|c| *c == '\\').count();
    match kind {
        TokenKind::TokBytes if text.starts_with(['r', 'R']) => Some("raw bytes must start with br, not rb".into()),
        TokenKind::TokBytes | TokenKind::TokString if is_raw && last_backslashes % 2 == 1 => {
            Some("a raw string must not end in a backslash".into())
        }
        _ => None,
    }
}

/// Round brackets leave no trace in the tree.
fn bracket_depth(expression: &str) -> u16 {
    let depths = tokens(expression).scan(0_u16, |depth, token| {
        match token.kind {
            TokenKind::TokLeftParen => *depth += 1,
            TokenKind::TokRightParen => *depth = depth.saturating_sub(1),
            _ => {}
        }
        Some(*depth)
    });
    depths.max().unwrap_or(0)
}

fn fault_in(tree: &IdedExpr, depth: u16) -> Option<String> {
    if depth > DEEPEST {
        return Some(format!("it must be at most {DEEPEST} levels deep"));
    }
    let within = |part: &IdedExpr| fault_in(part, depth + 1);
    match &tree.expr {
        Expr::Ident(_) | Expr::Literal(_) => None,
        Expr::Select(select) => within(&select.operand),
        Expr::List(list) => list.elements.iter().find_map(within),
        Expr::Map(map) => map.entries.iter().find_map(|entry| match &entry.expr {
            EntryExpr::MapEntry(entry) => within(&entry.key).or_else(|| within(&entry.value)),
            EntryExpr::StructField(field) => within(&field.value),
        }),
        Expr::Call(call) => {
            call_fault(call).or_else(|| call.target.as_deref().into_iter().chain(&call.args).find_map(within))
        }
        Expr::Comprehension(_) => Some("Envoy has all, exists, exists_one, filter and map turned off".into()),
        Expr::Struct(message) => Some(format!("it cannot build the message {}; use a map", message.type_name)),
        Expr::Unspecified => Some("it is not CEL".into()),
    }
}

fn call_fault(call: &CallExpr) -> Option<String> {
    // The parser names an operator by its sign, as in `_+_`.
    if call.func_name.contains(|c: char| !c.is_ascii_alphanumeric() && c != '_' && c != '.') {
        return None;
    }
    let (name, is_method) = match call.target.as_deref().map(|target| &target.expr) {
        Some(Expr::Ident(space)) if space == "re" => (format!("re.{}", call.func_name), false),
        target => (call.func_name.clone(), target.is_some()),
    };
    let Some((_, forms)) = FUNCTIONS.iter().find(|(names, _)| names.split(' ').any(|known| known == name)) else {
        let meant = syntax::nearest(&name, FUNCTIONS.iter().flat_map(|(names, _)| names.split(' ')));
        let advice = meant.map(|meant| format!("; did you mean {meant}?")).unwrap_or_default();
        return Some(format!("Envoy has no function {name}{advice}"));
    };
    if !forms.contains(&(is_method, call.args.len())) {
        let spell = |&(is_method, count): &(bool, usize)| {
            format!("{}{name}({})", if is_method { "_." } else { "" }, vec!["_"; count].join(", "))
        };
        return Some(format!("{name} must be called as {}", Vec::from_iter(forms.iter().map(spell)).join(" or ")));
    }
    match call.args.last().map(|last| &last.expr) {
        Some(Expr::Literal(LiteralValue::String(pattern))) if name == "matches" => regex_fault(pattern.inner()),
        _ => None,
    }
}

/// Envoy compiles a constant pattern as it loads the expression.
fn regex_fault(pattern: &str) -> Option<String> {
    if let Some(fault) = syntax::regex_fault(pattern).filter(|_| !pattern.is_empty()) {
        return Some(format!("matches needs an RE2 regular expression: {fault}"));
    }
    let Some(size) = re2::program_size(pattern) else {
        return Some("the regular expression may be too large for Envoy; use only ASCII in its classes".into());
    };
    (size > LARGEST_REGEX_PROGRAM)
        .then(|| "the regular expression is too large for Envoy; split it, or repeat less".into())
}

#[cfg(test)]
mod tests {
    use expect_test::expect;

    use super::*;

    #[test]
    fn a_fault_says_what_to_change() {
        let expressions =
            ["a +", "a.startswith('b')", "size(a, b)", "a.all(x, x)", "a.matches('(')", "a.matches('a{200}')", "A{}"];
        expect![[r#"
            at character 4: Syntax error: mismatched input '<EOF>' expecting expression
            Envoy has no function startswith; did you mean startsWith?
            size must be called as _.size() or size(_)
            Envoy has all, exists, exists_one, filter and map turned off
            matches needs an RE2 regular expression: unclosed group
            the regular expression is too large for Envoy; split it, or repeat less
            it cannot build the message A; use a map
        "#]]
        .assert_eq(&expressions.map(|each| fault(each).unwrap() + "\n").concat());
    }

    #[test]
    fn no_depth_overflows_the_stack() {
        let nestings = [("(", ")"), ("[", "]"), ("{1:", "}"), ("size(", ")"), ("-(", ")"), ("!(", ")"), ("a[", "]")];
        let chains = [("a?b:", ""), ("", ".b"), ("", "+b"), ("", "[0]"), ("", ".size()"), ("A{b:", "}"), ("!-", "")];
        for (before, after) in nestings.into_iter().chain(chains) {
            for times in [33, (LONGEST_BYTES - 1) / (before.len() + after.len()), 100_000] {
                let expression = format!("{}a{}", before.repeat(times), after.repeat(times));
                assert!(fault(&expression).is_some(), "{before}a{after}, {times} times");
            }
        }
    }
}
