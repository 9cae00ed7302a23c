//! The one path by which operators and connecting proxies write to the store.
//!
//! It decides who may own what, computes labels, and adds to a commit whatever its resources need in order to work.

mod authority;
mod defaults;
mod directory;
mod external;
mod labels;
mod plan;
mod prerequisites;
mod proxy;
mod references;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use parking_lot::Mutex;
use plan::{Keys, Plan};
use ursa_model::{Dataplane, FieldError, Findings, Key, Kind, Mesh, Resource, Secret, Spec, Str, Zone, ZoneInsight};
use ursa_store::{Commit, Committed, Expect, Outcome, Snapshot, Store};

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
    /// Set for an operator, whose writes are kept in the history.
    pub author: Option<Str>,
    pub dry_run: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Applied {
    pub revision: u64,
    /// For each resource of the request, what became of it and what its author should know.
    pub results: Vec<(Outcome, Vec<FieldError>)>,
}

/// Cheap to clone.
#[derive(Clone)]
pub struct Admission {
    store: Store,
    role: Role,
    unsafe_delete: bool,
    origin_required: bool,
    follows_references: bool,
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
            Ok(_) | Err(Error::Stale(_)) => Ok(()),
            Err(error) => Err(error),
        }
    }

    pub async fn apply(&self, request: Request) -> Result<Applied, Error> {
        let Request { resources, author, dry_run } = request;
        if dry_run {
            let snapshot = self.store.fresh().await?;
            let plan = Plan::make(self, &snapshot, &resources, &mut Keys::skipped())?;
            let after = snapshot.preview(plan.commit)?;
            let outcomes =
                resources.iter().map(|(Resource { key, .. }, _)| match (snapshot.get(key), after.get(key)) {
                    (None, _) => Outcome::Created,
                    (Some(old), Some(new)) if old.same_content(new) => Outcome::Unchanged,
                    _ => Outcome::Changed,
                });
            return Ok(Applied { revision: snapshot.revision(), results: outcomes.zip(plan.warnings).collect() });
        }

        let (resources, mut keys) = self.generate_keys(resources).await?;
        let mut warnings = Vec::new();
        let plan = |snapshot: &Snapshot| {
            let mut plan = Plan::make(self, snapshot, &resources, &mut keys)?;
            warnings = plan.warnings;
            if let Some(author) = &author {
                plan.commit.by(author.clone());
            }
            Ok::<_, Error>(plan.commit)
        };
        let committed = self.store.update(plan).await?;
        let outcomes = resources.iter().map(|(resource, _)| committed.outcome(&resource.key));
        Ok(Applied { revision: committed.revision, results: outcomes.zip(warnings).collect() })
    }

    /// Plans once off the async threads, so that the keys which new meshes need are ready for the real plan.
    async fn generate_keys(&self, resources: Writes) -> Result<(Writes, Keys), Error> {
        let mut keys = Keys::default();
        if !resources.iter().any(|(resource, _)| resource.key.kind.is::<Mesh>()) {
            return Ok((resources, keys));
        }
        let (admission, snapshot) = (self.clone(), self.store.fresh().await?);
        let generate = move || Plan::make(&admission, &snapshot, &resources, &mut keys).map(|_| (resources, keys));
        tokio::task::spawn_blocking(generate).await.map_err(|error| Error::Keys(error.to_string()))?
    }

    /// Deletes a resource and all that it owns.
    pub async fn delete(&self, key: &Key, expect: Option<Expect>, author: Option<Str>) -> Result<Committed, Error> {
        let plan = |snapshot: &Snapshot| {
            let mut commit = Commit::new();
            match snapshot.get(key) {
                Some(stored) => {
                    plan::check_expectation(key, Some(stored), expect)?;
                    self.check_deletion(snapshot, stored)?;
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
        match findings.errors {
            errors if errors.is_empty() => Ok(()),
            errors => Err(Error::Invalid(errors.into_iter().map(|error| (0, error)).collect())),
        }
    }
}

type Writes = Vec<(Resource, Option<Expect>)>;
