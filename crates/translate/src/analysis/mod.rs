//! Finds what is legal in a mesh, and yet unlikely to be meant.

mod certificates;
mod usage;

use std::collections::BTreeSet;

pub use certificates::{authority_expiry, authority_kinds, first_expiry};
use ursa_engine::View;
use ursa_model::{
    Dataplane, Labels, Mesh, Resource, Str, Timestamp, label,
    policy::BackendRef,
    preview::{Finding, FindingCode, Named},
};
use usage::{Audiences, Usage};

use crate::{
    Installation,
    policy::Reading,
    service::{Destination, Target, local_inbounds, tags_match},
    sidecar::{Door, Doors},
    world::{all, index::Offers, labelled, object},
};

const MOST_NAMES: usize = 5;

pub struct Survey {
    pub now: Timestamp,
    /// A certificate that expires before this is reported.
    pub horizon: Timestamp,
    /// In a zone under a global, whose policies may well be meant for other zones.
    pub federated: bool,
}

/// By code, and then by resource.
pub fn analyze(view: &View<'_>, mesh: &Str, survey: &Survey) -> Vec<Finding> {
    let Some(settings) = object::<Mesh>(view, "", mesh) else { return Vec::new() };
    let dataplanes = all::<Dataplane>(view, mesh);
    let mut doors: Vec<Door> = Vec::new();
    for entrances in dataplanes.iter().map(|dataplane| view.get(&Doors(dataplane.key().clone()))) {
        doors.extend(entrances.inbounds.iter().flatten().chain(&entrances.egresses).cloned());
    }
    let mut findings = Vec::new();
    let mut report = |code, resource: &Resource, message| {
        findings.push(Finding { code, mesh: mesh.clone(), resource: Named::of(resource), message });
    };

    let (audiences, mut has_permission) = (Audiences::new(view, mesh, &dataplanes, &doors), false);
    for policy in &Installation::of(view).policies {
        for resource in labelled(view, policy.kind, mesh, &Labels::default()) {
            let Some(reading) = policy.read(&resource).filter(|it| !it.selector.is_shadow()) else { continue };
            has_permission |= policy.guards;
            let is_copy = survey.federated && resource.labels.has(label::ORIGIN, label::ORIGIN_GLOBAL);
            let usage = audiences.usage(policy, &reading);
            if !is_copy || usage == Usage::InForce {
                missing_backends(view, &reading).for_each(|it| report(FindingCode::MissingBackend, &resource, it));
            }
            if let Some((code, message)) = complaint(usage).filter(|_| !is_copy) {
                report(code, &resource, message);
            }
        }
    }

    let closed = doors.iter().filter(|door| door.guard.permits.as_ref().is_some_and(Vec::is_empty));
    let closed: BTreeSet<&Str> = closed.map(|door| door.tags.get(label::SERVICE).unwrap_or(&door.proxy)).collect();
    if !has_permission && (settings.enabled_ca().is_some() || !closed.is_empty()) {
        let message = "mTLS is on and there is no MeshTrafficPermission, so every call over mTLS is denied";
        report(FindingCode::NoPermission, settings.resource(), message.into());
    } else if !closed.is_empty() {
        let message = format!("no permission applies to {}, so every call there over mTLS is denied", some_of(closed));
        report(FindingCode::NoPermission, settings.resource(), message);
    }
    certificates::check(view, mesh, survey, |resource, it| report(FindingCode::CertificateExpiry, resource, it));
    findings.sort_by(|a, b| (a.code, &a.resource).cmp(&(b.code, &b.resource)));
    findings
}

fn complaint(usage: Usage) -> Option<(FindingCode, String)> {
    Some(match usage {
        Usage::InForce => return None,
        Usage::NoProxy => (FindingCode::SelectsNothing, "it selects no proxy".into()),
        Usage::NoPort => (FindingCode::SelectsNothing, "the proxies that it selects have no inbound for it".into()),
        Usage::NoDestination => (FindingCode::SelectsNothing, "it names no service or route that exists".into()),
        Usage::NoMtls => {
            (FindingCode::PermissionWithoutMtls, "it has no effect, as the proxies that it selects lack mTLS".into())
        }
        Usage::Overridden(by) if by.is_empty() => {
            (FindingCode::Overridden, "`from` does not count on a proxy with a MeshIdentity; use `rules`".into())
        }
        Usage::Overridden(by) => {
            (FindingCode::Overridden, format!("wherever it applies, it gives way to {}", some_of(by)))
        }
    })
}

fn missing_backends(view: &View<'_>, policy: &Reading) -> impl Iterator<Item = String> {
    let (referrer, mesh) = (&policy.source.kri, &policy.source.key.mesh);
    let exists = |target: Target| match &target {
        Target::Port(_) => Destination::of(view, mesh, &target).is_some(),
        Target::Tags(tags) => {
            let offers = view.read(&Offers { mesh: mesh.clone(), service: tags.value(label::SERVICE) });
            let mut offered = offers.values().flat_map(|offer| &offer.instances);
            offered.any(|(own, _)| tags_match(tags, own)) || !local_inbounds(view, mesh, &target).is_empty()
        }
    };
    let missing = policy.backends.iter().filter(|it| !Target::of_backend(view, referrer, it).is_some_and(&exists));
    missing
        .map(|it| format!("it routes to {}, which does not exist", describe(it)))
        .collect::<BTreeSet<_>>()
        .into_iter()
}

fn describe(BackendRef { target, port, .. }: &BackendRef) -> String {
    let pairs = target.tags.iter().chain(&target.labels).flat_map(Labels::iter);
    let words = target.name.iter().map(ToString::to_string).chain(pairs.map(|(key, value)| format!("{key}={value}")));
    let port = target.section_name.as_ref().map(ToString::to_string).or(port.map(|port| port.to_string()));
    words
        .chain(port.map(|port| format!("port {port}")))
        .fold(target.kind.to_string(), |all, word| format!("{all} {word}"))
}

fn some_of(names: BTreeSet<impl ToString>) -> String {
    let listed = names.iter().take(MOST_NAMES).map(ToString::to_string).collect::<Vec<_>>().join(", ");
    if names.len() > MOST_NAMES { format!("{listed} and {} more", names.len() - MOST_NAMES) } else { listed }
}
