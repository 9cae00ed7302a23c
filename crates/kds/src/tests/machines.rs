//! The state machines, joined by hand.

use prost::Message;
use ursa_identity::SigningKey;
use ursa_model::{Body, GlobalSecret, Secret, ZoneIngress, label, read::Decoder};
use ursa_store::Commit;

use super::*;
use crate::{
    catalog::Cataloguer,
    export::Direction,
    greeting::Greeting,
    import,
    receiver::Receiver,
    sender::Sender,
    wire::{DeltaRequest, DeltaResponse, KumaResource, NamedResource, Node},
};

/// One stream, from one snapshot to another.
struct Pipe {
    direction: Direction,
    cataloguer: Cataloguer,
    sender: Sender,
    receiver: Receiver,
}

impl Pipe {
    fn down(zone: &str) -> Self {
        Self::new(zone, Direction::Down, |kinds| Greeting::node(zone, "", "", kinds))
    }

    fn up(zone: &str) -> Self {
        Self::new(zone, Direction::Up(zone.into()), |kinds| Greeting::node(zone, "", "", kinds))
    }

    fn down_to_kuma() -> Self {
        Self::new("east", Direction::Down, |_| Node::default())
    }

    fn new(zone: &str, direction: Direction, node: impl FnOnce(usize) -> Node) -> Self {
        let receiver = Receiver::new(Decoder::new(registry()), &direction);
        let mut sender = Sender::new(zone.into(), direction.clone(), registry());
        receiver.subscriptions(node).into_iter().for_each(|request| sender.on_request(request));
        Self { cataloguer: Cataloguer::new(direction.clone(), registry().kinds()), direction, sender, receiver }
    }

    fn responses(&mut self, from: &Snapshot) -> Vec<DeltaResponse> {
        self.cataloguer.follow(from.clone());
        self.sender.catch_up(&self.cataloguer.catalog)
    }

    /// Returns the reasons in the NACKs.
    fn deliver(&mut self, responses: Vec<DeltaResponse>, to: &mut Snapshot) -> Vec<String> {
        responses.into_iter().for_each(|response| self.receiver.on_response(response).unwrap());
        let Some(batch) = self.receiver.take_batch() else { return Vec::new() };
        let import = import::plan(&self.direction, &batch, to);
        *to = to.preview(import.commit).unwrap();
        batch.answers("", &import.refusals).into_iter().filter_map(|it| Some(it.error_detail?.message)).collect()
    }

    fn sync(&mut self, from: &Snapshot, to: &mut Snapshot) -> Vec<String> {
        let responses = self.responses(from);
        self.deliver(responses, to)
    }
}

fn put(snapshot: &mut Snapshot, resource: Resource) {
    *snapshot = snapshot.preview(Commit::new().put(resource)).unwrap();
}

#[test]
fn an_ingress_is_relayed_to_the_other_zones_while_its_zone_is_enabled() {
    let mut global = Snapshot::from_iter([zone("east", true), zone("west", true)]);
    let mut liar = ingress("in").with_labels([(label::ZONE, "west")]);
    liar.spec = liar.spec.edited(|it: &mut ZoneIngress| it.zone = "west".into());
    let (mut east, mut west) = (Snapshot::from_iter([liar, timeout("local", "1s")]), Snapshot::default());
    let (mut to_east, mut to_west) = (Pipe::down("east"), Pipe::down("west"));
    assert!(Pipe::up("east").sync(&east, &mut global).is_empty());
    to_east.sync(&global, &mut east);
    assert!(to_west.sync(&global, &mut west).is_empty());

    let relayed = west.typed::<ZoneIngress>("", &crate::hashed_name("", "in", "east", "")).unwrap();
    let labels = [(label::DISPLAY_NAME, "in"), (label::ORIGIN, "global"), (label::ZONE, "east")].into();
    assert_eq!((relayed.zone.as_str(), relayed.labels()), ("east", &labels));
    assert_eq!((west.iter().count(), east.iter().count()), (1, 2));
    assert_eq!(names(&global, "MeshTimeout"), ["local"]);

    put(&mut global, zone("east", false));
    to_west.sync(&global, &mut west);
    assert_eq!(west.iter().count(), 0);
    assert!(to_east.responses(&global).is_empty());
}

#[test]
fn a_zone_can_neither_overwrite_nor_shut_out_the_copies_of_another() {
    let mut global = Snapshot::from_iter([zone("east", true), zone("west", true)]);
    let home =
        |global: &Snapshot| global.list(kind("ZoneIngress")).map(|it| it.labels.value(label::ZONE)).collect::<Vec<_>>();
    // West's stream carries exactly what east would send.
    let as_east = |global: &mut Snapshot| {
        let responses = Pipe::up("east").responses(&Snapshot::from_iter([ingress("in")]));
        Pipe::up("west").deliver(responses, global)
    };
    as_east(&mut global);
    assert_eq!(home(&global), ["west"]);
    assert!(Pipe::up("east").sync(&Snapshot::from_iter([ingress("in")]), &mut global).is_empty());
    assert_eq!(as_east(&mut global).len(), 1);
    Pipe::up("west").sync(&Snapshot::default(), &mut global);
    assert_eq!(home(&global), ["east"]);
}

#[test]
fn only_a_true_producer_policy_crosses_zones() {
    let policy = |name, namespace| {
        let target = json!({"kind": "MeshService", "name": "web", "namespace": namespace});
        resource(
            "MeshTimeout",
            "default",
            name,
            json!({"to": [{"targetRef": target, "default": {"idleTimeout": "1s"}}]}),
        )
        .with_labels([(label::POLICY_ROLE, "producer"), (label::NAMESPACE, "shop")])
    };
    let (mut global, mut west) = (Snapshot::from_iter([zone("east", true)]), Snapshot::default());
    Pipe::up("east").sync(&Snapshot::from_iter([policy("own", "shop"), policy("forged", "bank")]), &mut global);
    Pipe::down("west").sync(&global, &mut west);
    assert_eq!(names(&west, "MeshTimeout"), ["own"]);
}

#[test]
fn globals_own_keys_stay_there() {
    let pem = SigningKey::generate_pem().unwrap();
    let private = ["admin-user-token", "envoy-admin-ca", "user-token-signing-key-1", "zone-token-signing-key-1"];
    let secrets = private.map(|name| Resource::new("", name, GlobalSecret::new(&pem)));
    let unsynced = timeout("here", "1s").with_labels([(label::KDS_SYNC, "disabled")]);
    let others = [resource("Config", "", "private", json!({})), unsynced];
    let mut east = Snapshot::default();
    Pipe::down("east").sync(&secrets.into_iter().chain(others).collect(), &mut east);

    let public = GlobalSecret::new(SigningKey::load(pem.as_bytes()).unwrap().public_pem());
    let held: Vec<_> = east.iter().map(|it| (it.key.name.as_str(), it.spec.clone())).collect();
    assert_eq!(held, [("zone-token-signing-public-key-1", Body::new(public))]);
}

#[test]
fn a_bad_resource_holds_back_only_itself_and_its_last_good_copy_stays() {
    let (mut global, mut east) = (Snapshot::from_iter([timeout("a", "1s")]), Snapshot::default());
    let mut pipe = Pipe::down("east");
    pipe.sync(&global, &mut east);
    let good_copy = east.iter().next().cloned().unwrap();

    put(&mut global, timeout("a", "-1s"));
    put(&mut global, timeout("b", "1s"));
    for pipe in [&mut pipe, &mut Pipe::down("east")] {
        let refusals = pipe.sync(&global, &mut east);
        assert!(matches!(&refusals[..], [only] if only.contains("idleTimeout")), "{refusals:?}");
        assert_eq!((names(&east, "MeshTimeout").len(), east.get(&good_copy.key)), (2, Some(&good_copy)));
    }
    put(&mut global, timeout("a", "2s"));
    assert!(pipe.sync(&global, &mut east).is_empty());
    assert_ne!(east.get(&good_copy.key), Some(&good_copy));
}

#[test]
fn an_unknown_field_is_dropped_unless_it_is_in_a_permission() {
    let from = json!({"from": [{"targetRef": {"kind": "Mesh"}, "default": {"action": "Allow"}}]});
    let global = Snapshot::from_iter([resource("MeshTrafficPermission", "default", "p", from), timeout("t", "1s")]);
    let (mut pipe, mut east) = (Pipe::down("east"), Snapshot::default());
    let mut responses = pipe.responses(&global);
    for bytes in responses.iter_mut().flat_map(|response| &mut response.resources) {
        let mut named = NamedResource::decode(bytes.clone()).unwrap();
        let packed = &mut named.resource.as_mut().unwrap().value;
        let mut inner = KumaResource::decode(packed.as_slice()).unwrap();
        let json = &mut inner.spec.as_mut().unwrap().value;
        *json = str::from_utf8(json).unwrap().replace(r#""default":{"#, r#""default":{"weekdays":true,"#).into();
        *packed = inner.encode_to_vec();
        *bytes = named.encode_to_vec().into();
    }
    let mut second = Pipe::down("east").receiver;
    responses.iter().for_each(|response| second.on_response(response.clone()).unwrap());
    let mut holdings = crate::holdings::Holdings::new(Direction::Down, second.kinds(), &east);
    holdings.record(&second.take_batch().unwrap(), &[], &east);
    assert!(matches!(&holdings.unsynced()[..], [only] if only.name == "t" && only.reason.contains("weekdays")));

    let refusals = pipe.deliver(responses, &mut east);
    assert!(matches!(&refusals[..], [only] if only.contains("spec.from[0].default.weekdays")), "{refusals:?}");
    assert_eq!(east.iter().map(|it| it.key.kind.name).collect::<Vec<_>>(), ["MeshTimeout"]);
}

#[test]
fn each_side_prunes_only_what_the_other_owns() {
    let mut global = Snapshot::from_iter([zone("east", true), zone("west", true), timeout("global", "1s")]);
    let mut east = Snapshot::from_iter([timeout("east", "1s")]);
    Pipe::up("west").sync(&Snapshot::from_iter([timeout("west", "1s")]), &mut global);
    Pipe::up("east").sync(&east, &mut global);
    Pipe::down("east").sync(&global, &mut east);

    Pipe::up("east").sync(&Snapshot::default(), &mut global);
    Pipe::down("east").sync(&Snapshot::default(), &mut east);
    assert_eq!(names(&global, "MeshTimeout"), ["global", "west"]);
    assert_eq!(names(&east, "MeshTimeout"), ["east"]);
}

#[test]
fn a_large_kind_is_split_for_ursa_and_applied_whole() {
    let secret = |index: u8| Resource::new("default", format!("s{index}"), Secret::new([index; 350_000]));
    let (global, mut east) = ((0..8).map(secret).collect(), Snapshot::default());
    let of_secrets = |responses: &[DeltaResponse]| responses.iter().filter(|it| it.type_url == "Secret").count();
    assert_eq!(of_secrets(&Pipe::down_to_kuma().responses(&global)), 1);

    let mut pipe = Pipe::down("east");
    let mut responses = pipe.responses(&global);
    assert_eq!(of_secrets(&responses), 4);
    let last = responses.split_off(responses.len() - 1);
    pipe.deliver(responses, &mut east);
    assert_eq!(east.revision(), 0);
    pipe.deliver(last, &mut east);
    assert_eq!((east.revision(), east.iter().count()), (1, 8));
}

#[test]
fn kuma_gets_nothing_of_ursas_own_and_no_answer_for_a_kind_that_is_left_out() {
    let mut pipe = Pipe::down_to_kuma();
    pipe.sender.on_request(DeltaRequest { type_url: "TrafficRoute".into(), ..DeltaRequest::default() });
    let broken_key = Resource::new("", "zone-token-signing-key-1", GlobalSecret::new("not a key"));
    let global = Snapshot::from_iter([broken_key]).preview(Commit::new().put(timeout("t", "1s")).by("ada")).unwrap();
    for response in pipe.responses(&global) {
        assert!(!["TrafficRoute", "GlobalSecret"].contains(&response.type_url.as_str()));
        assert!(!response.continued && !response.incomplete && response.commit_id.is_empty());
    }

    let copy = Resource::new("", "zone-token-signing-public-key-1", GlobalSecret::new("kept"));
    let mut east = Snapshot::from_iter([copy.with_labels([(label::ORIGIN, "global")])]);
    Pipe::down("east").sync(&global, &mut east);
    assert_eq!(east.iter().count(), 2);
}

#[test]
fn a_stream_sends_only_what_changed_and_ends_where_a_fresh_sync_would() {
    let mut random = fastrand::Rng::with_seed(3);
    let (mut global, mut east, mut pipe) = (Snapshot::default(), Snapshot::default(), Pipe::down("east"));
    pipe.sync(&global, &mut east);
    for _ in 0..200 {
        // Display names collide on purpose.
        let policy = timeout(&random.u8(..8).to_string(), if random.bool() { "1s" } else { "2s" });
        let policy = policy.with_labels([(label::DISPLAY_NAME, random.u8(..5).to_string())]);
        match random.u8(..3) {
            0 => global = global.preview(Commit::new().delete(policy.key)).unwrap(),
            _ => put(&mut global, policy),
        }
        if random.bool() {
            continue;
        }
        let (before, responses) = (east.clone(), pipe.responses(&global));
        let sent: usize = responses.iter().map(|it| it.resources.len() + it.removed_resources.len()).sum();
        pipe.deliver(responses, &mut east);
        assert_eq!(sent, east.changes_since(&before).count());

        let revision = east.revision();
        Pipe::down("east").sync(&global, &mut east);
        assert_eq!(east.revision(), revision);
    }
}

#[test]
fn a_relayed_service_says_how_many_instances_it_has() {
    let status: ursa_model::service::MeshServiceStatus =
        serde_json::from_str(r#"{"dataplaneProxies": {"healthy": 3}}"#).unwrap();
    let service = Resource::new("m", "api", ursa_model::MeshService::default());
    let service = Resource {
        status: Some(Body::new(status)),
        ..service.with_labels([(label::ORIGIN, "zone"), (label::ZONE, "west")])
    };
    let copy = Direction::Down.export(&service, &Snapshot::default()).unwrap().unwrap();
    assert_eq!((copy.labels.value(label::INSTANCES).as_str(), copy.status), ("3", None));
}

#[test]
fn only_a_peer_that_announced_it_gets_every_spec_as_json() {
    let global = Snapshot::from_iter([resource("Mesh", "", "default", json!({}))]);
    for (mut pipe, is_protobuf) in [(Pipe::down("east"), false), (Pipe::down_to_kuma(), true)] {
        let sent: Vec<_> = pipe.responses(&global).into_iter().flat_map(|response| response.resources).collect();
        let packed = NamedResource::decode(sent[0].clone()).unwrap().resource.unwrap();
        let spec = KumaResource::decode(packed.value.as_slice()).unwrap().spec.unwrap();
        assert_eq!(spec.type_url.ends_with(".Mesh"), is_protobuf);
    }
}

#[test]
fn a_kind_that_is_too_large_for_a_kuma_zone_holds_back_no_other_and_is_reported() {
    let config = json!({"multizone": {"zone": {"kds": {"maxMsgSize": 100_000}}}}).to_string();
    let metadata = prost_types::Struct { fields: [("config".to_owned(), config.into())].into() };
    let mut pipe = Pipe::new("east", Direction::Down, |_| Node { metadata: Some(metadata), ..Node::default() });
    let secret = |name| Resource::new("default", name, Secret::new([0; 60_000]));
    let (mut global, mut east) =
        (Snapshot::from_iter([secret("a"), secret("b"), timeout("t", "1s")]), Snapshot::default());
    pipe.sync(&global, &mut east);
    assert_eq!(east.iter().map(|it| it.key.kind.name).collect::<Vec<_>>(), ["MeshTimeout"]);
    assert!(
        matches!(&pipe.sender.report.unsynced()[..], [only] if only.kind == "Secret" && only.reason.contains("maxMsgSize"))
    );

    global = global.preview(Commit::new().delete(secret("b").key)).unwrap();
    pipe.sync(&global, &mut east);
    assert_eq!(names(&east, "Secret"), ["a"]);
}

#[test]
fn a_zone_keeps_the_earlier_versions_until_its_stage_of_a_rollout() {
    use ursa_model::rollout::{Pin, Rollout, RolloutStage, StageState};

    let record = |begun: usize| {
        let stage = |(index, zones): (usize, &[&str])| RolloutStage {
            zones: zones.iter().map(|zone| (*zone).into()).collect(),
            state: if index < begun { StageState::Applying } else { StageState::Waiting },
            ..RolloutStage::default()
        };
        let stages = [&["east"][..], &["west"], &[]].into_iter().enumerate().map(stage).collect();
        Resource::new("", "1", Rollout { id: 1, stages, ..Rollout::default() })
    };
    let pin = |name, existed: bool| {
        let earlier = timeout(name, "1s");
        let pin = Pin::new(1, existed.then_some(&earlier)).unwrap();
        Resource::new("", Pin::key_of(&earlier.key).name, pin).with_owner(Rollout::key_of(1))
    };
    let mesh = Resource::new("", "default", ursa_model::Mesh::default());
    let written = [mesh, timeout("changed", "2s"), timeout("new", "2s"), record(1)];
    let mut global =
        Snapshot::from_iter(written.into_iter().chain([pin("changed", true), pin("new", false), pin("old", true)]));
    let mut zones = ["east", "west", "other"].map(|zone| (Pipe::down(zone), Snapshot::default()));
    for begun in 1..=3 {
        put(&mut global, record(begun));
        for (index, (pipe, zone)) in zones.iter_mut().enumerate() {
            assert!(pipe.sync(&global, zone).is_empty());
            let (expected, idle) = if index < begun { (["changed", "new"], "2s") } else { (["changed", "old"], "1s") };
            assert_eq!(names(zone, "MeshTimeout"), expected);
            assert!(zone.list(kind("MeshTimeout")).all(|it| it.spec == timeout("", idle).spec));
        }
    }
}

#[test]
fn every_operators_commit_moves_an_ursa_zones_watermark_and_kuma_hears_of_none() {
    let (mut global, mut ursa, mut kuma) = (Snapshot::default(), Pipe::down("east"), Pipe::down_to_kuma());
    let mut watermarks = |global: &Snapshot| {
        assert!(kuma.responses(global).iter().all(|response| response.watermark == 0));
        ursa.responses(global).last().map(|response| (response.watermark, response.resources.len()))
    };
    watermarks(&global);
    global = global.preview(Commit::new().put(timeout("synced", "1s")).by("ada")).unwrap();
    assert_eq!(watermarks(&global), Some((1, 1)));
    put(&mut global, zone("west", true));
    assert_eq!(watermarks(&global), None);
    global = global.preview(Commit::new().put(zone("north", true)).by("ada")).unwrap();
    assert_eq!(watermarks(&global), Some((3, 0)));
}
