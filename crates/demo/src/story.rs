//! Three writes on global, each timed until a real call shows its effect. Then a change that is previewed and undone.

use std::{
    collections::BTreeMap,
    fs,
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};
use reqwest::StatusCode;
use serde_json::{Value, json};

use crate::{
    api::{Server, eventually},
    ctl::{CONFIG, Ctl},
    mesh::Mesh,
};

const PERMISSIONS: &str = "/meshes/default/meshtrafficpermissions";
/// The route puts this on its replies, which shows the moment that it takes effect.
const ROUTE_HEADER: &str = "x-route";
const ALL_TO_V2: &str = "all-to-v2.json";
const SAMPLE: usize = 200;
const STEADY_CALLS: usize = 10;

const PICTURE: &str = "
                    global
          .-----------'-----------.
        east                     west
   web -> egress  == mTLS ==>  ingress -> api-v1, api-v2
   SotW   delta                SotW       delta
";

#[derive(Debug)]
struct Reply {
    status: StatusCode,
    routed: bool,
    body: String,
}

pub async fn tell(mesh: &Mesh) -> Result<()> {
    let global = &mesh.global;
    let reach = async || {
        let replies = sample(mesh, STEADY_CALLS).await?;
        ensure!(replies.keys().all(|who| who.starts_with("api-")), "the replies were {replies:?}");
        // Calls share a connection through the ingress, so they cannot show that east knows of both versions.
        let [(_, east), _] = &mesh.zones;
        let ingresses = east.request("/zoneingresses").send().await?.text().await?;
        ensure!(ingresses.contains("\"v1\"") && ingresses.contains("\"v2\""), "east knows of one version only");
        Ok(())
    };
    eventually("web to reach api", Duration::from_millis(50), reach).await?;
    println!("{PICTURE}\nweb calls api in the other zone: 200 OK, as a permission allows everything.");

    println!("\n1. Delete that permission on global.");
    let path = allow_all_path();
    let write = global.delete(&path);
    measure(mesh, "denied: 403 Forbidden", write, |reply| reply.status == StatusCode::FORBIDDEN).await?;

    println!("\n2. Write a MeshTrafficPermission on global that lets web call api.");
    let to_api = json!({"kind": "MeshService", "name": "api"});
    let from_web = json!({"kind": "MeshSubset", "tags": {"kuma.io/service": "web"}});
    let (path, policy) = (format!("{PERMISSIONS}/web-to-api"), permission("web-to-api", &to_api, &from_web));
    measure(mesh, "allowed: 200 OK", global.put(&path, &policy), |reply| reply.status.is_success()).await?;

    println!("\n3. Write a MeshHTTPRoute on global that sends 90% to v1 and 10% to v2.");
    let policy = route(90, 10);
    let write = global.put("/meshes/default/meshhttproutes/canary", &policy);
    measure(mesh, "split", write, |reply| reply.status.is_success() && reply.routed).await?;
    show_calls(mesh).await
}

async fn show_calls(mesh: &Mesh) -> Result<()> {
    let counts: Vec<_> = sample(mesh, SAMPLE).await?.iter().map(|(who, count)| format!("{count} {who}")).collect();
    println!("   The next {SAMPLE} calls: {}.", counts.join(", "));
    Ok(())
}

pub async fn allow_all(global: &Server) -> Result<()> {
    let everyone = json!({"kind": "Mesh"});
    global.put(&allow_all_path(), &permission("allow-all", &everyone, &everyone)).await
}

/// The same mesh, changed as an operator would: look first, wait until it is live, and take it back.
pub async fn change_safely(mesh: &Mesh, ctl: &Ctl) -> Result<()> {
    fs::write(ctl.directory.join(ALL_TO_V2), format!("{:#}\n", route(0, 100)))?;
    println!("\n4. See what sending everything to v2 would do.");
    // As diff(1) does, it exits with 1 for a difference.
    ctl.show(&["diff", "-f", ALL_TO_V2], 1).await?;

    println!("\n5. Apply that, and wait until every proxy that it concerns has it.");
    ctl.show(&["apply", "-f", ALL_TO_V2, "--wait"], 0).await?;
    show_calls(mesh).await?;

    println!("\n6. Take it back.");
    ctl.show(&["rollback", "meshhttproute", "canary", "--wait"], 0).await?;
    show_calls(mesh).await
}

pub fn suggest(mesh: &Mesh, ctl: &Ctl) {
    let (directory, program, url) = (ctl.directory.display(), &ctl.program, &mesh.web_to_api.url);
    println!(
        "
The mesh is running, and Ctrl-C removes it. In another terminal, try:

  alias ursactl='{} --config-file {directory}/{CONFIG}'
  curl {url}    # calls api as web does
  ursactl inspect dataplanes
  ursactl apply -f {directory}/{ALL_TO_V2} --stages east,west --wait
  ursactl history
  ursactl delete meshtrafficpermission web-to-api

The web UI is at {}/gui
Each process has a log in {directory}.",
        program.display(),
        mesh.global.url
    );
}

/// The time runs from just before the write is sent to the end of the first call that shows its effect.
async fn measure(
    mesh: &Mesh,
    effect: &str,
    write: impl Future<Output = Result<()>>,
    shows: impl Fn(&Reply) -> bool,
) -> Result<()> {
    let check = async || {
        let reply = call(mesh).await?;
        ensure!(shows(&reply), "the last reply was {} {}", reply.status, reply.body);
        Ok(())
    };
    let started = Instant::now();
    write.await?;
    eventually(effect, Duration::from_millis(1), check).await?;
    println!("   {effect}, {} ms after the write.", started.elapsed().as_millis());
    // The next step must start from a mesh in which this one holds everywhere.
    let steady = async || {
        for _ in 0..STEADY_CALLS {
            check().await?;
        }
        Ok(())
    };
    eventually(effect, Duration::from_millis(10), steady).await
}

/// How often each app answered, or each failure came.
async fn sample(mesh: &Mesh, calls: usize) -> Result<BTreeMap<String, usize>> {
    let mut counts = BTreeMap::new();
    for _ in 0..calls {
        let reply = call(mesh).await?;
        *counts.entry(if reply.status.is_success() { reply.body } else { reply.status.to_string() }).or_default() += 1;
    }
    Ok(counts)
}

async fn call(mesh: &Mesh) -> Result<Reply> {
    let response = mesh.web_to_api.request("/").send().await?;
    let (status, routed) = (response.status(), response.headers().contains_key(ROUTE_HEADER));
    Ok(Reply { status, routed, body: response.text().await?.trim().to_owned() })
}

fn allow_all_path() -> String {
    format!("{PERMISSIONS}/allow-all")
}

fn permission(name: &str, target: &Value, caller: &Value) -> Value {
    let spec = json!({"targetRef": target, "from": [{"targetRef": caller, "default": {"action": "Allow"}}]});
    json!({"type": "MeshTrafficPermission", "mesh": "default", "name": name, "spec": spec})
}

fn route(v1: u32, v2: u32) -> Value {
    let backend = |(version, weight)| json!({"kind": "MeshServiceSubset", "name": "api", "tags": {"version": version}, "weight": weight});
    let mark = json!({"type": "ResponseHeaderModifier", "responseHeaderModifier": {"set": [{"name": ROUTE_HEADER, "value": "canary"}]}});
    let rule = json!({
        "matches": [{"path": {"type": "PathPrefix", "value": "/"}}],
        "default": {"filters": [mark], "backendRefs": ([("v1", v1), ("v2", v2)].map(backend))},
    });
    let spec = json!({"to": [{"targetRef": {"kind": "MeshService", "name": "api"}, "rules": [rule]}]});
    json!({"type": "MeshHTTPRoute", "mesh": "default", "name": "canary", "spec": spec})
}
