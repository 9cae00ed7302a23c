//! Databases that earlier releases wrote, which this one must open whole.
//!
//! Each folder of `e2e/databases/` has a global and a zone on each backend, with what their API said at the time.

use std::{collections::BTreeMap, fs, path::PathBuf};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use ursa_e2e::{ControlPlane, PostgresServer, Proxy, Relay, Variant, eventually};
use ursa_model::{Kind, ServiceAddress, core_kinds};

use crate::{examples, shop};

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/databases");

/// The kinds that the manual has no example of, and that nothing generates here.
const THE_REST: &str = "
{type: MeshZoneAddress, mesh: default, name: gate, spec: {address: 127.0.0.1, port: 10001}}
";

const ROLLED_OUT: &str = "
type: MeshTimeout
mesh: shop
name: staged
spec: {to: [{targetRef: {kind: Mesh}, default: {idleTimeout: 7s}}]}";

fn kinds() -> impl Iterator<Item = Kind> {
    core_kinds().into_iter().chain(ursa_policies::kinds())
}

/// Every resource that the API lists, by kind, mesh and name. Those that it does not list are counted.
async fn contents(cp: &ControlPlane) -> Result<BTreeMap<String, Value>> {
    let (mut contents, metrics) = (BTreeMap::new(), cp.probe("/metrics").await?);
    for kind in kinds().filter(|kind| !metrics.contains(&format!("kind=\"{kind}\"}} 0.0\n"))) {
        contents.insert(kind.name.to_owned(), true.into());
        if kind.internal {
            continue;
        }
        let mut list = cp.get(&format!("/{}?size=1000", kind.plural)).await?;
        for mut item in list["items"].as_array_mut().context(kind.name)?.drain(..) {
            let name = format!(
                "{kind} {} {}",
                item["mesh"].as_str().unwrap_or("-"),
                item["name"].as_str().context("no name")?
            );
            // A control plane rewrites these as it runs.
            item.as_object_mut().context("no object")?.retain(|field, _| match field.as_str() {
                "status" | "modificationTime" => false,
                _ => !kind.name.ends_with("Insight"),
            });
            contents.insert(name, item);
        }
    }
    Ok(contents)
}

/// A later release may add fields.
fn includes(now: &Value, then: &Value) -> bool {
    match (now, then) {
        (Value::Object(now), Value::Object(then)) => {
            then.iter().all(|(field, then)| now.get(field).is_some_and(|now| includes(now, then)))
        }
        (Value::Array(now), Value::Array(then)) => {
            now.len() == then.len() && now.iter().zip(then).all(|(now, then)| includes(now, then))
        }
        _ => now == then,
    }
}

fn sqlite_file(cp: &mut ControlPlane) -> PathBuf {
    let path = cp.process.home().join("store.db");
    cp.process.set("URSA_STORE_SQLITE_PATH", path.display());
    path
}

fn use_database(cp: &mut ControlPlane, postgres: &PostgresServer, name: &str) {
    postgres.create_database(name).unwrap();
    cp.use_postgres(postgres);
    cp.process.set("URSA_STORE_POSTGRES_DB_NAME", name);
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "`make test-databases` runs it"]
async fn every_database_of_an_earlier_release_opens_whole() {
    let (postgres, no_global) = (PostgresServer::start().unwrap(), Relay::to(&[]).await.unwrap());
    let releases = fs::read_dir(FOLDER).unwrap().map(|entry| entry.unwrap().path()).filter(|path| path.is_dir());
    let files = ["global.db", "global.sql", "zone.db", "zone.sql"];
    let paths = Vec::from_iter(releases.flat_map(|release| files.map(|file| (release.join(file), file))));
    assert!(!paths.is_empty());
    for (index, (path, file)) in paths.into_iter().enumerate() {
        let mut cp =
            if file.starts_with("global") { ControlPlane::global() } else { ControlPlane::lone_zone("east") }.unwrap();
        if file.starts_with("zone") {
            cp.process.set("URSA_MULTIZONE_ZONE_GLOBAL_ADDRESS", format!("grpc://127.0.0.1:{}", no_global.port));
        }
        for age in ["DATAPLANE_CLEANUP_AGE", "ZONE_RESOURCE_CLEANUP_AGE"] {
            cp.process.set(&format!("URSA_RUNTIME_UNIVERSAL_{age}"), "876000h");
        }
        if file.ends_with(".db") {
            fs::copy(&path, sqlite_file(&mut cp)).unwrap();
        } else {
            use_database(&mut cp, &postgres, &format!("old{index}"));
            postgres.sql(&format!("old{index}"), &fs::read_to_string(&path).unwrap()).unwrap();
        }
        cp.migrate().unwrap();
        cp.start().await.unwrap();

        let now = contents(&cp).await.unwrap();
        for line in fs::read_to_string(path.with_added_extension("jsonl")).unwrap().lines() {
            let (name, then): (String, Value) = serde_json::from_str(line).unwrap();
            let found = now.get(&name);
            assert!(
                found.is_some_and(|it| includes(it, &then)),
                "{}: {name} was {then}, and is {found:?}",
                path.display()
            );
        }
        assert!(!cp.process.log().contains("cannot be read"), "{}", cp.process.log());
        cp.apply("{type: GlobalSecret, name: later, data: bmV3}").unwrap();
    }
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "`make record-databases` runs it"]
async fn record() {
    let folder = PathBuf::from(FOLDER).join(env!("CARGO_PKG_VERSION"));
    fs::create_dir_all(&folder).unwrap();
    for extension in ["db", "sql"] {
        let postgres = PostgresServer::start().unwrap();
        let prepare = |mut cp: ControlPlane, role| {
            sqlite_file(&mut cp);
            if extension == "sql" {
                use_database(&mut cp, &postgres, role);
            }
            cp.migrate().map(|()| cp).unwrap()
        };
        let mut global = prepare(ControlPlane::global().unwrap(), "global");
        global.start().await.unwrap();
        let mut zone = prepare(global.zone("east").await.unwrap(), "zone");

        // The manual's examples are for a zone that runs alone, so it joins afterwards, as the manual says to.
        let address = zone.process.env.remove("URSA_MULTIZONE_ZONE_GLOBAL_ADDRESS").unwrap();
        zone.start().await.unwrap();
        examples::apply_all(&zone);
        zone.apply(THE_REST).unwrap();
        global.apply(&format!("{}---\n{}", shop::mesh("1h"), zone.ctl(&["export"], "").unwrap())).unwrap();
        // The export has replaced global's signing key.
        let token = global.token("zone", json!({"zone": "east", "scope": ["cp"]})).await.unwrap();
        zone.process.set("URSA_MULTIZONE_ZONE_GLOBAL_ADDRESS", address).set("URSA_MULTIZONE_ZONE_KDS_TOKEN", token);
        zone.start().await.unwrap();
        let (ingress, egress) =
            (Proxy::ingress(&global, &zone, Variant::Delta), Proxy::egress(&global, &zone, Variant::Delta));
        let (_ingress, _egress, _client) = tokio::join!(ingress, egress, shop::client(&zone, Variant::Delta));

        global.ctl(&["apply", "-f", "-", "--stages=east", "--wait"], ROLLED_OUT).unwrap();
        // This one waits for a zone that never comes, and so keeps its pins.
        global.apply("{type: Zone, name: absent}").unwrap();
        let endless = ["apply", "-f", "-", "--stages=absent,east", "--timeout=876000h"];
        global.ctl(&endless, &ROLLED_OUT.replace("7s", "8s")).unwrap();

        let has_every_kind = async || {
            let both = [contents(&global).await?, contents(&zone).await?];
            // Only Kubernetes' Services give rise to a ServiceAddress.
            let wanted = kinds().filter(|kind| !kind.is::<ServiceAddress>());
            let missing = Vec::from_iter(wanted.filter(|kind| !both.iter().any(|it| it.contains_key(kind.name))));
            ensure!(missing.is_empty(), "nothing makes {missing:?}; add it to THE_REST");
            Ok(())
        };
        eventually(has_every_kind).await.unwrap();

        for (mut cp, role) in [(zone, "zone"), (global, "global")] {
            // What a restart leaves, so that nothing is still on its way.
            assert!(cp.process.terminate().await.unwrap().success());
            cp.process.set("URSA_DP_SERVER_PORT", ursa_e2e::free_port().unwrap());
            cp.start().await.unwrap();
            let lines =
                contents(&cp).await.unwrap().into_iter().map(|entry| serde_json::to_string(&entry).unwrap() + "\n");
            let path = folder.join(format!("{role}.{extension}"));
            fs::write(path.with_added_extension("jsonl"), String::from_iter(lines)).unwrap();
            assert!(cp.process.terminate().await.unwrap().success());
            if extension == "db" {
                fs::copy(sqlite_file(&mut cp), path).unwrap();
            } else {
                // Only the psql that came with this pg_dump is sure to know its own commands.
                let dump = postgres.back_up(role).unwrap();
                let is_portable = |line: &&str| !line.starts_with("\\restrict") && !line.starts_with("\\unrestrict");
                fs::write(path, String::from_iter(dump.split_inclusive('\n').filter(is_portable))).unwrap();
            }
        }
    }
}
