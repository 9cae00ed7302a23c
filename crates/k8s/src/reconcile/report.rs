//! What is written back to the cluster's own objects: events, and routes' statuses.

use kube::{
    Api, Client,
    api::{ApiResource, DynamicObject, GroupVersionKind, Patch, PatchParams, PostParams},
};
use serde_json::json;
use tokio::{sync::mpsc, time::timeout};
use ursa_model::Timestamp;

use super::Notice;
use crate::{
    convert::{StatusUpdate, objects::Id},
    store::CALL_WITHIN,
};

/// The most that an event's note may hold.
const NOTE_BYTES: usize = 1024;

/// An event is named after what it says, so saying it again, on any replica, adds nothing.
pub(super) async fn publish(client: Client, instance: String, mut notices: mpsc::Receiver<Notice>) {
    let events = ApiResource::from_gvk(&GroupVersionKind::gvk("events.k8s.io", "v1", "Event"));
    while let Some(Notice { about: Id { sort, namespace, name }, uid, fault }) = notices.recv().await {
        let (of, message) = (sort.api_resource(), &fault.message);
        let hash = xxhash_rust::xxh3::xxh3_64(format!("{uid}{message}").as_bytes());
        let event = DynamicObject::new(&format!("ursa.{hash:016x}"), &events).data(json!({
            "type": "Warning", "action": "JoinMesh", "reason": fault.reason,
            "note": message.get(..message.floor_char_boundary(NOTE_BYTES)),
            "eventTime": Timestamp::now().strftime("%FT%T%.6fZ").to_string(),
            "reportingController": "kuma.io/control-plane", "reportingInstance": instance,
            "regarding": {"apiVersion": of.api_version, "kind": of.kind, "namespace": namespace, "name": name, "uid": uid},
        }));
        let api = Api::<DynamicObject>::namespaced_with(client.clone(), &namespace, &events);
        let created = timeout(CALL_WITHIN, api.create(&PostParams::default(), &event)).await;
        if !matches!(created, Ok(Err(kube::Error::Api(status))) if status.code == 409) {
            tracing::warn!(kind = of.kind, %namespace, %name, fault = ?message, "an object has a fault");
        }
    }
}

/// Returns whether it must be tried again. After a conflict, the watch brings the newer route by itself.
pub(super) async fn write_status(client: &Client, id: &Id, status: &StatusUpdate) -> bool {
    let api = Api::<DynamicObject>::namespaced_with(client.clone(), &id.namespace, &id.sort.api_resource());
    let patch = Patch::Merge(status.patch(Timestamp::now()));
    match timeout(CALL_WITHIN, api.patch_status(&id.name, &PatchParams::default(), &patch)).await {
        Ok(Ok(_)) => false,
        Ok(Err(kube::Error::Api(status))) if [404, 409].contains(&status.code) => false,
        Ok(Err(error)) => {
            tracing::warn!(namespace = %id.namespace, name = %id.name, %error, "cannot write an HTTPRoute's status");
            !matches!(error, kube::Error::Api(status) if status.code == 422)
        }
        Err(_) => true,
    }
}
