use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::{Value, json};
use tokio::time::sleep;
use tokio_util::task::AbortOnDropHandle;
use ursa_identity::{Authority, CA_LIFETIME, Certified, RootKey, generate_next_mesh_ca};
use ursa_model::{
    Body, MeshTrust, Registry, Timestamp, Zone, ZoneInsight, core_kinds,
    identity::{MeshTrustStatus, TrustOrigin},
};

use super::*;
use crate::{
    admission::Role,
    controllers::identities,
    rotation::{self, Witness, tests::witness},
};

struct Site {
    store: Store,
    admission: Admission,
    witness: Witness,
    is_slow: Arc<AtomicBool>,
    _running: AbortOnDropHandle<()>,
}

fn root() -> Certified {
    generate_next_mesh_ca("demo", RootKey::P256, Timestamp::now(), CA_LIFETIME).unwrap()
}

fn trust(name: &str, zone: &str, pems: &[&str]) -> Resource {
    let mut trust = MeshTrust { trust_domain: format!("demo.{zone}.mesh.local").into(), ..Default::default() };
    pems.iter().for_each(|pem| trusts::add(&mut trust, pem));
    Resource::new("demo", name, trust)
}

fn generated() -> Value {
    json!({"autogenerate": {"enabled": true}, "insecureAllowSelfSigned": true})
}

fn own() -> Value {
    let source = |name| json!({"type": "Secret", "secretRef": {"kind": "Secret", "name": name}});
    json!({"ca": {"certificate": source("cert"), "privateKey": source("key")}, "insecureAllowSelfSigned": true})
}

impl Site {
    async fn start(role: Role, bundled: Value) -> Self {
        let store = Store::memory(Registry::new(core_kinds())).await.unwrap();
        let mesh: Mesh = serde_json::from_value(json!({"meshServices": {"mode": "Exclusive"}})).unwrap();
        let identity = json!({"provider": {"type": "Bundled", "bundled": bundled}});
        store.put(Resource::new("", "demo", mesh)).await.unwrap();
        store
            .put(Resource::new("demo", "id", serde_json::from_value::<MeshIdentity>(identity).unwrap()))
            .await
            .unwrap();
        let is_slow = Arc::<AtomicBool>::default();
        let witness = witness(role.zone().map_or("", Str::as_str), is_slow.clone());
        let _running = AbortOnDropHandle::new(tokio::spawn(rotation::run(store.clone(), witness.clone())));
        Self { admission: Admission::new(store.clone(), role), store, witness, is_slow, _running }
    }

    async fn rotate(&self, request: RotationRequest) -> Result<(), Error> {
        let request = RotationRequest { key_type: KeyType::Ec, ..request };
        rotation::start(&self.store, &self.admission, &Key::of::<MeshIdentity>("demo", "id"), request, "ann".into())
            .await
    }

    /// Lets the zone's controller and the runner work for `seconds`, and gives the stage and who is waited for.
    async fn after(&self, seconds: u32) -> (Stage, String) {
        for _ in 0..seconds {
            if !self.witness.zone.is_empty() {
                self.store.commit(identities::plan(&self.store.snapshot(), &self.witness.zone)).await.unwrap();
            }
            sleep(Duration::from_secs(1)).await;
        }
        let progress = rotation::progress(&self.store, &Key::of::<MeshIdentity>("demo", "id"), &self.witness).await;
        (progress.stage, progress.waiting_for.join("; "))
    }

    async fn put_authority(&self, authority: &Certified) {
        for (name, content) in [("cert", &authority.cert_pem), ("key", &authority.key_pem)] {
            self.store.put(Resource::new("demo", name, Secret::new(content))).await.unwrap();
        }
    }

    fn secret(&self, name: &str) -> String {
        String::from_utf8(self.store.snapshot().typed::<Secret>("demo", name).unwrap().data.to_vec()).unwrap()
    }

    fn listed(&self, name: &str) -> Vec<String> {
        let trust = self.store.snapshot().typed::<MeshTrust>("demo", name).unwrap();
        trust.ca_bundles.iter().map(|bundle| bundle.pem.clone().unwrap().value).collect()
    }
}

#[tokio::test(start_paused = true)]
async fn a_generated_authority_signs_only_once_trusted_and_the_earlier_ones_go_last() {
    let zone = Site::start(Role::Lone("east".into()), generated()).await;
    zone.after(1).await;
    let (old, unrelated) = (zone.secret("id-root-ca"), root().cert_pem);
    zone.store.put(trust("copy", "east", &[&old, &unrelated])).await.unwrap();
    zone.store.put(trust("elsewhere", "west", &[&old])).await.unwrap();
    zone.is_slow.store(true, Ordering::Relaxed);
    for listed in [2, 3] {
        zone.rotate(RotationRequest::default()).await.unwrap();
        assert_eq!(zone.after(60).await, (Stage::Trusting, "zone east: slow".into()));
        assert_eq!((zone.listed("id").len(), zone.listed("copy").len()), (listed, listed + 1));
        assert_eq!(zone.secret("id-root-ca"), old);
    }

    zone.is_slow.store(false, Ordering::Relaxed);
    assert_eq!(zone.after(15).await.0, Stage::Reissuing);
    let new = zone.secret("id-root-ca");
    Authority::load(new.as_bytes(), zone.secret("id-private-key").as_bytes()).unwrap();
    assert!(new != old && zone.listed("id").contains(&old) && zone.listed("copy").contains(&old));
    assert_eq!(zone.after(60).await.0, Stage::Done);
    assert_eq!(zone.listed("id"), [new.as_str()]);
    assert_eq!((zone.listed("copy"), zone.listed("elsewhere")), (vec![unrelated, new], vec![old]));
    assert!(!zone.store.snapshot().contains(&Key::of::<Secret>("demo", "id.next-authority")));
}

#[tokio::test(start_paused = true)]
async fn an_authority_of_your_own_is_checked_and_then_put_in_its_secrets() {
    let (zone, old, new) = (Site::start(Role::Lone("east".into()), own()).await, root(), root());
    let giving = |cert: &str, key: &str| {
        zone.rotate(RotationRequest { cert: Some(Blob::new(cert)), key: Some(Blob::new(key)), ..Default::default() })
    };
    assert!(giving(&new.cert_pem, &new.key_pem).await.unwrap_err().to_string().contains("in two Secrets"));
    zone.put_authority(&old).await;
    zone.store.put(trust("copy", "east", &[&old.cert_pem])).await.unwrap();
    assert!(zone.rotate(RotationRequest::default()).await.unwrap_err().to_string().contains("is your own"));
    assert!(giving(&new.cert_pem, &old.key_pem).await.unwrap_err().to_string().contains("does not belong"));

    giving(&new.cert_pem, &new.key_pem).await.unwrap();
    assert_eq!(zone.after(5).await.0, Stage::Trusting);
    assert_eq!((zone.listed("id").len(), zone.listed("copy").len(), zone.secret("key")), (2, 2, old.key_pem));
    assert_eq!(zone.after(60).await.0, Stage::Done);
    assert_eq!([zone.listed("id"), zone.listed("copy")], [[new.cert_pem.clone()], [new.cert_pem.clone()]]);
    assert_eq!([zone.secret("cert"), zone.secret("key")], [new.cert_pem, new.key_pem]);
}

#[tokio::test(start_paused = true)]
async fn a_zone_that_meets_an_order_late_signs_by_nothing_untrusted_and_keeps_no_retired_root() {
    let forced = RotationRequest { force: true, ..Default::default() };
    let zone = Site::start(Role::Lone("east".into()), generated()).await;
    zone.after(1).await;
    let kept = zone.secret("id-root-ca");
    zone.rotate(forced.clone()).await.unwrap();
    sleep(Duration::from_secs(15)).await;
    assert_eq!(zone.after(1).await.0, Stage::Reissuing);
    assert_eq!(zone.after(60).await.0, Stage::Done);
    assert_eq!((zone.listed("id"), zone.secret("id-root-ca")), (vec![kept.clone()], kept));

    let (zone, [first, second, last]) = (Site::start(Role::Lone("east".into()), own()).await, [(); 3].map(|()| root()));
    zone.put_authority(&first).await;
    zone.after(1).await;
    for next in [&second, &last] {
        let (cert, key) = (Some(Blob::new(&next.cert_pem)), Some(Blob::new(&next.key_pem)));
        zone.rotate(RotationRequest { cert, key, ..forced.clone() }).await.unwrap();
        sleep(Duration::from_secs(60)).await;
    }
    assert_eq!((zone.after(1).await.0, zone.listed("id")), (Stage::Done, vec![last.cert_pem]));
}

#[tokio::test(start_paused = true)]
async fn identities_of_one_name_in_two_zones_are_rotated_apart_and_not_under_globals_own_trust() {
    let global = Site::start(Role::Global, generated()).await;
    let original = global.store.snapshot().get(&Key::of::<MeshIdentity>("demo", "id")).unwrap().clone();
    let copies = ["east", "west"].map(|zone| {
        let labels = [(label::ORIGIN, "zone"), (label::ZONE, zone), (label::DISPLAY_NAME, "id")];
        Resource::from_body(Key::of::<MeshIdentity>("demo", format!("id-{zone}")), original.spec.clone())
            .with_labels(labels)
    });
    for copy in &copies {
        global.store.put(copy.clone()).await.unwrap();
        rotation::start(&global.store, &global.admission, &copy.key, Default::default(), "ann".into()).await.unwrap();
    }
    let is_under_way = |key| rotation::is_under_way(&global.store.snapshot(), key, &global.witness);
    assert!(copies.iter().all(|copy| is_under_way(&copy.key)) && !is_under_way(&original.key));

    global.store.put(trust("id", "east", &[&root().cert_pem])).await.unwrap();
    assert!(global.rotate(RotationRequest::default()).await.unwrap_err().to_string().contains("takes the place"));
}

#[tokio::test(start_paused = true)]
async fn global_takes_a_next_authority_only_from_the_zone_of_its_trust_domain() {
    let global = Site::start(Role::Global, generated()).await;
    let online: ZoneInsight =
        serde_json::from_value(json!({"subscriptions": [{"connectTime": Timestamp::now()}]})).unwrap();
    let [old, new] = [root().cert_pem, root().cert_pem];
    let from = |zone: &str, it: Resource| it.with_labels([(label::ORIGIN, "zone"), (label::ZONE, zone)]);
    let by_hand = from("north", trust("by-hand", "west", &[&old]));
    for resource in [Resource::new("", "west", Zone::default()), trust("west", "west", &[&old]), by_hand.clone()] {
        global.store.put(resource).await.unwrap();
    }
    global.rotate(RotationRequest::default()).await.unwrap();
    assert_eq!(global.after(60).await.1, "zone west, which is offline");
    global.store.put(Resource::new("", "west", online)).await.unwrap();

    let id = serde_json::from_str::<Order>(&global.secret("id.identity-rotation")).unwrap().id;
    let rotation = Some(trusts::handover(&id, &new, &old, None));
    let status = Some(Body::new(MeshTrustStatus { origin: Some(TrustOrigin::default()), rotation }));
    let report =
        |zone| from(zone, Resource { status: status.clone(), ..trust(&format!("{zone}-own"), "west", &[&new]) });
    global.store.put(report("north")).await.unwrap();
    assert!(global.after(60).await.1.starts_with("zone west, whose MeshTrust lists no new"));
    assert_eq!(global.listed("west"), [old.as_str()]);

    global.store.put(report("west")).await.unwrap();
    assert!(global.after(60).await.1.starts_with("MeshTrust by-hand in zone north"));
    assert_eq!(global.listed("west"), [old, new.clone()]);
    global.store.delete(by_hand.key).await.unwrap();
    assert_eq!((global.after(60).await.0, global.listed("west")), (Stage::Done, vec![new]));
}

#[test]
fn a_root_that_both_chains_end_in_stays() {
    let [old, new, shared] = [(); 3].map(|()| root().cert_pem);
    let handover = trusts::handover(&"1".into(), &format!("{new}{shared}"), &format!("{old}{shared}"), None);
    assert_eq!(handover.retired, old);
    let mut trust = trust("t", "east", &[&format!("# comment\n{old}{shared}")]).spec::<MeshTrust>().unwrap().clone();
    trusts::remove(&mut trust, &handover.retired);
    assert!(trusts::lists(&trust, &shared) && !trusts::depends_on(&trust, &handover));
}
