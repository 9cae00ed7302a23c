//! What every part of a run shares: its dice, its history, and the model that judges it.

use std::{
    fmt::Display,
    hash::{DefaultHasher, Hash, Hasher},
    ops::Range,
    time::Duration,
};

use fastrand::Rng;
use parking_lot::Mutex;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use crate::{model::Model, rollouts::Judge};

/// Many times what any seed needs.
const MOST_EVENTS: usize = 20_000;

pub struct World {
    /// Cancelled at the first violation, or at the end.
    pub over: CancellationToken,
    pub rollouts: Mutex<Judge>,
    aloud: bool,
    dice: Mutex<Rng>,
    history: Mutex<(usize, DefaultHasher)>,
    model: Mutex<Model>,
    violation: Mutex<Option<String>>,
}

impl World {
    pub fn new(seed: u64, aloud: bool) -> Self {
        let (over, rollouts, history, model, violation) = Default::default();
        Self { over, rollouts, aloud, dice: Mutex::new(Rng::with_seed(!seed)), history, model, violation }
    }

    pub fn chance(&self, percent: u8) -> bool {
        self.dice.lock().u8(..100) < percent
    }

    pub fn pick<'a, T>(&self, choices: &'a [T]) -> &'a T {
        &choices[self.dice.lock().usize(..choices.len())]
    }

    pub fn millis(&self, range: Range<u64>) -> Duration {
        Duration::from_millis(self.dice.lock().u64(range))
    }

    pub async fn pause(&self, millis: Range<u64>) {
        sleep(self.millis(millis)).await;
    }

    pub fn note(&self, who: &str, what: impl Display) {
        if self.over.is_cancelled() {
            return;
        }
        let line = format!("{:>8.3} {who:<13} {what}", turmoil::sim_elapsed().unwrap_or_default().as_secs_f64());
        if self.aloud {
            println!("{line}");
        }
        let (events, hasher) = &mut *self.history.lock();
        line.hash(hasher);
        *events += 1;
        if *events > MOST_EVENTS {
            self.fail("something is going round in circles".into());
        }
    }

    /// Tells the model of an event, which it may find to be impossible.
    pub fn check(&self, event: impl FnOnce(&mut Model) -> Result<(), String>) {
        if let Err(violation) = self.model(event) {
            self.fail(violation);
        }
    }

    pub fn model<T>(&self, read: impl FnOnce(&mut Model) -> T) -> T {
        read(&mut self.model.lock())
    }

    pub fn fail(&self, violation: String) {
        if !self.over.is_cancelled() {
            *self.violation.lock() = Some(violation);
            self.over.cancel();
        }
    }

    pub fn violation(&self) -> Option<String> {
        self.violation.lock().clone()
    }

    /// The number of events, and their hash.
    pub fn digest(&self) -> (usize, u64) {
        let (events, hasher) = &*self.history.lock();
        (*events, hasher.finish())
    }
}
