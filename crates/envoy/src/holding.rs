use std::sync::Arc;

use smol_str::SmolStr;

use crate::ResourceType;

/// What a client has accepted of one type, as far as it subscribes to it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Holding {
    pub of: ResourceType,
    /// It has the [`crate::ProxyConfig`] with this serial number, but for `lacking`. Zero if nothing is known.
    pub serial: u64,
    pub lacking: Vec<SmolStr>,
    /// Those of `lacking` that came in a response which it refused.
    pub rejected: Vec<SmolStr>,
    /// The client's own words, while anything is rejected.
    pub reason: Option<Arc<str>>,
}

impl Holding {
    pub fn whole(of: ResourceType, serial: u64) -> Self {
        Self { of, serial, lacking: Vec::new(), rejected: Vec::new(), reason: None }
    }
}
