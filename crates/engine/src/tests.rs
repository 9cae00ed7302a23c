use std::sync::atomic::{AtomicU32, Ordering};

use super::*;

#[derive(Clone, PartialEq, Eq, Hash)]
struct Cell(u8);

impl Input for Cell {
    type Value = u8;
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct Parity(u8);

impl Query for Parity {
    type Output = u8;

    fn compute(&self, view: &View<'_>) -> u8 {
        *view.read(&Cell(self.0)) % 2
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct OddCells(Vec<u8>);

impl Query for OddCells {
    type Output = u8;

    fn compute(&self, view: &View<'_>) -> u8 {
        self.0.iter().map(|&cell| *view.get(&Parity(cell))).sum()
    }
}

/// Which lower queries it reads depends on the data, so its height keeps changing.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Maze(u8);

impl Query for Maze {
    type Output = u8;

    fn compute(&self, view: &View<'_>) -> u8 {
        let own = *view.read(&Cell(self.0));
        if self.0 == 0 || own.is_multiple_of(3) {
            return own % 4;
        }
        let first = *view.get(&Maze(own % self.0));
        let second = *view.get(&Maze((first + own / 4) % self.0));
        (first + second + *view.get(&Maze(own % self.0))) % 5
    }
}

fn counts(engine: &mut Engine) -> Vec<(&'static str, u64)> {
    engine.take_counts().into_iter().collect()
}

#[test]
fn only_readers_are_computed_again_and_an_equal_result_stops_there() {
    let mut engine = Engine::default();
    let (left, right) = (engine.watch(&OddCells(vec![0, 1])), engine.watch(&OddCells(vec![1, 2])));
    assert_eq!(counts(&mut engine), [("OddCells", 2), ("Parity", 3)]);

    engine.set(&Cell(0), 2);
    assert_eq!(engine.settle(), []);
    assert_eq!(counts(&mut engine), [("Parity", 1)]);

    engine.set(&Cell(0), 3);
    engine.set(&Cell(9), 1);
    assert_eq!(engine.settle(), [left.id()]);
    assert_eq!(counts(&mut engine), [("OddCells", 1), ("Parity", 1)]);
    assert_eq!((*engine.value(&left), *engine.value(&right)), (1, 0));
}

#[test]
fn a_batch_computes_each_query_once() {
    let mut engine = Engine::default();
    let watch = engine.watch(&OddCells(vec![0, 1, 2]));
    engine.take_counts();
    (0..3).for_each(|cell| engine.set(&Cell(cell), 1));
    engine.settle();
    assert_eq!(counts(&mut engine), [("OddCells", 1), ("Parity", 3)]);
    assert_eq!(*engine.value(&watch), 3);
}

#[test]
fn nothing_is_kept_that_nobody_needs() {
    let mut engine = Engine::default();
    engine.set(&Cell(1), 1);
    let watch = engine.watch(&OddCells(vec![0, 1]));
    assert_eq!(engine.inspect(|view| *view.get(&OddCells(vec![1, 2]))), 1);
    assert_eq!(engine.size(), 5);
    engine.unwatch(watch);
    engine.set(&Cell(1), 0);
    engine.settle();
    assert_eq!(engine.size(), 0);
}

#[test]
fn any_sequence_of_changes_ends_as_a_fresh_build_does() {
    for seed in 0..200 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let (mut engine, mut cells) = (Engine::default(), [0; 12]);
        let mut watches = BTreeMap::new();
        for _ in 0..40 {
            for _ in 0..rng.usize(1..5) {
                let cell = rng.u8(..12);
                cells[usize::from(cell)] = rng.u8(..40);
                engine.set(&Cell(cell), cells[usize::from(cell)]);
            }
            let maze = rng.u8(..12);
            if let Some((watch, _)) = watches.remove(&maze) {
                engine.unwatch(watch);
            } else {
                let watch = engine.watch(&Maze(maze));
                let seen = *engine.value(&watch);
                watches.insert(maze, (watch, seen));
            }
            let changed = engine.settle();

            let mut fresh = Engine::default();
            (0..).zip(cells).for_each(|(cell, value)| fresh.set(&Cell(cell), value));
            for (&maze, (watch, seen)) in &mut watches {
                if changed.contains(&watch.id()) {
                    *seen = *engine.value(watch);
                }
                assert_eq!(*seen, fresh.inspect(|view| *view.get(&Maze(maze))), "seed {seed}");
            }
        }
    }
}

#[test]
fn several_threads_give_the_results_of_one() {
    const CELLS: u8 = 200;
    let mazes: Vec<_> = (0..CELLS).map(Maze).collect();
    for seed in 0..10 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let (mut alone, mut crewed, calls) = (Engine::default(), Engine::default(), Arc::new(AtomicU32::new(0)));
        let counted = calls.clone();
        crewed.employ(Box::new(move |task| {
            counted.fetch_add(1, Ordering::Relaxed);
            std::thread::scope(|scope| (0..4).for_each(|_| drop(scope.spawn(task))));
        }));
        crewed.prepare(&mazes);
        let watches: Vec<_> = mazes.iter().map(|maze| (alone.watch(maze), crewed.watch(maze))).collect();
        for _ in 0..20 {
            for _ in 0..50 {
                let (cell, value) = (Cell(rng.u8(..CELLS)), rng.u8(..));
                alone.set(&cell, value);
                crewed.set(&cell, value);
            }
            let before: Vec<u8> = watches.iter().map(|(one, _)| *alone.value(one)).collect();
            let (_, reported) = (alone.settle(), crewed.settle());
            for ((one, many), before) in watches.iter().zip(before) {
                assert_eq!(alone.value(one), crewed.value(many), "seed {seed}");
                assert!(*alone.value(one) == before || reported.contains(&many.id()), "seed {seed}");
            }
        }
        assert!(calls.load(Ordering::Relaxed) > 20);
    }
}
