//! Runs global, zones and model proxies under seeded faults, and checks what happened against a model.
//!
//! With no argument, it runs the quick seeds. `--seeds FIRST..END` runs others, and `--replay SEED` prints one's history.

mod convergence;
mod database;
mod faults;
mod model;
mod network;
mod operator;
mod proxy;
mod revisions;
mod rollouts;
mod sandbox;
mod scenario;
mod site;
mod world;

use std::{
    env, io,
    ops::Range,
    process::{Command, Stdio},
    thread,
};

use anyhow::{Context, Result, ensure};
use parking_lot::Mutex;
use tracing_subscriber::EnvFilter;

const QUICK: Range<u64> = 0..50;

fn main() -> Result<()> {
    let arguments: Vec<String> = env::args().skip(1).collect();
    match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["--seeds", seeds] => pass(range(seeds)?).map(drop),
        ["--replay", seed] => replay(seed.parse().context("the seed must be a number")?),
        ["--quietly", seed] => {
            println!("{seed} {}", sandbox::run(seed.parse()?, false));
            Ok(())
        }
        // Cargo passes the filter that is meant for other tests to this one too.
        ref filters if filters.iter().any(|it| !it.starts_with('-') && !"simulation".contains(it)) => Ok(()),
        _ => a_seed_replays_its_run(&pass(QUICK)?),
    }
}

fn range(text: &str) -> Result<Range<u64>> {
    let parse = || text.split_once("..").and_then(|(first, end)| Some(first.parse().ok()?..end.parse().ok()?));
    parse().filter(|seeds| !seeds.is_empty()).with_context(|| format!("{text:?} is not a range such as 0..1000"))
}

/// Returns each seed's line, which has the hash of its history.
fn pass(seeds: Range<u64>) -> Result<Vec<String>> {
    let seeds = Mutex::new(seeds);
    let next = || seeds.lock().next();
    let work = || std::iter::from_fn(next).map(in_a_process).collect::<Result<Vec<_>>>();
    let mut lines = Vec::new();
    thread::scope(|scope| {
        let workers: Vec<_> = (0..thread::available_parallelism()?.get()).map(|_| scope.spawn(work)).collect();
        for worker in workers {
            lines.extend(worker.join().ok().context("a worker panicked")??);
        }
        anyhow::Ok(())
    })?;
    let failed = lines.iter().filter(|line| line.contains(sandbox::FAILED)).count();
    println!("simulation: {} seeds passed, {failed} failed", lines.len() - failed);
    ensure!(failed == 0, "to see what a seed did, run `make simulate SEED=<seed>`");
    Ok(lines)
}

fn in_a_process(seed: u64) -> Result<String> {
    let mut command = Command::new(env::current_exe()?);
    let output = command.args(["--quietly", &seed.to_string()]).stderr(Stdio::inherit()).output()?;
    ensure!(output.status.success(), "seed {seed} ended its process: {}", output.status);
    let line = String::from_utf8(output.stdout)?;
    if line.contains(sandbox::FAILED) {
        print!("seed {line}");
    }
    Ok(line)
}

/// Run again, a seed does to the millisecond what it did before.
fn a_seed_replays_its_run(lines: &[String]) -> Result<()> {
    for seed in QUICK.step_by(3) {
        ensure!(lines.contains(&in_a_process(seed)?), "seed {seed} did something else the second time");
    }
    println!("simulation: each seed that was run again had the same history");
    Ok(())
}

fn replay(seed: u64) -> Result<()> {
    let filter = EnvFilter::try_from_default_env().unwrap_or_else(|_| "off".into());
    tracing_subscriber::fmt().with_env_filter(filter).without_time().with_writer(io::stdout).init();
    let outcome = sandbox::run(seed, true);
    println!("{seed} {outcome}");
    ensure!(outcome.violation.is_none(), "seed {seed} failed");
    Ok(())
}
