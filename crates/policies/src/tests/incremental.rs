//! After any sequence of changes, the incremental result equals a fresh one.

use fastrand::Rng;
use ursa_model::{Body, Dataplane, Key, MeshIdentity, MeshService, Resource, Spec, ZoneEgress, ZoneIngress};
use ursa_translate::Purpose;

use crate::fixture::{Zone, read};

/// `<a|b>` stands for one of its choices, and `#` for one digit throughout a document. Names repeat, so that
/// documents replace each other.
const DOCUMENTS: &[&str] = &[
    "{type: Mesh, name: demo, <mtls: {enabledBackend: ca, backends: [{name: ca, type: builtin, mode: STRICT}]},|mtls: {enabledBackend: ca, backends: [{name: ca, type: builtin, mode: PERMISSIVE}]},|>
      routing: {localityAwareLoadBalancing: <true|false>}, meshServices: {mode: <Disabled|Everywhere|Exclusive|Exclusive>}}",
    "{type: Mesh, name: demo, mtls: {enabledBackend: ca, backends: [{name: ca, type: builtin}]}, routing: {zoneEgress: true}}",
    "{type: Secret, mesh: demo, name: demo.ca-builtin-<cert|key>-ca, data: <YQ==|Yg==>}",
    "{type: Dataplane, mesh: demo, name: dp-#, labels: {app: <a|b>, kuma.io/workload: w#}, networking: {address: 127.0.0.#,
      inbound: [{port: 80, name: main, state: <Ready|Ready|NotReady>,
        tags: {kuma.io/service: <a|b|c>, kuma.io/protocol: <http|http|grpc|tcp>, version: <v1|v2>, rack: <x|y>}}],
      outbound: [{port: 1, tags: {kuma.io/service: <a|b>}}, {port: 2, tags: {kuma.io/service: c, version: v1}},
        {port: 3, backendRef: {kind: <MeshService|MeshMultiZoneService|MeshExternalService>, name: <a|b>, port: 80}}]}}",
    "{type: Dataplane, mesh: demo, name: dp-#, labels: {app: <a|b>, kuma.io/workload: w#}, networking: {address: 127.0.0.#,
      inbound: [{port: 80, tags: {kuma.io/service: <a|b|c>, kuma.io/protocol: http, rack: <x|y>}}],
      transparentProxying: {redirectPortInbound: 15006, redirectPortOutbound: 15001<|, directAccessServices: [a]|, reachableServices: [a]>}}}",
    "{type: Dataplane, mesh: demo, name: dp-#, labels: {app: a<|, kuma.io/workload: w#>}, networking: {address: 127.0.0.#,
      listeners: [{type: <ZoneIngress|ZoneEgress>, address: 127.0.0.#, port: 9, name: gate}]}}",
    "{type: ZoneIngress, name: ingress-#, zone: <east|west|north>,
      networking: {address: 127.0.1.#, port: 1, advertisedAddress: 127.0.1.#, advertisedPort: 1},
      availableServices: [<|{mesh: demo, instances: 1, tags: {kuma.io/service: a}},>
        {mesh: demo, instances: <0|1|2>, tags: {kuma.io/service: <a|b|c>, kuma.io/protocol: http, version: <v1|v2>}},
        <|{mesh: demo, instances: 1, tags: {kuma.io/service: b}}>]}",
    "{type: ZoneEgress, name: egress-#, zone: east, networking: {address: 127.0.2.#, port: 1}}",
    "{type: MeshService, mesh: demo, name: <a|b>, <|labels: {kuma.io/origin: global, kuma.io/zone: west},>
      spec: {selector: <{dataplaneTags: {kuma.io/service: a}}|{dataplaneLabels: {matchLabels: {app: b}}}>, state: Available,
      ports: [{port: 80, appProtocol: <http|tcp>}]}}",
    "{type: MeshMultiZoneService, mesh: demo, name: <a|b>, spec: {ports: [{port: 80, appProtocol: http}],
      selector: {meshService: {matchLabels: {kuma.io/display-name: <a|b>}}}}}",
    "{type: MeshExternalService, mesh: demo, name: <a|b>, spec: {match: {port: 80, protocol: <http|tcp>},
      endpoints: [{address: 127.0.3.#, port: 80}]}}",
    "{type: MeshZoneAddress, mesh: demo, name: west, labels: {kuma.io/zone: west}, spec: {address: 127.0.4.#, port: 1}}",
    "{type: MeshIdentity, mesh: demo, name: id-<a|b>, spec: {selector: {dataplane: {matchLabels: {<|app: a>}}},
      provider: <{type: Bundled, bundled: {autogenerate: {enabled: true}}}|{type: Spire, spire: {}}>}}",
    "{type: MeshTrafficPermission, POLICY, from: [{targetRef: <{kind: Mesh}|{kind: MeshSubset, tags: {version: v1}}|{kind: MeshService, name: a}>,
      default: {action: <Allow|Deny|AllowWithShadowDeny>}}]}}",
    "{type: MeshTrafficPermission, POLICY, rules: [{default: {<allow|deny>: [{spiffeID: {type: Prefix, value: 'spiffe://demo'}}]}}]}}",
    "{type: MeshTimeout, POLICY, to: [{targetRef: DESTINATION, default: {connectionTimeout: #s, http: {requestTimeout: <1|2>s}}}]}}",
    "{type: MeshTimeout, POLICY, to: [{targetRef: {kind: MeshHTTPRoute, name: p-#}, default: {http: {requestTimeout: #s}}}]}}",
    "{type: MeshTimeout, POLICY, rules: [{default: {idleTimeout: #m}}]}}",
    "{type: MeshRetry, POLICY, to: [{targetRef: DESTINATION, default: {http: {numRetries: #}, tcp: {maxConnectAttempt: #}}}]}}",
    "{type: MeshCircuitBreaker, POLICY, to: [{targetRef: DESTINATION, default: {connectionLimits: {maxConnections: #}}}]}}",
    "{type: MeshHTTPRoute, POLICY, to: [{targetRef: {kind: MeshService, name: <a|b>}, rules: [{matches: [{path: {type: PathPrefix, value: /<x|y>}}],
      default: {backendRefs: [<{kind: MeshServiceSubset, name: a, tags: {version: v2}}|{kind: MeshService, name: b, port: 80}|{kind: MeshService, name: c}>]}}]}]}}",
    "{type: MeshTCPRoute, POLICY, to: [{targetRef: {kind: MeshService, name: <a|c>},
      rules: [{default: {backendRefs: [{kind: MeshServiceSubset, name: <a|b>, tags: {version: v1}}]}}]}]}}",
    "{type: MeshTLS, POLICY, rules: [{default: {mode: <Strict|Permissive>}}]}}",
    "{type: MeshTLS, mesh: demo, name: p-#, spec: {rules: [{default: {tlsVersion: {min: <TLS12|TLS13>}}}]}}",
    "{type: MeshPassthrough, POLICY, default: {passthroughMode: <All|Matched>, appendMatch: [{type: IP, value: 127.0.5.#}]}}}",
    "{type: MeshFaultInjection, POLICY, rules: [{default: {http: [{delay: {value: #s, percentage: 1}}]}}]}}",
    "{type: MeshRateLimit, mesh: demo, name: p-#, spec: {targetRef: {kind: Dataplane, labels: {app: <a|b>}},
      rules: [{default: {local: {http: {requestRate: {num: #, interval: 1s}}}}}]}}",
    "{type: MeshHealthCheck, POLICY, to: [{targetRef: DESTINATION, default: {interval: #s, http: {}, tcp: {}}}]}}",
    "{type: MeshProxyPatch, POLICY, default: {appendModifications: [{cluster: <{operation: Add, value: 'name: c#'}|{operation: Patch,
      match: {name: a}, jsonPatches: [{op: replace, path: /lbPolicy, value: RANDOM}]}>}]}}}",
    "{type: MeshOpenTelemetryBackend, mesh: demo, name: otel, spec: {protocol: <grpc|http>, endpoint: {port: #}}}",
    "{type: MeshAccessLog, POLICY, <rules: [{|to: [{targetRef: {kind: Mesh},> default: {backends: [<{type: File, file: {path: /#}}|COLLECTOR>]}}]}}",
    "{type: MeshTrace, POLICY, default: {sampling: {random: #}, backends: [COLLECTOR]}}}",
    "{type: MeshMetric, POLICY, default: {backends: [<{type: Prometheus, prometheus: {port: 567#}}|COLLECTOR>]}}}",
    "{type: MeshLoadBalancingStrategy, POLICY, to: [{targetRef: <{kind: Mesh}|{kind: MeshService, name: a}>, default: {localityAwareness:
      <{disabled: true}|{localZone: {affinityTags: [{key: rack}]}}|{localZone: {topology: {key: rack, mode: Balanced}}}|{crossZone: {failover: [{to: {type: Only, zones: [west]}}]}}>}}]}}",
];

const POLICY: &str = "mesh: demo, name: p-#, <|||labels: {kuma.io/effect: shadow},> spec: {targetRef:
    <{kind: Mesh}|{kind: Dataplane, labels: {app: a}}|{kind: Dataplane, name: dp-1}|{kind: MeshSubset, tags: {version: v1}}>";
const COLLECTOR: &str = "{type: OpenTelemetry,
    openTelemetry: {backendRef: {kind: MeshOpenTelemetryBackend, labels: {kuma.io/display-name: otel}}}}";
const DESTINATION: &str = "<{kind: Mesh}|{kind: MeshService, name: a}|{kind: MeshExternalService, name: a}|{kind: MeshMultiZoneService, name: b}>";

fn resource(random: &mut Rng, document: &str) -> Resource {
    let mut text = document
        .replace("POLICY", POLICY)
        .replace("COLLECTOR", COLLECTOR)
        .replace("DESTINATION", DESTINATION)
        .replace('#', &random.u8(1..=3).to_string());
    while let Some((open, close)) = text.find('<').zip(text.find('>')) {
        let choice = random.choice(text[open + 1..close].split('|').collect::<Vec<_>>()).unwrap().to_owned();
        text.replace_range(open..=close, &choice);
    }
    let mut resource = read(&text).remove(0);
    if resource.key.kind.is::<MeshIdentity>() {
        resource.status = status::<MeshIdentity>("conditions: [{type: Ready, status: 'True'}]");
    } else if resource.key.kind.is::<MeshService>() {
        resource.status = status::<MeshService>(&format!("vips: [{{ip: 241.0.0.{}}}]", random.u8(1..)));
    }
    resource
}

fn status<S: Spec>(yaml: &str) -> Option<Body> {
    Some(Body::new(serde_saphyr::from_str::<S::Status>(yaml).unwrap()))
}

fn proxies() -> impl Iterator<Item = (Key, Purpose)> {
    let dataplanes = (1..=3).map(|index| (Key::of::<Dataplane>("demo", format!("dp-{index}")), Purpose::Serve));
    dataplanes.chain([
        (Key::of::<Dataplane>("demo", "dp-1"), Purpose::ShowShadow),
        (Key::global::<ZoneIngress>("ingress-1"), Purpose::Serve),
        (Key::global::<ZoneEgress>("egress-1"), Purpose::Serve),
    ])
}

#[test]
fn the_incremental_result_equals_a_fresh_one() {
    let mut translated = 0;
    for seed in 0..12 {
        let (mut random, mut zone) = (Rng::with_seed(seed), Zone::empty());
        zone.node.features.insert(ursa_translate::feature::CHAIN_MATCHER.into());
        let baseline = zone.world.engine.size();
        let queries: Vec<_> = proxies().map(|(key, purpose)| zone.query(key, purpose)).collect();
        let watches: Vec<_> = queries.iter().map(|query| zone.world.engine.watch(query)).collect();
        // What a driver would hold: it reads a result only when told that it has changed.
        let mut held: Vec<_> = watches.iter().map(|watch| zone.world.engine.value(watch)).collect();
        DOCUMENTS.iter().for_each(|document| zone.put(resource(&mut random, document)));

        for step in 0..40 {
            for _ in 0..random.u8(1..=4) {
                match random.choice(zone.stored.keys().cloned()).filter(|_| random.u8(0..5) == 0) {
                    Some(key) => zone.delete(&key),
                    None => {
                        let document = DOCUMENTS[random.usize(..DOCUMENTS.len())];
                        zone.put(resource(&mut random, document));
                    }
                }
            }
            let changed = zone.world.engine.settle();
            let mut fresh = Zone { node: zone.node.clone(), ..Zone::empty() };
            zone.stored.values().rev().for_each(|resource| fresh.put((**resource).clone()));
            for ((query, watch), held) in queries.iter().zip(&watches).zip(&mut held) {
                if changed.contains(&watch.id()) {
                    *held = zone.world.engine.value(watch);
                }
                let wanted = fresh.world.engine.inspect(|view| view.get(query));
                assert_eq!(*held, wanted, "seed {seed}, step {step}, {}", query.key);
                translated += usize::from(wanted.is_some());
            }
        }

        watches.into_iter().for_each(|watch| zone.world.engine.unwatch(watch));
        zone.stored.clone().into_keys().for_each(|key| zone.delete(&key));
        zone.world.engine.settle();
        assert_eq!(zone.world.engine.size(), baseline, "seed {seed} leaks");
    }
    assert!(translated > 1000, "only {translated} configurations were compared");
}
