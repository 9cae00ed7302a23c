use std::{io, sync::Arc, time::Duration};

use hyper_util::rt::TokioIo;
use rustls::{ClientConfig, pki_types::ServerName};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use tokio_util::either::Either;
use tonic::transport::{Channel, Endpoint, Error, Uri};

const CONNECT_WITHIN: Duration = Duration::from_secs(10);
/// Kuma's server drops a client that pings more often.
const PING_EVERY: Duration = Duration::from_secs(15);
const PONG_WITHIN: Duration = Duration::from_secs(15);

/// Opens a gRPC channel, which dials again by itself if its connection is lost. An IPv6 `host` has brackets.
pub async fn dial(host: &str, port: u16, tls: Option<Arc<ClientConfig>>) -> Result<Channel, Error> {
    // TLS is the connector's business, so tonic is told `http`, and only the requests say `https`.
    let mut endpoint = Endpoint::from_shared(format!("http://{host}:{port}"))?;
    if tls.is_some() {
        endpoint = endpoint.origin(Endpoint::from_shared(format!("https://{host}:{port}"))?.uri().clone());
    }
    let host = host.trim_matches(['[', ']']).to_owned();
    let connector = tower::service_fn(move |_: Uri| {
        let (host, tls) = (host.clone(), tls.clone());
        async move {
            let tcp = TcpStream::connect((host.as_str(), port)).await?;
            tcp.set_nodelay(true)?;
            let Some(tls) = tls else { return Ok(TokioIo::new(Either::Left(tcp))) };
            let name = ServerName::try_from(host).map_err(io::Error::other)?;
            io::Result::Ok(TokioIo::new(Either::Right(TlsConnector::from(tls).connect(name, tcp).await?)))
        }
    });
    endpoint
        .connect_timeout(CONNECT_WITHIN)
        .http2_keep_alive_interval(PING_EVERY)
        .keep_alive_timeout(PONG_WITHIN)
        .keep_alive_while_idle(true)
        .connect_with_connector(connector)
        .await
}
