//! Carries gRPC calls as TCP would: in order within a stream, and in any order between streams. When one end of a
//! connection is gone, the other may not learn of it for a long time, and still gets what was on its way.

use std::{future::pending, sync::Arc, time::Duration};

use axum::Router;
use futures::{StreamExt, future::select_all};
use http::{Request, Response};
use http_body::Body as HttpBody;
use http_body_util::{BodyExt, StreamBody};
use parking_lot::Mutex;
use prost::bytes::Bytes;
use tokio::{
    sync::{mpsc, watch},
    time::{sleep, timeout},
};
use tokio_stream::wrappers::ReceiverStream;
use tokio_util::sync::CancellationToken;
use tonic::{Status, body::Body};
use tower::{ServiceExt, service_fn};
use ursa_kds::zone::Channel;

use crate::world::World;

const CONNECT_WITHIN: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Condition {
    Clear,
    Slow,
    /// Now and then, what crosses it fails.
    Lossy,
    /// Nothing crosses, and nobody is told.
    Cut,
}

/// One process's way to the others, or to its database.
pub struct Link {
    pub name: String,
    pub condition: watch::Sender<Condition>,
    /// The ends of the connections that were made over it.
    ends: Mutex<Vec<CancellationToken>>,
}

impl Link {
    pub fn new(name: String) -> Arc<Self> {
        Arc::new(Self { name, condition: watch::Sender::new(Condition::Clear), ends: Mutex::default() })
    }

    /// Returns whether it got across.
    pub async fn cross(&self, world: &World) -> bool {
        self.until(|now| now != Condition::Cut).await;
        let condition = *self.condition.borrow();
        world.pause(if condition == Condition::Slow { 1..900 } else { 1..8 }).await;
        condition != Condition::Lossy || world.chance(90)
    }

    /// Breaks its connections at this end.
    pub fn reset(&self) {
        self.ends.lock().drain(..).for_each(|end| end.cancel());
    }

    async fn until(&self, wanted: impl Fn(Condition) -> bool) {
        if !wanted(*self.condition.borrow()) {
            _ = self.condition.subscribe().wait_for(|now| wanted(*now)).await;
        }
    }

    async fn cut_for(&self, patience: Duration) {
        loop {
            self.until(|now| now == Condition::Cut).await;
            if timeout(patience, self.until(|now| now != Condition::Cut)).await.is_err() {
                return;
            }
        }
    }
}

/// Where a connection starts or ends.
#[derive(Clone)]
pub struct End {
    pub link: Arc<Link>,
    /// Cancelled when the process dies; in a connection, also when this end has given it up.
    pub gone: CancellationToken,
}

struct Connection {
    world: Arc<World>,
    client: End,
    server: End,
}

pub async fn connect(world: &Arc<World>, client: &End, server: &End, router: Router) -> Result<Channel, String> {
    let [client, server] =
        [client, server].map(|End { link, gone }| End { link: link.clone(), gone: gone.child_token() });
    let connection = Arc::new(Connection { world: world.clone(), client, server });
    let Connection { client, server, .. } = &*connection;
    timeout(CONNECT_WITHIN, connection.travel()).await.map_err(|_| "timed out")?;
    if client.gone.is_cancelled() || server.gone.is_cancelled() {
        return Err("refused".into());
    }
    world.note(&client.link.name, format_args!("connects to {}", server.link.name));
    [client, server].iter().for_each(|end| end.link.ends.lock().push(end.gone.clone()));
    tokio::spawn(connection.clone().watch());
    let hang_up = Arc::new(client.gone.clone().drop_guard());
    Ok(Channel::new(service_fn(move |request| {
        let _held_by_every_clone = &hang_up;
        connection.clone().call(router.clone(), request)
    })))
}

fn reset() -> Status {
    Status::unavailable("connection reset")
}

impl Connection {
    async fn travel(&self) {
        for End { link, gone } in [&self.client, &self.server] {
            if !link.cross(&self.world).await {
                gone.cancel();
            }
        }
    }

    /// Stands for keep-alive pings.
    async fn watch(self: Arc<Self>) {
        let (world, ends) = (&self.world, [&self.client, &self.server]);
        let given_up = ends.map(|end| {
            Box::pin(async {
                end.gone.run_until_cancelled(end.link.cut_for(world.millis(2000..30_000))).await;
                end.gone.cancel();
            })
        });
        select_all(given_up).await;
        sleep(world.millis(if world.chance(70) { 1..20 } else { 1..30_000 })).await;
        ends.iter().for_each(|end| end.gone.cancel());
    }

    async fn call(self: Arc<Self>, router: Router, request: Request<Body>) -> Result<Response<Body>, Status> {
        let (client, server, this) = (self.client.gone.clone(), self.server.gone.clone(), self.clone());
        let request = request.map(|body| self.clone().carry(body, client.clone(), server.clone()));
        let exchange = tokio::spawn(async move {
            let (client, server) = (&this.client.gone, &this.server.gone);
            this.travel().await;
            let Ok(response) = server.run_until_cancelled(router.oneshot(request)).await?;
            let response = response.map(|body| this.clone().carry(body, server.clone(), client.clone()));
            this.travel().await;
            Some(response)
        });
        let answered = async {
            match exchange.await {
                Ok(Some(response)) => response,
                _ => pending().await,
            }
        };
        client.run_until_cancelled(answered).await.ok_or_else(reset)
    }

    fn carry<B>(self: Arc<Self>, body: B, from: CancellationToken, to: CancellationToken) -> Body
    where
        B: HttpBody<Data = Bytes, Error: Send> + Send + Unpin + 'static,
    {
        let (arrive, arrivals) = mpsc::channel(1);
        tokio::spawn(async move {
            let (taken, mut under_way) = mpsc::channel(1);
            // The sender's body is dropped when its end learns that nobody listens, and no sooner.
            let send = async {
                let mut body = body;
                let take = async {
                    while let Some(frame) = body.frame().await {
                        _ = taken.send(Some(frame.map_err(|_| reset()))).await;
                    }
                    _ = taken.send(None).await;
                };
                let unwanted = async {
                    arrive.closed().await;
                    self.travel().await;
                    if to.is_cancelled() {
                        pending().await
                    }
                };
                tokio::select! { biased; () = from.cancelled() => {}, () = take => {}, () = unwanted => {} }
            };
            let deliver = async {
                while let Some(Some(frame)) = under_way.recv().await {
                    self.travel().await;
                    _ = arrive.send(Some(frame)).await;
                }
                self.travel().await;
                _ = arrive.send(None).await;
            };
            let receive = async {
                if to.run_until_cancelled(deliver).await.is_none() {
                    _ = arrive.send(Some(Err(reset()))).await;
                }
            };
            tokio::join!(send, receive);
        });
        Body::new(StreamBody::new(
            tokio_stream::StreamExt::map_while(ReceiverStream::new(arrivals), |frame| frame).fuse(),
        ))
    }
}
