//! A whole request as one commit: its writes, its deletions, and the rollout that it starts.

use std::collections::BTreeSet;

use ursa_model::{FieldError, Key, Mesh, Scope};
use ursa_store::{Commit, Expect, Snapshot};

use super::{
    Admission, Error, Request, Role,
    plan::{Keys, Plan, check_expectation},
};
use crate::rollout;

impl Admission {
    /// Also returns the id of the rollout, if the commit starts one.
    pub(super) fn plan(
        &self,
        snapshot: &Snapshot,
        request: &Request,
        keys: &mut Keys,
    ) -> Result<(Plan, Option<u64>), Error> {
        let admission = Self { furnishes_meshes: !request.restores, ..self.clone() };
        let mut plan = Plan::make(&admission, snapshot, &request.resources, keys)?;
        self.add_deletions(snapshot, request, &mut plan.commit)?;
        if let Some(author) = &request.author {
            plan.commit.by(author.clone());
        }
        let Some(staging) = &request.staging else { return Ok((plan, None)) };
        if self.role != Role::Global {
            return Err(Error::Refused("stages are zones, so only the global control plane takes them".into()));
        }
        let rollout = rollout::start(snapshot, &mut plan.commit, staging, request.author.clone().unwrap_or_default())?;
        Ok((plan, rollout))
    }

    fn add_deletions(&self, snapshot: &Snapshot, request: &Request, commit: &mut Commit) -> Result<(), Error> {
        if request.deletions.is_empty() {
            return Ok(());
        }
        let (mut doomed, mut meshes) = (Vec::new(), BTreeSet::new());
        for (index, (key, expect)) in (request.resources.len()..).zip(&request.deletions) {
            check_expectation(key, snapshot.get(key), *expect)?;
            let Some(stored) = snapshot.get(key) else { continue };
            rollout::check_deletion(snapshot, key, commit)?;
            commit.require(key.clone(), Expect::Version(stored.version));
            if key.kind.is::<Mesh>() {
                meshes.insert(&key.name);
            } else {
                commit.delete(key.clone());
            }
            doomed.push((index, stored));
        }
        let loses_mesh = |key: &Key| key.kind.scope == Scope::Mesh && meshes.contains(&key.mesh);
        let orphans = request.resources.iter().enumerate().filter(|(_, (resource, _))| loses_mesh(&resource.key));
        let reason = "would be deleted by the same request; keep the Mesh, or leave this out too";
        let mut errors: Vec<_> =
            orphans.map(|(index, _)| (index, FieldError { field: "mesh".into(), reason: reason.into() })).collect();

        // What still needs a resource is judged on the rest of the commit, which may delete or change that too.
        let rest = snapshot.preview(commit.clone())?;
        for (index, stored) in doomed.into_iter().filter(|(_, stored)| !loses_mesh(&stored.key)) {
            match self.check_deletion(&rest, stored) {
                Err(Error::Invalid(found)) => errors.extend(found.into_iter().map(|(_, error)| (index, error))),
                other => other?,
            }
            commit.delete(stored.key.clone());
        }
        if errors.is_empty() { Ok(()) } else { Err(Error::Invalid(errors)) }
    }
}
