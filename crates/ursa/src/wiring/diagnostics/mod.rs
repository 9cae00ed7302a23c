//! The diagnostics port: `/healthy`, `/ready` and `/metrics`.

mod gauges;

use std::sync::{Arc, Mutex, OnceLock};

use axum::{
    Router,
    extract::State,
    http::{StatusCode, header::CONTENT_TYPE},
    response::IntoResponse,
    routing::get,
};
use tokio::sync::watch;
use ursa_observe::metrics::{self, METRICS};
use ursa_store::Store;

use super::Tasks;

/// What the control plane waits for, if it is not ready.
pub(super) type Readiness = watch::Sender<Option<&'static str>>;

#[derive(Clone)]
pub(super) struct Diagnostics {
    pub readiness: Readiness,
    /// Once it is open.
    pub store: Arc<OnceLock<Store>>,
    pub tasks: Tasks,
    pub is_global: bool,
}

impl Diagnostics {
    pub fn router(self) -> Router {
        let pages = Router::new().route("/healthy", get("healthy\n")).route("/ready", get(ready));
        pages.route("/metrics", get(scrape)).with_state(self)
    }
}

/// A control plane stays ready while its store or global is down, since it still serves what it knows.
async fn ready(State(state): State<Diagnostics>) -> (StatusCode, String) {
    match *state.readiness.borrow() {
        None => (StatusCode::OK, "ready\n".to_owned()),
        Some(reason) => (StatusCode::SERVICE_UNAVAILABLE, format!("not ready: {reason}\n")),
    }
}

async fn scrape(State(state): State<Diagnostics>) -> impl IntoResponse {
    /// A scrape clears some gauges before it sets them, which another must not see.
    static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
    let page = tokio::task::spawn_blocking(move || {
        let _turn = ONE_AT_A_TIME.lock();
        METRICS.ready.set(state.readiness.borrow().is_none().into());
        gauges::of_process(&state.tasks.certificates());
        state.store.get().inspect(|store| gauges::of_store(store, state.is_global));
        metrics::page()
    });
    page.await.map(|page| ([(CONTENT_TYPE, metrics::CONTENT_TYPE)], page)).or(Err(StatusCode::INTERNAL_SERVER_ERROR))
}

#[test]
fn the_reference_page_of_metrics_is_current() {
    let mut page = "# Metrics\n\n<!-- Generated from crates/observe/src/metrics.rs. -->\n\n\
        Each control plane serves these at `/metrics` on its diagnostics port. See [monitoring](../monitoring.md).\n\n\
        | Name | Type | Label | Meaning |\n|---|---|---|---|\n"
        .to_owned();
    for metrics::Description { name, kind, label, help } in metrics::descriptions() {
        page +=
            &format!("| `{name}` | {kind} | {} | {help} |\n", label.map(|it| format!("`{it}`")).unwrap_or_default());
    }
    expect_test::expect_file!["../../../../../docs/reference/metrics.md"].assert_eq(&page);
}
