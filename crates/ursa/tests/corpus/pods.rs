//! Kuma's conversions of pods, against ours.

use std::sync::Arc;

use serde_json::{Value, json};
use ursa_k8s::convert::{
    Converted, Placed, Settings,
    objects::{Object, Pod, Sort},
    owner_of,
};
use ursa_model::{Labels, Resource, label, mesh::MeshServicesMode};

use crate::{Tally, compare, files};

/// Those that say where a resource is and what made it, which Kuma's tests leave to other layers.
pub const COMPUTED: [&str; 7] = [
    label::DISPLAY_NAME,
    label::ENV,
    label::MANAGED_BY,
    label::ORIGIN,
    label::PROXY_TYPE,
    label::ZONE,
    ursa_k8s::object::SOURCE_UID,
];

pub fn cases(folder: &str) -> Vec<Value> {
    serde_json::from_value(files::document(&format!("{folder}/cases.yaml"))).unwrap()
}

/// A case goes by the name of one of its files, up to the first dot.
pub fn name_by(file: &Value) -> &str {
    file.as_str().unwrap().split('.').next().unwrap()
}

/// The fixtures write some annotations as numbers, as no API server would.
pub fn object(sort: Sort, mut document: Value) -> Object {
    for field in ["/metadata/labels", "/metadata/annotations"] {
        for value in
            document.pointer_mut(field).and_then(Value::as_object_mut).into_iter().flat_map(|it| it.values_mut())
        {
            *value = value.as_str().map_or_else(|| value.to_string(), Into::into).into();
        }
    }
    Object::read(sort, document).unwrap()
}

fn objects(folder: &str, case: &Value, field: &str, sort: Sort) -> Vec<Object> {
    let documents = case[field].as_str().map(|file| files::documents(&format!("{folder}/{file}")));
    documents.into_iter().flatten().filter(|it| !it.is_null()).map(|document| object(sort, document)).collect()
}

fn pod(folder: &str, case: &Value) -> Arc<Pod> {
    let Some(Object::Pod(pod)) = objects(folder, case, "pod", Sort::Pod).pop() else { panic!("{case} has no pod") };
    pod
}

fn convert(
    folder: &str,
    case: &Value,
    with: impl FnOnce(&Placed<'_>, Option<ursa_model::Str>) -> Converted,
) -> Converted {
    let list = |field: &str| serde_json::from_value(case[field].clone()).unwrap_or_default();
    let settings = Settings {
        zone: "zone-1".into(),
        node_labels: list("nodeLabelsToCopy"),
        workload_labels: list("workloadLabels"),
        without_inbound_tags: case["inboundTagsDisabled"] == true,
        ..Settings::default()
    };
    let services = objects(folder, case, "servicesForPod", Sort::Service).into_iter();
    let services =
        services.filter_map(|object| if let Object::Service(service) = object { Some(service) } else { None });
    let node = objects(folder, case, "node", Sort::Node).pop();
    let (pod, owners) = (pod(folder, case), objects(folder, case, "otherReplicaSets", Sort::ReplicaSet));
    let placed = Placed {
        settings: &settings,
        pod: &pod,
        services: services.collect(),
        node_labels: node.as_ref().map(|node| node.metadata().labels.clone()).unwrap_or_default(),
        owner: owner_of(&pod, |id| owners.iter().map(Object::metadata).find(|it| it.name == id.name).cloned()),
    };
    with(&placed, if let Some(Object::Node(node)) = &node { node.outside_address() } else { None })
}

fn judge(folder: &str, case: &Value, converted: &Converted) -> Result<(), String> {
    let (Some(Resource { labels, spec, .. }), Some(file)) = (converted.resources.first(), case["expected"].as_str())
    else {
        let both_refuse = case["expectedErrorContains"].is_string() && converted.resources.is_empty();
        return if both_refuse && !converted.faults.is_empty() { Ok(()) } else { Err(format!("{converted:?}")) };
    };
    let mut expected = files::document(&format!("{folder}/{file}"));
    // These are other steps' work here.
    expected["spec"].as_object_mut().unwrap().remove("availableServices");
    expected["spec"]["networking"].as_object_mut().unwrap().remove("outbound");
    let own = |labels: &Labels| labels.filtered(|key, _| !COMPUTED.contains(&key));
    let kumas = own(&serde_json::from_value(expected["metadata"]["labels"].clone()).unwrap());
    compare(&json!([own(labels), spec.to_value().unwrap()]), &json!([kumas, expected["spec"]]))
}

fn replay(
    folder: &'static str,
    expected: usize,
    with: impl Fn(&Placed<'_>, &Value, Option<ursa_model::Str>) -> Converted,
) {
    let mut tally = Tally::new(folder);
    for case in cases(folder) {
        let converted = convert(folder, &case, |placed, node_address| with(placed, &case, node_address));
        let file = if case["expected"].is_null() { &case["pod"] } else { &case["expected"] };
        tally.record(name_by(file), judge(folder, &case, &converted));
    }
    tally.finish(expected);
}

#[test]
fn pods_become_kumas_dataplanes() {
    replay("kubernetes/pod-to-dataplane", 49, |placed, case, _| {
        let mode = case["meshServicesMode"].as_str().and_then(MeshServicesMode::parse);
        placed.dataplane("default", mode.unwrap_or(MeshServicesMode::Exclusive))
    });
}

#[test]
fn pods_become_kumas_zone_proxies() {
    replay("kubernetes/pod-to-zoneingress", 8, |placed, _, node_address| placed.zone_ingress(|| node_address));
    replay("kubernetes/pod-to-zoneegress", 6, |placed, _, _| placed.zone_egress());
}

#[test]
fn a_pod_without_a_service_is_named_as_in_kuma() {
    let mut tally = Tally::new("kubernetes/serviceless-name");
    for case in cases(tally.folder) {
        let owners = [("replicaSets", Sort::ReplicaSet), ("jobs", Sort::Job)];
        let owners = owners.map(|(field, sort)| objects(tally.folder, &case, field, sort)).concat();
        let find = |name: &str| owners.iter().map(Object::metadata).find(|it| it.name == name).cloned();
        let owner = owner_of(&pod(tally.folder, &case), |id| find(&id.name)).unwrap();
        let outcome = compare(&json!([owner.kind, owner.name]), &json!([case["expectedKind"], case["expectedName"]]));
        tally.record(name_by(&case["pod"]), outcome);
    }
    tally.finish(6);
}
