use std::{collections::BTreeMap, sync::Arc, time::Duration};

use futures::FutureExt;
use parking_lot::Mutex;
use tokio::time::sleep;
use tokio_util::task::AbortOnDropHandle;
use ursa_model::{
    GlobalSecret, Registry, Secret, ZoneInsight, core_kinds,
    rollout::{Order, RolloutState},
    zone::KdsSubscription,
};
use ursa_store::Store;

use super::*;
use crate::{
    admission::{Admission, Request, Role},
    revisions::Global,
};

const MINUTE: Duration = Duration::from_secs(60);

/// A global whose zones say what they are told to. They start as pending.
struct Fleet {
    store: Store,
    admission: Admission,
    revisions: Global,
    states: Arc<Mutex<BTreeMap<Str, State>>>,
    leader: AbortOnDropHandle<()>,
}

fn secret(name: &str, content: &str) -> Resource {
    Resource::new("", name, GlobalSecret::new(content))
}

impl Fleet {
    async fn start() -> Self {
        let store = Store::memory(Registry::new(core_kinds())).await.unwrap();
        for zone in ["east", "west", "other"] {
            let connect_time = Some(Timestamp::now());
            let subscriptions = vec![KdsSubscription { connect_time, tracks_revisions: true, ..Default::default() }];
            store.put(Resource::new("", zone, Zone::default())).await.unwrap();
            store.put(Resource::new("", zone, ZoneInsight { subscriptions, ..Default::default() })).await.unwrap();
        }
        store.commit(Commit::new().put(secret("changed", "old")).put(secret("deleted", "old"))).await.unwrap();
        let states = Arc::<Mutex<BTreeMap<Str, State>>>::default();
        let told = states.clone();
        let ask = move |zone: Str, _| {
            let state = told.lock().get(&zone).copied().unwrap_or_default();
            std::future::ready(Ok(ZoneStatus::because(&zone, state, "so it says"))).boxed()
        };
        let revisions = Global::new(store.clone(), Arc::new(ask));
        let leader = AbortOnDropHandle::new(tokio::spawn(run(store.clone(), revisions.clone())));
        Self { admission: Admission::new(store.clone(), Role::Global), store, revisions, states, leader }
    }

    fn request(stages: &str, soak: i64) -> Request {
        let [soak, timeout] = [soak, 60].map(ursa_model::Duration::from_secs);
        Request {
            resources: vec![(secret("changed", "new"), None), (secret("created", "new"), None)],
            deletions: vec![(Key::global::<GlobalSecret>("deleted"), None)],
            author: Some("ada".into()),
            staging: Some(Staging { stages: Staging::parse_stages(stages).unwrap(), soak, timeout }),
            ..Request::default()
        }
    }

    /// Returns the revision.
    async fn roll_out(&self, stages: &str, soak: i64) -> u64 {
        self.admission.apply(Self::request(stages, soak)).await.unwrap().revision
    }

    async fn says(&self, zone: &str, state: State) -> Rollout {
        self.states.lock().insert(zone.into(), state);
        sleep(Duration::from_secs(5)).await;
        self.rollout()
    }

    fn rollout(&self) -> Rollout {
        Rollout::of(self.store.snapshot().get(&Rollout::key_of(1)).unwrap()).unwrap()
    }

    fn assert_ended(&self, state: RolloutState) {
        let snapshot = self.store.snapshot();
        let held =
            snapshot.all::<GlobalSecret>().map(|it| format!("{}={}", it.key().name, String::from_utf8_lossy(&it.data)));
        let expected =
            if state == RolloutState::Applied { "changed=new created=new" } else { "changed=old deleted=old" };
        assert_eq!((self.rollout().state, held.collect::<Vec<_>>().join(" ").as_str()), (state, expected));
        assert_eq!(snapshot.count(Pin::kind()), 0);
    }
}

#[tokio::test(start_paused = true)]
async fn each_stage_waits_for_the_one_before_and_unnamed_zones_go_last() {
    let mut fleet = Fleet::start().await;
    let revision = fleet.roll_out("west,east", 0).await;
    assert_eq!(fleet.says("east", State::Live).await.reached().unwrap(), ["west"]);
    for asked in [Some(revision), None] {
        let status = fleet.revisions.status_in(&["east".into()], asked, Duration::ZERO).await.unwrap();
        assert!(status.state == State::Pending && status.zones[0].reason.contains("rollout 1"), "{status:?}");
    }

    fleet.leader.abort();
    sleep(10 * MINUTE).await;
    fleet.leader = AbortOnDropHandle::new(tokio::spawn(run(fleet.store.clone(), fleet.revisions.clone())));
    let rollout = fleet.says("west", State::Live).await;
    assert_eq!((rollout.reached(), rollout.state), (None, RolloutState::Running));
    assert_eq!(Vec::from_iter(rollout.stages.iter().filter_map(|it| it.revision)), [0, 1, 2].map(|it| revision + it));
    fleet.says("other", State::Live).await;
    fleet.assert_ended(RolloutState::Applied);
    assert_eq!(fleet.admission.apply(Fleet::request("east", 0)).await.unwrap().rollout, None);
}

#[tokio::test(start_paused = true)]
async fn a_rejection_during_the_soak_reverts_everything() {
    let fleet = Fleet::start().await;
    let revision = fleet.roll_out("east,west", 3600).await;
    assert_eq!(fleet.says("east", State::Live).await.stages[0].state, StageState::Soaking);
    let rollout = fleet.says("east", State::Rejected).await;
    assert_eq!((&*rollout.reason, rollout.stages[1].revision), ("zone east is rejected (so it says)", None));
    fleet.assert_ended(RolloutState::Reverted);
    fleet.says("east", State::Live).await;
    assert_eq!(fleet.revisions.status(Some(revision), MINUTE).await.unwrap().state, State::Rejected);
}

#[tokio::test(start_paused = true)]
async fn a_stage_that_is_not_live_in_time_reverts_everything() {
    let fleet = Fleet::start().await;
    fleet.roll_out("east", 0).await;
    fleet.says("east", State::Live).await;
    fleet.says("west", State::Live).await;
    sleep(MINUTE).await;
    fleet.assert_ended(RolloutState::Reverted);
    assert_eq!(fleet.rollout().reason, "not live within 1m0s: zone other is pending (so it says)");
}

#[tokio::test(start_paused = true)]
async fn a_zone_that_cannot_report_pauses_it_until_an_operator_decides() {
    let fleet = Fleet::start().await;
    let steer = async |order| fleet.admission.steer(1, order, "bob".into()).await;
    fleet.roll_out("east,west", 0).await;
    assert!(matches!(steer(Order::Resume).await, Err(Error::Refused(_))));
    fleet.says("east", State::Unknown).await;
    sleep(10 * MINUTE).await;
    assert_eq!(fleet.rollout().state, RolloutState::Paused);
    steer(Order::Resume).await.unwrap();
    let rollout = fleet.says("west", State::Unknown).await;
    assert_eq!((rollout.state, rollout.current()), (RolloutState::Paused, 1));
    steer(Order::Abort).await.unwrap();
    fleet.assert_ended(RolloutState::Reverted);
    assert!(matches!(steer(Order::Abort).await, Err(Error::Refused(_))));
}

#[tokio::test(start_paused = true)]
async fn what_a_rollout_holds_takes_no_other_write() {
    let fleet = Fleet::start().await;
    let (mesh, admission) = (Resource::new("", "m", Mesh::default()), &fleet.admission);
    fleet.store.put(mesh.clone()).await.unwrap();
    let mut request = Fleet::request("east", 0);
    request.resources.push((Resource::new("m", "s", Secret::new("new")), None));
    admission.apply(request).await.unwrap();

    let is_held = |error| matches!(error, Error::Held { rollout: 1, .. });
    for name in ["changed", "created", "deleted"] {
        assert!(is_held(admission.put(secret(name, "mine")).await.unwrap_err()));
    }
    for key in [Key::global::<GlobalSecret>("created"), mesh.key] {
        assert!(is_held(admission.delete(&key, None, None).await.unwrap_err()));
    }
    let beside =
        Request { resources: vec![(secret("free", ""), None)], deletions: vec![], ..Fleet::request("west", 0) };
    assert_eq!(admission.apply(beside).await.unwrap().rollout, Some(2));
}

#[tokio::test(start_paused = true)]
async fn what_cannot_go_in_stages_is_refused_whole() {
    let fleet = Fleet::start().await;
    let with = |resource| Request { resources: vec![(resource, None)], dry_run: true, ..Fleet::request("east", 0) };
    let zone = Admission::new(fleet.store.clone(), Role::Lone("east".into()));
    for (admission, request, words) in [
        (&fleet.admission, Fleet::request("east,wets", 0), "no zone \"wets\""),
        (&fleet.admission, with(Resource::new("", "m", Mesh::default())), "cannot be created in stages"),
        (&fleet.admission, with(Resource::new("", "south", Zone::default())), "is not sent to zones"),
        (&zone, Fleet::request("east", 0), "only the global"),
    ] {
        let refusal = admission.apply(request).await.unwrap_err().to_string();
        assert!(refusal.contains(words), "{refusal}");
    }
    assert_eq!(fleet.store.snapshot().last_authored(), None);
}

#[tokio::test(start_paused = true)]
async fn a_zone_that_is_deleted_is_no_longer_waited_for() {
    let fleet = Fleet::start().await;
    fleet.roll_out("east", 0).await;
    fleet.says("east", State::Live).await;
    assert_eq!(fleet.says("west", State::Live).await.state, RolloutState::Running);
    fleet.store.delete(Key::global::<Zone>("other")).await.unwrap();
    sleep(MINUTE).await;
    fleet.assert_ended(RolloutState::Applied);
}

#[tokio::test(start_paused = true)]
async fn the_authority_of_a_mesh_stays_while_a_rollout_could_go_back_to_it() {
    let fleet = Fleet::start().await;
    let mtls = serde_json::json!({"mtls": {"enabledBackend": "ca", "backends": [{"name": "ca", "type": "builtin"}]}});
    fleet.admission.put(Resource::new("", "m", serde_json::from_value::<Mesh>(mtls).unwrap())).await.unwrap();
    let resources = vec![(Resource::new("", "m", Mesh::default()), None)];
    fleet.admission.apply(Request { resources, deletions: Vec::new(), ..Fleet::request("east", 0) }).await.unwrap();
    let key = Key::of::<Secret>("m", "m.ca-builtin-key-ca");
    assert!(matches!(fleet.admission.delete(&key, None, None).await, Err(Error::Held { rollout: 1, .. })));
    for zone in ["east", "west", "other"] {
        fleet.says(zone, State::Live).await;
    }
    fleet.admission.delete(&key, None, None).await.unwrap();
}
