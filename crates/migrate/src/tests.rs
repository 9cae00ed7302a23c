use expect_test::{Expect, expect};
use serde_json::json;
use ursa_model::{MeshService, Registry, core_kinds};

use super::*;

fn judge(yaml: &str) -> Review {
    let decoder = Decoder::new(Registry::new(core_kinds().into_iter().chain(ursa_policies::kinds())));
    let documents = decoder.read_unchecked(yaml.as_bytes()).unwrap().into_iter();
    review(&decoder, &Vec::from_iter(documents.filter_map(|(_, it)| Entry::read(it, decoder.registry()).unwrap())))
}

/// The equivalents, and then the findings.
fn check(yaml: &str, expected: Expect) {
    let Review { equivalents, findings, .. } = judge(yaml);
    let written = equivalents.iter().map(|it| format!("{} {}", it.key, it.spec.to_json().unwrap().replace('"', "")));
    let lines = written.chain(Finding::lines(&findings)).filter(|line| !line.is_empty());
    expected.assert_eq(&lines.map(|line| line + "\n").collect::<String>());
}

fn policy(kind: &str, name: &str, (source, destination): (&str, &str), rest: &str) -> String {
    format!(
        "---\n{{type: {kind}, mesh: m, name: {name}, sources: [{{match: {{kuma.io/service: {source}}}}}],
         destinations: [{{match: {{kuma.io/service: {destination}}}}}], {rest}}}\n"
    )
}

const ALL: (&str, &str) = ("'*'", "'*'");

#[test]
fn what_is_taken_keeps_its_status_and_what_kuma_keeps_for_itself_is_dropped() {
    let review = judge(
        "
- {type: MeshService, mesh: m, name: web, spec: {}, status: {vips: [{ip: 241.0.0.7}]},
   labels: {kuma.io/deletion-grace-period-started-at: '2030-01-01T00:00:00Z'}}
- {type: Config, name: kuma-cluster-id, config: one}
- {type: Config, name: cp-catalog, config: '{}'}
- {apiVersion: apps/v1, kind: Deployment, metadata: {name: web}}
- {apiVersion: kuma.io/v1alpha1, kind: MeshTimeout, metadata: {name: t, namespace: shop},
   spec: {from: [{targetRef: {kind: Mesh}, default: {idleTimeout: 1s}}]}}",
    );
    assert_eq!(review.findings, []);
    let keys: Vec<_> = review.resources.iter().map(|it| it.key.to_string()).collect();
    assert_eq!(keys, ["MeshService m/web", "Config kuma-cluster-id", "MeshTimeout default/t.shop"]);
    assert_eq!(review.resources[0].status::<MeshService>().unwrap().vips[0].ip, "241.0.0.7");
}

#[test]
fn each_refusal_and_difference_has_its_fix() {
    check(
        "
- {type: Mesh, name: m, mtls: {enabledBackend: ca, backends: [{name: ca, type: builtin}]},
   tracing: {backends: [{name: z, type: zipkin, conf: {url: 'http://z:9411/spans'}}]}}
- {type: Mesh, name: typo, mlts: {}}
- {type: Mesh, name: typo}
- {type: MeshOPA, mesh: m, name: a}
- {type: TrafficLog, mesh: m, name: a}
- {type: Dataplane, mesh: m, name: edge, networking: {address: 10.0.0.1, gateway: {type: BUILTIN, tags: {kuma.io/service: e}}}}
- {type: DataplaneInsight, mesh: m, name: old, subscriptions: [{version: {envoy: {version: 1.30.1}, dependencies: {coredns: '1.1'}}}]}
- {type: DataplaneInsight, mesh: m, name: new, subscriptions: [{version: {envoy: {version: 1.30.1}}}, {version: {envoy: {version: 1.38.2}}}]}
- {type: MeshTrafficPermission, mesh: m, name: a, spec: {rules: [{default: {deny: [{spiffeID: {type: Exact, value: 'spiffe://m/web'}}]}}]}}
- {type: MeshLoadBalancingStrategy, mesh: m, name: seventy, spec: {to: [{targetRef: {kind: Mesh},
   default: {localityAwareness: {crossZone: {failover: [{to: {type: None}}], failoverThreshold: {percentage: 70}}}}}]}}
- {type: MeshLoadBalancingStrategy, mesh: m, name: half, spec: {to: [{targetRef: {kind: Mesh},
   default: {localityAwareness: {crossZone: {failoverThreshold: {percentage: 50}}}}}]}}",
        expect![[r#"
            Refused: A builtin gateway gets no listeners
                Dataplane m/edge
              Fix: Replace it with a delegated gateway, or keep its zone on Kuma
            Refused: It is given twice, and only the first was read
                Mesh typo
              Fix: Keep one
            Refused: MeshOPA is not a type that Ursa has
                MeshOPA m/a
              Fix: Delete it, or keep this control plane
            Refused: TrafficLog is not supported
                TrafficLog m/a
              Fix: By hand, use MeshAccessLog instead, and delete it
            Refused: mlts: unknown field
                Mesh typo
              Fix: Did you mean mtls?
            Differs: A None failover rule ends the list, where Kuma ignores it
                MeshLoadBalancingStrategy m/seventy
              Fix: Nothing, if that is what it was meant to do; otherwise remove that part
            Differs: An Exact spiffeID matches callers under the mesh's CA, where in Kuma it never does
                MeshTrafficPermission m/a
              Fix: Check that those callers should now be allowed or denied
            Differs: The failover threshold is exact, where Kuma raises it to 100, 50, 33, 25 and so on
                MeshLoadBalancingStrategy m/seventy
              Fix: To fail over as now, write the next of those above it
            Differs: The proxy uses CoreDNS, for which Ursa sends no records
                DataplaneInsight m/old
              Fix: Restart it with its embedded DNS, by KUMA_DNS_PROXY_PORT=15053, or under ursa-dp
            Differs: The proxy's Envoy is older than 1.36, and may refuse Ursa's configuration
                DataplaneInsight m/old
              Fix: Upgrade it first
            Differs: networking.gateway.type: the builtin gateway is not supported
                Dataplane m/edge
              Fix: Use a DELEGATED one
            Differs: tracing: has no effect
                Mesh m
              Fix: Use MeshTrace
        "#]],
    );
}

#[test]
fn a_permission_shuts_out_the_less_specific_and_the_older() {
    let permissions = [
        policy("TrafficPermission", "allow-all", ALL, ""),
        policy("TrafficPermission", "an-old-one", ("cron", "db"), "creationTime: '2020-01-01T00:00:00Z'"),
        policy(
            "TrafficPermission",
            "the-new-one",
            ("web, env: '*', v: b", "db"),
            "creationTime: '2021-01-01T00:00:00Z'",
        ),
    ];
    check(
        &permissions.concat(),
        expect![[r#"
        MeshTrafficPermission m/legacy-001-the-new-one {targetRef:{kind:MeshSubset,tags:{kuma.io/service:db}},from:[{targetRef:{kind:Mesh},default:{action:Deny}},{targetRef:{kind:MeshSubset,tags:{kuma.io/service:web,v:b}},default:{action:Allow}}]}
        MeshTrafficPermission m/legacy-002-an-old-one {targetRef:{kind:MeshSubset,tags:{kuma.io/service:db}},from:[{targetRef:{kind:Mesh},default:{action:Deny}},{targetRef:{kind:MeshSubset,tags:{kuma.io/service:cron}},default:{action:Allow}}]}
        MeshTrafficPermission m/legacy-003-allow-all {targetRef:{kind:Mesh},from:[{targetRef:{kind:Mesh},default:{action:Allow}}]}
        Refused: TrafficPermission is not supported
            TrafficPermission m/allow-all
            TrafficPermission m/an-old-one
            TrafficPermission m/the-new-one
          Fix: Apply the equivalents that `ursactl migrate check --write FILE` makes, and then delete it
        Differs: A denied HTTP call gets a 403, where Kuma closes its connection
            TrafficPermission m/an-old-one
            TrafficPermission m/the-new-one
          Fix: Check the alerts and retries that depend on that
    "#]],
    );
}

#[test]
fn a_route_becomes_one_for_each_protocol_and_the_default_one_nothing() {
    let conf = "conf: {
        split: [{weight: 90, destination: {kuma.io/service: '*', my_version: v1}}, {weight: 10, destination: {kuma.io/service: next}}],
        load_balancer: {ringHash: {hashFunction: MURMUR_HASH_2, minRingSize: '64'}},
        http: [{match: {path: {prefix: /v1/}, method: {exact: GET}, headers: {X_Debug: {regex: a.*}}},
                modify: {path: {rewritePrefix: /v2/}, requestHeaders: {add: [{name: A, value: b}], remove: [{name: c}]}},
                destination: {kuma.io/service: api}}]}";
    let by_pattern = "conf: {destination: {kuma.io/service: a}, http: [{modify: {path: {regex: {pattern: a}}}}]}";
    let routes = [
        policy(
            "TrafficRoute",
            "route-all",
            ALL,
            "conf: {loadBalancer: {roundRobin: {}}, destination: {kuma.io/service: '*'}}",
        ),
        policy("TrafficRoute", "canary", ("web", "api"), conf),
        policy("TrafficRoute", "pattern", ("cron", "a"), by_pattern),
    ];
    check(
        &routes.concat(),
        expect![[r#"
            MeshHTTPRoute m/legacy-001-canary {targetRef:{kind:MeshSubset,tags:{kuma.io/service:web}},to:[{targetRef:{kind:MeshService,name:api},rules:[{matches:[{path:{value:/v1,type:PathPrefix},method:GET,headers:[{type:RegularExpression,name:x_debug,value:a.*}]}],default:{filters:[{type:URLRewrite,urlRewrite:{path:{type:ReplacePrefixMatch,replacePrefixMatch:/v2/}}},{type:RequestHeaderModifier,requestHeaderModifier:{set:[{name:a,value:b}],remove:[c]}}],backendRefs:[{kind:MeshService,name:api,weight:1}]}},{matches:[{}],default:{backendRefs:[{kind:MeshServiceSubset,name:api,tags:{my_version:v1},weight:90},{kind:MeshService,name:next,weight:10}]}}]}]}
            MeshLoadBalancingStrategy m/legacy-001-canary {targetRef:{kind:MeshSubset,tags:{kuma.io/service:web}},to:[{targetRef:{kind:MeshService,name:api},default:{localityAwareness:{disabled:true},loadBalancer:{type:RingHash,ringHash:{hashFunction:MurmurHash2,minRingSize:64}}}}]}
            MeshTCPRoute m/legacy-001-canary {targetRef:{kind:MeshSubset,tags:{kuma.io/service:web}},to:[{targetRef:{kind:MeshService,name:api},rules:[{default:{backendRefs:[{kind:MeshServiceSubset,name:api,tags:{my_version:v1},weight:90},{kind:MeshService,name:next,weight:10}]}}]}]}
            Refused: TrafficRoute is not supported
                TrafficRoute m/canary
              Fix: Apply the equivalents that `ursactl migrate check --write FILE` makes, and then delete it
            Refused: TrafficRoute is not supported
                TrafficRoute m/route-all
              Fix: Delete it, after the others of its type: it needs no equivalent
            Refused: TrafficRoute is not supported
                TrafficRoute m/pattern
              Fix: Rewrite it by hand, as only a MeshProxyPatch can rewrite by a regular expression. Then delete it
            Differs: A prefix fits whole segments: /api takes /api and /api/cart, but no longer /apiary
                TrafficRoute m/canary
              Fix: Use a RegularExpression where that matters
            Differs: Where it overlaps TrafficRoute route-all, Kuma uses only the more specific or newer one. Their equivalents are merged
                TrafficRoute m/canary
              Fix: Check the result with `ursactl explain` or `kumactl inspect dataplane`
        "#]],
    );
}

#[test]
fn a_route_for_every_service_lists_those_that_exist() {
    let route = policy("TrafficRoute", "home", ALL, "conf: {destination: {kuma.io/service: '*', kuma.io/zone: east}}");
    assert!(judge(&route).findings[0].fix.contains("none is known"));
    let ingress = "{type: ZoneIngress, name: i, networking: {address: 10.0.0.1, port: 1},
        availableServices: [{mesh: m, tags: {kuma.io/service: db}}, {mesh: other, tags: {kuma.io/service: x}}]}\n";
    let spec = judge(&format!("{ingress}{route}")).equivalents[1].spec.to_value().unwrap();
    assert_eq!(values_at(&spec, "to.rules.default.backendRefs.name"), ["db"]);
}

#[test]
fn timeouts_retries_breakers_and_probes_keep_their_values() {
    let pair = ("web", "api");
    let policies = [
        policy("Timeout", "t", pair, "conf: {connectTimeout: 2s, tcp: {idleTimeout: 60s}, http: {idleTimeout: 5s, requestTimeout: 0.5s}}"),
        policy(
            "Retry",
            "r",
            ALL,
            "conf: {tcp: {maxConnectAttempts: 3}, grpc: {retryOn: [cancelled, deadline_exceeded]}, http: {numRetries: 4,
             backOff: {baseInterval: 0.025s}, retryOn: [all_5xx, retriable_4xx], retriableStatusCodes: [409], retriableMethods: [GET]}}",
        ),
        policy(
            "CircuitBreaker",
            "c",
            pair,
            "conf: {interval: 1s, thresholds: {maxRequests: 9}, detectors: {totalErrors: {}, standardDeviation: {factor: 1.9}}}",
        ),
        policy("HealthCheck", "tcp", ("web", "db"), "conf: {interval: 1s, tcp: {send: cGluZw==, receive: [cG9uZw==]}}"),
        policy(
            "HealthCheck",
            "http",
            pair,
            "conf: {http: {path: /up, expectedStatuses: [204], requestHeadersToAdd: [{append: false, header: {key: A, value: b}}]}}",
        ),
        policy("Retry", "typo", ("cron", "api"), "conf: {http: {numRetrys: 1}}"),
        "---\n{type: MeshTimeout, mesh: m, name: t, spec: {to: [{targetRef: {kind: Mesh}, default: {idleTimeout: 1s}}]}}".into(),
    ];
    check(
        &policies.concat(),
        expect![[r#"
            MeshCircuitBreaker m/legacy-001-c {targetRef:{kind:MeshSubset,tags:{kuma.io/service:web}},to:[{targetRef:{kind:MeshService,name:api},default:{connectionLimits:{maxRequests:9},outlierDetection:{interval:1s,detectors:{totalFailures:{},successRate:{standardDeviationFactor:1.9}}}}}]}
            MeshHealthCheck m/legacy-001-http {targetRef:{kind:MeshSubset,tags:{kuma.io/service:web}},to:[{targetRef:{kind:MeshService,name:api},default:{http:{path:/up,requestHeadersToAdd:{set:[{name:a,value:b}]},expectedStatuses:[204]}}}]}
            MeshHealthCheck m/legacy-002-tcp {targetRef:{kind:MeshSubset,tags:{kuma.io/service:web}},to:[{targetRef:{kind:MeshService,name:db},default:{interval:1s,tcp:{send:ping,receive:[pong]},http:{disabled:true},grpc:{disabled:true}}}]}
            MeshRetry m/legacy-002-r {targetRef:{kind:Mesh},to:[{targetRef:{kind:Mesh},default:{tcp:{maxConnectAttempt:3},http:{numRetries:4,backOff:{baseInterval:25ms},retryOn:[5XX,Retriable4xx,409,HttpMethodGet]},grpc:{numRetries:1,retryOn:[Canceled,DeadlineExceeded]}}}]}
            MeshTimeout m/legacy-001-t {targetRef:{kind:MeshSubset,tags:{kuma.io/service:web}},to:[{targetRef:{kind:MeshService,name:api},default:{connectionTimeout:2s,idleTimeout:1m0s,http:{requestTimeout:500ms,streamIdleTimeout:0s,maxStreamDuration:0s}}}]}
            Refused: CircuitBreaker is not supported
                CircuitBreaker m/c
              Fix: Apply the equivalents that `ursactl migrate check --write FILE` makes, and then delete it
            Refused: HealthCheck is not supported
                HealthCheck m/http
                HealthCheck m/tcp
              Fix: Apply the equivalents that `ursactl migrate check --write FILE` makes, and then delete it
            Refused: Retry is not supported
                Retry m/r
              Fix: Apply the equivalents that `ursactl migrate check --write FILE` makes, and then delete it
            Refused: Retry is not supported
                Retry m/typo
              Fix: Rewrite it by hand, as its `conf` cannot be read (unknown field `numRetrys`, expected one of `numRetries`, `perTryTimeout`, `backOff`, `retriableStatusCodes`, `retriableMethods`, `retryOn`). Then delete it
            Refused: Timeout is not supported
                Timeout m/t
              Fix: Apply the equivalents that `ursactl migrate check --write FILE` makes, and then delete it
            Differs: A service gets one probe: `http` if it speaks HTTP or HTTP/2, and `tcp` if it speaks TCP
                HealthCheck m/http
              Fix: Check each service's kuma.io/protocol, and add `grpc` for those that speak it
            Differs: Its `http` settings also act on HTTP/2 services
                Retry m/r
              Fix: Give those a `to` entry with numRetries: 0, if they must not be retried
            Differs: Kuma 2.14 overrides parts of a Timeout, such as connectTimeout, with MeshTimeout's defaults
                Timeout m/t
              Fix: Check that you still want its values, which the equivalent puts in force
            Differs: Kuma ignores it while the mesh has no TrafficRoute, but will obey its equivalent
                CircuitBreaker m/c
                HealthCheck m/http
                HealthCheck m/tcp
                Retry m/r
                Timeout m/t
              Fix: Leave the equivalent out, unless you want it to take effect
            Differs: TCP and HTTP have one idle timeout, which is the longer of the two
                Timeout m/t
              Fix: Give the other protocol's services a `to` entry of their own
            Differs: The mesh has a MeshTimeout too. Where both apply, Kuma now follows that one; the equivalent will be merged with it, and may win
                Timeout m/t
              Fix: Leave the equivalent out, unless you want it to take effect
        "#]],
    );
}

#[test]
fn external_services_of_one_tag_become_one_and_policies_follow_them() {
    let external = |name, host| {
        format!(
            "---\n{{type: ExternalService, mesh: m, name: {name}, tags: {{kuma.io/service: pay_api, kuma.io/protocol: http}},
             networking: {{address: '{host}:443', disableHostDNSEntry: true, tls: {{enabled: true, caCert: {{secret: ca}}}}}}}}\n"
        )
    };
    let timeout = policy("Timeout", "t", ("'*'", "pay_api"), "conf: {connectTimeout: 1s}");
    check(
        &[external("a", "a.example"), external("b", "[fd00::1]"), timeout].concat(),
        expect![[r#"
            MeshExternalService m/pay-api {match:{type:HostnameGenerator,port:443,protocol:http},endpoints:[{address:a.example,port:443},{address:fd00::1,port:443}],tls:{enabled:true,allowRenegotiation:false,verification:{mode:Secured,caCert:{secret:ca}}}}
            MeshTimeout m/legacy-001-t {targetRef:{kind:Mesh},to:[{targetRef:{kind:MeshExternalService,name:pay-api},default:{connectionTimeout:1s,idleTimeout:0s,http:{requestTimeout:0s,streamIdleTimeout:0s,maxStreamDuration:0s}}}]}
            Refused: ExternalService is not supported
                ExternalService m/a
                ExternalService m/b
              Fix: Apply the equivalents that `ursactl migrate check --write FILE` makes, and then delete it
            Refused: Timeout is not supported
                Timeout m/t
              Fix: Apply the equivalents that `ursactl migrate check --write FILE` makes, and then delete it
            Differs: A MeshExternalService gets no traffic in a mesh without mTLS
                ExternalService m/a
                ExternalService m/b
              Fix: Turn on mTLS first
            Differs: It is called at pay-api.extsvc.mesh.local:443, and no longer at pay_api.mesh or a.example
                ExternalService m/a
              Fix: Change its callers or add a HostnameGenerator, and turn outbounds that name its tag into backendRefs
            Differs: It is called at pay-api.extsvc.mesh.local:443, and no longer at pay_api.mesh or fd00::1
                ExternalService m/b
              Fix: Change its callers or add a HostnameGenerator, and turn outbounds that name its tag into backendRefs
            Differs: Its traffic goes through a zone egress, and TrafficPermissions no longer say who may call it
                ExternalService m/a
                ExternalService m/b
              Fix: Run an egress in each zone that calls it, and restrict its callers there
            Differs: Kuma 2.14 overrides parts of a Timeout, such as connectTimeout, with MeshTimeout's defaults
                Timeout m/t
              Fix: Check that you still want its values, which the equivalent puts in force
            Differs: Kuma ignores it while the mesh has no TrafficRoute, but will obey its equivalent
                Timeout m/t
              Fix: Leave the equivalent out, unless you want it to take effect
        "#]],
    );
}

#[test]
fn a_live_kumas_settings_are_judged_by_its_role() {
    let problems = |config| review_settings(&config).into_iter().map(|it| it.problem).collect::<Vec<_>>();
    let injector = json!({"kubernetes": {"injector": {"cniEnabled": true}}});
    let zone = problems(json!({"mode": "zone", "store": {"type": "kubernetes"}, "runtime": injector}));
    assert!(matches!(&zone[..], [only] if only.contains("CNI")), "{zone:?}");
    let global = problems(json!({"mode": "global", "store": {"type": "kubernetes"}, "runtime": injector}));
    assert!(matches!(&global[..], [token, store] if token.contains("token") && store.contains("Kubernetes")));
}

#[test]
fn what_an_equivalent_changes_unseen_is_noted() {
    let dataplane = "---\n{type: Dataplane, mesh: m, name: web, networking: {address: 10.0.0.1,
        inbound: [{port: 80, tags: {kuma.io/service: web}}], outbound: [{port: 81, tags: {kuma.io/service: api, v: a}}]}}\n";
    let exclusive = "---\n{type: Mesh, name: m, meshServices: {mode: Exclusive}}\n";
    let retry = policy("Retry", "r", ALL, "conf: {tcp: {maxConnectAttempts: 3}}");
    let rewrite = "conf: {destination: {kuma.io/service: api},
        http: [{match: {path: {prefix: /v1}}, modify: {path: {rewritePrefix: /v2}}, destination: {kuma.io/service: api}}]}";
    let route = policy("TrafficRoute", "r", ("web", "api"), rewrite);
    let tied =
        [("a", "cron"), ("b", "web")].map(|(name, source)| policy("TrafficPermission", name, (source, "api"), ""));
    for (input, note) in [
        (tied.concat(), "has no creation times"),
        (retry.clone(), "while the mesh has no TrafficRoute"),
        ([exclusive, dataplane, &retry].concat(), "while the mesh has no TrafficRoute"),
        (route.clone(), "gains a slash"),
        ([dataplane, &route].concat(), "name api with more tags"),
    ] {
        let lines = Finding::lines(&judge(&input).findings).join("\n");
        assert!(lines.contains(note), "{note} is not in {lines}");
    }
    assert_eq!(judge(&[exclusive, &retry].concat()).equivalents, []);
}
