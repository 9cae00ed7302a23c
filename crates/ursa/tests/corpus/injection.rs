//! Kuma's injected pods, against the injector's webhook, with the sidecar native and not.

use std::{collections::BTreeMap, fs, sync::Arc};

use axum::{body::Body, http::Request};
use k8s_openapi::{api::core::v1::Pod, apimachinery::pkg::apis::meta::v1::ObjectMeta};
use serde_json::{Value, json};
use tower::ServiceExt;
use ursa_model::{Blob, Mesh, Resource};
use ursa_store::Store;

use crate::{Tally, compare, files};

const FOLDER: &str = "kubernetes/injection";

fn document(name: &Value) -> Value {
    files::document(&format!("{FOLDER}/{}", name.as_str().unwrap()))
}

struct Cluster {
    namespace: Value,
}

#[async_trait::async_trait]
impl ursa_k8s::inject::webhook::Lookup for Cluster {
    async fn namespace(&self, _: &str) -> Result<ObjectMeta, String> {
        Ok(serde_json::from_value(self.namespace["metadata"].clone()).unwrap())
    }

    async fn patch(&self, _: &str, name: &str) -> Result<Option<Value>, String> {
        let patch = document(&json!("container-patch.yaml"));
        Ok((patch["metadata"]["name"] == name).then(|| patch["spec"].clone()))
    }
}

/// The pod as it would be stored, or why it is refused.
async fn admitted(case: &Value, native: bool) -> Result<Value, String> {
    // Kuma's tests start from zeroes, not from its defaults.
    let unset = json!({"initialDelaySeconds": 0, "timeoutSeconds": 0, "periodSeconds": 0, "failureThreshold": 0});
    let mut injector = json!({
        "caCertFile": files::path(&format!("{FOLDER}/ca-cert.txt")), "otelPipeEnabled": false,
        "builtinDNS": {"enabled": false}, "sidecarContainer": {"startupProbe": unset},
    });
    json_patch::merge(&mut injector, &document(&case["config"]));
    let settings =
        json!({"runtime": {"kubernetes": {"injector": injector}}, "experimental": {"sidecarContainers": native}});
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, settings.to_string()).unwrap();

    let store = Store::memory(ursa::registry()).await.unwrap();
    store.put(Resource::new("", case["mesh"]["metadata"]["name"].as_str().unwrap(), Mesh::default())).await.unwrap();
    let router =
        ursa::injector(file.path(), store, Arc::new(Cluster { namespace: case["namespace"].clone() })).unwrap();

    let mut pod = document(&case["pod"]);
    let request = json!({
        "uid": "12345", "namespace": "default", "operation": "CREATE", "userInfo": {}, "object": pod,
        "kind": {"group": "", "version": "v1", "kind": "Pod"},
        "resource": {"group": "", "version": "v1", "resource": "pods"},
    });
    let review = json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request});
    let reply = router.oneshot(Request::post("/inject-sidecar").body(Body::from(review.to_string())).unwrap()).await;
    let reply = axum::body::to_bytes(reply.unwrap().into_body(), usize::MAX).await.unwrap();
    let response = &serde_json::from_slice::<Value>(&reply).unwrap()["response"];
    if response["allowed"] != true {
        return Err(response["status"]["message"].to_string());
    }
    if let Some(patch) = response["patch"].as_str() {
        let patch: json_patch::Patch = serde_json::from_slice(&Blob::from_base64(patch).unwrap()).unwrap();
        json_patch::patch(&mut pod, &patch).unwrap();
    }
    Ok(pod)
}

/// Without what is empty, and with variables by name, since neither means anything to Kubernetes.
fn plain(pod: Value) -> Value {
    fn prune(node: &mut Value) {
        match node {
            Value::Array(items) => items.iter_mut().for_each(prune),
            Value::Object(fields) => {
                fields.values_mut().for_each(prune);
                fields.retain(|_, field| *field != json!({}));
                if let Some(Value::Array(variables)) = fields.get_mut("env") {
                    variables.sort_by_key(|variable| variable["name"].to_string());
                }
            }
            _ => {}
        }
    }
    let mut pod = json!(serde_json::from_value::<Pod>(pod).unwrap());
    prune(&mut pod);
    pod
}

/// Kuma's pod, with the differences that `docs/differences.md` gives for every pod.
fn as_ursa_writes(mut pod: Value, input: &Value) -> Value {
    let annotations = pod["metadata"]["annotations"].as_object_mut().unwrap();
    annotations.retain(|name, _| !name.starts_with("kuma.io/virtual-probes"));
    annotations.extend(
        input["metadata"]["annotations"]
            .as_object()
            .cloned()
            .unwrap_or_default()
            .into_iter()
            .filter(|(name, _)| name.starts_with("kuma.io/virtual-probes")),
    );
    let mut volumes = Vec::new();
    for list in ["initContainers", "containers"] {
        for container in pod["spec"][list].as_array_mut().into_iter().flatten() {
            match container["name"].as_str().unwrap() {
                "kuma-init" => init(container),
                "kuma-sidecar" => volumes.extend(sidecar(container)),
                _ => {}
            }
        }
    }
    pod["spec"]["volumes"].as_array_mut().unwrap().extend(volumes);
    pod
}

fn init(container: &mut Value) {
    container["command"][0] = "ursactl".into();
    let mut flags: Vec<String> = serde_json::from_value(container["args"].take()).unwrap();
    if let Some(excluded) = flags.iter_mut().find(|flag| flag.starts_with("--exclude-inbound-ports=")) {
        excluded.push_str(",9902");
    } else if !flags.contains(&"--redirect-inbound=false".into()) {
        let follows = |flag: &String| flag.contains("dns") || flag == "--verbose";
        flags.insert(flags.iter().position(follows).unwrap(), "--exclude-inbound-ports=9902".into());
    }
    container["args"] = json!(flags);
}

/// Returns the volume that it needs besides.
fn sidecar(container: &mut Value) -> Option<Value> {
    const TOKEN: &str = "/var/run/secrets/kubernetes.io/serviceaccount";
    for probe in ["startupProbe", "readinessProbe", "livenessProbe"] {
        container.pointer_mut(&format!("/{probe}/httpGet/port")).into_iter().for_each(|port| *port = 9902.into());
    }
    if let Some(command) = container.pointer_mut("/lifecycle/preStop/exec/command") {
        *command = json!(["ursa-dp", "drain"]);
    }

    let named = container["env"].as_array().unwrap().iter().map(|it| (it["name"].as_str().unwrap(), it.clone()));
    let mut variables: BTreeMap<&str, Value> = named.collect();
    let host = json!({"valueFrom": {"fieldRef": {"apiVersion": "v1", "fieldPath": "status.hostIP"}}});
    variables.insert("HOST_IP", host);
    variables.insert("KUMA_CONTROL_PLANE_URL", json!({"value": "https://kuma-control-plane.kuma-system:5678"}));
    if let Some(port) = variables.remove("KUMA_DNS_CORE_DNS_PORT") {
        variables.retain(|name, _| !["KUMA_DNS_CORE_DNS_BINARY_PATH", "KUMA_DNS_ENVOY_DNS_PORT"].contains(name));
        variables.insert("KUMA_DNS_PROXY_PORT", port);
    }
    if variables.contains_key("KUMA_DATAPLANE_RUNTIME_SPIRE_SUPPORTED") {
        variables.insert("KUMA_DATAPLANE_RUNTIME_SPIRE_SOCKET_PATH", json!({"value": "/run/spire/sockets/socket"}));
    }
    variables.iter_mut().for_each(|(name, variable)| variable["name"] = (*name).into());
    container["env"] = variables.into_values().collect();

    let mounts = container["volumeMounts"].as_array_mut().unwrap();
    mounts.iter().all(|mount| !mount["mountPath"].as_str().unwrap().starts_with(TOKEN)).then(|| {
        mounts.push(json!({"name": "kuma-sidecar-token", "mountPath": TOKEN, "readOnly": true}));
        json!({"name": "kuma-sidecar-token", "projected": {"sources": [{"serviceAccountToken": {"path": "token"}}]}})
    })
}

async fn replay(case: &Value) -> Result<(), String> {
    for (native, golden) in
        [(true, case.get("expectedNativeSidecar").unwrap_or(&case["expected"])), (false, &case["expected"])]
    {
        let ours = admitted(case, native).await;
        if case["expectedError"] == true {
            ours.err().ok_or("it is not refused")?;
            continue;
        }
        let mut kumas = document(golden);
        if case.get("expectedNativeSidecar").is_some() {
            kumas = as_ursa_writes(kumas, &document(&case["pod"]));
        }
        compare(&plain(ours?), &plain(kumas))?;
    }
    Ok(())
}

#[tokio::test]
async fn pods_are_injected_as_by_kuma() {
    let mut tally = Tally::new(FOLDER);
    for case in document(&json!("cases.yaml")).as_array().unwrap() {
        tally.record(case["pod"].as_str().unwrap().trim_end_matches(".input.yaml"), replay(case).await);
    }
    tally.finish(48);
}
