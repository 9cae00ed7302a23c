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
    Conf, FilterChange, MeshProxyPatch, Modification, Operation, ResourceChange, VirtualHostMatch,
    constraints::breaches, filters::AnyFilter,
};

const ADDED_CLUSTER: Origin = Origin::Policy("proxy-template-modifications");
const ADDED_LISTENER: Origin = Origin::Policy("mesh-proxy-patch");

/// One modification, with its place in its policy.
struct Step<'a> {
    entry: &'a Entry,
    index: usize,
    change: &'a Modification,
}

impl Step<'_> {
    fn fault(&self, reason: String) -> Fault {
        let message = format!("spec.default.appendModifications[{}] {reason}", self.index);
        Fault { culprit: self.entry.source.key.clone(), message }
    }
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
            let onward = &steps[position..];
            if let Some(added) = step.change.cluster.as_ref().and_then(added::<_, Cluster>) {
                let (name, mut cluster) = (Str::from(&added.name), Some(added));
                match run(onward, Source::FirstStep, &mut cluster, |change, cluster| {
                    change_cluster(change, ADDED_CLUSTER, cluster)
                }) {
                    Ok(()) => plan.finished_clusters.extend(cluster),
                    Err(fault) => plan.withheld.push(Withheld { resource: (ResourceType::Cluster, name), fault }),
                }
            }
            if let Some(added) = step.change.listener.as_ref().and_then(added::<_, Listener>) {
                let (name, mut listener) = (Str::from(&added.name), Some(added));
                match run(onward, Source::FirstStep, &mut listener, |change, listener| {
                    change_listener(change, ADDED_LISTENER, listener)
                }) {
                    Ok(()) => plan.finished_listeners.extend(listener),
                    Err(fault) => plan.withheld.push(Withheld { resource: (ResourceType::Listener, name), fault }),
                }
            }
        }
    }

    fn patch_listener(cx: &Context<'_>, origin: Origin, listener: &mut Option<Listener>) -> Result<(), Fault> {
        run(&steps(cx), Source::Translation, listener, |change, listener| change_listener(change, origin, listener))
    }

    fn patch_cluster(cx: &Context<'_>, origin: Origin, cluster: &mut Option<Cluster>) -> Result<(), Fault> {
        run(&steps(cx), Source::Translation, cluster, |change, cluster| change_cluster(change, origin, cluster))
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

/// What made a resource.
#[derive(PartialEq)]
enum Source {
    Translation,
    FirstStep,
}

fn run<M: prost::Name + Clone + PartialEq>(
    steps: &[Step<'_>],
    source: Source,
    resource: &mut Option<M>,
    apply: impl Fn(&Modification, &mut M) -> Result<Fate, String>,
) -> Result<(), Fault> {
    let (Some(present), Some(first)) = (&mut *resource, steps.first()) else { return Ok(()) };
    let original = present.clone();
    for step in steps {
        let misfit = |reason| step.fault(format!("does not fit a {}: {reason}", M::NAME));
        if apply(step.change, present).map_err(misfit)? == Fate::Removed {
            *resource = None;
            return Ok(());
        }
    }
    let is_added = source == Source::FirstStep;
    if !is_added && *present == original {
        return Ok(());
    }
    // Only the end result counts, as one step may mend another's. The blame goes to the last that brought a breach in.
    for breach in breaches(present, true) {
        let (mut replayed, mut culprit) = (original.clone(), is_added.then_some(first));
        let mut was_there = breach.is_among(&breaches(&replayed, true));
        for step in steps {
            let is_there = apply(step.change, &mut replayed).is_ok() && breach.is_among(&breaches(&replayed, true));
            if is_there && !was_there {
                culprit = Some(step);
            }
            was_there = is_there;
        }
        if let Some(step) = culprit {
            return Err(step.fault(format!("makes a {} that Envoy would refuse: {breach}", M::NAME)));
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
