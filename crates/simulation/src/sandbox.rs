//! Makes a run depend on its seed alone. `mad_turmoil` replaces the C library's clocks and `getrandom`, so the product's
//! timestamps, ids and hash maps, and tokio's choice among ready branches, all follow from it.

use std::{fmt, sync::Arc, thread, time::Duration};

use mad_turmoil::time::SimClocksGuard;
use rand::{SeedableRng, rngs::StdRng};

use crate::{scenario, world::World};

pub const FAILED: &str = "FAILED";
const TICK: Duration = Duration::from_secs(1);

pub struct Outcome {
    pub violation: Option<String>,
    events: usize,
    hash: u64,
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:016x} ({} events)", self.hash, self.events)?;
        self.violation.as_ref().map_or(Ok(()), |violation| write!(f, " {FAILED}: {violation}"))
    }
}

/// Once in a process: a second run would find statics filled and counters moved on, which changes its dice.
pub fn run(seed: u64, aloud: bool) -> Outcome {
    mad_turmoil::rand::set_rng(StdRng::seed_from_u64(seed));
    // tokio would hide a panic in one of the product's tasks.
    let explain = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        explain(panic);
        std::process::exit(101);
    }));
    let _clocks = SimClocksGuard::init();
    let world = Arc::new(World::new(seed, aloud));
    // A new thread draws new keys for its hash maps.
    thread::scope(|scope| drop(scope.spawn(|| simulate(seed, &world)).join()));
    let (events, hash) = world.digest();
    Outcome { violation: world.violation(), events, hash }
}

/// Everything runs on one of turmoil's hosts, which is there for its clock.
fn simulate(seed: u64, world: &Arc<World>) {
    fastrand::seed(seed);
    let mut simulation =
        turmoil::Builder::new().rng_seed(seed).tick_duration(TICK).simulation_duration(Duration::MAX).build();
    let inside = world.clone();
    simulation.client("everything", async move {
        if let Some(Err(error)) = inside.over.run_until_cancelled(scenario::run(&inside)).await {
            inside.fail(format!("{error:#}"));
        }
        inside.over.cancel();
        Ok(())
    });
    if let Err(error) = simulation.run() {
        world.fail(error.to_string());
    }
}
