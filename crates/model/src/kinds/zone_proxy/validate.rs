use super::*;
use crate::Check;

pub(super) fn ingress(ingress: &ZoneIngress, check: &mut Check<'_>) {
    let IngressNetworking { address, advertised_address, port, advertised_port, admin } = &ingress.networking;
    let mut networking = check.field("networking");
    socket(address, *port, admin.as_ref(), &mut networking);
    if !advertised_address.is_empty() || *advertised_port != 0 {
        networking.field("advertisedAddress").address(advertised_address);
        networking.field("advertisedPort").port(*advertised_port);
    }
    check.each("availableServices", &ingress.available_services, |service, check| {
        check.field("tags").tags(&service.tags);
        check.field("tags").service_tag(&service.tags);
    });
}

pub(super) fn egress(egress: &ZoneEgress, check: &mut Check<'_>) {
    let EgressNetworking { address, port, admin } = &egress.networking;
    socket(address, *port, admin.as_ref(), &mut check.field("networking"));
}

fn socket(address: &str, port: u32, admin: Option<&EnvoyAdmin>, check: &mut Check<'_>) {
    if !address.is_empty() {
        check.field("address").address(address);
    }
    check.field("port").port(port);
    if let Some(admin) = admin.filter(|admin| admin.port != 0) {
        let taken = admin.port == port && ["127.0.0.1", "0.0.0.0", "::"].contains(&address);
        check.field("admin.port").port(admin.port);
        check.field("admin.port").require(!taken, "must differ from networking.port");
    }
}
