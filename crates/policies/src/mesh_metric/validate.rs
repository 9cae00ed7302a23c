use std::collections::BTreeSet;

use ursa_model::{Check, Labels, TargetKind, policy::validate};

use super::{Backend, BackendType, MeshMetric, Profiles, SelectorType};
use crate::{checks, telemetry};

pub(super) fn policy(policy: &MeshMetric, labels: &Labels, check: &mut Check<'_>) {
    validate::top_level(policy.target_ref.as_ref(), &[TargetKind::MeshGateway], false, labels, check);
    let (conf, mut check) = (&policy.default, check.field("default"));
    check.optional("sidecar.profiles", conf.sidecar.as_ref().and_then(|sidecar| sidecar.profiles.as_ref()), profiles);
    check.each("applications", conf.applications.iter().flatten(), |application, check| {
        let address = application.address.as_ref().filter(|address| !address.is_empty());
        check.optional("address", address, |address, check| check.host(address));
        check.field("path").single_line(&application.path);
    });

    let (mut ports, mut names) = (BTreeSet::new(), BTreeSet::new());
    check.each("backends", conf.backends.iter().flatten(), |each, check| {
        backend(each, check);
        check.optional("prometheus", each.prometheus.as_ref(), |page, check| {
            if !(ports.insert(page.port) && names.insert(&page.client_id)) {
                check.warn("has no effect, as an earlier backend has the same port or clientId");
            }
        });
    });
}

fn profiles(profiles: &Profiles, check: &mut Check<'_>) {
    for (list, selectors) in [("exclude", &profiles.exclude), ("include", &profiles.include)] {
        check.each(list, selectors.iter().flatten(), |selector, check| {
            if selector.r#type == SelectorType::Regex {
                check.field("match").regex(&selector.r#match);
            }
        });
    }
}

fn backend(Backend { r#type, prometheus, open_telemetry }: &Backend, check: &mut Check<'_>) {
    let chosen = if *r#type == BackendType::Prometheus { "prometheus" } else { "openTelemetry" };
    check.variants(chosen, &[("prometheus", prometheus.is_some()), ("openTelemetry", open_telemetry.is_some())]);
    check.optional("prometheus", prometheus.as_ref(), |page, check| {
        check.field("path").single_line(&page.path);
        check.optional("clientId", page.client_id.as_ref(), |name, check| {
            check.single_line(name);
            check.warn("only names the listener, as the control plane does not list targets for Prometheus");
        });
    });
    check.optional("openTelemetry", open_telemetry.as_ref(), |collector, check| {
        telemetry::validate_collector(&collector.endpoint, collector.backend_ref.as_ref(), check);
        if checks::host_and_port(&collector.endpoint).is_some() {
            checks::address_with_port(&collector.endpoint, &mut check.field("endpoint"));
        }
        check.field("refreshInterval").positive(collector.refresh_interval);
    });
}
