use std::collections::BTreeSet;

use serde_json::{Value, json};
use ursa_model::{
    HostnameGenerator, MeshExternalService, MeshMultiZoneService, MeshService, Resource, Spec, Str, Zone, label,
};

use crate::call::{Answer, Call, json};

pub(crate) const SERVICE_PATHS: [&str; 3] =
    [MeshService::DESCRIPTOR.plural, MeshExternalService::DESCRIPTOR.plural, MeshMultiZoneService::DESCRIPTOR.plural];

pub(super) fn answer(call: &Call, service: &Resource) -> Answer {
    // Global answers for every zone: the service's own, and those that hold a copy.
    let origins = [label::ORIGIN_ZONE, label::ORIGIN_GLOBAL];
    let views = match call.api.settings.zone {
        Some(_) => vec![service.clone()],
        None => origins.map(|origin| service.clone().with_labels(service.labels.with(label::ORIGIN, origin))).into(),
    };
    let home = service.labels.value(label::ZONE);
    let zone = call.api.settings.zone.as_ref().unwrap_or(&home);
    let mut names = BTreeSet::new();
    for generator in call.snapshot.all::<HostnameGenerator>().filter(|it| !lost_its_name(service, &it.key().name)) {
        names.extend(views.iter().filter_map(|view| call.api.matching.hostname(&generator, view, zone)));
    }
    // A service that belongs to no zone has its names in each.
    let zones: Vec<Value> = match service.labels.get(label::ZONE).or(call.api.settings.zone.as_ref()) {
        Some(zone) => vec![json!({"name": zone})],
        None => call.snapshot.list(Zone::kind()).map(|zone| json!({"name": zone.key.name})).collect(),
    };
    let items: Vec<Value> = names.iter().map(|name| json!({"hostname": name, "zones": zones})).collect();
    json(json!({"total": items.len(), "items": items}))
}

fn lost_its_name(service: &Resource, generator: &Str) -> bool {
    let reports = (service.status::<MeshService>().map(|status| &status.hostname_generators))
        .or(service.status::<MeshMultiZoneService>().map(|status| &status.hostname_generators))
        .or(service.status::<MeshExternalService>().map(|status| &status.hostname_generators));
    let reports = reports.into_iter().flatten().filter(|report| report.hostname_generator_ref.core_name == *generator);
    reports.flat_map(|report| &report.conditions).any(|condition| condition.reason == "Collision")
}
