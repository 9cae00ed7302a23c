//! The webhooks through which `kubectl` writes: one adds labels and an owner, and one checks.

mod review;

use std::{sync::Arc, time::Duration};

use axum::{Router, routing::post};
use kube::{
    ResourceExt,
    api::DynamicObject,
    core::admission::{AdmissionRequest, Operation},
};
pub use review::{Refusal, Verdict, webhook};
use serde_json::json;
use ursa_model::{Dataplane, FieldError, Key, Kind, Labels, Mesh, Resource, Scope, Str, label};
use ursa_store::Store;

use crate::{
    object::{Codec, Form, GROUP, is_system_only},
    role,
};

/// A Mesh that was applied a moment ago may not have reached this replica yet.
const MESH_ARRIVES_WITHIN: Duration = Duration::from_secs(2);

/// The rules that hold however a resource is written.
pub trait Rules: Send + Sync + 'static {
    fn read_only_reason(&self, kind: Kind) -> Option<String>;

    /// The resource as it is to be stored, with warnings.
    fn admit(&self, resource: Resource) -> Result<(Resource, Vec<FieldError>), Vec<FieldError>>;

    fn admit_deletion(&self, stored: &Resource) -> Result<(), Vec<FieldError>>;
}

/// Tells what Kubernetes knows of an object that is not ours.
#[async_trait::async_trait]
pub trait Cluster: Send + Sync + 'static {
    /// The mesh that a namespace's label names.
    async fn mesh_of(&self, namespace: &str) -> Option<Str>;

    async fn mesh_uid(&self, mesh: &str) -> Option<String>;
}

pub struct Webhooks {
    pub store: Store,
    pub codec: Codec,
    pub rules: Arc<dyn Rules>,
    pub cluster: Arc<dyn Cluster>,
    /// Users who may write anything: the control plane, and the parts of Kubernetes that clean up.
    pub privileged: Vec<Str>,
}

type Request = AdmissionRequest<DynamicObject>;

impl Webhooks {
    pub fn router(self) -> Router {
        let completing = Arc::new(self);
        let checking = completing.clone();
        let complete = post(async move |body| webhook(body, async |request| completing.complete(request).await).await);
        let check = post(async move |body| webhook(body, async |request| checking.check(request).await).await);
        Router::new()
            .route("/default-kuma-io-v1alpha1-mesh", complete)
            .route("/validate-kuma-io-v1alpha1", check.clone())
            .route("/validate-v1-secret", check)
    }

    /// Adds what the control plane computes. Whatever is wrong is left for [`Self::check`] to say.
    pub async fn complete(&self, request: &Request) -> Verdict {
        let (Some(kind), Some(original)) = (self.kind(request), &request.object) else { return Verdict::default() };
        let mut object = in_namespace(original, request);
        if kind.scope == Scope::Mesh && !object.labels().contains_key(label::MESH) && object.data["mesh"].is_null() {
            let inherited = self.cluster.mesh_of(&object.namespace().unwrap_or_default()).await;
            object.labels_mut().extend(inherited.map(|mesh| (label::MESH.to_owned(), mesh.to_string())));
        }
        if let Ok((resource, _)) = self.admit(kind, &object).await {
            let own =
                object.labels().get(label::DISPLAY_NAME).map(|name| (label::DISPLAY_NAME.to_owned(), name.clone()));
            let short = resource
                .labels
                .iter()
                .filter(|(name, _)| !object.annotations().contains_key(name.as_str()) && *name != label::DISPLAY_NAME);
            *object.labels_mut() =
                short.map(|(name, value)| (name.to_string(), value.to_string())).chain(own).collect();
            if object.owner_references().is_empty()
                && kind.scope == Scope::Mesh
                && request.operation == Operation::Create
                && let Some(uid) = self.cluster.mesh_uid(&resource.key.mesh).await
            {
                let owner = json!({"apiVersion": format!("{GROUP}/v1alpha1"), "kind": "Mesh", "name": resource.key.mesh, "uid": uid});
                object.owner_references_mut().extend(serde_json::from_value(owner));
            }
        }
        object.metadata.namespace.clone_from(&original.metadata.namespace);
        Verdict::changing(original, &object)
    }

    pub async fn check(&self, request: &Request) -> Verdict {
        let Some(kind) = self.kind(request) else { return Verdict::default() };
        let outcome = match (&request.object, &request.old_object) {
            (_, Some(old)) if request.operation == Operation::Delete => {
                self.admit_deletion(kind, &in_namespace(old, request))
            }
            // Taking a finalizer off must always work.
            (Some(object), _) if object.metadata.deletion_timestamp.is_some() => Ok(Vec::new()),
            (Some(object), old) => {
                let object = in_namespace(object, request);
                let mesh = |object: &DynamicObject| self.codec.key(kind, object).map(|key| key.mesh);
                match old.as_ref().map(|old| in_namespace(old, request)) {
                    Some(old) if mesh(&old) != mesh(&object) => {
                        Err(Refusal::invalid("metadata.labels", "cannot move it to another mesh; delete it first"))
                    }
                    _ => self.admit(kind, &object).await.map(|(_, warnings)| warnings),
                }
            }
            (None, _) => Ok(Vec::new()),
        };
        match outcome {
            Ok(warnings) => {
                Verdict { warnings: warnings.iter().map(ToString::to_string).collect(), ..Verdict::default() }
            }
            Err(refusal) => Verdict { refusal: Some(refusal), ..Verdict::default() },
        }
    }

    /// `None` for a request that is not ours to judge.
    fn kind(&self, request: &Request) -> Option<Kind> {
        let user = request.user_info.username.as_deref().unwrap_or_default();
        if self.privileged.iter().any(|name| name == user) {
            return None;
        }
        let registry = self.codec.registry();
        if request.kind.group == GROUP {
            return registry.by_name(&request.kind.kind);
        }
        let secret =
            request.object.as_ref().or(request.old_object.as_ref()).filter(|_| request.kind.kind == "Secret")?;
        let is_its_type = |kind: &Kind| matches!(Form::of(*kind), Form::Secret(name) if secret.data["type"] == name);
        registry
            .kinds()
            .find(is_its_type)
            .filter(|_| self.codec.is_trusted(request.namespace.as_deref().unwrap_or_default()))
    }

    async fn admit(&self, kind: Kind, object: &DynamicObject) -> Result<(Resource, Vec<FieldError>), Refusal> {
        let (namespace, key) = (object.namespace().unwrap_or_default(), self.locate(kind, object)?);
        let mut resource = self.codec.check(key, object).map_err(Refusal::Invalid)?.resource;
        if Form::of(kind) == Form::Namespaced {
            if kind.policy.is_some() {
                let role = if self.codec.is_trusted(&namespace) {
                    Ok(role::SYSTEM)
                } else {
                    role::in_namespace(&resource.spec, &namespace)
                };
                resource
                    .labels
                    .insert(label::POLICY_ROLE, role.map_err(|reason| Refusal::Forbidden(format!("spec: {reason}")))?);
            }
            resource.labels = Labels::from([(label::ENV, "kubernetes")]).merged(&resource.labels);
        }
        if kind.scope == Scope::Mesh {
            mesh_arrives(&self.store, &resource.key.mesh).await;
        }
        self.rules.admit(resource).map_err(Refusal::Invalid)
    }

    fn admit_deletion(&self, kind: Kind, object: &DynamicObject) -> Result<Vec<FieldError>, Refusal> {
        // A namespace may always be emptied, and what cannot be read may always be removed.
        let stored = self.codec.key(kind, object).and_then(|key| self.codec.decode(key, object).ok());
        let refusal = |errors: Vec<FieldError>| {
            Refusal::Forbidden(errors.iter().map(ToString::to_string).collect::<Vec<_>>().join("; "))
        };
        stored
            .filter(|_| self.codec.is_trusted(&object.namespace().unwrap_or_default()))
            .map_or(Ok(()), |stored| self.rules.admit_deletion(&stored))
            .map_err(refusal)?;
        Ok(Vec::new())
    }

    /// The resource that an object would be, if it may be where it is.
    fn locate(&self, kind: Kind, object: &DynamicObject) -> Result<Key, Refusal> {
        if let Some(reason) = self.rules.read_only_reason(kind) {
            return Err(Refusal::Forbidden(reason));
        }
        if [object.labels(), object.annotations()].iter().any(|pairs| pairs.contains_key(label::SERVICE_ACCOUNT))
            && kind.is::<Dataplane>()
        {
            let reason = "is made from its pod, whose token it accepts; change the pod instead";
            return Err(Refusal::Forbidden(format!("a Dataplane with {} {reason}", label::SERVICE_ACCOUNT)));
        }
        if !self.codec.is_trusted(&object.namespace().unwrap_or_default()) {
            if is_system_only(kind) {
                return Err(Refusal::Forbidden(format!(
                    "a {kind} can only be in the namespace {}",
                    self.codec.system_namespace
                )));
            }
            if object.labels().get(label::ORIGIN).is_some_and(|origin| origin != label::ORIGIN_ZONE) {
                return Err(Refusal::invalid("metadata.labels", "kuma.io/origin must be zone, or absent"));
            }
        }
        self.codec.key(kind, object).ok_or_else(|| Refusal::invalid("metadata.name", "names no resource"))
    }
}

/// Whether the mesh exists, or does within a moment.
pub(crate) async fn mesh_arrives(store: &Store, mesh: &str) -> bool {
    let (mesh, mut snapshots) = (Key::global::<Mesh>(mesh), store.watch());
    let arrival = async { snapshots.wait_for(|now| now.contains(&mesh)).await.is_ok() };
    tokio::time::timeout(MESH_ARRIVES_WITHIN, arrival).await.unwrap_or_default()
}

/// An object that is being created may leave its namespace to the request.
fn in_namespace(object: &DynamicObject, request: &Request) -> DynamicObject {
    let mut object = object.clone();
    object.metadata.namespace =
        request.namespace.clone().filter(|namespace| !namespace.is_empty()).or(object.metadata.namespace);
    object
}

#[async_trait::async_trait]
impl Cluster for kube::Client {
    async fn mesh_of(&self, namespace: &str) -> Option<Str> {
        let api = kube::Api::<k8s_openapi::api::core::v1::Namespace>::all(self.clone());
        let namespace = api.get_metadata(Some(namespace).filter(|name| !name.is_empty())?).await.ok()?;
        namespace.labels().get(label::MESH).map(Str::from)
    }

    async fn mesh_uid(&self, mesh: &str) -> Option<String> {
        let api = kube::Api::<DynamicObject>::all_with(
            self.clone(),
            &crate::object::api_resource(<Mesh as ursa_model::Spec>::kind()),
        );
        api.get_metadata(mesh).await.ok()?.uid()
    }
}
