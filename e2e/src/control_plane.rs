use std::{
    io::Write,
    process::{Output, Stdio},
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use reqwest::{Client, RequestBuilder};
use serde_json::{Value, json};

use crate::{PostgresServer, Process, binary, eventually, free_port};

/// An `ursa-cp` on ports of its own. It is on SQLite unless told otherwise.
pub struct ControlPlane {
    pub process: Process,
    pub api_port: u16,
    pub kds_port: u16,
    pub xds_port: u16,
    pub diagnostics_port: u16,
    http: Client,
}

impl ControlPlane {
    /// Not yet started, like the other constructors' results, so that settings can be added.
    pub fn lone_zone(name: &str) -> Result<Self> {
        let mut process = Process::new(name, "ursa-cp")?;
        let mut port = |variable| free_port().inspect(|port| _ = process.set(variable, port));
        let (api_port, _) = (port("URSA_API_SERVER_HTTP_PORT")?, port("URSA_API_SERVER_HTTPS_PORT")?);
        let (kds_port, xds_port) = (port("URSA_MULTIZONE_GLOBAL_KDS_GRPC_PORT")?, port("URSA_DP_SERVER_PORT")?);
        let diagnostics_port = port("URSA_DIAGNOSTICS_SERVER_PORT")?;
        port("URSA_INTER_CP_SERVER_PORT")?;
        process.set("URSA_MULTIZONE_ZONE_NAME", name).set("URSA_INTER_CP_CATALOG_INSTANCE_ADDRESS", "127.0.0.1");
        Ok(Self { process, api_port, kds_port, xds_port, diagnostics_port, http: plain_client().build()? })
    }

    pub fn global() -> Result<Self> {
        let mut global = Self::lone_zone("global")?;
        global.process.set("URSA_MODE", "global").set("URSA_MULTIZONE_GLOBAL_KDS_AUTH", "token");
        Ok(global)
    }

    /// A zone that has a token from this global, and checks its certificate.
    pub async fn zone(&self, name: &str) -> Result<Self> {
        let mut zone = Self::lone_zone(name)?;
        zone.process
            .set("URSA_MULTIZONE_ZONE_GLOBAL_ADDRESS", format!("grpcs://localhost:{}", self.kds_port))
            .set("URSA_MULTIZONE_ZONE_KDS_ROOT_CA_FILE", self.certificate())
            .set("URSA_MULTIZONE_ZONE_KDS_TOKEN", self.token("zone", json!({"zone": name, "scope": ["cp"]})).await?);
        Ok(zone)
    }

    /// Another with the same settings and certificate, on ports of its own.
    pub fn replica(&self) -> Result<Self> {
        let mut replica = Self::lone_zone(&self.process.name)?;
        for (variable, value) in &self.process.env {
            replica.process.env.entry(variable.clone()).or_insert_with(|| value.clone());
        }
        replica.process.set("URSA_GENERAL_WORK_DIR", self.work_dir());
        Ok(replica)
    }

    /// Points it at `server`, without migrating.
    pub fn use_postgres(&mut self, server: &PostgresServer) {
        self.process
            .set("URSA_STORE_TYPE", "postgres")
            .set("URSA_STORE_POSTGRES_PORT", server.port())
            .set("URSA_STORE_POSTGRES_USER", PostgresServer::USER)
            .set("URSA_STORE_POSTGRES_PASSWORD", PostgresServer::PASSWORD)
            .set("URSA_STORE_POSTGRES_DB_NAME", "postgres");
    }

    pub fn migrate(&self) -> Result<()> {
        let output = self.process.command().args(["migrate", "up"]).output()?;
        ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        Ok(())
    }

    /// Starts or restarts it, and waits until it is ready.
    pub async fn start(&mut self) -> Result<()> {
        self.process.start(&["run"])?;
        eventually(async || self.probe("/ready").await).await.map(drop)
    }

    pub async fn probe(&self, path: &str) -> Result<String> {
        text(self.http.get(format!("http://127.0.0.1:{}{path}", self.diagnostics_port))).await
    }

    /// The path of its self-signed certificate.
    pub fn certificate(&self) -> String {
        format!("{}/server.crt", self.work_dir())
    }

    fn work_dir(&self) -> String {
        let default = || self.process.home().join(".ursa").display().to_string();
        self.process.env.get("URSA_GENERAL_WORK_DIR").cloned().unwrap_or_else(default)
    }

    pub async fn get_text(&self, path: &str) -> Result<String> {
        text(self.http.get(self.url(path))).await
    }

    pub async fn get(&self, path: &str) -> Result<Value> {
        Ok(serde_json::from_str(&self.get_text(path).await?)?)
    }

    /// Makes a request such as `GET /meshes` with a user's token.
    pub async fn send(&self, token: &str, request: &str, body: &str) -> Result<String> {
        let (method, path) = request.split_once(' ').context("no method")?;
        let request = self.http.request(method.parse()?, self.url(path)).timeout(crate::PATIENCE);
        text(request.bearer_auth(token).body(body.to_owned())).await
    }

    /// Issues a `dataplane`, `zone` or `user` token.
    pub async fn token(&self, kind: &str, mut claims: Value) -> Result<String> {
        claims["validFor"] = "1h".into();
        text(self.http.post(self.url(&format!("/tokens/{kind}"))).json(&claims)).await
    }

    /// Applies a file's text with `ursactl`, as an operator would.
    pub fn apply(&self, yaml: &str) -> Result<String> {
        self.ctl(&["apply", "-f", "-"], yaml)
    }

    /// Runs `ursactl` against it, and returns what that printed.
    pub fn ctl(&self, arguments: &[&str], input: &str) -> Result<String> {
        let output = self.ctl_output(arguments, input)?;
        ensure!(output.status.success(), "ursactl {arguments:?}: {}", String::from_utf8_lossy(&output.stderr));
        Ok(String::from_utf8(output.stdout)?)
    }

    /// Runs `ursactl` with the words of `line`. Fails unless it exits with `code`, having printed `words` on either stream.
    pub fn says(&self, line: &str, input: &str, code: i32, words: &str) -> Result<String> {
        let output = self.ctl_output(&line.split(' ').collect::<Vec<_>>(), input)?;
        let (status, said) = (output.status, String::from_utf8([output.stdout, output.stderr].concat())?);
        ensure!(
            status.code() == Some(code) && said.contains(words),
            "{line} on {}: {status}: {said}",
            self.process.name
        );
        Ok(said)
    }

    /// As [`Self::says`], with `-o json`. Gives what it printed on standard output.
    pub fn says_json(&self, line: &str, input: &str, code: i32, words: &str) -> Result<Value> {
        let said = self.says(&format!("{line} -o json"), input, code, words)?;
        Ok(serde_json::Deserializer::from_str(&said).into_iter().next().context("it printed nothing")??)
    }

    pub fn ctl_output(&self, arguments: &[&str], input: &str) -> Result<Output> {
        let run = |arguments: &[&str], input: &str| {
            let mut command = std::process::Command::new(binary("ursactl")?);
            command.env_clear().env("HOME", self.process.home()).args(arguments);
            let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
            child.stdin.take().context("no standard input")?.write_all(input.as_bytes())?;
            anyhow::Ok(child.wait_with_output()?)
        };
        let added =
            run(&["config", "control-planes", "add", "--name=test", "--overwrite", "--address", &self.url("")], "")?;
        if added.status.success() { run(arguments, input) } else { Ok(added) }
    }

    pub fn url(&self, path: &str) -> String {
        format!("http://127.0.0.1:{}{path}", self.api_port)
    }
}

/// Makes a new connection for each request, so that each one meets the current configuration.
pub(crate) fn plain_client() -> reqwest::ClientBuilder {
    Client::builder().no_proxy().tls_certs_only([]).pool_max_idle_per_host(0).timeout(Duration::from_secs(20))
}

pub(crate) async fn text(request: RequestBuilder) -> Result<String> {
    let response = request.send().await?;
    let (status, body) = (response.status(), response.text().await?);
    ensure!(status.is_success(), "{status}: {body}");
    Ok(body)
}
