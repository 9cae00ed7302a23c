//! The resources that are the model's registers, and the people who edit them through any replica.

use std::sync::{Arc, LazyLock};

use anyhow::{Result, anyhow};
use serde_json::json;
use ursa_control::admission::Request;
use ursa_model::{Registry, Resource, Str, read::Decoder};
use ursa_store::Expect;

use crate::{
    model::Value,
    revisions::{self, Write},
    scenario::Fleet,
    site::{GLOBAL, Process, Site},
    world::World,
};

pub const MESH: &str = "demo";
/// Each has a timeout on global, named after it. The first also has a port in each zone.
pub const SERVICES: [&str; 2] = ["cart", "search"];
/// What is added to a serial number, to make seconds or a port that no default has.
pub const OFFSET: u32 = 1000;

pub static REGISTRY: LazyLock<Registry> = LazyLock::new(ursa::registry);
static DECODER: LazyLock<Decoder> = LazyLock::new(|| Decoder::new(REGISTRY.clone()));

pub fn decode(document: serde_json::Value) -> Result<Resource> {
    Ok(DECODER.decode(document).map_err(|errors| anyhow!("{errors:?}"))?.resource)
}

pub fn register_of(resource: &Resource) -> Option<&Str> {
    resource.labels.get("register")
}

pub fn value_of(resource: &Resource) -> Value {
    resource.labels.get("serial")?.parse().ok()
}

pub fn backend_of(zone: &str) -> Str {
    format!("backend-{zone}").into()
}

pub fn registers_at(site: &str) -> Vec<Str> {
    if site == GLOBAL { SERVICES.map(Str::from).into() } else { vec![backend_of(site)] }
}

pub fn resource(name: &str, serial: u32) -> Result<Resource> {
    let (labels, number) = (json!({"register": name, "serial": serial.to_string()}), OFFSET + serial);
    if SERVICES.contains(&name) {
        let (target, timeout) = (json!({"kind": "MeshService", "name": name}), format!("{number}s"));
        let spec = json!({"to": [{"targetRef": target, "default": {"connectionTimeout": timeout}}]});
        return decode(json!({"type": "MeshTimeout", "mesh": MESH, "name": name, "labels": labels, "spec": spec}));
    }
    let inbound = |port, service| json!({"port": port, "tags": {"kuma.io/service": service}});
    let networking =
        json!({"address": "192.0.2.1", "inbound": [inbound(number, SERVICES[0]), inbound(80, SERVICES[1])]});
    decode(json!({"type": "Dataplane", "mesh": MESH, "name": name, "labels": labels, "networking": networking}))
}

/// Edits until dropped. Two people often edit the same resource at once.
pub async fn work(world: Arc<World>, fleet: Arc<Fleet>, site: Arc<Site>) -> Result<()> {
    let registers = registers_at(site.name);
    loop {
        world.pause(0..9000 / registers.len() as u64).await;
        let name = world.pick(&registers);
        for _ in 0..*world.pick(&[1, 1, 2]) {
            let Some(edit) = Edit::at(&world, &site) else { continue };
            let (world, fleet, site, name) = (world.clone(), fleet.clone(), site.clone(), name.clone());
            tokio::spawn(async move {
                if let Ok(write) = edit.make(&name).await
                    && world.chance(60)
                {
                    revisions::follow(&world, &fleet, &site, &write).await;
                }
            });
        }
    }
}

pub struct Edit {
    world: Arc<World>,
    through: String,
    process: Process,
    may_delete: bool,
}

impl Edit {
    /// Through any replica that runs.
    pub fn at(world: &Arc<World>, site: &Site) -> Option<Self> {
        let (replica, process) = site.any()?;
        Some(Self { world: world.clone(), through: replica.name.clone(), process, may_delete: site.name == GLOBAL })
    }

    /// Reads, and then writes if the resource is still what was read, as with `If-Match`.
    pub async fn make(self, name: &Str) -> Result<Write> {
        let (world, key, admission) = (&self.world, resource(name, 0)?.key, self.process.plane.admission());
        let floor = world.model(|model| model.floor(name));
        let snapshot = self.process.store.fresh().await?;
        let (old, expect) = (snapshot.get(&key).and_then(|it| value_of(it)), Some(Expect::still(snapshot.get(&key))));
        world.check(|model| model.read(name, floor, old));

        let (delete, author) = (self.may_delete && old.is_some() && world.chance(20), Some("operator".into()));
        let new = world.model(|model| model.attempt(name, old, delete));
        let result = match new {
            None => admission.delete(&key, expect, author).await.map(|done| done.revision),
            Some(serial) => {
                let resources = vec![(resource(name, serial)?, expect)];
                admission.apply(Request { resources, author, ..Request::default() }).await.map(|done| done.revision)
            }
        };
        let answer = result.as_ref().map_or_else(ToString::to_string, |revision| format!("revision {revision}"));
        world.note(&self.through, format_args!("is asked to take {name} from {old:?} to {new:?}: {answer}"));
        let revision = result?;
        let place = world.model(|model| model.acknowledged(name, old, new));
        let place = place.inspect_err(|violation| world.fail(violation.clone())).map_err(anyhow::Error::msg)?;
        Ok(Write { register: name.clone(), place, revision })
    }
}
