//! `explain` says what real Envoys do, under random permissions and routes. `SEEDS=200..2000` tries other seeds.

mod generate;

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, ensure};
use futures::future::try_join_all;
use generate::{LABEL, MESH, ROUTE_HEADER, Request};
use reqwest::Client;
use serde_json::{Value, json};
use ursa_e2e::{ControlPlane, Protocol, Proxy, Service, Variant, Workload, eventually};
use ursa_model::preview::{Explanation, Verdict};

const PROTOCOLS: [Protocol; 2] = [Protocol::Http, Protocol::Tcp];

/// A connection between proxies keeps the permissions that it was made under until it is drained. With the patch, each
/// request has a new one.
const SETTING: &str = "
type: Mesh
name: any
mtls: {enabledBackend: ca, backends: [{name: ca, type: builtin}]}
skipCreatingInitialPolicies: ['*']
---
type: MeshTrafficPermission
mesh: any
name: a
labels: {set: random}
spec: {from: [{targetRef: {kind: Mesh}, default: {action: Allow}}]}
---
type: MeshProxyPatch
mesh: any
name: one-request
spec:
  default:
    appendModifications: [{cluster: {operation: Patch, match: {origin: outbound}, value: 'maxRequestsPerConnection: 1'}}]";

/// What a caller can see of a call.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Seen {
    AnsweredBy(String),
    Status(u32),
    Closed,
}

/// The callers are in the east. `api` has `v1` and `v2` there, and `v3` in the west.
struct Fleet {
    global: ControlPlane,
    east: ControlPlane,
    /// Each with its name on global.
    callers: Vec<(Workload, String)>,
    http: Client,
    _others: (ControlPlane, Proxy, Vec<Workload>),
}

impl Fleet {
    async fn start() -> Result<Self> {
        let start = async |mut plane: ControlPlane| {
            plane.process.set("URSA_STORE_TYPE", "memory");
            plane.start().await.map(|()| plane)
        };
        let global = start(ControlPlane::global()?).await?;
        global.apply(SETTING)?;
        let (east, west) = tokio::try_join!(start(global.zone("east").await?), start(global.zone("west").await?))?;
        let workload = async |zone, name, (key, value): (&str, &str), calls, variant| {
            let service = Service { mesh: MESH, name, protocols: &PROTOCOLS, tags: &[(key, value)], calls };
            Workload::start_with(zone, service, variant, |it| it["labels"] = json!({key: value})).await
        };
        let servers = vec![
            workload(&east, "api.v1", ("version", "v1"), &[], Variant::Delta).await?,
            workload(&east, "api.v2", ("version", "v2"), &[], Variant::StateOfTheWorld).await?,
            workload(&west, "api.v3", ("version", "v3"), &[], Variant::Delta).await?,
        ];
        let ingress = Proxy::ingress(&global, &west, Variant::Delta).await?;
        let mut callers = Vec::new();
        for (name, team, variant) in [("web", "red", Variant::Delta), ("job", "blue", Variant::StateOfTheWorld)] {
            let caller = workload(&east, name, ("team", team), &["api"], variant).await?;
            let listed = async || {
                let found = global.get(&format!("/meshes/{MESH}/dataplanes?name={name}")).await?;
                found["items"][0]["name"].as_str().map(String::from).context("global does not have it yet")
            };
            callers.push((caller, eventually(listed).await?));
        }
        for ((caller, _), protocol) in callers.iter().flat_map(|caller| PROTOCOLS.map(|it| (caller, it))) {
            let mut answers = BTreeSet::new();
            eventually(async || {
                answers.insert(caller.call("api", protocol).await?);
                ensure!(answers.len() == servers.len(), "only {answers:?} have answered");
                Ok(())
            })
            .await?;
        }
        let http =
            Client::builder().no_proxy().tls_certs_only([]).redirect(reqwest::redirect::Policy::none()).build()?;
        Ok(Self { global, east, callers, http, _others: (west, ingress, servers) })
    }

    async fn enforce(&self, policies: &[Value]) -> Result<()> {
        let apply = self.http.post(self.global.url(&format!("/_apply?prune={}={}", LABEL.0, LABEL.1))).json(policies);
        let applied: Value = apply.send().await?.json().await?;
        let revision = applied["revision"].as_u64().with_context(|| applied.to_string())?;
        let status = self.global.get(&format!("/_revisions/{revision}?wait=15s")).await?;
        ensure!(status["state"] == "live", "{status}");
        Ok(())
    }

    /// Fails unless the call goes as explained. Returns the explanation, and whether that left only one outcome.
    async fn compare(
        &self,
        caller: usize,
        protocol: Protocol,
        request: Request,
        on_global: bool,
    ) -> Result<(Explanation, bool)> {
        let (workload, name_on_global) = &self.callers[caller];
        let url = match on_global {
            true => self.global.url(&format!("/meshes/{MESH}/dataplanes/{name_on_global}/_explain")),
            false => self.east.url(&format!("{}/_explain", workload.proxy.path)),
        };
        let mut query = vec![
            ("to", format!("api-{}", protocol.tag())),
            ("method", request.method.into()),
            ("path", request.path.clone()),
        ];
        query.extend(request.users.iter().map(|user| ("header", format!("x-user: {user}"))));
        let answer = self.http.get(url).query(&query).send().await?.text().await?;
        let explanation: Explanation = serde_json::from_str(&answer).with_context(|| answer.clone())?;

        let (seen, route) = match protocol {
            Protocol::Http => self.request(workload, &request).await?,
            _ => (workload.call("api", protocol).await.map_or(Seen::Closed, Seen::AnsweredBy), None),
        };
        let possible = possible(&explanation, protocol);
        let explained_route =
            explanation.route.as_ref().filter(|_| protocol == Protocol::Http).map(|it| it.policy.name.to_string());
        ensure!(
            possible.contains(&seen) && route == explained_route,
            "{} saw {seen:?} by route {route:?} for {protocol:?} {request:?}, but was told {answer}",
            workload.proxy.path
        );
        Ok((explanation, possible.len() == 1))
    }

    async fn request(&self, caller: &Workload, request: &Request) -> Result<(Seen, Option<String>)> {
        let url = format!("http://{}{}", caller.outbound("api", Protocol::Http)?, request.path);
        let built = self.http.request(request.method.parse()?, url);
        let response = request.users.iter().fold(built, |built, user| built.header("x-user", *user)).send().await?;
        let route = response.headers().get(ROUTE_HEADER).map(|name| name.to_str().map(String::from)).transpose()?;
        Ok(match response.status().as_u16() {
            200 => (Seen::AnsweredBy(response.text().await?), route),
            status => (Seen::Status(status.into()), route),
        })
    }
}

/// What the explanation lets a caller see. It must agree with its own verdict.
fn possible(explanation: &Explanation, protocol: Protocol) -> BTreeSet<Seen> {
    let failure = |status| if protocol == Protocol::Http { Seen::Status(status) } else { Seen::Closed };
    let may_be = |verdict| [verdict, Verdict::Mixed].contains(&explanation.verdict);
    let mut possible = BTreeSet::from_iter(explanation.status.filter(|_| may_be(Verdict::Answered)).map(Seen::Status));
    for backend in &explanation.backends {
        possible.extend((backend.endpoints.is_empty() && may_be(Verdict::Unreachable)).then(|| failure(503)));
        for it in backend.receptions.iter().filter(|it| !it.standby && may_be(it.verdict)) {
            match it.verdict {
                Verdict::Allowed => {
                    possible.extend(it.proxies.iter().map(|name| Seen::AnsweredBy(format!("{name} in {}", it.zone))))
                }
                Verdict::Denied => possible.extend([failure(403)]),
                _ => {}
            }
        }
    }
    possible
}

#[tokio::test]
async fn explain_agrees_with_envoy() {
    let fleet = Fleet::start().await.unwrap();
    let (mut verdicts, mut calls, mut certain, mut routed) = (BTreeMap::<Verdict, usize>::new(), 0, 0, 0);
    for seed in crate::any_policy::seeds_or(0..200) {
        let mut random = fastrand::Rng::with_seed(seed);
        let policies = generate::policies(&mut random);
        let comparisons = [Protocol::Http, Protocol::Http, Protocol::Http, Protocol::Tcp]
            .map(|protocol| fleet.compare(random.usize(..2), protocol, generate::request(&mut random), random.bool()));
        let round = async {
            fleet.enforce(&policies).await?;
            try_join_all(comparisons).await
        };
        let outcomes = round.await.unwrap_or_else(|error| panic!("seed {seed}: {error:#}\n{}", json!(policies)));
        for (explanation, is_certain) in outcomes {
            *verdicts.entry(explanation.verdict).or_default() += 1;
            (calls, certain, routed) =
                (calls + 1, certain + usize::from(is_certain), routed + usize::from(explanation.route.is_some()));
        }
    }
    // An explanation that left everything open, or sets that never applied, would pass for nothing.
    let summary = format!("of {calls} calls, {certain} had one possible outcome and {routed} a route: {verdicts:?}");
    println!("{summary}");
    assert!(calls < 400 || (certain > calls / 2 && routed > calls / 4 && verdicts.len() == 5), "{summary}");
}
