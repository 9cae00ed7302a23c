//! The REST API. It is generic over kind descriptors, reads the store's snapshot, and does all else through [`ports`].

mod apply;
mod audit;
mod auth;
mod call;
mod catalogue;
mod change;
mod discovery;
mod events;
mod fleet;
mod history;
mod insights;
mod inspect;
mod list;
mod methods;
mod openapi;
mod overview;
pub mod ports;
mod preview;
mod problem;
mod prune;
mod read;
mod roles;
mod rollback;
mod rollouts;
mod rotation;
mod routes;
mod search;
mod status;
#[cfg(test)]
mod tests;
mod tokens;
mod watch;
mod write;

use std::sync::Arc;

pub use audit::AUDIT_TARGET;
pub use auth::{ADMIN_GROUP, Anonymous, User};
use axum::{Router, extract::Request};
pub use openapi::{document as openapi, schema};
pub use problem::Problem;
pub use roles::Roles;
use tokio_util::sync::CancellationToken;
use ursa_model::{Str, read::Decoder};
use ursa_store::Store;

/// The header that carries the store's revision after a write.
pub const REVISION_HEADER: &str = "ursa-revision";

pub struct Settings {
    pub read_only: bool,
    pub anonymous: Anonymous,
    pub loopback_is_admin: bool,
    /// Gives the roles in force. Without any, a user may change all but secrets.
    pub roles: Option<Box<dyn Fn() -> Arc<Roles> + Send + Sync>>,
    /// `None` on global.
    pub zone: Option<Str>,
    pub hostname: String,
    /// The path of the web UI. Empty if it is not served.
    pub gui: &'static str,
    /// The control plane's settings, without secrets, as `GET /config` shows them.
    pub shown: serde_json::Value,
}

/// All that the routes need.
pub struct Api {
    pub store: Store,
    pub decoder: Decoder,
    pub settings: Settings,
    /// Ends the answers that would otherwise go on.
    pub stopping: CancellationToken,
    pub admission: Box<dyn ports::Admission>,
    pub tokens: Box<dyn ports::Tokens>,
    pub authorities: Box<dyn ports::Authorities>,
    pub proxies: Box<dyn ports::Proxies>,
    pub matching: Box<dyn ports::Matching>,
    pub revisions: Box<dyn ports::Revisions>,
    pub previews: Box<dyn ports::Previews>,
    /// Only a federated zone has one.
    pub federation: Option<Box<dyn ports::Federation>>,
}

/// `scheme` is that of the listener, for links to further pages. The server must supply `ConnectInfo<SocketAddr>`.
pub fn router(api: Arc<Api>, scheme: &'static str) -> Router {
    let methods = Arc::new(methods::Methods::default());
    Router::new().fallback(async move |request: Request| {
        let (method, uri) = (request.method().clone(), request.uri().clone());
        let response = routes::serve(api.clone(), scheme, request).await;
        methods.amend(api.store.registry(), &method, uri.path(), response)
    })
}
