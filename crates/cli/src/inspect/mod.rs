mod proxy;
mod rules;
pub mod skew;
mod tables;

use anyhow::{Result, bail, ensure};
use clap::Args;
use serde_json::Value;
use ursa_model::{
    Dataplane, Kind, Mesh, MeshExternalService, MeshInsight, MeshMultiZoneService, MeshService, ServiceInsight, Spec,
    Zone, ZoneEgress, ZoneIngress,
};

use crate::{
    output::{Format, Table},
    session::Session,
    target::{self, Item, Selection},
};

#[derive(Args)]
pub struct Options {
    /// dataplanes, zoneingresses, zoneegresses, zones, meshes or services; with a name, also a type of policy or service
    #[arg(value_name = "TYPE")]
    kind: String,
    /// One proxy, policy or service
    name: Option<String>,
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    proxy: proxy::Options,
    /// Show a service's host names, instead of its Dataplanes
    #[arg(long, requires = "name", conflicts_with = "proxy")]
    hostnames: bool,
    /// Only Dataplanes with this tag
    #[arg(long = "tag", value_name = "KEY=VALUE", value_delimiter = ',', value_parser = crate::key_value, conflicts_with = "name")]
    tags: Vec<(String, String)>,
    /// Only gateways
    #[arg(long, conflicts_with = "name")]
    gateway: bool,
    /// kumactl's way to ask for zoneingresses
    #[arg(long, hide = true)]
    ingress: bool,
    /// kumactl's switch for what is always so here
    #[arg(long = "new-api", hide = true)]
    _new_api: bool,
    #[arg(short, long, value_enum, default_value_t)]
    output: Format,
}

pub fn run(session: &Session, options: &Options) -> Result<()> {
    let kind = match options.kind.as_str() {
        "services" => ServiceInsight::kind(),
        _ if options.ingress => ZoneIngress::kind(),
        word => target::kind(&session.registry, word)?,
    };
    let Some(name) = &options.name else { return all(session, options, kind) };
    let has_only_names = kind.is::<MeshExternalService>() || kind.is::<MeshMultiZoneService>();
    let is_service = has_only_names || kind.is::<MeshService>();
    ensure!(
        is_proxy(kind) || kind.policy.is_some() || is_service,
        "only a proxy, a policy or a service can be inspected by name"
    );
    ensure!(is_service || !options.hostnames, "--hostnames is for a service");
    ensure!(is_proxy(kind) || options.proxy == proxy::Options::default(), "--type and its options are for a proxy");
    let key = options.selection.place.find(session, kind, name)?;
    if is_proxy(kind) {
        return proxy::run(session, &options.proxy, options.output, &key);
    }
    if options.hostnames || has_only_names {
        let answer: Value = session.client()?.json(&target::path(&key, &["_hostnames"]), &[])?;
        return options.output.print(&answer, || Ok(rules::hostnames(&answer)));
    }
    let listing = options.selection.fetch(session, &target::path(&key, &["_resources", "dataplanes"]), &[])?;
    options.output.print(&listing, || {
        let mut table = Table::default();
        crate::get::name_columns(&mut table, Dataplane::kind(), &listing.parse()?);
        Ok(table)
    })
}

fn is_proxy(kind: Kind) -> bool {
    kind.is::<Dataplane>() || kind.is::<ZoneIngress>() || kind.is::<ZoneEgress>()
}

fn all(session: &Session, options: &Options, kind: Kind) -> Result<()> {
    let mut query: Vec<_> = options.tags.iter().map(|(key, value)| ("tag", format!("{key}:{value}"))).collect();
    query.extend(options.gateway.then(|| ("gateway", "true".into())));
    ensure!(query.is_empty() || kind.is::<Dataplane>(), "--tag and --gateway are for dataplanes");
    let listing = match kind {
        _ if is_proxy(kind) || kind.is::<Zone>() => options.selection.list(session, kind, &["_overview"], &query)?,
        _ if kind.is::<Mesh>() => options.selection.list(session, MeshInsight::kind(), &[], &[])?,
        _ if kind.is::<ServiceInsight>() => options.selection.list(session, kind, &[], &[])?,
        _ => bail!("give the name of the {kind} to inspect; `ursactl get {}` lists them", kind.plural),
    };
    options.output.print(&listing, || {
        let items: Vec<Item> = listing.parse()?;
        let server =
            || anyhow::Ok(session.client()?.json::<Value>(&[], &[])?["version"].as_str().unwrap_or("").to_owned());
        Ok(match kind {
            _ if is_proxy(kind) => tables::proxies(
                kind,
                &items,
                &session.client()?.list(&["zones", "_overview"], &[])?.parse()?,
                &server()?,
            ),
            _ if kind.is::<Zone>() => tables::zones(&items, &server()?),
            _ if kind.is::<Mesh>() => tables::meshes(&items, &session.registry),
            _ => tables::services(&items),
        })
    })
}
