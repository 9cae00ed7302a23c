use std::{fmt, sync::Arc};

use bytes::Bytes;
use prost::{Message, Name};
use smol_str::SmolStr;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use crate::{
    Caller, ResourceType, encode, holes::Template, pb::envoy::config::core::v3::config_source::ConfigSourceSpecifier,
};

/// An xDS resource, encoded once for every proxy that gets it.
pub struct Encoded {
    name: SmolStr,
    hash: u64,
    content: Content,
}

enum Content {
    Whole { bytes: Bytes, template: Option<Box<Template>>, clusters: Box<[SmolStr]> },
    Instance { own_fields: Box<[u8]>, pattern: Arc<Encoded> },
}

impl Encoded {
    pub fn new<M: Message + Name>(name: impl Into<SmolStr>, message: &M) -> Self {
        let bytes = Bytes::from(encode(message));
        let (hash, template) = (xxh3_64(&bytes), Template::cut(&M::full_name(), &bytes).map(Box::new));
        Self { name: name.into(), hash, content: Content::Whole { bytes, template, clusters: Box::default() } }
    }

    /// A resource that shares the bytes of `pattern`, and adds the fields of `own`, which the pattern must lack.
    pub fn instance<M: Message + Name>(pattern: &Arc<Self>, name: impl Into<SmolStr>, own: &M) -> Self {
        let own_fields: Box<[u8]> = encode(own).into();
        let hash = xxh3_64_with_seed(&own_fields, pattern.hash);
        Self { name: name.into(), hash, content: Content::Instance { own_fields, pattern: pattern.clone() } }
    }

    /// Names the clusters that this listener or route sends traffic to, which a proxy must have first. An instance
    /// has its pattern's.
    #[must_use]
    pub fn sending_to(mut self, names: impl IntoIterator<Item = impl Into<SmolStr>>) -> Self {
        if let Content::Whole { clusters, .. } = &mut self.content {
            let mut names: Vec<SmolStr> = names.into_iter().map(Into::into).collect();
            names.sort_unstable();
            names.dedup();
            *clusters = names.into();
        }
        self
    }

    pub fn name(&self) -> &SmolStr {
        &self.name
    }

    /// See [`Self::sending_to`]. Sorted.
    pub fn clusters(&self) -> &[SmolStr] {
        match &self.content {
            Content::Whole { clusters, .. } => clusters,
            Content::Instance { pattern, .. } => pattern.clusters(),
        }
    }

    /// The hash of the content, holes unfilled.
    pub fn hash(&self) -> u64 {
        self.hash
    }

    /// The bytes that every caller gets, if they need not be put together.
    pub fn shared_bytes(&self) -> Option<&Bytes> {
        if let Content::Whole { bytes, template: None, .. } = &self.content { Some(bytes) } else { None }
    }

    /// The message as this caller gets it.
    pub fn render(&self, caller: &Caller) -> Bytes {
        self.shared_bytes().cloned().unwrap_or_else(|| {
            let mut out = Vec::with_capacity(self.rendered_len(caller));
            self.write(caller, &mut out);
            out.into()
        })
    }

    /// Appends what [`Self::render`] gives.
    pub fn write(&self, caller: &Caller, out: &mut Vec<u8>) {
        self.write_as(&self.name, caller, out);
    }

    fn write_as(&self, name: &str, caller: &Caller, out: &mut Vec<u8>) {
        match &self.content {
            Content::Whole { template: Some(template), .. } => template.write(caller, name, out),
            Content::Whole { bytes, .. } => out.extend_from_slice(bytes),
            Content::Instance { own_fields, pattern } => {
                out.extend_from_slice(own_fields);
                pattern.write_as(name, caller, out);
            }
        }
    }

    pub fn rendered_len(&self, caller: &Caller) -> usize {
        self.len_as(&self.name, caller)
    }

    fn len_as(&self, name: &str, caller: &Caller) -> usize {
        match &self.content {
            Content::Whole { template: Some(template), .. } => template.rendered_len(caller, name),
            Content::Whole { bytes, .. } => bytes.len(),
            Content::Instance { own_fields, pattern } => own_fields.len() + pattern.len_as(name, caller),
        }
    }

    /// Identifies what [`Self::render`] gives, the same in every process.
    pub fn version(&self, caller: &Caller) -> u64 {
        self.template().map_or(self.hash, |template| template.version(self.hash, caller))
    }

    fn template(&self) -> Option<&Template> {
        match &self.content {
            Content::Whole { template, .. } => template.as_deref(),
            Content::Instance { pattern, .. } => pattern.template(),
        }
    }

    /// One caller's copy, under the same version, that takes from `source` what the original takes from ADS.
    pub fn redirected(&self, of: ResourceType, caller: &Caller, source: &ConfigSourceSpecifier) -> Self {
        let bytes = crate::redirect(of, &self.render(caller), |_, _| source.clone()).into();
        let content = Content::Whole { bytes, template: None, clusters: self.clusters().into() };
        Self { name: self.name.clone(), hash: self.version(caller), content }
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
