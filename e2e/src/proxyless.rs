//! A real gRPC client with no proxy, beside `ursa-dp proxyless`.

use std::{fs, process::Stdio};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines},
    process::{Child, ChildStdin, ChildStdout, Command},
};

use crate::{ControlPlane, Process, eventually, next_address, script};

pub struct Proxyless {
    pub process: Process,
}

impl Proxyless {
    /// Registers the service `name`, which calls the targets in `calls`: tags, or ports of MeshServices.
    pub async fn start(zone: &ControlPlane, mesh: &str, name: &str, calls: &[&str]) -> Result<Self> {
        let outbound = calls.iter().zip(1..).map(|(to, port)| match to.split_once(':') {
            None => json!({"port": port, "tags": {"kuma.io/service": to}}),
            Some((name, number)) => {
                let backend = json!({"kind": "MeshService", "name": name, "port": number.parse::<u16>().ok()});
                json!({"port": port, "backendRef": backend})
            }
        });
        let networking = json!({
            "address": next_address(),
            "gateway": {"tags": {"kuma.io/service": name}},
            "outbound": outbound.collect::<Value>(),
        });
        let resource = json!({"type": "Dataplane", "mesh": mesh, "name": name, "labels": {"kuma.io/workload": name}, "networking": networking});
        let token = eventually(async || zone.token("dataplane", json!({"mesh": mesh, "workload": name})).await).await?;
        let mut process = Process::new(name, "ursa-dp")?;
        process.start_against(zone, &resource, &token, &["proxyless", "--work-dir=."])?;
        eventually(async || Ok(fs::metadata(process.home().join("grpc-bootstrap.json"))?)).await?;
        Ok(Self { process })
    }

    /// `switches` are gRPC's own variables, to be turned on.
    pub fn client(&self, switches: &[&str]) -> Result<GrpcClient> {
        let mut python = Command::new("python3");
        python.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/grpc_client.py"));
        python.env("PYTHONPATH", script("grpcio")?).envs(switches.iter().map(|name| (name, "true")));
        python.env("GRPC_XDS_BOOTSTRAP", self.process.home().join("grpc-bootstrap.json"));
        for proxy in ["grpc_proxy", "https_proxy", "http_proxy"] {
            python.env_remove(proxy);
        }
        let mut child = python.stdin(Stdio::piped()).stdout(Stdio::piped()).kill_on_drop(true).spawn()?;
        let (questions, answers) = child.stdin.take().zip(child.stdout.take()).context("no pipes")?;
        Ok(GrpcClient { questions, answers: BufReader::new(answers).lines(), _child: child })
    }
}

/// It keeps one channel for each service.
pub struct GrpcClient {
    questions: ChildStdin,
    answers: Lines<BufReader<ChildStdout>>,
    _child: Child,
}

impl GrpcClient {
    /// The app's answer, or the name of the status and its message.
    pub async fn call(&mut self, service: &str, method: &str) -> Result<String> {
        self.questions.write_all(format!("xds:///{service} /test.App/{method}\n").as_bytes()).await?;
        self.answers.next_line().await?.context("the client has exited")
    }

    pub async fn expect(&mut self, service: &str, method: &str, wanted: &str) -> Result<()> {
        let answer = self.call(service, method).await?;
        ensure!(answer.contains(wanted), "{service} answered {method} with {answer}, not {wanted}");
        Ok(())
    }
}
