use std::{ops::Deref, sync::Arc};

use crate::{Body, Key, Kri, Labels, Spec, Str, Timestamp, label};

/// A resource of any kind.
#[derive(Clone, Debug, PartialEq)]
pub struct Resource {
    pub key: Key,
    pub labels: Labels,
    pub spec: Body,
    pub status: Option<Body>,
    /// Deleting the owner deletes this resource too.
    pub owner: Option<Key>,
    /// Set by the store, as are the times. It changes with every write, and is 0 before the first.
    pub version: u64,
    pub created: Timestamp,
    pub modified: Timestamp,
}

impl Resource {
    /// `mesh` is empty for a kind of global scope.
    pub fn new<S: Spec>(mesh: impl Into<Str>, name: impl Into<Str>, spec: S) -> Self {
        Self::from_body(Key::of::<S>(mesh, name), Body::new(spec))
    }

    pub fn from_body(key: Key, spec: Body) -> Self {
        let (labels, never) = (Labels::default(), Timestamp::UNIX_EPOCH);
        Self { key, labels, spec, status: None, owner: None, version: 0, created: never, modified: never }
    }

    #[must_use]
    pub fn with_labels(self, labels: impl Into<Labels>) -> Self {
        Self { labels: labels.into(), ..self }
    }

    #[must_use]
    pub fn with_owner(self, owner: Key) -> Self {
        Self { owner: Some(owner), ..self }
    }

    pub fn spec<S: Spec>(&self) -> Option<&S> {
        self.spec.get()
    }

    pub fn status<S: Spec>(&self) -> Option<&S::Status> {
        self.status.as_ref()?.get()
    }

    /// The name that its author gave it. A synced copy is stored under another.
    pub fn display_name(&self) -> &Str {
        self.labels.get(label::DISPLAY_NAME).unwrap_or(&self.key.name)
    }

    pub fn kri(&self) -> Kri {
        Kri {
            short: Str::new_static(self.key.kind.short),
            mesh: self.key.mesh.clone(),
            zone: self.labels.value(label::ZONE),
            namespace: self.labels.value(label::NAMESPACE),
            name: self.display_name().clone(),
            section: Str::default(),
        }
    }

    /// Whether writing `other` in its place would change nothing.
    pub fn same_content(&self, other: &Self) -> bool {
        self.labels == other.labels
            && self.owner == other.owner
            && self.spec == other.spec
            && self.status == other.status
    }
}

/// A shared resource that is known to be an `S`. It dereferences to the spec.
#[derive(Clone, Debug)]
pub struct Typed<S> {
    resource: Arc<Resource>,
    spec: Arc<S>,
}

impl<S: Spec> Typed<S> {
    pub fn new(resource: &Arc<Resource>) -> Option<Self> {
        Some(Self { spec: resource.spec.shared()?, resource: resource.clone() })
    }

    pub fn resource(&self) -> &Arc<Resource> {
        &self.resource
    }

    pub fn key(&self) -> &Key {
        &self.resource.key
    }

    pub fn labels(&self) -> &Labels {
        &self.resource.labels
    }

    pub fn status(&self) -> Option<&S::Status> {
        self.resource.status::<S>()
    }
}

impl<S> Deref for Typed<S> {
    type Target = S;

    fn deref(&self) -> &S {
        &self.spec
    }
}

impl<S> PartialEq for Typed<S> {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.resource, &other.resource) || self.resource == other.resource
    }
}
