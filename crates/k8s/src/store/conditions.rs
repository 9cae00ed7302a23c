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
        let mut patches: Vec<(Place, Value)> = Vec::new();
        {
            let cache = self.0.cache.lock();
            let placed = wanted.iter().filter(|(key, _)| has_room(key.kind));
            let placed: HashMap<&Place, &Rejection> =
                placed.filter_map(|(key, it)| Some((cache.find(key)?.0, it))).collect();
            let mended = cache.rejected.keys().filter(|place| !placed.contains_key(place));
            patches.extend(mended.map(|place| (place.clone(), Value::Null)));
            let untold = placed.into_iter().filter(|(place, it)| cache.rejected.get(*place) != Some(&it.message));
            patches.extend(untold.map(|(place, rejection)| (place.clone(), json!([condition(rejection)]))));
        }
        let patches = stream::iter(patches).map(|(place, conditions)| self.patch(place, conditions));
        patches.buffer_unordered(WRITES_AT_ONCE).fold(true, |all, each| async move { all && each }).await
    }

    async fn patch(&self, Place { kind, namespace, name }: Place, conditions: Value) -> bool {
        let is_last = conditions.is_null() && !(kind.codec.has_status)();
        let patch =
            Patch::Merge(json!({"status": if is_last { Value::Null } else { json!({"conditions": conditions}) }}));
        match within(CALL_WITHIN, self.0.api(kind, &namespace).patch(&name, &PatchParams::default(), &patch)).await {
            Ok(Ok(_)) => true,
            Ok(Err(kube::Error::Api(status))) if status.code == 404 => true,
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

/// A controller that keeps conditions of its own would take this one off again.
fn has_room(kind: Kind) -> bool {
    let has_own = || {
        let status = (kind.codec.status_from_json)(r#"{"conditions": [{"type": "Any", "status": "True"}]}"#);
        status.and_then(|status| status.to_value()).is_ok_and(|status| status.get("conditions").is_some())
    };
    Form::of(kind).is_custom() && !kind.read_only && !((kind.codec.has_status)() && has_own())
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
        assert!([Dataplane::kind(), MeshExternalService::kind()].into_iter().all(shown));
        assert!(![MeshIdentity::kind(), DataplaneInsight::kind(), Secret::kind()].into_iter().any(shown));
    }
}
