use std::fmt;

use bytes::Bytes;
use prost::{Message, Name};
use smol_str::SmolStr;
use xxhash_rust::xxh3::xxh3_64;

use crate::{
    Caller, ResourceType, encode, holes::Template, pb::envoy::config::core::v3::config_source::ConfigSourceSpecifier,
};

/// An xDS resource, encoded once for every proxy that gets it.
pub struct Encoded {
    name: SmolStr,
    bytes: Bytes,
    hash: u64,
    template: Option<Box<Template>>,
    clusters: Box<[SmolStr]>,
}

impl Encoded {
    pub fn new<M: Message + Name>(name: impl Into<SmolStr>, message: &M) -> Self {
        let bytes = Bytes::from(encode(message));
        Self {
            name: name.into(),
            hash: xxh3_64(&bytes),
            template: Template::cut(&M::full_name(), &bytes).map(Box::new),
            bytes,
            clusters: Box::default(),
        }
    }

    /// Names the clusters that this listener or route sends traffic to, which a proxy must have first.
    #[must_use]
    pub fn sending_to(mut self, clusters: impl IntoIterator<Item = impl Into<SmolStr>>) -> Self {
        let mut clusters: Vec<SmolStr> = clusters.into_iter().map(Into::into).collect();
        clusters.sort_unstable();
        clusters.dedup();
        self.clusters = clusters.into();
        self
    }

    pub fn name(&self) -> &SmolStr {
        &self.name
    }

    /// See [`Self::sending_to`]. Sorted.
    pub fn clusters(&self) -> &[SmolStr] {
        &self.clusters
    }

    /// The hash of the content, holes unfilled.
    pub fn hash(&self) -> u64 {
        self.hash
    }

    /// The message as this caller gets it. Without holes, nothing is copied.
    pub fn render(&self, caller: &Caller) -> Bytes {
        self.template.as_ref().map_or_else(|| self.bytes.clone(), |template| template.render(caller))
    }

    pub fn rendered_len(&self, caller: &Caller) -> usize {
        self.template.as_ref().map_or(self.bytes.len(), |template| template.rendered_len(caller))
    }

    /// Identifies what [`Self::render`] gives, the same in every process.
    pub fn version(&self, caller: &Caller) -> u64 {
        self.template.as_ref().map_or(self.hash, |template| template.version(self.hash, caller))
    }

    /// One caller's copy, under the same version, that takes from `source` what the original takes from ADS.
    pub fn redirected(&self, of: ResourceType, caller: &Caller, source: &ConfigSourceSpecifier) -> Self {
        let bytes = crate::redirect(of, &self.render(caller), |_, _| source.clone()).into();
        let (name, clusters) = (self.name.clone(), self.clusters.clone());
        Self { name, bytes, hash: self.version(caller), template: None, clusters }
    }

    pub fn decode<M: Message + Default>(&self, caller: &Caller) -> Result<M, prost::DecodeError> {
        M::decode(self.render(caller))
    }
}

impl PartialEq for Encoded {
    fn eq(&self, other: &Self) -> bool {
        self.hash == other.hash && self.name == other.name
    }
}

impl Eq for Encoded {}

/// Leaves out the content, which may be a private key.
impl fmt::Debug for Encoded {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}@{:016x}", self.name, self.hash)
    }
}
