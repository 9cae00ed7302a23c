//! A global that is set back by less than an operator's commit.

use std::time::Duration;

use tokio::time::{Instant, advance};
use ursa_model::{Zone, ZoneIngress, ZoneInsight, label};
use ursa_store::Commit;

use super::{network::store, *};
use crate::last_seen::{Homes, LastSeen};

fn copy(home: &str) -> Resource {
    Resource::new("", home, ZoneIngress::default()).with_labels([(label::ORIGIN, "global"), (label::ZONE, home)])
}

fn synced_at(name: &str, uploaded_at_revision: u64) -> Resource {
    Resource::new("", name, ZoneInsight { uploaded_at_revision, ..Default::default() })
}

#[tokio::test(start_paused = true)]
async fn only_a_zone_that_saw_more_before_the_database_was_read_waits_and_only_for_those_it_has_copies_from() {
    let east: Snapshot = [copy("north"), copy("west"), ingress("own")].into_iter().collect();
    let before = Instant::now();
    advance(Duration::from_secs(1)).await;
    let global = store([Resource::new("", "south", Zone::default()), synced_at("west", 0)]).await.snapshot();
    advance(Duration::from_secs(1)).await;

    let waits = |revision, at, now: &Snapshot| {
        !Homes::in_doubt(&LastSeen { revision, at }.header(&east), &global).have_synced(now)
    };
    assert!(waits(9, before, &global));
    assert!(!waits(0, before, &global), "the database had that");
    assert!(!waits(9, Instant::now(), &global), "another replica has said that since");
    let one = global.preview(Commit::new().put(synced_at("west", 1))).unwrap();
    assert!(waits(9, before, &one));
    assert!(!waits(9, before, &one.preview(Commit::new().put(synced_at("north", 2))).unwrap()));

    let homes = Homes::in_doubt(&LastSeen { revision: 9, at: before }.header(&east), &global);
    assert!(homes.ask_again(&one).is_empty(), "one that is syncing, or has since, is left alone");
    for malformed in ["", "9", "x y z", "9 99999999999999999999999 1"] {
        assert_eq!(Homes::in_doubt(malformed, &global), Homes::default());
    }
}
