//! Headers that proxies add to the requests and answers that they make themselves.

use ursa_envoy::{Hole, stamped};
use ursa_model::{policy::Header, records};
use ursa_translate::{
    Scope,
    envoy::core::{HeaderValue, HeaderValueOption},
};

use crate::lower::header_changes;

pub const CALLER_TAGS: &str = "x-kuma-tags";

/// Tells the proxy at the far end which tags this one has, if it has any.
pub fn caller_tags(scope: &Scope) -> Option<HeaderValueOption> {
    let header = HeaderValue { key: CALLER_TAGS.into(), value: stamped(Hole::Tags), ..Default::default() };
    scope.traits.has_tags.then(|| HeaderValueOption { header: Some(header), ..Default::default() })
}

records! {
    pub struct HeaderChanges {
        /// Headers to overwrite.
        #[schemars(length(max = 16))]
        pub set: Option<Vec<Header>>,
        /// Headers to add beside any that are there.
        #[schemars(length(max = 16))]
        pub add: Option<Vec<Header>>,
    }
}

impl HeaderChanges {
    /// All but [`Self::host`].
    pub fn lower(&self) -> Vec<HeaderValueOption> {
        let mut changes =
            [header_changes(None, self.add.as_deref()), header_changes(self.set.as_deref(), None)].concat();
        changes.retain(|change| change.header.as_ref().is_some_and(|header| header.key != "host"));
        changes
    }

    /// The value for Host, which Envoy does not let anything change as a header.
    pub fn host(&self) -> Option<&str> {
        let mut all = self.set.iter().chain(&self.add).flatten();
        all.find(|header| header.name == "host").map(|header| header.value.as_str())
    }
}
