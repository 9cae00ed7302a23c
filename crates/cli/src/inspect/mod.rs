mod skew;
mod tables;

use anyhow::{Context, Result, bail, ensure};
use clap::{Args, ValueEnum};
use serde_json::{Value, value::RawValue};
use ursa_model::{
    Dataplane, Key, Kind, Mesh, MeshInsight, MeshService, ServiceInsight, Spec, Zone, ZoneEgress, ZoneIngress,
};

use crate::{
    output::{Format, Table, print},
    session::Session,
    target::{self, Item, Selection},
};

#[derive(Args)]
pub struct Options {
    /// dataplanes, zoneingresses, zoneegresses, zones, meshes or services; with a name, also a type of policy
    #[arg(value_name = "TYPE")]
    kind: String,
    /// One proxy, policy or MeshService
    name: Option<String>,
    #[command(flatten)]
    selection: Selection,
    /// What to show of one proxy [default: policies for a Dataplane, else config-dump]
    #[arg(long = "type", value_name = "VIEW", value_enum, requires = "name")]
    view: Option<View>,
    /// With config-dump: show endpoints too
    #[arg(long, requires = "name")]
    include_eds: bool,
    /// With config: let shadow policies count
    #[arg(long, requires = "name")]
    shadow: bool,
    /// With config: add what the shadow policies change
    #[arg(long, value_parser = ["diff"], requires = "name")]
    include: Option<String>,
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

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum View {
    /// The policies that select it
    Policies,
    /// The configuration that its Envoy holds
    ConfigDump,
    /// Its Envoy's counters
    Stats,
    /// Its Envoy's clusters and their endpoints
    Clusters,
    /// The configuration that its zone builds for it
    Config,
}

pub fn run(session: &Session, options: &Options) -> Result<()> {
    let kind = match options.kind.as_str() {
        "services" => ServiceInsight::kind(),
        _ if options.ingress => ZoneIngress::kind(),
        word => target::kind(&session.registry, word)?,
    };
    let Some(name) = &options.name else { return all(session, options, kind) };
    ensure!(
        is_proxy(kind) || kind.policy.is_some() || kind.is::<MeshService>(),
        "only a proxy, a policy or a MeshService can be inspected by name"
    );
    let key = options.selection.place.find(session, kind, name)?;
    if is_proxy(kind) {
        return proxy(session, options, &key);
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

fn proxy(session: &Session, options: &Options, key: &Key) -> Result<()> {
    let view = options.view.unwrap_or(if key.kind.is::<Dataplane>() { View::Policies } else { View::ConfigDump });
    ensure!(view == View::ConfigDump || !options.include_eds, "--include-eds goes with --type config-dump");
    ensure!(
        view == View::Config || !(options.shadow || options.include.is_some()),
        "--shadow and --include go with --type config"
    );
    let as_data = matches!(options.output, Format::Json | Format::Yaml);
    let format = Vec::from_iter(as_data.then(|| ("format", "json".into())));
    let (route, query) = match view {
        View::Policies => ("policies", Vec::new()),
        View::ConfigDump => ("xds", vec![("include_eds", options.include_eds.to_string())]),
        View::Stats => ("stats", format),
        View::Clusters => ("clusters", format),
        View::Config => {
            let include = options.include.iter().map(|part| ("include", part.clone()));
            ("_config", include.chain([("shadow", options.shadow.to_string())]).collect())
        }
    };
    let body = session.client()?.get(&target::path(key, &[route]), &query)?;
    if !as_data && matches!(view, View::Stats | View::Clusters) {
        return print(body);
    }
    let json: &RawValue = serde_json::from_slice(&body).context("the server's answer is not JSON")?;
    let format = if as_data || view == View::Policies { options.output } else { Format::Json };
    format.print(&json, || Ok(tables::policies(&serde_json::from_slice::<Value>(&body)?)))
}
