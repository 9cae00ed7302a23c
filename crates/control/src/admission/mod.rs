//! The one path by which operators and connecting proxies write to the store.
//!
//! It decides who may own what, computes labels, and adds to a commit whatever its resources need in order to work.

mod authority;
mod client_certificate;
mod defaults;
mod directory;
mod external;
mod labels;
mod plan;
mod prerequisites;
mod proxy;
mod references;
mod request;
#[cfg(test)]
mod tests;

use std::{collections::BTreeSet, sync::Arc};

pub(crate) use defaults::is_default_policy;
use parking_lot::Mutex;
use plan::{Keys, Plan};
use ursa_model::{
    Dataplane, FieldError, Findings, Key, Kind, Mesh, Resource, Secret, Spec, Str, Zone, ZoneInsight,
    rollout::{Order, Pin, Staging},
};
use ursa_store::{Change, Commit, Committed, Expect, Outcome, Snapshot, Store};

use crate::rollout;

/// How far back the history is searched for the commit that a repeated write stands for.
const COMMITS_SEARCHED: usize = 100;

/// This control plane's place in the deployment.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Role {
    Global,
    /// The named zone, under a global.
    Federated(Str),
    /// The named zone, with no global.
    Lone(Str),
}

impl Role {
    pub fn zone(&self) -> Option<&Str> {
        match self {
            Self::Global => None,
            Self::Federated(zone) | Self::Lone(zone) => Some(zone),
        }
    }
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// Each fault, with the position of its resource in the request.
    #[error("{}", .0.iter().map(|(_, error)| error.to_string()).collect::<Vec<_>>().join("; "))]
    Invalid(Vec<(usize, FieldError)>),
    #[error("{0} does not exist")]
    NotFound(Key),
    #[error("{0} is not at the version that was expected")]
    Stale(Key),
    #[error("{resource} is held by rollout {rollout}; wait for that to end, or run `ursactl rollout abort {rollout}`")]
    Held { resource: String, rollout: u64 },
    /// The request as a whole cannot be carried out.
    #[error("{0}")]
    Refused(String),
    #[error("cannot generate a key: {0}")]
    Keys(String),
    #[error(transparent)]
    Store(#[from] ursa_store::Error),
}

/// Resources to write together or not at all.
#[derive(Clone, Debug, Default)]
pub struct Request {
    /// Each with what its key must hold beforehand, if the caller cares.
    pub resources: Vec<(Resource, Option<Expect>)>,
    /// To delete in the same commit. Their positions follow those of `resources`.
    pub deletions: Vec<(Key, Option<Expect>)>,
    /// Set for an operator, whose writes are kept in the history.
    pub author: Option<Str>,
    pub dry_run: bool,
    /// It brings back what was there before, so a Mesh in it does not start with the defaults.
    pub restores: bool,
    pub staging: Option<Staging>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Applied {
    pub revision: u64,
    /// For each resource of the request, what became of it and what its author should know.
    pub results: Vec<(Outcome, Vec<FieldError>)>,
    /// After a dry run, all that the commit would change.
    pub changes: Vec<Change>,
    /// The rollout that it started.
    pub rollout: Option<u64>,
}

/// Cheap to clone.
#[derive(Clone)]
pub struct Admission {
    store: Store,
    role: Role,
    unsafe_delete: bool,
    origin_required: bool,
    follows_references: bool,
    furnishes_meshes: bool,
    directory: Arc<Mutex<directory::Directory>>,
}

impl Admission {
    pub fn new(store: Store, role: Role) -> Self {
        Self {
            store,
            role,
            unsafe_delete: false,
            origin_required: true,
            follows_references: true,
            furnishes_meshes: true,
            directory: Arc::default(),
        }
    }

    /// Lets a Mesh with proxies, or a connected Zone, be deleted.
    #[must_use]
    pub fn with_unsafe_delete(self, unsafe_delete: bool) -> Self {
        Self { unsafe_delete, ..self }
    }

    /// Whether a policy written in a federated zone must say that it is meant for that zone alone.
    #[must_use]
    pub fn with_origin_required(self, origin_required: bool) -> Self {
        Self { origin_required, ..self }
    }

    pub fn role(&self) -> &Role {
        &self.role
    }

    /// Why this control plane takes no writes of `kind`, if it does not.
    pub fn read_only_reason(&self, kind: Kind) -> Option<String> {
        match self.role {
            _ if kind.read_only || kind.internal => Some(format!("a {kind} is written only by the control plane")),
            Role::Global if !kind.flow.down && !kind.is::<Zone>() => {
                Some(format!("a {kind} belongs to a zone; write it on that zone's control plane"))
            }
            Role::Federated(_) if !kind.flow.up && !kind.admin_only => {
                Some(format!("a {kind} comes from global; write it on the global control plane"))
            }
            _ => None,
        }
    }

    /// The commit that writes `resource` over `snapshot`, for use in [`Store::update`].
    ///
    /// A new Mesh has its keys generated here, which is slow; prefer [`apply`](Self::apply) for those.
    pub fn prepare(&self, snapshot: &Snapshot, resource: Resource) -> Result<Commit, Error> {
        // Nobody would read the warnings, and they can cost a pass over the mesh.
        let quiet = Self { follows_references: false, ..self.clone() };
        Ok(Plan::make(&quiet, snapshot, &[(resource, None)], &mut Keys::default())?.commit)
    }

    pub async fn put(&self, resource: Resource) -> Result<Applied, Error> {
        self.apply(Request { resources: vec![(resource, None)], ..Request::default() }).await
    }

    /// Writes `resource` unless its key is taken.
    pub async fn create_if_absent(&self, resource: Resource) -> Result<(), Error> {
        match self.apply(Request { resources: vec![(resource, Some(Expect::Absent))], ..Request::default() }).await {
            Ok(_) | Err(Error::Stale(_) | Error::Held { .. }) => Ok(()),
            Err(error) => Err(error),
        }
    }

    pub async fn apply(&self, request: Request) -> Result<Applied, Error> {
        if request.dry_run {
            return self.rehearse(&request).await;
        }
        let (request, mut keys) = self.generate_keys(request).await?;
        let (mut warnings, mut rollout) = (Vec::new(), None);
        let plan = |snapshot: &Snapshot| {
            let (plan, started) = self.plan(snapshot, &request, &mut keys)?;
            (warnings, rollout) = (plan.warnings, started);
            Ok::<_, Error>(plan.commit)
        };
        let committed = self.store.update(plan).await?;
        let results = request.results(warnings, |key| committed.outcome(key));
        let mut revision = committed.revision;
        if committed.outcomes.values().all(|outcome| *outcome == Outcome::Unchanged) {
            // Whoever waits for it must hear of these resources, and not of someone else's later commit.
            revision = self.last_written(&request).await?.map_or(revision, |latest| latest.min(revision));
        }
        Ok(Applied { revision, results, changes: Vec::new(), rollout })
    }

    /// The latest revision in which an operator wrote one of the request's resources.
    async fn last_written(&self, request: &Request) -> Result<Option<u64>, Error> {
        let snapshot = self.store.snapshot();
        let stored = || request.resources.iter().filter_map(|(it, _)| snapshot.get(&it.key));
        let Some(newest) = stored().max_by_key(|it| it.version) else { return Ok(None) };
        if newest.status.is_none() || !self.store.has_ledger() {
            return Ok(Some(newest.version));
        }
        // The version may be that of a controller's commit.
        let keys: BTreeSet<&Key> = stored().map(|it| &it.key).collect();
        let log = self.store.log(0..newest.version + 1, COMMITS_SEARCHED).await?;
        let found = log.commits.iter().find(|commit| commit.outcomes.iter().any(|(key, _)| keys.contains(key)));
        let without_status = || stored().filter(|it| it.status.is_none()).map(|it| it.version).max();
        Ok(found.map(|commit| commit.authorship.revision).or_else(without_status).or(Some(newest.version)))
    }

    async fn rehearse(&self, request: &Request) -> Result<Applied, Error> {
        let snapshot = self.store.fresh().await?;
        let (plan, _) = self.plan(&snapshot, request, &mut Keys::skipped())?;
        let after = snapshot.preview(plan.commit)?;
        let changes: Vec<Change> = after.changes_since(&snapshot).filter(|it| !it.key().kind.internal).collect();
        let found = |key: &Key| changes.binary_search_by(|change| change.key().cmp(key));
        let results =
            request.results(plan.warnings, |key| found(key).map_or(Outcome::Unchanged, |at| changes[at].outcome()));
        Ok(Applied { revision: snapshot.revision(), results, changes, rollout: None })
    }

    /// Plans once off the async threads, so that the keys which new meshes need are ready for the real plan.
    async fn generate_keys(&self, request: Request) -> Result<(Request, Keys), Error> {
        let mut keys = Keys::default();
        if !request.resources.iter().any(|(resource, _)| resource.key.kind.is::<Mesh>()) {
            return Ok((request, keys));
        }
        let (admission, snapshot) = (self.clone(), self.store.fresh().await?);
        let generate = move || admission.plan(&snapshot, &request, &mut keys).map(|_| (request, keys));
        tokio::task::spawn_blocking(generate).await.map_err(|error| Error::Keys(error.to_string()))?
    }

    /// Resumes or aborts a rollout.
    pub async fn steer(&self, id: u64, order: Order, author: Str) -> Result<(), Error> {
        rollout::steer(&self.store, id, order, author).await
    }

    /// Deletes a resource and all that it owns.
    pub async fn delete(&self, key: &Key, expect: Option<Expect>, author: Option<Str>) -> Result<Committed, Error> {
        let plan = |snapshot: &Snapshot| {
            let mut commit = Commit::new();
            match snapshot.get(key) {
                Some(stored) => {
                    plan::check_expectation(key, Some(stored), expect)?;
                    self.check_deletion(snapshot, stored)?;
                    rollout::check_deletion(snapshot, key, &mut commit)?;
                    commit.delete_if(key.clone(), Expect::Version(stored.version))
                }
                None if snapshot.is_unreadable(key) => commit.delete(key.clone()),
                None => return Err(Error::NotFound(key.clone())),
            };
            if let Some(author) = &author {
                commit.by(author.clone());
            }
            Ok(commit)
        };
        self.store.update(plan).await
    }

    pub fn check_deletion(&self, snapshot: &Snapshot, stored: &Resource) -> Result<(), Error> {
        let (key, mut findings) = (&stored.key, Findings::default());
        let mut check = findings.check();
        if let Some(reason) = self.read_only_reason(key.kind) {
            check.field("type").error(reason);
        }
        labels::check_not_a_copy(&self.role, stored, &mut check);
        if key.kind.is::<Mesh>() && !self.unsafe_delete {
            let proxies = snapshot.list_in(Dataplane::kind(), &key.name).count();
            check.field("mesh").require(proxies == 0, format!("still has {proxies} Dataplanes; remove them first"));
        }
        if key.kind.is::<Zone>() && !self.unsafe_delete {
            let online = snapshot.typed::<ZoneInsight>("", &key.name).is_some_and(|insight| insight.is_online());
            check.field("zone").require(!online, "is still connected; stop its control plane first");
        }
        if key.kind.is::<Secret>()
            && let Some(mesh) = snapshot.typed::<Mesh>("", &key.mesh)
        {
            for backend in mesh.ca_backends().iter().filter(|backend| authority::uses(&key.mesh, backend, &key.name)) {
                check
                    .field("name")
                    .error(format!("is used by the mesh's mTLS backend {}; remove that first", backend.name));
            }
        }
        if key.kind.is::<Secret>() {
            check_not_an_earlier_authority(snapshot, key)?;
        }
        match findings.errors {
            errors if errors.is_empty() => Ok(()),
            errors => Err(Error::Invalid(errors.into_iter().map(|error| (0, error)).collect())),
        }
    }
}

/// While a rollout changes a Mesh, some zones have its earlier version, and a revert would bring that back.
fn check_not_an_earlier_authority(snapshot: &Snapshot, secret: &Key) -> Result<(), Error> {
    let mesh = Key::global::<Mesh>(secret.mesh.clone());
    let Some(pin) = snapshot.get(&Pin::key_of(&mesh)).and_then(|pin| pin.spec::<Pin>()) else { return Ok(()) };
    let earlier = pin.earlier(&mesh).ok().flatten();
    let backends = earlier.as_ref().and_then(Resource::spec::<Mesh>).map(Mesh::ca_backends).unwrap_or_default();
    if backends.iter().any(|backend| authority::uses(&secret.mesh, backend, &secret.name)) {
        return Err(Error::Held { resource: secret.to_string(), rollout: pin.rollout });
    }
    Ok(())
}

impl Request {
    /// Pairs the outcome of each resource and deletion with its warnings.
    fn results(
        &self,
        warnings: Vec<Vec<FieldError>>,
        outcome: impl Fn(&Key) -> Outcome,
    ) -> Vec<(Outcome, Vec<FieldError>)> {
        let written = self.resources.iter().map(|(resource, _)| outcome(&resource.key)).zip(warnings);
        written.chain(self.deletions.iter().map(|(key, _)| (outcome(key), Vec::new()))).collect()
    }
}
