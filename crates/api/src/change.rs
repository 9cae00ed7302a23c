//! What an apply and a rollback share: committing many changes at once, and reporting them.

use axum::{Json, http::header, response::IntoResponse};
use serde::Serialize;
use ursa_model::{Key, Resource, history::Touched, label, preview::Preview};
use ursa_store::{Outcome, Snapshot};

use crate::{
    REVISION_HEADER,
    call::{Answer, Call},
    ports::{Applied, Refusal, Request},
    preview,
    problem::Invalid,
    write,
};

/// Controllers write statuses, so a plan can go stale through nobody's fault.
const MOST_ATTEMPTS: usize = 10;

/// A request that went through.
pub(crate) struct Done {
    pub applied: Applied,
    dry_run: bool,
    /// Those written, and then those deleted.
    keys: Vec<Key>,
    preview: Option<Preview>,
}

/// Commits what `plan` makes of the latest snapshot, and plans again if that has gone stale.
/// The faults of resources past the first `given` say which resource they are about.
pub(crate) async fn commit<F: Future<Output = Result<Request, Refusal>>>(
    call: &Call,
    given: usize,
    plan: impl Fn(Snapshot) -> F,
) -> Result<Done, Refusal> {
    let (mut snapshot, mut attempts) = (call.snapshot.clone(), 1);
    loop {
        let request = Request { author: write::author(call), ..plan(snapshot).await? };
        let written = request.writes.iter().map(|(resource, _)| &resource.key);
        let keys: Vec<Key> = written.chain(request.deletions.iter().map(|(key, _)| key)).cloned().collect();
        let dry_run = request.dry_run;
        let is_previewed = call.flag("preview")?.unwrap_or(true) && dry_run;
        match call.api.admission.apply(request).await {
            Ok(applied) => {
                let preview =
                    if is_previewed { Some(preview::of_changes(call, &applied.changes).await?) } else { None };
                return Ok(Done { applied, dry_run, keys, preview });
            }
            Err(Refusal::Stale(_)) if attempts < MOST_ATTEMPTS => {}
            Err(Refusal::Invalid(mut errors)) => {
                for (index, error) in errors.iter_mut().filter(|(index, _)| *index >= given) {
                    error.field = keys.get(*index).map(|key| format!("{key}: {}", error.field)).unwrap_or_default();
                }
                return Err(Refusal::Invalid(errors));
            }
            Err(refusal) => return Err(refusal),
        }
        (snapshot, attempts) = (call.api.store.snapshot(), attempts + 1);
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Report {
    revision: u64,
    dry_run: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    rollout: Option<u64>,
    items: Vec<Item>,
    #[serde(skip_serializing_if = "Option::is_none")]
    preview: Option<Preview>,
}

#[derive(Serialize)]
struct Item {
    #[serde(flatten)]
    touched: Touched,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    warnings: Vec<Invalid>,
}

impl Done {
    /// Writes the audit log, and answers. `place` gets each warning with the position of its resource.
    pub fn answer(self, call: &Call, place: impl Fn(usize, ursa_model::FieldError) -> Invalid) -> Answer {
        let Self { applied: Applied { revision, results, rollout, .. }, dry_run, keys, preview } = self;
        let mut items = Vec::new();
        for (index, (key, (outcome, warnings))) in keys.iter().zip(results).enumerate() {
            if !dry_run && outcome != Outcome::Unchanged {
                call.actor.did(outcome.as_str(), key, Some(revision));
            }
            let warnings = warnings.into_iter().map(|warning| place(index, warning)).collect();
            items.push(Item { touched: Touched::new(key, outcome), warnings });
        }
        let headers = ([(REVISION_HEADER, revision.to_string())], [(header::ETAG, format!("\"{revision}\""))]);
        Ok((headers.0, headers.1, Json(Report { revision, dry_run, rollout, items, preview })).into_response())
    }
}

/// The control plane that a synced copy comes from.
pub(crate) fn home_of_copy(call: &Call, resource: &Resource) -> Option<String> {
    let origin = resource.labels.get(label::ORIGIN)?;
    let is_copy = match call.api.settings.zone {
        None => origin == label::ORIGIN_ZONE,
        Some(_) => origin == label::ORIGIN_GLOBAL && call.api.federation.is_some(),
    };
    is_copy.then(|| resource.labels.get(label::ZONE).map_or("global".into(), |zone| format!("zone {zone}")))
}

/// Whether it is an operator's to keep here: not a copy, and not made from another resource.
pub(crate) fn is_original(call: &Call, resource: &Resource) -> bool {
    call.api.admission.read_only_reason(resource.key.kind).is_none()
        && home_of_copy(call, resource).is_none()
        && !resource.labels.contains(label::MANAGED_BY)
        && resource.owner.as_ref().is_none_or(|owner| owner.kind.is::<ursa_model::Mesh>())
}
