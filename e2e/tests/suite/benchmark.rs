//! The benchmark at its smallest, for its counts and not its times.

use std::time::Duration;

use ursa_bench::{Figure, Pace, Variant, Workload};

/// Every step ends with each proxy checked against the benchmark's model.
async fn changes_reach_their_proxies_and_no_others(variant: Variant) {
    let pace = Pace { rounds: 2, window: Duration::from_secs(1), pause: Duration::ZERO };
    let program = ursa_e2e::binary("ursa-cp").unwrap();
    let figures = tokio::task::LocalSet::new().run_until(Workload::Tenth.run(&program, variant, pace)).await.unwrap();
    for figure in [Figure::StrayPushes, Figure::Reconnects, Figure::WarmingTimeouts] {
        assert_eq!(figures.0.get(&figure), Some(&0.0), "{}", figure.title());
    }
}

#[tokio::test]
async fn sotw() {
    changes_reach_their_proxies_and_no_others(Variant::Sotw).await;
}

#[tokio::test]
async fn delta() {
    changes_reach_their_proxies_and_no_others(Variant::Delta).await;
}
