use std::{
    fs,
    io::Write,
    path::PathBuf,
    process::{Command, Stdio},
};

use anyhow::{Context, Result, ensure};
use serde_json::json;

use crate::{ControlPlane, Process, eventually, free_port, script};

/// A real Kubernetes API server on its own etcd. It has no nodes and no controllers, so nothing runs.
pub struct Cluster {
    pub api_server: Process,
    etcd: Process,
    etcd_url: String,
    port: u16,
    tools: PathBuf,
}

impl Cluster {
    pub const SYSTEM_NAMESPACE: &str = "mesh-system";
    /// The user of a control plane that [`Self::host`] has prepared.
    pub const CONTROL_PLANE: &str = "control-plane";

    pub async fn start() -> Result<Self> {
        let tools = PathBuf::from(script("kubernetes")?);
        let (etcd_url, peer) =
            (format!("http://127.0.0.1:{}", free_port()?), format!("http://127.0.0.1:{}", free_port()?));
        let mut etcd = Process::at("etcd", tools.join("etcd"))?;
        etcd.start(&[
            "--listen-client-urls",
            &etcd_url,
            "--advertise-client-urls",
            &etcd_url,
            "--listen-peer-urls",
            &peer,
        ])?;

        let api_server = Process::at("kube-apiserver", tools.join("kube-apiserver"))?;
        let (home, port) = (api_server.home(), free_port()?);
        let key = rcgen::KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256)?;
        fs::write(home.join("accounts.key"), key.serialize_pem())?;
        fs::write(home.join("accounts.pub"), key.public_key_pem())?;
        let users = ["admin", Self::CONTROL_PLANE];
        fs::write(
            home.join("tokens.csv"),
            users.map(|user| format!("{user},{user},{user},system:masters\n")).concat(),
        )?;
        for user in users {
            let config = json!({
                "apiVersion": "v1", "kind": "Config", "current-context": "test",
                "contexts": [{"name": "test", "context": {"cluster": "test", "user": user}}],
                "clusters": [{"name": "test", "cluster": {"server": format!("https://127.0.0.1:{port}"), "insecure-skip-tls-verify": true}}],
                "users": [{"name": user, "user": {"token": user}}],
            });
            fs::write(home.join(format!("{user}.kubeconfig")), config.to_string())?;
        }
        let mut cluster = Self { api_server, etcd, etcd_url, port, tools };
        cluster.start_api_server().await?;
        cluster.kubectl(&["create", "namespace", Self::SYSTEM_NAMESPACE], "")?;
        Ok(cluster)
    }

    /// Starts or restarts the API server, and waits until it is ready.
    pub async fn start_api_server(&mut self) -> Result<()> {
        let flags = format!(
            "--etcd-servers={} --secure-port={} --watch-cache=false --cert-dir=. --bind-address=127.0.0.1
            --advertise-address=127.0.0.1 --endpoint-reconciler-type=none --service-cluster-ip-range=127.9.0.0/16
            --token-auth-file=tokens.csv --authorization-mode=RBAC --service-account-issuer=https://localhost
            --service-account-key-file=accounts.pub --service-account-signing-key-file=accounts.key
            --disable-admission-plugins=ServiceAccount",
            self.etcd_url, self.port
        );
        self.api_server.start(&flags.split_whitespace().collect::<Vec<_>>())?;
        eventually(async || self.kubectl(&["get", "--raw=/readyz"], "")).await.map(drop)
    }

    /// Makes etcd forget its past, so that every watch which tries to resume is told that it has expired.
    pub fn compact(&self) -> Result<()> {
        let etcdctl = |arguments: &[&str]| {
            let mut command = Command::new(self.tools.join("etcdctl"));
            output(
                command.env_clear().env("HOME", self.etcd.home()).args(["--endpoints", &self.etcd_url]).args(arguments),
                "",
            )
        };
        let written: serde_json::Value =
            serde_json::from_str(&etcdctl(&["put", "compaction", "", "--write-out=json"])?)?;
        etcdctl(&["compact", &written["header"]["revision"].to_string()]).map(drop)
    }

    pub fn kubeconfig(&self, user: &str) -> PathBuf {
        self.api_server.home().join(format!("{user}.kubeconfig"))
    }

    /// Runs `kubectl` or `helm` as the cluster's admin, and returns what it printed.
    pub fn run(&self, tool: &str, arguments: &[&str], input: &str) -> Result<String> {
        let mut command = Command::new(self.tools.join(tool));
        command.env_clear().env("HOME", self.api_server.home()).env("KUBECONFIG", self.kubeconfig("admin"));
        output(command.args(arguments), input).with_context(|| format!("{tool} {arguments:?}"))
    }

    pub fn kubectl(&self, arguments: &[&str], input: &str) -> Result<String> {
        self.run("kubectl", arguments, input)
    }

    pub fn apply(&self, yaml: &str) -> Result<String> {
        self.kubectl(&["apply", "--filename=-"], yaml)
    }

    /// Installs the chart's custom resource definitions.
    pub fn install_definitions(&self) -> Result<()> {
        let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/../deploy/helm/ursa/crds");
        self.kubectl(&["create", "--filename", folder], "")?;
        self.kubectl(&["wait", "--for=condition=Established", "--timeout=60s", "crd", "--all"], "").map(drop)
    }

    /// Lets a zone, not yet started, do only what a service account of the system namespace may.
    pub fn host_as(&self, zone: &mut ControlPlane, account: &str) -> Result<()> {
        let mut access: serde_json::Value = serde_json::from_slice(&fs::read(self.kubeconfig("admin"))?)?;
        let token = self.kubectl(&["create", "token", account, "--namespace", Self::SYSTEM_NAMESPACE], "")?;
        access["users"][0]["user"]["token"] = token.trim().into();
        let home = zone.process.home().to_owned();
        fs::write(home.join("kubeconfig"), access.to_string())?;
        (zone.process.set("KUBECONFIG", "kubeconfig").set("URSA_GENERAL_WORK_DIR", home.display()))
            .set("URSA_RUNTIME_KUBERNETES_ADMISSION_SERVER_PORT", free_port()?);
        Ok(())
    }

    /// Makes a zone, not yet started, this cluster's control plane. Returns the port of its webhooks.
    pub fn host(&self, zone: &mut ControlPlane) -> Result<u16> {
        let port = free_port()?;
        (zone.process.set("URSA_ENVIRONMENT", "kubernetes").set("URSA_STORE_TYPE", "kubernetes"))
            .set("KUBECONFIG", self.kubeconfig(Self::CONTROL_PLANE).display())
            .set("URSA_STORE_KUBERNETES_SYSTEM_NAMESPACE", Self::SYSTEM_NAMESPACE)
            .set("URSA_RUNTIME_KUBERNETES_SERVICE_ACCOUNT_NAME", Self::CONTROL_PLANE)
            .set("URSA_RUNTIME_KUBERNETES_ADMISSION_SERVER_PORT", port);
        Ok(port)
    }
}

fn output(command: &mut Command, input: &str) -> Result<String> {
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
    child.stdin.take().context("no standard input")?.write_all(input.as_bytes())?;
    let output = child.wait_with_output()?;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    Ok(String::from_utf8(output.stdout)?)
}
