//! The commands for a container's lifecycle hooks, which then need no other program in the image.

use std::{
    fs,
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, Result, anyhow, bail};
use clap::{ArgMatches, Args, Command, FromArgMatches};
use reqwest::{Client, Url};
use rustix::process::{Pid, Signal, getpid, kill_process};
use tokio::time::{sleep, timeout};

pub const WAIT: &str = "wait";
pub const DRAIN: &str = "drain";

#[derive(Args)]
struct Wait {
    /// Where readiness is reported
    #[arg(long, default_value = "http://127.0.0.1:9902/ready")]
    url: Url,
    /// A socket to ask on, such as that of Envoy's admin interface
    #[arg(long, value_name = "PATH")]
    unix_socket: Option<PathBuf>,
    /// How long to wait
    #[arg(long, value_name = "DURATION", default_value = "180s", value_parser = duration)]
    timeout: Duration,
    /// How long one request may take
    #[arg(long, value_name = "DURATION", default_value = "3s", value_parser = duration)]
    request_timeout: Duration,
    /// The pause between requests
    #[arg(long, value_name = "DURATION", default_value = "100ms", value_parser = duration)]
    check_frequency: Duration,
}

pub fn commands() -> [Command; 2] {
    [
        Wait::augment_args(Command::new(WAIT)).about("Wait until the running proxy is ready"),
        Command::new(DRAIN).about("Make the running proxy drain its inbound connections, as SIGUSR2 does"),
    ]
}

pub fn wait(flags: &ArgMatches) -> Result<()> {
    let options = Wait::from_arg_matches(flags)?;
    let mut client = Client::builder().no_proxy().tls_certs_only([]).timeout(options.request_timeout);
    if let Some(path) = options.unix_socket.as_deref() {
        client = client.unix_socket(path);
    }
    let (client, mut last) = (client.build()?, anyhow!("it has not answered"));
    let until_ready = async {
        while let Err(error) = async { client.get(options.url.clone()).send().await?.error_for_status() }.await {
            last = error.into();
            sleep(options.check_frequency).await;
        }
    };
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let outcome = runtime.block_on(async { timeout(options.timeout, until_ready).await });
    outcome.map_err(|_| last.context(format!("the proxy is not ready after {:?}", options.timeout)))
}

pub fn drain() -> Result<()> {
    let processes = fs::read_dir("/proc").context("cannot look for the proxy in /proc; send it SIGUSR2")?;
    let ids = processes.filter_map(|entry| Pid::from_raw(entry.ok()?.file_name().to_str()?.parse().ok()?));
    match ids.filter(|id| *id != getpid() && is_proxy(*id)).collect::<Vec<_>>()[..] {
        [id] => kill_process(id, Signal::USR2).context("cannot signal the proxy"),
        [] => bail!("this user has no `ursa-dp run` here"),
        _ => bail!("several proxies are running; send SIGUSR2 to the one that is meant"),
    }
}

/// Whether it is this same program, running a proxy on this same network.
fn is_proxy(id: Pid) -> bool {
    let folder = Path::new("/proc").join(id.as_raw_nonzero().to_string());
    let shared = |link| {
        let (its, own) = (fs::read_link(folder.join(link)), fs::read_link(Path::new("/proc/self").join(link)));
        its.is_ok_and(|its| own.is_ok_and(|own| own == its))
    };
    let runs = |words: Vec<u8>| words.split(|byte| *byte == 0).any(|word| word == b"run");
    shared("exe") && shared("ns/net") && fs::read(folder.join("cmdline")).is_ok_and(runs)
}

fn duration(text: &str) -> Result<Duration, &'static str> {
    let duration = text.parse::<ursa_model::Duration>().ok().filter(|it| *it > ursa_model::Duration::ZERO);
    duration.map(ursa_model::Duration::to_std).ok_or("expected a duration with a unit, such as 500ms or 30s")
}
