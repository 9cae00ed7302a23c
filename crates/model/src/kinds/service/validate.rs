use std::collections::BTreeSet;

use super::*;
use crate::{Check, syntax};

pub(super) fn service(service: &MeshService, name: &str, check: &mut Check<'_>) {
    check.service_name(name, true);
    let Selector { dataplane_tags, dataplane_ref, dataplane_labels } = &service.selector;
    let given = [dataplane_tags.is_some(), dataplane_ref.is_some(), dataplane_labels.is_some()];
    check.field("selector").require(
        given.iter().filter(|given| **given).count() <= 1,
        "must have only one of dataplaneTags, dataplaneRef and dataplaneLabels",
    );
    ports(service.ports.iter().map(|port| (port.name.as_ref(), port.port)), check);
}

pub(super) fn multi_zone_service(service: &MeshMultiZoneService, name: &str, check: &mut Check<'_>) {
    check.service_name(name, false);
    let selects = service.selector.mesh_service.match_labels.as_ref().is_some_and(|labels| !labels.is_empty());
    check.field("selector.meshService.matchLabels").require(selects, "must have at least one label");
    check.each("ports", &service.ports, |port, check| {
        check.optional("name", port.name.as_ref(), |name, check| check.filled(name))
    });
    ports(service.ports.iter().map(|port| (port.name.as_ref(), port.port)), check);
}

fn ports<'a>(ports: impl Iterator<Item = (Option<&'a Str>, u32)>, check: &mut Check<'_>) {
    let mut seen = BTreeSet::new();
    check.each("ports", ports, |(name, port), check| {
        let section = section_name(name, port);
        if !syntax::is_dns_label(&section) {
            check.field("name").warn("should be lower-case letters, digits and dashes, as it goes into server names");
        }
        if !seen.insert(section) {
            check.warn("has the name or number of an earlier port, which hides it");
        }
    });
}
