//! Shows a rejection as a condition on the custom resource at fault.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use futures::{StreamExt, stream};
use kube::api::{DynamicObject, Patch, PatchParams};
use serde_json::{Value, json};
use ursa_model::{
    Key, Kind, Timestamp,
    status::{Rejection, Stage},
};

use super::{CALL_WITHIN, Shared, WRITES_AT_ONCE, within};
use crate::object::{Form, Place};

const TYPE: &str = "Accepted";

#[derive(Clone)]
pub struct Conditions(pub(super) Arc<Shared>);

impl Conditions {
    /// Puts these on their objects, and takes every other off. Returns whether all went well.
    pub async fn show(&self, wanted: BTreeMap<Key, Rejection>) -> bool {
        let mut patches: Vec<(Place, Option<Value>)> = Vec::new();
        {
            let cache = self.0.cache.lock();
            let placed = wanted.iter().filter(|(key, _)| has_room(key.kind));
            let placed: HashMap<&Place, &Rejection> =
                placed.filter_map(|(key, it)| Some((cache.find(key)?.0, it))).collect();
            let mended = cache.rejected.keys().filter(|place| !placed.contains_key(place));
            patches.extend(mended.map(|place| (place.clone(), None)));
            let untold = placed.into_iter().filter(|(place, it)| cache.rejected.get(*place) != Some(&it.message));
            patches.extend(untold.map(|(place, rejection)| (place.clone(), Some(condition(rejection)))));
        }
        let patches = stream::iter(patches).map(|(place, condition)| self.patch(place, condition));
        patches.buffer_unordered(WRITES_AT_ONCE).fold(true, |all, each| async move { all && each }).await
    }

    async fn patch(&self, Place { kind, namespace, name }: Place, condition: Option<Value>) -> bool {
        let api = self.0.api(kind, &namespace);
        let attempt = async {
            // A controller may keep conditions of its own in the same list.
            let object = api.get(&name).await?;
            let all: Vec<Value> = others(&object.data["status"]).cloned().chain(condition).collect();
            let is_last = all.is_empty() && !(kind.codec.has_status)();
            let status = (!is_last).then(|| json!({"conditions": (!all.is_empty()).then_some(all)}));
            let patch = json!({"metadata": {"resourceVersion": object.metadata.resource_version}, "status": status});
            api.patch(&name, &PatchParams::default(), &Patch::Merge(patch)).await
        };
        match within(CALL_WITHIN, attempt).await {
            Ok(Ok(_)) => true,
            Ok(Err(kube::Error::Api(status))) if [404, 409].contains(&status.code) => status.code == 404,
            Ok(Err(error)) => {
                tracing::warn!(%kind, %namespace, %name, %error, "cannot show a rejection on its resource");
                false
            }
            Err(_) => false,
        }
    }
}

/// The message of the condition that an object has been given.
pub(super) fn shown_on(kind: Kind, object: &DynamicObject) -> Option<String> {
    let condition = object.data["status"]["conditions"].as_array()?.iter().find(|each| each["type"] == TYPE)?;
    has_room(kind).then(|| condition["message"].as_str().unwrap_or_default().to_owned())
}

/// A status as its controller wrote it. Shown this condition, that would take it off again.
pub(crate) fn without_rejection(status: &Value) -> Value {
    let mut own = status.clone();
    if let Some(conditions) = own.get_mut("conditions") {
        *conditions = others(status).cloned().collect();
    }
    own
}

fn others(status: &Value) -> impl Iterator<Item = &Value> {
    status["conditions"].as_array().into_iter().flatten().filter(|each| each["type"] != TYPE)
}

fn has_room(kind: Kind) -> bool {
    Form::of(kind).is_custom() && !kind.read_only
}

fn condition(Rejection { by, message, .. }: &Rejection) -> Value {
    let reason = if *by == Stage::Envoy { "RefusedByEnvoy" } else { "CannotBeTranslated" };
    let time = Timestamp::now().strftime("%FT%TZ").to_string();
    json!({"type": TYPE, "status": "False", "reason": reason, "message": message, "lastTransitionTime": time})
}

#[cfg(test)]
mod tests {
    use ursa_model::{Dataplane, DataplaneInsight, MeshExternalService, MeshIdentity, Secret, Spec};

    use super::*;

    #[test]
    fn a_condition_is_read_back_from_the_kinds_that_have_room_for_it() {
        let rejection = Rejection { message: "no".into(), ..Rejection::default() };
        let object = json!({"metadata": {}, "status": {"conditions": [condition(&rejection)]}});
        let object: DynamicObject = serde_json::from_value(object).unwrap();
        let shown = |kind| shown_on(kind, &object).is_some_and(|message| message == "no");
        assert!([Dataplane::kind(), MeshExternalService::kind(), MeshIdentity::kind()].into_iter().all(shown));
        assert!(![DataplaneInsight::kind(), Secret::kind()].into_iter().any(shown));
    }
}
