//! The webhooks that inject pods and check ContainerPatches.

use std::sync::Arc;

use axum::{Router, routing::post};
use json_patch::{Patch, PatchOperation};
use k8s_openapi::api::core::v1::{Namespace, Pod};
use kube::{
    Api, Client,
    api::{ApiResource, DynamicObject, GroupVersionKind, ObjectMeta},
    core::admission::AdmissionRequest,
};
use serde_json::{Value, json};
use ursa_model::Str;
use ursa_store::Store;

use super::{
    Config, Decision, Injected,
    patch::{self, ContainerPatch},
};
use crate::{
    admission::{Refusal, Verdict, mesh_arrives, webhook},
    annotations::{Annotations, ZONE_PROXY_TYPE},
    object::{GROUP, VERSION},
};

/// Reads what a pod refers to. Nothing is cached, so a label or patch that was just written counts.
#[async_trait::async_trait]
pub trait Lookup: Send + Sync + 'static {
    async fn namespace(&self, name: &str) -> Result<ObjectMeta, String>;

    /// A ContainerPatch's spec.
    async fn patch(&self, namespace: &str, name: &str) -> Result<Option<Value>, String>;
}

pub struct Injector {
    pub config: Config,
    pub system_namespace: Str,
    pub store: Store,
    pub lookup: Arc<dyn Lookup>,
}

impl Injector {
    pub fn router(self) -> Router {
        let injecting = Arc::new(self);
        let checking = injecting.clone();
        let inject = async move |body| webhook(body, async |request| verdict(injecting.inject(request).await)).await;
        let check = async move |body| webhook(body, async |request| verdict(checking.check(request))).await;
        Router::new().route("/inject-sidecar", post(inject)).route("/validate-container-patch", post(check))
    }

    async fn inject(&self, request: &AdmissionRequest<Pod>) -> Result<Verdict, String> {
        let Some(pod) = &request.object else { return Ok(Verdict::default()) };
        let namespace = self.lookup.namespace(request.namespace.as_deref().unwrap_or("default")).await?;
        let (mesh, names) = match self.config.decide(pod, &namespace).map_err(|error| error.to_string())? {
            Decision::Inject { mesh, patches } => (mesh, patches),
            Decision::Leave { warning } => {
                return Ok(Verdict { warnings: Vec::from_iter(warning), ..Verdict::default() });
            }
        };
        // A mesh's own ingress and egress are installed with the zone, and wait for their mesh.
        let may_wait = Annotations::labels_of(&pod.metadata).text(ZONE_PROXY_TYPE).is_some();
        if !may_wait && !mesh_arrives(&self.store, mesh).await {
            return Err(format!("there is no mesh {mesh:?}; create it, or name another in the label kuma.io/mesh"));
        }
        let mut patches = Vec::new();
        for name in names {
            let spec = self.lookup.patch(&self.system_namespace, name).await?;
            let spec = spec.ok_or_else(|| format!("there is no ContainerPatch {name} in {}", self.system_namespace))?;
            patches.push(ContainerPatch::read(name, &spec).map_err(|why| format!("the ContainerPatch {name}: {why}"))?);
        }
        let Injected { pod: injected, warnings } =
            self.config.inject(pod, mesh, &patches).map_err(|error| error.to_string())?;
        Ok(Verdict { patch: changes(pod, &injected), warnings, refusal: None })
    }

    fn check(&self, request: &AdmissionRequest<DynamicObject>) -> Result<Verdict, String> {
        if request.namespace.as_deref() != Some(&self.system_namespace) {
            let system = &self.system_namespace;
            return Err(format!("a ContainerPatch can only be in the namespace {system}, where any pod can name it"));
        }
        request.object.iter().try_for_each(|it| ContainerPatch::read(&request.name, &it.data["spec"]).map(drop))?;
        Ok(Verdict::default())
    }
}

fn verdict(outcome: Result<Verdict, String>) -> Verdict {
    outcome.unwrap_or_else(|reason| Verdict { refusal: Some(Refusal::Forbidden(reason)), ..Verdict::default() })
}

/// New containers are inserted whole. A plain diff would rewrite each container into its neighbour, and leave behind
/// the fields of a newer Kubernetes than [`Pod`] knows.
pub(super) fn changes(before: &Pod, after: &Pod) -> Patch {
    let (mut before, after, mut operations) = (json!(before), json!(after), Vec::<PatchOperation>::new());
    for list in ["/spec/initContainers", "/spec/containers"] {
        let (Some(Value::Array(old)), Some(Value::Array(new))) = (before.pointer_mut(list), after.pointer(list)) else {
            continue;
        };
        for (at, container) in new.iter().enumerate() {
            if old.get(at).is_none_or(|there| there["name"] != container["name"]) {
                old.insert(at, container.clone());
                let insertion = json!({"op": "add", "path": format!("{list}/{at}"), "value": container});
                operations.extend(serde_json::from_value(insertion));
            }
        }
    }
    operations.extend(json_patch::diff(&before, &after).0);
    Patch(operations)
}

#[async_trait::async_trait]
impl Lookup for Client {
    async fn namespace(&self, name: &str) -> Result<ObjectMeta, String> {
        let found = Api::<Namespace>::all(self.clone()).get_metadata(name).await;
        found.map(|namespace| namespace.metadata).map_err(|error| format!("cannot read the namespace {name}: {error}"))
    }

    async fn patch(&self, namespace: &str, name: &str) -> Result<Option<Value>, String> {
        // The name comes from a pod, and goes into a URL.
        if !ursa_model::syntax::is_subdomain(name) {
            return Ok(None);
        }
        let kind =
            ApiResource::from_gvk_with_plural(&GroupVersionKind::gvk(GROUP, VERSION, patch::KIND), patch::PLURAL);
        let found = Api::<DynamicObject>::namespaced_with(self.clone(), namespace, &kind).get_opt(name).await;
        let found = found.map_err(|error| format!("cannot read the ContainerPatch {name}: {error}"))?;
        Ok(found.map(|object| object.data["spec"].clone()))
    }
}
