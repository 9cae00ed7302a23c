//! One connection to global. When any of its streams ends, for whatever reason, they all do.

use std::{convert::Infallible, error::Error, future::pending, time::Duration};

use futures::{StreamExt, TryStreamExt};
use tokio::{
    sync::{mpsc, watch},
    time::sleep,
};
use tokio_stream::wrappers::ReceiverStream;
use tonic::{
    Code, Request, Status,
    codec::CompressionEncoding::Gzip,
    metadata::{AsciiMetadataValue, MetadataMap},
};
use ursa_model::{Key, read::Decoder, zone::Unsynced};
use ursa_observe::metrics::METRICS;
use ursa_store::{Commit, Store};

use super::{
    Channel, Dial, Settings, Token, left_out,
    link::{Link, Stranger},
    regroup::Regrouping,
};
use crate::{
    AdminQuery, EnvoyAdmin, MAX_MESSAGE_BYTES,
    admin::Topic,
    catalog::Publisher,
    export::Direction,
    greeting::{self, Greeting},
    receiver::{Batch, Receiver},
    relay_stamp::Shown,
    sender::Sender,
    stream::{self, Inbox, Stop, ended, store_failed},
    wire::{
        AdminRequest, AdminResponse, DeltaRequest, ErrorDetail, HealthCheckRequest, Standing,
        admin_response::Result as Answer, global_kds_service_client::GlobalKdsServiceClient,
        kds_sync_service_client::KdsSyncServiceClient, standing,
    },
};

const KUMA_MAX_MESSAGE_BYTES: usize = 10 << 20;
const ADMIN_REQUESTS_AT_ONCE: usize = 32;
const DEFAULT_HEALTH_CHECK_INTERVAL: Duration = Duration::from_secs(300);
const REPEAT_ALARM_EVERY: Duration = Duration::from_secs(60);

pub(super) struct Session<'a> {
    pub store: &'a Store,
    pub settings: &'a Settings,
    pub global: &'a dyn Dial,
    pub admin: &'a dyn EnvoyAdmin,
    pub publisher: &'a Publisher,
    pub regrouping: Regrouping,
}

/// An open connection, with the headers that each call carries.
struct Line {
    channel: Channel,
    headers: MetadataMap,
}

impl Line {
    fn request<T>(&self, message: T) -> Request<T> {
        Request::from_parts(self.headers.clone(), Default::default(), message)
    }

    fn sync(&self) -> KdsSyncServiceClient<Channel> {
        let client = KdsSyncServiceClient::new(self.channel.clone());
        client.accept_compressed(Gzip).max_decoding_message_size(MAX_MESSAGE_BYTES)
    }

    fn service(&self) -> GlobalKdsServiceClient<Channel> {
        let client = GlobalKdsServiceClient::new(self.channel.clone());
        client.accept_compressed(Gzip).max_decoding_message_size(MAX_MESSAGE_BYTES)
    }
}

/// Shows in the metrics for as long as it lives.
struct Connected;

impl Connected {
    fn new() -> Self {
        METRICS.kds_connected.set(1.0);
        Self
    }
}

impl Drop for Connected {
    fn drop(&mut self) {
        METRICS.kds_connected.set(0.0);
    }
}

impl Session<'_> {
    /// Fails with a sentence that says why the session ended.
    pub async fn run(&self) -> Result<Infallible, String> {
        self.store.journal().watermarks.disconnect();
        let headers = headers(self.settings).await?;
        let channel = self.global.dial().await?;
        let line = &Line { channel, headers };
        let Err(status) = tokio::select! {
            end = self.download(line) => end,
            end = self.upload(line) => end,
            end = optional(self.answer(line, Topic::ConfigDump)) => end,
            end = optional(self.answer(line, Topic::Stats)) => end,
            end = optional(self.answer(line, Topic::Clusters)) => end,
            end = optional(check_in(line)) => end,
        };
        Err(status.source().map_or_else(|| status.message().to_owned(), root_cause))
    }

    async fn download(&self, line: &Line) -> Result<Infallible, Status> {
        let (store, Settings { name: zone, config, .. }) = (self.store, self.settings);
        let receiver = Receiver::new(Decoder::new(store.registry().clone()), &Direction::Down);
        let subscriptions = receiver.subscriptions(|kinds| Greeting::node(zone, store.instance_id(), config, kinds));
        let (answers, requests) = stream::answer_channel(subscriptions);
        let mut request = line.request(requests);
        let now = store.fresh().await.map_err(store_failed)?;
        let link = Link::read(&now);
        let (stamps, last_commit) = (link.has_joined().then(|| Shown::header(&now)), link.last_commit);
        drop(now);
        for (name, text) in [(greeting::LAST_COMMIT_HEADER, last_commit), (greeting::RELAY_STAMPS_HEADER, stamps)] {
            if let Some(value) = text.and_then(|text| text.parse().ok()) {
                request.metadata_mut().insert(name, value);
            }
        }
        let (headers, responses, _) = line.sync().global_to_zone_sync(request).await?.into_parts();
        tracing::info!(global = %self.settings.global, "connected to global");
        let _connected = Connected::new();

        let lost_commit = headers.contains_key(greeting::COMMIT_UNKNOWN_HEADER);
        let ((unsynced, faults), drift_check_interval) = (watch::channel(None), self.settings.drift_check_interval);
        let (direction, is_ursa) = (Direction::Down, greeting::has_feature(&headers, greeting::BATCHES));
        let inbox =
            Inbox { store, zone, direction, receiver, answers: answers.clone(), unsynced, drift_check_interval };
        let mut responses = left_out::watch(responses, zone, &answers, !is_ursa);
        let guard = |batch: &Batch, snapshot: &_, commit: &mut Commit| {
            Link::advance(batch, is_ursa, snapshot, commit)?;
            if lost_commit { Err(Stranger::LostCommit.into()) } else { Ok(()) }
        };
        let stopped = tokio::select! {
            stopped = inbox.receive(&mut responses, guard) => stopped,
            never = tell_unsynced(faults, &answers), if is_ursa => match never {},
        };
        let stranger = match stopped {
            Err(Stop::Failed(status)) => return Err(status),
            Err(Stop::Stranger(stranger)) => stranger,
        };
        Link::hold_back(store).await.map_err(store_failed)?;
        tokio::select! {
            never = raise_alarm(&stranger, &answers, is_ursa) => match never {},
            () = Link::released(store) => Err(Status::aborted("global has been accepted")),
            drained = responses.try_for_each(|_| async { Ok(()) }) => Err(drained.err().unwrap_or_else(ended)),
        }
    }

    async fn upload(&self, line: &Line) -> Result<Infallible, Status> {
        let zone = &self.settings.name;
        let catalogs = self.publisher.subscribe().await.map_err(store_failed)?;
        let (responses, queue) = mpsc::channel(1);
        let request = line.request(ReceiverStream::new(queue));
        let (headers, requests, _) = line.sync().zone_to_global_sync(request).await?.into_parts();
        self.regrouping.finish(self.store, zone, headers.contains_key(greeting::INGRESS_KNOWN_HEADER)).await;
        let sender = Sender::new(zone.clone(), Direction::Up(zone.clone()), self.store.registry().clone());
        stream::send(sender, catalogs, requests, responses, |_| {}).await
    }

    async fn answer(&self, line: &Line, topic: Topic) -> Result<Infallible, Status> {
        let (responses, queue) = mpsc::channel(1);
        let (mut client, request) = (line.service(), line.request(ReceiverStream::new(queue)));
        let (headers, requests, _) = match topic {
            Topic::ConfigDump => client.stream_xds_configs(request).await,
            Topic::Stats => client.stream_stats(request).await,
            Topic::Clusters => client.stream_clusters(request).await,
        }?
        .into_parts();
        let is_ursa = greeting::has_feature(&headers, greeting::BATCHES);
        let limit = if is_ursa { MAX_MESSAGE_BYTES } else { KUMA_MAX_MESSAGE_BYTES };
        let answers = requests.map_ok(|request| async move { Ok(self.fetch(topic, request, limit).await) });
        let mut answers = std::pin::pin!(answers.try_buffer_unordered(ADMIN_REQUESTS_AT_ONCE));
        loop {
            responses.send(answers.next().await.ok_or_else(ended)??).await.map_err(|_| ended())?;
        }
    }

    /// An answer too large for global fails alone, instead of ending the session.
    async fn fetch(&self, topic: Topic, request: AdminRequest, limit: usize) -> AdminResponse {
        const ENVELOPE_BYTES: usize = 1024;
        let query = AdminQuery::from_wire(topic, &request);
        let result = match self.store.registry().by_name(&request.resource_type) {
            _ if !request.subject.is_empty() => {
                self.settings.answerers.answer(&request.subject, &request.question).await
            }
            Some(kind) => self.admin.fetch(&Key::new(kind, request.resource_mesh, request.resource_name), query).await,
            None => Err(format!("{:?} is not a kind of proxy", request.resource_type)),
        };
        let answer = match result {
            Ok(body) if body.len() + ENVELOPE_BYTES <= limit => Answer::Body(body.into()),
            Ok(body) => {
                Answer::Error(format!("the answer has {} bytes, too many to forward; ask the zone", body.len()))
            }
            Err(reason) => Answer::Error(reason),
        };
        AdminResponse { request_id: request.request_id, result: Some(answer) }
    }
}

pub(super) async fn headers(settings: &Settings) -> Result<MetadataMap, String> {
    let mut headers = MetadataMap::new();
    headers.insert(greeting::ZONE_HEADER, settings.name.parse().map_err(|_| "the zone's name is not valid")?);
    headers.insert("kds-version", AsciiMetadataValue::from_static("v3"));
    headers.insert("version", AsciiMetadataValue::from_static(greeting::VERSION));
    for feature in greeting::HEADER_FEATURES {
        headers.append(greeting::FEATURES_HEADER, AsciiMetadataValue::from_static(feature));
    }
    let token = match &settings.token {
        None => return Ok(headers),
        Some(Token::Inline(token)) => token.clone(),
        Some(Token::File(path)) => tokio::fs::read_to_string(path)
            .await
            .map_err(|error| format!("cannot read the zone token from {}: {error}", path.display()))?,
    };
    let token = token.trim_start_matches('\u{feff}').trim().parse();
    let mut token: AsciiMetadataValue = token.map_err(|_| "the zone token holds characters that no token has")?;
    token.set_sensitive(true);
    headers.insert(greeting::TOKEN_HEADER, token);
    Ok(headers)
}

async fn tell_unsynced(
    mut faults: watch::Receiver<Option<Vec<Unsynced>>>,
    answers: &mpsc::Sender<DeltaRequest>,
) -> Infallible {
    let to_wire = |Unsynced { kind, mesh, name, reason }| standing::Unsynced {
        r#type: kind.into(),
        mesh: mesh.into(),
        name: name.into(),
        reason,
    };
    while faults.changed().await.is_ok() {
        let unsynced = faults.borrow_and_update().iter().flatten().cloned().map(to_wire).collect();
        let standing = Some(Standing { unsynced, ..Standing::default() });
        let _ = answers.send(DeltaRequest { standing, ..DeltaRequest::default() }).await;
    }
    pending().await
}

/// Says, here and on global, that the sync is held back, for as long as it is.
async fn raise_alarm(stranger: &Stranger, answers: &mpsc::Sender<DeltaRequest>, is_ursa: bool) -> Infallible {
    let message = format!("{stranger}. The zone keeps what it has; to go on, run `ursactl accept-global` against it");
    let error_detail = Some(ErrorDetail { code: Code::FailedPrecondition.into(), message: message.clone() });
    let (type_url, response_nonce) = ("Config".to_owned(), "held-back".to_owned());
    let _ = answers.try_send(DeltaRequest { type_url, response_nonce, error_detail, ..DeltaRequest::default() });
    if is_ursa {
        let standing = Some(Standing { held_back: message.clone(), ..Standing::default() });
        let _ = answers.try_send(DeltaRequest { standing, ..DeltaRequest::default() });
    }
    loop {
        tracing::error!("{message}");
        sleep(REPEAT_ALARM_EVERY).await;
    }
}

async fn check_in(line: &Line) -> Result<Infallible, Status> {
    loop {
        let asked = line.service().health_check(line.request(HealthCheckRequest {})).await?.into_inner().interval;
        let interval = asked.and_then(|interval| Duration::try_from(interval).ok()).filter(|it| !it.is_zero());
        sleep(interval.unwrap_or(DEFAULT_HEALTH_CHECK_INTERVAL)).await;
    }
}

/// For a method that a global may lack.
async fn optional(call: impl Future<Output = Result<Infallible, Status>>) -> Result<Infallible, Status> {
    match call.await {
        Err(status) if status.code() == Code::Unimplemented => pending().await,
        end => end,
    }
}

pub(super) fn root_cause(error: &(dyn Error + 'static)) -> String {
    std::iter::successors(Some(error), |&error| error.source()).last().unwrap_or(error).to_string()
}
