//! Kuma's verdicts on what `kubectl` writes, against the validating webhook.

use std::sync::Arc;

use axum::{Router, body::Body, http::Request};
use serde_json::{Value, json};
use tower::ServiceExt;
use ursa_model::{Mesh, Resource, Str};
use ursa_store::Store;

use crate::{Tally, compare, files};

const FOLDER: &str = "kubernetes/admission";
const GLOBAL: &str = "grpc://localhost:1";

struct NoCluster;

#[async_trait::async_trait]
impl ursa_k8s::admission::Cluster for NoCluster {
    async fn mesh_of(&self, _: &str) -> Option<Str> {
        None
    }

    async fn mesh_uid(&self, _: &str) -> Option<String> {
        None
    }
}

fn review(object: &Value, user: &str, operation: &str, namespace: Option<&str>) -> Value {
    let request = json!({
        "uid": "12345", "name": object["metadata"]["name"], "namespace": namespace, "operation": operation,
        "kind": {"group": "kuma.io", "version": "v1alpha1", "kind": object["kind"]},
        "resource": {"group": "kuma.io", "version": "v1alpha1", "resource": ""},
        "userInfo": {"username": user},
        (if operation == "DELETE" { "oldObject" } else { "object" }): object,
    });
    json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request})
}

/// An input's first line is `# user=…,operation=…,namespace=…`.
fn review_of(input: &str) -> Value {
    let text = files::text(input).unwrap();
    let given =
        |name| text.lines().next()?.trim_start_matches(['#', ' ']).split(',').find_map(|pair| pair.strip_prefix(name));
    let user = match given("user=").unwrap() {
        "cp-user" => "system:serviceaccount:kuma-system:kuma-control-plane",
        "gc-user" => "system:serviceaccount:kube-system:generic-garbage-collector",
        other => other,
    };
    review(&files::document(input), user, given("operation=").unwrap(), given("namespace="))
}

async fn webhooks(zone: &str, global: &str, meshes: &[&str]) -> Router {
    let store = Store::memory(ursa::registry()).await.unwrap();
    for mesh in meshes {
        store.put(Resource::new("", *mesh, Mesh::default())).await.unwrap();
    }
    let settings = [("URSA_MULTIZONE_ZONE_NAME", zone), ("URSA_MULTIZONE_ZONE_GLOBAL_ADDRESS", global)];
    let variables = settings.map(|(name, value)| (name.into(), value.into())).into();
    ursa::webhooks(&variables, store, Arc::new(NoCluster)).unwrap()
}

async fn has_verdict(webhooks: &Router, review: Value, allowed: &Value) -> Result<(), String> {
    let request = Request::post("/validate-kuma-io-v1alpha1").body(Body::from(review.to_string())).unwrap();
    let body = webhooks.clone().oneshot(request).await.unwrap().into_body();
    let reply: Value = serde_json::from_slice(&axum::body::to_bytes(body, usize::MAX).await.unwrap()).unwrap();
    compare(&reply["response"]["allowed"], allowed).map_err(|text| format!("{text}\n{reply}"))
}

#[tokio::test]
async fn objects_get_kumas_verdicts() {
    let mut tally = Tally::new(FOLDER);
    for (role, global) in [("federated", GLOBAL), ("non-federated", "")] {
        let webhooks = webhooks("zone-1", global, &["default", "demo"]).await;
        for case in files::cases(FOLDER, ".input.yaml") {
            let review = review_of(&format!("{FOLDER}/{case}.input.yaml"));
            let golden = files::document(&format!("{FOLDER}/{case}.{role}.golden.yaml"));
            tally.record(&format!("{case}.{role}"), has_verdict(&webhooks, review, &golden["allowed"]).await);
        }
    }
    tally.finish(68);
}

/// A case of labels that is for a Kubernetes zone. `golden` is what `kubectl` printed.
pub async fn judge_labels(object: &Value, golden: &str) -> Result<(), String> {
    let webhooks = webhooks("kuma-1", GLOBAL, &["multizone-label-validation"]).await;
    let review = review(object, "admin", "CREATE", object["metadata"]["namespace"].as_str());
    has_verdict(&webhooks, review, &golden.trim_end().ends_with(" created").into()).await
}
