use ursa_envoy::{ResourceType, pack, unpack};
use ursa_model::{Labels, Str};
use ursa_translate::{
    Fault, Withheld,
    envoy::{
        cluster::Cluster,
        hcm::{HttpConnectionManager, http_connection_manager::RouteSpecifier},
        listener::Listener,
        protobuf::value::Kind,
        route::VirtualHost,
    },
    plan::Origin,
    policy::{Context, Entry, Local, Policy, ProxyPlan, Sections},
    service::tags_match,
};

use super::{
    Conf, FilterChange, MeshProxyPatch, Modification, Operation, ResourceChange, VirtualHostMatch, filters::AnyFilter,
};

const ADDED_CLUSTER: Origin = Origin::Policy("proxy-template-modifications");
const ADDED_LISTENER: Origin = Origin::Policy("mesh-proxy-patch");

/// One modification, with its place in its policy.
struct Step<'a> {
    entry: &'a Entry,
    index: usize,
    change: &'a Modification,
}

impl Policy for MeshProxyPatch {
    type Conf = Conf;
    type RuleConf = Conf;

    const ORDER: u16 = 9999;
    const PATCHES: bool = true;

    fn sections(&self) -> Sections<Self> {
        Sections::new(self.target_ref.as_ref()).default(&self.default)
    }

    /// What one step adds is changed only by the steps after it, and gives way to a later one of its name.
    fn proxy(cx: &Local<'_>, plan: &mut ProxyPlan) {
        let steps = steps(cx);
        for (position, step) in steps.iter().enumerate().rev() {
            let later = &steps[position + 1..];
            if let Some(added) = step.change.cluster.as_ref().and_then(added::<_, Cluster>) {
                let (name, mut cluster) = (Str::from(&added.name), Some(added));
                match run(later, &mut cluster, |change, cluster| change_cluster(change, ADDED_CLUSTER, cluster)) {
                    Ok(()) => plan.finished_clusters.extend(cluster),
                    Err(fault) => plan.withheld.push(Withheld { resource: (ResourceType::Cluster, name), fault }),
                }
            }
            if let Some(added) = step.change.listener.as_ref().and_then(added::<_, Listener>) {
                let (name, mut listener) = (Str::from(&added.name), Some(added));
                match run(later, &mut listener, |change, listener| change_listener(change, ADDED_LISTENER, listener)) {
                    Ok(()) => plan.finished_listeners.extend(listener),
                    Err(fault) => plan.withheld.push(Withheld { resource: (ResourceType::Listener, name), fault }),
                }
            }
        }
    }

    fn patch_listener(cx: &Context<'_>, origin: Origin, listener: &mut Option<Listener>) -> Result<(), Fault> {
        run(&steps(cx), listener, |change, listener| change_listener(change, origin, listener))
    }

    fn patch_cluster(cx: &Context<'_>, origin: Origin, cluster: &mut Option<Cluster>) -> Result<(), Fault> {
        run(&steps(cx), cluster, |change, cluster| change_cluster(change, origin, cluster))
    }
}

fn steps<'a>(cx: &'a Context<'_>) -> Vec<Step<'a>> {
    let of_policy = |(entry, conf): (&'a Entry, &'a Conf)| {
        conf.append_modifications.iter().flatten().enumerate().map(move |(index, change)| Step { entry, index, change })
    };
    cx.defaults::<MeshProxyPatch>().flat_map(of_policy).collect()
}

fn added<Match: Default + PartialEq, M: prost::Message + prost::Name + Default>(
    change: &ResourceChange<Match>,
) -> Option<M> {
    (change.operation == Operation::Add).then(|| change.read().ok())?
}

#[derive(PartialEq)]
enum Fate {
    Kept,
    Removed,
}

fn run<M: prost::Name>(
    steps: &[Step<'_>],
    resource: &mut Option<M>,
    apply: impl Fn(&Modification, &mut M) -> Result<Fate, String>,
) -> Result<(), Fault> {
    for Step { entry, index, change } in steps {
        let Some(present) = resource else { break };
        let fault = |reason| Fault {
            culprit: entry.source.key.clone(),
            message: format!("spec.default.appendModifications[{index}] does not fit a {}: {reason}", M::NAME),
        };
        if apply(change, present).map_err(fault)? == Fate::Removed {
            *resource = None;
        }
    }
    Ok(())
}

fn allows(wanted: &Option<Str>, actual: &str) -> bool {
    wanted.as_ref().is_none_or(|wanted| wanted == actual)
}

impl<Match: Default + PartialEq> ResourceChange<Match> {
    fn apply<M: prost::Message + prost::Name + Default>(&self, target: &mut M) -> Result<Fate, String> {
        match self.operation {
            Operation::Add => Ok(Fate::Kept),
            Operation::Remove => Ok(Fate::Removed),
            Operation::Patch => self.patch(target).map(|()| Fate::Kept),
        }
    }
}

fn change_cluster(change: &Modification, origin: Origin, cluster: &mut Cluster) -> Result<Fate, String> {
    let Some(change) = &change.cluster else { return Ok(Fate::Kept) };
    let only = change.r#match.clone().unwrap_or_default();
    let matched = allows(&only.origin, origin.name()) && allows(&only.name, &cluster.name);
    if matched { change.apply(cluster) } else { Ok(Fate::Kept) }
}

fn change_listener(change: &Modification, origin: Origin, listener: &mut Listener) -> Result<Fate, String> {
    let filters_match = |change: &&FilterChange| {
        let only = change.r#match.clone().unwrap_or_default();
        allows(&only.origin, origin.name()) && is_listener(&only.listener_name, &only.listener_tags, listener)
    };
    let (network, http) =
        (change.network_filter.as_ref().filter(filters_match), change.http_filter.as_ref().filter(filters_match));
    if let Some(change) = network {
        listener.filter_chains.iter_mut().try_for_each(|chain| change.apply(&mut chain.filters))?;
    }
    if let Some(change) = http {
        each_manager(listener, |manager| change.apply(&mut manager.http_filters))?;
    }
    if let Some(change) = &change.virtual_host
        && change.r#match.as_ref().is_none_or(|only| allows(&only.origin, origin.name()))
    {
        each_manager(listener, |manager| change_hosts(change, manager))?;
    }
    let Some(change) = &change.listener else { return Ok(Fate::Kept) };
    let only = change.r#match.clone().unwrap_or_default();
    let matched = allows(&only.origin, origin.name()) && is_listener(&only.name, &only.tags, listener);
    if matched { change.apply(listener) } else { Ok(Fate::Kept) }
}

fn is_listener(name: &Option<Str>, tags: &Option<Labels>, listener: &Listener) -> bool {
    let own_tags = || {
        let fields = listener.metadata.iter().filter_map(|metadata| metadata.filter_metadata.get("io.kuma.tags"));
        let texts = fields.flat_map(|tags| &tags.fields).filter_map(|(key, value)| match &value.kind {
            Some(Kind::StringValue(text)) => Some((key, text)),
            _ => None,
        });
        texts.collect::<Labels>()
    };
    name.as_ref().is_none_or(|name| older_name(name) == older_name(&listener.name))
        && tags.as_ref().is_none_or(|tags| tags_match(tags, &own_tags()))
}

/// The passthrough listeners answer to both their names, so that turning on unified names breaks no patch.
fn older_name(listener: &str) -> String {
    let parts = listener.strip_prefix("self_transparentproxy_passthrough_").and_then(|rest| rest.split_once('_'));
    parts.map_or(listener.into(), |(direction, family)| format!("{direction}:passthrough:{family}"))
}

fn each_manager(
    listener: &mut Listener,
    mut edit: impl FnMut(&mut HttpConnectionManager) -> Result<(), String>,
) -> Result<(), String> {
    for filter in listener.filter_chains.iter_mut().flat_map(|chain| &mut chain.filters) {
        if let Some(mut manager) = filter.config().and_then(|config| unpack(config).ok()) {
            edit(&mut manager)?;
            filter.set_config(pack(&manager));
        }
    }
    Ok(())
}

fn change_hosts(change: &ResourceChange<VirtualHostMatch>, manager: &mut HttpConnectionManager) -> Result<(), String> {
    let only = change.r#match.clone().unwrap_or_default();
    let Some(RouteSpecifier::RouteConfig(config)) = &mut manager.route_specifier else { return Ok(()) };
    if !allows(&only.route_configuration_name, &config.name) {
        return Ok(());
    }
    for mut host in std::mem::take(&mut config.virtual_hosts) {
        if !allows(&only.name, &host.name) || change.apply(&mut host)? == Fate::Kept {
            config.virtual_hosts.push(host);
        }
    }
    config.virtual_hosts.extend(added::<_, VirtualHost>(change));
    Ok(())
}
