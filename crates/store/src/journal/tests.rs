use std::collections::BTreeMap;

use futures::FutureExt;
use ursa_model::{Mesh, Registry, Resource, core_kinds, zone::Unsynced};

use super::*;

async fn put(store: &Store, name: &str) -> Committed {
    store.put(Resource::new("", name, Mesh::default())).await.unwrap()
}

fn settled(store: &Store, revision: u64) -> Option<Vec<u64>> {
    let effect = store.journal().settled(&Trace::at(revision)).now_or_never()?;
    Some((0..=store.snapshot().revision()).filter(|each| effect.overlaps(&(*each..each + 1))).collect())
}

#[tokio::test]
async fn a_commit_settles_with_what_the_controllers_made_of_it_and_nothing_else() {
    let store = Store::memory(Registry::new(core_kinds())).await.unwrap();
    let (mut first, mut second) = (Follower::new(&store), Follower::new(&store));
    let cause = put(&store, "cause").await.revision;
    let planned = store.snapshot();
    second.done(&planned, []);
    assert_eq!(settled(&store, cause), None);

    let effect = put(&store, "effect").await;
    first.done(&planned, [&effect]);
    first.done(&store.snapshot(), []);
    assert_eq!(settled(&store, cause), None, "the second has yet to see the effect");
    second.done(&store.snapshot(), []);

    put(&store, "other").await;
    let planned = store.snapshot();
    first.done(&planned, [&put(&store, "its-effect").await]);
    assert_eq!(settled(&store, cause), Some(vec![cause, effect.revision]));

    drop((first, second));
    assert_eq!(settled(&store, cause), None, "another instance leads");
}

#[tokio::test]
async fn what_an_earlier_leader_or_a_failed_commit_may_have_written_counts_too() {
    let store = Store::memory(Registry::new(core_kinds())).await.unwrap();
    let (cause, earlier) = (put(&store, "a").await.revision, put(&store, "b").await.revision);
    let mut follower = Follower::new(&store);
    follower.doubt(&store.snapshot());
    let doubtful = put(&store, "c").await.revision;
    follower.done(&store.snapshot(), []);
    assert_eq!(settled(&store, cause), Some(vec![cause, earlier, doubtful]));
}

#[test]
fn a_refusal_stands_on_the_revision_that_brought_it_until_it_is_mended() {
    let (marks, none) = (Watermarks::default(), BTreeMap::new());
    let faults = BTreeMap::from([(Key::global::<Mesh>("bad"), Unsynced::default())]);
    let imported = |revision| {
        let Imported { trace, refused } = marks.imported(revision).now_or_never()?;
        Some((trace.map(|trace| trace.last()), refused.len()))
    };
    assert_eq!(imported(0), None);
    marks.record((Some(10), 20), Trace::at(1), &faults, |_| true);
    marks.record((Some(20), 30), Trace::at(2), &faults, |_| false);
    assert_eq!([5, 15, 30, 31].map(imported), [Some((None, 1)), Some((Some(1), 1)), Some((Some(2), 0)), None]);

    marks.record((Some(30), 40), Trace::at(3), &none, |_| true);
    assert_eq!(imported(15), Some((Some(3), 0)));

    marks.disconnect();
    assert_eq!(imported(15), None);
    marks.record((Some(0), 15), Trace::at(4), &none, |_| true);
    assert_eq!([15, 20].map(imported), [Some((Some(4), 0)), None], "another global");
}
