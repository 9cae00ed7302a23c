mod changes;
mod preview;
mod roles;
mod status;
mod views;

use std::{net::SocketAddr, time::Duration};

use async_trait::async_trait;
use axum::{body::Body, extract::ConnectInfo, http::Request};
use serde_json::json;
use tower::ServiceExt;
use ursa_model::{
    HostnameGenerator, Key, Kind, Registry, Resource, core_kinds,
    read::Limits,
    rotation::{RotationProgress, RotationRequest},
    service::Selector,
};
use ursa_store::{Commit, Expect, Snapshot};

use super::{ports::*, *};

/// Writes what it is given, and takes a token for the name of its user's group.
struct Plain(Store);

#[async_trait]
impl Admission for Plain {
    fn read_only_reason(&self, kind: Kind) -> Option<String> {
        kind.read_only.then(|| "an insight".into())
    }

    async fn apply(&self, request: ports::Request) -> Result<Applied, Refusal> {
        let (mut commit, mut keys) = (Commit::new(), Vec::new());
        let writes =
            request.writes.into_iter().map(|(resource, expect)| (resource.key.clone(), Some(resource), expect));
        for (key, resource, expect) in writes.chain(request.deletions.into_iter().map(|(key, it)| (key, None, it))) {
            expect.map(|expect| commit.require(key.clone(), expect));
            match resource {
                Some(resource) => commit.put(resource),
                None => commit.delete(key.clone()),
            };
            keys.push(key);
        }
        if request.dry_run {
            let now = self.0.snapshot();
            let changes = now.preview(commit).map_err(Problem::from)?.changes_since(&now).collect();
            return Ok(Applied { changes, ..Applied::default() });
        }
        let committed = self.0.commit(commit.by(request.author)).await.map_err(Problem::from)?;
        let results = keys.iter().map(|key| (committed.outcome(key), Vec::new())).collect();
        Ok(Applied { revision: committed.revision, results, ..Applied::default() })
    }

    async fn steer(&self, _: u64, _: ursa_model::rollout::Order, _: Str) -> Result<(), Refusal> {
        Err(Problem::unavailable("no rollout runs here").into())
    }

    async fn delete(&self, key: &Key, _: Option<Expect>, author: Str) -> Result<u64, Refusal> {
        Ok(self.0.commit(Commit::new().delete(key.clone()).by(author)).await.unwrap().revision)
    }
}

impl Tokens for Plain {
    fn issue(&self, subject: TokenSubject, _: Duration) -> Result<Issued, Problem> {
        Ok(Issued { token: format!("{subject:?}"), id: String::new() })
    }

    fn authenticate(&self, token: &str) -> Result<User, String> {
        (token != "bad").then(|| User { name: "ann".into(), groups: vec![token.into()] }).ok_or("no good".into())
    }
}

#[async_trait]
impl Authorities for Plain {
    async fn rotate(&self, _: &Key, _: RotationRequest, _: Str) -> Result<(), Problem> {
        Ok(())
    }

    fn is_rotating(&self, _: &Snapshot, _: &Key) -> bool {
        false
    }

    async fn progress(&self, _: &Key) -> RotationProgress {
        RotationProgress::default()
    }
}

#[async_trait]
impl Proxies for Plain {
    async fn envoy_admin(&self, _: &Resource, _: AdminQuery) -> Result<Vec<u8>, Problem> {
        Err(Problem::unavailable("no proxy runs here"))
    }

    async fn config(&self, _: &Key, _: bool) -> Result<Config, Problem> {
        Ok(Config { xds: json!({"tls": [{"privateKey": {"inlineString": "hunter2"}}]}), faults: Vec::new() })
    }
}

impl Matching for Plain {
    fn ask(&self, _: &Snapshot, _: &Arc<Resource>, _: &Question) -> Option<serde_json::Result<String>> {
        None
    }

    fn serves(&self, _: &Selector, _: &Resource) -> bool {
        false
    }

    fn metrics_pages(&self, _: &Snapshot, _: &str) -> Vec<MetricsPage> {
        Vec::new()
    }

    fn hostname(&self, _: &HostnameGenerator, _: &Resource, _: &Str) -> Option<Str> {
        None
    }

    fn policies(&self, _: &Snapshot, _: &Arc<Resource>) -> Vec<Arc<Resource>> {
        Vec::new()
    }

    fn selected(&self, _: &Snapshot, _: &Arc<Resource>) -> Vec<Arc<Resource>> {
        Vec::new()
    }
}

/// With what stops it, and its store.
struct Server(Router, CancellationToken, Store);

const LOCAL: &str = "127.0.0.1:9";
const REMOTE: &str = "192.0.2.1:9";

impl Server {
    async fn start(anonymous: Anonymous) -> Self {
        Self::with_roles(anonymous, None).await
    }

    async fn with_roles(anonymous: Anonymous, roles: Option<&str>) -> Self {
        Self::in_zone(Some("east"), anonymous, roles).await
    }

    async fn in_zone(zone: Option<&str>, anonymous: Anonymous, roles: Option<&str>) -> Self {
        let registry = Registry::new(core_kinds());
        let roles = roles.map(|text| Arc::new(Roles::parse(text.as_bytes(), &registry).unwrap()));
        let store = Store::memory(registry.clone()).await.unwrap();
        let (zone, hostname) = (zone.map(Into::into), "host".into());
        let api = Api {
            decoder: Decoder::new(registry).with_limits(Limits { resource_bytes: 1000, ..Limits::default() }),
            settings: Settings {
                read_only: false,
                anonymous,
                loopback_is_admin: true,
                roles: roles.map(|roles| Box::new(move || roles.clone()) as _),
                zone,
                hostname,
                gui: "",
                shown: json!({}),
            },
            stopping: CancellationToken::new(),
            admission: Box::new(Plain(store.clone())),
            tokens: Box::new(Plain(store.clone())),
            authorities: Box::new(Plain(store.clone())),
            proxies: Box::new(Plain(store.clone())),
            matching: Box::new(Plain(store.clone())),
            revisions: Box::new(Plain(store.clone())),
            previews: Box::new(Plain(store.clone())),
            federation: None,
            store,
        };
        let (stopping, store) = (api.stopping.clone(), api.store.clone());
        Self(router(Arc::new(api), "http"), stopping, store)
    }

    /// Returns the status, and the headers followed by the body.
    async fn ask(&self, peer: &str, line: &str, headers: &[(&str, &str)], body: &str) -> (u16, String) {
        let (method, path) = line.split_once(' ').unwrap();
        let peer = ConnectInfo(peer.parse::<SocketAddr>().unwrap());
        let mut request = Request::builder().method(method).uri(path).extension(peer);
        for (name, value) in headers.iter().chain(&[("host", "localhost:5681")]) {
            request = request.header(*name, *value);
        }
        let response = self.0.clone().oneshot(request.body(Body::from(body.to_owned())).unwrap()).await.unwrap();
        let (head, body) = response.into_parts();
        let body = axum::body::to_bytes(body, usize::MAX).await.unwrap();
        (head.status.as_u16(), format!("{:?}{}", head.headers, String::from_utf8_lossy(&body)))
    }
}

const MESH: &str = r#"{"type": "Mesh", "name": "m"}"#;

#[tokio::test]
async fn access_follows_the_setting_the_token_and_the_way_in() {
    for (anonymous, expected) in
        [(Anonymous::None, [401, 401, 401]), (Anonymous::Read, [200, 401, 401]), (Anonymous::Write, [200, 201, 401])]
    {
        let server = Server::start(anonymous).await;
        let statuses = async |peer, headers: &[(&str, &str)]| {
            let ask = async |line| server.ask(peer, line, headers, MESH).await.0;
            [ask("GET /meshes").await, ask("PUT /meshes/m").await, ask("GET /secrets").await]
        };
        assert_eq!(statuses(REMOTE, &[]).await, expected);
        assert_eq!(server.ask(REMOTE, "GET /", &[], "").await.0, 200);
        assert_eq!(statuses(LOCAL, &[]).await[2], 200);
        for relayed in
            [("x-forwarded-for", "::1"), ("host", "a.test"), ("origin", "null"), ("sec-fetch-site", "same-site")]
        {
            assert_eq!(statuses(LOCAL, &[relayed]).await[2], 401);
        }
        assert_eq!(statuses(REMOTE, &[("authorization", "Bearer red")]).await, [200, 200, 403]);
        assert_eq!(statuses(REMOTE, &[("authorization", "Bearer mesh-system:admin")]).await, [200; 3]);
        assert_eq!(statuses(LOCAL, &[("authorization", "Bearer bad")]).await, [401; 3]);
    }
}

#[tokio::test]
async fn only_an_admin_sees_inline_keys_or_applies_secrets() {
    let server = Server::start(Anonymous::Write).await;
    let documents = "
- {type: ZoneEgress, name: out, networking: {port: 1}}
- type: Mesh
  name: m
  mtls: {backends: [{name: ca, type: provided, conf: {cert: {secret: a}, key: {inlineString: hunter2}}}]}
";
    assert_eq!(server.ask(REMOTE, "POST /_apply", &[], documents).await.0, 200);
    for path in
        ["/meshes", "/meshes/m", "/meshes/m?format=kubernetes", "/_kri/kri_m____m_", "/zoneegresses/out/_config"]
    {
        let shows_key = async |peer| server.ask(peer, &format!("GET {path}"), &[], "").await.1.contains("hunter2");
        assert_eq!((shows_key(LOCAL).await, shows_key(REMOTE).await), (true, false), "{path}");
    }
    assert_eq!(server.ask(REMOTE, "POST /_apply", &[], "{type: GlobalSecret, name: a, data: YQ==}").await.0, 401);
}

#[tokio::test]
async fn writes_carry_revisions_conditions_and_limits() {
    let server = Server::start(Anonymous::Read).await;
    assert!(server.ask(LOCAL, "PUT /meshes/m", &[], MESH).await.1.contains(r#""ursa-revision": "1""#));
    assert!(server.ask(LOCAL, "GET /meshes/m", &[], "").await.1.contains(r#""etag": "\"1\"""#));
    assert_eq!(server.ask(LOCAL, "PUT /meshes/m", &[("if-match", "\"1\"")], MESH).await.0, 200);
    assert_ne!(server.ask(LOCAL, "PUT /meshes/m", &[("if-match", "\"7\"")], MESH).await.0, 200);
    assert_eq!(server.ask(LOCAL, "POST /_apply?dryrun=true", &[], MESH).await.0, 400);

    let (status, text) = server.ask(LOCAL, "PUT /meshes/m", &[], &" ".repeat(1001)).await;
    assert!(status == 413 && text.contains(Limits::RESOURCE_BYTES));
    let (status, text) =
        server.ask(LOCAL, "POST /_apply", &[], "type: Mesh\nname: a\n---\ntype: Mesh\nname: b\nmlts: {}").await;
    assert!(status == 400 && text.contains(r#""line":6"#), "{text}");
    assert_eq!(server.ask(LOCAL, "GET /meshes/a", &[], "").await.0, 404);
    assert!(server.ask(LOCAL, "GET /meshes/m/traffic-routes", &[], "").await.1.contains("use MeshHTTPRoute"));
}

#[tokio::test]
async fn every_operation_in_the_openapi_document_has_a_route() {
    let (server, registry) = (Server::start(Anonymous::Read).await, Registry::new(core_kinds()));
    let (_, served) = server.ask(LOCAL, "GET /openapi.json", &[], "").await;
    assert!(served.ends_with(&openapi(&registry).to_string()));
    let inbound = json!([{"port": 80, "tags": {"kuma.io/service": "web"}}]);
    let web = json!({"type": "Dataplane", "mesh": "m", "name": "m", "networking": {"address": "10.0.0.1", "inbound": inbound}});
    server.ask(LOCAL, "PUT /meshes/m", &[], MESH).await;
    assert_eq!(server.ask(LOCAL, "PUT /meshes/m/dataplanes/m", &[], &web.to_string()).await.0, 201);

    for (path, methods) in openapi(&registry)["paths"].as_object().unwrap() {
        let filled: Vec<_> =
            path.split('/').map(|segment| if segment.starts_with('{') { "m" } else { segment }).collect();
        for method in methods.as_object().unwrap().keys().filter(|method| *method != "delete") {
            let (_, said) =
                server.ask(LOCAL, &format!("{} {}", method.to_uppercase(), filled.join("/")), &[], "").await;
            let unrouted = ["nothing at", "this path", "has no overview", "is in no mesh", "is in a mesh"];
            assert!(!unrouted.iter().any(|words| said.contains(words)), "{method} {path}: {said}");
        }
    }
}
