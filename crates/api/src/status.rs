//! How far a revision has got, and the rejections that stand on a resource.

use std::time::Duration;

use ursa_model::{
    Key, Resource,
    status::{Rejection, Subject},
};

use crate::{
    Problem,
    call::{Answer, Call, json},
};

const LONGEST_WAIT: Duration = Duration::from_secs(600);

/// Of one revision, or of everything. With `wait`, answers when that is no longer pending or the time has passed.
pub(crate) async fn answer(call: &Call, revision: Option<&str>) -> Answer {
    let number =
        |text: &str| text.parse().map_err(|_| Problem::bad_request(format!("{text:?} is not a revision's number")));
    let revision: Option<u64> = revision.map(number).transpose()?;
    let wait = call.parameter("wait").map(str::parse::<ursa_model::Duration>).transpose();
    let wait = wait.map_err(|error| Problem::field("wait", error.to_string()))?.unwrap_or_default();
    let asking = call.api.revisions.status(revision, wait.to_std().min(LONGEST_WAIT));
    let answer = call.api.stopping.run_until_cancelled(asking).await;
    let mut status = answer.ok_or_else(|| Problem::unavailable("the control plane is stopping; ask again"))??;
    // The states and the counts are for anyone who may read anything.
    for zone in &mut status.zones {
        zone.behind.retain(|laggard| may_read(call, &laggard.proxy));
        zone.offline.retain(|proxy| may_read(call, proxy));
        zone.rejections = visible(call, std::mem::take(&mut zone.rejections));
    }
    json(status)
}

/// A resource as the caller may see it, with `rejections` if it has any.
pub(crate) fn shown(call: &Call, resource: &Resource) -> serde_json::Result<String> {
    let mut json = call.visible(resource).to_json()?;
    let rejections = visible(call, call.api.revisions.rejections(resource));
    if !rejections.is_empty() {
        json.pop();
        json.extend([",\"rejections\":", &serde_json::to_string(&rejections)?, "}"]);
    }
    Ok(json)
}

pub(crate) fn visible(call: &Call, mut rejections: Vec<Rejection>) -> Vec<Rejection> {
    rejections.retain(|rejection| may_read(call, &rejection.resource));
    rejections
}

fn may_read(call: &Call, Subject { kind, mesh, name, .. }: &Subject) -> bool {
    call.api
        .store
        .registry()
        .by_name(kind)
        .is_some_and(|kind| call.may_read(&Key::new(kind, mesh.clone(), name.clone())))
}
