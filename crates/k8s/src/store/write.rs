//! One commit, as calls on single objects.

use std::collections::{BTreeMap, HashMap};

use futures::future::join_all;
use kube::api::{DeleteParams, DynamicObject, Patch, PatchParams, PostParams, Preconditions};
use serde_json::Value;
use ursa_model::{Key, Resource, Str};
use ursa_store::{Change, Error, Result, backend::Leniency};

use super::{CALL_WITHIN, Kubernetes, Shared, within};
use crate::object::{Form, Place, hashed_name, merge_patch, version_of};

/// What the API server says when it forbids one object, and not the control plane.
const FORBIDDEN_FOR_NOW: [&str; 3] = ["denied the request", "denied request", "exceeded quota"];

enum Call {
    Create(DynamicObject),
    Patch(Value),
    /// For an object that cannot be read, so that there is nothing to compare with.
    Replace(DynamicObject),
    Delete,
}

impl Kubernetes {
    /// A stage begins only once the one before has succeeded.
    pub(super) async fn write_in_stages(&self, changes: &[Change], leniency: Leniency) -> Result<Vec<(Key, Str)>> {
        let mut left_out = Vec::new();
        for stage in stages(changes).into_values() {
            for result in join_all(stage.into_iter().map(|change| self.write_one(change, leniency))).await {
                match result {
                    Err(Error::Refused(key, reason)) if leniency != Leniency::None => {
                        tracing::warn!(resource = %key, %reason, "leaving a resource out");
                        left_out.push((key, reason.to_string().into()));
                    }
                    result => result?,
                }
            }
        }
        Ok(left_out)
    }

    async fn write_one(&self, change: &Change, leniency: Leniency) -> Result<()> {
        let (_turn, shared, key) = (self.writing.acquire().await, &*self.shared, change.key());
        let Some((place, version, call)) = shared.prepare(change)? else { return Ok(()) };
        let (api, name) = (shared.api(key.kind, &place.namespace), place.name.as_str());
        let attempt = async {
            Ok::<_, kube::Error>(match call {
                Call::Create(object) => Some(api.create(&PostParams::default(), &object).await?),
                Call::Patch(patch) => Some(api.patch(name, &PatchParams::default(), &Patch::Merge(patch)).await?),
                Call::Replace(object) => Some(api.replace(name, &PostParams::default(), &object).await?),
                Call::Delete => {
                    let unchanged = Preconditions { resource_version: Some(version.to_string()), uid: None };
                    api.delete(name, &DeleteParams::background().preconditions(unchanged)).await?;
                    None
                }
            })
        };
        match within(CALL_WITHIN, attempt).await? {
            Ok(object) => shared.record(&place, version, object),
            Err(kube::Error::Api(status)) if status.code == 409 || status.code == 404 && version > 0 => {
                shared.record(
                    &place,
                    version,
                    within(CALL_WITHIN, api.get_opt(name)).await?.map_err(Error::unavailable)?,
                );
                return Err(Error::Conflict(key.clone()));
            }
            Err(kube::Error::Api(status))
                if [400, 404, 413, 422].contains(&status.code)
                    || status.message.contains("being terminated")
                    || leniency != Leniency::LastingRefusals
                        && FORBIDDEN_FOR_NOW.iter().any(|words| status.message.contains(words)) =>
            {
                return Err(Error::Refused(key.clone(), status.message.as_str().into()));
            }
            Err(error) => return Err(Error::unavailable(error)),
        }
        Ok(())
    }
}

impl Shared {
    /// The object, the version at which it must be, and the call. `None` if there is nothing to do.
    fn prepare(&self, change: &Change) -> Result<Option<(Place, u64, Call)>> {
        let (cache, key) = (self.cache.lock(), change.key());
        let stored = cache.find(key).map(|(place, known)| (place.clone(), known.version));
        if change.old.as_ref().is_some_and(|old| stored.as_ref().is_none_or(|(_, version)| *version != old.version)) {
            // Kubernetes also deletes what an owner leaves behind, and may have been quicker.
            return if stored.is_none() && change.new.is_none() { Ok(None) } else { Err(Error::Conflict(key.clone())) };
        }
        let Some(new) = &change.new else { return Ok(stored.map(|(place, version)| (place, version, Call::Delete))) };
        let unfit = |error: serde_json::Error| Error::Refused(key.clone(), error.to_string().into());
        let encode = |resource: &Resource, place: &Place| {
            let owner = resource.owner.as_ref().and_then(|owner| cache.find(owner));
            self.codec.encode(resource, place, owner.map(|(place, known)| (place, known.uid.as_str()))).map_err(unfit)
        };
        let Some((place, version)) = stored else {
            let mut place = self.codec.place(new);
            if cache.is_taken(&place) {
                // Namesakes in two meshes. In an application's namespace, the name is not ours to choose.
                if !self.codec.is_trusted(&place.namespace) {
                    return Err(Error::Refused(
                        key.clone(),
                        "its namespace has one of that name in another mesh".into(),
                    ));
                }
                place.name = hashed_name(key);
            }
            return Ok(Some((place.clone(), 0, Call::Create(encode(new, &place)?))));
        };
        let mut object = encode(new, &place)?;
        let Some(old) = &change.old else {
            if cache.is_readable(&place) {
                return Err(Error::Conflict(key.clone()));
            }
            object.metadata.resource_version = Some(version.to_string());
            return Ok(Some((place, version, Call::Replace(object))));
        };
        let [old, new] = [encode(old, &place)?, object].map(serde_json::to_value);
        Ok(merge_patch(&old.map_err(unfit)?, &new.map_err(unfit)?).map(|mut patch| {
            patch["metadata"]["resourceVersion"] = version.to_string().into();
            (place, version, Call::Patch(patch))
        }))
    }

    fn record(&self, place: &Place, version: u64, found: Option<DynamicObject>) {
        let mut cache = self.cache.lock();
        match found.filter(|object| version_of(object) > 0) {
            Some(object) => cache.fetched(&self.codec, place.kind, &object),
            None => cache.missed(place, version),
        }
    }
}

/// Owners come before what they own, which needs their UIDs, and deletions after additions. Secrets and settings come
/// last, since some of them record that the rest was done.
fn stages(changes: &[Change]) -> BTreeMap<(bool, bool, bool, usize), Vec<&Change>> {
    let owners: HashMap<&Key, &Key> =
        changes.iter().filter_map(|change| Some((change.key(), change.new.as_ref()?.owner.as_ref()?))).collect();
    let mut stages: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for change in changes {
        let depth = std::iter::successors(Some(change.key()), |key| owners.get(key).copied()).take(8).count();
        let form = Form::of(change.key().kind);
        let stage =
            (form == Form::ConfigMap, change.new.is_none(), matches!(form, Form::Secret(_)) && depth > 1, depth);
        stages.entry(stage).or_default().push(change);
    }
    stages
}
