//! The API judges a format string as Envoy does, in a log line and in a header's value.

use fastrand::Rng;
use serde_json::{Value, json};

use super::verdict::{api_accepts, envoy_loads, extension, listening};

const SOUND: &str = r#"%CEL(request.url_path.contains('v1'))%
    %CEL(request.headers['x'].startsWith(")") ? size(request.path) % 2 : -1):10% and %CEL((1))%
    %TYPED_CEL({'a': [1, 2u, 3.0, null, b'\x00', r'\d']}):3%
    %CEL(has(request.id) && !(response.code in [200, 204]) || request.time.getHours('UTC') > 1)%
    %CEL(request.path.matches('^/api/v[0-9]+/(users|orders)/.*$'))% %CEL(matches(a, ''))% %CEL(a.matches(b))%
    %CEL(re.extract(a, '(b)', '\\1') + re.capture(a, '(b)'))% %CEL(re.captureN(a, b))%
    %CEL([bool(a), bytes(a), double(a), duration(a), dyn(a), int(a), timestamp(a), type(a), uint(a)])%
    %CEL([a.getDate(), a.getDayOfMonth(), a.getDayOfWeek(), a.getDayOfYear(), a.getFullYear(), a.getMonth()])%
    %CEL([a.getMinutes(), a.getSeconds(), a.getMilliseconds(), a.size(), endsWith(a, b), 1 / 0])%
    %START_TIME((%Y))% %DYNAMIC_METADATA(a:(b))%"#;

const FAULTY: &str = r"%CEL()%
    %CEL(a +)%
    %CEL(a))%
    %CEL('a)%
    %TYPED_CEL(no_such(1))%
    %CEL(string(1))%
    %CEL(a.lowerAscii())%
    %CEL(a.size(1))%
    %CEL(getHours(a))%
    %CEL(a.exists(x, x))%
    %CEL(has(a))%
    %CEL(a.?b)%
    %CEL(if)%
    %CEL(rb'a')%
    %CEL(r'\')%
    %CEL(NoSuch{a: 1})%
    %CEL(9223372036854775808)%
    %CEL(a.matches('(?=b)'))%
    %CEL(matches(a, 'b{100}'))%
    %CEL(a.matches(r'\pL'))%";

fn in_logs(texts: &[impl AsRef<str>]) -> Value {
    let lines = String::from_iter(texts.iter().flat_map(|text| [text.as_ref(), "\n"]));
    let log = json!({"logFormat": {"textFormatSource": {"inlineString": lines}}});
    listening(vec![], vec![extension("access_loggers.stream.v3.StdoutAccessLog", log)], vec![])
}

fn in_header(text: &str) -> Value {
    listening(vec![], vec![], vec![json!({"header": {"key": "x", "value": text}})])
}

fn log_is_accepted(text: &str) -> bool {
    let backend = json!({"type": "File", "file": {"path": "/log", "format": {"type": "Plain", "plain": text}}});
    api_accepts("MeshAccessLog", json!({"rules": [{"default": {"backends": [backend]}}]}))
}

fn header_is_accepted(text: &str) -> bool {
    let filter =
        json!({"type": "RequestHeaderModifier", "requestHeaderModifier": {"set": [{"name": "x", "value": text}]}});
    let rule = json!({"matches": [{"path": {"type": "PathPrefix", "value": "/"}}], "default": {"filters": [filter]}});
    api_accepts("MeshHTTPRoute", json!({"to": [{"targetRef": {"kind": "MeshService", "name": "a"}, "rules": [rule]}]}))
}

#[test]
fn both_take_what_is_sound_and_refuse_what_is_not() {
    let deep = [("(", ")"), ("[", "]"), ("", ".b"), ("-(", ")")]
        .map(|(before, after)| format!("%CEL({}a{})%", before.repeat(33), after.repeat(33)));
    let faulty = FAULTY.lines().chain(deep.iter().map(String::as_str)).map(|text| (text, false));
    for (text, is_sound) in SOUND.lines().map(|text| (text, true)).chain(faulty) {
        let envoy = [envoy_loads(in_logs(&[text])), envoy_loads(in_header(text))];
        let verdicts = [log_is_accepted(text), header_is_accepted(text), envoy[0].is_ok(), envoy[1].is_ok()];
        assert_eq!(verdicts, [is_sound; 4], "{text}: {envoy:?}");
    }
}

fn scramble(pieces: &str, most: usize, random: &mut Rng) -> String {
    let pieces: Vec<_> = pieces.split(' ').collect();
    (0..random.usize(1..=most)).map(|_| pieces[random.usize(..pieces.len())].replace('~', " ")).collect()
}

#[test]
fn envoy_takes_any_expression_that_the_api_does() {
    const TOKENS: &str = r#"a a a b1 _ 1 1 0 0x F u e E 1e999 9223372036854775808 . . , ( ( ) ) [ ] { } : ? ! - - + * / % < == && ||
        in ~ ~ ' ' " ''' r b R \ ` é // true null as size( has( .size() re. .contains( int("#;
    const ESCAPES: &str = r#"\ \ \ x X u U 0 00 0000 3 4 7 8 d8 ff 10 11 a n z ? ` ' " é"#;
    const REGEX: &str =
        r"a k é . \w \d \S \b [a-z] [^a] [é-ü] (a|bc) (?:a|) (a*) (?i) (?s) | * + ? *? {3} {9} {2,7} {20,} ^ $";
    for seed in super::seeds() {
        let random = &mut Rng::with_seed(seed);
        let drawn = (0..4000).map(|round| match round % 8 {
            0 => format!("%CEL(a.matches(r'{}'))%", scramble(REGEX, 16, random)),
            1 => format!("%CEL({}'{}')%", scramble("~ b r br rb", 1, random), scramble(ESCAPES, 5, random)),
            _ => format!("%CEL({})%", scramble(&TOKENS.replace("\n       ", ""), 6, random)),
        });
        // With another `)%` inside, part of it would be a stray percent sign, which Envoy is sent escaped.
        let accepted: Vec<_> = drawn.filter(|text| text.matches(")%").count() == 1 && log_is_accepted(text)).collect();
        assert!(accepted.len() > 100, "seed {seed} drew too few sound expressions");
        if envoy_loads(in_logs(&accepted)).is_err() {
            let suspects = accepted.chunks(20).filter(|some| envoy_loads(in_logs(some)).is_err()).flatten();
            let refused: Vec<_> =
                suspects.filter_map(|text| Some((text, envoy_loads(in_logs(&[text])).err()?))).take(8).collect();
            panic!("seed {seed}: {refused:#?}");
        }
    }
}
