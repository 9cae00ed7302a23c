use serde_json::Value;
use ursa_model::{
    Check, Labels,
    TargetKind::{Mesh, MeshGateway},
    policy::validate,
};

use super::{Backend, BackendType, Conf, Format, FormatType, MeshAccessLog, OpenTelemetryBackend, line, logger};
use crate::{checks, format, telemetry};

pub(super) fn policy(policy: &MeshAccessLog, labels: &Labels, check: &mut Check<'_>) {
    let MeshAccessLog { target_ref, to, from, rules } = policy;
    let inbound = !from.is_empty() || !rules.is_empty();
    let top = validate::top_level(target_ref.as_ref(), &[MeshGateway], inbound, labels, check);
    validate::sections(to.len(), from.len(), rules.len(), check);
    let destinations = if top == MeshGateway { vec![Mesh] } else { validate::destinations_or_routes(top) };
    validate::to(to, &destinations, check, conf);
    validate::from(from, &[Mesh], check, conf);
    checks::loosely_matched_rules(rules, check, conf);
}

fn conf(conf: &Conf, check: &mut Check<'_>) {
    check.field("backends").require(conf.backends.is_some(), "is required; an empty list turns logging off");
    check.each("backends", conf.backends.iter().flatten(), backend);
}

fn backend(backend: &Backend, check: &mut Check<'_>) {
    let Backend { r#type, tcp, file, open_telemetry } = backend;
    let chosen = match r#type {
        BackendType::Tcp => "tcp",
        BackendType::File => "file",
        BackendType::OpenTelemetry => "openTelemetry",
    };
    let given = [("tcp", tcp.is_some()), ("file", file.is_some()), ("openTelemetry", open_telemetry.is_some())];
    check.variants(chosen, &given);
    check.optional("tcp", tcp.as_ref(), |tcp, check| {
        checks::address_with_port(&tcp.address, &mut check.field("address"));
        check.optional("format", tcp.format.as_ref(), line_format);
    });
    check.optional("file", file.as_ref(), |file, check| {
        checks::file_path(&file.path, &mut check.field("path"));
        check.optional("format", file.format.as_ref(), line_format);
    });
    check.optional("openTelemetry", open_telemetry.as_ref(), collector);
}

fn line_format(format: &Format, check: &mut Check<'_>) {
    let chosen = if format.r#type == FormatType::Plain { "plain" } else { "json" };
    check.variants(chosen, &[("plain", format.plain.is_some()), ("json", format.json.is_some())]);
    check.optional("plain", format.plain.as_deref(), |text, check| {
        check.filled(text);
        format_string(text, check);
    });
    check.field("json").require(format.json != Some(Vec::new()), "must not be empty");
    check.each("json", format.json.iter().flatten(), |pair, check| {
        check.field("key").filled(&pair.key);
        check.field("value").filled(&pair.value);
        format_string(&pair.value, &mut check.field("value"));
        let is_quotable = |text: &str| serde_json::from_str::<String>(&format!("\"{text}\"")).is_ok();
        check.require(is_quotable(&pair.key) && is_quotable(&pair.value), "must be fit to stand between JSON's quotes");
    });
}

fn collector(backend: &OpenTelemetryBackend, check: &mut Check<'_>) {
    telemetry::validate_collector(&backend.endpoint, backend.backend_ref.as_ref(), check);
    check.each("attributes", backend.attributes.iter().flatten(), |pair, check| {
        let is_word =
            |word: &str| !word.is_empty() && word.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit());
        let fits = pair.key.starts_with(|c: char| c.is_ascii_lowercase()) && pair.key.split(['.', '_']).all(is_word);
        check.field("key").require(fits, "must be lower-case words, joined by . or _");
        check.field("key").require(!pair.key.starts_with("otel."), "must not start with otel., which is reserved");
        format_string(&pair.value, &mut check.field("value"));
    });
    check.optional("body", backend.body.as_ref(), |body, check| {
        if logger::any_value(body, &|text| text.into()).is_none() {
            check.warn("is neither text nor an AnyValue, so it is logged as JSON text");
        }
        texts(body).into_iter().for_each(|text| format_string(text, check));
    });
}

fn texts(value: &Value) -> Vec<&str> {
    match value {
        Value::String(text) => vec![text],
        Value::Array(items) => items.iter().flat_map(texts).collect(),
        Value::Object(fields) => fields.values().flat_map(texts).collect(),
        _ => Vec::new(),
    }
}

fn format_string(text: &str, check: &mut Check<'_>) {
    for command in format::commands(text).filter(|command| !(line::OWN.contains(&command.name) && command.is_bare())) {
        if command.name.starts_with("KUMA_") {
            check.error(format!("%{}% is not one of: %{}%", command.name, line::OWN.join("%, %")));
        } else if let Some(fault) = command.fault() {
            check.error(fault);
        } else if let Some(doubt) = command.doubt() {
            check.warn(doubt);
        }
    }
}
