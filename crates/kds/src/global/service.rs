//! The gRPC methods.

use std::{convert::Infallible, time::Duration};

use futures::{Stream, StreamExt, stream::BoxStream};
use tokio::{
    sync::{mpsc, watch},
    time::timeout,
};
use tokio_stream::wrappers::ReceiverStream;
use tonic::{Request, Response, Status, Streaming, metadata::MetadataValue};
use ursa_model::{Key, Resource, Zone};
use ursa_store::{Commit, Error, Snapshot};

use super::{Server, auth::Caller, insight};
use crate::{
    admin::Topic,
    export::Direction,
    greeting::{self, Greeting},
    receiver::Receiver,
    relay_stamp::Shown,
    sender::{Report, Sender},
    stream::{self, Inbox, store_failed},
    wire::{
        AdminRequest, AdminResponse, DeltaRequest, DeltaResponse, HealthCheckRequest, HealthCheckResponse,
        admin_response::Result as Answer, global_kds_service_server::GlobalKdsService,
        kds_sync_service_server::KdsSyncService,
    },
};

/// They redial at least this often. A zone that is kept waiting much longer would be taken for silent.
const ZONES_RETURN_WITHIN: Duration = Duration::from_secs(5);

type Outgoing<T> = BoxStream<'static, Result<T, Status>>;
type Reply<T> = Result<Response<Outgoing<T>>, Status>;

#[tonic::async_trait]
impl KdsSyncService for Server {
    type GlobalToZoneSyncStream = Outgoing<DeltaResponse>;
    type ZoneToGlobalSyncStream = Outgoing<DeltaRequest>;

    async fn global_to_zone_sync(&self, request: Request<Streaming<DeltaRequest>>) -> Reply<DeltaResponse> {
        let pass = self.join(&request).await?;
        let (zone, store) = (pass.caller.zone.clone(), &self.0.store);
        let header = |name| request.metadata().get(name).and_then(|value| value.to_str().ok()).unwrap_or_default();
        let catalogs = self.0.publisher.subscribe().await.map_err(store_failed)?;
        let commit_known = match header(greeting::LAST_COMMIT_HEADER).parse() {
            Ok(id) => store.has_commit(id).await.map_err(store_failed)?,
            Err(_) => true,
        };

        let (stamps, mut snapshots) = (Shown::read(header(greeting::RELAY_STAMPS_HEADER)), store.watch());
        let must_wait = commit_known && !stamps.are_reached(&store.snapshot());
        if must_wait {
            store.update(|now| Ok::<_, Error>(stamps.seek(now))).await.map_err(store_failed)?;
        }
        let mut homes_synced = Box::pin(async move { snapshots.wait_for(|now| stamps.are_reached(now)).await.is_ok() });
        let is_behind = must_wait && timeout(ZONES_RETURN_WITHIN, &mut homes_synced).await.is_err();
        // The catalog must show whatever reached those stamps.
        self.0.publisher.refresh();

        let (reports, watched) = watch::channel(Report::default());
        let address = self.0.settings.replica_address.clone();
        let recorder = insight::Recorder::new(store.clone(), zone.clone(), address, pass.caller.token.is_some());
        self.0.streams.spawn(recorder.run(watched, self.0.settings.insight_flush_interval));

        let sender = Sender::new(zone, Direction::Down, store.registry().clone());
        let (responses, queue) = mpsc::channel(1);
        let observe = move |report: &Report| {
            reports.send_replace(report.clone());
        };
        let work = async move {
            tokio::select! {
                end = stream::send(sender, catalogs, request.into_inner(), responses, observe) => end,
                _ = homes_synced, if is_behind => Err(Status::aborted("the other zones are back, so the sync starts again")),
            }
        };
        let mut response = self.serve(pass, ReceiverStream::new(queue), work);
        if !commit_known || is_behind {
            response.metadata_mut().insert(greeting::COMMIT_UNKNOWN_HEADER, MetadataValue::from_static("true"));
        }
        Ok(response)
    }

    async fn zone_to_global_sync(&self, request: Request<Streaming<DeltaResponse>>) -> Reply<DeltaRequest> {
        let pass = self.join(&request).await?;
        let (zone, store) = (pass.caller.zone.clone(), self.0.store.clone());
        let direction = Direction::Up(zone.clone());
        let receiver = Receiver::new(self.0.decoder.clone(), &direction);
        let subscriptions = receiver.subscriptions(|kinds| Greeting::node(&zone, store.instance_id(), "", kinds));
        let (answers, outgoing) = stream::answer_channel(subscriptions);

        let turn = self.0.first_syncs.clone().acquire_owned().await.map_err(|_| stream::ended())?;
        let upload = self.0.uploads.claim(&store, &zone).await?;
        let (unsynced, drift_check_interval) = (watch::Sender::default(), self.0.settings.drift_check_interval);
        let ingress_known = crate::zone::has_way_in(&store.snapshot(), &zone);
        let mut response = self.serve(pass, outgoing, async move {
            let inbox =
                Inbox { store: &store, zone: &zone, direction, receiver, answers, unsynced, drift_check_interval };
            upload.run(inbox, request.into_inner(), turn).await
        });
        if ingress_known {
            response.metadata_mut().insert(greeting::INGRESS_KNOWN_HEADER, MetadataValue::from_static("true"));
        }
        Ok(response)
    }
}

#[tonic::async_trait]
impl GlobalKdsService for Server {
    type StreamXDSConfigsStream = Outgoing<AdminRequest>;
    type StreamStatsStream = Outgoing<AdminRequest>;
    type StreamClustersStream = Outgoing<AdminRequest>;

    async fn stream_xds_configs(&self, request: Request<Streaming<AdminResponse>>) -> Reply<AdminRequest> {
        self.admin_stream(Topic::ConfigDump, request).await
    }

    async fn stream_stats(&self, request: Request<Streaming<AdminResponse>>) -> Reply<AdminRequest> {
        self.admin_stream(Topic::Stats, request).await
    }

    async fn stream_clusters(&self, request: Request<Streaming<AdminResponse>>) -> Reply<AdminRequest> {
        self.admin_stream(Topic::Clusters, request).await
    }

    async fn ask(&self, request: Request<AdminRequest>) -> Result<Response<AdminResponse>, Status> {
        self.admit(Caller::of(&request)?).await?;
        let answerers = self.0.answerers.get().ok_or_else(|| Status::unavailable("it is still starting"))?;
        let AdminRequest { request_id, subject, question, .. } = request.into_inner();
        let answer =
            answerers.answer(&subject, &question).await.map_or_else(Answer::Error, |it| Answer::Body(it.into()));
        Ok(Response::new(AdminResponse { request_id, result: Some(answer) }))
    }

    async fn health_check(
        &self,
        request: Request<HealthCheckRequest>,
    ) -> Result<Response<HealthCheckResponse>, Status> {
        let pass = self.admit(Caller::of(&request)?).await?;
        self.ensure_zone(&pass.caller.zone).await?;
        insight::record_health_check(&self.0.store, &pass.caller.zone).await.map_err(store_failed)?;
        Ok(Response::new(HealthCheckResponse { interval: self.0.settings.health_check_interval.try_into().ok() }))
    }
}

/// An admitted caller.
struct Pass {
    caller: Caller,
    /// Taken before the first check, so that no revocation slips between that and the next.
    secrets_changed: watch::Receiver<()>,
}

impl Server {
    async fn admit(&self, caller: Caller) -> Result<Pass, Status> {
        let secrets_changed = self.0.secrets_changed.subscribe();
        let Err(refusal) = self.0.settings.auth.admit(&caller).await else {
            return Ok(Pass { caller, secrets_changed });
        };
        tracing::warn!(zone = %caller.zone, from = ?caller.address, reason = refusal.message(), "refused a zone");
        Err(refusal)
    }

    fn join<T>(&self, request: &Request<T>) -> impl Future<Output = Result<Pass, Status>> + use<'_, T> {
        let (caller, hashes) = (Caller::of(request), greeting::has_feature(request.metadata(), greeting::HASH_SUFFIX));
        async move {
            let pass = self.admit(caller?).await?;
            if !hashes {
                return Err(Status::failed_precondition("this zone is too old: it lacks the feature hash-suffix"));
            }
            self.ensure_zone(&pass.caller.zone).await?;
            Ok(pass)
        }
    }

    async fn ensure_zone(&self, name: &str) -> Result<(), Status> {
        let plan = |snapshot: &Snapshot| {
            let mut commit = Commit::new();
            if !snapshot.contains(&Key::global::<Zone>(name)) {
                commit.create(Resource::new("", name, Zone { enabled: Some(true) }));
            }
            Ok::<_, Error>(commit)
        };
        self.0.store.update(plan).await.map(drop).map_err(store_failed)
    }

    async fn admin_stream(&self, topic: Topic, request: Request<Streaming<AdminResponse>>) -> Reply<AdminRequest> {
        let pass = self.admit(Caller::of(&request)?).await?;
        let takes_questions = greeting::has_feature(request.metadata(), greeting::QUESTIONS);
        let (line, requests) = self.0.forwarder.open(pass.caller.zone.clone(), topic, takes_questions);
        Ok(self.serve(pass, ReceiverStream::new(requests), line.listen(request.into_inner())))
    }

    /// Streams `messages` while `work` runs and the caller's token holds, and then ends with the reason.
    fn serve<T: Send + 'static>(
        &self,
        Pass { caller, mut secrets_changed }: Pass,
        messages: impl Stream<Item = T> + Send + 'static,
        work: impl Future<Output = Result<Infallible, Status>> + Send + 'static,
    ) -> Response<Outgoing<T>> {
        let shared = self.0.clone();
        let task = self.0.streams.spawn(async move {
            let revoked = async {
                while secrets_changed.changed().await.is_ok() {
                    shared.settings.auth.admit(&caller).await?;
                }
                Ok(())
            };
            let status = tokio::select! {
                Err(status) = work => status,
                Err(status) = revoked => status,
                () = shared.stop.cancelled() => Status::unavailable("global is stopping"),
            };
            tracing::debug!(zone = %caller.zone, reason = status.message(), "a stream ended");
            status
        });
        let failed = |_| Status::internal("the stream's task failed");
        let end = futures::stream::once(task).map(move |ended| Err(ended.unwrap_or_else(failed)));
        let mut response = Response::new(messages.map(Ok).chain(end).boxed());
        response.metadata_mut().insert(greeting::FEATURES_HEADER, MetadataValue::from_static(greeting::BATCHES));
        response
    }
}
