//! The demo's processes, ports and files.

use std::{
    env, fs,
    net::{Ipv4Addr, TcpListener},
    ops::Range,
    path::{Path, PathBuf},
    process::Stdio,
    time::Duration,
};

use anyhow::{Context, Result, anyhow, bail, ensure};
use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;
use tokio::{
    process::{Child, Command},
    signal::unix::{SignalKind, signal},
    time::timeout,
};

/// Below the ports that outgoing connections take, so that one found free stays free until it is used.
const PORTS: Range<u16> = 20_000..32_000;
/// Envoy's admin sockets lie under the directory, and a socket's path may have about 100 bytes.
const LONGEST_TEMP_DIR: usize = 40;
const STOP_TIMEOUT: Duration = Duration::from_secs(10);
/// How Ursa and Envoy mark a log line that may explain a failure.
const COMPLAINTS: [&str; 6] = ["ERROR", "WARN", "Error: ", "[critical]", "[error]", "[warning][config]"];

pub struct Machine {
    pub envoy: PathBuf,
    /// Declared before the directory, so that they are dropped first.
    processes: Vec<(String, Child)>,
    directory: TempDir,
    next_port: u16,
}

impl Machine {
    pub fn new(envoy: Option<PathBuf>) -> Result<Self> {
        let envoy = envoy.or_else(|| find("envoy"));
        let envoy = envoy.context("there is no envoy on PATH: install Envoy 1.36 or later, or pass --envoy <PATH>")?;
        ensure!(envoy.is_file(), "there is no Envoy at {}", envoy.display());
        let parent = Some(env::temp_dir()).filter(|path| path.as_os_str().len() <= LONGEST_TEMP_DIR);
        let directory = TempDir::with_prefix_in("ursa-demo-", parent.unwrap_or_else(|| "/tmp".into()));
        let directory = directory.context("cannot make a temporary directory")?;
        // It will hold keys and tokens.
        fs::set_permissions(directory.path(), std::os::unix::fs::PermissionsExt::from_mode(0o700))?;
        Ok(Self {
            envoy: std::path::absolute(envoy)?,
            processes: Vec::new(),
            directory,
            next_port: fastrand::u16(PORTS),
        })
    }

    pub fn directory(&self) -> &Path {
        self.directory.path()
    }

    pub fn port(&mut self) -> Result<u16> {
        let mut candidates = (self.next_port..PORTS.end).chain(PORTS);
        let port = candidates.find(|port| TcpListener::bind((Ipv4Addr::UNSPECIFIED, *port)).is_ok());
        let port = port.context("there is no free port")?;
        self.next_port = port + 1;
        Ok(port)
    }

    /// Runs `program run` with only these settings, logging to `<name>.log`.
    pub fn start(&mut self, name: &str, program: &str, settings: &[(&str, String)]) -> Result<()> {
        let path = find(program).with_context(|| format!("{program} is neither beside ursactl nor on PATH"))?;
        let log = fs::File::create(self.log(name))?;
        let inherited =
            env::vars_os().filter(|(name, _)| !matches!(name.as_encoded_bytes().get(..5), Some(b"URSA_" | b"KUMA_")));
        let mut command = Command::new(path);
        command.arg("run").env_clear().envs(inherited);
        command.envs(settings.iter().map(|(name, value)| (format!("URSA_{name}"), value)));
        command.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log).kill_on_drop(true);
        self.processes.push((name.into(), command.spawn().with_context(|| format!("cannot start {program}"))?));
        Ok(())
    }

    pub async fn unless_one_exits<T>(&mut self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let mut exits = signal(SignalKind::child())?;
        let watch = async {
            loop {
                for (name, process) in &mut self.processes {
                    if let Some(status) = process.try_wait()? {
                        bail!("{name} stopped ({status})");
                    }
                }
                exits.recv().await;
            }
        };
        tokio::select! {
            result = work => result,
            exited = watch => exited,
        }
    }

    /// Adds what the logs say went wrong, since they are about to be removed.
    pub fn with_complaints(&self, error: &anyhow::Error) -> anyhow::Error {
        let mut message = format!("{error:#}");
        for (name, _) in &self.processes {
            let log = fs::read_to_string(self.log(name)).unwrap_or_default();
            let is_complaint = |line: &&str| COMPLAINTS.iter().any(|mark| line.contains(mark));
            let complaints: Vec<_> = log.lines().filter(is_complaint).collect();
            message.extend(
                complaints[complaints.len().saturating_sub(3)..].iter().map(|line| format!("\n  {name}: {line}")),
            );
        }
        anyhow!(message)
    }

    pub async fn stop(mut self) {
        for pid in self.processes.iter().filter_map(|(_, process)| Pid::from_raw(process.id()?.try_into().ok()?)) {
            _ = kill_process(pid, Signal::TERM);
        }
        for (_, process) in &mut self.processes {
            if timeout(STOP_TIMEOUT, process.wait()).await.is_err() {
                _ = process.kill().await;
            }
        }
    }

    fn log(&self, name: &str) -> PathBuf {
        self.directory().join(format!("{name}.log"))
    }
}

/// Looks beside this program first, where `cargo build` and `cargo install` put its siblings.
fn find(program: &str) -> Option<PathBuf> {
    let beside = env::current_exe().ok().and_then(|own| Some(own.parent()?.to_owned()));
    let path = env::var_os("PATH").unwrap_or_default();
    beside
        .into_iter()
        .chain(env::split_paths(&path))
        .map(|directory| directory.join(program))
        .find(|found| found.is_file())
}
