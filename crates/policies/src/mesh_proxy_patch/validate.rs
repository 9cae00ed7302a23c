use std::cell::LazyCell;

use ursa_envoy::json::descriptor;
use ursa_model::{Check, Labels, Str, TargetKind, policy::validate};
use ursa_translate::envoy::{
    cluster::Cluster,
    hcm::HttpFilter,
    listener::{Filter, Listener},
    route::VirtualHost,
};

use super::{
    FilterChange, FilterOperation, JsonOperation, JsonPatch, MeshProxyPatch, Modification, Operation, ResourceChange,
    constraints, filters::AnyFilter, json_patch, later::Patched, snippet,
};

/// No place in Envoy's configuration lies deeper, and the JSON that a step builds is as deep as its path.
const LONGEST_PATH: usize = 64;

/// Kuma's own examples leave this out, so a policy that does must be accepted.
const OMITTED_BY_KUMA: &str = "envoy.extensions.filters.network.tcp_proxy.v3.TcpProxy.stat_prefix";

pub(super) fn policy(policy: &MeshProxyPatch, labels: &Labels, check: &mut Check<'_>) {
    validate::top_level(policy.target_ref.as_ref(), &[TargetKind::MeshGateway], false, labels, check);
    let changes = policy.default.append_modifications.as_deref().unwrap_or_default();
    check.field("default.appendModifications").require(!changes.is_empty(), "must not be empty");
    check.each("default.appendModifications", changes.iter().enumerate(), |(index, change), check| {
        modification(change, &changes[index + 1..], check);
    });
}

fn modification(change: &Modification, later: &[Modification], check: &mut Check<'_>) {
    let Modification { cluster, listener, network_filter, http_filter, virtual_host } = change;
    let given = [
        cluster.is_some(),
        listener.is_some(),
        network_filter.is_some(),
        http_filter.is_some(),
        virtual_host.is_some(),
    ];
    check.require(
        given.into_iter().filter(|given| *given).count() == 1,
        "needs exactly one of cluster, listener, networkFilter, httpFilter and virtualHost",
    );
    check.optional("cluster", cluster.as_ref(), |change, check| {
        resource::<_, Cluster>(change, change.r#match.is_some().then_some("match"), later, check);
    });
    check.optional("listener", listener.as_ref(), |change, check| {
        let added = resource::<_, Listener>(change, change.r#match.is_some().then_some("match"), later, check);
        let is_whole =
            |new: Listener| !new.name.is_empty() && (new.address.is_some() || new.listener_specifier.is_some());
        check.field("value").require(added.is_none_or(is_whole), "needs a name and an address");
    });
    check.optional("virtualHost", virtual_host.as_ref(), |change, check| {
        check.field("match").require(change.r#match.is_some(), "is required; write {} for every virtual host");
        let named = change.r#match.as_ref().and_then(|only| only.name.as_ref());
        resource::<_, VirtualHost>(change, named.map(|_| "match.name"), later, check);
    });
    check.optional("networkFilter", network_filter.as_ref(), |change, check| filter::<Filter>(change, later, check));
    check.optional("httpFilter", http_filter.as_ref(), |change, check| filter::<HttpFilter>(change, later, check));
}

/// Returns what is added. `selector` names a field that was given and picks existing resources.
fn resource<Match: Default + PartialEq, M: Patched>(
    change: &ResourceChange<Match>,
    selector: Option<&str>,
    later: &[Modification],
    check: &mut Check<'_>,
) -> Option<M> {
    if let Some(field) = selector.filter(|_| change.operation == Operation::Add) {
        check.field(field).error("does not go with Add");
    }
    let steps = change.json_patches.as_deref().unwrap_or_default();
    check.each("jsonPatches", steps, |step, check| {
        let first = json_patch::steps(&step.path).and_then(|path| path.into_iter().next());
        if let Some((schema, first)) = descriptor(&M::full_name()).ok().zip(first) {
            match snippet::field_named(&schema, &first) {
                Ok(field) if field.json_name() == first => {}
                Ok(field) => check.field("path").warn(format!("should be in camel case: {}", field.json_name())),
                Err(fault) => check.field("path").warn(format!("will not fit: {fault}")),
            }
        }
    });
    content(change.operation, change.value.as_ref(), steps, later, check).filter(|_| change.operation == Operation::Add)
}

fn filter<F: AnyFilter + Patched>(change: &FilterChange, later: &[Modification], check: &mut Check<'_>) {
    let (operation, needs_name) = match change.operation {
        FilterOperation::Remove => (Operation::Remove, false),
        FilterOperation::Patch => (Operation::Patch, true),
        FilterOperation::AddFirst | FilterOperation::AddLast => (Operation::Add, false),
        FilterOperation::AddBefore | FilterOperation::AddAfter => (Operation::Add, true),
    };
    let named = change.r#match.as_ref().is_some_and(|only| only.name.is_some());
    check.field("match.name").require(named || !needs_name, format!("is required with {}", change.operation));
    let steps = change.json_patches.as_deref().unwrap_or_default();
    if content::<F>(operation, change.value.as_ref(), steps, later, check)
        .is_some_and(|filter| filter.config().is_none())
    {
        check.field("value").warn("has no typedConfig, which is how Envoy knows a filter");
    }
}

/// Checks what a change brings, and returns its `value` if that can be read.
fn content<M: Patched>(
    operation: Operation,
    value: Option<&Str>,
    steps: &[JsonPatch],
    later: &[Modification],
    check: &mut Check<'_>,
) -> Option<M> {
    match operation {
        Operation::Add => check.field("value").require(value.is_some(), "is required"),
        Operation::Remove => check.field("value").require(value.is_none(), "does not go with Remove"),
        Operation::Patch => check.require(value.is_some() == steps.is_empty(), "needs either value or jsonPatches"),
    }
    if operation != Operation::Patch && !steps.is_empty() {
        check.field("jsonPatches").warn("has no effect, except with Patch");
    }
    check.each("jsonPatches", steps, json_step);
    let mut check = check.field("value");
    let message: M = snippet::read(value?).map_err(|fault| check.error(fault)).ok()?;
    limits(&message, operation == Operation::Add, later, &mut check);
    Some(message)
}

fn limits<M: Patched>(message: &M, whole: bool, later: &[Modification], check: &mut Check<'_>) {
    // `None` if a later step depends on more than this value.
    let lasting = LazyCell::new(|| {
        let mut finished = message.clone();
        finished.follow(later).ok().map(|()| constraints::breaches(&finished, whole))
    });
    for breach in constraints::breaches(message, whole) {
        if !breach.is_omission {
            check.error(breach.to_string());
            continue;
        }
        match lasting.as_deref().map(|lasting| breach.is_among(lasting)) {
            Some(false) => {}
            Some(true) if breach.field != OMITTED_BY_KUMA => check.error(breach.to_string()),
            _ => check.warn(format!("{breach}; what lacks it is withheld from the proxies")),
        }
    }
}

fn json_step(step: &JsonPatch, check: &mut Check<'_>) {
    let takes_value = matches!(step.op, JsonOperation::Add | JsonOperation::Replace);
    let takes_from = matches!(step.op, JsonOperation::Move | JsonOperation::Copy);
    for (field, taken, given) in
        [("value", takes_value, step.value.is_some()), ("from", takes_from, step.from.is_some())]
    {
        let reason = if taken { "is required with" } else { "does not go with" };
        check.field(field).require(taken == given, format!("{reason} {}", step.op));
    }
    for (field, pointer) in [("path", Some(&step.path)), ("from", step.from.as_ref())] {
        let fits =
            pointer.is_none_or(|pointer| json_patch::steps(pointer).is_some_and(|path| path.len() <= LONGEST_PATH));
        check.field(field).require(fits, format!("must start with /, and have at most {LONGEST_PATH} parts"));
    }
    let removes_all = step.op == JsonOperation::Remove && step.path.len() <= 1;
    check.field("path").require(!removes_all, "cannot be the whole resource; use the Remove operation");
}
