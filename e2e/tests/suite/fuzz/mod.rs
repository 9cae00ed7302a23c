//! Seeded fuzzing of the project's own parsers. `SEEDS=100..500` tries other seeds than the usual few.

mod documents;
mod scalars;

use std::panic::{AssertUnwindSafe, catch_unwind};

use fastrand::Rng;

/// Runs `check` on `rounds` inputs for each seed, and names the seed and the input if it panics.
fn fuzz(rounds: usize, input: impl Fn(&mut Rng) -> Vec<u8>, check: impl Fn(&[u8])) {
    for seed in crate::any_policy::seeds() {
        let mut random = Rng::with_seed(seed);
        for _ in 0..rounds {
            let input = input(&mut random);
            let passed = catch_unwind(AssertUnwindSafe(|| check(&input))).is_ok();
            assert!(passed, "seed {seed} fails on {:?}", String::from_utf8_lossy(&input));
        }
    }
}

/// One of `samples` after a few edits, which put in `words` and parts of the other samples.
fn mutant(random: &mut Rng, samples: &[impl AsRef<str>], words: &[&str]) -> Vec<u8> {
    let sample = |random: &mut Rng| samples[random.usize(..samples.len())].as_ref().as_bytes();
    let span = |random: &mut Rng, length: usize, most: usize| {
        let start = random.usize(..=length);
        start..(start + random.usize(..=most)).min(length)
    };
    let mut bytes = sample(random).to_vec();
    for _ in 0..[0, 1, 1, 1, 2, 3, 8][random.usize(..7)] {
        let other = sample(random);
        let insertion = match random.u8(..10) {
            0 => Vec::new(),
            1 => vec![random.u8(..)],
            2 | 3 => other[span(random, other.len(), 60)].to_vec(),
            4 => words[random.usize(..words.len())].repeat(random.usize(..100)).into(),
            _ => words[random.usize(..words.len())].into(),
        };
        let most = [0, 1, 6][random.usize(..3)];
        let mut place = span(random, bytes.len(), most);
        // A whole value in place of another gets past the syntax, to the validators.
        let ends_value = |byte: &u8| b"\n,}]".contains(byte);
        if let Some(colon) = bytes[place.start..].windows(2).position(|pair| pair == b": ").filter(|_| random.bool()) {
            let start = place.start + colon + 2;
            place = start..bytes[start..].iter().position(ends_value).map_or(bytes.len(), |length| start + length);
        }
        bytes.splice(place, insertion);
    }
    bytes
}
