//! Which of a proxy's outbounds a name means.

use std::collections::BTreeSet;

use ursa_engine::View;
use ursa_model::{Str, TargetKind, preview::CallRequest, syntax};

use crate::{
    Installation,
    access::shown_name,
    service::{Destination, Target},
    sidecar::{Port, Subject, hostnames_of},
};

const MOST_ALTERNATIVES: usize = 5;

/// Of several that fit, it takes the nearest and notes the others.
pub(super) fn find(
    view: &View<'_>,
    subject: &Subject,
    CallRequest { to, port: wanted, .. }: &CallRequest,
    notes: &mut Vec<String>,
) -> Result<Port, String> {
    let (mesh, ports) = (&subject.scope.mesh.name, view.get(&subject.reach));
    let is_named = |port: &&Port| {
        let by_kri = matches!(&port.target, Target::Port(kri)
            if kri.name == *to || *to == kri.to_string() || *to == kri.with_section("").to_string());
        by_kri || shown_name(&port.target) == *to || hostnames_of(view, mesh, &port.target).contains(to)
    };
    let named: Vec<&Port> = ports.iter().filter(is_named).collect();
    let caller = &subject.dataplane.key().name;
    if named.is_empty() {
        let names: BTreeSet<Str> = ports.iter().map(|port| shown_name(&port.target)).collect();
        let hint = syntax::nearest(to, names.iter().map(Str::as_str)).map(|meant| format!("; did you mean {meant}?"));
        return Err(format!("{caller} has no outbound to a service named {to:?}{}", hint.unwrap_or_default()));
    }

    let (zone, home) = (Installation::of(view).zone.clone(), subject.dataplane.resource().kri());
    let mut fitting = Vec::new();
    for port in named {
        let destination = Destination::of(view, mesh, &port.target);
        let resource = destination.as_ref().and_then(|destination| destination.resource.as_ref());
        let is_its_port = resource.is_some_and(|it| it.kri.section == *wanted || wanted.parse() == Ok(it.port));
        if wanted.is_empty() || wanted.parse() == Ok(port.port) || is_its_port {
            let distance = resource.map(|it| {
                let is_remote = it.kind == TargetKind::MeshService && it.kri.zone != zone;
                (is_remote, it.kri.namespace != home.namespace, it.kind, it.port)
            });
            fitting.push((distance, port));
        }
    }
    fitting.sort();
    let (_, nearest) = *fitting.first().ok_or(format!("{caller} has no outbound to port {wanted} of {to}"))?;
    let others = fitting.iter().filter(|(_, port)| port.target != nearest.target).map(|(_, port)| match &port.target {
        Target::Port(kri) => kri.to_string(),
        Target::Tags(_) => format!("port {}", port.port),
    });
    let others = Vec::from_iter(others.collect::<BTreeSet<_>>().into_iter().take(MOST_ALTERNATIVES));
    if !others.is_empty() {
        notes.push(format!("{to} could also mean {}; give a KRI or a port to choose", others.join(", ")));
    }
    Ok(nearest.clone())
}
