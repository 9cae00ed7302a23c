//! Global and a zone with every extension turned off: a relay hides each one's features from the other, so that each
//! takes its peer for Kuma. Nothing of Ursa's own may then pass.

use std::sync::Arc;

use async_trait::async_trait;
use futures::{StreamExt, TryStreamExt, stream::BoxStream};
use parking_lot::Mutex;
use prost::Message;
use prost_types::value::Kind as Field;
use tokio::sync::{mpsc, watch};
use tokio_stream::wrappers::UnboundedReceiverStream;
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};
use tonic::{Request, Response, Status, Streaming, metadata::MetadataMap, service::Routes};
use ursa_model::{Encoding, Mesh, Secret};
use ursa_net::tls::{Trust, client_config};
use ursa_store::{Commit, Store};

use super::{
    network::{Global, insight, join, serve, store, until},
    *,
};
use crate::{
    greeting::{FEATURES_HEADER, HASH_SUFFIX, ZONE_HEADER},
    wire::{
        DeltaRequest, DeltaResponse, KumaResource, NamedResource,
        kds_sync_service_client::KdsSyncServiceClient,
        kds_sync_service_server::{KdsSyncService, KdsSyncServiceServer},
    },
    zone::first_sync,
};

#[derive(Clone, Default)]
struct Record {
    /// Messages that Kuma would not have understood.
    leaks: Arc<Mutex<Vec<String>>>,
    /// The reasons of each refusal.
    refusals: watch::Sender<Vec<String>>,
}

struct Plain {
    global_port: u16,
    record: Record,
}

impl Record {
    fn request(&self, mut request: DeltaRequest) -> DeltaRequest {
        self.leaks.lock().extend(request.standing.is_some().then(|| format!("{request:?}")));
        self.refusals.send_modify(|all| all.extend(request.error_detail.clone().map(|it| it.message)));
        if let Some(metadata) = request.node.as_mut().and_then(|node| node.metadata.as_mut()) {
            metadata.fields.retain(|name, _| !name.starts_with("ursa-"));
            if let Some(Field::ListValue(features)) =
                metadata.fields.get_mut("features").and_then(|it| it.kind.as_mut())
            {
                features
                    .values
                    .retain(|it| !matches!(&it.kind, Some(Field::StringValue(name)) if name.starts_with("ursa-")));
            }
        }
        request
    }

    fn response(&self, response: DeltaResponse) -> DeltaResponse {
        let is_plain = |bytes: &prost::bytes::Bytes| {
            let packed = NamedResource::decode(bytes.clone()).unwrap().resource;
            let spec = packed.and_then(|it| KumaResource::decode(it.value.as_slice()).unwrap().spec);
            spec.is_some_and(|it| it.type_url.is_empty() == (kind(&response.type_url).encoding == Encoding::Json))
        };
        let DeltaResponse { continued, incomplete, commit_id, watermark, resources, type_url, .. } = &response;
        if *continued || *incomplete || !commit_id.is_empty() || *watermark > 0 || !resources.iter().all(is_plain) {
            self.leaks.lock().push(format!("a response of {type_url}"));
        }
        response
    }
}

impl Plain {
    async fn onward<T: Send + 'static>(
        &self,
        from: &MetadataMap,
        mut messages: Streaming<T>,
        mut pass: impl FnMut(T) -> T + Send + 'static,
    ) -> (KdsSyncServiceClient<crate::zone::Channel>, Request<UnboundedReceiverStream<T>>) {
        let (passed, queue) = mpsc::unbounded_channel();
        tokio::spawn(async move {
            while let Some(Ok(message)) = messages.next().await {
                _ = passed.send(pass(message));
            }
        });
        let tls = Arc::new(client_config(&Trust::SkipVerify, None).unwrap());
        let connection = ursa_net::dial("127.0.0.1", self.global_port, Some(tls)).await.unwrap();
        let channel = tower::ServiceExt::map_err(connection, |error| Status::from_error(error.into()));
        let mut request = Request::new(UnboundedReceiverStream::new(queue));
        request.metadata_mut().insert(ZONE_HEADER, from.get(ZONE_HEADER).unwrap().clone());
        request.metadata_mut().insert(FEATURES_HEADER, HASH_SUFFIX.parse().unwrap());
        (KdsSyncServiceClient::new(crate::zone::Channel::new(channel)), request)
    }
}

type Outgoing<T> = BoxStream<'static, Result<T, Status>>;

#[async_trait]
impl KdsSyncService for Plain {
    type GlobalToZoneSyncStream = Outgoing<DeltaResponse>;
    type ZoneToGlobalSyncStream = Outgoing<DeltaRequest>;

    /// As a Kuma might, it also has a TrafficRoute.
    async fn global_to_zone_sync(
        &self,
        call: Request<Streaming<DeltaRequest>>,
    ) -> Result<Response<Outgoing<DeltaResponse>>, Status> {
        let ((headers, _, requests), [up, down]) = (call.into_parts(), [self.record.clone(), self.record.clone()]);
        let (asked, was_asked) = mpsc::unbounded_channel();
        let pass = move |request: DeltaRequest| {
            if request.type_url == "TrafficRoute" && request.response_nonce.is_empty() {
                _ = asked.send(());
            }
            up.request(request)
        };
        let (mut client, request) = self.onward(&headers, requests, pass).await;
        let responses = client.global_to_zone_sync(request).await?.into_inner().map_ok(move |it| down.response(it));
        let legacy = UnboundedReceiverStream::new(was_asked).map(|()| {
            let route = NamedResource { name: "canary.default".into(), ..NamedResource::default() };
            let resources = vec![route.encode_to_vec().into()];
            Ok(DeltaResponse {
                type_url: "TrafficRoute".into(),
                nonce: "legacy".into(),
                resources,
                ..Default::default()
            })
        });
        Ok(Response::new(futures::stream::select(responses, legacy).boxed()))
    }

    async fn zone_to_global_sync(
        &self,
        call: Request<Streaming<DeltaResponse>>,
    ) -> Result<Response<Outgoing<DeltaRequest>>, Status> {
        let ((headers, _, responses), [up, down]) = (call.into_parts(), [self.record.clone(), self.record.clone()]);
        let (mut client, request) = self.onward(&headers, responses, move |it| up.response(it)).await;
        let requests = client.zone_to_global_sync(request).await?.into_inner();
        Ok(Response::new(requests.map_ok(move |it| down.request(it)).boxed()))
    }
}

impl Record {
    fn join(&self, global: &Global, name: &str, zone: &Store) -> AbortOnDropHandle<()> {
        let relay = Plain { global_port: global.port, record: self.clone() };
        let router = Routes::new(KdsSyncServiceServer::new(relay)).into_axum_router();
        join(serve(router, &CancellationToken::new()), name, zone, None)
    }

    async fn refused(&self, words: &str) {
        let mut refusals = self.refusals.subscribe();
        let seen = refusals.wait_for(|all| all.iter().any(|it| it.contains(words)));
        tokio::time::timeout(std::time::Duration::from_secs(60), seen).await.unwrap().unwrap();
    }

    fn assert_nothing_leaked(&self) {
        assert_eq!(*self.leaks.lock(), [""; 0]);
    }
}

#[tokio::test]
async fn resources_go_both_ways_and_across_and_are_pruned_after_a_reconnection() {
    let secret = |index: u8| Resource::new("default", format!("s{index}"), Secret::new([index; 400_000]));
    let start = [cluster_id("one"), Resource::new("", "default", Mesh::default()), timeout("first", "1s")];
    let (global, record) = (Global::with(start.into_iter().chain((0..4).map(secret))).await, Record::default());
    let (east, west) = (store([ingress("in"), timeout("own", "1s")]).await, store([]).await);
    let (link, _west) = (record.join(&global, "east", &east), record.join(&global, "west", &west));
    until(&west, |now| names(now, "ZoneIngress") == ["in"] && names(now, "Secret").len() == 4).await;
    global.store.commit(Commit::new().put(timeout("second", "1s")).by("ada")).await.unwrap();
    until(&east, |now| names(now, "MeshTimeout") == ["first", "own", "second"]).await;
    until(&global.store, |now| insight(now, "east").is_online()).await;
    assert!(!insight(&global.store.snapshot(), "east").subscriptions[0].tracks_revisions);

    drop(link);
    global.store.delete(timeout("first", "1s").key).await.unwrap();
    east.delete(ingress("in").key).await.unwrap();
    let _link = record.join(&global, "east", &east);
    until(&east, |now| names(now, "MeshTimeout") == ["own", "second"]).await;
    until(&west, |now| names(now, "ZoneIngress").is_empty()).await;
    record.assert_nothing_leaked();
}

#[tokio::test]
async fn what_a_zone_refuses_or_cannot_do_is_shown_on_global_and_holds_back_nothing_else() {
    let near = json!({"localityAwareness": {"localZone": {"topology": {"mode": "Balanced"}}}});
    let spec = json!({"to": [{"targetRef": {"kind": "Mesh"}, "default": near}]});
    let strategy = resource("MeshLoadBalancingStrategy", "default", "near", spec);
    let start = [cluster_id("one"), timeout("bad", "-1s"), timeout("good", "1s"), strategy.clone()];
    let (global, record, east, west) = (Global::with(start).await, Record::default(), store([]).await, store([]).await);
    let _links = [record.join(&global, "east", &east), join(global.port, "west", &west, None)];
    let shown =
        |now: &Snapshot, words| insight(now, "east").unsynced_in_zone.iter().any(|it| it.reason.contains(words));
    until(&global.store, |now| shown(now, "idleTimeout") && shown(now, "without localZone.topology")).await;

    let held = async |zone: &Store| {
        first_sync(zone).await.unwrap();
        assert_eq!(names(&zone.snapshot(), "MeshTimeout"), ["good"]);
        zone.snapshot().list(strategy.key.kind).next().unwrap().spec.to_value().unwrap()["to"][0]["default"].take()
    };
    assert_eq!((held(&east).await, held(&west).await), (json!({"localityAwareness": {}}), near));
    global.store.delete(strategy.key.clone()).await.unwrap();
    until(&global.store, |now| !shown(now, "topology")).await;
    record.assert_nothing_leaked();
}

#[tokio::test]
async fn a_zone_refuses_a_legacy_policy_and_another_cluster_aloud() {
    let (global, record) = (Global::with([cluster_id("one"), timeout("kept", "1s")]).await, Record::default());
    let east = store([]).await;
    let link = record.join(&global, "east", &east);
    record.refused("TrafficRoute is not supported").await;
    record.refused("canary.default").await;
    first_sync(&east).await.unwrap();

    drop(link);
    let _link = record.join(&Global::with([cluster_id("another")]).await, "east", &east);
    record.refused("ursactl accept-global").await;
    assert_eq!(names(&east.snapshot(), "MeshTimeout"), ["kept"]);
    record.assert_nothing_leaked();
}

#[tokio::test]
async fn a_zone_moves_between_globals_of_one_cluster_by_way_of_kuma() {
    let (east, record) = (store([]).await, Record::default());
    for (name, as_kuma) in [("ursa", false), ("kuma", true), ("ursa-again", false)] {
        let global = Global::with([cluster_id("one"), timeout(name, "1s")]).await;
        let _link = if as_kuma { record.join(&global, "east", &east) } else { join(global.port, "east", &east, None) };
        until(&east, |now| names(now, "MeshTimeout") == [name]).await;
    }
}
