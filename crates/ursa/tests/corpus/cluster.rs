//! What Kuma's controllers make of a whole cluster, against our planner over a store.

use serde_json::{Value, json};
use ursa_k8s::{
    convert::objects::Sort,
    object::{Codec, Place},
};
use ursa_model::{Kind, Labels, Mesh, MeshService, MeshZoneAddress, Resource, Spec, Workload, label};
use ursa_store::Store;

use crate::{
    Tally, compare, files,
    pods::{COMPUTED, cases, name_by, object},
};

/// Our Workloads follow pods, where Kuma's follow the pods' Dataplanes.
fn pod_of(dataplane: &Value) -> Value {
    let (metadata, account) = (&dataplane["metadata"], &dataplane["metadata"]["annotations"][label::WORKLOAD]);
    json!({
        "kind": "Pod",
        "metadata": {
            "name": metadata["name"], "namespace": metadata["namespace"],
            "labels": {label::MESH: dataplane["mesh"]}, "annotations": {"kuma.io/sidecar-injected": "true"},
        },
        "spec": {"serviceAccountName": account},
        "status": {"podIP": "192.0.2.1"},
    })
}

async fn settled(kind: Kind, case: &Value, documents: Vec<Value>) -> Vec<Value> {
    let (store, codec) =
        (Store::memory(ursa::registry()).await.unwrap(), Codec::new(ursa::registry(), "kuma-system".into()));
    let tagless = (case["inboundTagsDisabled"] == true).to_string();
    let settings = [("URSA_MULTIZONE_ZONE_NAME", "zone-1"), ("URSA_EXPERIMENTAL_INBOUND_TAGS_DISABLED", &tagless)];
    let mut planner =
        ursa::planner(&settings.map(|(name, value)| (name.into(), value.into())).into(), store.clone()).unwrap();
    for mut document in documents.into_iter().filter(|it| !it.is_null()) {
        if document["kind"] == "Dataplane" {
            document = pod_of(&document);
        }
        // Only the cases for MeshServices say which meshes exist.
        if !kind.is::<MeshService>() {
            let named = document["metadata"]["labels"][label::MESH].as_str();
            for mesh in named.into_iter().chain(["default"]) {
                store.put(Resource::new("", mesh, Mesh::default())).await.unwrap();
            }
        }
        if let Some(sort) = Sort::ALL.into_iter().find(|sort| document["kind"] == sort.api_resource().kind) {
            planner.put(sort, object(sort, document));
        } else {
            let kind = store.registry().by_name(document["kind"].as_str().unwrap()).unwrap();
            let custom = serde_json::from_value(document).unwrap();
            store.put(codec.decode(codec.key(kind, &custom).unwrap(), &custom).unwrap()).await.unwrap();
        }
    }
    for round in 0.. {
        let writes = planner.plan(&store.snapshot()).writes;
        assert!(round < 3, "it does not settle");
        if writes.is_empty() {
            break;
        }
        for write in writes {
            store.commit(write.commit).await.unwrap();
        }
    }
    let show = |resource: &Resource| {
        let place: Place = codec.place(resource);
        facts(&serde_json::to_value(codec.encode(resource, &place, None).unwrap()).unwrap())
    };
    store.snapshot().list(kind).map(|resource| show(resource)).collect()
}

/// Less what only one side has: versions, owners, the state that another controller sets, and the Service's name that
/// narrows the selector of one that has none of its own.
fn facts(object: &Value) -> Value {
    let (metadata, mut spec) = (&object["metadata"], object["spec"].clone());
    let labels: Labels = serde_json::from_value(metadata["labels"].clone()).unwrap_or_default();
    let labels =
        labels.filtered(|key, _| key == label::MANAGED_BY || key != label::NAMESPACE && !COMPUTED.contains(&key));
    spec.as_object_mut().unwrap().remove("state");
    if let Some(Value::Object(tags)) = spec.pointer_mut("/selector/dataplaneTags") {
        tags.remove(label::SERVICE_NAME);
    }
    json!([metadata["namespace"], metadata["name"], labels, spec, object["status"]["vips"]])
}

async fn replay(folder: &'static str, kind: Kind, expected: usize) {
    let mut tally = Tally::new(folder);
    for case in cases(folder) {
        let path = |field: &str| format!("{folder}/{}", case[field].as_str().unwrap());
        let ours = settled(kind, &case, files::documents(&path("input"))).await;
        let kumas = files::documents(&path("expected")).pop().unwrap_or_default();
        let kumas: Value = kumas["items"].as_array().into_iter().flatten().map(facts).collect();
        tally.record(name_by(&case["input"]), compare(&ours.into(), &kumas));
    }
    tally.finish(expected);
}

#[tokio::test]
async fn services_become_kumas_mesh_services() {
    replay("kubernetes/meshservice", MeshService::kind(), 8).await;
}

#[tokio::test]
async fn ingress_services_become_kumas_zone_addresses() {
    replay("kubernetes/meshzoneaddress", MeshZoneAddress::kind(), 13).await;
}

#[tokio::test]
async fn workloads_are_kumas() {
    replay("kubernetes/workload", Workload::kind(), 8).await;
}
