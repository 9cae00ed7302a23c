//! The life of a proxy on this instance: who it is, its resource, its insight, and its configuration's source.

mod balance;
mod credential;
mod door;
pub(crate) mod insight;
mod keeper;
mod link;
mod metadata;
mod probes;
mod reader;
mod regroup;
mod role;
#[cfg(test)]
mod tests;

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
    time::Duration,
};

use parking_lot::Mutex;
use tokio::{
    sync::{Notify, watch},
    time::Instant,
};
use tokio_util::sync::CancellationToken;
use ursa_envoy::pb::envoy::config::core::v3::Node;
use ursa_model::{Key, Resource, Str, Timestamp, insight::MtlsInsight};
use ursa_store::{Expect, Snapshot, Store};

use self::{
    credential::Credential,
    link::{Link, Seat},
    metadata::Introduction,
};
pub use self::{
    credential::{Account, TokenReview},
    door::Capacity,
    link::Connection,
    probes::ProbeSettings,
    reader::Reader,
    role::Role,
};
pub(crate) use self::{metadata::RESOURCE_FIELD, role::own_resource};
use crate::{
    admission::{self, Admission},
    driver::{Attachment, Driver},
    tokens::Tokens,
};

/// In a node's metadata, marks the stream as that of the program that runs Envoy.
const LAUNCHER_FIELD: &str = "launcher";
/// Several of Envoy's longest pauses between attempts.
const SENT_AWAY_RETURNS_WITHIN: Duration = Duration::from_secs(120);

#[derive(Clone, Debug)]
pub struct Settings {
    pub zone: Str,
    pub authentication: Authentication,
    /// How long after disconnecting a proxy that brought its own resource loses it.
    pub deregistration_delay: Duration,
    /// The longest that counts of responses wait to be written. Connecting and disconnecting are written at once.
    pub insight_flush_interval: Duration,
    pub probes: ProbeSettings,
    pub capacity: Capacity,
    /// How long the set of replicas must stay the same before proxies are moved to even them out. Zero moves none.
    pub rebalance_delay: Duration,
}

/// Which proxies must have a token.
#[derive(Clone, Copy, Debug)]
pub struct Authentication {
    pub dataplanes: bool,
    pub zone_proxies: bool,
    /// Whether a Dataplane may offer only the services that its token lists.
    pub services: bool,
}

impl Authentication {
    pub fn of(self, role: Role) -> bool {
        if role == Role::Dataplane { self.dataplanes } else { self.zone_proxies }
    }
}

/// Why a stream is refused or ended, in words for the proxy's operator.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Unauthenticated(String),
    #[error("{0}")]
    Forbidden(String),
    #[error("{0}")]
    Invalid(String),
    #[error("{0} does not exist: create it, or start the proxy with --dataplane-file")]
    NotFound(Key),
    #[error("{0}")]
    Unavailable(String),
}

impl From<ursa_store::Error> for Error {
    fn from(error: ursa_store::Error) -> Self {
        Self::Unavailable(error.to_string())
    }
}

impl From<admission::Error> for Error {
    fn from(error: admission::Error) -> Self {
        match error {
            admission::Error::Store(error) => error.into(),
            refusal => Self::Invalid(format!("the proxy's resource is refused: {refusal}")),
        }
    }
}

/// Cloning it is cheap.
#[derive(Clone)]
pub struct Proxies(Arc<Shared>);

struct Shared {
    store: Store,
    admission: Admission,
    driver: Driver,
    tokens: Tokens,
    settings: Settings,
    reviews: Vec<(Role, TokenReview)>,
    door: door::Door,
    regrouping: regroup::Regrouping,
    state: Mutex<State>,
    rescheduled: Notify,
}

#[derive(Default)]
struct State {
    proxies: HashMap<Key, Presence>,
    readers: HashMap<Key, Vec<Arc<reader::Ticket>>>,
    /// When to bring each proxy's records up to date.
    due: BTreeSet<(Instant, Key)>,
}

#[derive(Default)]
struct Presence {
    /// Oldest first. A closed one stays until that is written down.
    links: Vec<Arc<Link>>,
    seats: Vec<Arc<Seat>>,
    /// When its resource is to be removed.
    leaves_at: Option<Instant>,
}

impl Proxies {
    /// `reviews` names the roles whose tokens are service accounts', and not our own.
    pub fn new(
        store: Store,
        admission: Admission,
        driver: Driver,
        settings: Settings,
        reviews: Vec<(Role, TokenReview)>,
    ) -> Self {
        let (tokens, state, rescheduled) = (Tokens::new(store.clone()), Mutex::default(), Notify::new());
        let (door, regrouping) = (door::Door::new(settings.capacity), regroup::Regrouping::begin());
        Self(Arc::new(Shared {
            store,
            admission,
            driver,
            tokens,
            settings,
            reviews,
            door,
            regrouping,
            state,
            rescheduled,
        }))
    }

    /// Keeps insights and registrations up to date until `stop`, then records that every proxy has disconnected.
    pub async fn run(self, stop: CancellationToken) {
        self.0.keep(&stop).await;
    }

    /// Admits a stream. It is served at once, whatever other streams the proxy has or had.
    pub async fn connect(&self, token: &str, node: Node) -> Result<Connection, Error> {
        let (shared, introduction) = (self.0.clone(), Introduction::read(node)?);
        let (key, place) = (introduction.key.clone(), shared.enter(&introduction)?);
        let admitted = match shared.verify(&introduction, token).await {
            // In a task, so that a client that hangs up cannot leave a registration without a connection to end it.
            Ok(credential) => tokio::spawn(shared.admit(introduction, credential))
                .await
                .unwrap_or_else(|cause| Err(Error::Unavailable(cause.to_string()))),
            Err(refusal) => Err(refusal),
        };
        admitted.inspect(|connection| place.keep_until_served(&connection.seat.link)).inspect_err(
            |reason| tracing::warn!(proxy = ?key.to_string(), reason = ?reason.to_string(), "refused a proxy"),
        )
    }

    /// Whether a stream is a launcher's, for [`Self::connect_launcher`].
    pub fn is_launcher(node: &Node) -> bool {
        node.metadata.as_ref().is_some_and(|metadata| metadata.fields.contains_key(LAUNCHER_FIELD))
    }

    pub async fn connect_launcher(&self, token: &str, node: Node) -> Result<Reader, Error> {
        let introduction = Introduction::read(node)?;
        let credential = self.0.verify(&introduction, token).await?;
        self.0.clone().admit_reader(introduction, credential).await
    }
}

impl Shared {
    async fn verify(&self, Introduction { key, role, .. }: &Introduction, token: &str) -> Result<Credential, Error> {
        // Until the store is complete, a missing key or resource proves nothing.
        self.driver.ready().await.map_err(|stopped| Error::Unavailable(stopped.to_string()))?;
        let Settings { authentication, zone, .. } = &self.settings;
        match self.reviews.iter().find(|(reviewed, _)| reviewed == role) {
            Some((_, review)) => Credential::review(review, token).await,
            None => Credential::verify(&self.tokens, *authentication, zone, (*role, key), token),
        }
    }

    async fn admit(self: Arc<Self>, introduction: Introduction, credential: Credential) -> Result<Connection, Error> {
        let key = introduction.key.clone();
        let known = self.store.snapshot().contains(&key);
        let joins = known && open_link(&self.state.lock(), &introduction).is_some();
        match &introduction.resource {
            Some(text) if !joins => {
                let resource = own_resource(self.store.registry(), &key, text).map_err(Error::Invalid)?;
                match self.register(resource, &credential).await {
                    // With the store down, a proxy that is already known is served from memory.
                    Err(Error::Unavailable(_)) if known => {}
                    result => result?,
                }
            }
            None if !known => _ = self.store.fresh().await?,
            _ => {}
        }
        let snapshot = self.store.snapshot();
        credential.admits(&snapshot, snapshot.get(&key).ok_or_else(|| Error::NotFound(key.clone()))?)?;
        if !known && introduction.resource.is_some() {
            self.regrouping.registered(&key);
        }
        let seat = self.seat(introduction, credential);
        // A change between the checks above and taking the seat would otherwise go unseen.
        self.review(&self.store.snapshot(), &key);
        Ok(Connection::new(self, seat))
    }

    async fn register(&self, resource: Resource, credential: &Credential) -> Result<(), Error> {
        credential.may_bring(&resource)?;
        credential.admits(&self.store.snapshot(), &resource)?;
        let plan = |snapshot: &Snapshot| {
            if let Some(stored) = snapshot.get(&resource.key) {
                let taken =
                    |reason| Error::Forbidden(format!("{} exists and is not this token's: {reason}", stored.key));
                credential.covers(stored).map_err(taken)?;
            }
            let mut commit = self.admission.prepare(snapshot, resource.clone())?;
            commit.require(resource.key.clone(), Expect::still(snapshot.get(&resource.key)));
            Ok(commit)
        };
        self.store.update(plan).await.map(drop)
    }

    fn seat(self: &Arc<Self>, introduction: Introduction, credential: Credential) -> Arc<Seat> {
        let (key, mut state) = (introduction.key.clone(), self.state.lock());
        let existing = open_link(&state, &introduction);
        let presence = state.proxies.entry(key.clone()).or_default();
        let link = existing.unwrap_or_else(|| {
            tracing::info!(proxy = %key, "proxy connected");
            let attachment = self.driver.attach(key, introduction.node.clone());
            let link = Arc::new(Link::new(introduction, &attachment, self.store.instance_id().clone()));
            tokio::spawn(self.clone().hold(link.clone(), attachment));
            presence.links.push(link.clone());
            link
        });
        let seat =
            Arc::new(Seat { link, credential, dismissal: watch::Sender::new(None), authorities: Mutex::default() });
        presence.seats.push(seat.clone());
        presence.leaves_at = None;
        seat
    }

    /// Stays attached to the driver while the link is open, noting each certificate and rejection.
    async fn hold(self: Arc<Self>, link: Arc<Link>, attachment: Attachment) {
        tokio::select! { () = self.note_certificates(&link, attachment) => {}, () = self.note_rejections(&link) => {} }
    }

    async fn note_certificates(&self, link: &Link, mut attachment: Attachment) {
        let key = &link.introduction.key;
        self.schedule(key, Duration::ZERO);
        loop {
            let certificate = attachment.certificate.borrow_and_update().as_ref().map(|info| MtlsInsight {
                certificate_expiration_time: Some(info.expires),
                last_certificate_regeneration: Some(info.issued),
                issued_backend: info.backend.clone(),
                supported_backends: vec![info.backend.clone()],
                certificate_regenerations: 0,
            });
            if std::mem::replace(&mut link.record.lock().certificate, certificate.clone()) != certificate {
                self.schedule(key, Duration::ZERO);
            }
            if !matches!(link.closed.run_until_cancelled(attachment.certificate.changed()).await, Some(Ok(()))) {
                return;
            }
        }
    }

    fn leave(&self, seat: &Arc<Seat>) {
        let (key, delay) = (&seat.link.introduction.key, self.settings.deregistration_delay);
        let delay = if seat.link.record.lock().sent_away { delay.max(SENT_AWAY_RETURNS_WITHIN) } else { delay };
        let mut state = self.state.lock();
        let Some(presence) = state.proxies.get_mut(key) else { return };
        presence.seats.retain(|other| !Arc::ptr_eq(other, seat));
        if presence.seats.iter().any(|other| Arc::ptr_eq(&other.link, &seat.link)) {
            return;
        }
        self.close(&seat.link);
        let leaves = presence.seats.is_empty() && seat.link.introduction.resource.is_some();
        presence.leaves_at = leaves.then(|| Instant::now().checked_add(delay)).flatten();
        let times = presence.leaves_at.into_iter().chain([Instant::now()]);
        state.due.extend(times.map(|at| (at, key.clone())));
        self.rescheduled.notify_one();
    }

    fn close(&self, link: &Link) {
        if !link.closed.is_cancelled() {
            tracing::info!(proxy = %link.introduction.key, "proxy disconnected");
            link.record.lock().subscription.disconnect_time = Some(Timestamp::now());
            link.closed.cancel();
        }
    }

    /// Whether no later link of the same proxy is open.
    fn is_newest(&self, link: &Arc<Link>) -> bool {
        let state = self.state.lock();
        let links = state.proxies.get(&link.introduction.key).into_iter().flat_map(|presence| &presence.links);
        links.rev().find(|each| !each.closed.is_cancelled()).is_some_and(|newest| Arc::ptr_eq(newest, link))
    }

    fn schedule(&self, key: &Key, delay: Duration) {
        self.state.lock().due.insert((Instant::now() + delay, key.clone()));
        self.rescheduled.notify_one();
    }
}

/// The proxy's newest link, if it is open and was introduced in the same words.
fn open_link(state: &State, introduction: &Introduction) -> Option<Arc<Link>> {
    let newest = state.proxies.get(&introduction.key)?.links.last()?;
    (!newest.closed.is_cancelled() && newest.introduction == *introduction).then(|| newest.clone())
}
