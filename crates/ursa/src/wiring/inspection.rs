//! Answers the REST API's questions about proxies.

use async_trait::async_trait;
use ursa_api::{
    Problem,
    ports::{AdminQuery, Config, Proxies},
};
use ursa_control::{
    driver::Driver,
    envoy_admin::{EnvoyAdmin, Query},
};
use ursa_model::{Key, Resource, label};
use ursa_translate::{Translation, inspect::config_json};

use super::replicas::Zones;

pub enum Inspection {
    /// Global asks a proxy's zone.
    Global(Zones),
    Zone(EnvoyAdmin, Driver),
}

#[async_trait]
impl Proxies for Inspection {
    async fn envoy_admin(&self, proxy: &Resource, query: AdminQuery) -> Result<Vec<u8>, Problem> {
        match self {
            Self::Global(zones) => {
                let query = match query {
                    AdminQuery::ConfigDump { include_eds } => ursa_kds::AdminQuery::ConfigDump { include_eds },
                    AdminQuery::Stats { json, used_only } => ursa_kds::AdminQuery::Stats { json, used_only },
                    AdminQuery::Clusters { json } => ursa_kds::AdminQuery::Clusters { json },
                };
                zones.envoy_admin(proxy, query).await.map_err(Problem::bad_request)
            }
            Self::Zone(..) if proxy.labels.has(label::ORIGIN, label::ORIGIN_GLOBAL) => {
                Err(Problem::bad_request(format!("{} runs in another zone; ask that zone or global", proxy.key)))
            }
            Self::Zone(admin, _) => {
                let query = match query {
                    AdminQuery::ConfigDump { include_eds } => Query::ConfigDump { include_eds },
                    AdminQuery::Stats { json, used_only } => Query::Stats { json, used_only },
                    AdminQuery::Clusters { json } => Query::Clusters { json },
                };
                admin.fetch(&proxy.key, query).await.map_err(Problem::unavailable)
            }
        }
    }

    async fn config(&self, proxy: &Key, shadow: bool) -> Result<Config, Problem> {
        let driver = match self {
            Self::Zone(_, driver) if driver.is_ready() => driver,
            _ => return Err(Problem::unavailable("this control plane has yet to build any configuration")),
        };
        let shown = driver.show(proxy.clone(), shadow).await.map_err(Problem::unavailable)?;
        let reason = "it runs in another zone, or its address does not resolve";
        let Translation { config, faults, .. } =
            shown.ok_or_else(|| Problem::bad_request(format!("{proxy} has no configuration here: {reason}")))?;
        let xds = tokio::task::spawn_blocking(move || config_json(&config)).await.map_err(Problem::internal)?;
        let faults = faults.into_iter().map(|fault| (fault.culprit, fault.message)).collect();
        Ok(Config { xds: xds.map_err(Problem::internal)?, faults })
    }
}
