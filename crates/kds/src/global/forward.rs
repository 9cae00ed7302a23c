//! Passes Envoy admin requests and typed questions down a zone's streams.

use std::{collections::HashMap, convert::Infallible, sync::Arc, time::Duration};

use futures::StreamExt;
use parking_lot::Mutex;
use prost::bytes::Bytes;
use tokio::{
    sync::{mpsc, oneshot},
    time::timeout,
};
use tonic::Status;
use ursa_model::{Resource, Str, ZoneInsight, label, zone::KdsSubscription};
use ursa_store::Snapshot;
use uuid::Uuid;

use crate::{
    AdminQuery, MAX_MESSAGE_BYTES,
    admin::Topic,
    export::home_zone,
    stream::{Incoming, ended},
    wire::{AdminRequest, AdminResponse, admin_response::Result as Answer},
};

const ANSWER_WITHIN: Duration = Duration::from_secs(20);
const QUEUE_LENGTH: usize = 64;
/// A larger message would end the zone's session.
const MAX_QUESTION_BYTES: usize = MAX_MESSAGE_BYTES - 1024;

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum ForwardError {
    #[error("this proxy belongs to no zone")]
    NoZone,
    #[error("zone {0} is offline")]
    Offline(Str),
    #[error("zone {zone} is connected to another replica of global, {instance}")]
    Elsewhere { zone: Str, instance: Str, address: Str },
    #[error("zone {0} did not answer in time")]
    Timeout(Str),
    #[error("zone {zone} could not reach the proxy: {reason}")]
    Failed { zone: Str, reason: String },
    #[error("zone {0} runs Kuma, which cannot answer this")]
    Kuma(Str),
    #[error("zone {zone} has no answer: {reason}")]
    Unanswered { zone: Str, reason: String },
}

type Waiting = Mutex<HashMap<String, oneshot::Sender<Answer>>>;

/// The latest stream of each zone and topic. The handles are weak, so that an ended stream needs no cleaning up.
#[derive(Default)]
pub(super) struct Forwarder {
    lines: Mutex<HashMap<(Str, Topic), std::sync::Weak<Line>>>,
}

pub(super) struct Line {
    requests: mpsc::Sender<AdminRequest>,
    waiting: Waiting,
    takes_questions: bool,
}

impl Forwarder {
    pub fn open(&self, zone: Str, topic: Topic, takes_questions: bool) -> (Arc<Line>, mpsc::Receiver<AdminRequest>) {
        let (requests, queue) = mpsc::channel(QUEUE_LENGTH);
        let line = Arc::new(Line { requests, waiting: Waiting::default(), takes_questions });
        self.lines.lock().insert((zone, topic), Arc::downgrade(&line));
        (line, queue)
    }

    pub async fn ask(&self, snapshot: &Snapshot, proxy: &Resource, query: AdminQuery) -> Result<Vec<u8>, ForwardError> {
        let zone = home_zone(proxy).ok_or(ForwardError::NoZone)?.clone();
        let (topic, request) = query.to_wire();
        let line = self.line(snapshot, &zone, topic)?;
        let request = AdminRequest {
            resource_type: proxy.key.kind.name.to_owned(),
            resource_name: name_in_zone(proxy, &subscription(snapshot, &zone).unwrap_or_default().config),
            resource_mesh: proxy.key.mesh.to_string(),
            ..request
        };
        line.exchange(&zone, request).await?.map_err(|reason| ForwardError::Failed { zone, reason })
    }

    pub async fn question(
        &self,
        snapshot: &Snapshot,
        zone: &Str,
        subject: &str,
        question: Bytes,
    ) -> Result<Vec<u8>, ForwardError> {
        let unanswered = |reason| ForwardError::Unanswered { zone: zone.clone(), reason };
        let line = self.line(snapshot, zone, Topic::Clusters)?;
        if !line.takes_questions {
            return Err(ForwardError::Kuma(zone.clone()));
        }
        if question.len() > MAX_QUESTION_BYTES {
            return Err(unanswered(format!("the question has {} bytes, too many to send", question.len())));
        }
        let request = AdminRequest { subject: subject.to_owned(), question, ..AdminRequest::default() };
        line.exchange(zone, request).await?.map_err(unanswered)
    }

    fn line(&self, snapshot: &Snapshot, zone: &Str, topic: Topic) -> Result<Arc<Line>, ForwardError> {
        let line = self.lines.lock().get(&(zone.clone(), topic)).and_then(|line| line.upgrade());
        line.ok_or_else(|| match subscription(snapshot, zone) {
            Some(it) => ForwardError::Elsewhere {
                zone: zone.clone(),
                instance: it.global_instance_id,
                address: it.global_instance_address,
            },
            None => ForwardError::Offline(zone.clone()),
        })
    }
}

fn subscription(snapshot: &Snapshot, zone: &str) -> Option<KdsSubscription> {
    snapshot.typed::<ZoneInsight>("", zone)?.subscriptions.last().filter(|it| it.is_open()).cloned()
}

impl Line {
    /// Hands each response to whoever waits for it.
    pub async fn listen(self: Arc<Self>, mut responses: impl Incoming<AdminResponse>) -> Result<Infallible, Status> {
        loop {
            let response = responses.next().await.ok_or_else(ended)??;
            if let (Some(asker), Some(answer)) = (self.waiting.lock().remove(&response.request_id), response.result) {
                let _ = asker.send(answer);
            }
        }
    }

    /// The inner error is the zone's own.
    async fn exchange(
        self: Arc<Self>,
        zone: &Str,
        request: AdminRequest,
    ) -> Result<Result<Vec<u8>, String>, ForwardError> {
        let request = AdminRequest { request_id: Uuid::new_v4().to_string(), ..request };
        match timeout(ANSWER_WITHIN, self.ask(request)).await {
            Ok(Some(Answer::Body(body))) => Ok(Ok(body.into())),
            Ok(Some(Answer::Error(reason))) => Ok(Err(reason)),
            Ok(None) => Err(ForwardError::Offline(zone.clone())),
            Err(_) => Err(ForwardError::Timeout(zone.clone())),
        }
    }

    async fn ask(self: Arc<Self>, request: AdminRequest) -> Option<Answer> {
        let (reply, answer) = oneshot::channel();
        {
            let mut waiting = self.waiting.lock();
            waiting.retain(|_, asker| !asker.is_closed());
            waiting.insert(request.request_id.clone(), reply);
        }
        self.requests.send(request).await.ok()?;
        // Only the stream keeps the line alive from here, so its end ends the wait.
        drop(self);
        answer.await.ok()
    }
}

/// A zone that keeps its resources in Kubernetes knows a proxy as `<name>.<namespace>`.
fn name_in_zone(proxy: &Resource, zone_config: &str) -> String {
    let config: serde_json::Value = serde_json::from_str(zone_config).unwrap_or_default();
    match proxy.labels.get(label::NAMESPACE) {
        Some(namespace) if config["store"]["type"] == "kubernetes" => format!("{}.{namespace}", proxy.display_name()),
        _ => proxy.display_name().to_string(),
    }
}
