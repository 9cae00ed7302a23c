//! TrafficRoute. It does not know its services' protocols, so it becomes a route for each of the two.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use ursa_model::{Count, Labels, Str, label};

use super::{
    Context, Equivalent, field, legacy,
    resilience::filled,
    selection::{ANY, Piece},
};

legacy! {
    struct Conf {
        split: Vec<Split>,
        destination: Labels,
        http: Vec<Http>,
        load_balancer: Balancer,
    }
    struct Split {
        weight: u32,
        destination: Labels,
    }
    struct Http {
        r#match: Match,
        modify: Modify,
        split: Vec<Split>,
        destination: Labels,
    }
    struct Match {
        method: Option<Text>,
        path: Option<Text>,
        headers: BTreeMap<String, Text>,
    }
    struct Text {
        prefix: Option<String>,
        exact: Option<String>,
        regex: Option<String>,
    }
    struct Modify {
        path: Rewrite,
        host: Rewrite,
        request_headers: Option<Headers>,
        response_headers: Option<Headers>,
    }
    struct Rewrite {
        rewrite_prefix: Option<String>,
        value: Option<String>,
        regex: Option<Value>,
        from_path: Option<Value>,
    }
    struct Headers {
        add: Vec<Header>,
        remove: Vec<Header>,
    }
    struct Header {
        name: String,
        value: String,
        append: bool,
    }
    struct Balancer {
        round_robin: Option<Algorithm>,
        least_request: Option<Algorithm>,
        ring_hash: Option<Algorithm>,
        random: Option<Algorithm>,
        maglev: Option<Algorithm>,
    }
    struct Algorithm {
        choice_count: Option<u32>,
        hash_function: Option<String>,
        min_ring_size: Option<Count>,
        max_ring_size: Option<Count>,
    }
}

pub(super) fn convert(context: &Context<'_>, piece: &Piece<'_>, equivalent: &mut Equivalent) -> Result<(), String> {
    let conf: Conf = field(piece.entry, "conf")?;
    if let Some(balancer) = balancer(&conf.load_balancer) {
        // Any strategy would otherwise prefer the caller's zone.
        let awareness = (!context.mesh.is_locality_aware()).then(|| json!({"disabled": true}));
        let default = json!({"loadBalancer": balancer, "localityAwareness": awareness});
        let to = piece.services.iter().map(|service| json!({"targetRef": context.target(service), "default": default}));
        let spec = json!({"targetRef": piece.target()?, "to": to.collect::<Value>()});
        equivalent.add("MeshLoadBalancingStrategy", &piece.name, spec);
    }
    let default = splits(&conf.split, &conf.destination);
    let changes_nothing =
        conf.http.is_empty() && default.iter().all(|it| it.destination.iter().all(|(_, it)| it == ANY));
    let services: Vec<&Str> = match piece.services.contains(ANY) {
        true if changes_nothing => return Ok(()),
        true if context.services.is_empty() => return Err("a route must name its services, and none is known".into()),
        true => {
            let problem = "A route must name its services, so its equivalents list those that exist now";
            equivalent.note(problem, "Add a `to` entry for each later service");
            context.services.iter().copied().collect()
        }
        false => piece.services.iter().collect(),
    };
    if conf.http.len() > 1 {
        let problem = "Its HTTP rules are tried by the most specific path, and not in the order written";
        equivalent.note(problem, "Check the rules that can match the same request");
    }
    let (mut over_http, mut over_tcp) = (Vec::new(), Vec::new());
    for service in services {
        if context.called_by_more_tags.contains(service) {
            let problem = format!("Outbounds that name {service} with more tags lose them, and follow the route alone");
            equivalent.note(problem, "Give those callers a route of their own");
        }
        let fallback = json!({"backendRefs": backends(context, service, &default)});
        let mut rules =
            conf.http.iter().map(|it| rule(context, service, it, equivalent)).collect::<Result<Vec<_>, _>>()?;
        // A match with no path comes last, where the prefix / would come before every regular expression.
        let everything = json!([{}]);
        if !rules.iter().any(|rule| super::without_nulls(rule["matches"].clone()) == everything) {
            rules.push(json!({"matches": everything, "default": fallback}));
        }
        over_http.push(json!({"targetRef": context.target(service), "rules": rules}));
        over_tcp.push(json!({"targetRef": context.target(service), "rules": [{"default": fallback}]}));
    }
    equivalent.add("MeshHTTPRoute", &piece.name, json!({"targetRef": piece.target()?, "to": over_http}));
    equivalent.add("MeshTCPRoute", &piece.name, json!({"targetRef": piece.target()?, "to": over_tcp}));
    Ok(())
}

fn splits(split: &[Split], destination: &Labels) -> Vec<Split> {
    if split.is_empty() { vec![Split { weight: 1, destination: destination.clone() }] } else { split.to_vec() }
}

fn backends(context: &Context<'_>, called: &Str, splits: &[Split]) -> Value {
    let backend = |Split { weight, destination }: &Split| {
        let tags = destination.filtered(|_, value| value != ANY);
        let (name, tags) = (tags.get(label::SERVICE).unwrap_or(called), tags.without(label::SERVICE));
        match context.external.get(name) {
            Some((name, port)) => json!({"kind": "MeshExternalService", "name": name, "port": port, "weight": weight}),
            None if tags.is_empty() => json!({"kind": "MeshService", "name": name, "weight": weight}),
            None => json!({"kind": "MeshServiceSubset", "name": name, "tags": tags, "weight": weight}),
        }
    };
    splits.iter().filter(|split| split.weight > 0).map(backend).collect()
}

fn rule(context: &Context<'_>, service: &Str, http: &Http, equivalent: &mut Equivalent) -> Result<Value, String> {
    let Match { method, path, headers } = &http.r#match;
    let method =
        method.as_ref().map(|it| it.exact.as_ref().ok_or("a method can only be matched exactly")).transpose()?;
    let path = match path.as_ref().map(Text::as_match) {
        None | Some(("Prefix", "/")) if http.modify.path.rewrite_prefix.is_none() => Value::Null,
        None | Some(("Prefix", "/")) => json!({"type": "PathPrefix", "value": "/"}),
        Some(("Prefix", prefix)) => {
            let problem = "A prefix fits whole segments: /api takes /api and /api/cart, but no longer /apiary";
            equivalent.note(problem, "Use a RegularExpression where that matters");
            json!({"type": "PathPrefix", "value": prefix.trim_end_matches('/')})
        }
        Some((how, value)) => json!({"type": how, "value": value}),
    };
    if http.modify.path.rewrite_prefix.as_ref().is_some_and(|it| !it.ends_with('/')) {
        let problem = "A rewritten path that is the prefix alone gains a slash: /v1 becomes /v2/";
        equivalent.note(problem, "Add a rule with an Exact path and ReplaceFullPath where that matters");
    }
    let headers = headers.iter().map(|(name, wanted)| {
        let (how, value) = wanted.as_match();
        json!({"type": how, "name": name.to_lowercase(), "value": value})
    });
    Ok(json!({
        "matches": [{"path": path, "method": method, "headers": filled(headers.collect())}],
        "default": {
            "backendRefs": backends(context, service, &splits(&http.split, &http.destination)),
            "filters": filled(filters(&http.modify)?),
        },
    }))
}

impl Text {
    fn as_match(&self) -> (&'static str, &str) {
        match (&self.prefix, &self.regex) {
            (Some(prefix), _) => ("Prefix", prefix),
            (_, Some(pattern)) => ("RegularExpression", pattern),
            _ => ("Exact", self.exact.as_deref().unwrap_or_default()),
        }
    }
}

fn filters(Modify { path, host, request_headers, response_headers }: &Modify) -> Result<Vec<Value>, String> {
    if path.regex.is_some() || host.from_path.is_some() {
        return Err("only a MeshProxyPatch can rewrite by a regular expression".into());
    }
    let changes = |headers: &Headers| {
        let added = |append: bool| {
            let chosen = headers.add.iter().filter(|it| it.append == append);
            filled(chosen.map(|it| json!({"name": it.name.to_lowercase(), "value": it.value})).collect())
        };
        let removed = filled(headers.remove.iter().map(|it| it.name.to_lowercase()).collect());
        json!({"add": added(true), "set": added(false), "remove": removed})
    };
    // Without the slash, Kuma would turn /v1/cart into /v2cart.
    let prefix = path.rewrite_prefix.as_ref().map(|it| format!("{}/", it.trim_end_matches('/')));
    let prefix = prefix.map(|it| json!({"type": "ReplacePrefixMatch", "replacePrefixMatch": it}));
    let rewrites = prefix.is_some() || host.value.is_some();
    let filters = [
        rewrites.then(|| json!({"type": "URLRewrite", "urlRewrite": {"path": prefix, "hostname": host.value}})),
        request_headers
            .as_ref()
            .map(|it| json!({"type": "RequestHeaderModifier", "requestHeaderModifier": changes(it)})),
        response_headers
            .as_ref()
            .map(|it| json!({"type": "ResponseHeaderModifier", "responseHeaderModifier": changes(it)})),
    ];
    Ok(filters.into_iter().flatten().collect())
}

/// `None` for round robin, which needs no policy.
fn balancer(balancer: &Balancer) -> Option<Value> {
    Some(match balancer {
        Balancer { least_request: Some(it), .. } => {
            json!({"type": "LeastRequest", "leastRequest": {"choiceCount": it.choice_count}})
        }
        Balancer { ring_hash: Some(it), .. } => {
            let function =
                it.hash_function.as_ref().map(|it| if it == "MURMUR_HASH_2" { "MurmurHash2" } else { "XXHash" });
            let [min, max] = [&it.min_ring_size, &it.max_ring_size].map(|size| size.as_ref().map(|size| size.0));
            json!({"type": "RingHash", "ringHash": {"hashFunction": function, "minRingSize": min, "maxRingSize": max}})
        }
        Balancer { random: Some(_), .. } => json!({"type": "Random"}),
        Balancer { maglev: Some(_), .. } => json!({"type": "Maglev"}),
        _ => return None,
    })
}
