//! Requests for a proxy's own view of itself, which global passes to the proxy's zone.

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use ursa_model::Key;

use crate::wire::AdminRequest;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum AdminQuery {
    ConfigDump { include_eds: bool },
    Stats { json: bool, used_only: bool },
    Clusters { json: bool },
}

/// How a zone reaches its proxies' admin listeners.
#[async_trait]
pub trait EnvoyAdmin: Send + Sync + 'static {
    /// The answer, with secrets removed, or a sentence that says why there is none.
    async fn fetch(&self, proxy: &Key, query: AdminQuery) -> Result<Vec<u8>, String>;
}

/// Each kind of query has a stream of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Topic {
    ConfigDump,
    Stats,
    Clusters,
}

impl AdminQuery {
    pub(crate) fn to_wire(self) -> (Topic, AdminRequest) {
        let (topic, variant, used_only) = match self {
            Self::ConfigDump { include_eds } => (Topic::ConfigDump, include_eds, false),
            Self::Stats { json, used_only } => (Topic::Stats, json, used_only),
            Self::Clusters { json } => (Topic::Clusters, json, false),
        };
        (topic, AdminRequest { variant: variant.into(), used_only, ..AdminRequest::default() })
    }

    pub(crate) fn from_wire(topic: Topic, request: &AdminRequest) -> Self {
        let variant = request.variant == 1;
        match topic {
            Topic::ConfigDump => Self::ConfigDump { include_eds: variant },
            Topic::Stats => Self::Stats { json: variant, used_only: request.used_only },
            Topic::Clusters => Self::Clusters { json: variant },
        }
    }
}
