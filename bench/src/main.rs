use std::{
    num::NonZero,
    path::{Path, PathBuf},
    process::Command,
    time::Duration,
};

use anyhow::{Context, Result, bail};
use clap::{Parser, ValueEnum};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::signal::unix::{SignalKind, signal};
use ursa_bench::{
    Pace, Variant, Workload,
    report::{Outcome, Report, name},
};

/// Measures a Kuma-compatible control plane, alone or beside another.
#[derive(Parser)]
struct Arguments {
    /// The control plane's binary
    subject: PathBuf,
    /// Another one, to run the scoped, tenth and full workloads on as well
    #[arg(long, value_name = "BINARY")]
    peer: Option<PathBuf>,
    /// The workloads to run [default: all]
    #[arg(long, value_delimiter = ',')]
    workloads: Vec<Workload>,
    /// The xDS variants for the scoped, tenth and full workloads. The others use the first
    #[arg(long, value_delimiter = ',', default_value = "sotw,delta")]
    variants: Vec<Variant>,
    /// How often each change is made, unless the window ends first
    #[arg(long, default_value_t = 25, value_parser = clap::value_parser!(u8).range(1..=50))]
    rounds: u8,
    /// How many seconds each measurement lasts
    #[arg(long, default_value_t = 20)]
    window: u16,
    /// Where results.json and chart.svg go
    #[arg(long, value_name = "FOLDER", default_value = "target/bench")]
    out: PathBuf,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let (arguments, files) = (Arguments::parse(), getrlimit(Resource::Nofile).maximum);
    setrlimit(Resource::Nofile, Rlimit { current: files, maximum: files })?;
    let (tasks, mut terminate) = (tokio::task::LocalSet::new(), signal(SignalKind::terminate())?);
    // Dropping the run stops the processes that it started.
    tokio::select! {
        result = tasks.run_until(run(arguments)) => result,
        _ = tokio::signal::ctrl_c() => bail!("interrupted"),
        _ = terminate.recv() => bail!("terminated"),
    }
}

async fn run(arguments: Arguments) -> Result<()> {
    let (subject, peer) = (Program::at(&arguments.subject)?, arguments.peer.as_deref().map(Program::at).transpose()?);
    let window = Duration::from_secs(arguments.window.into());
    let pace = Pace { rounds: arguments.rounds.into(), window, pause: Duration::from_millis(100) };
    let mut report = Report {
        subject: subject.version.clone(),
        peer: peer.as_ref().map(|peer| peer.version.clone()),
        cores: std::thread::available_parallelism().map_or(1, NonZero::get),
        outcomes: Vec::new(),
    };
    let workloads = if arguments.workloads.is_empty() { Workload::value_variants() } else { &arguments.workloads };
    for &workload in workloads {
        for &variant in arguments.variants.iter().take(if workload.is_compared() { usize::MAX } else { 1 }) {
            let measure = async |program: &Program| {
                eprintln!("{}, {}, {}", name(&workload), name(&variant), program.version);
                workload.run(&program.path, variant, pace).await
            };
            let mut outcome = Outcome { workload, variant, subject: measure(&subject).await?, peer: None };
            if let Some(peer) = peer.as_ref().filter(|_| workload.is_compared()) {
                outcome.peer = Some(measure(peer).await?);
            }
            report.outcomes.push(outcome);
            report.save(&arguments.out)?;
        }
    }
    print!("{}", report.table());
    eprintln!("The results and a chart are in {}.", arguments.out.display());
    Ok(())
}

struct Program {
    path: PathBuf,
    version: String,
}

impl Program {
    fn at(path: &Path) -> Result<Self> {
        let found = path.canonicalize().and_then(|path| Ok((Command::new(&path).arg("version").output()?, path)));
        let (output, path) = found.with_context(|| format!("cannot run {}", path.display()))?;
        let said = [output.stdout, output.stderr].concat();
        Ok(Self { path, version: String::from_utf8_lossy(&said).lines().next().unwrap_or_default().replace(':', "") })
    }
}
