//! Follows each operator's commit through a zone's replica, and exports every span.

mod otlp;

use std::time::{Duration, SystemTime};

use anyhow::Result;
use futures::{StreamExt, stream::FuturesUnordered};
use ursa_control::{driver::Driver, revisions};
use ursa_model::Str;
use ursa_observe::spans::{self, Span, Step};
use ursa_store::{Snapshot, Store};
use uuid::Uuid;

use super::Core;

const ACCEPTED_WITHIN: Duration = Duration::from_secs(30);
/// Following a commit looks at every proxy, so those beyond this many at once end their traces early.
const MOST_FOLLOWED: usize = 8;

pub(super) fn export(core: &Core) -> Result<()> {
    let Some(endpoint) = &core.settings.tracing_endpoint else { return Ok(()) };
    let mut source = vec![
        ("service.name", if core.settings.is_global() { "ursa-global" } else { "ursa-zone" }.to_owned()),
        ("service.version", env!("CARGO_PKG_VERSION").to_owned()),
        ("service.instance.id", core.store.instance_id().to_string()),
    ];
    source.extend(core.admission.role().zone().map(|zone| ("ursa.zone", zone.to_string())));
    let exporter = otlp::Exporter::new(endpoint, core.settings.tracing_ca_file.as_deref(), source)?;
    core.tasks.drop_on_stop(exporter.run(spans::collect()));
    Ok(())
}

pub(super) fn follow(core: &Core, driver: &Driver) {
    if core.settings.tracing_endpoint.is_some() {
        let zone = (*core.settings.zone_name).clone();
        core.tasks.drop_on_stop(Follower { store: core.store.clone(), driver: driver.clone(), zone }.run());
    }
}

struct Follower {
    store: Store,
    driver: Driver,
    zone: Str,
}

impl Follower {
    async fn run(self) {
        let (mut snapshots, mut followed) = (self.store.watch(), FuturesUnordered::new());
        let mut seen = snapshots.borrow().clone();
        loop {
            tokio::select! {
                changed = snapshots.changed() => if changed.is_err() { return },
                Some(()) = followed.next() => continue,
            }
            let now = snapshots.borrow_and_update().clone();
            for ((commit, parent), (earlier, _)) in self.latest(&now).into_iter().zip(self.latest(&seen)) {
                if let Some(commit) = commit.filter(|_| commit != earlier && followed.len() < MOST_FOLLOWED) {
                    followed.push(self.follow(commit, parent, seen.revision() + 1..now.revision() + 1));
                }
            }
            seen = now;
        }
    }

    /// The last commit made here and the last from global, each with the step that stored it.
    fn latest(&self, now: &Snapshot) -> [(Option<Uuid>, Step<'_>); 2] {
        let own = now.last_authored().map(|commit| commit.id);
        [(own, Step::Write), (ursa_kds::zone::last_commit(now), Step::Store { zone: &self.zone })]
    }

    async fn follow(&self, commit: Uuid, parent: Step<'_>, stored_as: std::ops::Range<u64>) {
        let (instance, start) = (self.store.instance_id(), SystemTime::now());
        self.driver.caught_up().await;
        let translate = Step::Translate { instance };
        spans::record(|| Span::new(commit, translate, Some(parent), start));

        let start = SystemTime::now();
        let accepted = revisions::accepted_here(&self.store, &self.driver, stored_as, ACCEPTED_WITHIN).await;
        let push = Span::new(commit, Step::Push { instance }, Some(translate), start);
        spans::record(|| Span { failure: accepted.err(), ..push });
    }
}
