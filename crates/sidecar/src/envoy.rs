//! The Envoy process.

use std::{
    env,
    ffi::OsString,
    os::unix::process::{CommandExt, parent_id},
    path::{Path, PathBuf},
    process::Stdio,
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use clap::{Arg, ArgMatches, value_parser};
use rustix::process::{Pid, Signal, kill_process};
use tokio::{
    process::{Child, Command},
    time::timeout,
};

use crate::settings;

pub const TETHER: &str = "tether";
/// Datadog's tracer reports on itself as Envoy drops it, through freed memory. So changing a MeshTrace could crash Envoy.
const DATADOG_TELEMETRY: &str = "DD_INSTRUMENTATION_TELEMETRY_ENABLED";
const OLDEST_SUPPORTED: (u32, u32) = (1, 36);
const VERSION_TIMEOUT: Duration = Duration::from_secs(30);
const EXIT_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Debug, Default, PartialEq)]
pub struct Version {
    pub number: String,
    pub build: String,
}

impl Version {
    pub async fn of(binary: &Path) -> Result<Self> {
        let output = Command::new(binary).arg("--version").stdin(Stdio::null()).kill_on_drop(true).output();
        let output = async { anyhow::Ok(timeout(VERSION_TIMEOUT, output).await??) };
        let output = output.await.with_context(|| format!("cannot run Envoy at {}", binary.display()))?;
        Self::parse(&String::from_utf8_lossy(&output.stdout)).with_context(|| {
            format!(
                "{} did not print an Envoy version: {}",
                binary.display(),
                String::from_utf8_lossy(&output.stderr).trim()
            )
        })
    }

    /// From `envoy  version: <commit>/1.38.2/Clean/RELEASE/BoringSSL`.
    fn parse(output: &str) -> Option<Self> {
        let build = output.rsplit_once("version:")?.1.trim();
        Some(Self { number: build.split('/').nth(1)?.to_owned(), build: build.to_owned() })
    }

    pub fn is_supported(&self) -> bool {
        let mut parts = self.number.split('.').map(|part| part.parse().unwrap_or_default());
        parts.next().zip(parts.next()).is_some_and(|version| version >= OLDEST_SUPPORTED)
    }
}

pub fn locate(binary: &str) -> Result<PathBuf> {
    if binary.contains('/') {
        return Ok(binary.into());
    }
    let beside = env::current_exe().ok().and_then(|own| Some(own.parent()?.to_owned()));
    let path = env::var_os("PATH").unwrap_or_default();
    let mut candidates = beside.into_iter().chain(env::split_paths(&path)).map(|directory| directory.join(binary));
    let found = candidates.find(|candidate| candidate.is_file());
    found.with_context(|| format!("there is no {binary} on PATH: install Envoy, or say where it is with --binary-path"))
}

pub fn start(binary: &Path, bootstrap: &Path, settings: &settings::Envoy) -> Result<Child> {
    let mut command = Command::new(env::current_exe()?);
    command.args([TETHER, &std::process::id().to_string(), "--"]).arg(binary).arg("--config-path").arg(bootstrap);
    command.args(["--disable-hot-restart", "--log-level", &settings.log_level, "--drain-strategy", "immediate"]);
    command.args(["--drain-time-s", &settings.drain_time.as_secs().to_string()]);
    match settings.concurrency {
        0 => command.arg("--cpuset-threads"),
        workers => command.args(["--concurrency", &workers.to_string()]),
    };
    if let Some(levels) = &settings.component_log_level {
        command.args(["--component-log-level", levels]);
    }
    if env::var_os(DATADOG_TELEMETRY).is_none() {
        command.env(DATADOG_TELEMETRY, "false");
    }
    command.stdin(Stdio::null()).kill_on_drop(true).spawn().context("cannot start Envoy")
}

/// Asks Envoy to exit, so that it flushes its logs, and insists if it does not.
pub async fn stop(envoy: &mut Child) -> Result<()> {
    if let Some(pid) = envoy.id().and_then(|id| Pid::from_raw(id.try_into().ok()?)) {
        kill_process(pid, Signal::TERM)?;
    }
    if timeout(EXIT_TIMEOUT, envoy.wait()).await.is_err() {
        envoy.kill().await?;
    }
    Ok(())
}

/// Envoy must not outlive this program, even one that is killed. Only the child itself can arrange that, and
/// between fork and exec it would take unsafe code. So the child is this program again, which then becomes Envoy.
pub fn tether_command() -> clap::Command {
    let parent = Arg::new("parent").required(true).value_parser(value_parser!(u32));
    let command = Arg::new("command").required(true).num_args(1..).value_parser(value_parser!(OsString));
    clap::Command::new(TETHER).hide(true).args([parent, command])
}

pub fn become_tethered(arguments: &ArgMatches) -> Result<()> {
    #[cfg(target_os = "linux")]
    rustix::process::set_parent_process_death_signal(Some(Signal::KILL))?;
    ensure!(arguments.get_one("parent") == Some(&parent_id()), "the process that wanted Envoy has gone");
    let mut command = arguments.get_many::<OsString>("command").into_iter().flatten();
    let program = command.next().context("no program was named")?;
    Err(std::process::Command::new(program).args(command).exec()).context("cannot start Envoy")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn versions_are_read_from_envoys_output() {
        let parse =
            |number| Version::parse(&format!("\n/opt/envoy  version: abc/{number}/Clean/RELEASE/BoringSSL\n\n"));
        assert_eq!(parse("1.38.2").unwrap().build, "abc/1.38.2/Clean/RELEASE/BoringSSL");
        assert!(parse("1.40.0-dev").unwrap().is_supported() && !parse("1.9.1").unwrap().is_supported());
        assert_eq!(Version::parse("bash 5.2"), None);
    }
}
