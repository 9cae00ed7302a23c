use std::collections::BTreeMap;

use super::{ENTRIES, Entry, Given, NEEDLESS, nearest, variable_for};

pub(super) fn read(variables: &BTreeMap<String, String>, given: &mut Given) {
    for prefix in ["KUMA_", "URSA_"] {
        for (name, text) in variables.iter().filter(|(name, _)| !is_service_link(name, variables)) {
            let Some(suffix) = name.strip_prefix(prefix) else { continue };
            if let Some(entry) = ENTRIES.iter().find(|entry| entry.variable() == suffix) {
                // Templates leave variables empty to mean "not set".
                if !text.is_empty() {
                    given.texts.insert(entry.path, (name.clone(), text.clone()));
                }
            } else if NEEDLESS.iter().any(|path| variable_for(path) == suffix) {
            } else if prefix == "KUMA_" {
                given.unsupported.push(name.clone());
            } else if let Some((_, meant)) = nearest(suffix, ENTRIES.iter().map(Entry::variable)) {
                given.faults.push(format!("{name} is not a setting; the nearest is URSA_{meant}"));
            }
        }
    }
}

/// For a Service named `ursa-x`, Kubernetes sets `URSA_X_SERVICE_HOST`, `URSA_X_PORT_5681_TCP` and more in each pod.
fn is_service_link(name: &str, variables: &BTreeMap<String, String>) -> bool {
    let services = variables.keys().filter_map(|each| each.strip_suffix("_SERVICE_HOST"));
    let mut endings = services.filter_map(|service| name.strip_prefix(service));
    endings.any(|ending| match ending {
        "_PORT" => variables.get(name).is_some_and(|text| text.contains("://")),
        _ => ending == "_SERVICE_HOST" || ending.starts_with("_SERVICE_PORT") || ending.starts_with("_PORT_"),
    })
}
