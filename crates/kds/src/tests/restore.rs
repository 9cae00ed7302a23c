//! A global that is set back by less than an operator's commit.

use ursa_model::{DataplaneInsight, Timestamp, ZoneInsight, label};
use ursa_store::Commit;

use super::*;
use crate::{
    export::Direction,
    relay_stamp::{self, Shown},
};

fn from_west(resource: Resource) -> Resource {
    resource.with_labels([(label::ORIGIN, "zone"), (label::ZONE, "west")])
}

/// `global` after a batch from west. Its clock stands still, as one that has been set back might.
fn after_batch(global: &Snapshot, resources: &[Resource]) -> Snapshot {
    let mut commit = Commit::new();
    resources.iter().for_each(|it| _ = commit.put(from_west(it.clone())));
    relay_stamp::raise("west", Some(Timestamp::UNIX_EPOCH), global, &mut commit);
    global.preview(commit).unwrap()
}

/// What a zone shows that has all that `global` offers.
fn shown_after(global: &Snapshot) -> Shown {
    let copies = global.iter().filter_map(|it| Direction::Down.export(it, global).unwrap());
    Shown::read(&Shown::header(&copies.collect()))
}

fn backup() -> Snapshot {
    let insight = Resource::new("", "west", ZoneInsight { upload_id: "stream".into(), ..Default::default() });
    after_batch(&[zone("west", true), insight].into_iter().collect(), &[ingress("first")])
}

#[test]
fn a_zone_that_has_seen_more_of_another_waits_until_that_one_has_synced() {
    let later = after_batch(&after_batch(&backup(), &[ingress("second")]), &[ingress("third")]);
    let shown = shown_after(&later);
    assert!(shown.are_reached(&later) && shown_after(&backup()).are_reached(&later));
    assert!(shown.seek(&later).is_empty());

    let busy = (0..9).fold(backup(), |now, n| now.preview(Commit::new().put(timeout(&format!("t{n}"), "1s"))).unwrap());
    assert!(busy.revision() > later.revision() && !shown.are_reached(&busy));
    let seeking = busy.preview(shown.seek(&busy)).unwrap();
    assert_ne!(seeking.typed::<ZoneInsight>("", "west").unwrap().upload_id, "stream");
    assert!(!shown.are_reached(&seeking));
    assert!(shown.seek(&seeking).is_empty(), "a second zone does not end west's stream again");
    let mut partial: Commit = Commit::new().put(from_west(ingress("second"))).into();
    relay_stamp::raise("west", None, &seeking, &mut partial);
    let partly = seeking.preview(partial).unwrap();
    assert!(!shown.are_reached(&partly) && shown.are_reached(&after_batch(&partly, &[])));
}

#[test]
fn nobody_waits_for_what_is_not_relayed_or_for_a_zone_that_was_deleted() {
    let own = [timeout("own", "1s"), Resource::new("default", "proxy", DataplaneInsight::default())];
    assert!(shown_after(&after_batch(&backup(), &own)).are_reached(&backup()));

    let deleted = backup().preview(Commit::new().delete(zone("west", true).key)).unwrap();
    assert!(shown_after(&backup()).are_reached(&deleted));
    assert_eq!(shown_after(&deleted), Shown::default());
    assert!(!shown_after(&backup()).are_reached(&Snapshot::default()), "the backup is from before west joined");
}

#[test]
fn a_malformed_header_shows_nothing() {
    for malformed in ["", "9", "x=y z", "=", "9=99999999999999999999999"] {
        assert_eq!(Shown::read(malformed), Shown::default());
    }
}
