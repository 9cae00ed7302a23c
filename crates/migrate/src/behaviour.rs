//! Resources that both control planes take, and that do not have the same effect.

use std::collections::BTreeSet;

use serde_json::Value;
use ursa_model::{Mesh, Resource};

use crate::{Entry, Finding, Severity, values_at};

struct Rule {
    /// The end of a kind's name.
    kind: &'static str,
    /// Within the spec.
    paths: &'static [&'static str],
    applies: fn(&Value) -> bool,
    severity: Severity,
    problem: &'static str,
    fix: &'static str,
}

const DIFFERS: Rule =
    Rule { kind: "", paths: &[], applies: |_| true, severity: Severity::Differs, problem: "", fix: "" };
const IF_INTENDED: &str = "Nothing, if that is what it was meant to do; otherwise remove that part";
const WHOLE_HEADER: Rule = Rule {
    applies: |value| value.as_str().is_some_and(|text| text.contains(',')),
    problem: "A header's value is sent whole, where Kuma splits it at its commas",
    fix: "Give each part an entry of its own, if they must be apart",
    ..DIFFERS
};

const RULES: &[Rule] = &[
    Rule {
        kind: "Dataplane",
        paths: &["networking.gateway.type"],
        applies: |value| value == "BUILTIN",
        severity: Severity::Refused,
        problem: "A builtin gateway gets no listeners",
        fix: "Replace it with a delegated gateway, or keep its zone on Kuma",
    },
    Rule {
        kind: "Dataplane",
        paths: &["networking.inbound"],
        applies: |inbound| speaks(inbound, "kafka"),
        problem: "Kafka is proxied as TCP, with no Kafka statistics",
        fix: "Take those statistics from the brokers",
        ..DIFFERS
    },
    Rule {
        kind: "Dataplane",
        paths: &["networking.inbound"],
        applies: |inbound| speaks(inbound, "http2") || speaks(inbound, "grpc"),
        problem: "Calls to an HTTP/2 or gRPC service get all of MeshRetry and of MeshTimeout's connection limits",
        fix: "Check that the policies for the whole mesh suit it",
        ..DIFFERS
    },
    Rule {
        kind: "Dataplane",
        paths: &["networking"],
        applies: |it| it["transparentProxying"].is_object() && !values_at(it, "outbound.tags").is_empty(),
        problem: "A transparent proxy's listed outbounds get listeners, where Kuma ignores them",
        fix: "Remove them, if the application uses those ports itself",
        ..DIFFERS
    },
    Rule {
        kind: "DataplaneInsight",
        paths: &[""],
        applies: |insight| latest_version(insight)["dependencies"]["coredns"].is_string(),
        problem: "The proxy uses CoreDNS, for which Ursa sends no records",
        fix: "Restart it with its embedded DNS, by KUMA_DNS_PROXY_PORT=15053, or under ursa-dp",
        ..DIFFERS
    },
    Rule {
        kind: "Insight",
        paths: &[""],
        applies: |insight| is_before(&latest_version(insight)["envoy"]["version"], (1, 36)),
        problem: "The proxy's Envoy is older than 1.36, and may refuse Ursa's configuration",
        fix: "Upgrade it first",
        ..DIFFERS
    },
    Rule {
        kind: "ZoneInsight",
        paths: &[""],
        applies: |insight| {
            let version = &latest_version(insight)["kumaCp"]["version"];
            // Ursa's own versions are lower than any of Kuma 2.
            is_before(version, (2, 14)) && !is_before(version, (2, 0))
        },
        problem: "The zone's Kuma is older than 2.14",
        fix: "Upgrade it first",
        ..DIFFERS
    },
    Rule {
        kind: "MeshLoadBalancingStrategy",
        paths: &["to.default.localityAwareness.crossZone.failover.to.type"],
        applies: |value| value == "None",
        problem: "A None failover rule ends the list, where Kuma ignores it",
        fix: IF_INTENDED,
        ..DIFFERS
    },
    Rule {
        kind: "MeshLoadBalancingStrategy",
        paths: &["to.default.localityAwareness.crossZone.failoverThreshold.percentage"],
        applies: |value| {
            let percent = value.as_f64().or_else(|| value.as_str()?.parse().ok());
            percent.is_some_and(|percent| (100.0 / percent).fract() != 0.0)
        },
        problem: "The failover threshold is exact, where Kuma raises it to 100, 50, 33, 25 and so on",
        fix: "To fail over as now, write the next of those above it",
        ..DIFFERS
    },
    Rule {
        kind: "MeshHTTPRoute",
        paths: &["to.rules.default.filters.urlRewrite.path.replacePrefixMatch"],
        applies: |value| value.as_str().is_some_and(|prefix| !prefix.ends_with('/')),
        problem: "A rewritten prefix keeps the slash after it: /v1/cart becomes /v2/cart, and not /v2cart",
        fix: "Check that the backend does not rely on Kuma's paths",
        ..DIFFERS
    },
    Rule {
        kind: "MeshHealthCheck",
        paths: &["to.default.http.requestHeadersToAdd.set.value", "to.default.http.requestHeadersToAdd.add.value"],
        ..WHOLE_HEADER
    },
    Rule {
        kind: "MeshRateLimit",
        paths: &[
            "from.default.local.http.onRateLimit.headers.set.value",
            "from.default.local.http.onRateLimit.headers.add.value",
            "rules.default.local.http.onRateLimit.headers.set.value",
            "rules.default.local.http.onRateLimit.headers.add.value",
            "to.default.local.http.onRateLimit.headers.set.value",
            "to.default.local.http.onRateLimit.headers.add.value",
        ],
        ..WHOLE_HEADER
    },
    Rule {
        kind: "MeshRetry",
        paths: &["to.default.http.retriableResponseHeaders"],
        problem: "retriableResponseHeaders cause retries, where in Kuma they have no effect",
        fix: IF_INTENDED,
        ..DIFFERS
    },
    Rule {
        kind: "MeshFaultInjection",
        paths: &["from.targetRef.kind"],
        applies: |kind| kind != "Mesh",
        problem: "A `from` entry matches whole tag values, and a caller gets only the last entry that fits it",
        fix: "Name each caller in full",
        ..DIFFERS
    },
    Rule {
        kind: "MeshRateLimit",
        paths: &["rules.matches.sni"],
        problem: "A limit for a server name also acts on a sidecar's HTTP inbound",
        fix: "Narrow the policy's targetRef to the zone proxies",
        ..DIFFERS
    },
    Rule {
        kind: "MeshTLS",
        paths: &[
            "from.default.tlsVersion",
            "from.default.tlsCiphers",
            "rules.default.tlsVersion",
            "rules.default.tlsCiphers",
        ],
        problem: "TLS versions and ciphers also hold for proxies with no inbound, and for a mesh's own egress",
        fix: "Check that what those call accepts them",
        ..DIFFERS
    },
    Rule {
        kind: "MeshMetric",
        paths: &["default.backends.prometheus"],
        problem: "Prometheus cannot find the proxies by kuma_sd_configs, on port 5676",
        fix: "Use http_sd_configs, with the zone's /_prometheus-targets",
        ..DIFFERS
    },
    Rule {
        kind: "MeshMetric",
        paths: &["default.backends.prometheus.tls.mode"],
        applies: |mode| mode == "ActiveMTLSBackend",
        problem: "The metrics page is under mesh TLS, where Kuma serves plain HTTP",
        fix: "Put Prometheus in the mesh, or set the mode to Disabled",
        ..DIFFERS
    },
    Rule {
        kind: "MeshProxyPatch",
        paths: &["default.appendModifications"],
        problem: "A patch depends on the shape of Envoy's configuration, which differs in places, and can set a value to zero",
        fix: "Compare `inspect dataplane NAME --type config` on both control planes",
        ..DIFFERS
    },
    Rule {
        kind: "",
        paths: &["targetRef.kind"],
        applies: |kind| kind == "MeshHTTPRoute",
        problem: "A policy whose top-level targetRef is a route also acts where that route leads to a service resource",
        fix: IF_INTENDED,
        ..DIFFERS
    },
];

/// It holds only in a mesh that has a CA of its own.
const EXACT_IDENTITY: Rule = Rule {
    kind: "MeshTrafficPermission",
    paths: &[
        "rules.default.allow.spiffeID",
        "rules.default.allowWithShadowDeny.spiffeID",
        "rules.default.deny.spiffeID",
    ],
    applies: |id| id["type"] == "Exact",
    problem: "An Exact spiffeID matches callers under the mesh's CA, where in Kuma it never does",
    fix: "Check that those callers should now be allowed or denied",
    ..DIFFERS
};

pub(crate) fn differences(taken: &[(&Entry, Resource)]) -> Vec<Finding> {
    let has_ca = |resource: &Resource| resource.spec::<Mesh>().is_some_and(|mesh| mesh.enabled_ca().is_some());
    let with_ca: BTreeSet<_> = taken.iter().filter(|(_, it)| has_ca(it)).map(|(_, it)| &it.key.name).collect();
    let mut findings = Vec::new();
    for (entry, resource) in taken {
        let spec = resource.spec.to_value().unwrap_or_default();
        let rules = RULES.iter().chain(with_ca.contains(&resource.key.mesh).then_some(&EXACT_IDENTITY));
        let broken = rules.filter(|rule| {
            entry.kind.ends_with(rule.kind)
                && rule.paths.iter().flat_map(|path| values_at(&spec, path)).any(rule.applies)
        });
        findings.extend(
            broken.map(|rule| Finding { severity: rule.severity, ..Finding::differs(entry, rule.problem, rule.fix) }),
        );
    }
    findings
}

fn speaks(inbound: &Value, protocol: &str) -> bool {
    inbound["protocol"] == protocol || inbound["tags"][ursa_model::label::PROTOCOL] == protocol
}

fn latest_version(insight: &Value) -> &Value {
    insight["subscriptions"].as_array().and_then(|all| all.last()).map_or(&Value::Null, |latest| &latest["version"])
}

fn is_before(version: &Value, limit: (u32, u32)) -> bool {
    let mut parts = version.as_str().unwrap_or_default().split('.').map(|part| part.parse::<u32>().ok());
    parts.next().flatten().zip(parts.next().flatten()).is_some_and(|found| found < limit)
}
