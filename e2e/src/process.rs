use std::{
    collections::BTreeMap,
    fs::{self, File},
    os::unix::process::CommandExt,
    path::{Path, PathBuf},
    process::{Child, Command, ExitStatus, Stdio},
};

use anyhow::{Context, Result, ensure};
use rustix::process::{Pid, Signal, kill_process, kill_process_group};
use serde_json::Value;
use tempfile::TempDir;

use crate::{ControlPlane, eventually};

const LOG_LINES_SHOWN: usize = 25;

/// One of the project's binaries, from the build that this test belongs to.
pub fn binary(name: &str) -> Result<PathBuf> {
    let test = std::env::current_exe()?;
    let path = test.ancestors().nth(2).context("the test is not in a target folder")?.join(name);
    ensure!(path.exists(), "{name} is not built; run `make test`");
    Ok(path)
}

/// A restartable child with a folder of its own, and an environment that holds only what it is given.
pub struct Process {
    pub name: String,
    pub env: BTreeMap<String, String>,
    pub(crate) program: PathBuf,
    home: TempDir,
    arguments: Vec<String>,
    child: Option<Child>,
}

impl Process {
    pub fn new(name: &str, program: &str) -> Result<Self> {
        Self::at(name, binary(program)?)
    }

    /// For a program that is not the project's.
    pub fn at(name: &str, program: PathBuf) -> Result<Self> {
        let home = TempDir::with_prefix("ursa-")?;
        Ok(Self { name: name.to_owned(), env: BTreeMap::new(), program, home, arguments: Vec::new(), child: None })
    }

    /// Its working and home directory.
    pub fn home(&self) -> &Path {
        self.home.path()
    }

    pub fn set(&mut self, variable: &str, value: impl ToString) -> &mut Self {
        self.env.insert(variable.to_owned(), value.to_string());
        self
    }

    pub fn command(&self) -> Command {
        let mut command = Command::new(&self.program);
        command.env_clear().env("HOME", self.home()).current_dir(self.home()).stdin(Stdio::null());
        if self.is_kumas() {
            command.envs(self.env.iter().map(|(name, value)| (name.replace("URSA_", "KUMA_"), value)));
            command.env("KUMA_REPORTS_ENABLED", "false");
        } else {
            command.envs(&self.env);
        }
        command
    }

    pub(crate) fn is_kumas(&self) -> bool {
        self.program.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"kuma"))
    }

    pub fn start(&mut self, arguments: &[&str]) -> Result<()> {
        self.arguments = arguments.iter().map(ToString::to_string).collect();
        self.restart()
    }

    /// Starts it as it was last started.
    pub fn restart(&mut self) -> Result<()> {
        self.kill();
        let log = File::options().create(true).append(true).open(self.home().join("log"))?;
        self.child =
            Some(self.command().args(&self.arguments).stdout(log.try_clone()?).stderr(log).process_group(0).spawn()?);
        Ok(())
    }

    /// Starts it as the proxy that `resource` describes.
    pub fn start_against(
        &mut self,
        zone: &ControlPlane,
        resource: &Value,
        token: &str,
        arguments: &[&str],
    ) -> Result<()> {
        fs::write(self.home().join("resource.json"), resource.to_string())?;
        self.start_with_token(zone, token, &[arguments, &["--dataplane-file=resource.json"]].concat())
    }

    pub(crate) fn start_with_token(&mut self, zone: &ControlPlane, token: &str, arguments: &[&str]) -> Result<()> {
        fs::write(self.home().join("token"), token)?;
        let address = format!("--cp-address=https://localhost:{}", zone.xds_port);
        let trust = format!("--ca-cert-file={}", zone.certificate());
        self.start(&[arguments, &[&address, &trust, "--dataplane-token-file=token"]].concat())
    }

    pub fn id(&self) -> Option<u32> {
        self.child.as_ref().map(Child::id)
    }

    /// Ends it and its children at once.
    pub fn kill(&mut self) {
        if let Some(mut child) = self.child.take() {
            let _ = kill_process_group(Pid::from_child(&child), Signal::KILL);
            let _ = child.wait();
        }
    }

    pub fn pid(&self) -> Result<Pid> {
        Ok(Pid::from_child(self.child.as_ref().context("it is not running")?))
    }

    pub fn signal(&self, signal: Signal) -> Result<()> {
        Ok(kill_process(self.pid()?, signal)?)
    }

    /// As [`Self::signal`], and to its children too.
    pub fn signal_all(&self, signal: Signal) -> Result<()> {
        Ok(kill_process_group(self.pid()?, signal)?)
    }

    /// Asks it to stop, and waits until it has.
    pub async fn terminate(&mut self) -> Result<ExitStatus> {
        self.signal(Signal::TERM)?;
        let child = self.child.as_mut().context("it is not running")?;
        let status = eventually(async || child.try_wait()?.context("it is still running")).await?;
        self.child = None;
        Ok(status)
    }

    pub fn log(&self) -> String {
        fs::read_to_string(self.home().join("log")).unwrap_or_default()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
        if std::thread::panicking() {
            let log = self.log();
            let lines: Vec<&str> = log.lines().collect();
            eprintln!("--- {}\n{}", self.name, lines[lines.len().saturating_sub(LOG_LINES_SHOWN)..].join("\n"));
        }
    }
}
