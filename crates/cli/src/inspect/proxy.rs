//! The views of one proxy.

use anyhow::{Context, Result, ensure};
use clap::{Args, ValueEnum};
use serde_json::{Value, value::RawValue};
use ursa_model::{Dataplane, Key};

use super::{rules, tables};
use crate::{
    output::{Format, Table, print},
    session::Session,
    target,
};

#[derive(Args, Default, PartialEq)]
#[group(id = "proxy", requires = "name", multiple = true)]
pub struct Options {
    /// What to show of one proxy [default: policies for a Dataplane, else config-dump]
    #[arg(long = "type", value_name = "VIEW", value_enum)]
    view: Option<View>,
    /// With config-dump: show endpoints too
    #[arg(long)]
    include_eds: bool,
    /// With config: let shadow policies count
    #[arg(long)]
    shadow: bool,
    /// With config: add what the shadow policies change
    #[arg(long, value_parser = ["diff"])]
    include: Option<String>,
    /// With policies: those of one inbound, by the KRI that the layout gives
    #[arg(long, value_name = "KRI", conflicts_with = "outbound")]
    inbound: Option<String>,
    /// With policies or routes: those of one outbound
    #[arg(long, value_name = "KRI")]
    outbound: Option<String>,
    /// With policies: those of one of that outbound's routes
    #[arg(long, value_name = "KRI", requires = "outbound")]
    route: Option<String>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum View {
    /// The policies that select it
    Policies,
    /// What those policies come to, merged
    Rules,
    /// Its inbounds and outbounds
    Layout,
    /// The routes of one outbound
    Routes,
    /// The configuration that its Envoy holds
    ConfigDump,
    /// Its Envoy's counters
    Stats,
    /// Its Envoy's clusters and their endpoints
    Clusters,
    /// The configuration that its zone builds for it
    Config,
}

type Draw = fn(&Value) -> Table;

pub fn run(session: &Session, options: &Options, output: Format, key: &Key) -> Result<()> {
    let Options { view, include_eds, shadow, include, inbound, outbound, route } = options;
    let view = view.unwrap_or(if key.kind.is::<Dataplane>() { View::Policies } else { View::ConfigDump });
    ensure!(view == View::ConfigDump || !include_eds, "--include-eds goes with --type config-dump");
    ensure!(view == View::Config || !(*shadow || include.is_some()), "--shadow and --include go with --type config");
    ensure!(
        view == View::Policies || inbound.is_none() && route.is_none(),
        "--inbound and --route go with --type policies"
    );
    ensure!(
        matches!(view, View::Policies | View::Routes) || outbound.is_none(),
        "--outbound goes with --type policies or routes"
    );

    let as_data = matches!(output, Format::Json | Format::Yaml);
    let query = match view {
        View::ConfigDump => vec![("include_eds", include_eds.to_string())],
        View::Stats | View::Clusters if as_data => vec![("format", "json".into())],
        View::Config => {
            include.iter().map(|part| ("include", part.clone())).chain([("shadow", shadow.to_string())]).collect()
        }
        _ => Vec::new(),
    };
    let parts = [("_inbounds", inbound), ("_outbounds", outbound), ("_routes", route)];
    let mut path: Vec<&str> = parts.iter().filter_map(|(part, kri)| Some([*part, kri.as_deref()?])).flatten().collect();
    ensure!(
        view != View::Routes || !path.is_empty(),
        "--type routes needs --outbound; --type layout lists the outbounds"
    );
    let (last, draw): (_, Option<Draw>) = match view {
        View::Policies if path.is_empty() => ("policies", Some(tables::policies)),
        View::Policies => ("_policies", Some(rules::applied)),
        View::Routes => ("_routes", Some(rules::applied)),
        View::Rules => ("_rules", Some(rules::merged)),
        View::Layout => ("_layout", Some(rules::layout)),
        View::ConfigDump => ("xds", None),
        View::Stats => ("stats", None),
        View::Clusters => ("clusters", None),
        View::Config => ("_config", None),
    };
    path.push(last);

    let body = session.client()?.get(&target::path(key, &path), &query)?;
    if !as_data && matches!(view, View::Stats | View::Clusters) {
        return print(body);
    }
    let json: &RawValue = serde_json::from_slice(&body).context("the server's answer is not JSON")?;
    let format = if as_data || draw.is_some() { output } else { Format::Json };
    format.print(&json, || {
        Ok(serde_json::from_slice(&body).map(|answer| draw.map(|draw| draw(&answer)))?.unwrap_or_default())
    })
}
