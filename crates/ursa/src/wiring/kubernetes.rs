//! Kubernetes mode: the webhooks, the leader's extra work, and service accounts' tokens.

use std::sync::Arc;

use anyhow::{Context, Result};
use futures::FutureExt;
use ursa_control::{
    admission::{self, Admission},
    proxies::{Account, Role, TokenReview},
};
use ursa_k8s::{
    Client, ServiceAccount,
    admission::{Rules, Webhooks},
    install::keep_webhooks_trusting,
    object::Codec,
};
use ursa_model::{FieldError, Kind, Resource};
use ursa_store::Store;

use super::{Core, certificate, injector};
use crate::settings::{ProxyAuth, Settings, ZoneProxyAuth};

/// The parts of Kubernetes that delete and rewrite objects on others' behalf.
const HOUSEKEEPERS: [&str; 4] = [
    "system:serviceaccount:kube-system:generic-garbage-collector",
    "system:serviceaccount:kube-system:namespace-controller",
    "system:serviceaccount:kube-system:storage-version-migrator-controller",
    "system:kube-controller-manager",
];

pub(super) async fn connect(settings: &Settings) -> Result<Option<Client>> {
    if settings.is_kubernetes() { client().await.map(Some) } else { Ok(None) }
}

pub(super) async fn client() -> Result<Client> {
    ursa_k8s::connect().await.context("cannot find the Kubernetes API server: run in a pod, or set KUBECONFIG")
}

/// Returns once the API server has the CA, and goes on to put it back whenever it is removed.
pub(super) async fn have_webhooks_trusted(Core { settings, tasks, cluster, .. }: &Core) -> Result<()> {
    let (Some(client), Some(name)) = (cluster.clone(), settings.webhook_configuration.clone()) else { return Ok(()) };
    let (ca_pem, (settled, mut count)) = (certificate::authority(settings)?, tokio::sync::watch::channel(0));
    tasks.drop_on_stop(async move { keep_webhooks_trusting(client, &name, &ca_pem, settled).await });
    Ok(count.wait_for(|count| *count == 2).await.map(drop)?)
}

pub(super) fn codec(settings: &Settings) -> Codec {
    Codec::new(crate::registry(), settings.system_namespace.clone())
}

pub(super) fn start(core: &Core) -> Result<()> {
    let Core { settings, store, admission, tasks, cluster: Some(client), .. } = core else { return Ok(()) };
    let files = ["tls.crt", "tls.key"].map(|name| Some(settings.webhook_cert_dir.as_ref()?.join(name)));
    let identity = certificate::for_port(settings, &files[0], &files[1])?;
    let injection = injector::router(settings, store.clone(), Arc::new(client.clone()))?;
    let router = webhooks(core, Arc::new(client.clone())).router().merge(injection);
    tasks.serve("webhooks", "", settings.webhook_port, Some(&identity), router)?;

    if !settings.is_federated_zone() {
        let (store, admission) = (store.clone(), admission.clone());
        tasks.drop_on_stop(async move { store.lead(|store| admission.complete_meshes(store)).await });
    }
    Ok(())
}

pub(super) fn webhooks(
    Core { settings, store, admission, .. }: &Core,
    cluster: Arc<dyn ursa_k8s::admission::Cluster>,
) -> Webhooks {
    let named = settings.allowed_users.iter().chain([&settings.service_account_name]).cloned();
    Webhooks {
        store: store.clone(),
        codec: codec(settings),
        rules: Arc::new(Judge { admission: admission.clone(), store: store.clone() }),
        cluster,
        privileged: named.chain(HOUSEKEEPERS.map(Into::into)).collect(),
    }
}

pub(super) fn token_reviews(settings: &Settings, cluster: Option<&Client>) -> Vec<(Role, TokenReview)> {
    let Some(client) = cluster.cloned() else { return Vec::new() };
    let review: TokenReview = Arc::new(move |token| {
        let client = client.clone();
        let ask = async move {
            let account = ursa_k8s::review_token(&client, &token).await?;
            Ok(account.map(|ServiceAccount { namespace, name, pod }| Account { namespace, name, pod }))
        };
        ask.boxed()
    });
    let sidecars = settings.proxy_auth.is_none_or(|auth| auth == ProxyAuth::ServiceAccountToken);
    let zone_proxies = settings.zone_proxy_auth.is_none_or(|auth| auth == ZoneProxyAuth::ServiceAccountToken);
    let roles = [(Role::Dataplane, sidecars), (Role::Ingress, zone_proxies), (Role::Egress, zone_proxies)];
    roles.into_iter().filter(|(_, reviewed)| *reviewed).map(|(role, _)| (role, review.clone())).collect()
}

struct Judge {
    admission: Admission,
    store: Store,
}

impl Rules for Judge {
    fn read_only_reason(&self, kind: Kind) -> Option<String> {
        self.admission.read_only_reason(kind)
    }

    fn admit(&self, resource: Resource) -> Result<(Resource, Vec<FieldError>), Vec<FieldError>> {
        self.admission.judge(resource).map_err(faults)
    }

    fn admit_deletion(&self, stored: &Resource) -> Result<(), Vec<FieldError>> {
        self.admission.check_deletion(&self.store.snapshot(), stored).map_err(faults)
    }
}

fn faults(error: admission::Error) -> Vec<FieldError> {
    match error {
        admission::Error::Invalid(errors) => errors.into_iter().map(|(_, error)| error).collect(),
        other => vec![FieldError { field: String::new(), reason: other.to_string() }],
    }
}
