use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, ensure};
use clap::Args;
use reqwest::Method;
use serde_json::value::RawValue;
use ursa_model::{
    Dataplane, Kind, Mesh, Scope, Str, Zone,
    history::{Outcome, Touched},
    label,
    status::Rejection,
};

use crate::{
    output::{Format, Table, ago},
    report::{self, Report, Reporting},
    session::Session,
    target::{self, Item, Place, Selection},
    watch,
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
    /// Go on to show each change, until interrupted
    #[arg(short, long, conflicts_with_all = ["size", "offset"])]
    watch: bool,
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
    #[command(flatten)]
    reporting: Reporting,
}

pub fn run(session: &Session, options: &Options) -> Result<()> {
    let kind = target::kind(&session.registry, &options.kind)?;
    let Some(name) = &options.name else {
        if options.watch {
            let (mesh, filter) = (options.selection.mesh(session, kind)?, options.selection.place.filter());
            return watch::run(session.client()?, kind, &target::list_path(kind, &mesh), &filter, options.output);
        }
        let listing = options.selection.list(session, kind, &[], &[])?;
        return options.output.print(&listing, || Ok(table(kind, &listing.parse()?)));
    };
    let key = options.selection.place.find(session, kind, name)?;
    if options.watch {
        return watch::run(session.client()?, kind, &target::path(&key, &[]), &[], options.output);
    }
    let resource: Box<RawValue> = session.client()?.json(&target::path(&key, &[]), &[])?;
    options.output.print(&resource, || Ok(table(kind, &[serde_json::from_str(resource.get())?])))
}

pub fn delete(session: &Session, options: &DeleteOptions) -> Result<()> {
    let key = options.place.find(session, target::kind(&session.registry, &options.kind)?, &options.name)?;
    let client = session.client()?;
    let can_wait = !options.reporting.waits() || client.is_ursa();
    ensure!(can_wait, "this control plane keeps no revisions, which --wait needs; nothing was deleted");
    let (headers, _) = client.exchange(client.request(Method::DELETE, &target::path(&key, &[]), &[], None)?)?;
    let revision = headers.get("ursa-revision").and_then(|value| value.to_str().ok()?.parse().ok());
    let items = vec![report::Item::of(Touched::new(&key, Outcome::Deleted))];
    options.reporting.finish(session, Report { revision, items, ..Report::default() })
}

fn table(kind: Kind, items: &[Item]) -> Table {
    let mut table = Table::default();
    columns(&mut table, kind, items, has_zones(kind, items));
    let rejections: Vec<Vec<Rejection>> = items.iter().map(|item| item.part(Some("rejections"))).collect();
    if rejections.iter().any(|own| !own.is_empty()) {
        table.elastic("REJECTED", &rejections, |own| own.first().map_or("", |it| it.message.as_str()).to_owned());
    }
    table
}

pub fn columns(table: &mut Table, kind: Kind, items: &[Item], with_zone: bool) {
    place_columns(table, kind, items, with_zone);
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
}

pub fn name_columns(table: &mut Table, kind: Kind, items: &[Item]) {
    place_columns(table, kind, items, has_zones(kind, items));
}

fn has_zones(kind: Kind, items: &[Item]) -> bool {
    !kind.is::<Zone>() && items.iter().any(|item| !item.zone().is_empty())
}

fn place_columns(table: &mut Table, kind: Kind, items: &[Item], with_zone: bool) {
    if kind.scope == Scope::Mesh {
        table.column("MESH", items, |item| item.mesh.clone());
    }
    table.column("NAME", items, |item| item.name.clone());
    if with_zone {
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
