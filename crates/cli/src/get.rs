use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use clap::Args;
use reqwest::Method;
use serde_json::value::RawValue;
use ursa_model::{Dataplane, Kind, Mesh, Scope, Str, Zone, label};

use crate::{
    output::{Format, Table, ago, print},
    session::Session,
    target::{self, Item, Place, Selection},
};

#[derive(Args)]
pub struct Options {
    /// A type such as meshes, dataplanes or meshtimeouts, in the singular or the plural
    #[arg(value_name = "TYPE")]
    kind: String,
    /// One resource's name or display name
    name: Option<String>,
    #[command(flatten)]
    selection: Selection,
    #[arg(short, long, value_enum, default_value_t)]
    output: Format,
}

#[derive(Args)]
pub struct DeleteOptions {
    /// A type such as mesh, dataplane or meshtimeout
    #[arg(value_name = "TYPE")]
    kind: String,
    name: String,
    #[command(flatten)]
    place: Place,
}

pub fn run(session: &Session, options: &Options) -> Result<()> {
    let kind = target::kind(&session.registry, &options.kind)?;
    let Some(name) = &options.name else {
        let listing = options.selection.list(session, kind, &[], &[])?;
        return options.output.print(&listing, || Ok(table(kind, &listing.parse()?)));
    };
    let key = options.selection.place.find(session, kind, name)?;
    let resource: Box<RawValue> = session.client()?.json(&target::path(&key, &[]), &[])?;
    options.output.print(&resource, || Ok(table(kind, &[serde_json::from_str(resource.get())?])))
}

pub fn delete(session: &Session, options: &DeleteOptions) -> Result<()> {
    let key = options.place.find(session, target::kind(&session.registry, &options.kind)?, &options.name)?;
    session.client()?.send(Method::DELETE, &target::path(&key, &[]), &[], None)?;
    print(format!("{key} deleted\n"))
}

fn table(kind: Kind, items: &[Item]) -> Table {
    let mut table = Table::default();
    name_columns(&mut table, kind, items);
    let on = |on| if on { "on" } else { "off" };
    if kind.is::<Mesh>() {
        let meshes: Vec<Mesh> = items.iter().map(|item| item.part(None)).collect();
        let mtls = |mesh: &Mesh| mesh.enabled_ca().map_or("off".into(), |ca| format!("{}/{}", ca.r#type, ca.name));
        table.column("mTLS", &meshes, mtls);
        table.column("LOCALITY", &meshes, |mesh| on(mesh.is_locality_aware()));
        table.column("ZONEEGRESS", &meshes, |mesh| on(mesh.uses_zone_egress()));
    } else if kind.is::<Dataplane>() {
        let dataplanes: Vec<Dataplane> = items.iter().map(|item| item.part(None)).collect();
        table.elastic("TAGS", &dataplanes, tags);
        table.column("ADDRESS", &dataplanes, |dataplane| dataplane.networking.address.clone());
    } else if kind.is::<Zone>() {
        table.column("ENABLED", items, |item| item.part::<Zone>(None).is_enabled());
    }
    table.column("AGE", items, |item| ago(item.creation_time));
    table
}

pub fn name_columns(table: &mut Table, kind: Kind, items: &[Item]) {
    if kind.scope == Scope::Mesh {
        table.column("MESH", items, |item| item.mesh.clone());
    }
    table.column("NAME", items, |item| item.name.clone());
    if !kind.is::<Zone>() && items.iter().any(|item| !item.zone().is_empty()) {
        table.column("ZONE", items, Item::zone);
    }
}

/// The service comes first, as the rest may be cut off. The zone has its own column.
pub fn tags(dataplane: &Dataplane) -> String {
    let mut values: BTreeMap<(bool, &Str), BTreeSet<&str>> = BTreeMap::new();
    for (key, value) in dataplane.tag_sets().flat_map(|tags| tags.iter()).filter(|(key, _)| *key != label::ZONE) {
        values.entry((key != label::SERVICE, key)).or_default().insert(value);
    }
    let pairs = values.into_iter().map(|((_, key), values)| format!("{key}={}", Vec::from_iter(values).join(",")));
    pairs.collect::<Vec<_>>().join(" ")
}
