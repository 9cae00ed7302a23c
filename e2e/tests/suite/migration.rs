//! The check and the import, on an export and on a table that have Kuma's form. `make test-kuma` uses a real one.

use anyhow::Result;
use axum::{
    Router,
    http::StatusCode,
    routing::{get, put},
};
use serde_json::{Value, json};
use ursa_e2e::{ControlPlane, PostgresServer};

const TABLE: &str = "CREATE TABLE resources (type text, mesh text, name text, spec text, labels jsonb DEFAULT '{}',
    status jsonb NOT NULL DEFAULT '{}', creation_time timestamp NOT NULL DEFAULT now());";

fn row(kind: &str, mesh: &str, name: &str, spec: Value) -> String {
    format!("INSERT INTO resources (type, mesh, name, spec) VALUES ('{kind}', '{mesh}', '{name}', '{spec}');")
}

fn permission() -> Value {
    let service = |name| json!([{"match": {"kuma.io/service": name}}]);
    json!({"sources": service("web"), "destinations": service("db")})
}

fn refusal(outcome: Result<String>) -> String {
    outcome.unwrap_err().to_string()
}

#[tokio::test]
async fn an_import_loses_nothing_unasked_and_can_be_repeated() -> Result<()> {
    let (postgres, mut global) = (PostgresServer::start()?, ControlPlane::global()?);
    global.use_postgres(&postgres);
    global.migrate()?;
    let timeout = |idle| json!({"to": [{"targetRef": {"kind": "Mesh"}, "default": {"idleTimeout": idle}}]});
    let rows = [
        row("Config", "", "kuma-cluster-id", json!({"config": "kumas"})),
        row("Mesh", "", "shop", json!({})),
        row("Secret", "shop", "key", json!({"data": "a2V5"})),
        row("MeshTimeout", "shop", "kept", timeout("1s")),
        row("MeshTimeout", "shop", "dropped", timeout("1s")),
        row("TrafficPermission", "shop", "old", permission()),
    ];
    postgres.sql("postgres", &format!("{TABLE}{}", rows.concat()))?;
    let import = |cp: &ControlPlane, more: &[&str]| cp.run_migrate(&[&["import", "--from-postgres"], more].concat());

    assert!(refusal(import(&global, &[])).contains("TrafficPermission shop/old"));
    let rehearsed = import(&global, &["--leave-behind=TrafficPermission", "--dry-run"])?;
    assert!(rehearsed.contains("Read 2 of MeshTimeout") && rehearsed.contains("5 created"), "{rehearsed}");
    assert!(import(&global, &["--leave-behind=TrafficPermission"])?.contains("5 created"));
    postgres.sql("postgres", "DELETE FROM resources WHERE name IN ('old', 'dropped')")?;
    assert!(import(&global, &[])?.contains("0 created, 0 changed, 1 deleted, 4 unchanged"));

    global.start().await?;
    assert_eq!(global.get("/").await?["clusterId"], "kumas");
    assert_eq!(global.get("/meshes/shop/secrets/key").await?["data"], "a2V5");
    global.apply(&json!({"type": "MeshTimeout", "mesh": "shop", "name": "kept", "spec": timeout("2s")}).to_string())?;
    assert!(refusal(import(&global, &[])).contains("MeshTimeout shop/kept"));

    // Ursa's API has the form of Kuma's.
    let mut copy = ControlPlane::global()?;
    copy.run_migrate(&["import", "--from-api", &global.url("")])?;
    copy.start().await?;
    assert_eq!(copy.get("/meshes/shop/meshtimeouts/kept").await?["spec"], timeout("2s"));
    let token = global.token("user", json!({"name": "ada", "groups": ["mesh-system:admin"]})).await?;
    assert!(copy.send(&token, "GET /who-am-i", "").await?.contains("ada"));

    import(&global, &["--overwrite"])?;
    assert_eq!(global.get("/meshes/shop/meshtimeouts/kept").await?["spec"], timeout("1s"));
    Ok(())
}

#[test]
fn a_check_of_an_export_writes_equivalents_that_pass_it() -> Result<()> {
    let (ctl, mut legacy) = (ControlPlane::lone_zone("unstarted")?, permission());
    (legacy["type"], legacy["mesh"], legacy["name"]) = (json!("TrafficPermission"), json!("shop"), json!("old"));
    let run = |arguments: &[&str]| {
        let mut command = std::process::Command::new(ursa_e2e::binary("ursactl")?);
        let output = command
            .current_dir(ctl.process.home())
            .args(["--no-config", "migrate", "check"])
            .args(arguments)
            .output()?;
        anyhow::Ok((output.status.code(), String::from_utf8([output.stdout, output.stderr].concat())?))
    };
    std::fs::write(ctl.process.home().join("export.yaml"), format!("# saved\n---\n{legacy}"))?;

    let (code, said) = run(&["-f", "export.yaml", "--write", "new.yaml"])?;
    assert!(code == Some(1) && said.contains("TrafficPermission shop/old (export.yaml:3)"), "{said}");
    assert_eq!(run(&["-f", "new.yaml"])?, (Some(0), "1 resource: 0 refusals, 0 differences.\n".into()));
    run(&["-f", "export.yaml", "--write", "objects.yaml", "--system-namespace", "mesh-system"])?;
    let object: Value = serde_saphyr::from_str(&std::fs::read_to_string(ctl.process.home().join("objects.yaml"))?)?;
    assert_eq!(object["kind"], "MeshTrafficPermission");
    assert_eq!(object["metadata"]["namespace"], "mesh-system");
    assert_eq!(object["metadata"]["labels"]["kuma.io/mesh"], "shop");
    let (code, said) = run(&["-f", "export.yaml", "--write", "export.yaml"])?;
    assert!(code == Some(2) && said.contains("name another file"), "{said}");
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_kuma_is_not_sent_a_field_that_it_would_drop_unseen() -> Result<()> {
    let (written, mut bodies) = tokio::sync::mpsc::unbounded_channel();
    let take = async move |body: String| written.send(body).map(|()| "{}").map_err(|_| StatusCode::GONE);
    let kuma = Router::new()
        .route("/", get(async || json!({"product": "Kuma", "version": "2.14.3"}).to_string()))
        .route("/meshes/shop/meshloadbalancingstrategies/near", put(take).get(async || StatusCode::NOT_FOUND));
    let (listener, mut ctl) = (tokio::net::TcpListener::bind("127.0.0.1:0").await?, ControlPlane::global()?);
    ctl.api_port = listener.local_addr()?.port();
    tokio::spawn(axum::serve(listener, kuma).into_future());

    let policy = "{type: MeshLoadBalancingStrategy, mesh: shop, name: near, spec: {to: [{targetRef: {kind: Mesh},
        default: {loadBalancer: {type: Random}, localityAwareness: {localZone: {topology: {mode: Balanced}}}}}]}}";
    ctl.says("apply -f -", policy, 0, "sent without localZone.topology")?;
    let body = bodies.try_recv()?;
    assert!(body.contains("Random") && !body.contains("localZone"), "{body}");
    Ok(())
}
