use ursa_model::preview::{Analysis, CallRequest, Explanation, MapRequest, Preview, ProxyGroup, ServiceMap};
use ursa_store::Change;

use super::*;

/// Every change affects one proxy of each of two meshes.
#[async_trait]
impl Previews for Plain {
    async fn effect(&self, _: &Snapshot, _: &[Change]) -> Result<Preview, Problem> {
        let group = |mesh: &str| ProxyGroup {
            kind: format!("proxy-of-{mesh}").into(),
            mesh: mesh.into(),
            ..Default::default()
        };
        Ok(Preview { groups: vec![group("shop"), group("bank")], ..Preview::default() })
    }

    async fn explain(&self, _: &Snapshot, _: &Resource, request: CallRequest) -> Result<Explanation, Problem> {
        Ok(Explanation {
            reason: format!("{} {} {:?}", request.method, request.path, request.headers),
            ..Default::default()
        })
    }

    async fn map(&self, _: MapRequest) -> Result<ServiceMap, Problem> {
        Ok(ServiceMap::default())
    }

    async fn analyze(&self, _: &Snapshot, _: &str, _: Duration) -> Result<Analysis, Problem> {
        Ok(Analysis::default())
    }
}

const ROLES: &str = "
roles:
  - {name: shop, groups: [shop], rules: [{verbs: [read, write], types: ['*', Secret], meshes: [shop]}]}
  - {name: blind, groups: [blind], rules: [{verbs: [write], types: ['*'], meshes: [shop]}]}
";

fn shop(key: &str) -> String {
    format!(
        "
- type: Mesh
  name: shop
  mtls: {{backends: [{{name: ca, type: provided, conf: {{cert: {{secret: cert-of-{key}}}, key: {{inlineString: key-{key}}}}}}}]}}
- {{type: Dataplane, mesh: shop, name: web, networking: {{address: 10.0.0.1, inbound: [{{port: 1}}]}}}}"
    )
}

async fn server() -> Server {
    let server = Server::with_roles(Anonymous::None, Some(ROLES)).await;
    assert_eq!(server.ask(LOCAL, "POST /_apply", &[], &shop("old")).await.0, 200);
    server
}

async fn ask(server: &Server, group: &str, line: &str, body: &str) -> (u16, String) {
    server.ask(REMOTE, line, &[("authorization", &format!("Bearer {group}"))], body).await
}

#[tokio::test]
async fn a_diff_shows_no_secret_and_nothing_that_the_caller_may_not_read() {
    let (server, dry_run) = (server().await, "POST /_apply?dryRun=true");
    let with_secret = shop("new") + "\n- {type: Secret, mesh: shop, name: a, data: aHVudGVyMg==}";
    for (group, body, shown) in [
        (ADMIN_GROUP, &with_secret, [true, true, true]),
        ("shop", &with_secret, [true, true, false]),
        ("blind", &shop("new"), [false, false, false]),
    ] {
        let (status, said) = ask(&server, group, dry_run, body).await;
        assert_eq!(status, 200, "{said}");
        assert_eq!(["cert-of-old", "proxy-of-shop", "proxy-of-bank"].map(|text| said.contains(text)), shown, "{said}");
        assert_eq!(said.contains("left out"), group != ADMIN_GROUP, "{said}");
        assert!(!["key-old", "key-new", "aHVudGVyMg"].iter().any(|secret| said.contains(secret)), "{said}");
    }
}

#[tokio::test]
async fn a_question_is_checked_before_it_is_asked() {
    let (server, explain) = (server().await, "GET /meshes/shop/dataplanes/web/_explain");
    for (group, line, status, words) in [
        (
            "shop",
            format!("{explain}?to=api&method=post&header=X-User:%20ada"),
            200,
            r#"POST / [(\"x-user\", \"ada\")]"#,
        ),
        ("shop", explain.to_owned(), 400, "to: is required"),
        ("shop", format!("{explain}?to=api&path=cart"), 400, "must start with /"),
        ("shop", format!("{explain}?to=api&header=ada"), 400, "a colon"),
        ("shop", format!("{explain}?to=api&method=a%20b"), 400, "HTTP method"),
        ("shop", format!("{explain}?to=api&metod=GET"), 400, "not a parameter"),
        ("blind", format!("{explain}?to=api"), 403, "no role"),
        ("shop", "GET /meshes/shop/_analyze".into(), 200, "findings"),
        ("shop", "GET /meshes/shop/_analyze?expiresWithin=soon".into(), 400, "duration"),
        ("shop", "GET /meshes/bank/_analyze".into(), 403, "no role"),
        (ADMIN_GROUP, "GET /meshes/bank/_analyze".into(), 404, "does not exist"),
    ] {
        let (got, said) = ask(&server, group, &line, "").await;
        assert!(got == status && said.contains(words), "{line}: {got} {said}");
    }
}
