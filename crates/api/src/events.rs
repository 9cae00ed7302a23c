//! `GET /_events?watch=true`: says which types have changed, and not how. So one connection keeps a page of any size
//! up to date.

use std::time::Duration;

use axum::response::sse::Event;
use serde_json::json;
use tokio::{
    sync::watch,
    time::{Instant, sleep_until},
};
use ursa_model::{Kind, rollout::Rollout};
use ursa_store::Snapshot;

use crate::{
    Problem,
    auth::Caller,
    call::{Answer, Call, json},
    watch::{HEARTBEAT, Source, respond},
};

/// Changes that come faster than this share an event.
const AT_MOST_EVERY: Duration = Duration::from_millis(200);

struct Listener {
    /// Its snapshot is the last that was told of.
    call: Call,
    snapshots: watch::Receiver<Snapshot>,
    /// `None` before the first event.
    looked: Option<Instant>,
}

/// Without `watch` it gives only the revision, so that no plain GET goes on for ever.
pub(crate) fn start(call: &Call) -> Answer {
    if call.flag("watch")? != Some(true) {
        return json(json!({"revision": call.snapshot.revision()}));
    }
    let mut snapshots = call.api.store.watch();
    snapshots.mark_changed();
    Ok(respond(Listener { call: call.clone(), snapshots, looked: None }))
}

impl Source for Listener {
    fn call(&self) -> &Call {
        &self.call
    }

    async fn next(&mut self) -> Result<Event, Problem> {
        let heartbeat = Instant::now() + HEARTBEAT;
        loop {
            let Some(looked) = self.looked else { return Ok(self.event("synced", &[])) };
            sleep_until(looked + AT_MOST_EVERY).await;
            tokio::select! {
                biased;
                () = sleep_until(heartbeat) => return self.identify().map(|()| Event::default().comment("")),
                changed = self.snapshots.changed() => changed.map_err(|_| ursa_store::Error::Closed)?,
            }
            self.identify()?;
            let now = self.snapshots.borrow_and_update().clone();
            let seen = std::mem::replace(&mut self.call.snapshot, now);
            let kinds = self.call.snapshot.kinds().filter(|kind| self.has_news(*kind, &seen));
            let types: Vec<&str> = kinds.map(|kind| kind.name).collect();
            if !types.is_empty() {
                return Ok(self.event("changed", &types));
            }
            self.looked = Some(Instant::now());
        }
    }
}

impl Listener {
    /// A rollout, and a proxy's insight, are shown to those who may read what they are about.
    fn has_news(&self, kind: Kind, seen: &Snapshot) -> bool {
        if kind.internal && !kind.is::<Rollout>() {
            return false;
        }
        self.call.snapshot.changes_of(kind, seen).any(|change| {
            let mut owners = change.sides().filter_map(|it| it.owner.as_ref()).filter(|_| kind.read_only);
            kind.internal || self.call.may_read(change.key()) || owners.any(|owner| self.call.may_read(owner))
        })
    }

    fn event(&mut self, name: &'static str, types: &[&str]) -> Event {
        self.looked = Some(Instant::now());
        Event::default()
            .event(name)
            .data(json!({"revision": self.call.snapshot.revision(), "types": types}).to_string())
    }

    /// Checks the token and the roles anew.
    fn identify(&mut self) -> Result<(), Problem> {
        self.call.caller = Caller::of(&self.call.api, &self.call.request)?;
        self.call.caller.admit(false)
    }
}
