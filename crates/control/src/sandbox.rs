//! Translates beside the serving engine, to say what a change would do or how a call goes.
//!
//! Each question gets a world of its own, made from a snapshot and dropped with the answer. It does no I/O: it takes
//! the host names and files that the serving engine has looked up, and the node metadata in the proxies' insights.

use std::{collections::BTreeSet, net::Ipv4Addr, num::NonZero, sync::Arc, thread};

use tokio::sync::Semaphore;
use ursa_model::{
    Body, Dataplane, Key, Mesh, MeshIdentity, Resource, Spec, Str, ZoneEgress, ZoneIngress,
    common::{Condition, ConditionStatus},
    identity::MeshIdentityStatus,
    label,
    preview::{CallRequest, Finding, Reception},
};
use ursa_store::{Commit, Snapshot};
use ursa_translate::{
    Installation, World,
    access::Chart,
    analysis::{self, Survey},
    diff::{self, ZoneDiff},
    explain::{self, Arrival, Departure},
    identity::READY,
    world::{Answer, Lookup, Lookups},
};

use crate::{admission::is_default_policy, controllers::services, driver::Driver, proxies::insight::node_of};

/// Cheap to clone. Each method fails with a sentence that says why.
#[derive(Clone)]
pub struct Sandbox {
    installation: Installation,
    services: services::Settings,
    /// Global has none.
    driver: Option<Driver>,
    /// Leaves at least half of the cores to serving, and bounds the memory.
    turns: Arc<Semaphore>,
}

type Answers = Vec<(Lookup, Option<Answer>)>;

impl Sandbox {
    pub fn new(installation: Installation, services: services::Settings, driver: Option<Driver>) -> Self {
        let cores = thread::available_parallelism().map_or(1, NonZero::get);
        Self { installation, services, driver, turns: Arc::new(Semaphore::new((cores / 2).clamp(1, 4))) }
    }

    /// What committing these writes over `snapshot` would do. `None` deletes.
    pub async fn diff(&self, snapshot: Snapshot, writes: Vec<(Key, Option<Resource>)>) -> Result<ZoneDiff, String> {
        self.run(move |sandbox, answers| {
            // A Mesh goes by its own name. Any other resource of global scope may bear on every mesh.
            let mesh_of = |key: &Key| if key.kind.is::<Mesh>() { key.name.clone() } else { key.mesh.clone() };
            let meshes: BTreeSet<Str> = writes.iter().map(|(key, _)| mesh_of(key)).collect();
            let (before, after) = sandbox.before_and_after(snapshot, writes).map_err(|error| error.to_string())?;

            let kinds = [Dataplane::kind(), ZoneIngress::kind(), ZoneEgress::kind()];
            let proxies = kinds.into_iter().flat_map(|kind| before.list(kind).chain(after.list(kind)));
            let own = proxies.filter(|it| !it.labels.has(label::ORIGIN, label::ORIGIN_GLOBAL));
            let concerned = |key: &&Key| key.mesh.is_empty() || meshes.contains("") || meshes.contains(&key.mesh);
            let keys: BTreeSet<&Key> = own.map(|proxy| &proxy.key).filter(concerned).collect();
            let proxies = keys.into_iter().map(|key| (key.clone(), node_of(&before, key))).collect();
            Ok(diff::compare(sandbox.world(before.iter(), answers), proxies, |world| {
                after.changes_since(&before).for_each(|it| world.apply(it.old.as_ref(), it.new.as_ref()));
            }))
        })
        .await?
    }

    /// `None` if the Dataplane has no configuration here.
    pub async fn depart(
        &self,
        snapshot: Snapshot,
        from: Key,
        request: CallRequest,
    ) -> Result<Option<Departure>, String> {
        self.run(move |sandbox, answers| {
            let mut world = sandbox.world(seen_from(&snapshot, &from.mesh), answers);
            let node = node_of(&snapshot, &from);
            world.engine.inspect(|view| explain::depart(view, from, node, &request))
        })
        .await
    }

    pub async fn arrive(&self, snapshot: Snapshot, arrival: Arrival) -> Result<Vec<Reception>, String> {
        self.run(move |sandbox, answers| {
            let mut world = sandbox.world(seen_from(&snapshot, &arrival.mesh), answers);
            world.engine.inspect(|view| explain::arrive(view, &arrival))
        })
        .await
    }

    pub async fn chart(&self, snapshot: Snapshot, mesh: Str) -> Result<Chart, String> {
        self.run(move |sandbox, answers| {
            let mut world = sandbox.world(seen_from(&snapshot, &mesh), answers);
            let keys = snapshot.entries(Dataplane::kind(), Some(mesh.as_str())).map(|(key, _)| key);
            let dataplanes = keys.map(|key| (key.clone(), node_of(&snapshot, key))).collect();
            world.engine.inspect(|view| Chart::of(view, &mesh, dataplanes))
        })
        .await
    }

    /// Global can do this too, as it holds a copy of every zone's proxies, services and policies.
    pub async fn analyze(&self, snapshot: Snapshot, mesh: Str, survey: Survey) -> Result<Vec<Finding>, String> {
        self.run(move |sandbox, answers| {
            let is_global = sandbox.driver.is_none();
            let as_in_zones =
                |it: &Arc<Resource>| is_global.then(|| in_force(it)).flatten().unwrap_or_else(|| it.clone());
            let resources: Vec<_> = seen_from(&snapshot, &mesh).map(as_in_zones).collect();
            let mut world = sandbox.world(resources.iter(), answers);
            // A proxy must have an address to be looked at, but which one makes no difference.
            let lookups = world.engine.inspect(|view| view.get(&Lookups));
            for host in lookups.iter().filter(|lookup| matches!(lookup, Lookup::Host(_))) {
                world.answer(host, Some(Answer::Addresses([Ipv4Addr::UNSPECIFIED.into()].into())));
            }
            let mut findings = world.engine.inspect(|view| analysis::analyze(view, &mesh, &survey));
            // The defaults are there to be overridden, and for proxies that may never come.
            findings.retain(|Finding { resource, .. }| !is_default_policy(&resource.kind, &mesh, &resource.name));
            findings
        })
        .await
    }

    async fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Self, Answers) -> T + Send + 'static,
    ) -> Result<T, String> {
        let turn = self.turns.clone().acquire_owned().await.map_err(|error| error.to_string())?;
        let answers = match &self.driver {
            None => Answers::new(),
            Some(driver) if !driver.is_ready() => return Err("it has yet to build any configuration".into()),
            Some(driver) => {
                let known = driver.inspect(|view| {
                    view.get(&Lookups).iter().map(|lookup| (lookup.clone(), (*view.read(lookup)).clone())).collect()
                });
                known.await.map_err(|error| error.to_string())?
            }
        };
        let sandbox = self.clone();
        let working = tokio::task::spawn_blocking(move || {
            let _turn = turn;
            work(&sandbox, answers)
        });
        working.await.map_err(|error| error.to_string())
    }

    fn world<'a>(&self, resources: impl Iterator<Item = &'a Arc<Resource>>, answers: Answers) -> World {
        let mut world = World::new(self.installation.clone());
        resources.for_each(|resource| world.apply(None, Some(resource)));
        answers.into_iter().for_each(|(lookup, answer)| world.answer(&lookup, answer));
        world
    }

    /// Services get their addresses and identities from a controller, whose work is part of a change's effect.
    fn before_and_after(
        &self,
        snapshot: Snapshot,
        writes: Vec<(Key, Option<Resource>)>,
    ) -> ursa_store::Result<(Snapshot, Snapshot)> {
        let only_policies = writes.iter().all(|(key, _)| key.kind.policy.is_some());
        let mut commit = Commit::new();
        for (key, write) in writes {
            match write {
                Some(resource) => commit.put(resource),
                None => commit.delete(key),
            };
        }
        // Only an operator may write over what cannot be read.
        let after = snapshot.preview(commit.by("preview"))?;
        if only_policies {
            return Ok((snapshot, after));
        }
        let settled = |snapshot| services::settled(&self.installation.zone, &self.services, snapshot);
        Ok((settled(&snapshot)?, settled(&after)?))
    }
}

/// A mesh's resources, and those of global scope.
fn seen_from<'a>(snapshot: &'a Snapshot, mesh: &'a str) -> impl Iterator<Item = &'a Arc<Resource>> {
    snapshot.kinds().flat_map(move |kind| snapshot.list_in(kind, "").chain(snapshot.list_in(kind, mesh)))
}

/// Each zone keeps its own status for a MeshIdentity of global's.
fn in_force(resource: &Resource) -> Option<Arc<Resource>> {
    resource.spec::<MeshIdentity>().filter(|_| resource.status.is_none())?.provider.as_ref()?;
    let ready = Condition { r#type: READY.into(), status: ConditionStatus::True, ..Condition::default() };
    let status = Some(Body::new(MeshIdentityStatus { conditions: vec![ready] }));
    Some(Arc::new(Resource { status, ..resource.clone() }))
}
