//! Requests to a control plane.

use std::{fmt, path::Path, time::Duration};

use anyhow::{Context, Result, anyhow, bail, ensure};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::{
    Method, RequestBuilder, Response, StatusCode, Url,
    header::{AUTHORIZATION, CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue},
};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::value::RawValue;
use tokio::runtime::Runtime;
use ursa_net::tls::{self, Identity, Trust};

use crate::{GlobalOptions, config::ApiServer, output};

const PAGE_SIZE: usize = 1000;
const ESCAPED_IN_PATHS: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');

pub type Query<'a> = [(&'a str, String)];

/// Calls block, as a command does one thing at a time.
pub struct Client {
    runtime: Runtime,
    http: reqwest::Client,
    url: Url,
    verbose: bool,
}

/// An answer that is not a success.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Refusal {
    #[serde(skip)]
    pub status: StatusCode,
    title: String,
    detail: String,
    pub invalid_parameters: Vec<Parameter>,
}

#[derive(Debug, Deserialize)]
pub struct Parameter {
    #[serde(default)]
    pub field: String,
    pub reason: String,
    pub line: Option<usize>,
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let faults: Vec<String> =
            self.invalid_parameters.iter().map(|each| format!("{}: {}", each.field, each.reason)).collect();
        match [&faults.join("\n"), &self.detail, &self.title].into_iter().find(|text| !text.is_empty()) {
            Some(text) => f.write_str(text.trim_start_matches(": "))?,
            None => write!(f, "the server answered {}", self.status)?,
        }
        if self.status == StatusCode::UNAUTHORIZED {
            f.write_str(
                "\nA context gets its token from `ursactl config control-planes add --auth-conf token=TOKEN`.",
            )?;
        }
        Ok(())
    }
}

impl std::error::Error for Refusal {}

/// The status of a refusal, if that is what `error` is.
pub fn status_of(error: &anyhow::Error) -> Option<StatusCode> {
    error.downcast_ref::<Refusal>().map(|refusal| refusal.status)
}

/// A list, with each item as the server wrote it.
#[derive(Default, Serialize, Deserialize)]
pub struct Listing {
    pub total: usize,
    #[serde(deserialize_with = "null_as_empty")]
    pub items: Vec<Box<RawValue>>,
    pub next: Option<String>,
}

fn null_as_empty<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Vec<Box<RawValue>>, D::Error> {
    Ok(Option::deserialize(deserializer)?.unwrap_or_default())
}

impl Listing {
    pub fn parse<T: DeserializeOwned>(&self) -> Result<Vec<T>> {
        self.items
            .iter()
            .map(|item| serde_json::from_str(item.get()).context("the server sent an unexpected item"))
            .collect()
    }
}

impl Client {
    pub fn new(server: &ApiServer, global: &GlobalOptions) -> Result<Self> {
        let url = Url::parse(&server.url).ok().filter(|url| ["http", "https"].contains(&url.scheme()));
        let url = url.with_context(|| format!("{:?} is not an address such as http://localhost:5681", server.url))?;
        let mut headers = HeaderMap::new();
        let token =
            server.auth_conf.get("token").map(|token| (AUTHORIZATION.as_str(), format!("Bearer {}", token.trim())));
        for (name, value) in server.headers.iter().map(|each| (each.key.as_str(), each.value.clone())).chain(token) {
            let mut value =
                HeaderValue::try_from(value).with_context(|| format!("the header {name} cannot be sent"))?;
            value.set_sensitive(true);
            headers
                .insert(HeaderName::try_from(name).with_context(|| format!("{name:?} is not a header's name"))?, value);
        }
        let identity = match (&server.client_cert_file, &server.client_key_file) {
            (Some(cert), Some(key)) => Some(Identity::from_files(cert, key)?),
            (None, None) => None,
            _ => bail!("a client certificate and its key go together"),
        };
        // Plain HTTP must work on a machine that has no system roots.
        let trust =
            Trust::new(server.ca_cert_file.as_deref().map(Path::new), server.skip_verify || url.scheme() == "http")?;
        let mut builder = reqwest::Client::builder()
            .tls_backend_preconfigured(tls::client_config(&trust, identity.as_ref())?)
            .user_agent(concat!("ursactl/", env!("CARGO_PKG_VERSION")))
            .redirect(reqwest::redirect::Policy::none())
            .default_headers(headers)
            .timeout(global.api_timeout);
        if url.host_str().is_some_and(|host| ["localhost", "[::1]"].contains(&host) || host.starts_with("127.")) {
            builder = builder.no_proxy();
        }
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        Ok(Self { runtime, http: builder.build()?, url, verbose: global.log_level == "debug" })
    }

    pub fn get(&self, path: &[&str], query: &Query<'_>) -> Result<Vec<u8>> {
        self.send(Method::GET, path, query, None)
    }

    pub fn json<T: DeserializeOwned>(&self, path: &[&str], query: &Query<'_>) -> Result<T> {
        let body = self.get(path, query)?;
        serde_json::from_slice(&body)
            .with_context(|| format!("{} does not answer as a control plane does", self.address()))
    }

    pub fn post(&self, path: &[&str], query: &Query<'_>, body: String) -> Result<Vec<u8>> {
        self.send(Method::POST, path, query, Some(body))
    }

    pub fn is_ursa(&self) -> bool {
        self.json::<serde_json::Value>(&[], &[]).is_ok_and(|index| index["product"] == "Ursa")
    }

    /// Every page of a list.
    pub fn list(&self, path: &[&str], query: &Query<'_>) -> Result<Listing> {
        // Pages are counted from the start, so a list that changes between them could lose an item.
        for _ in 0..5 {
            let mut all = self.page(path, query, PAGE_SIZE, 0)?;
            let mut steady = true;
            while steady && all.next.is_some() {
                let page = self.page(path, query, PAGE_SIZE, all.items.len())?;
                steady = page.total == all.total && !page.items.is_empty();
                all.items.extend(page.items);
                all.next = page.next;
            }
            if steady {
                return Ok(all);
            }
        }
        bail!("the list at /{} kept changing while it was read; try again", path.join("/"))
    }

    pub fn page(&self, path: &[&str], query: &Query<'_>, size: usize, offset: usize) -> Result<Listing> {
        self.json(path, &[query, &[("size", size.to_string()), ("offset", offset.to_string())]].concat())
    }

    pub fn send(&self, method: Method, path: &[&str], query: &Query<'_>, body: Option<String>) -> Result<Vec<u8>> {
        Ok(self.exchange(self.request(method, path, query, body)?)?.1)
    }

    pub fn request(
        &self,
        method: Method,
        path: &[&str],
        query: &Query<'_>,
        body: Option<String>,
    ) -> Result<RequestBuilder> {
        let mut url = self.url.clone();
        for segment in path {
            // Such a segment would change which resource the URL names.
            ensure!(!["", ".", ".."].contains(segment), "{segment:?} is not a name");
            let parent = url.path().trim_end_matches('/').to_owned();
            url.set_path(&format!("{parent}/{}", utf8_percent_encode(segment, ESCAPED_IN_PATHS)));
        }
        if self.verbose {
            output::note(format!("{method} {} {query:?}", url.path()));
        }
        let mut request = self.http.request(method, url).query(query);
        if let Some(body) = body {
            request = request.header(CONTENT_TYPE, "application/json").body(body);
        }
        Ok(request)
    }

    /// The headers and the body of a success.
    pub fn exchange(&self, request: RequestBuilder) -> Result<(HeaderMap, Vec<u8>)> {
        let response = self.open(request)?;
        let headers = response.headers().clone();
        let body = self.runtime.block_on(response.bytes()).map_err(|error| self.unreachable(error))?;
        Ok((headers, body.into()))
    }

    /// A success whose body is yet to be read.
    pub fn open(&self, request: RequestBuilder) -> Result<Response> {
        let response =
            self.runtime.block_on(async { request.send().await }).map_err(|error| self.unreachable(error))?;
        let status = response.status();
        if status.is_success() {
            return Ok(response);
        }
        let body = self.runtime.block_on(response.bytes()).map_err(|error| self.unreachable(error))?;
        Err(Refusal { status, ..serde_json::from_slice(&body).unwrap_or_default() }.into())
    }

    /// The next part of a body, or `None` at its end.
    pub fn read_on(&self, response: &mut Response, patience: Duration) -> Result<Option<Vec<u8>>> {
        let chunk = self.runtime.block_on(async { tokio::time::timeout(patience, response.chunk()).await });
        let chunk = chunk.map_err(|_| anyhow!("{} has gone silent", self.address()))?;
        Ok(chunk.map_err(|error| self.unreachable(error))?.map(Vec::from))
    }

    fn address(&self) -> String {
        self.url.origin().ascii_serialization()
    }

    fn unreachable(&self, error: reqwest::Error) -> anyhow::Error {
        if error.is_timeout() {
            return anyhow!("{} did not answer in time; --api-timeout allows longer", self.address());
        }
        anyhow!("cannot reach {}: {}", self.address(), anyhow::Error::from(error.without_url()).root_cause())
    }
}
