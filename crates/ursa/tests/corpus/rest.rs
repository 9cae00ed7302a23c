//! Kuma's request scripts, against the REST API over a seeded store.

use std::{collections::BTreeSet, net::SocketAddr, sync::Arc};

use axum::{Router, body::Body, extract::ConnectInfo, http::Request};
use serde_json::{Value, json};
use tower::ServiceExt;
use ursa_model::{Mesh, Resource, label};
use ursa_store::{Commit, Store};

use crate::{Tally, compare, files, goldens::items};

const ADDRESS: &str = "localhost:5681";
const GLOBAL: [(&str, &str); 1] = [("URSA_MODE", "global")];

async fn start(settings: &[(&str, &str)], resources: &[Arc<Resource>]) -> Router {
    let store = Store::memory(ursa::registry()).await.unwrap();
    store.commit(resources.iter().map(|each| (**each).clone()).fold(&mut Commit::new(), Commit::put)).await.unwrap();
    let variables = settings.iter().map(|&(name, value)| (name.into(), value.into())).collect();
    ursa::rest_api(&variables, store).await.unwrap()
}

async fn ask(api: &Router, method: &str, path: &str, body: String) -> (u16, Value) {
    let peer = ConnectInfo(SocketAddr::from(([127, 0, 0, 1], 9)));
    let request = Request::builder().method(method).uri(path).header("host", ADDRESS).extension(peer);
    let (head, body) = api.clone().oneshot(request.body(Body::from(body)).unwrap()).await.unwrap().into_parts();
    (head.status.as_u16(), serde_json::from_slice(&axum::body::to_bytes(body, usize::MAX).await.unwrap()).unwrap())
}

/// Sentences are our own. So an error must blame at least the fields that Kuma's does, and a warning only be there.
fn compare_answers(ours: (u16, Value), kumas: (u16, Value)) -> Result<(), String> {
    let blamed = |body: &Value| -> BTreeSet<String> {
        let fields =
            items(&body["invalid_parameters"]).filter_map(|each| each["field"].as_str()).filter(|it| !it.is_empty());
        fields.map(|field| field.trim_start_matches("/meshes/{mesh}/dataplanes.").to_owned()).collect()
    };
    match blamed(&kumas.1).difference(&blamed(&ours.1)).next() {
        Some(field) => Err(format!("{field} is not blamed: {}", ours.1)),
        None => compare(&essence(ours), &essence(kumas)),
    }
}

fn essence((status, mut body): (u16, Value)) -> Value {
    fn drop_times(value: &mut Value) {
        if let Value::Object(fields) = value {
            fields.retain(|name, _| name != "creationTime" && name != "modificationTime");
            fields.values_mut().for_each(drop_times);
        }
        value.as_array_mut().into_iter().flatten().for_each(drop_times);
    }
    if status >= 400 {
        return json!({"status": status, "type": body["type"]});
    }
    drop_times(&mut body);
    // Some of Kuma's lists leave out a missing `next`, or write no items as null.
    if body.get("total").is_some() {
        body["next"] = body["next"].take();
        body["items"] = items(&body["items"]).cloned().collect();
    }
    if let Some(warnings) = body.get_mut("warnings") {
        *warnings = true.into();
    }
    json!({"status": status, "body": body})
}

async fn replay(script: &str, zone: Option<&str>) -> Result<(), String> {
    let input = format!("{script}.input.yaml");
    let settings = zone.map_or(GLOBAL, |zone| [("URSA_MULTIZONE_ZONE_NAME", zone)]);
    let api = start(&settings, &files::resources(&input)).await;
    let text = files::text(&input).unwrap();
    let steps: Vec<Vec<&str>> =
        text.lines().filter(|line| line.starts_with("#/")).map(|line| line[1..].split(' ').collect()).collect();
    assert!(!steps.is_empty(), "{input} has no steps");
    let mut differences = Vec::new();
    for (index, step) in steps.iter().enumerate() {
        let stem = if steps.len() > 1 { format!("{script}_{index:02}") } else { script.to_owned() };
        let method = step.iter().find_map(|word| word.strip_prefix("method=")).unwrap_or("GET");
        let ours = ask(&api, method, step[0], files::text(&format!("{stem}.request.json")).unwrap_or_default()).await;
        let golden = files::text(&format!("{stem}.golden.json")).unwrap().replace("{{address}}", ADDRESS);
        let kumas = (step[1].parse().unwrap(), serde_json::from_str(&golden).unwrap());
        let detail = ours.1["detail"].to_string();
        let outcome = compare_answers(ours, kumas);
        differences.extend(outcome.err().map(|difference| format!("step {index} {difference}\n  detail: {detail}")));
    }
    if differences.is_empty() { Ok(()) } else { Err(differences.join("\n")) }
}

async fn replay_all(folder: &'static str, expected: usize) {
    let mut tally = Tally::new(folder);
    for line in files::text("rest/replay.jsonl").unwrap().lines() {
        let entry: Value = serde_json::from_str(line).unwrap();
        let script = format!("rest/{}", entry["script"].as_str().unwrap().trim_end_matches(".input.yaml"));
        if let Some(case) = script.strip_prefix(&format!("{folder}/")) {
            tally.record(case, replay(&script, entry["zone"].as_str()).await);
        }
    }
    tally.finish(expected);
}

#[tokio::test]
async fn resources_are_read_and_written_as_in_kuma() {
    replay_all("rest/crud", 42).await;
}

#[tokio::test]
async fn inspection_answers_as_in_kuma() {
    replay_all("rest/inspect", 104).await;
}

/// The cases for a Kubernetes zone go through its webhook, not this API.
#[tokio::test]
async fn labels_are_judged_as_in_kuma() {
    let mut tally = Tally::new("rest/multizone-labels");
    let mesh = Resource::new("", "multizone-label-validation", Mesh::default());
    let federated =
        [("URSA_MULTIZONE_ZONE_NAME", "kuma-4"), ("URSA_MULTIZONE_ZONE_GLOBAL_ADDRESS", "grpc://127.0.0.1:9")];
    let global = start(&GLOBAL, &[mesh.clone().into()]).await;
    let zone = start(&federated, &[mesh.with_labels([(label::ORIGIN, label::ORIGIN_GLOBAL)]).into()]).await;
    for case in &files::cases(tally.folder, ".input.yaml") {
        let read = |part| files::text(&format!("{}/{case}.{part}.yaml", tally.folder)).unwrap();
        let input: Value =
            serde_saphyr::from_str(&read("input").replace("{{ .KumaNamespace }}", "kuma-system")).unwrap();
        if case.starts_with("zone-k8s.") {
            tally.record(case, crate::admission::judge_labels(&input, &read("golden")).await);
            continue;
        }
        let [kind, mesh, name] = ["type", "mesh", "name"].map(|field| input[field].as_str().unwrap());
        let path = format!("/meshes/{mesh}/{}/{name}", ursa::registry().by_name(kind).unwrap().plural);
        let ours =
            ask(if case.starts_with("global.") { &global } else { &zone }, "PUT", &path, input.to_string()).await;
        let golden = read("golden");
        let (status_line, body) = golden.split_once('\n').unwrap();
        let kumas = (status_line.split(' ').nth(1).unwrap().parse().unwrap(), serde_json::from_str(body).unwrap());
        tally.record(case, compare_answers(ours, kumas));
    }
    tally.finish(110);
}
