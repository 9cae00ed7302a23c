//! The steps of one operator's commit, as the spans of a trace.
//!
//! The commit's random id is the trace's id, and already travels to every zone. A span's id follows from the commit and
//! the step, so each process can name its parent without being told.

use std::{sync::OnceLock, time::SystemTime};

use tokio::sync::mpsc;
use uuid::Uuid;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::metrics::METRICS;

const MOST_WAITING: usize = 4096;

static QUEUE: OnceLock<mpsc::Sender<Span>> = OnceLock::new();

#[derive(Clone, Copy, Debug)]
pub enum Step<'a> {
    /// Where the operator wrote it.
    Write,
    /// On global, until a zone has acknowledged it.
    Send { zone: &'a str },
    /// In that zone, until it is stored.
    Store { zone: &'a str },
    /// On one of the zone's replicas.
    Translate { instance: &'a str },
    /// Until that replica's proxies have accepted it.
    Push { instance: &'a str },
}

impl Step<'_> {
    fn name_and_place(&self) -> (&'static str, &str) {
        match self {
            Self::Write => ("write", ""),
            Self::Send { zone } => ("kds send", zone),
            Self::Store { zone } => ("kds store", zone),
            Self::Translate { instance } => ("translate", instance),
            Self::Push { instance } => ("xds push", instance),
        }
    }

    fn id(&self, commit: Uuid) -> [u8; 8] {
        let (name, place) = self.name_and_place();
        xxh3_64_with_seed(format!("{name}/{place}").as_bytes(), commit.as_u64_pair().0).to_be_bytes()
    }
}

#[derive(Debug)]
pub struct Span {
    pub trace: Uuid,
    pub id: [u8; 8],
    pub parent: Option<[u8; 8]>,
    pub name: &'static str,
    pub start: SystemTime,
    pub end: SystemTime,
    pub attributes: Vec<(&'static str, String)>,
    pub failure: Option<String>,
}

impl Span {
    /// A step that has just ended.
    pub fn new(commit: Uuid, step: Step<'_>, parent: Option<Step<'_>>, start: SystemTime) -> Self {
        Self {
            trace: commit,
            id: step.id(commit),
            parent: parent.map(|parent| parent.id(commit)),
            name: step.name_and_place().0,
            start,
            end: SystemTime::now(),
            attributes: Vec::new(),
            failure: None,
        }
    }

    #[must_use]
    pub fn with(mut self, name: &'static str, value: impl ToString) -> Self {
        self.attributes.push((name, value.to_string()));
        self
    }
}

/// Turns tracing on. Only the first call gets the spans.
pub fn collect() -> mpsc::Receiver<Span> {
    let (sender, receiver) = mpsc::channel(MOST_WAITING);
    QUEUE.get_or_init(|| sender);
    receiver
}

/// Never waits, and does not call `span` while tracing is off.
pub fn record(span: impl FnOnce() -> Span) {
    if QUEUE.get().is_some_and(|queue| queue.try_send(span()).is_err()) {
        METRICS.spans_dropped.inc();
    }
}
