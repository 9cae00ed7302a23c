//! `kumactl`'s inputs and outputs, with the real `ursactl`.

use std::{
    collections::{BTreeMap, BTreeSet},
    net::SocketAddr,
    sync::{Arc, Mutex},
};

use axum::{
    Json, Router,
    http::{Method, StatusCode, Uri},
};
use serde_json::{Value, json};
use tokio::{net::TcpListener, process::Command};
use ursa_store::{Commit, Store};

use crate::{Tally, compare, files};

/// `kumactl`'s headings that are shorter here.
const RENAMED: [(&str, &str); 8] = [
    ("TOTAL UPDATES", "UPDATES"),
    ("TOTAL ERRORS", "ERRORS"),
    ("CERT REGENERATIONS", "CERTS"),
    ("KUMA-DP VERSION", "DP VERSION"),
    ("ENVOY VERSION", "ENVOY"),
    ("ZONE-CP VERSION", "VERSION"),
    ("BACKEND", "STORE"),
    ("Name", "NAME"),
];
/// Columns that depend on the clock.
const TIMES: [&str; 5] = ["AGE", "LAST CONNECTED AGO", "LAST UPDATED AGO", "CERT REGENERATED AGO", "CERT EXPIRATION"];

async fn serve(router: Router) -> SocketAddr {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    tokio::spawn(axum::serve(listener, router.into_make_service_with_connect_info::<SocketAddr>()).into_future());
    address
}

async fn zone_with(file: &str) -> SocketAddr {
    let store = Store::memory(ursa::registry()).await.unwrap();
    let mesh = ursa_model::Resource::new("", "default", ursa_model::Mesh::default());
    let resources: Vec<_> = files::resources(file).iter().map(|it| (**it).clone()).collect();
    let needs_mesh = resources.iter().any(|it| !it.key.mesh.is_empty());
    let all = resources.into_iter().chain(needs_mesh.then_some(mesh));
    store.commit(all.fold(&mut Commit::new(), Commit::put)).await.unwrap();
    serve(ursa::rest_api(&BTreeMap::new(), store).await.unwrap()).await
}

/// What it prints, or what it complains of.
async fn ursactl(server: SocketAddr, arguments: &str) -> Result<String, String> {
    let home = tempfile::tempdir().unwrap();
    let run = async |arguments: &str| {
        let mut command = Command::new(env!("CARGO_BIN_EXE_ursactl"));
        let command = command.env_clear().env("HOME", home.path()).current_dir(files::path("cli"));
        let output = command.args(arguments.split_whitespace()).output().await.unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        if output.status.success() { Ok(text(output.stdout)) } else { Err(text(output.stderr)) }
    };
    run(&format!("config control-planes add --name test --skip-check --address http://{server}")).await.unwrap();
    run(arguments).await
}

/// Without the times, which Kuma's tests leave at zero, and with lists of resources in one order.
fn timeless(mut value: Value) -> Value {
    if let Some(fields) = value.as_object_mut() {
        fields.retain(|name, field| !name.ends_with("tionTime") && !field.is_null());
    }
    if let Some(items) = value.get_mut("items").and_then(Value::as_array_mut) {
        items.sort_by_key(|item| item["name"].to_string());
        items.iter_mut().for_each(|item| *item = timeless(item.take()));
    }
    value
}

/// The rows of a table, each by its headings.
fn rows(table: &str) -> Vec<BTreeMap<String, String>> {
    let mut lines = table.lines().take_while(|line| !line.is_empty());
    let header = lines.next().unwrap_or_default();
    let is_start = |at: &usize| *at == 0 || header[..*at].ends_with("  ") && !header[*at..].starts_with(' ');
    let starts: Vec<usize> = (0..header.len()).filter(is_start).chain([usize::MAX]).collect();
    let cell = |line: &str, span: &[usize]| line[span[0].min(line.len())..span[1].min(line.len())].trim().to_owned();
    lines.map(|line| starts.windows(2).map(|span| (cell(header, span), cell(line, span))).collect()).collect()
}

/// Each of Kuma's columns must be here with the same cells, or be named in the manual as one that is not.
fn compare_tables(ours: &str, kumas: &str) -> Result<(), String> {
    let (ours, kumas) = (rows(ours), rows(kumas));
    let own =
        |heading: &str| RENAMED.iter().find(|it| it.0 == heading).map_or(heading.to_uppercase(), |it| it.1.into());
    let find = |row: &BTreeMap<String, String>, heading: &str| {
        row.get(heading)
            .or_else(|| row.get(&own(heading)))
            .map(|cell| if cell == "-" { String::new() } else { cell.clone() })
    };
    let headings = kumas[0].keys().filter(|heading| !TIMES.contains(&heading.as_str()));
    let (shared, missing): (Vec<_>, Vec<_>) =
        headings.partition(|it| ours.first().is_some_and(|row| find(row, it).is_some()));
    let manual = include_str!("../../../../docs/differences.md");
    assert!(missing.iter().all(|heading| manual.contains(heading.as_str())), "docs/differences.md lacks {missing:?}");
    let cells = |table: &[BTreeMap<_, _>]| -> BTreeSet<Vec<_>> {
        table.iter().map(|row| shared.iter().map(|heading| find(row, heading)).collect()).collect()
    };
    compare(&json!(cells(&ours)), &json!(cells(&kumas)))
}

/// Runs `command` for the format of the golden file `case`.
async fn compare_output(server: SocketAddr, command: &str, case: &str) -> Result<(), String> {
    let (file, format) = (format!("cli/{case}"), case.rsplit('.').next().unwrap());
    let page = if case.contains("pagination") { "--size 1" } else { "" };
    let printed = ursactl(server, &format!("{command} {page} -o {}", format.replace("txt", "wide"))).await?;
    match format {
        "txt" => compare_tables(&printed, &files::text(&file).unwrap()),
        _ => compare(&timeless(serde_saphyr::from_str(&printed).unwrap()), &timeless(files::document(&file))),
    }
}

/// The golden files of one folder, each with the word of the command that it is for.
fn goldens(folder: &str, verb: &str) -> Vec<(String, String)> {
    let names = files::cases(&format!("cli/{folder}"), "").into_iter().filter(|name| name.contains(".golden."));
    names
        .map(|name| (name[verb.len() + 1..].split('.').next().unwrap().to_owned(), format!("{folder}/{name}")))
        .collect()
}

/// A Kuma that answers every list with `list`.
async fn kuma_with(list: Value) -> SocketAddr {
    let is_of_zones = list["items"][0]["type"] == "ZoneOverview";
    let answer = move |uri: Uri| {
        let body = match uri.path() {
            "/zones/_overview" if !is_of_zones => json!({"total": 0, "items": []}),
            "/" | "/meshes/default/meshtrafficpermissions/tt1" => json!({"name": "tt1"}),
            _ => list.clone(),
        };
        std::future::ready(Json(body))
    };
    serve(Router::new().fallback(answer)).await
}

/// What `ursactl apply` puts in an empty Kuma.
async fn applied(arguments: &str) -> Result<Vec<Value>, String> {
    let stored = Arc::new(Mutex::new(Vec::new()));
    let store = stored.clone();
    let answer = move |method: Method, body: String| {
        let is_put = method == Method::PUT;
        store.lock().unwrap().extend(is_put.then(|| serde_json::from_str::<Value>(&body).unwrap()));
        std::future::ready((if is_put { StatusCode::CREATED } else { StatusCode::NOT_FOUND }, "{}"))
    };
    let printed = ursactl(serve(Router::new().fallback(answer)).await, &format!("apply {arguments}")).await;
    let stored = stored.lock().unwrap().clone();
    assert_eq!(printed.as_ref().map_or(0, |text| text.matches("created").count()), stored.len(), "{printed:?}");
    printed.map(|_| stored)
}

/// Kuma's test strips every `version`.
fn as_written(documents: Vec<Value>) -> Value {
    let plain = |document: Value| {
        let mut document = timeless(document);
        document.as_object_mut().unwrap().remove("kri");
        document.pointer_mut("/networking/inbound/0/tags/version").map(Value::take);
        document
    };
    documents.into_iter().map(plain).collect()
}

#[tokio::test(flavor = "multi_thread")]
async fn ursactl_shows_what_kumactl_does() {
    let mut tally = Tally::new("cli");
    for (plural, case) in goldens("list", "get") {
        let zone = zone_with(&format!("cli/list/get-{plural}.input.yaml")).await;
        tally.record(&case, compare_output(zone, &format!("get {plural}"), &case).await);
    }
    for (kind, case) in goldens("get", "get") {
        let file = format!("cli/get/get-{kind}.golden.yaml");
        let command = format!("get {kind} {}", files::document(&file)["name"].as_str().unwrap());
        tally.record(&case, compare_output(zone_with(&file).await, &command, &case).await);
    }
    for (word, case) in goldens("inspect", "inspect") {
        let plural = match word.as_str() {
            "zone" => "zones",
            "zone-ingress" => "zone-ingresses",
            "zoneegress" => "zoneegresses",
            plural => plural,
        };
        let (command, answer) = match plural {
            "mtp-dp" => ("meshtrafficpermission tt1 --new-api", "server-response"),
            plural => (plural, "golden"),
        };
        let kuma = kuma_with(files::document(&format!("cli/inspect/inspect-{plural}.{answer}.json"))).await;
        tally.record(&case, compare_output(kuma, &format!("inspect {command}"), &case).await);
    }
    for case in files::cases("cli/apply", ".input.yaml") {
        let ours = applied(&format!("-f apply/{case}.input.yaml")).await;
        let kumas = files::documents(&format!("cli/apply/{case}.golden.store.yaml"));
        let outcome = match ours {
            Err(complaint) if kumas.is_empty() && complaint.contains("nothing was applied") => Ok(()),
            ours => ours.and_then(|ours| compare(&as_written(ours), &as_written(kumas))),
        };
        tally.record(&format!("apply/{case}"), outcome);
    }
    let case = "apply/apply-many-dataplane-template";
    let printed =
        ursactl(kuma_with(json!({})).await, &format!("apply -f {case}.yaml -v address=2.2.2.2 --dry-run")).await;
    let (ours, kumas) =
        (serde_saphyr::from_multiple(&printed.unwrap()).unwrap(), files::documents(&format!("cli/{case}.golden.yaml")));
    tally.record(case, compare(&as_written(ours), &as_written(kumas)));
    for (case, variable) in [("template", "address"), ("template-dots", "var.with.dots.in.the.name")] {
        let ours = applied(&format!("-f apply/apply-dataplane-{case}.yaml -v {variable}=2.2.2.2")).await;
        let outcome = ours.and_then(|stored| compare(&stored[0]["networking"]["address"], &json!("2.2.2.2")));
        tally.record(&format!("apply/apply-dataplane-{case}"), outcome);
    }
    for (case, arguments) in [("apply-dir", ""), ("apply-mesh-template", ".yaml -v name=sample -v type=Mesh")] {
        tally.record(&format!("apply/{case}"), applied(&format!("-f apply/{case}{arguments}")).await.map(drop));
    }
    tally.finish(78);
}
