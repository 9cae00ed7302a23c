use std::{fmt, str::FromStr};

use async_trait::async_trait;
use tonic::{Status, body::Body, codegen::http};
use tower::{ServiceExt, util::BoxCloneSyncService};

use super::{Settings, session::root_cause};

const DEFAULT_PORT: u16 = 5685;

/// One connection, which carries any number of gRPC calls.
pub type Channel = BoxCloneSyncService<http::Request<Body>, http::Response<Body>, Status>;

/// A way to reach global.
#[async_trait]
pub trait Dial: Send + Sync {
    /// Fails with a sentence that says why.
    async fn dial(&self) -> Result<Channel, String>;
}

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

#[async_trait]
impl Dial for Settings {
    async fn dial(&self) -> Result<Channel, String> {
        let Address { tls, host, port } = &self.global;
        let dialled = ursa_net::dial(host, *port, tls.then(|| self.tls.clone())).await;
        let channel = dialled.map_err(|error| root_cause(&error))?;
        Ok(Channel::new(channel.map_err(|error| Status::from_error(error.into()))))
    }
}
