use std::{
    future,
    sync::atomic::{AtomicBool, Ordering},
};

use futures::FutureExt;
use serde_json::json;
use tokio::time::sleep;
use tokio_util::task::AbortOnDropHandle;
use ursa_model::{
    DataplaneInsight, Registry, Zone, ZoneEgressInsight, ZoneInsight, core_kinds,
    insight::{MtlsInsight, Subscription},
    status::{State, Status, ZoneStatus},
};

use super::*;

/// It says that everything is live, unless a proxy `is_slow`.
pub(super) fn witness(zone: &str, is_slow: Arc<AtomicBool>) -> Witness {
    let ask = move |revision, _| {
        let slow = is_slow.load(Ordering::Relaxed).then(|| ZoneStatus::because(&"east".into(), State::Pending, "slow"));
        future::ready(Ok(Status::new(revision, Vec::from_iter(slow)))).boxed()
    };
    Witness { zone: zone.into(), ask: Arc::new(ask) }
}

struct Global {
    store: Store,
    admission: Admission,
    _running: AbortOnDropHandle<()>,
}

impl Global {
    async fn start() -> Self {
        let store = Store::memory(Registry::new(core_kinds())).await.unwrap();
        let admission = Admission::new(store.clone(), Role::Global);
        let mesh = json!({"mtls": {"enabledBackend": "ca", "backends": [{"name": "ca", "type": "builtin"}]}});
        admission.put(Resource::new("", "demo", serde_json::from_value::<Mesh>(mesh).unwrap())).await.unwrap();
        Self {
            _running: AbortOnDropHandle::new(tokio::spawn(run(store.clone(), witness("", Default::default())))),
            store,
            admission,
        }
    }

    async fn rotate(&self, request: RotationRequest) -> Result<(), Error> {
        let request = RotationRequest { key_type: KeyType::Ec, ..request };
        start(&self.store, &self.admission, &Key::global::<Mesh>("demo"), request, "ann".into()).await
    }

    fn current(&self) -> Current {
        Current::of(&self.store.snapshot(), "demo").unwrap()
    }

    /// The stage, the number of trusted roots, and who is waited for, once the runner has had all the time it wants.
    async fn settled(&self) -> (Stage, usize, Vec<String>) {
        sleep(Duration::from_secs(600)).await;
        let progress = progress(&self.store, &Key::global::<Mesh>("demo"), &witness("", Default::default())).await;
        let current = self.current();
        Authority::load(data(&current.cert), data(&current.key)).unwrap();
        (progress.stage, current.trusted.matches("BEGIN").count(), progress.waiting_for)
    }

    fn confirming(&self, disconnect_time: Option<Timestamp>) -> Vec<Subscription> {
        let authorities = Labels::from_iter([("demo", digest(data(&self.current().cert)))]);
        vec![Subscription { connect_time: Some(Timestamp::now()), disconnect_time, authorities, ..Default::default() }]
    }

    async fn sidecar_confirms(&self, name: &str, disconnected: Option<Timestamp>) {
        let mtls = Some(MtlsInsight { issued_backend: "ca".into(), ..Default::default() });
        let insight = DataplaneInsight { subscriptions: self.confirming(disconnected), mtls, ..Default::default() };
        self.store.put(Resource::new("demo", name, insight)).await.unwrap();
    }

    async fn egress_confirms(&self) {
        let insight = ZoneEgressInsight { subscriptions: self.confirming(None), metadata: None };
        self.store.put(Resource::new("", "out", insight)).await.unwrap();
    }
}

#[tokio::test(start_paused = true)]
async fn each_stage_waits_for_every_zone_and_every_proxy_that_may_hold_a_certificate() {
    let global = Global::start().await;
    let old_key = global.current().key;
    global.store.put(Resource::new("", "west", Zone::default())).await.unwrap();
    global.sidecar_confirms("web", None).await;
    global.sidecar_confirms("long-gone", Some(Timestamp::now() - Duration::from_secs(25 * 3600))).await;
    global.egress_confirms().await;

    global.rotate(RotationRequest::default()).await.unwrap();
    let everyone = ["zone west, which is offline", "Dataplane web", "ZoneEgress out"].map(String::from);
    assert_eq!(global.settled().await, (Stage::Trusting, 2, everyone.to_vec()));
    global.sidecar_confirms("web", None).await;
    global.egress_confirms().await;
    assert_eq!(global.settled().await, (Stage::Trusting, 2, everyone[..1].to_vec()));
    assert_eq!(global.current().key, old_key);

    let online: ZoneInsight =
        serde_json::from_value(json!({"subscriptions": [{"connectTime": Timestamp::now()}]})).unwrap();
    global.store.put(Resource::new("", "west", online)).await.unwrap();
    assert_eq!(global.settled().await, (Stage::Reissuing, 2, everyone[1..].to_vec()));
    assert_ne!(global.current().key, old_key);
    global.sidecar_confirms("web", None).await;
    global.egress_confirms().await;
    assert_eq!(global.settled().await, (Stage::Done, 1, Vec::new()));
}

#[tokio::test(start_paused = true)]
async fn a_proxy_that_has_just_disconnected_is_waited_for_unless_a_second_rotation_is_forced() {
    let global = Global::start().await;
    global.sidecar_confirms("web", Some(Timestamp::now())).await;
    global.rotate(RotationRequest::default()).await.unwrap();
    assert!(global.settled().await.2[0].starts_with("Dataplane web, which is offline, until"));
    global.rotate(RotationRequest::default()).await.unwrap();
    assert_eq!(global.settled().await.1, 3);
    global.rotate(RotationRequest { force: true, ..Default::default() }).await.unwrap();
    assert_eq!(global.settled().await, (Stage::Done, 1, Vec::new()));
}

#[tokio::test(start_paused = true)]
async fn an_authority_of_your_own_is_checked_before_anything_changes() {
    let global = Global::start().await;
    let make = |now| generate_next_mesh_ca("demo", RootKey::P256, now, CA_LIFETIME).unwrap();
    let (good, expired) = (make(Timestamp::now()), make(Timestamp::now() - CA_LIFETIME * 2));
    let giving = |cert: &str, key: &str| {
        global.rotate(RotationRequest { cert: Some(Blob::new(cert)), key: Some(Blob::new(key)), ..Default::default() })
    };
    for (cert, reason) in [(&good.cert_pem, "does not belong"), (&expired.cert_pem, "has expired")] {
        assert!(giving(cert, &expired.key_pem).await.unwrap_err().to_string().contains(reason));
    }
    giving(&good.cert_pem, &good.key_pem).await.unwrap();
    assert_eq!((global.settled().await.0, global.current().trusted), (Stage::Done, good.cert_pem));
}
