//! Answers the REST API's questions about proxies.

use std::sync::Arc;

use async_trait::async_trait;
use ursa_api::{
    Problem,
    ports::{AdminQuery, Proxies},
};
use ursa_control::envoy_admin::{EnvoyAdmin, Query};
use ursa_kds::global::Server;
use ursa_model::{Key, Resource, label};
use ursa_store::Snapshot;

pub enum Inspection {
    /// Global asks a proxy's zone.
    Global(Server),
    Zone(EnvoyAdmin),
}

#[async_trait]
impl Proxies for Inspection {
    async fn envoy_admin(&self, proxy: &Resource, query: AdminQuery) -> Result<Vec<u8>, Problem> {
        match self {
            Self::Global(kds) => {
                let query = match query {
                    AdminQuery::ConfigDump { include_eds } => ursa_kds::AdminQuery::ConfigDump { include_eds },
                    AdminQuery::Stats { json, used_only } => ursa_kds::AdminQuery::Stats { json, used_only },
                    AdminQuery::Clusters { json } => ursa_kds::AdminQuery::Clusters { json },
                };
                kds.envoy_admin(proxy, query).await.map_err(Problem::bad_request)
            }
            Self::Zone(_) if proxy.labels.has(label::ORIGIN, label::ORIGIN_GLOBAL) => {
                Err(Problem::bad_request(format!("{} runs in another zone; ask that zone or global", proxy.key)))
            }
            Self::Zone(admin) => {
                let query = match query {
                    AdminQuery::ConfigDump { include_eds } => Query::ConfigDump { include_eds },
                    AdminQuery::Stats { json, used_only } => Query::Stats { json, used_only },
                    AdminQuery::Clusters { json } => Query::Clusters { json },
                };
                admin.fetch(&proxy.key, query).await.map_err(Problem::unavailable)
            }
        }
    }

    async fn config(&self, _: &Key, _: bool) -> Result<serde_json::Value, Problem> {
        Err(Problem::unavailable("this control plane builds no Envoy configuration"))
    }

    fn policies(&self, _: &Snapshot, _: &Arc<Resource>) -> Vec<Arc<Resource>> {
        Vec::new()
    }

    fn selected(&self, _: &Snapshot, _: &Arc<Resource>) -> Vec<Arc<Resource>> {
        Vec::new()
    }
}
