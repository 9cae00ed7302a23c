//! Guards, pruning, history, rollback, rollouts and watches.

use futures::StreamExt;
use serde_json::Value;
use ursa_model::{
    Workload,
    history::{Outcome, Touched},
    rollout::Rollout,
};

use super::*;

const RED: &[(&str, &str)] = &[("authorization", "Bearer red")];

fn workload(mesh: &str, name: &str, labels: &str) -> String {
    format!("- {{type: Workload, mesh: {mesh}, name: {name}, labels: {{{labels}}}, spec: {{}}}}\n")
}

impl Server {
    async fn with_meshes(roles: Option<&str>) -> Self {
        let server = Self::with_roles(Anonymous::None, roles).await;
        server.apply("", "[{type: Mesh, name: m}, {type: Mesh, name: n}]").await;
        server
    }

    async fn json(&self, line: &str, headers: &[(&str, &str)], body: &str) -> Value {
        let (status, text) = self.ask(LOCAL, line, headers, body).await;
        assert_eq!(status, 200, "{line}: {text}");
        serde_json::from_str(text.split_once("}{").map_or("", |(head, _)| &text[head.len() + 1..])).unwrap()
    }

    /// Returns what became of each resource.
    async fn apply(&self, query: &str, body: &str) -> Vec<String> {
        results(&self.json(&format!("POST /_apply?{query}"), &[], body).await)
    }

    async fn status(&self, line: &str) -> u16 {
        self.ask(LOCAL, line, &[], "").await.0
    }

    async fn version_label(&self, name: &str) -> Value {
        self.json(&format!("GET /meshes/m/workloads/{name}"), &[], "").await["labels"]["v"].clone()
    }
}

fn results(answer: &Value) -> Vec<String> {
    let word = |item: &Value, field: &str| item[field].as_str().unwrap().to_owned();
    answer["items"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| format!("{} {}", word(it, "name"), word(it, "result")))
        .collect()
}

#[tokio::test]
async fn an_apply_is_refused_if_one_of_its_resources_was_edited_after_the_revision_seen() {
    let server = Server::with_meshes(None).await;
    let both = workload("m", "a", "v: x") + &workload("m", "b", "v: x");
    let guarded = async |seen: &str| server.ask(LOCAL, "POST /_apply", &[("if-match", seen)], &both).await;
    server.apply("", &workload("m", "unrelated", "")).await;
    assert_eq!(guarded("\"1\"").await.0, 200);
    server.apply("prune=v=x", &workload("m", "a", "v: x")).await;
    let (status, text) = guarded("\"3\"").await;
    assert!(status == 412 && text.contains("m/b was deleted by mesh-system:admin in revision 4"), "{text}");
    assert_eq!([guarded("\"99\"").await.0, guarded("*").await.0, guarded("\"4\"").await.0], [412, 400, 200]);
}

#[tokio::test]
async fn pruning_deletes_only_selected_originals_that_the_caller_may_delete() {
    let roles = "roles: [{name: r, groups: [red], rules: [{verbs: [read, write], types: ['*'], meshes: [m]}]}]";
    let server = Server::with_meshes(Some(roles)).await;
    let kept = workload("m", "kept", "repo: a");
    let others = [("m", "gone", "repo: a"), ("n", "far", "repo: a"), ("m", "theirs", "repo: b")];
    let others = others.into_iter().chain([("m", "generated", "repo: a, kuma.io/managed-by: robot")]);
    server.apply("", &others.map(|(mesh, name, labels)| workload(mesh, name, labels)).collect::<String>()).await;

    for query in ["prune=", "prune=repo", "prune=repo!=b", "prune=repo=b", "prune=kuma.io/mesh=m", "soak=1s", "stages="]
    {
        assert_eq!(server.ask(LOCAL, &format!("POST /_apply?{query}"), &[], &kept).await.0, 400, "{query}");
    }
    assert_eq!(server.ask(REMOTE, "POST /_apply?prune=repo=a", RED, &kept).await.0, 403);
    assert_eq!(server.apply("prune=repo=a", &kept).await, ["kept created", "gone deleted", "far deleted"]);
}

#[tokio::test]
async fn a_resource_goes_back_to_any_kept_version_by_its_name_or_display_name() {
    let server = Server::with_meshes(None).await;
    for version in ["x", "y"] {
        server.apply("", &workload("m", "web.shop", &format!("v: '{version}', kuma.io/display-name: web"))).await;
    }
    let rollback =
        async |query| results(&server.json(&format!("POST /meshes/m/workloads/web/_rollback?{query}"), &[], "").await);
    assert_eq!(rollback("").await, ["web.shop changed"]);
    assert_eq!(server.version_label("web.shop").await, "x");
    assert_eq!(server.status("DELETE /meshes/m/workloads/web.shop").await, 200);
    assert_eq!(rollback("to=3").await, ["web.shop created"]);
    assert_eq!(server.version_label("web.shop").await, "y");

    let history = server.json("GET /meshes/m/workloads/web/_history", &[], "").await;
    let told = history["items"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| format!("{} {}", it["revision"], it["result"].as_str().unwrap()));
    assert_eq!(told.collect::<Vec<_>>(), ["6 created", "5 deleted", "4 changed", "3 changed", "2 created"]);
    assert_eq!(server.status("POST /meshes/m/workloads/web/_rollback?to=1").await, 404);
    assert_eq!(server.ask(LOCAL, "POST /meshes/m/workloads/web/_rollback", &[("if-match", "5")], "").await.0, 412);
    server.apply("", &workload("m", "web.bank", "kuma.io/display-name: web")).await;
    assert_eq!(server.status("GET /meshes/m/workloads/web/_history").await, 400);
    assert_eq!(server.status("GET /meshes/m/workloads/never/_history").await, 404);
}

#[tokio::test]
async fn a_whole_commit_is_undone_unless_that_would_lose_a_later_edit() {
    let server = Server::with_meshes(None).await;
    server.apply("", &(workload("m", "a", "repo: r, v: old") + &workload("m", "b", "repo: r"))).await;
    server.apply("prune=repo=r", &(workload("m", "a", "repo: r, v: new") + &workload("m", "c", "repo: r"))).await;
    server.apply("", &workload("m", "a", "repo: r, v: newest")).await;
    assert_eq!(results(&server.json("GET /_history/3", &[], "").await), ["a changed", "b deleted", "c created"]);
    assert_eq!(server.status("POST /_history/3/_rollback").await, 409);
    let undone = server.json("POST /_history/3/_rollback?force", &[], "").await;
    assert_eq!(results(&undone), ["a changed", "b created", "c deleted"]);
    assert_eq!(server.version_label("a").await, "old");

    let page = server.json("GET /_history?size=2&before=5", &[], "").await;
    assert_eq!((&page["items"][0]["revision"], &page["before"]), (&json!(4), &json!(3)));
    assert_eq!([server.status("GET /_history/77").await, server.status("GET /_history/x").await], [404, 400]);
}

#[tokio::test]
async fn the_history_shows_secrets_and_inline_keys_only_to_an_admin() {
    let server = Server::with_meshes(None).await;
    let backend = "{name: ca, type: provided, conf: {cert: {secret: a}, key: {inlineString: hunter2}}}";
    let documents = format!(
        "[{{type: Mesh, name: m, mtls: {{backends: [{backend}]}}}}, {{type: Secret, mesh: m, name: hunter2, data: YQ==}}]"
    );
    server.apply("", &documents).await;
    for path in ["/meshes/m/_history", "/meshes/m/secrets/hunter2/_history", "/_history", "/_history/2"] {
        let shows = async |headers| server.ask(LOCAL, &format!("GET {path}"), headers, "").await.1.contains("hunter2");
        assert_eq!((shows(&[]).await, shows(RED).await), (true, false), "{path}");
    }
    for path in ["/meshes/m/secrets/hunter2/_rollback", "/_history/2/_rollback"] {
        assert_eq!(server.ask(REMOTE, &format!("POST {path}"), RED, "").await.0, 403, "{path}");
    }
}

#[tokio::test]
async fn a_watch_shows_inline_keys_only_to_an_admin() {
    let server = Server::with_meshes(None).await;
    let backend = "{name: ca, type: provided, conf: {cert: {secret: a}, key: {inlineString: hunter2}}}";
    server.apply("", &format!("{{type: Mesh, name: m, mtls: {{backends: [{backend}]}}}}")).await;
    for (group, is_shown) in [(ADMIN_GROUP, true), ("red", false)] {
        let request = Request::get("/meshes/m?watch=true").header("authorization", format!("Bearer {group}"));
        let response = server.0.clone().oneshot(request.body(Body::empty()).unwrap()).await.unwrap();
        let first = response.into_body().into_data_stream().next().await.unwrap().unwrap();
        let first = String::from_utf8_lossy(&first);
        assert!(first.contains("provided") && first.contains("hunter2") == is_shown, "{first}");
    }
}

#[tokio::test]
async fn history_rollbacks_and_rollouts_keep_to_the_callers_roles() {
    let roles = "roles: [{name: r, groups: [red], rules: [{verbs: [read, write], types: ['*'], meshes: [m]}]}]";
    let server = Server::with_meshes(Some(roles)).await;
    for version in ["v: x", "v: z"] {
        server.apply("", &(workload("m", "ours", version) + &workload("n", "unseen", version))).await;
    }
    for (id, meshes) in [(1, &["m"][..]), (2, &["m", "n"]), (3, &["n"])] {
        let name = |mesh: &str| if mesh == "m" { "ours" } else { "unseen" };
        let item = |mesh: &&str| Touched::new(&Key::of::<Workload>(*mesh, name(mesh)), Outcome::Changed);
        let items: Vec<_> = meshes.iter().map(item).collect();
        let reason = items.iter().map(|item| format!("{} is refused", item.name)).collect();
        let rollout = Rollout { id, reason, items, ..Rollout::default() };
        server.2.put(Resource::new("", id.to_string(), rollout)).await.unwrap();
    }
    for path in ["/_history", "/_history/3", "/_rollouts", "/_rollouts/2"] {
        let (status, said) = server.ask(REMOTE, &format!("GET {path}"), RED, "").await;
        assert!(status == 200 && said.contains("ours") && !said.contains("unseen"), "{path}: {said}");
    }
    assert!(server.ask(REMOTE, "GET /_rollouts/1", RED, "").await.1.contains("ours is refused"));
    // The stand-in for admission answers 503 to an order that reaches it.
    for (line, status) in [
        ("GET /meshes/n/workloads/unseen/_history", 403),
        ("POST /meshes/n/workloads/unseen/_rollback", 403),
        ("POST /_history/3/_rollback", 403),
        ("POST /_history/3/_rollback?dryRun", 403),
        ("POST /meshes/m/workloads/ours/_rollback", 200),
        ("GET /_rollouts/3", 404),
        ("POST /_rollouts/3/_abort", 404),
        ("POST /_rollouts/2/_abort", 403),
        ("POST /_rollouts/2/_resume", 403),
        ("POST /_rollouts/1/_abort", 503),
    ] {
        assert_eq!(server.ask(REMOTE, line, RED, "").await.0, status, "{line}");
        assert_eq!(server.ask(REMOTE, line, &[], "").await.0, 401, "{line}");
    }
}

#[tokio::test]
async fn a_watch_lists_and_then_follows_what_its_filter_and_roles_let_through() {
    let roles = "roles: [{name: r, groups: [red], rules: [{verbs: [read], types: ['*'], meshes: [m]}]}]";
    let server = Server::with_meshes(Some(roles)).await;
    server.apply("", &(workload("m", "a", "team: red") + &workload("n", "unseen", "team: red"))).await;
    let request = Request::get("/workloads?watch=true&filter[labels.team]=red").header(RED[0].0, RED[0].1);
    let response = server.0.clone().oneshot(request.body(Body::empty()).unwrap()).await.unwrap();
    let mut events = response.into_body().into_data_stream();
    let mut next = async |event: &str, words: &str| {
        let text = String::from_utf8(events.next().await.unwrap().unwrap().to_vec()).unwrap();
        assert!(text.starts_with(&format!("event: {event}\n")) && text.contains(words), "{text}");
    };
    next("added", r#""name":"a""#).await;
    next("synced", r#""revision":2"#).await;
    for (event, labels) in [("modified", "team: red, v: x"), ("deleted", "team: blue"), ("added", "team: red")] {
        server.apply("", &(workload("m", "a", labels) + &workload("n", "unseen", labels))).await;
        next(event, r#""name":"a""#).await;
    }
    server.1.cancel();
    next("end", "is stopping").await;
    assert!(events.next().await.is_none());

    for (path, status) in [("/meshes/n/workloads", 403), ("/secrets", 403), ("/zones/_overview", 400)] {
        assert_eq!(server.ask(REMOTE, &format!("GET {path}?watch=true"), RED, "").await.0, status, "{path}");
    }
}

#[tokio::test]
async fn a_repeated_apply_stands_for_the_commit_that_is_still_rejected() {
    let server = Server::with_meshes(None).await;
    let revision = async |body: &str| server.json("POST /_apply", &[], body).await["revision"].clone();
    let (bad, good) = (workload("m", "refused", ""), workload("m", "fine", ""));
    let (first, second) = (revision(&bad).await, revision(&good).await);
    assert_eq!([revision(&(bad + &good)).await, revision(&good).await], [first, second]);
}

#[tokio::test]
async fn the_creation_of_a_mesh_is_not_undone_once_a_zone_has_written_in_it() {
    let server = Server::in_zone(None, Anonymous::None, None).await;
    server.apply("", "{type: Mesh, name: m}").await;
    assert_eq!(server.status("POST /meshes/m/_rollback?dryRun").await, 200);
    let from_zone: ursa_model::Labels =
        [(ursa_model::label::ORIGIN, "zone"), (ursa_model::label::ZONE, "east")].into_iter().collect();
    server.2.put(Resource::new("m", "copy", Workload::default()).with_labels(from_zone)).await.unwrap();
    assert_eq!(server.status("POST /meshes/m/_rollback").await, 409);
}

#[tokio::test]
async fn an_import_is_not_undone_into_nothing() {
    let server = Server::with_meshes(None).await;
    let imported = Resource::new("m", "a", Workload::default());
    let revision =
        server.2.commit(Commit::new().put(imported).by(ursa_model::history::IMPORTER)).await.unwrap().revision;
    for line in ["POST /meshes/m/workloads/a/_rollback".into(), format!("POST /_history/{revision}/_rollback?force")] {
        assert_eq!(server.status(&line).await, 409, "{line}");
    }
}
