//! What a control plane puts in its cluster for itself, since a chart that made it would not render the same twice.

use std::{collections::BTreeMap, pin::pin};

use base64::{Engine, engine::general_purpose::STANDARD};
use futures::StreamExt;
use k8s_openapi::{
    ByteString,
    api::{
        admissionregistration::v1::{MutatingWebhookConfiguration, ValidatingWebhookConfiguration},
        core::v1::Secret,
    },
    apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition,
};
use kube::{
    Api, Client,
    api::{ApiResource, DynamicObject, ObjectMeta, Patch, PatchParams, PostParams},
    runtime::{
        WatchStreamExt,
        watcher::{self, Event},
    },
};
use serde_json::{Value, json};
use tokio::sync::watch;

const MANAGER: &str = "ursa-cp";
const RETRY_AFTER: std::time::Duration = std::time::Duration::from_secs(1);

pub type SecretData = BTreeMap<String, Vec<u8>>;

/// Makes a Secret hold what `settle` makes of its present content, and returns that. Replicas that race agree on one
/// result, and an API server that is away or refuses is waited for.
pub async fn settle_secret<E>(
    client: &Client,
    namespace: &str,
    name: &str,
    settle: impl Fn(SecretData) -> Result<SecretData, E>,
) -> Result<SecretData, E> {
    let (api, parameters) = (Api::<Secret>::namespaced(client.clone(), namespace), PostParams::default());
    loop {
        let error = match api.get_opt(name).await {
            Ok(stored) => {
                let entries = stored.iter().flat_map(|secret| secret.data.iter().flatten());
                let present: SecretData = entries.map(|(key, value)| (key.clone(), value.0.clone())).collect();
                let wanted = settle(present.clone())?;
                if wanted == present {
                    return Ok(wanted);
                }
                let data = Some(wanted.iter().map(|(key, value)| (key.clone(), ByteString(value.clone()))).collect());
                let metadata = ObjectMeta { name: Some(name.into()), ..Default::default() };
                let written = match stored {
                    Some(stored) => api.replace(name, &parameters, &Secret { data, ..stored }).await,
                    None => api.create(&parameters, &Secret { metadata, data, ..Default::default() }).await,
                };
                match written {
                    Ok(_) => return Ok(wanted),
                    Err(kube::Error::Api(status)) if status.code == 409 => continue,
                    Err(error) => error,
                }
            }
            Err(error) => error,
        };
        tracing::warn!(secret = name, namespace, %error, "waiting for Kubernetes");
        tokio::time::sleep(RETRY_AFTER).await;
    }
}

/// Keeps the two webhook configurations called `name` trusting a CA, for ever. `settled` counts those that do, or
/// that do not exist.
pub async fn keep_webhooks_trusting(client: Client, name: &str, ca_pem: &str, settled: watch::Sender<usize>) {
    let kinds = [
        ApiResource::erase::<MutatingWebhookConfiguration>(&()),
        ApiResource::erase::<ValidatingWebhookConfiguration>(&()),
    ];
    let keep = |kind| keep_trusting(Api::all_with(client.clone(), kind), name, ca_pem, &settled);
    futures::future::join_all(kinds.iter().map(keep)).await;
}

async fn keep_trusting(api: Api<DynamicObject>, name: &str, ca_pem: &str, settled: &watch::Sender<usize>) {
    let only = watcher::Config::default().fields(&format!("metadata.name={name}"));
    let (mut events, mut first) = (pin!(watcher::watcher(api.clone(), only).default_backoff()), true);
    while let Some(event) = events.next().await {
        match event {
            Ok(Event::Apply(found) | Event::InitApply(found)) => {
                let Some(patch) = trust(&found, ca_pem.as_bytes()) else { continue };
                // After a conflict or a deletion, the watch brings the news.
                while let Err(error) = api.patch(name, &PatchParams::default(), &Patch::Strategic(&patch)).await
                    && !matches!(&error, kube::Error::Api(status) if [404, 409].contains(&status.code))
                {
                    tracing::warn!(name, %error, "cannot give the webhooks their CA");
                    tokio::time::sleep(RETRY_AFTER).await;
                }
            }
            Ok(Event::InitDone) if std::mem::take(&mut first) => settled.send_modify(|count| *count += 1),
            Ok(_) => {}
            Err(error) => tracing::warn!(name, %error, "cannot watch the webhooks' configuration"),
        }
    }
}

/// A patch that adds the CA where it is missing. What was trusted stays, so that while replicas with two CAs run side by
/// side, both are reached and neither undoes the other.
fn trust(configuration: &DynamicObject, own: &[u8]) -> Option<Value> {
    let amend = |hook: &Value| {
        let mut trusted = STANDARD.decode(hook["clientConfig"]["caBundle"].as_str().unwrap_or_default()).ok()?;
        if own.is_empty() || trusted.windows(own.len()).any(|part| part == own) {
            return None;
        }
        trusted.extend(trusted.last().is_some_and(|last| *last != b'\n').then_some(b'\n'));
        trusted.extend(own);
        Some(json!({"name": hook["name"], "clientConfig": {"caBundle": STANDARD.encode(trusted)}}))
    };
    let hooks: Vec<Value> = configuration.data["webhooks"].as_array()?.iter().filter_map(amend).collect();
    let metadata = json!({"resourceVersion": configuration.metadata.resource_version});
    (!hooks.is_empty()).then(|| json!({"metadata": metadata, "webhooks": hooks}))
}

/// Creates or updates custom resource definitions, which Helm does only once.
pub async fn apply_definitions(client: &Client, definitions: &[Value]) -> kube::Result<()> {
    let kind = ApiResource::erase::<CustomResourceDefinition>(&());
    let (api, parameters) =
        (Api::<DynamicObject>::all_with(client.clone(), &kind), PatchParams::apply(MANAGER).force());
    for definition in definitions {
        let name = definition["metadata"]["name"].as_str().unwrap_or_default();
        api.patch(name, &parameters, &Patch::Apply(definition)).await?;
    }
    Ok(())
}
