//! A database that replicas share, with the locks, leases and deadlines that the Postgres backend has.

use std::{
    collections::BTreeMap,
    ops::Range,
    sync::{Arc, Weak},
    time::Duration,
};

use async_trait::async_trait;
use parking_lot::Mutex;
use tokio::{
    sync::{Notify, OwnedMutexGuard},
    time::{Instant, sleep, timeout, timeout_at},
};
use ursa_model::{Key, Resource, Str};
use ursa_store::{
    Authorship, Change, Error, Feed, Fence, Instance, Ledger, Membership, Result,
    backend::{Begun, Entry, Position, Row, Transaction, Update},
    history::{Edit, Log, Logged, Topic},
};
use uuid::Uuid;

use crate::{
    network::{Condition, End},
    operator, rollouts,
    world::World,
};

const DEADLINE: Duration = Duration::from_secs(8);
const IDLE_IN_TRANSACTION: Duration = Duration::from_secs(5);
const LOOK_ANYWAY_AFTER: Duration = Duration::from_secs(5);

pub struct Database {
    world: Arc<World>,
    site: &'static str,
    write_lock: Arc<tokio::sync::Mutex<()>>,
    tables: Mutex<Tables>,
}

struct Tables {
    /// Each with the revision that wrote or deleted it.
    rows: BTreeMap<Key, (u64, Option<Arc<Resource>>)>,
    /// When each key was last deleted, even if it is back.
    deleted: BTreeMap<Key, Instant>,
    position: Position,
    written: Instant,
    /// The operators' commits, each with its edits.
    authored: Vec<(Authorship, Vec<Change>)>,
    fence: Fence,
    leader: Option<(Str, Instant)>,
    listed_until: BTreeMap<Str, Instant>,
    listeners: Vec<Weak<Client>>,
}

impl Database {
    pub fn new(world: &Arc<World>, site: &'static str, resources: Vec<Resource>) -> Arc<Self> {
        let row = |it: Resource| (it.key.clone(), (1, Some(Arc::new(Resource { version: 1, ..it }))));
        let (rows, position) = (resources.into_iter().map(row).collect(), Position { revision: 1, token: 1 });
        let (deleted, authored, fence, leader, listed_until, listeners) = Default::default();
        let tables = Tables {
            rows,
            deleted,
            position,
            written: Instant::now(),
            authored,
            fence,
            leader,
            listed_until,
            listeners,
        };
        Arc::new(Self { world: world.clone(), site, write_lock: Arc::default(), tables: Mutex::new(tables) })
    }

    pub fn connect(self: &Arc<Self>, end: End) -> Session {
        let client = Arc::new(Client { database: self.clone(), end, wake: Notify::new() });
        let listener = Arc::downgrade(&client);
        self.tables.lock().listeners.push(listener.clone());
        tokio::spawn(async move {
            sleep(LOOK_ANYWAY_AFTER).await;
            while listener.upgrade().map(|client| client.wake.notify_one()).is_some() {
                sleep(LOOK_ANYWAY_AFTER).await;
            }
        });
        Session(client)
    }

    pub fn resources(&self) -> Vec<Arc<Resource>> {
        self.tables.lock().rows.values().filter_map(|(_, resource)| resource.clone()).collect()
    }

    pub fn has_deleted(&self, key: &Key, since: Instant) -> bool {
        self.tables.lock().deleted.get(key).is_some_and(|at| *at >= since)
    }

    /// Whether any life of this replica has a lease.
    pub fn lists(&self, replica: &str) -> bool {
        self.tables.lock().listed_until.iter().any(|(id, until)| id.starts_with(replica) && *until >= Instant::now())
    }

    pub fn revision(&self) -> u64 {
        self.tables.lock().position.revision
    }

    pub fn idle_for(&self) -> Duration {
        self.tables.lock().written.elapsed()
    }

    /// Now and then it acts as if the reader had fallen behind the tombstones.
    fn since(&self, after: Option<Position>) -> Update {
        let Tables { rows, position, authored, .. } = &*self.tables.lock();
        if after == Some(*position) {
            return Update { position: *position, ..Update::default() };
        }
        let after = after.filter(|_| self.world.chance(98));
        let row = |(key, (revision, resource)): (&Key, &(u64, Option<Arc<Resource>>))| match (after, resource) {
            (Some(after), _) if *revision <= after.revision => None,
            (_, Some(resource)) => Some(Row::Put(resource.clone())),
            (after, None) => after.map(|_| Row::Deleted(key.into())),
        };
        let rows = rows.iter().filter_map(row).collect();
        let last_authored = authored.last().map(|(authorship, _)| authorship.clone());
        Update { position: *position, complete: after.is_none(), rows, last_authored }
    }

    fn append(&self, writer: &Client, entries: &[Entry], position: Position) {
        let (world, mut tables) = (&self.world, self.tables.lock());
        for entry @ Entry { revision, authorship, changes } in entries {
            tables.authored.extend(authorship.clone().map(|authorship| (authorship, entry.edits().cloned().collect())));
            for change in changes {
                let (key, verb) = (change.key(), if change.new.is_some() { "puts" } else { "deletes" });
                tables.rows.insert(key.clone(), (*revision, change.new.clone()));
                tables.deleted.extend(change.new.is_none().then(|| (key.clone(), Instant::now())));
                let register = change.sides().find_map(|side| operator::register_of(side));
                let value = change.new.as_deref().and_then(operator::value_of);
                let shown = value.map(|value| format!(" = {value}")).unwrap_or_default();
                world.note(&writer.end.link.name, format_args!("at {revision} {verb} {key}{shown}"));
                register.into_iter().for_each(|name| world.check(|model| model.stored(self.site, name, value)));
            }
            if changes.iter().flat_map(Change::sides).any(|side| rollouts::concerns(side)) {
                let stored: Vec<_> = tables.rows.values().filter_map(|(_, resource)| resource.clone()).collect();
                let verdict = world.rollouts.lock().stored(self.site, &stored);
                verdict.unwrap_or_else(|violation| world.fail(violation.to_string()));
            }
        }
        (tables.position, tables.written) = (position, Instant::now());
        for other in tables.listeners.iter().filter_map(Weak::upgrade).filter(|it| !std::ptr::eq(&**it, writer)) {
            if matches!(*other.end.link.condition.borrow(), Condition::Clear | Condition::Slow) {
                other.wake.notify_one();
            }
        }
    }

    fn heartbeat(&self, from: &End, Instance { id }: &Instance, lease: Duration) -> Membership {
        let (mut tables, now) = (self.tables.lock(), Instant::now());
        tables.listed_until.insert(id.clone(), now + 2 * lease);
        let led = tables.leader.as_ref().is_some_and(|(leader, _)| leader == id);
        let leads = led || tables.leader.as_ref().is_none_or(|(_, ends)| *ends < now);
        if leads {
            tables.leader = Some((id.clone(), now + lease));
        }
        if leads && !led {
            tables.fence.0 += 1;
            self.world.note(&from.link.name, format_args!("leads term {}", tables.fence.0));
        }
        let live = tables.listed_until.iter().filter(|(_, until)| **until >= now);
        let instances = live.map(|(id, _)| Instance { id: id.clone() }).collect();
        Membership { fence: leads.then_some(tables.fence), instances }
    }
}

/// One process's connections.
pub struct Session(Arc<Client>);

struct Client {
    database: Arc<Database>,
    end: End,
    wake: Notify,
}

impl Client {
    async fn cross(&self) -> Result<()> {
        let crossed = self.end.gone.run_until_cancelled(self.end.link.cross(&self.database.world)).await;
        (crossed == Some(true)).then_some(()).ok_or_else(|| Error::unavailable("connection lost"))
    }

    /// It can fail before `work`, or after it.
    async fn call<T>(&self, work: impl Future<Output = T>) -> Result<T> {
        let round_trip = async {
            self.cross().await?;
            let answer = work.await;
            self.cross().await.map(|()| answer)
        };
        timeout(DEADLINE, round_trip).await.map_err(Error::unavailable)?
    }
}

#[async_trait]
impl Feed for Session {
    async fn read(&self, after: Option<Position>) -> Result<Update> {
        self.0.call(async { self.0.database.since(after) }).await
    }

    fn is_shared(&self) -> bool {
        true
    }

    async fn stirred(&self) {
        self.0.wake.notified().await;
    }

    async fn heartbeat(&self, instance: &Instance, lease: Duration) -> Result<Membership> {
        let Client { database, end, .. } = &*self.0;
        let renew = async {
            let _lock = database.write_lock.lock().await;
            database.heartbeat(end, instance, lease)
        };
        self.0.call(renew).await
    }

    async fn leave(&self, Instance { id }: &Instance) -> Result<()> {
        let leave = async {
            let mut tables = self.0.database.tables.lock();
            tables.listed_until.remove(id);
            tables.leader.take_if(|(leader, _)| leader == id);
        };
        self.0.call(leave).await
    }
}

#[async_trait]
impl Ledger for Session {
    async fn begin(&self, after: Position) -> Result<Begun> {
        let (client, database) = (&self.0, &self.0.database);
        timeout(DEADLINE, client.cross()).await.map_err(Error::unavailable)??;
        let lock = database.write_lock.clone().lock_owned().await;
        let missed = Some(database.since(Some(after))).filter(|update| update.position != after);
        let (fence, ends) = (database.tables.lock().fence, Instant::now() + IDLE_IN_TRANSACTION);
        timeout_at(ends, client.cross()).await.map_err(Error::unavailable)??;
        Ok(Begun { transaction: Box::new(Writer { client: client.clone(), lock, ends }), missed, fence })
    }

    async fn history(&self, topic: Topic<'_>) -> Result<Vec<Edit>> {
        let read = async {
            let authored = &self.0.database.tables.lock().authored;
            let all = authored.iter().rev().flat_map(|(by, edits)| edits.iter().map(move |change| (by, change)));
            let wanted = all.filter(|(by, change)| topic.covers(by.revision, change));
            wanted.map(|(by, change)| Edit { authorship: by.clone(), change: change.clone() }).collect()
        };
        self.0.call(read).await
    }

    async fn log(&self, revisions: Range<u64>, most: usize) -> Result<Log> {
        let read = async {
            let authored = &self.0.database.tables.lock().authored;
            let wanted =
                authored.iter().rev().filter(|(by, edits)| revisions.contains(&by.revision) && !edits.is_empty());
            let outcomes = |edits: &[Change]| edits.iter().map(|it| (it.key().clone(), it.outcome())).collect();
            wanted.take(most).map(|(by, edits)| Logged { authorship: by.clone(), outcomes: outcomes(edits) }).collect()
        };
        Ok(Log { commits: self.0.call(read).await?, forgotten: 0 })
    }

    async fn has_commit(&self, id: Uuid) -> Result<bool> {
        self.0.call(async { self.0.database.tables.lock().authored.iter().any(|(by, _)| by.id == id) }).await
    }
}

struct Writer {
    client: Arc<Client>,
    lock: OwnedMutexGuard<()>,
    /// When the database ends the transaction by itself.
    ends: Instant,
}

#[async_trait]
impl Transaction for Writer {
    async fn append(self: Box<Self>, entries: &[Entry], position: Position) -> Result<()> {
        let Self { client, lock, ends } = *self;
        timeout_at(ends, client.cross()).await.map_err(Error::unavailable)??;
        client.database.append(&client, entries, position);
        drop(lock);
        timeout(DEADLINE, client.cross()).await.map_err(Error::unavailable)?
    }
}
