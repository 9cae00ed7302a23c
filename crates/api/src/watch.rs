//! `?watch=true`: a list, and then its changes, as server-sent events.
//!
//! Each watcher compares the snapshot that it saw last with the latest. So a slow one skips versions, and costs no queue.

use std::{collections::VecDeque, convert::Infallible, sync::Arc, time::Duration};

use axum::response::{IntoResponse, Response, Sse, sse::Event};
use serde_json::json;
use tokio::{
    sync::watch,
    time::{Instant, sleep_until},
};
use ursa_model::{GlobalSecret, Kind, Resource, ServiceInsight, Spec, Str};
use ursa_store::{Change, Snapshot};

use crate::{
    Problem,
    auth::Caller,
    call::{Answer, Call},
    list::Filter,
    roles::{Target, Verb},
};

/// Keeps idle connections open, and bounds how long a watch outlives a token that expires or a role that is taken away.
pub(crate) const HEARTBEAT: Duration = Duration::from_secs(15);

struct Watcher {
    /// Its snapshot is the one that the queue leads up to.
    call: Call,
    kind: Kind,
    mesh: Option<Str>,
    name: Option<Str>,
    snapshots: watch::Receiver<Snapshot>,
    queue: VecDeque<(&'static str, Arc<Resource>)>,
    synced: bool,
}

pub(crate) fn start(call: &Call, kind: Kind, mesh: Option<&str>, rest: &[&str]) -> Answer {
    let name = match rest {
        [] if !kind.is::<ServiceInsight>() => None,
        [name] if !kind.is::<ServiceInsight>() && !name.starts_with('_') => Some(Str::new(name)),
        _ => return Err(Problem::field("watch", "only a stored resource, or a list of them, can be watched")),
    };
    if let Some(paging) = ["size", "offset"].into_iter().find(|name| call.parameter(name).is_some()) {
        return Err(Problem::field(paging, "cannot go with watch, which has no pages"));
    }
    mesh.into_iter().try_for_each(|mesh| call.authorize_list(kind, Some(mesh)))?;
    let mut snapshots = call.api.store.watch();
    snapshots.mark_changed();
    let (mesh, queue) = (mesh.map(Str::new), VecDeque::new());
    let mut watcher = Watcher { call: call.clone(), kind, mesh, name, snapshots, queue, synced: false };
    watcher.authorize()?;
    watcher.enqueue(call.snapshot.changes_of(kind, &Snapshot::default()))?;
    Ok(respond(watcher))
}

/// What gives the events of one answer.
pub(crate) trait Source: Send + 'static {
    fn call(&self) -> &Call;

    fn next(&mut self) -> impl Future<Output = Result<Event, Problem>> + Send;
}

/// Sends events until the source fails or the control plane stops, and then an `end` that says why.
pub(crate) fn respond(source: impl Source) -> Response {
    let events = futures::stream::unfold(Some(source), |source| async {
        let mut source = source?;
        let stopping = source.call().api.stopping.clone();
        let next = stopping.run_until_cancelled(source.next()).await;
        Some(match next.unwrap_or_else(|| Err(Problem::unavailable("the control plane is stopping"))) {
            Ok(event) => (Ok::<_, Infallible>(event), Some(source)),
            Err(problem) => (Ok(last_word(source.call(), &problem)), None),
        })
    });
    // The header tells nginx not to hold events back.
    ([("x-accel-buffering", "no")], Sse::new(events)).into_response()
}

fn last_word(call: &Call, problem: &Problem) -> Event {
    call.actor.was_answered(&call.request.method, call.request.uri.path(), problem);
    let reason = json!({"status": problem.status().as_u16(), "detail": problem.detail()});
    Event::default().event("end").data(reason.to_string())
}

impl Source for Watcher {
    fn call(&self) -> &Call {
        &self.call
    }

    async fn next(&mut self) -> Result<Event, Problem> {
        let heartbeat = Instant::now() + HEARTBEAT;
        loop {
            if let Some((event, resource)) = self.queue.pop_front() {
                return Ok(Event::default().event(event).data(self.call.visible(&resource).to_json()?));
            }
            if !std::mem::replace(&mut self.synced, true) {
                let revision = json!({"revision": self.call.snapshot.revision()});
                return Ok(Event::default().event("synced").data(revision.to_string()));
            }
            tokio::select! {
                changed = self.snapshots.changed() => changed.map_err(|_| ursa_store::Error::Closed)?,
                () = sleep_until(heartbeat) => return self.identify().map(|()| Event::default().comment("")),
            }
            let now = self.snapshots.borrow_and_update().clone();
            let seen = std::mem::replace(&mut self.call.snapshot, now.clone());
            let changes = now.changes_of(self.kind, &seen);
            // Revocations and signing keys are GlobalSecrets.
            if changes.len() > 0 || now.changes_of(GlobalSecret::kind(), &seen).len() > 0 {
                self.identify()?;
                self.enqueue(changes)?;
            }
        }
    }
}

impl Watcher {
    /// A resource that enters the filter is added, and one that leaves it is deleted.
    fn enqueue(&mut self, changes: impl Iterator<Item = Change>) -> Result<(), Problem> {
        let filter = Filter::parse(&self.call)?;
        let (mesh, name) = (self.mesh.as_ref(), self.name.as_ref());
        let is_shown = |it: &Arc<Resource>| {
            mesh.is_none_or(|mesh| it.key.mesh == *mesh)
                && name.is_none_or(|name| it.key.name == *name)
                && filter.keeps(it)
                && self.call.may_read(&it.key)
        };
        let events = changes.filter_map(|change| match (change.old.filter(is_shown), change.new.filter(is_shown)) {
            (None, Some(new)) => Some(("added", new)),
            (Some(_), Some(new)) => Some(("modified", new)),
            (old, None) => Some(("deleted", old?)),
        });
        self.queue.extend(events);
        Ok(())
    }

    /// Checks the token and the roles anew.
    fn identify(&mut self) -> Result<(), Problem> {
        self.call.caller = Caller::of(&self.call.api, &self.call.request)?;
        self.authorize()
    }

    fn authorize(&self) -> Result<(), Problem> {
        let (caller, kind) = (&self.call.caller, self.kind);
        match (&self.mesh, &self.name) {
            (mesh, Some(name)) => self
                .call
                .authorize(Verb::Read, &ursa_model::Key::new(kind, mesh.clone().unwrap_or_default(), name.clone())),
            (Some(mesh), None) => caller.authorize(Verb::Read, Target { kind: Some(kind), mesh: Some(mesh) }),
            (None, None) => caller.authorize_somewhere(kind),
        }
    }
}
