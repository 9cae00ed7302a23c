use std::sync::Arc;

use async_trait::async_trait;
use futures::{future::BoxFuture, stream::BoxStream};
use tokio::sync::watch;
use tonic::Status;
use ursa_envoy::{
    Holding, ProxyConfig, ResourceSet, ResourceType,
    pb::envoy::{
        config::core::v3::Node,
        service::health::v3::{EndpointHealthResponse, HealthCheckSpecifier},
    },
};

/// Where configuration comes from.
#[async_trait]
pub trait Source: Send + Sync + 'static {
    /// Admits a stream or a poll. `token` is empty if none was given, and has no `Bearer` prefix.
    async fn connect(&self, token: &str, node: Node) -> Result<Box<dyn Session>, Status>;
}

/// An admitted stream. It is dropped when the stream ends.
#[async_trait]
pub trait Session: Send + Sync {
    /// Nothing is answered while this is `None`.
    fn config(&self) -> watch::Receiver<Option<Arc<ProxyConfig>>>;

    /// Resolves once [`Self::config`] is no older than any that another replica has sent before this call.
    fn caught_up(&self) -> BoxFuture<'static, ()> {
        Box::pin(async {})
    }

    fn record(&self, of: ResourceType, event: Event<'_>);

    /// Whether the client has come with no configuration at all.
    async fn introduced(&self, _is_empty: bool) {}

    /// What the client has accepted. It replaces what was said of these types before.
    fn holds(&self, _holdings: Vec<Holding>) {}

    /// The client has accepted all that it subscribes to of these secrets.
    fn holds_secrets(&self, _secrets: &ResourceSet) {}

    /// What the proxy is to check: now, and again whenever that changes.
    fn health_checks(&self) -> BoxStream<'static, HealthCheckSpecifier>;

    async fn report_health(&self, report: EndpointHealthResponse);

    /// Resolves when the proxy may no longer be served, with the reason to give it.
    async fn ended(&self) -> Status;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Event<'a> {
    Sent,
    Accepted,
    /// With the proxy's own message.
    Rejected(&'a str),
}
