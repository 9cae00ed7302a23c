//! Passes Envoy admin requests down a zone's streams.

use std::{collections::HashMap, convert::Infallible, sync::Arc, time::Duration};

use futures::StreamExt;
use parking_lot::Mutex;
use tokio::{
    sync::{mpsc, oneshot},
    time::timeout,
};
use tonic::Status;
use ursa_model::{Resource, Str, ZoneInsight, label};
use ursa_store::Snapshot;
use uuid::Uuid;

use crate::{
    AdminQuery,
    admin::Topic,
    export::home_zone,
    stream::{Incoming, ended},
    wire::{AdminRequest, AdminResponse, admin_response::Result as Answer},
};

const ANSWER_WITHIN: Duration = Duration::from_secs(20);
const QUEUE_LENGTH: usize = 64;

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
}

impl Forwarder {
    pub fn open(&self, zone: Str, topic: Topic) -> (Arc<Line>, mpsc::Receiver<AdminRequest>) {
        let (requests, queue) = mpsc::channel(QUEUE_LENGTH);
        let line = Arc::new(Line { requests, waiting: Waiting::default() });
        self.lines.lock().insert((zone, topic), Arc::downgrade(&line));
        (line, queue)
    }

    pub async fn ask(&self, snapshot: &Snapshot, proxy: &Resource, query: AdminQuery) -> Result<Vec<u8>, ForwardError> {
        let zone = home_zone(proxy).ok_or(ForwardError::NoZone)?.clone();
        let insight = snapshot.typed::<ZoneInsight>("", &zone);
        let subscription = insight.as_ref().and_then(|insight| insight.subscriptions.last()).filter(|it| it.is_open());
        let (topic, request) = query.to_wire();
        let request = AdminRequest {
            request_id: Uuid::new_v4().to_string(),
            resource_type: proxy.key.kind.name.to_owned(),
            resource_name: name_in_zone(proxy, subscription.map_or("", |it| &it.config)),
            resource_mesh: proxy.key.mesh.to_string(),
            ..request
        };
        let line = self.lines.lock().get(&(zone.clone(), topic)).and_then(|line| line.upgrade());
        let Some(line) = line else {
            return Err(match subscription {
                Some(it) => ForwardError::Elsewhere {
                    zone,
                    instance: it.global_instance_id.clone(),
                    address: it.global_instance_address.clone(),
                },
                None => ForwardError::Offline(zone),
            });
        };
        match timeout(ANSWER_WITHIN, line.ask(request)).await {
            Ok(Some(Answer::Body(body))) => Ok(body.into()),
            Ok(Some(Answer::Error(reason))) => Err(ForwardError::Failed { zone, reason }),
            Ok(None) => Err(ForwardError::Offline(zone)),
            Err(_) => Err(ForwardError::Timeout(zone)),
        }
    }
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
