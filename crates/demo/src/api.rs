//! The few HTTP calls that the demo makes.

use std::time::Duration;

use anyhow::{Result, bail, ensure};
use reqwest::{Client, RequestBuilder};
use serde_json::Value;
use tokio::time::{Instant, sleep};

const PATIENCE: Duration = Duration::from_secs(90);
const REQUEST_TIMEOUT: Duration = Duration::from_secs(20);

/// A server on a loopback port.
#[derive(Clone)]
pub struct Server {
    client: Client,
    pub url: String,
}

impl Server {
    pub fn at(port: u16) -> Result<Self> {
        let client = Client::builder().no_proxy().tls_certs_only([]).timeout(REQUEST_TIMEOUT).build()?;
        Ok(Self { client, url: format!("http://127.0.0.1:{port}") })
    }

    pub fn request(&self, path: &str) -> RequestBuilder {
        self.client.get(format!("{}{path}", self.url))
    }

    pub async fn put(&self, path: &str, resource: &Value) -> Result<()> {
        send(self.client.put(format!("{}{path}", self.url)).json(resource)).await.map(drop)
    }

    pub async fn delete(&self, path: &str) -> Result<()> {
        send(self.client.delete(format!("{}{path}", self.url))).await.map(drop)
    }

    pub async fn token(&self, kind: &str, mut request: Value) -> Result<String> {
        request["validFor"] = "720h".into();
        send(self.client.post(format!("{}/tokens/{kind}", self.url)).json(&request)).await
    }

    pub async fn wait_for(&self, what: &str, path: &str) -> Result<()> {
        eventually(what, Duration::from_millis(20), async || send(self.request(path)).await.map(drop)).await
    }
}

/// Repeats `attempt` until it succeeds.
pub async fn eventually(what: &str, pause: Duration, mut attempt: impl AsyncFnMut() -> Result<()>) -> Result<()> {
    let deadline = Instant::now() + PATIENCE;
    while let Err(reason) = attempt().await {
        if Instant::now() > deadline {
            bail!("gave up waiting for {what}: {reason:#}");
        }
        sleep(pause).await;
    }
    Ok(())
}

async fn send(request: RequestBuilder) -> Result<String> {
    let response = request.send().await?;
    let (status, url) = (response.status(), response.url().clone());
    let body = response.text().await?;
    ensure!(status.is_success(), "{url} answered {status}: {}", body.trim());
    Ok(body)
}
