//! Kubernetes mode: resources as custom resources, the webhooks that guard them, and pods as proxies.

pub mod admission;
pub mod annotations;
pub mod convert;
pub mod crd;
pub mod inject;
pub mod install;
pub mod object;
pub mod reconcile;
mod role;
mod service_account;
pub mod store;
mod watch;

pub use kube::Client;
pub use service_account::{ServiceAccount, review_token};

/// A client for the cluster that this process runs in, or else for the one in `KUBECONFIG`.
pub async fn connect() -> Result<Client, kube::Error> {
    Client::try_default().await
}
