use std::collections::BTreeMap;

use anyhow::Result;
use clap::Args;
use ursa_model::{
    Dataplane, Spec,
    preview::{Backend, Explanation, Setting, Verdict},
};

use super::{Style, inline, some_of, unless_kuma};
use crate::{
    session::Session,
    target::{self, Place},
};

#[derive(Args)]
#[command(after_help = "Exit codes: 0 allowed, or answered by the caller's proxy; 1 denied, mixed or unreachable; \
    2 an error; 5 not known, as a zone could not be asked.")]
pub struct Options {
    /// The calling Dataplane
    #[arg(long, value_name = "PROXY")]
    from: String,
    /// A kuma.io/service, or a service resource's name, host name or KRI
    #[arg(long, value_name = "SERVICE")]
    to: String,
    /// The service's port, by number or name, or the port of the outbound
    #[arg(long)]
    port: Option<String>,
    /// The request's method [default: GET]
    #[arg(short = 'X', long)]
    method: Option<String>,
    /// The request's path and query [default: /]
    #[arg(long)]
    path: Option<String>,
    /// A header of the request, such as 'x-user: ada'
    #[arg(short = 'H', long = "header", value_name = "NAME: VALUE")]
    headers: Vec<String>,
    #[command(flatten)]
    place: Place,
    #[arg(short, long, value_enum, default_value_t)]
    output: Style,
}

pub fn run(session: &Session, options: &Options) -> Result<u8> {
    let (key, client) = (options.place.find(session, Dataplane::kind(), &options.from)?, session.client()?);
    let optional = [("port", &options.port), ("method", &options.method), ("path", &options.path)];
    let mut query = vec![("to", options.to.clone())];
    query.extend(optional.into_iter().filter_map(|(name, value)| Some((name, value.clone()?))));
    query.extend(options.headers.iter().map(|header| ("header", header.clone())));
    let answer = client.json::<Explanation>(&target::path(&key, &["_explain"]), &query);
    let explanation = answer.map_err(|error| unless_kuma(client, "explain", error))?;
    options.output.print(&explanation, || lines(&explanation))?;
    Ok(match explanation.verdict {
        Verdict::Allowed | Verdict::Answered => 0,
        Verdict::Denied | Verdict::Mixed | Verdict::Unreachable => 1,
        Verdict::Unknown => 5,
    })
}

pub(super) fn lines(explanation: &Explanation) -> Vec<String> {
    let Explanation { verdict, reason, from, to, listener, protocol, route, backends, .. } = explanation;
    let outcome = if reason.starts_with(verdict.as_str()) { reason.clone() } else { format!("{verdict}: {reason}") };
    let mut lines = vec![format!("{} (zone {}) -> {to}: {outcome}", from.name, from.zone)];
    if !listener.is_empty() {
        lines.extend([String::new(), format!("Outbound  {listener}, {protocol}")]);
        let identities = explanation.identities.iter().filter(|name| name.starts_with("spiffe:"));
        lines.extend(identities.map(|name| format!("Identity  {name}")));
        lines.push(match route {
            None => "Route     no route policy applies".into(),
            Some(route) if route.matches.is_empty() => format!("Route     {}", route.policy),
            Some(route) => format!("Route     {}: {}", route.policy, route.matches.join(", ")),
        });
        lines.extend(settings(&explanation.settings, "  "));
    }
    let total: f64 = backends.iter().map(|backend| f64::from(backend.weight)).sum();
    lines.extend(backends.iter().flat_map(|each| backend(each, total)));
    lines.extend(explanation.notes.iter().flat_map(|note| [String::new(), format!("Note: {note}")]));
    lines
}

fn backend(backend: &Backend, total: f64) -> Vec<String> {
    let tags: String = backend.tags.iter().map(|(key, value)| format!(" {key}={value}")).collect();
    let (share, tls) = (100.0 * f64::from(backend.weight) / total, if backend.mtls { "mTLS" } else { "plain text" });
    let mut lines =
        vec![String::new(), format!("Backend   {}{tags}, {share:.0}% of the calls, {tls}", backend.service)];
    lines.extend(settings(&backend.settings, "  "));
    let mut places = BTreeMap::<_, Vec<String>>::new();
    for it in &backend.endpoints {
        places.entry((it.priority, &it.zone, it.remote)).or_default().push(format!("{}:{}", it.address, it.port));
    }
    for ((priority, zone, remote), addresses) in places {
        let way = if remote { ", through a zone proxy" } else { "" };
        lines.push(format!("  Endpoints in zone {zone}, priority {priority}{way}: {}", some_of(&addresses)));
    }
    for it in &backend.receptions {
        let who = if it.proxies.is_empty() { "Proxies".into() } else { some_of(&it.proxies) };
        lines.push(format!(
            "  {who} (zone {}{}): {}",
            it.zone,
            if it.standby { ", on standby" } else { "" },
            it.reason
        ));
        lines.extend(settings(&it.settings, "    "));
    }
    lines
}

fn settings(settings: &[Setting], margin: &str) -> Vec<String> {
    let text = |it: &Setting| format!("{}: {}", it.field, inline(&it.value));
    let width = settings.iter().map(|it| text(it).chars().count()).filter(|width| *width <= 60).max().unwrap_or(0);
    settings
        .iter()
        .map(|it| format!("{margin}{:<8}  {:<width$}  from {}", it.side.as_str(), text(it), it.policy))
        .collect()
}
