use ursa_model::{Check, Labels, TargetKind, policy::validate, syntax};

use super::{Backend, BackendType, MeshTrace, Tag, parse_url};
use crate::{checks, telemetry};

pub(super) fn policy(policy: &MeshTrace, labels: &Labels, check: &mut Check<'_>) {
    validate::top_level(policy.target_ref.as_ref(), &[TargetKind::MeshGateway], false, labels, check);
    let (conf, mut check) = (&policy.default, check.field("default"));
    check.field("backends").require(conf.backends.is_some(), "is required; an empty list turns tracing off");
    check.each("backends", conf.backends.iter().flatten(), backend);
    check.each("tags", conf.tags.iter().flatten(), tag);
    check.optional("sampling", conf.sampling.as_ref(), |sampling, check| {
        check.field("overall").decimal_percent(sampling.overall.as_ref());
        check.field("client").decimal_percent(sampling.client.as_ref());
        check.field("random").decimal_percent(sampling.random.as_ref());
    });
}

fn backend(backend: &Backend, check: &mut Check<'_>) {
    let Backend { r#type, zipkin, datadog, open_telemetry } = backend;
    let chosen = match r#type {
        BackendType::Zipkin => "zipkin",
        BackendType::Datadog => "datadog",
        BackendType::OpenTelemetry => "openTelemetry",
    };
    let given =
        [("zipkin", zipkin.is_some()), ("datadog", datadog.is_some()), ("openTelemetry", open_telemetry.is_some())];
    check.variants(chosen, &given);
    check.optional("zipkin.url", zipkin.as_ref(), |zipkin, check| {
        check.require(parse_url(&zipkin.url).is_some(), "must be a URL such as http://zipkin:9411/api/v2/spans");
    });
    check.optional("datadog.url", datadog.as_ref(), |datadog, check| {
        let address = datadog.url.strip_prefix("http://").and_then(checks::host_and_port);
        let fits = matches!(address, Some((_, Some(_)))) && parse_url(&datadog.url).is_some();
        check.require(fits, "must be http://HOST:PORT, with nothing after it");
    });
    check.optional("openTelemetry", open_telemetry.as_ref(), |collector, check| {
        telemetry::validate_collector(&collector.endpoint, collector.backend_ref.as_ref(), check);
    });
}

fn tag(tag: &Tag, check: &mut Check<'_>) {
    check.field("name").filled(&tag.name);
    check.require(tag.literal.is_some() != tag.header.is_some(), "needs either literal or header");
    check.optional("literal", tag.literal.as_ref(), |text, check| check.filled(text));
    check.optional("header.name", tag.header.as_ref(), |header, check| {
        let name = header.name.strip_prefix(':').unwrap_or(&header.name).to_ascii_lowercase();
        check.require(syntax::is_header_name(&name), "must be an HTTP header name");
    });
}
