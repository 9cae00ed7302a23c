use std::{collections::BTreeMap, sync::Arc};

use ursa_model::{
    Check, Dataplane, FieldError, Key, Mesh, MeshExternalService, MeshService, Registry, Resource, Scope, Secret,
    ZoneIngress,
};
use ursa_store::{Commit, Expect, Snapshot};

use super::{
    Admission, Error, authority, client_certificate, defaults, labels, prerequisites, proxy, references::References,
};
use crate::rollout;

/// A request turned into one commit.
pub(super) struct Plan {
    pub commit: Commit,
    /// By resource, in the request's order.
    pub warnings: Vec<Vec<FieldError>>,
}

/// The store as it will be: the request's resources over a snapshot. So their order in a file does not matter.
pub(super) struct Future<'a> {
    pub registry: &'a Registry,
    pub snapshot: &'a Snapshot,
    pub requested: BTreeMap<&'a Key, &'a Resource>,
}

impl Future<'_> {
    pub fn get(&self, key: &Key) -> Option<&Resource> {
        self.requested.get(key).copied().or_else(|| self.snapshot.get(key).map(Arc::as_ref))
    }

    pub fn secret(&self, mesh: &str, name: &str) -> Option<&[u8]> {
        Some(&self.get(&Key::of::<Secret>(mesh, name))?.spec::<Secret>()?.data)
    }
}

/// Generated secrets, kept across the attempts at one request because keys are slow to make.
#[derive(Default)]
pub(super) struct Keys {
    made: BTreeMap<Key, Vec<Resource>>,
    skip: bool,
}

impl Keys {
    /// For a dry run, which needs none.
    pub fn skipped() -> Self {
        Self { skip: true, ..Self::default() }
    }

    /// The secrets that `generate` makes together. `first` names one of them.
    pub fn get_or_make(
        &mut self,
        first: Key,
        generate: impl FnOnce() -> Result<Vec<Resource>, ursa_identity::Error>,
    ) -> Result<Vec<Resource>, Error> {
        if !self.skip && !self.made.contains_key(&first) {
            self.made.insert(first.clone(), generate().map_err(|error| Error::Keys(error.to_string()))?);
        }
        Ok(self.made.get(&first).cloned().unwrap_or_default())
    }
}

impl Plan {
    pub fn make(
        admission: &Admission,
        snapshot: &Snapshot,
        resources: &[(Resource, Option<Expect>)],
        keys: &mut Keys,
    ) -> Result<Self, Error> {
        let future = Future {
            registry: admission.store.registry(),
            snapshot,
            requested: resources.iter().map(|(each, _)| (&each.key, each)).collect(),
        };
        let mut references = References::new(&future, &admission.directory);
        let (mut commit, mut errors, mut warnings) = (Commit::new(), Vec::new(), Vec::new());
        for (index, (resource, expect)) in resources.iter().enumerate() {
            let stored = snapshot.get(&resource.key);
            check_expectation(&resource.key, stored, *expect)?;
            rollout::check_not_held(snapshot, &resource.key)?;
            let mut findings = resource.validate();
            let admitted = admit(admission, &future, resource.clone(), &mut findings.check());
            if admission.follows_references {
                references.warn_of_unknown(resource, &mut findings.check());
                prerequisites::warn_of_missing(&future, &admitted, &mut findings.check());
            }
            if snapshot.is_unreadable(&resource.key) {
                commit.put(admitted);
            } else {
                commit.put_if(admitted, Expect::still(stored));
            }
            errors.extend(findings.errors.into_iter().map(|error| (index, error)));
            warnings.push(findings.warnings);
        }
        if !errors.is_empty() {
            return Err(Error::Invalid(errors));
        }

        for (resource, _) in resources {
            let is_new = admission.furnishes_meshes && !snapshot.contains(&resource.key);
            add_companions(admission, &future, resource, is_new, keys, &mut commit)?;
        }
        Ok(Self { commit, warnings })
    }
}

/// What a Mesh needs in order to work, and what a new one starts with.
pub(super) fn add_companions(
    admission: &Admission,
    future: &Future<'_>,
    resource: &Resource,
    is_new: bool,
    keys: &mut Keys,
    commit: &mut Commit,
) -> Result<(), Error> {
    let (Some(mesh), name) = (resource.spec::<Mesh>(), &resource.key.name) else { return Ok(()) };
    let mut companions = authority::missing_secrets(name, mesh, future, keys)?;
    if is_new {
        companions.extend(defaults::signing_key(name, future, keys)?);
        companions.extend(defaults::policies(name, mesh, future.registry));
    }
    for mut companion in companions.into_iter().filter(|companion| future.get(&companion.key).is_none()) {
        companion.labels = labels::computed(&admission.role, &companion);
        commit.create(companion.with_owner(resource.key.clone()));
    }
    Ok(())
}

pub(super) fn check_expectation(
    key: &Key,
    stored: Option<&Arc<Resource>>,
    expect: Option<Expect>,
) -> Result<(), Error> {
    let holds = match expect {
        None => true,
        Some(Expect::Present) => stored.is_some(),
        Some(exact) => exact == Expect::still(stored),
    };
    if holds { Ok(()) } else { Err(Error::Stale(key.clone())) }
}

/// The resource as it is to be stored.
fn admit(admission: &Admission, future: &Future<'_>, mut resource: Resource, check: &mut Check<'_>) -> Resource {
    let key = resource.key.clone();
    if let Some(reason) = admission.read_only_reason(key.kind) {
        check.field("type").error(reason);
        return resource;
    }
    let stored = future.snapshot.get(&key).map(Arc::as_ref);
    resource.labels = labels::admit(admission, &resource, stored, check);
    resource.status = stored.and_then(|stored| stored.status.clone());
    resource.owner = stored.and_then(|stored| stored.owner.clone());

    if key.kind.scope == Scope::Mesh {
        let mesh_key = Key::global::<Mesh>(key.mesh.clone());
        match future.get(&mesh_key).and_then(Resource::spec::<Mesh>) {
            None => check.field("mesh").error(format!("there is no Mesh named {:?}; create it first", key.mesh)),
            Some(mesh) => {
                resource.spec = resource.spec.edited(|dataplane: &mut Dataplane| {
                    proxy::complete_dataplane(dataplane, stored.and_then(Resource::spec), mesh, &admission.role);
                    proxy::check_constraints(dataplane, mesh, check);
                });
            }
        }
        resource.owner.get_or_insert(mesh_key);
    }
    resource.spec = resource
        .spec
        .edited(|ingress: &mut ZoneIngress| proxy::keep_services(ingress, stored.and_then(Resource::spec)));
    // What the controller found stays, or applying a service again would cut its callers off for a moment.
    if let Some(stored) = stored.and_then(Resource::spec::<MeshService>) {
        let found = (stored.state, stored.identities.clone());
        resource.spec = resource.spec.edited(|service: &mut MeshService| (service.state, service.identities) = found);
    }
    if let Some(mesh) = resource.spec::<Mesh>() {
        authority::check(&key.name, mesh, stored.and_then(Resource::spec), future, check);
    }
    if let Some(service) = resource.spec::<MeshExternalService>() {
        client_certificate::check(&key.mesh, service, future, check);
    }
    resource
}
