use std::{net::SocketAddr, pin::pin, sync::Arc, time::Duration};

use axum::{BoxError, Router, extract::ConnectInfo};
use futures::TryFutureExt;
use hyper::{body::Incoming, service::service_fn};
use hyper_util::{
    rt::{TokioExecutor, TokioIo, TokioTimer},
    server::conn::auto::Builder,
};
use rustls::ServerConfig;
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::{TcpListener, TcpStream},
    sync::Notify,
    task::JoinSet,
    time::{sleep, timeout},
};
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;
use tower::ServiceExt;

const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(15);
const HEADER_TIMEOUT: Duration = Duration::from_secs(60);
/// Long enough for a gRPC client that connects ahead of its first call.
const FIRST_REQUEST_TIMEOUT: Duration = Duration::from_secs(300);
/// These pings are all that an idle control plane does.
const KEEPALIVE_INTERVAL: Duration = Duration::from_secs(30);
const KEEPALIVE_TIMEOUT: Duration = Duration::from_secs(20);
/// How much of a stream is rendered ahead of its client.
const SEND_BUFFER_BYTES: usize = 64 << 10;
const ACCEPT_BACKOFF: Duration = Duration::from_millis(100);
const STOP_GRACE: Duration = Duration::from_secs(3);

/// Serves HTTP/1 and HTTP/2 until `stop` is cancelled, then gives requests in progress a few seconds to finish.
/// Handlers of endless streams should watch the same token. Each request carries `ConnectInfo<SocketAddr>`, in which
/// an IPv4 peer has an IPv4 address.
pub async fn serve(listener: TcpListener, tls: Option<Arc<ServerConfig>>, router: Router, stop: CancellationToken) {
    let mut connections = JoinSet::new();
    loop {
        tokio::select! {
            () = stop.cancelled() => break,
            Some(_) = connections.join_next() => {}
            accepted = listener.accept() => match accepted {
                Ok((stream, peer)) => {
                    let peer = SocketAddr::new(peer.ip().to_canonical(), peer.port());
                    let connection = Connection { peer, router: router.clone(), stop: stop.child_token() };
                    let tls = tls.clone();
                    connections.spawn(async move {
                        if let Err(error) = connection.run(stream, tls).await {
                            tracing::debug!(%peer, %error, "connection ended");
                        }
                    });
                }
                Err(error) => {
                    tracing::warn!(%error, "cannot accept a connection");
                    sleep(ACCEPT_BACKOFF).await;
                }
            },
        }
    }
    drop(listener);
    _ = timeout(STOP_GRACE, async { while connections.join_next().await.is_some() {} }).await;
}

/// In each request's extensions.
#[derive(Clone)]
pub struct Line(CancellationToken);

impl Line {
    /// Closes the connection once its requests have ended, so that the client dials anew and may reach another replica.
    pub fn hang_up(&self) {
        self.0.cancel();
    }
}

struct Connection {
    peer: SocketAddr,
    router: Router,
    stop: CancellationToken,
}

impl Connection {
    async fn run(self, stream: TcpStream, tls: Option<Arc<ServerConfig>>) -> Result<(), BoxError> {
        stream.set_nodelay(true)?;
        // Boxed, so that a connection's task holds only the state of the phase that it is in.
        let Some(tls) = tls else { return Box::pin(self.speak_http(stream)).await };
        let handshake = Box::pin(timeout(HANDSHAKE_TIMEOUT, TlsAcceptor::from(tls).accept(stream).map_ok(Box::new)));
        let Some(stream) = self.stop.run_until_cancelled(handshake).await else { return Ok(()) };
        Box::pin(self.speak_http(stream??)).await
    }

    async fn speak_http(self, io: impl AsyncRead + AsyncWrite + Unpin + Send + 'static) -> Result<(), BoxError> {
        let mut builder = Builder::new(TokioExecutor::new());
        builder.http1().timer(TokioTimer::new()).header_read_timeout(HEADER_TIMEOUT);
        builder
            .http2()
            .timer(TokioTimer::new())
            .max_send_buf_size(SEND_BUFFER_BYTES)
            .keep_alive_interval(KEEPALIVE_INTERVAL)
            .keep_alive_timeout(KEEPALIVE_TIMEOUT);
        let used = Notify::new();
        let service = service_fn(|mut request: http::Request<Incoming>| {
            used.notify_one();
            request.extensions_mut().insert(ConnectInfo(self.peer));
            request.extensions_mut().insert(Line(self.stop.clone()));
            self.router.clone().oneshot(request)
        });
        let mut connection = pin!(builder.serve_connection(TokioIo::new(io), service));
        tokio::select! {
            result = &mut connection => return result,
            Err(silent) = timeout(FIRST_REQUEST_TIMEOUT, used.notified()) => return Err(silent.into()),
            () = self.stop.cancelled() => connection.as_mut().graceful_shutdown(),
        }
        connection.await
    }
}
