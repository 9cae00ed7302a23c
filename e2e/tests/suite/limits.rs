//! Input that is too large, or made to cost far more than its size, is answered within a cap on memory.
//!
//! `FULL_SIZE=1` tries the default limits, which is slow without an optimised build.

use std::fs;

use serde_json::json;
use ursa_e2e::ControlPlane;
use ursa_model::read::Limits;

fn limits() -> Limits {
    let small = Limits { resource_bytes: 256 << 10, apply_bytes: 2 << 20, apply_documents: 2000, nesting_depth: 64 };
    if std::env::var_os("FULL_SIZE").is_some() { Limits::default() } else { small }
}

fn peak_memory(cp: &ControlPlane) -> usize {
    let status = fs::read_to_string(format!("/proc/{}/status", cp.process.id().unwrap())).unwrap();
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
    peak.trim_end_matches("kB").trim().parse::<usize>().unwrap() << 10
}

/// `unit` as often as fits in `size` bytes. Each `#` in it becomes its number.
fn filled(start: &str, unit: &str, end: &str, size: usize) -> String {
    let mut text = start.to_owned();
    if unit.contains('#') {
        for number in 0..size / (unit.len() + 7 * unit.matches('#').count()) {
            text += &unit.replace('#', &number.to_string());
        }
    } else {
        text += &unit.repeat(size / unit.len());
    }
    text + end
}

/// Made when it is its turn, as each is large.
type Body = Box<dyn Fn() -> String>;

/// Each body, with a part of its answer.
fn bodies(limits: Limits) -> Vec<(Body, &'static str)> {
    let (whole, one) = (limits.apply_bytes - 1000, limits.resource_bytes / 3);
    let body = |start: &'static str, unit: &'static str, end: &'static str, size| {
        Box::new(move || filled(start, unit, end, size)) as Body
    };
    let laughs = || {
        let levels = (1..30).map(|level| format!("a{level}: &a{level} [{}]\n", format!("*a{},", level - 1).repeat(9)));
        format!("a0: &a0 ha\n{}", levels.collect::<String>())
    };
    let long_path = move || {
        let start = format!(r#"{{"type":"Mesh","name":"a","tracing":{{"backends":[{{"conf":{{"{}":["#, "k".repeat(one));
        filled(&start, r#""\u0000","#, "0]}}]}}", one)
    };
    vec![
        (body(r#"{"a":["#, "0,", "0]}", whole), Limits::RESOURCE_BYTES),
        (body(r#"{"a":["#, r#"{"a":{"a":{}}},"#, "0]}", whole), Limits::RESOURCE_BYTES),
        (body("a: [", "[[]],", "0]", whole), Limits::RESOURCE_BYTES),
        (body("", "k#: v\n", "", whole), Limits::RESOURCE_BYTES),
        (body("a: ", "x", "", whole), Limits::RESOURCE_BYTES),
        (Box::new(laughs), "aliases expand too far"),
        (
            body("", "--- [&a [~,~,~,~,~,~,~,~,~], &b [*a,*a,*a,*a,*a,*a], [*b,*b,*b,*b,*b]]\n", "", whole),
            Limits::APPLY_BYTES,
        ),
        (body("", "0 ", "", whole), Limits::APPLY_DOCUMENTS),
        (body(r#"{"items":["#, "{},", "{}]}", whole), Limits::APPLY_DOCUMENTS),
        (body("", "--- {type: Mesh, name: m#}\n", "", whole), Limits::APPLY_DOCUMENTS),
        (body("", "[", "", whole), Limits::NESTING_DEPTH),
        (body("", "- ", "", whole), Limits::NESTING_DEPTH),
        (body("", "\n", "0", whole / 8), "must be a mapping"),
        // These are within every limit, and would cost the square of their size.
        (body("{type: Mesh, name: a, <<: [", "{k#: 0},", "]}", one * 2), "unknown field"),
        (Box::new(long_path), "NUL character"),
        (body("{type: Mesh, name: a, labels: {", "_#: 0,", "}}", one), "faults"),
    ]
}

#[tokio::test]
#[ignore = "slow; `make test-limits` runs it"]
async fn no_apply_takes_more_memory_than_a_few_times_the_largest_that_is_allowed() {
    let (mut cp, limits) = (ControlPlane::global().unwrap(), limits());
    cp.process
        .set(Limits::RESOURCE_BYTES, limits.resource_bytes)
        .set(Limits::APPLY_BYTES, limits.apply_bytes)
        .set(Limits::APPLY_DOCUMENTS, limits.apply_documents);
    cp.start().await.unwrap();
    let token = cp.token("user", json!({"name": "ann"})).await.unwrap();
    let cap = peak_memory(&cp) + 8 * limits.apply_bytes + 128 * limits.resource_bytes;

    for (body, expected) in bodies(limits) {
        let body = body();
        let refusal = cp.send(&token, "POST /_apply", &body).await.unwrap_err().to_string();
        let case = format!("{:?} got {}", &body[..60], &refusal[..refusal.floor_char_boundary(300)]);
        assert!(refusal.starts_with("400") && refusal.contains(expected), "{case}");
        assert!(peak_memory(&cp) < cap, "{} MiB for {case}", peak_memory(&cp) >> 20);
    }
    cp.apply("{type: Mesh, name: unharmed}").unwrap();
}
