mod fallbacks;
mod machines;
mod network;
mod questions;
mod repair;
mod restore;
mod wire;

use serde_json::{Value, json};
use ursa_model::{Key, Kind, Registry, Resource, Spec, core_kinds};
use ursa_store::Snapshot;

fn registry() -> Registry {
    Registry::new(core_kinds().into_iter().chain(ursa_policies::kinds()))
}

fn kind(name: &str) -> Kind {
    registry().by_name(name).unwrap()
}

fn resource(kind_name: &str, mesh: &str, name: &str, spec: Value) -> Resource {
    let kind = kind(kind_name);
    Resource::from_body(Key::new(kind, mesh, name), (kind.codec.spec_from_json)(&spec.to_string()).unwrap())
}

fn timeout(name: &str, idle: &str) -> Resource {
    let spec = json!({"to": [{"targetRef": {"kind": "Mesh"}, "default": {"idleTimeout": idle}}]});
    resource("MeshTimeout", "default", name, spec)
}

fn ingress(name: &str) -> Resource {
    resource("ZoneIngress", "", name, json!({"networking": {"address": "127.0.0.1", "port": 10001}}))
}

fn cluster_id(id: &str) -> Resource {
    resource("Config", "", ursa_model::Config::CLUSTER_ID, json!({"config": id}))
}

/// The names of a kind's resources, as their authors wrote them.
fn names(snapshot: &Snapshot, kind_name: &str) -> Vec<String> {
    let mut names: Vec<_> = snapshot.list(kind(kind_name)).map(|it| it.display_name().to_string()).collect();
    names.sort();
    names
}

fn zone(name: &str, enabled: bool) -> Resource {
    resource(ursa_model::Zone::kind().name, "", name, json!({"enabled": enabled}))
}
