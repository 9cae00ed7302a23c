//! The other way to the pages, for a zone that cannot push them: it puts them in a listener of Envoy's, which cannot
//! announce a change.

use std::{convert::Infallible, path::Path, time::Duration};

use anyhow::Result;
use reqwest::{
    Client, StatusCode,
    header::{ETAG, HeaderValue, IF_NONE_MATCH},
};
use ursa_model::sockets;

use super::Pages;

const INTERVAL: Duration = Duration::from_secs(1);
const TIMEOUT: Duration = Duration::from_secs(3);

pub struct Poller(Client);

impl Poller {
    pub fn new(work_dir: &Path) -> Result<Self> {
        let socket = sockets::dynamic_config(&work_dir.to_string_lossy());
        // A kept connection would go on reading a listener that has been removed.
        let client = Client::builder().no_proxy().tls_certs_only([]).unix_socket(socket).pool_max_idle_per_host(0);
        Ok(Self(client.timeout(TIMEOUT).build()?))
    }

    pub async fn keep_reading(&self, pages: &Pages) -> Infallible {
        let mut versions = pages.all().map(|_| None);
        loop {
            for ((_, path, page), version) in pages.all().into_iter().zip(&mut versions) {
                if let Some((text, new)) = self.read(path, version.as_ref()).await {
                    page.set(text);
                    *version = new;
                }
            }
            tokio::time::sleep(INTERVAL).await;
        }
    }

    /// `None` if it has not changed, or could not be read this time.
    async fn read(&self, path: &str, known: Option<&HeaderValue>) -> Option<(String, Option<HeaderValue>)> {
        let headers = known.map(|version| (IF_NONE_MATCH, version.clone())).into_iter().collect();
        match self.0.get(format!("http://localhost{path}")).headers(headers).send().await {
            Err(error) => error.is_connect().then(Default::default),
            Ok(reply) if reply.status() == StatusCode::OK => {
                let version = reply.headers().get(ETAG).cloned();
                Some((reply.text().await.ok()?, version))
            }
            Ok(reply) => (reply.status() == StatusCode::NOT_FOUND).then(Default::default),
        }
    }
}
