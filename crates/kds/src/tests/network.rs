//! Global and zones, over TLS on loopback.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use futures::{StreamExt, stream::BoxStream};
use tokio::{sync::mpsc, time::timeout as within};
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};
use tonic::{Request, Response, Status, Streaming, service::Routes};
use ursa_identity::token::ZoneClaims;
use ursa_model::{GlobalSecret, Secret, Timestamp, Zone, ZoneIngress, ZoneInsight};
use ursa_net::tls::{self, Identity, Trust};
use ursa_store::{Commit, Store};

use super::*;
use crate::{
    AdminQuery, EnvoyAdmin,
    global::{self, Auth, AuthMode, ForwardError, Server, ZoneTokens},
    wire::{
        DeltaRequest, DeltaResponse,
        kds_sync_service_server::{KdsSyncService, KdsSyncServiceServer},
    },
    zone::{self, Token, accept_global, first_sync},
};

/// Only so that a broken test ends.
const PATIENCE: Duration = Duration::from_secs(60);
const DRIFT_CHECK_INTERVAL: Duration = Duration::from_millis(100);

pub(super) async fn store(resources: impl IntoIterator<Item = Resource>) -> Store {
    let store = Store::memory(registry()).await.unwrap();
    store.commit(resources.into_iter().fold(&mut Commit::new(), Commit::put).by("ada")).await.unwrap();
    store
}

pub(super) async fn until(store: &Store, holds: impl FnMut(&Snapshot) -> bool) {
    within(PATIENCE, store.watch().wait_for(holds)).await.unwrap().unwrap();
}

pub(super) fn insight(snapshot: &Snapshot, zone: &str) -> ZoneInsight {
    snapshot.typed::<ZoneInsight>("", zone).map(|insight| (*insight).clone()).unwrap_or_default()
}

fn refusals(snapshot: &Snapshot, zone: &str) -> u64 {
    insight(snapshot, zone).subscriptions.last().map_or(0, |last| last.status.total.responses_rejected.0)
}

/// A token is `<zone>/<scope>`, and is revoked by a GlobalSecret named `revoked`.
struct PlainTokens(Store, mpsc::UnboundedSender<String>);

#[async_trait]
impl ZoneTokens for PlainTokens {
    async fn verify(&self, token: &str) -> Result<ZoneClaims, String> {
        let _ = self.1.send(token.to_owned());
        let revoked = self.0.snapshot().contains(&Key::global::<GlobalSecret>("revoked"));
        let (zone, scope) = token.split_once('/').filter(|_| !revoked).ok_or("not valid")?;
        Ok(ZoneClaims { zone: zone.into(), scope: vec![scope.into()] })
    }
}

struct Echo;

#[async_trait]
impl EnvoyAdmin for Echo {
    async fn fetch(&self, proxy: &Key, query: AdminQuery) -> Result<Vec<u8>, String> {
        Ok(if proxy.name == "huge" { vec![0; crate::MAX_MESSAGE_BYTES] } else { format!("{proxy} {query:?}").into() })
    }
}

pub(super) fn serve(router: axum::Router, stop: &CancellationToken) -> u16 {
    let certified = ursa_identity::self_signed_server(&["localhost"], Timestamp::now()).unwrap();
    let config = tls::server_config(&Identity::new(certified.cert_pem, certified.key_pem), None).unwrap();
    let listener = ursa_net::bind("127.0.0.1", 0).unwrap();
    let port = listener.local_addr().unwrap().port();
    tokio::spawn(ursa_net::serve(listener, Some(config), router, stop.clone()));
    port
}

pub(super) struct Global {
    pub store: Store,
    pub server: Server,
    pub port: u16,
    checked_tokens: mpsc::UnboundedReceiver<String>,
}

impl Global {
    pub fn start(store: Store, mode: AuthMode, exemptions: &[&str]) -> Self {
        let (checks, checked_tokens) = mpsc::unbounded_channel();
        let exemptions = exemptions.iter().map(|text| text.parse().unwrap()).collect();
        let settings = global::Settings {
            auth: Auth { mode, exemptions, tokens: Arc::new(PlainTokens(store.clone(), checks)) },
            insight_flush_interval: Duration::from_millis(10),
            health_check_interval: PATIENCE,
            drift_check_interval: DRIFT_CHECK_INTERVAL,
            replica_address: "elsewhere:5683".into(),
        };
        let stop = CancellationToken::new();
        let server = Server::new(store.clone(), settings, stop.clone());
        tokio::spawn(server.clone().run());
        Self { port: serve(server.router(), &stop), store, server, checked_tokens }
    }

    pub async fn with(resources: impl IntoIterator<Item = Resource>) -> Self {
        Self::start(store(resources).await, AuthMode::TokenOrLoopback, &[])
    }
}

pub(super) fn join(port: u16, name: &str, store: &Store, token: Option<&str>) -> AbortOnDropHandle<()> {
    let settings = zone::Settings {
        name: name.into(),
        global: format!("grpcs://127.0.0.1:{port}").parse().unwrap(),
        tls: Arc::new(tls::client_config(&Trust::SkipVerify, None).unwrap()),
        token: token.map(|token| Token::Inline(token.into())),
        config: "{}".into(),
        first_backoff: Duration::from_millis(5),
        max_backoff: Duration::from_millis(50),
        drift_check_interval: DRIFT_CHECK_INTERVAL,
        answerers: questions::answerers(),
    };
    let store = store.clone();
    AbortOnDropHandle::new(tokio::spawn(async move { zone::run(store, &settings, &Echo).await }))
}

#[tokio::test]
async fn zones_sync_through_global_and_a_deleted_zone_leaves_nothing() {
    let global = Global::with([cluster_id("one"), timeout("first", "1s")]).await;
    let (east, west) = (store([ingress("in"), ingress("huge")]).await, store([]).await);
    let (link, _west) = (join(global.port, "east", &east, None), join(global.port, "west", &west, None));
    first_sync(&east).await.unwrap();
    assert_eq!(names(&east.snapshot(), "MeshTimeout"), ["first"]);
    global.store.put(timeout("second", "1s")).await.unwrap();
    until(&west, |now| names(now, "MeshTimeout").len() == 2 && names(now, "ZoneIngress").len() == 2).await;
    until(&global.store, |now| insight(now, "east").is_online() && insight(now, "east").health_check.is_some()).await;

    let copies: Vec<_> = global.store.snapshot().list(ZoneIngress::kind()).cloned().collect();
    let query = AdminQuery::Stats { json: true, used_only: true };
    let too_large = global.server.envoy_admin(&copies[0], AdminQuery::ConfigDump { include_eds: true }).await;
    assert!(matches!(too_large, Err(ForwardError::Failed { .. })), "{too_large:?}");
    assert_eq!(global.server.envoy_admin(&copies[1], query).await, Ok(format!("ZoneIngress in {query:?}").into()));
    assert_eq!(insight(&global.store.snapshot(), "east").subscriptions.len(), 1);

    drop(link);
    until(&global.store, |now| !insight(now, "east").is_online()).await;
    assert_eq!(global.server.envoy_admin(&copies[1], query).await, Err(ForwardError::Offline("east".into())));
    global.store.delete(Key::global::<Zone>("east")).await.unwrap();
    until(&west, |now| names(now, "ZoneIngress").is_empty()).await;
}

#[tokio::test]
async fn megabytes_waiting_both_ways_do_not_block_each_other() {
    let bulky = |index: usize| timeout(&format!("t{index}"), "1s").with_labels([("bulk", "x".repeat(100_000))]);
    let (global, east) = (Global::with((0..120).map(bulky)).await, store((0..120).map(bulky)).await);
    let _link = join(global.port, "east", &east, None);
    for store in [&global.store, &east] {
        until(store, |now| now.count(kind("MeshTimeout")) == 240).await;
    }
}

#[tokio::test]
async fn a_copy_whose_name_is_taken_is_reported_and_applied_once_the_name_is_free() {
    let secret = |name, data| Resource::new("default", name, Secret::new(data));
    let global = Global::with([secret("a", "global's"), secret("b", "global's")]).await;
    let east = store([secret("a", "east's")]).await;
    let _link = join(global.port, "east", &east, None);
    until(&global.store, |now| refusals(now, "east") == 1).await;
    let data = |now: &Snapshot| now.all::<Secret>().map(|it| it.data.to_vec()).collect::<Vec<_>>();
    assert_eq!(data(&east.snapshot()), [&b"east's"[..], b"global's"]);

    east.delete(Key::of::<Secret>("default", "a")).await.unwrap();
    until(&east, |now| data(now) == [b"global's"; 2]).await;
}

#[tokio::test]
async fn a_new_or_restored_global_wipes_nothing_until_it_is_accepted() {
    for later_id in ["another", "one"] {
        let (first, east) = (Global::with([cluster_id("one"), timeout("kept", "1s")]).await, store([]).await);
        let link = join(first.port, "east", &east, None);
        first_sync(&east).await.unwrap();
        accept_global(&east).await.unwrap();
        drop(link);

        let later = Global::with([cluster_id(later_id), timeout("new", "1s")]).await;
        let _link = join(later.port, "east", &east, None);
        until(&later.store, |now| refusals(now, "east") == 1).await;
        until(&later.store, |now| insight(now, "east").held_back.contains("ursactl accept-global")).await;
        assert_eq!(names(&east.snapshot(), "MeshTimeout"), ["kept"]);

        accept_global(&east).await.unwrap();
        until(&east, |now| names(now, "MeshTimeout") == ["new"]).await;
        until(&later.store, |now| insight(now, "east").held_back.is_empty()).await;
    }
}

#[tokio::test]
async fn a_zone_needs_its_own_token_or_an_exemption_and_revoking_the_token_ends_its_streams() {
    let exemptions = ["old=127.0.0.0/8", "far=10.0.0.0/8"];
    let mut global = Global::start(store([]).await, AuthMode::Token, &exemptions);
    let outsider = store([]).await;
    let _tokenless = [join(global.port, "east", &outsider, None), join(global.port, "far", &outsider, None)];
    for token in ["west/cp", "east/ingress", "garbage"] {
        let _link = join(global.port, "east", &outsider, Some(token));
        // More checks than one session has calls, so at least one session was turned away.
        for _ in 0..7 {
            while global.checked_tokens.recv().await.unwrap() != token {}
        }
    }
    assert_eq!((names(&global.store.snapshot(), "Zone").len(), outsider.snapshot().revision()), (0, 0));

    let (east, old) = (store([]).await, store([]).await);
    let _links = [join(global.port, "east", &east, Some("east/cp")), join(global.port, "old", &old, None)];
    until(&global.store, |now| insight(now, "east").is_online() && insight(now, "old").is_online()).await;
    global.store.put(Resource::new("", "revoked", GlobalSecret::default())).await.unwrap();
    until(&global.store, |now| !insight(now, "east").is_online() && insight(now, "old").is_online()).await;
}

/// Ends one of the two streams cleanly at once, leaves the other open, and lacks the other service.
struct Fickle {
    ends_downward: bool,
    ended: mpsc::UnboundedSender<()>,
}

type Outgoing<T> = BoxStream<'static, Result<T, Status>>;

impl Fickle {
    fn stream<T: Send + 'static>(&self, ends: bool) -> Result<Response<Outgoing<T>>, Status> {
        let ended = ends && self.ended.send(()).is_ok();
        Ok(Response::new(if ended { futures::stream::empty().boxed() } else { futures::stream::pending().boxed() }))
    }
}

#[async_trait]
impl KdsSyncService for Fickle {
    type GlobalToZoneSyncStream = Outgoing<DeltaResponse>;
    type ZoneToGlobalSyncStream = Outgoing<DeltaRequest>;

    async fn global_to_zone_sync(
        &self,
        _: Request<Streaming<DeltaRequest>>,
    ) -> Result<Response<Outgoing<DeltaResponse>>, Status> {
        self.stream(self.ends_downward)
    }

    async fn zone_to_global_sync(
        &self,
        _: Request<Streaming<DeltaResponse>>,
    ) -> Result<Response<Outgoing<DeltaRequest>>, Status> {
        self.stream(!self.ends_downward)
    }
}

#[tokio::test]
async fn a_clean_end_of_either_stream_is_followed_by_a_new_one() {
    for ends_downward in [true, false] {
        let (ended, mut endings) = mpsc::unbounded_channel();
        let router = Routes::new(KdsSyncServiceServer::new(Fickle { ends_downward, ended })).into_axum_router();
        let _link = join(serve(router, &CancellationToken::new()), "east", &store([]).await, None);
        for _ in 0..3 {
            assert_eq!(within(PATIENCE, endings.recv()).await, Ok(Some(())));
        }
    }
}

#[tokio::test]
async fn a_peer_that_stops_reading_still_gets_to_say_why() {
    let sender = crate::sender::Sender::new("east".into(), crate::export::Direction::Down, registry());
    let (_publisher, catalogs) = tokio::sync::watch::channel(Default::default());
    let (responses, _) = mpsc::channel(1);
    let reason = futures::stream::once(async {
        tokio::task::yield_now().await;
        Err(Status::aborted("the name is taken"))
    });
    let Err(status) = crate::stream::send(sender, catalogs, reason.boxed(), responses, |_| {}).await;
    assert_eq!(status.message(), "the name is taken");
}
