//! The `kuma.io/service` values that this zone's proxies can call.

use ursa_model::{Dataplane, Key, Resource, ServiceVip, Spec, Str, ZoneIngress, dataplane::InboundState, label};
use ursa_store::Snapshot;

use super::TagAddresses;
use crate::controllers::tally::Tally;

/// Longer than any host name.
const LONGEST_NAME: usize = 253;

/// Each goes by the key of its [`ServiceVip`].
#[derive(Default)]
pub(super) struct TagServices(Tally<Key>);

impl TagServices {
    /// Returns those that may have come or gone.
    pub fn update(&mut self, zone: &Str, before: &Snapshot, now: &Snapshot) -> Vec<Key> {
        let mut touched = Vec::new();
        for change in now.changes_of(Dataplane::kind(), before).chain(now.changes_of(ZoneIngress::kind(), before)) {
            let [old, new] =
                [&change.old, &change.new].map(|side| side.as_deref().map_or(vec![], |it| offered(zone, it)));
            if old != new {
                touched.extend(old.iter().chain(&new).cloned());
                self.0.replace(old, new);
            }
        }
        touched
    }

    pub fn contains(&self, key: &Key) -> bool {
        self.0.contains(key)
    }

    pub fn in_mesh(&self, mesh: &Str) -> impl Iterator<Item = Key> {
        self.0.iter().map(|(key, _)| key).filter(move |key| key.mesh == *mesh).cloned()
    }
}

fn offered(zone: &Str, resource: &Resource) -> Vec<Key> {
    let inbounds = resource.spec::<Dataplane>().into_iter().flat_map(|dataplane| &dataplane.networking.inbound);
    let local = inbounds.filter(|it| it.state != InboundState::Ignored).map(|it| (&resource.key.mesh, &it.tags));
    let ingress = resource.spec::<ZoneIngress>().filter(|ingress| !ingress.zone.is_empty() && ingress.zone != *zone);
    let remote = ingress.into_iter().flat_map(|ingress| &ingress.available_services).map(|it| (&it.mesh, &it.tags));
    let named = local.chain(remote).filter_map(|(mesh, tags)| Some((mesh, tags.get(label::SERVICE)?)));
    let usable = named.filter(|(_, name)| name.len() <= LONGEST_NAME && !name.contains('\0'));
    usable.map(|(mesh, name)| Key::of::<ServiceVip>(mesh.clone(), name.clone())).collect()
}

/// A tag such as `web_shop_svc_80` is also found with dots, since some resolvers refuse underscores.
pub(super) fn record(service: &str, ip: Str, settings: &TagAddresses) -> ServiceVip {
    let mut hostnames =
        [service, &service.replace('_', ".")].map(|name| format!("{name}.{}", settings.domain).into()).to_vec();
    hostnames.dedup();
    ServiceVip { ip, port: settings.port.into(), hostnames }
}
