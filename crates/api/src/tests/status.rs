use ursa_model::status::{Laggard, Rejection, State, Status, Subject, ZoneStatus};

use super::*;

fn rejection(mesh: &str) -> Rejection {
    let resource = Subject { kind: "Mesh".into(), name: mesh.into(), ..Subject::default() };
    Rejection { resource, message: format!("{mesh} is bad"), ..Rejection::default() }
}

#[async_trait]
impl Revisions for Plain {
    async fn status(&self, revision: Option<u64>, wait: Duration) -> Result<Status, Problem> {
        let proxy = |mesh: &str| Subject { kind: "Dataplane".into(), mesh: mesh.into(), ..Subject::default() };
        let zone = ZoneStatus {
            behind: ["shop", "bank"].map(|mesh| Laggard { proxy: proxy(mesh), ..Laggard::default() }).into(),
            rejections: ["shop", "bank"].map(rejection).into(),
            ..ZoneStatus::because(&"east".into(), State::Rejected, format!("waited {wait:?}"))
        };
        Ok(Status::new(revision, vec![zone]))
    }

    fn rejections(&self, resource: &Resource) -> Vec<Rejection> {
        Vec::from_iter((resource.key.name == "refused").then(|| rejection("refused")))
    }
}

#[tokio::test]
async fn a_status_names_only_what_the_caller_may_read() {
    let roles = "roles: [{name: shop, groups: [shop], rules: [{verbs: [read], types: ['*'], meshes: [shop]}]}]";
    let server = Server::with_roles(Anonymous::None, Some(roles)).await;
    let (status, body) = server.ask(REMOTE, "GET /_revisions/7?wait=2s", &[("authorization", "Bearer shop")], "").await;
    assert_eq!(status, 200, "{body}");
    assert!(
        [r#""revision":7,"state":"rejected""#, "waited 2s", "shop is bad"].iter().all(|it| body.contains(it)),
        "{body}"
    );
    assert!(!body.contains("bank"), "{body}");
    assert!(server.ask(LOCAL, "GET /_status", &[], "").await.1.contains("bank is bad"));

    for (line, status) in [("GET /_revisions/x", 400), ("GET /_status?wait=soon", 400), ("POST /_status", 405)] {
        assert_eq!(server.ask(LOCAL, line, &[], "").await.0, status, "{line}");
    }
    assert_eq!(server.ask(REMOTE, "GET /_status", &[], "").await.0, 401);
}

#[tokio::test]
async fn only_a_rejected_resource_has_rejections_and_it_can_be_written_back() {
    let server = Server::start(Anonymous::None).await;
    for name in ["refused", "fine"] {
        let (path, mesh) = (format!("/meshes/{name}"), json!({"type": "Mesh", "name": name}));
        server.ask(LOCAL, &format!("PUT {path}"), &[], &mesh.to_string()).await;
        let (_, answer) = server.ask(LOCAL, &format!("GET {path}"), &[], "").await;
        assert_eq!(answer.contains(r#""rejections":[{"by":"envoy""#), name == "refused", "{answer}");
        let document = &answer[answer.find(r#"{"type""#).unwrap()..];
        assert_eq!(server.ask(LOCAL, &format!("PUT {path}"), &[], document).await.0, 200);
    }
}

#[tokio::test]
async fn an_overview_has_only_the_rejections_that_the_caller_may_read() {
    use ursa_model::{Dataplane, DataplaneInsight, Mesh, insight::Subscription};

    let roles = "roles: [{name: shop, groups: [shop], rules: [{verbs: [read], types: ['*'], meshes: [shop]}]}]";
    let server = Server::with_roles(Anonymous::None, Some(roles)).await;
    let subscriptions = vec![Subscription { rejections: ["shop", "bank"].map(rejection).into(), ..Default::default() }];
    let insight = Resource::new("shop", "web", DataplaneInsight { subscriptions, ..Default::default() });
    for it in [Resource::new("", "shop", Mesh::default()), Resource::new("shop", "web", Dataplane::default()), insight]
    {
        server.2.put(it).await.unwrap();
    }
    for line in ["GET /meshes/shop/dataplanes/web/_overview", "GET /meshes/shop/dataplanes/_overview"] {
        let (_, body) = server.ask(REMOTE, line, &[("authorization", "Bearer shop")], "").await;
        assert!(body.contains("shop is bad") && !body.contains("bank"), "{body}");
    }
}
