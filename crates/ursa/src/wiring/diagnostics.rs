//! The diagnostics port: `/healthy`, `/ready` and `/metrics`.

use std::sync::{Arc, OnceLock};

use axum::{Router, extract::State, http::StatusCode, routing::get};
use tokio::sync::watch;
use ursa_store::Store;

/// What the control plane waits for, if it is not ready.
pub(super) type Readiness = watch::Sender<Option<&'static str>>;

#[derive(Clone)]
pub(super) struct Diagnostics {
    pub readiness: Readiness,
    /// Once it is open.
    pub store: Arc<OnceLock<Store>>,
}

impl Diagnostics {
    pub fn router(self) -> Router {
        let pages = Router::new().route("/healthy", get("healthy\n")).route("/ready", get(ready));
        pages.route("/metrics", get(metrics)).with_state(self)
    }
}

/// A control plane stays ready while its store or global is down, since it still serves what it knows.
async fn ready(State(state): State<Diagnostics>) -> (StatusCode, String) {
    match *state.readiness.borrow() {
        None => (StatusCode::OK, "ready\n".to_owned()),
        Some(reason) => (StatusCode::SERVICE_UNAVAILABLE, format!("not ready: {reason}\n")),
    }
}

/// In Prometheus's text format.
async fn metrics(State(state): State<Diagnostics>) -> String {
    let version = format!("{{version=\"{}\"}}", env!("CARGO_PKG_VERSION"));
    let switch = |on: bool| [(String::new(), usize::from(on))];
    let mut page = gauge("build_info", "The version that runs.", [(version, 1)]);
    page += &gauge("ready", "Whether this replica is ready.", switch(state.readiness.borrow().is_none()));
    if let Some(store) = state.store.get() {
        let (snapshot, leads) = (store.snapshot(), store.membership().borrow().fence.is_some());
        let counts = store.registry().kinds().map(|kind| (format!("{{kind=\"{kind}\"}}"), snapshot.count(kind)));
        page += &gauge("leader", "Whether this replica leads.", switch(leads));
        page += &gauge("resources", "How many resources of a kind are stored.", counts);
    }
    page
}

fn gauge(name: &str, help: &str, samples: impl IntoIterator<Item = (String, usize)>) -> String {
    let lines: String = samples.into_iter().map(|(labels, value)| format!("ursa_{name}{labels} {value}\n")).collect();
    format!("# HELP ursa_{name} {help}\n# TYPE ursa_{name} gauge\n{lines}")
}
