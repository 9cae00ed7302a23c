//! Staged rollouts, rollbacks and watches, as an operator runs them.

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use ursa_e2e::{ControlPlane, Process, Protocol, Service, Variant, Workload, eventually};

fn timeout(name: &str, seconds: u32) -> String {
    let spec =
        json!({"to": [{"targetRef": {"kind": "Mesh"}, "default": {"connectionTimeout": format!("{seconds}s")}}]});
    json!({"type": "MeshTimeout", "mesh": "default", "name": name, "labels": {"repo": "r"}, "spec": spec}).to_string()
        + "\n"
}

/// What a control plane has of those policies, as `name=timeout`.
async fn held(cp: &ControlPlane) -> Result<String> {
    let list = cp.get("/meshtimeouts?filter[labels.repo]=r").await?;
    let describe = |item: &Value| {
        let name = item["labels"]["kuma.io/display-name"].as_str().or(item["name"].as_str());
        Some(format!("{}={}", name?, item["spec"]["to"][0]["default"]["connectionTimeout"].as_str()?))
    };
    let items = list["items"].as_array().context("no items")?.iter().map(describe);
    Ok(items.collect::<Option<Vec<_>>>().context("an odd item")?.join(" "))
}

async fn comes_to_hold(cp: &ControlPlane, wanted: &str) {
    let holds = async || {
        let held = held(cp).await?;
        ensure!(held == wanted, "{} holds {held}", cp.process.name);
        Ok(())
    };
    eventually(holds).await.unwrap();
}

fn ctl(cp: &ControlPlane, line: &str, input: &str) -> Result<String> {
    cp.ctl(&line.split(' ').collect::<Vec<_>>(), input)
}

#[tokio::test(flavor = "multi_thread")]
async fn a_rollout_outlives_its_command_and_global_and_can_be_taken_back() {
    const PRUNING: &str = "apply -f - --prune -l repo=r";
    const BEFORE: &str = "changed=11s pruned=11s";
    const AFTER: &str = "changed=22s created=22s";
    let mut global = ControlPlane::global().unwrap();
    global.start().await.unwrap();
    let (mut east, mut west) = (global.zone("east").await.unwrap(), global.zone("west").await.unwrap());
    tokio::try_join!(east.start(), west.start()).unwrap();
    let service = Service { mesh: "default", name: "web", protocols: &[Protocol::Http], calls: &["web"], tags: &[] };
    let web = Workload::start(&east, service, Variant::Delta).await.unwrap();
    web.proxy.wait_until_ready().await.unwrap();
    ctl(&global, &format!("{PRUNING} --wait"), &(timeout("changed", 11) + &timeout("pruned", 11))).unwrap();

    // With east down, the first stage cannot end before global is killed.
    east.process.kill();
    let after = timeout("changed", 22) + &timeout("created", 22);
    let begun = ctl(&global, &format!("{PRUNING} --stages east,west -o json"), &after).unwrap();
    let revision = &serde_json::from_str::<Value>(&begun).unwrap()["revision"];
    global.process.kill();
    global.start().await.unwrap();
    west.process.kill();
    west.start().await.unwrap();
    ctl(&global, "apply -f -", "{type: GlobalSecret, name: marker, data: YQ==}").unwrap();
    eventually(async || west.get("/globalsecrets/marker").await).await.unwrap();
    assert_eq!([held(&global).await.unwrap(), held(&west).await.unwrap()], [AFTER, BEFORE]);
    let refusal = global.apply(&timeout("pruned", 33)).unwrap_err().to_string();
    assert!(refusal.contains("is held by rollout 1"), "{refusal}");

    east.start().await.unwrap();
    assert!(ctl(&global, "rollout show 1 --wait", "").unwrap().contains("Rollout 1 is applied"));
    assert_eq!([held(&east).await.unwrap(), held(&west).await.unwrap()], [AFTER; 2]);
    ctl(&global, &format!("rollback --revision {revision} --wait"), "").unwrap();
    assert_eq!([held(&east).await.unwrap(), held(&west).await.unwrap()], [BEFORE; 2]);

    ctl(&global, &format!("{PRUNING} --stages east --soak 1h"), &after).unwrap();
    comes_to_hold(&east, AFTER).await;
    ctl(&global, "rollout abort 2 --wait", "").unwrap();
    assert_eq!([held(&global).await.unwrap(), held(&east).await.unwrap()], [BEFORE; 2]);

    west.process.kill();
    let failure = ctl(&global, &format!("{PRUNING} --stages east+west --timeout 2s --wait"), &after).unwrap_err();
    assert!(failure.to_string().contains("zone west is pending"), "{failure}");
    comes_to_hold(&east, BEFORE).await;
    assert_eq!(ctl(&global, "rollout list", "").unwrap().matches("reverted").count(), 2);

    // A pipeline that runs again follows what its first run pruned.
    let run = || global.says_json(PRUNING, &timeout("changed", 11), 0, "").unwrap()["revision"].clone();
    let pruning = run();
    global.apply("{type: GlobalSecret, name: later, data: YQ==}").unwrap();
    assert_eq!(run(), pruning);
}

#[tokio::test]
async fn a_deleted_mesh_comes_back_with_its_keys_and_only_the_policies_that_it_had() {
    let mut zone = ControlPlane::lone_zone("solo").unwrap();
    zone.start().await.unwrap();
    zone.apply("{type: Mesh, name: shop, mtls: {enabledBackend: ca, backends: [{name: ca, type: builtin}]}}").unwrap();
    ctl(&zone, "delete meshretry mesh-retry-all-shop -m shop", "").unwrap();
    let contents = async || {
        let mut contents = Vec::new();
        for plural in ["secrets", "meshretries", "meshtimeouts"] {
            let list = zone.get(&format!("/meshes/shop/{plural}")).await.unwrap();
            contents
                .extend(list["items"].as_array().unwrap().iter().map(|it| json!([it["name"], it["data"], it["spec"]])));
        }
        contents
    };
    let before = contents().await;
    assert!(ctl(&zone, "rollback mesh shop", "").unwrap_err().to_string().contains("all that is in it"));
    let deleted: Value = serde_json::from_str(&ctl(&zone, "delete mesh shop -o json", "").unwrap()).unwrap();
    let advice = ctl(&zone, "rollback mesh shop", "").unwrap_err().to_string();
    assert!(advice.contains(&format!("revision {}", deleted["revision"])), "{advice}");
    ctl(&zone, &format!("rollback --revision {} --wait", deleted["revision"]), "").unwrap();
    assert_eq!(contents().await, before);
    assert_eq!(ctl(&zone, "history mesh shop", "").unwrap().matches("mesh-system:admin").count(), 3);
}

#[tokio::test]
async fn a_watch_ends_when_its_token_is_revoked_or_the_control_plane_stops() {
    let mut zone = ControlPlane::lone_zone("solo").unwrap();
    zone.start().await.unwrap();
    let token = zone.token("user", json!({"name": "ann", "groups": ["red"]})).await.unwrap();
    let watch = |credentials: &[&str]| {
        let mut watcher = Process::new("watcher", "ursactl").unwrap();
        let add = ["config", "control-planes", "add", "--name=test", "--address", &zone.url("")];
        assert!(watcher.command().args(add).args(credentials).output().unwrap().status.success());
        watcher.start(&["get", "meshtimeouts", "--watch"]).unwrap();
        watcher
    };
    let (user, admin) = (watch(&["--auth-type=tokens", "--auth-conf", &format!("token={token}")]), watch(&[]));
    let prints = async |watcher: &Process, words: [&str; 2]| {
        let has_line = || watcher.log().lines().any(|line| words.iter().all(|word| line.contains(word)));
        eventually(async || has_line().then_some(()).with_context(|| watcher.log())).await.unwrap();
    };
    for watcher in [&user, &admin] {
        prints(watcher, ["added", "mesh-timeout-all-default"]).await;
    }
    zone.apply(&timeout("seen", 1)).unwrap();
    prints(&user, ["added", "seen"]).await;

    let id = ursa_model::Blob::new(ursa_identity::token::id(&token).unwrap());
    zone.apply(&json!({"type": "GlobalSecret", "name": "user-token-revocations", "data": id}).to_string()).unwrap();
    zone.apply(&timeout("unseen", 1)).unwrap();
    prints(&user, ["has ended", "revoked"]).await;
    assert!(!user.log().contains("unseen"));
    prints(&admin, ["added", "unseen"]).await;
    assert!(zone.process.terminate().await.unwrap().success());
    prints(&admin, ["has ended", "is stopping"]).await;
}
