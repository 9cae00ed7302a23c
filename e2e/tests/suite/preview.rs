//! `diff`, `explain`, `analyze` and `validate` across zones, through a replica of global that holds no zone's stream.

use anyhow::Result;
use serde_json::json;
use ursa_e2e::{ControlPlane, PostgresServer, eventually, free_port};

const MESH: &str = "
type: Mesh
name: shop
mtls: {enabledBackend: ca, backends: [{name: ca, type: builtin}]}
skipCreatingInitialPolicies: ['*']
---
{type: MeshTrafficPermission, mesh: shop, name: open, spec: {from: [{targetRef: {kind: Mesh}, default: {action: Allow}}]}}";

const BAN: &str = "
type: MeshTrafficPermission
mesh: shop
name: ban
spec: {from: [{targetRef: {kind: MeshSubset, tags: {kuma.io/service: web}}, default: {action: Deny}}]}";

const WEB: &str = "
type: Dataplane
mesh: shop
name: web-1
networking:
  address: 127.0.0.2
  inbound: [{port: 80, tags: {kuma.io/service: web}}]
  outbound: [{port: 81, tags: {kuma.io/service: db}}]";

const DB: &str = "
{type: Dataplane, mesh: shop, name: db-1, networking: {address: 127.0.0.3, inbound: [{port: 80, tags: {kuma.io/service: db}}]}}
---
{type: ZoneIngress, name: in, networking: {address: 127.0.0.1, port: PORT, advertisedAddress: 127.0.0.1, advertisedPort: PORT}}";

#[tokio::test]
async fn a_call_into_another_zone_is_previewed_and_explained_from_anywhere() -> Result<()> {
    let (database, mut first) = (PostgresServer::start()?, ControlPlane::global()?);
    first.use_postgres(&database);
    first.migrate()?;
    first.start().await?;
    first.apply(MESH)?;
    let (mut global, mut east, mut west) = (first.replica()?, first.zone("east").await?, first.zone("west").await?);
    tokio::try_join!(global.start(), east.start(), west.start())?;
    east.apply(WEB)?;
    west.apply(&DB.replace("PORT", &free_port()?.to_string()))?;

    let explain = "explain -m shop --from web-1 --to db";
    for plane in [&global, &east] {
        eventually(async || plane.says(explain, "", 0, "db-1 (zone west): allowed by MeshTrafficPermission open"))
            .await?;
    }
    global.says("analyze -m shop", "", 0, "0 findings")?;
    global.says("analyze -m default", "", 0, "0 findings")?;
    global.says("diff -f -", MESH, 0, "")?;
    global.says("diff -f -", &BAN.replace("Deny", "Forbid"), 2, "action")?;
    global.says("validate -f -", &BAN.replace("Deny", "Forbid"), 1, "<stdin>:5: spec.from[0].default.action")?;
    global.says("validate -f -", BAN, 0, "1 resource, no faults")?;
    global.says("validate -f missing.yaml", "", 2, "cannot read")?;

    let preview = global.says_json("diff -f -", BAN, 1, "")?;
    let (from, to) = (json!([{"zone": "east", "name": "web"}]), json!([{"zone": "west", "name": "db"}]));
    assert_eq!((&preview["calls"][0]["from"], &preview["calls"][0]["to"]), (&from, &to), "{preview}");
    assert_eq!(preview["groups"][0]["proxies"].as_array().map(Vec::len), Some(2), "{preview}");
    global.says("get meshtrafficpermission ban -m shop", "", 1, "does not exist")?;

    // Only the west knows of this one.
    let local = format!("{BAN}\nlabels: {{kuma.io/origin: zone}}");
    west.says("diff -f -", &local, 1, "in zone west: db-1")?;
    west.apply(&local)?;
    for plane in [&global, &east] {
        plane.says(explain, "", 1, "denied by MeshTrafficPermission ban of zone west")?;
    }
    global.apply(&BAN.replace("name: ban", "name: too-late"))?;
    global.says("analyze -m shop", "", 1, "too-late: wherever it applies, it gives way to")?;

    drop(west);
    eventually(async || global.says("diff -f -", BAN, 1, "Not previewed: zone west is offline")).await?;
    east.says(explain, "", 5, "zone west is offline").map(drop)
}
