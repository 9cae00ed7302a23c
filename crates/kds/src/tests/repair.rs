//! What goes wrong between global and a zone while their link is sound.

use ursa_model::{Zone, ZoneInsight, label, zone::Unsynced};

use super::{
    network::{Global, insight, join, store, until},
    *,
};
use crate::{MAX_MESSAGE_BYTES, global::AuthMode, hashed_name};

fn padded(name: &str, bytes: usize) -> Resource {
    timeout(name, "1s").with_labels([("bulk", "x".repeat(bytes))])
}

#[tokio::test]
async fn fifty_mebibytes_of_one_kind_sync() {
    let global = Global::with((0..100).map(|index| padded(&format!("t{index}"), 512 << 10))).await;
    let east = store([]).await;
    let _link = join(global.port, "east", &east, None);
    until(&east, |now| now.count(kind("MeshTimeout")) == 100).await;
}

#[tokio::test]
async fn a_bad_or_oversized_resource_holds_back_only_itself_and_is_shown_on_global_until_mended() {
    let global = Global::with([timeout("bad", "-1s"), padded("huge", MAX_MESSAGE_BYTES), timeout("good", "1s")]).await;
    let east = store([timeout("own-bad", "-1s"), timeout("own-good", "1s")]).await;
    let _link = join(global.port, "east", &east, None);
    let shown = |now: &Snapshot| {
        let ZoneInsight { unsynced_in_zone, unsynced_on_global, .. } = insight(now, "east");
        let line = |Unsynced { kind, mesh, name, reason }| format!("{kind} {mesh}/{name}: {reason}");
        Vec::from_iter(unsynced_in_zone.into_iter().chain(unsynced_on_global).map(line))
    };
    until(&global.store, |now| shown(now).len() == 3).await;
    let expected = [("bad", "idleTimeout"), ("huge", "bytes"), ("own-bad", "idleTimeout")];
    for (line, (name, reason)) in shown(&global.store.snapshot()).into_iter().zip(expected) {
        assert!(line.starts_with(&format!("MeshTimeout default/{name}: ")) && line.contains(reason), "{line}");
    }
    assert_eq!(names(&east.snapshot(), "MeshTimeout"), ["good", "own-bad", "own-good"]);

    for (store, name) in [(&global.store, "bad"), (&global.store, "huge"), (&east, "own-bad")] {
        store.put(timeout(name, "1s")).await.unwrap();
    }
    until(&global.store, |now| shown(now).is_empty() && names(now, "MeshTimeout").len() == 5).await;
    until(&east, |now| names(now, "MeshTimeout").len() == 5).await;
    assert_eq!(insight(&global.store.snapshot(), "east").subscriptions.len(), 1);
}

#[tokio::test]
async fn a_copy_that_is_deleted_changed_or_invented_on_either_side_is_repaired() {
    let (global, east) = (Global::with([timeout("down", "1s")]).await, store([timeout("up", "1s")]).await);
    let _link = join(global.port, "east", &east, None);
    for (store, name, zone) in [(&east, "down", ""), (&global.store, "up", "east")] {
        let key = Key::new(kind("MeshTimeout"), "default", hashed_name("default", name, zone, ""));
        until(store, |now| now.contains(&key)).await;
        let copy = Resource::clone(store.snapshot().get(&key).unwrap());
        let is_repaired = |now: &Snapshot| {
            now.get(&key).is_some_and(|it| it.same_content(&copy)) && names(now, "MeshTimeout") == ["down", "up"]
        };
        store.delete(key.clone()).await.unwrap();
        until(store, is_repaired).await;
        let changed = Resource { spec: timeout("", "9s").spec, ..copy.clone() };
        let invented = Resource { key: Key { name: "invented".into(), ..key.clone() }, ..copy.clone() };
        for stray in [changed, invented] {
            store.put(stray).await.unwrap();
            until(store, is_repaired).await;
        }
    }
}

#[tokio::test]
async fn a_stream_to_one_replica_ends_when_its_zone_has_moved_to_another() {
    let first = Global::with([]).await;
    let second = Global::start(first.store.clone(), AuthMode::None, &[]);
    let (stale, current) = (store([timeout("stale", "1s")]).await, store([timeout("current", "1s")]).await);
    let _old = join(first.port, "east", &stale, None);
    until(&first.store, |now| names(now, "MeshTimeout") == ["stale"]).await;
    let stream = insight(&first.store.snapshot(), "east").upload_id;

    let _new = join(second.port, "east", &current, None);
    until(&first.store, |now| insight(now, "east").upload_id != stream).await;
    let taken_over = insight(&first.store.snapshot(), "east").upload_id;
    // The old zone is still there, so it dials again, which it does only when its stream has been ended.
    until(&first.store, |now| insight(now, "east").upload_id != taken_over).await;
}

#[tokio::test]
async fn many_zones_that_connect_at_once_all_sync() {
    let global = Global::with([]).await;
    let mut links = Vec::new();
    for name in (0..20).map(|index| format!("zone-{index}")) {
        let own = timeout("own", "1s").with_labels([(label::ZONE, name.clone())]);
        links.push(join(global.port, &name, &store([own]).await, None));
    }
    until(&global.store, |now| (now.count(Zone::kind()), now.count(kind("MeshTimeout"))) == (20, 20)).await;
}
