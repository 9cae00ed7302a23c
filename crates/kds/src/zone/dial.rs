use std::{fmt, io, str::FromStr, sync::Arc, time::Duration};

use hyper_util::rt::TokioIo;
use rustls::{ClientConfig, pki_types::ServerName};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use tokio_util::either::Either;
use tonic::transport::{Channel, Endpoint, Uri};

const DEFAULT_PORT: u16 = 5685;
const CONNECT_WITHIN: Duration = Duration::from_secs(10);
/// Kuma's server drops a client that pings more often.
const PING_EVERY: Duration = Duration::from_secs(15);
const PONG_WITHIN: Duration = Duration::from_secs(15);

/// Where global listens: `grpcs://host:port`, or `grpc://` for no TLS.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Address {
    tls: bool,
    /// An IPv6 address keeps its brackets.
    host: String,
    port: u16,
}

#[derive(Debug, PartialEq, thiserror::Error)]
#[error("{0:?} is not an address such as grpcs://global.example.com:5685 (or grpc:// for no TLS)")]
pub struct AddressError(String);

impl FromStr for Address {
    type Err = AddressError;

    fn from_str(text: &str) -> Result<Self, AddressError> {
        let parse = || {
            let url = url::Url::parse(text).ok().filter(|url| matches!(url.scheme(), "grpc" | "grpcs"))?;
            let host = url.host_str().filter(|host| !host.is_empty())?.to_owned();
            Some(Self { tls: url.scheme() == "grpcs", host, port: url.port().unwrap_or(DEFAULT_PORT) })
        };
        parse().ok_or_else(|| AddressError(text.to_owned()))
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}://{}:{}", if self.tls { "grpcs" } else { "grpc" }, self.host, self.port)
    }
}

impl Address {
    pub(super) async fn dial(&self, tls: &Arc<ClientConfig>) -> Result<Channel, tonic::transport::Error> {
        let Self { host, port, .. } = self;
        // TLS is the connector's business, so tonic is told `http`, and only the requests say `https`.
        let mut endpoint = Endpoint::from_shared(format!("http://{host}:{port}"))?;
        if self.tls {
            endpoint = endpoint.origin(Endpoint::from_shared(format!("https://{host}:{port}"))?.uri().clone());
        }
        let (host, port, tls) = (host.trim_matches(['[', ']']).to_owned(), *port, self.tls.then(|| tls.clone()));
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
}
