//! A lone zone in this process, with its proxies attached.

use std::{
    fs, future,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use serde_json::Value;
use ursa_control::{
    admission::{Admission, Role},
    controllers::{self, defaults, services},
    driver::{Attachment, Driver},
};
use ursa_model::{Dataplane, Key, MeshIdentity, MeshService, Registry, Resource, Spec, core_kinds, read::Decoder};
use ursa_store::{Snapshot, Store};
use ursa_translate::{Installation, Node, feature, identity, inspect::config_json};

const NAME: &str = "kuma-3";

/// A key, and what it held before.
type Written = (Key, Option<Arc<Resource>>);

pub struct Zone {
    store: Store,
    admission: Admission,
    driver: Driver,
    proxies: Vec<(Key, Attachment)>,
}

impl Zone {
    pub async fn start(setup: &Path) -> Self {
        let store = Store::memory(Registry::new(core_kinds().into_iter().chain(ursa_policies::kinds()))).await.unwrap();
        defaults::ensure(&store, defaults::Wanted { cluster: false, admin_token: false }).await.unwrap();
        let led = store.clone();
        tokio::spawn(async move { controllers::run(led, &settings()).await });
        let networks = ["10.0.0.0/8", "192.168.0.0/16", "172.16.0.0/12", "127.0.0.1/32"];
        let internal_networks = networks.iter().map(|network| network.parse().unwrap()).collect();
        let installation = Installation { zone: NAME.into(), internal_networks, policies: ursa_policies::all() };
        let driver = Driver::start(&store, installation, future::ready(())).unwrap();
        let admission = Admission::new(store.clone(), Role::Lone(NAME.into()));
        let mut zone = Self { store, admission, driver, proxies: Vec::new() };
        zone.apply(&[setup.into()]).await;
        let keys: Vec<Key> = zone.store.snapshot().list(Dataplane::kind()).map(|proxy| proxy.key.clone()).collect();
        zone.proxies.extend(keys.into_iter().map(|key| (key.clone(), zone.driver.attach(key.clone(), node(&key)))));
        zone
    }

    /// Applies those of the files that exist, and waits for the controllers.
    pub async fn apply(&self, files: &[PathBuf]) -> Vec<Written> {
        let (decoder, mut written) = (Decoder::new(self.store.registry().clone()), Vec::new());
        for bytes in files.iter().filter_map(|file| fs::read(file).ok()).filter(|bytes| !bytes.trim_ascii().is_empty())
        {
            for document in
                decoder.read(&bytes, &Default::default()).unwrap_or_else(|faults| panic!("{files:?}: {faults:?}"))
            {
                let key = document.resource.key.clone();
                written.push((key.clone(), self.store.snapshot().get(&key).cloned()));
                self.admission.put(document.resource).await.unwrap();
            }
        }
        tokio::time::timeout(Duration::from_secs(120), self.store.watch().wait_for(is_settled)).await.unwrap().unwrap();
        written
    }

    pub async fn undo(&self, written: Vec<Written>) {
        for (key, before) in written.into_iter().rev() {
            match before {
                Some(before) => self.store.put((*before).clone()).await.unwrap(),
                None => self.store.delete(key).await.unwrap(),
            };
        }
    }

    pub async fn config(&self, proxy: &str, shadow: bool) -> Value {
        let (key, _) = self.proxies.iter().find(|(key, _)| key.name == proxy).unwrap();
        config_json(&self.driver.show(key.clone(), shadow).await.unwrap().unwrap().config).unwrap()
    }
}

fn is_settled(now: &Snapshot) -> bool {
    let identities: Vec<_> = now.all::<MeshIdentity>().collect();
    let described = |service: ursa_model::Typed<MeshService>| {
        service.status().is_some_and(|status| !status.vips.is_empty())
            && service.identities.iter().flatten().count() > identities.len()
    };
    let with_inbounds = now.all::<Dataplane>().filter(|proxy| !proxy.networking.inbound.is_empty()).count();
    let mut external = now.all::<ursa_model::MeshExternalService>();
    identities.iter().all(identity::in_force)
        && now.count(MeshService::kind()) == with_inbounds
        && now.all::<MeshService>().all(described)
        && external.all(|service| service.status().is_some_and(|status| !status.vip.ip.is_empty()))
}

fn node(proxy: &Key) -> Node {
    let reuse_port = (!proxy.name.ends_with("no-reusable-ports")).then_some(feature::REUSE_PORT);
    let features = [
        feature::EMBEDDED_DNS,
        feature::STRICT_INBOUND_PORTS,
        "feature-tcp-accesslog-via-named-pipe",
        "feature-otel-via-kuma-dp",
    ];
    Node {
        admin_port: 9901,
        admin_socket: "/tmp/kuma-envoy-admin.sock".into(),
        readiness_port: 9902,
        work_dir: "/tmp".into(),
        features: features.into_iter().chain(reuse_port).map(Into::into).collect(),
        ..Node::default()
    }
}

fn settings() -> controllers::Settings {
    let hour = Duration::from_secs(3600);
    let [service_range, external_range, multi_zone_range] =
        [241, 242, 243].map(|first| format!("{first}.0.0.0/8").parse().unwrap());
    controllers::Settings {
        is_global: false,
        zone: NAME.into(),
        services: services::Settings {
            generate: true,
            by_workload: false,
            grace_period: hour,
            propagated_labels: None,
            service_range,
            external_range,
            multi_zone_range,
            tag_addresses: None,
        },
        generate_workloads: true,
        ingress_tag_filters: Vec::new(),
        insight_interval: hour,
        dataplane_cleanup_age: hour,
        zone_proxy_cleanup_age: hour,
    }
}
