//! The virtual addresses that Kuma gave to `kuma.io/service` tags. Applications have them cached, so they are kept.

use std::{collections::HashMap, net::IpAddr};

use serde::Deserialize;
use ursa_model::{Config, Key, ServiceVip, Spec};
use ursa_store::Snapshot;

/// Starts the name of an entry that is for a service, and not for a host.
const SERVICE_ENTRY: &str = "0:";

#[derive(Default)]
pub(super) struct Inherited(HashMap<Key, IpAddr>);

#[derive(Deserialize)]
struct Entry {
    #[serde(default)]
    address: String,
}

impl Inherited {
    pub fn update(&mut self, before: &Snapshot, now: &Snapshot) {
        for change in now.changes_of(Config::kind(), before) {
            let Some(mesh) = Config::mesh_of_kumas_addresses(&change.key().name) else { continue };
            self.0.retain(|key, _| key.mesh != mesh);
            let Some(record) = change.new.as_ref().and_then(|it| it.spec::<Config>()) else { continue };
            let entries: HashMap<String, Entry> = serde_json::from_str(&record.config).unwrap_or_default();
            self.0.extend(entries.iter().filter_map(|(name, entry)| {
                Some((Key::of::<ServiceVip>(mesh, name.strip_prefix(SERVICE_ENTRY)?), entry.address.parse().ok()?))
            }));
        }
    }

    pub fn of(&self, key: &Key) -> Option<IpAddr> {
        self.0.get(key).copied()
    }
}
