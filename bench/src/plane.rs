//! A control plane under test: its process and its API. It is given only settings that Kuma knows.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use reqwest::{Client, RequestBuilder, StatusCode};
use serde_json::Value;
use ursa_e2e::{PostgresServer, Process, eventually, free_port};

use crate::usage::Usage;

#[derive(Clone, Copy, PartialEq)]
pub enum Store {
    Memory,
    Sqlite,
    Postgres,
}

pub struct Plane {
    process: Process,
    api_port: u16,
    kds_port: u16,
    pub xds_port: u16,
    http: Client,
    _postgres: Option<PostgresServer>,
}

impl Plane {
    pub async fn global(program: &Path) -> Result<Self> {
        Self::start(Process::at("global", program.to_owned())?, "global", Store::Postgres).await
    }

    pub async fn zone(&self, program: &Path, name: &str, store: Store) -> Result<Self> {
        let mut process = Process::at(name, program.to_owned())?;
        process
            .set("KUMA_MULTIZONE_ZONE_NAME", name)
            .set("KUMA_MULTIZONE_ZONE_GLOBAL_ADDRESS", format!("grpcs://127.0.0.1:{}", self.kds_port))
            .set("KUMA_MULTIZONE_ZONE_KDS_TLS_SKIP_VERIFY", true);
        Self::start(process, "zone", store).await
    }

    async fn start(mut process: Process, mode: &str, store: Store) -> Result<Self> {
        let mut port = |name: &str| free_port().inspect(|port| _ = process.set(&format!("KUMA_{name}_PORT"), port));
        let (api_port, kds_port, xds_port) =
            (port("API_SERVER_HTTP")?, port("MULTIZONE_GLOBAL_KDS_GRPC")?, port("DP_SERVER")?);
        for unused in ["API_SERVER_HTTPS", "DIAGNOSTICS_SERVER", "MONITORING_ASSIGNMENT_SERVER", "INTER_CP_SERVER"] {
            port(unused)?;
        }
        process
            .set("KUMA_MODE", mode)
            .set("KUMA_REPORTS_ENABLED", false)
            .set("KUMA_DEFAULTS_SKIP_MESH_CREATION", true)
            .set("KUMA_INTER_CP_CATALOG_INSTANCE_ADDRESS", "127.0.0.1");
        let postgres = use_store(&mut process, store)?;
        process.start(&["run"])?;
        let http = Client::builder().no_proxy().tls_certs_only([]).build()?;
        let plane = Self { process, api_port, kds_port, xds_port, http, _postgres: postgres };
        let answers = eventually(async || plane.get("/meshes").await).await;
        answers.with_context(|| format!("{} did not start:\n{}", plane.process.name, plane.process.log()))?;
        Ok(plane)
    }

    pub fn name(&self) -> &str {
        &self.process.name
    }

    pub fn usage(&self) -> Result<Usage> {
        Usage::of(self.process.id().context("it is not running")?)
    }

    pub async fn get(&self, path: &str) -> Result<Value> {
        Ok(serde_json::from_str(&self.send(self.http.get(self.url(path))).await?)?)
    }

    pub async fn put(&self, (path, resource): (String, Value)) -> Result<()> {
        self.send(self.http.put(self.url(&path)).json(&resource)).await.map(drop).context(path)
    }

    /// Kuma does not, and has no diff either.
    pub async fn tracks_revisions(&self) -> Result<bool> {
        Ok(self.http.get(self.url("/_status")).send().await?.status() != StatusCode::NOT_FOUND)
    }

    /// Writes a resource, and returns when its revision is reported live.
    pub async fn put_and_wait(&self, (path, resource): (String, Value)) -> Result<()> {
        let response = self.http.put(self.url(&path)).json(&resource).send().await?.error_for_status()?;
        let revision = response.headers().get("ursa-revision").context("the answer has no revision")?.to_str()?;
        let status = self.get(&format!("/_revisions/{revision}?wait=10m")).await?;
        ensure!(status["state"] == "live", "{path} did not become live: {status}");
        Ok(())
    }

    /// What writing a resource would do.
    pub async fn preview(&self, resource: &Value) -> Result<Value> {
        let answer = self.send(self.http.post(self.url("/_apply?dryRun=true")).json(resource)).await?;
        Ok(serde_json::from_str::<Value>(&answer)?["preview"].take())
    }

    /// Issues a `dataplane` or `zone` token.
    pub async fn token(&self, kind: &str, mut claims: Value) -> Result<String> {
        claims["validFor"] = "24h".into();
        self.send(self.http.post(self.url(&format!("/tokens/{kind}"))).json(&claims)).await
    }

    fn url(&self, path: &str) -> String {
        format!("http://127.0.0.1:{}{path}", self.api_port)
    }

    async fn send(&self, request: RequestBuilder) -> Result<String> {
        let response = request.send().await?;
        let (status, body) = (response.status(), response.text().await?);
        ensure!(status.is_success(), "{} answered {status}: {body}", self.name());
        Ok(body)
    }
}

fn use_store(process: &mut Process, store: Store) -> Result<Option<PostgresServer>> {
    if store != Store::Postgres {
        process.set("KUMA_STORE_TYPE", if store == Store::Memory { "memory" } else { "sqlite" });
        return Ok(None);
    }
    let server = PostgresServer::start()?;
    process
        .set("KUMA_STORE_TYPE", "postgres")
        .set("KUMA_STORE_POSTGRES_HOST", "127.0.0.1")
        .set("KUMA_STORE_POSTGRES_PORT", server.port())
        .set("KUMA_STORE_POSTGRES_USER", PostgresServer::USER)
        .set("KUMA_STORE_POSTGRES_PASSWORD", PostgresServer::PASSWORD)
        .set("KUMA_STORE_POSTGRES_DB_NAME", "postgres");
    let output = process.command().args(["migrate", "up"]).output().context("cannot run the control plane")?;
    ensure!(output.status.success(), "migrating failed: {}", String::from_utf8_lossy(&output.stderr));
    Ok(Some(server))
}
