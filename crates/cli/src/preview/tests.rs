use expect_test::expect;

fn from_yaml<T: serde::de::DeserializeOwned>(yaml: &str) -> T {
    serde_saphyr::from_str(yaml).unwrap()
}

#[test]
fn a_diff_goes_from_resources_to_proxies_to_calls() {
    let preview = from_yaml(
        "
resources:
  - {type: MeshTimeout, mesh: demo, name: limit, result: changed, differences: [{path: spec.t, before: 5s, after: 7s}]}
  - {type: Secret, mesh: demo, name: key, result: created, hidden: true}
groups:
  - type: Dataplane
    mesh: demo
    proxies: [{zone: east, name: a}, {zone: west, name: b}, {zone: east, name: c}]
    changes: [{type: Listener, names: [x, z], differences: [{path: 'filters[0]', after: {name: rbac}}]}]
    omitted: 2
calls:
  - {mesh: demo, from: [{zone: east, name: web}], to: [{zone: west, name: api}], reason: denied by p}
notPreviewed: [{zone: old, reason: zone old is offline}]",
    );
    expect![[r#"
        ~ MeshTimeout demo/limit would be changed
            ~ spec.t: 5s -> 7s

        + Secret demo/key would be created
            (secret content is not shown)

        3 Dataplanes of mesh demo would change
          in zone east: a, c
          in zone west: b
          ~ Listener x, z
              + filters[0]:
              +   name: rbac
          and 2 more changes

        Calls in mesh demo would become denied by p
          from zone east: web
          to zone west: api

        Not previewed: zone old is offline
        2 resources and 3 proxies would change; 1 call would become denied, as far as is known."#]]
    .assert_eq(&super::diff::lines(&preview).join("\n"));
}

#[test]
fn an_explanation_starts_with_its_verdict() {
    let explanation = from_yaml(
        "
verdict: allowed
reason: allowed by p
from: {zone: east, name: web-1}
identities: ['spiffe://demo/web', 'kuma://kuma.io/service/web']
to: api
listener: 127.0.0.1:1001
protocol: http
route: {policy: {type: MeshHTTPRoute, name: split}, matches: [path starts with /v2/]}
settings: [{side: outbound, field: http.requestTimeout, value: 7s, policy: {type: MeshTimeout, name: limit}}]
backends:
  - service: api
    tags: {version: v2}
    weight: 5
    mtls: true
    endpoints: [{address: 10.0.0.1, port: 80, zone: east}, {address: 10.1.0.1, port: 1, zone: west, remote: true, priority: 1}]
    receptions:
      - {zone: east, proxies: [api-1], reason: allowed by p}
      - {zone: west, standby: true, reason: not known}",
    );
    expect![[r#"
        web-1 (zone east) -> api: allowed by p

        Outbound  127.0.0.1:1001, http
        Identity  spiffe://demo/web
        Route     MeshHTTPRoute split: path starts with /v2/
          outbound  http.requestTimeout: 7s  from MeshTimeout limit

        Backend   api version=v2, 100% of the calls, mTLS
          Endpoints in zone east, priority 0: 10.0.0.1:80
          Endpoints in zone west, priority 1, through a zone proxy: 10.1.0.1:1
          api-1 (zone east): allowed by p
          Proxies (zone west, on standby): not known"#]]
    .assert_eq(&super::explain::lines(&explanation).join("\n"));
}
