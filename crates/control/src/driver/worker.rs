//! The loop that owns the engine.

use std::{
    collections::{BTreeSet, HashMap, VecDeque, hash_map::Entry},
    future,
    time::Duration,
};

use tokio::{
    sync::{mpsc, oneshot, watch},
    time::{Instant, sleep_until},
};
use ursa_engine::{Crew, View, Watch, WatchId};
use ursa_model::Key;
use ursa_observe::metrics::METRICS;
use ursa_store::{Change, Snapshot, journal::Trace};
use ursa_translate::{
    Hashed, Installation, Node, Proxy, Purpose, World,
    world::{Answer, Lookup, Lookups},
};

use super::{
    Brief, RETURNS_WITHIN, Survey,
    batches::Batches,
    certificates::{Issued, Signer},
    lookups::Resolver,
    served::{Served, Subscriber},
    trail::{Bell, Cause, Sought},
    written::{Sightings, Steps},
};
use crate::revisions::blame;

/// Bounds how long a burst of connecting proxies can keep a change waiting.
const COMMANDS_PER_BATCH: usize = 32;
/// After a restore, time for global to send what the backup lacks and for proxies to register again.
const MENDED_WITHIN: Duration = Duration::from_secs(10);

pub(super) enum Command {
    Attach(Proxy, Subscriber),
    Detach(Proxy),
    Ask(Box<dyn FnOnce(&mut Worker) + Send>),
}

impl Command {
    fn attached(&self) -> Option<&Proxy> {
        if let Self::Attach(proxy, _) = self { Some(proxy) } else { None }
    }
}

/// The result of work that was done beside the loop.
pub(super) enum Outcome {
    Issued(Proxy, Box<Issued>),
    /// `None` if the lookup failed, in which case the last answer stands.
    Looked(Lookup, Option<Answer>),
}

pub(super) struct Worker {
    world: World,
    applied: Snapshot,
    /// The store has gone back in time, and is not followed until then.
    pub mended_at: Option<Instant>,
    proxies: HashMap<Proxy, WatchId>,
    served: HashMap<WatchId, Served>,
    renewals: BTreeSet<(Instant, WatchId)>,
    lookups: Watch<Lookups>,
    resolver: Resolver,
    signer: Signer,
    outcomes: mpsc::UnboundedReceiver<Outcome>,
    /// The commits that are being translated. They last until the names that they brought are resolved.
    cause: Cause,
    /// Only without a ledger.
    batches: Option<Batches>,
    sightings: Sightings,
    bell: Bell,
    surveys: Vec<(Brief, oneshot::Sender<Survey>)>,
    /// When to forget each proxy that has left, soonest first.
    departures: VecDeque<(Instant, WatchId)>,
}

impl Worker {
    pub fn new(installation: Installation, crew: Crew, (bell, has_ledger): (Bell, bool)) -> Self {
        let (report, outcomes) = mpsc::unbounded_channel();
        let mut world = World::new(installation);
        world.engine.employ(crew);
        Self {
            lookups: world.engine.watch(&Lookups),
            world,
            applied: Snapshot::default(),
            mended_at: None,
            proxies: HashMap::new(),
            served: HashMap::new(),
            renewals: BTreeSet::new(),
            resolver: Resolver::new(report.clone()),
            signer: Signer::new(report),
            outcomes,
            cause: Cause::default(),
            batches: (!has_ledger).then(Batches::default),
            sightings: Sightings::default(),
            bell,
            surveys: Vec::new(),
            departures: VecDeque::new(),
        }
    }

    pub async fn run(
        mut self,
        mut snapshots: watch::Receiver<Snapshot>,
        mut inbox: mpsc::UnboundedReceiver<Command>,
        ready: watch::Sender<bool>,
    ) {
        self.catch_up(&mut snapshots);
        // Serving before names are resolved would take endpoints away from proxies that reconnect.
        while self.resolver.is_waiting() {
            let Some(outcome) = self.outcomes.recv().await else { return };
            self.absorb(outcome);
        }
        ready.send_replace(true);

        let mut commands = Vec::new();
        loop {
            tokio::select! {
                changed = snapshots.changed() => if changed.is_err() { return },
                count = inbox.recv_many(&mut commands, COMMANDS_PER_BATCH) => if count == 0 { return },
                Some(outcome) = self.outcomes.recv() => self.absorb(outcome),
                () = until(self.renewals.first().map(|(due, _)| *due)) => self.renew(),
                () = until(self.departures.front().map(|(due, _)| *due)) => self.forget_departed(),
                () = until(self.mended_at) => {}
            }
            self.catch_up(&mut snapshots);
            if !commands.is_empty() {
                self.world.engine.prepare(commands.iter().filter_map(Command::attached));
                commands.drain(..).for_each(|command| self.obey(command));
                self.settle();
            }
            self.answer_surveys();
        }
    }

    pub fn survey(&mut self, brief: Brief, reply: oneshot::Sender<Survey>) {
        self.surveys.retain(|(_, reply)| !reply.is_closed());
        self.surveys.push((brief, reply));
    }

    fn answer_surveys(&mut self) {
        if self.mended_at.is_some() || self.resolver.is_waiting() {
            return;
        }
        for (brief, reply) in std::mem::take(&mut self.surveys) {
            let proxies = || self.served.values().filter(|served| served.proxy.purpose == Purpose::Serve);
            // A proxy that is back with other metadata has left a trail behind, which is no longer its own.
            let mut away: HashMap<&Key, &Served> = HashMap::new();
            for served in proxies().filter(|served| served.forgotten_at.is_some()) {
                let latest = away.entry(&served.proxy.key).or_insert(served);
                *latest = if served.forgotten_at > latest.forgotten_at { served } else { *latest };
            }
            let mut trails = Vec::with_capacity(self.served.len());
            for served in proxies().filter(|served| served.forgotten_at.is_none()) {
                if !away.is_empty() {
                    away.remove(&served.proxy.key);
                }
                trails.push(served.trail.clone());
            }
            trails.extend(away.into_values().map(|served| served.trail.clone()));
            _ = reply.send(Survey { trails, sought: self.sought(brief) });
        }
    }

    fn sought(&self, Brief { mut revisions, writes, is_cumulative, steps }: Brief) -> Sought {
        let latest = self.applied.revision();
        revisions.extend(self.batches.iter().flat_map(|batches| batches.locate(&writes, latest)));
        revisions.extend(is_cumulative.then_some(0..latest + 1));
        let until = revisions.iter().map(|revisions| revisions.end).max().unwrap_or(latest + 1);
        let commits = Trace { revisions, ..Trace::default() };
        Sought { unseen: self.sightings.unseen(&steps, &commits), commits, written: steps.written(), until }
    }

    pub fn inspect<T>(&mut self, read: impl FnOnce(&View<'_>) -> T) -> T {
        self.world.engine.inspect(read)
    }

    pub fn node_of(&self, key: &Key) -> Option<Hashed<Node>> {
        self.served
            .values()
            .filter(|served| served.proxy.key == *key)
            .max_by_key(|served| served.since)
            .map(|served| served.proxy.node.clone())
    }

    fn catch_up(&mut self, snapshots: &mut watch::Receiver<Snapshot>) {
        let latest = snapshots.borrow_and_update().clone();
        if latest.may_be_restored_since(&self.applied) {
            if *self.mended_at.get_or_insert_with(|| Instant::now() + MENDED_WITHIN) > Instant::now() {
                return self.settle();
            }
            self.mended_at = None;
        }
        let changes = latest.changes_since(&self.applied);
        let started = (changes.len() > 0).then(Instant::now);
        if started.is_some() {
            let first = if latest.may_be_restored_since(&self.applied) { 0 } else { self.applied.revision() + 1 };
            let revisions = first..latest.revision() + 1;
            let suspects = changes.as_slice().iter().map(Change::key).filter(|key| blame::is_suspect(key));
            let steps = Steps::of(changes.as_slice());
            self.cause = self.cause.and(&Cause::new(revisions.clone(), suspects.cloned()).writing(steps.written()));
            self.sightings.record(revisions.clone(), steps);
            // The first batch is the whole store.
            if let Some(batches) = self.batches.as_mut().filter(|_| self.applied.revision() > 0) {
                batches.record(revisions, changes.as_slice());
            }
        }
        for change in changes {
            self.world.apply(change.old.as_ref(), change.new.as_ref());
        }
        self.applied = latest;
        self.settle();
        started.inspect(|started| METRICS.translation_seconds.observe(started.elapsed().as_secs_f64()));
    }

    fn settle(&mut self) {
        for changed in self.world.engine.settle() {
            if changed == self.lookups.id() {
                for dropped in self.resolver.follow(&self.world.engine.value(&self.lookups)) {
                    self.world.answer(&dropped, None);
                }
            } else if let Some(served) = self.served.get_mut(&changed) {
                served.translated(self.world.engine.value(&served.watch), &self.cause, &self.signer);
            }
        }
        if !self.cause.revisions.is_empty() && !self.resolver.is_waiting() {
            self.cause = Cause::default();
        }
    }

    fn obey(&mut self, command: Command) {
        match command {
            Command::Attach(proxy, subscriber) => {
                let id = match self.proxies.entry(proxy) {
                    Entry::Occupied(known) => *known.get(),
                    Entry::Vacant(new) => {
                        let served =
                            Served::new(new.key().clone(), self.world.engine.watch(new.key()), self.bell.clone());
                        let id = *new.insert(served.watch.id());
                        self.served.insert(id, served);
                        id
                    }
                };
                let Some(translation) = self.served.get(&id).map(|it| self.world.engine.value(&it.watch)) else {
                    return;
                };
                let so_far = 0..self.applied.revision() + 1;
                self.reschedule(id, |served, signer| served.subscribe(subscriber, (translation, so_far), signer));
            }
            Command::Detach(proxy) => {
                let Some(&id) = self.proxies.get(&proxy) else { return };
                let stays = if proxy.purpose == Purpose::Serve { RETURNS_WITHIN } else { Duration::ZERO };
                let due = Instant::now() + stays;
                if self.served.get_mut(&id).is_some_and(|served| !served.unsubscribe(due)) {
                    if stays.is_zero() { self.forget(id) } else { self.departures.push_back((due, id)) }
                }
            }
            Command::Ask(question) => question(self),
        }
    }

    fn forget_departed(&mut self) {
        while let Some((due, id)) = self.departures.front().copied().filter(|(due, _)| *due <= Instant::now()) {
            self.departures.pop_front();
            if self.served.get(&id).is_some_and(|served| served.forgotten_at == Some(due)) {
                self.forget(id);
            }
        }
    }

    fn forget(&mut self, id: WatchId) {
        let Some(served) = self.served.remove(&id) else { return };
        served.renewal().map(|due| self.renewals.remove(&(due, id)));
        self.proxies.remove(&served.proxy);
        self.world.engine.unwatch(served.watch);
    }

    fn absorb(&mut self, outcome: Outcome) {
        match outcome {
            Outcome::Looked(lookup, answer) => {
                if self.resolver.heard(&lookup) && answer.is_some() {
                    self.world.answer(&lookup, answer);
                }
            }
            Outcome::Issued(proxy, issued) => {
                if let Some(&id) = self.proxies.get(&proxy) {
                    self.reschedule(id, |served, _| served.issued(*issued));
                }
            }
        }
    }

    fn renew(&mut self) {
        let now = Instant::now();
        while let Some(&(due, id)) = self.renewals.first().filter(|(due, _)| *due <= now) {
            self.renewals.remove(&(due, id));
            self.reschedule(id, |served, signer| served.renew(now, signer));
        }
    }

    fn reschedule(&mut self, id: WatchId, change: impl FnOnce(&mut Served, &Signer)) {
        let Some(served) = self.served.get_mut(&id) else { return };
        served.renewal().map(|due| self.renewals.remove(&(due, id)));
        change(served, &self.signer);
        self.renewals.extend(served.renewal().map(|due| (due, id)));
    }
}

/// A timer cannot be set arbitrarily far ahead, and waking once a day costs nothing.
async fn until(due: Option<Instant>) {
    match due {
        Some(due) => sleep_until(due.min(Instant::now() + Duration::from_secs(24 * 3600))).await,
        None => future::pending().await,
    }
}
