//! Random permissions, routes and requests, from words few enough that they often meet.

use fastrand::Rng;
use serde_json::{Value, json};

pub const MESH: &str = "any";
/// On every policy, so that each set prunes the one before.
pub const LABEL: (&str, &str) = ("set", "random");
/// A route puts its policy's name in this header of the response.
pub const ROUTE_HEADER: &str = "x-route";

/// Takes the policy's name.
type MakeSpec = fn(&mut Rng, &str) -> Value;

fn pick<T: Clone>(random: &mut Rng, choices: &[T]) -> T {
    choices[random.usize(..choices.len())].clone()
}

fn some(random: &mut Rng, most: usize, mut make: impl FnMut(&mut Rng) -> Value) -> Value {
    (0..random.usize(1..=most)).map(|_| make(random)).collect()
}

pub fn policies(random: &mut Rng) -> Vec<Value> {
    let mut names = ["a", "b", "c", "d"];
    let mut policies = Vec::new();
    let kinds: [(&str, usize, MakeSpec); 3] = [
        ("MeshTrafficPermission", random.usize(1..=4), permission),
        ("MeshHTTPRoute", random.usize(..=3), http_route),
        ("MeshTCPRoute", random.usize(..=2), tcp_route),
    ];
    for (kind, count, spec) in kinds {
        random.shuffle(&mut names);
        for name in &names[..count] {
            let spec = spec(random, name);
            policies
                .push(json!({"type": kind, "mesh": MESH, "name": name, "labels": {LABEL.0: LABEL.1}, "spec": spec}));
        }
    }
    policies
}

fn proxies(random: &mut Rng, labels: &[(&str, &str)]) -> Value {
    let (key, value) = pick(random, labels);
    if random.bool() { json!({"kind": "Mesh"}) } else { json!({"kind": "Dataplane", "labels": {key: value}}) }
}

fn permission(random: &mut Rng, _: &str) -> Value {
    let target =
        proxies(random, &[("version", "v1"), ("version", "v2"), ("kuma.io/zone", "east"), ("kuma.io/zone", "west")]);
    if random.u8(..6) == 0 {
        let caller = |random: &mut Rng| {
            let ids =
                [("Exact", "web-http"), ("Exact", "job-tcp"), ("Exact", "web"), ("Prefix", "web"), ("Prefix", "")];
            let (how, id) = pick(random, &ids);
            json!({"spiffeID": {"type": how, "value": format!("spiffe://{MESH}/{id}").trim_end_matches('/')}})
        };
        let rule = |random: &mut Rng| {
            let list = pick(random, &["allow", "allow", "allowWithShadowDeny", "deny"]);
            json!({"default": {list: some(random, 2, caller)}})
        };
        return json!({"targetRef": target, "rules": some(random, 3, rule)});
    }
    let entry = |random: &mut Rng| {
        let tags = [
            ("team", "red"),
            ("team", "blue"),
            ("kuma.io/service", "web-http"),
            ("kuma.io/service", "job-tcp"),
            ("kuma.io/zone", "east"),
        ];
        let tags = Value::from_iter((0..random.usize(..3)).map(|_| pick(random, &tags)));
        let callers =
            if tags == json!({}) { json!({"kind": "Mesh"}) } else { json!({"kind": "MeshSubset", "tags": tags}) };
        json!({"targetRef": callers, "default": {"action": pick(random, &["Allow", "Allow", "AllowWithShadowDeny", "Deny", "Deny"])}})
    };
    json!({"targetRef": target, "from": some(random, 3, entry)})
}

/// No instance is of `v9`.
fn backends(random: &mut Rng, service: &str) -> Value {
    let most = pick(random, &[1, 1, 1, 2]);
    some(random, most, |random| {
        let version = pick(random, &["v1", "v1", "v2", "v2", "v3", "v3", "v9"]);
        json!({"kind": "MeshServiceSubset", "name": service, "tags": {"version": version}, "weight": pick(random, &[0, 1, 1, 1, 5])})
    })
}

fn route(random: &mut Rng, service: &str, rules: Value) -> Value {
    let to = json!({"targetRef": {"kind": "MeshService", "name": service}, "rules": rules});
    json!({"targetRef": proxies(random, &[("team", "red"), ("team", "blue")]), "to": [to]})
}

fn tcp_route(random: &mut Rng, _: &str) -> Value {
    let rules = json!([{"default": {"backendRefs": backends(random, "api-tcp")}}]);
    route(random, "api-tcp", rules)
}

fn http_route(random: &mut Rng, name: &str) -> Value {
    let mark = json!({"type": "ResponseHeaderModifier", "responseHeaderModifier": {"set": [{"name": ROUTE_HEADER, "value": name}]}});
    let rules = some(random, 4, |random| {
        let default = if random.u8(..8) == 0 {
            let redirect = json!({"hostname": "localhost", "statusCode": pick(random, &[301, 302, 307])});
            json!({"filters": [mark, {"type": "RequestRedirect", "requestRedirect": redirect}]})
        } else {
            json!({"filters": [mark], "backendRefs": backends(random, "api-http")})
        };
        json!({"matches": some(random, 2, condition), "default": default})
    });
    route(random, "api-http", rules)
}

fn condition(random: &mut Rng) -> Value {
    let paths = [
        ("PathPrefix", "/"),
        ("PathPrefix", "/a"),
        ("PathPrefix", "/a/b"),
        ("Exact", "/a"),
        ("Exact", "/ab"),
        ("RegularExpression", "/a.+"),
        ("RegularExpression", "/|/b"),
    ];
    let headers =
        [("Exact", "ada"), ("Prefix", "ad"), ("RegularExpression", "a.a|bo"), ("Present", ""), ("Absent", "")];
    let ((how, path), mut condition) = (pick(random, &paths), json!({}));
    if random.u8(..4) > 0 {
        condition["path"] = json!({"type": how, "value": path});
    }
    if random.u8(..4) == 0 {
        condition["method"] = pick(random, &["GET", "POST"]).into();
    }
    if random.u8(..3) == 0 {
        let (how, value) = pick(random, &headers);
        condition["headers"] = json!([{"name": "x-user", "type": how}]);
        if !value.is_empty() {
            condition["headers"][0]["value"] = value.into();
        }
    }
    if random.u8(..5) == 0 {
        let (how, value) = pick(random, &[("Exact", "1"), ("RegularExpression", "[0-9]+")]);
        condition["queryParams"] = json!([{"name": "page", "type": how, "value": value}]);
    }
    condition
}

#[derive(Debug)]
pub struct Request {
    pub method: &'static str,
    pub path: String,
    /// The values of `x-user`.
    pub users: &'static [&'static str],
}

pub fn request(random: &mut Rng) -> Request {
    let path = pick(random, &["/", "/a", "/a/", "/ab", "/a/b", "/a/b/c", "/a/bc", "/b", "/A"]);
    let query = pick(random, &["", "", "?page=1", "?x=1&page=12", "?page=x&page=1", "?page"]);
    let users = pick::<&[&str]>(random, &[&[], &[], &["ada"], &["adam"], &["bob"], &["ada", "bob"]]);
    Request { method: pick(random, &["GET", "POST"]), path: format!("{path}{query}"), users }
}
