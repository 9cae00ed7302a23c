//! For a store that others write to directly, as Kubernetes' users do: judging a write, and completing it afterwards.

use std::time::Duration;

use ursa_identity::secret_names::dataplane_signing_key_prefix;
use ursa_model::{FieldError, Mesh, Resource, Secret, Spec, label};
use ursa_store::{Commit, Snapshot, Store};

use super::{
    Admission, Error,
    plan::{Future, Keys, Plan, add_companions},
};

const RETRY_AFTER: Duration = Duration::from_secs(1);

impl Admission {
    /// The resource as it would be stored, with its warnings. Nothing is written.
    pub fn judge(&self, resource: Resource) -> Result<(Resource, Vec<FieldError>), Error> {
        let key = resource.key.clone();
        let mut plan = Plan::make(self, &self.store.snapshot(), &[(resource, None)], &mut Keys::skipped())?;
        let admitted =
            plan.commit.writes().find(|(written, _)| **written == key).and_then(|(_, resource)| resource.cloned());
        Ok((admitted.ok_or(Error::NotFound(key))?, plan.warnings.pop().unwrap_or_default()))
    }

    /// Gives each Mesh that was written here its keys, and a new one its default policies. Returns when `store` closes.
    pub async fn complete_meshes(&self, store: Store) {
        let mut snapshots = store.watch();
        loop {
            let planned = snapshots.borrow_and_update().clone();
            let (admission, now) = (self.clone(), planned.clone());
            let Ok(commit) = tokio::task::spawn_blocking(move || admission.missing_companions(&now)).await else {
                return;
            };
            match async { Ok::<_, Error>(store.commit(commit?).await?) }.await {
                Ok(_) => {}
                Err(Error::Store(ursa_store::Error::Closed)) => return,
                Err(error) => {
                    tracing::warn!(%error, "cannot complete a mesh; will try again");
                    tokio::time::sleep(RETRY_AFTER).await;
                    continue;
                }
            }
            if snapshots.wait_for(|now| now.changes_of(Mesh::kind(), &planned).next().is_some()).await.is_err() {
                return;
            }
        }
    }

    fn missing_companions(&self, snapshot: &Snapshot) -> Result<Commit, Error> {
        let future = Future { registry: self.store.registry(), snapshot, requested: Default::default() };
        let mut commit = Commit::new();
        for mesh in snapshot.list(Mesh::kind()).filter(|mesh| !mesh.labels.has(label::ORIGIN, label::ORIGIN_GLOBAL)) {
            // The signing key is written last, so it shows that the defaults were made, even if they are gone now.
            let prefix = dataplane_signing_key_prefix(&mesh.key.name);
            let is_new = snapshot.list_prefixed(Secret::kind(), &mesh.key.name, &prefix).next().is_none();
            add_companions(self, &future, mesh, is_new, &mut Keys::default(), &mut commit)?;
        }
        Ok(commit)
    }
}
