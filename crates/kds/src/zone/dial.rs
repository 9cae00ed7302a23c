use std::{fmt, str::FromStr, sync::Arc};

use rustls::ClientConfig;
use tonic::transport::Channel;

const DEFAULT_PORT: u16 = 5685;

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
        ursa_net::dial(&self.host, self.port, self.tls.then(|| tls.clone())).await
    }
}
