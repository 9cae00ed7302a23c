//! Envoy's local admin interface.

use std::{
    net::{IpAddr, SocketAddr},
    time::Duration,
};

use anyhow::{Context, Result};
use reqwest::Client;
use serde_json::Value;

const TIMEOUT: Duration = Duration::from_secs(3);

#[derive(Clone)]
pub struct Admin {
    client: Client,
    origin: String,
}

impl Admin {
    /// Finds the interface's address in the bootstrap.
    pub fn of(bootstrap: &str) -> Result<Self> {
        let bootstrap: Value = serde_saphyr::from_str(bootstrap).ok().context("the bootstrap is not YAML")?;
        let address = &bootstrap["admin"]["address"];
        let client = Client::builder().no_proxy().tls_certs_only([]).timeout(TIMEOUT);
        if let Some(path) = address["pipe"]["path"].as_str() {
            return Ok(Self { client: client.unix_socket(path).build()?, origin: "http://localhost".into() });
        }
        let socket = || {
            let ip: IpAddr = address["socketAddress"]["address"].as_str()?.parse().ok()?;
            Some(SocketAddr::new(ip, address["socketAddress"]["portValue"].as_u64()?.try_into().ok()?))
        };
        let socket =
            socket().context("the bootstrap gives Envoy no admin interface, which readiness and draining need")?;
        Ok(Self { client: client.build()?, origin: format!("http://{socket}") })
    }

    /// Whether Envoy has its first configuration and is serving.
    pub async fn is_ready(&self) -> bool {
        self.client.get(format!("{}/ready", self.origin)).send().await.is_ok_and(|reply| reply.status().is_success())
    }

    /// In Prometheus's text format.
    pub async fn metrics(&self, include_unused: bool, timeout: Duration) -> Result<String> {
        let url = format!("{}/stats/prometheus{}", self.origin, if include_unused { "" } else { "?usedonly" });
        Ok(self.client.get(url).timeout(timeout).send().await?.error_for_status()?.text().await?)
    }

    /// Makes Envoy fail health checks and ask its peers to close their connections. It goes on serving.
    pub async fn start_draining(&self) -> Result<()> {
        self.post("healthcheck/fail").await
    }

    /// Drains and then closes the inbound listeners, leaving the workload its outbound ones.
    pub async fn drain_inbound(&self) -> Result<()> {
        self.post("drain_listeners?inboundonly&graceful&skip_exit").await
    }

    async fn post(&self, path: &str) -> Result<()> {
        self.client.post(format!("{}/{path}", self.origin)).send().await?.error_for_status()?;
        Ok(())
    }
}
