//! Input that is too large, or made to cost far more than its size, is answered within a cap on memory.
//!
//! `FULL_SIZE=1` tries the default limits, which is slow without an optimised build.

use std::fs;

use prost::encoding::{WireType, encode_key, encode_varint};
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

/// `content` inside protobuf fields with these numbers, the outermost first.
fn nested(fields: &[u32], content: Vec<u8>) -> Vec<u8> {
    fields.iter().rev().fold(content, |content, field| {
        let mut head = Vec::new();
        encode_key(*field, WireType::LengthDelimited, &mut head);
        encode_varint(content.len() as u64, &mut head);
        [head, content].concat()
    })
}

/// Requests of about `size` bytes that are as costly to decode as can be, each with its path.
fn costly_requests(size: usize) -> Vec<(String, Vec<u8>)> {
    let call = |method: &str, outer: &[u32], repeated: &[u32]| {
        let unit = nested(repeated, Vec::new());
        let message = nested(outer, unit.repeat(size / unit.len()));
        (format!("/envoy.service.{method}"), [&[0][..], &(message.len() as u32).to_be_bytes(), &message].concat())
    };
    let text = |path: &str, start, unit, end| (path.to_owned(), filled(start, unit, end, size).into_bytes());
    let brought = r#"{"mesh":"default","name":"a","dataplaneToken":"made-up","dataplaneResource":"#;
    let (sotw, delta, health, poll) = (
        "discovery.v3.AggregatedDiscoveryService/StreamAggregatedResources",
        "discovery.v3.AggregatedDiscoveryService/DeltaAggregatedResources",
        "health.v3.HealthDiscoveryService/StreamHealthCheck",
        "/v3/discovery:clusters",
    );
    vec![
        // A list of small objects in the node's metadata, then empty names, extensions and reports.
        call(sotw, &[2, 3, 1, 2, 6], &[1, 5, 1]),
        call(sotw, &[], &[3]),
        call(delta, &[1], &[9]),
        call(health, &[2], &[1]),
        text(poll, r#"{"node":{"id":"default.a","metadata":{"a":["#, "0,", "0]}}}"),
        text(poll, r#"{"resource_names":["#, r#""","#, r#"""]}"#),
        text("/bootstrap", r#"{"dataplaneConfig":{"a":["#, r#"{"a":0},"#, "0]}}"),
        text("/bootstrap", &format!(r#"{brought}"a: ["#), "{a: 0},", r#"0]"}"#),
    ]
}

#[tokio::test]
#[ignore = "slow; `make test-limits` runs it"]
async fn no_request_without_a_token_takes_much_of_a_zones_memory() {
    let mut zone = ControlPlane::lone_zone("solo").unwrap();
    // Otherwise what one request has freed would count towards the next.
    zone.process.set("MIMALLOC_PURGE_DELAY", 0);
    zone.start().await.unwrap();
    let client = reqwest::Client::builder().no_proxy().tls_danger_accept_invalid_certs(true).build().unwrap();
    let cap = peak_memory(&zone) + (200 << 20);

    // Each size is just within one of the limits.
    for (path, body) in [39_000, 500 << 10, 8000 << 10].into_iter().flat_map(costly_requests) {
        let case = format!("{} bytes to {path}", body.len());
        let reply = client.post(format!("https://localhost:{}{path}", zone.xds_port)).body(body).send().await.unwrap();
        let (status, is_grpc) = (reply.status(), path.starts_with("/envoy"));
        let said = reply.text().await.unwrap();
        assert!(
            if is_grpc { status == 200 && said.is_empty() } else { status.is_client_error() },
            "{status} for {case}"
        );
        println!("{} MiB {case} {}", peak_memory(&zone) >> 20, &said[..said.len().min(100)]);
        assert!(peak_memory(&zone) < cap, "{} MiB for {case}", peak_memory(&zone) >> 20);
    }
    zone.apply("{type: Mesh, name: unharmed}").unwrap();
}
