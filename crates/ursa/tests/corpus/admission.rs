//! Kuma's verdicts on what `kubectl` writes, against the validating webhook.

use std::sync::Arc;

use axum::{body::Body, http::Request};
use serde_json::{Value, json};
use tower::ServiceExt;
use ursa_model::{Mesh, Resource, Str};
use ursa_store::Store;

use crate::{Tally, compare, files};

const FOLDER: &str = "kubernetes/admission";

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

/// An input's first line is `# user=…,operation=…,namespace=…`.
fn review(input: &str) -> Value {
    let (text, object) = (files::text(input).unwrap(), files::document(input));
    let given =
        |name| text.lines().next()?.trim_start_matches(['#', ' ']).split(',').find_map(|pair| pair.strip_prefix(name));
    let user = match given("user=").unwrap() {
        "cp-user" => "system:serviceaccount:kuma-system:kuma-control-plane",
        "gc-user" => "system:serviceaccount:kube-system:generic-garbage-collector",
        other => other,
    };
    let operation = given("operation=").unwrap();
    let request = json!({
        "uid": "12345", "name": object["metadata"]["name"], "namespace": given("namespace="), "operation": operation,
        "kind": {"group": "kuma.io", "version": "v1alpha1", "kind": object["kind"]},
        "resource": {"group": "kuma.io", "version": "v1alpha1", "resource": ""},
        "userInfo": {"username": user},
        (if operation == "DELETE" { "oldObject" } else { "object" }): object,
    });
    json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request})
}

#[tokio::test]
async fn objects_get_kumas_verdicts() {
    let mut tally = Tally::new(FOLDER);
    for (role, global) in [("federated", "grpc://localhost:1"), ("non-federated", "")] {
        let store = Store::memory(ursa::registry()).await.unwrap();
        for mesh in ["default", "demo"] {
            store.put(Resource::new("", mesh, Mesh::default())).await.unwrap();
        }
        let settings = [("URSA_MULTIZONE_ZONE_NAME", "zone-1"), ("URSA_MULTIZONE_ZONE_GLOBAL_ADDRESS", global)];
        let variables = settings.map(|(name, value)| (name.into(), value.into())).into();
        let webhooks = ursa::webhooks(&variables, store, Arc::new(NoCluster)).unwrap();
        for case in files::cases(FOLDER, ".input.yaml") {
            let body = Body::from(review(&format!("{FOLDER}/{case}.input.yaml")).to_string());
            let reply = webhooks
                .clone()
                .oneshot(Request::post("/validate-kuma-io-v1alpha1").body(body).unwrap())
                .await
                .unwrap();
            let reply: Value =
                serde_json::from_slice(&axum::body::to_bytes(reply.into_body(), usize::MAX).await.unwrap()).unwrap();
            let golden = files::document(&format!("{FOLDER}/{case}.{role}.golden.yaml"));
            let outcome = compare(&reply["response"]["allowed"], &golden["allowed"]);
            tally.record(&format!("{case}.{role}"), outcome.map_err(|text| format!("{text}\n{reply}")));
        }
    }
    tally.finish(68);
}
