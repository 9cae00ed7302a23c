//! Answers translation's questions about host names and files.

use std::{
    collections::{BTreeMap, BTreeSet},
    io,
    net::ToSocketAddrs,
    thread,
    time::Duration,
};

use tokio::{
    sync::{mpsc, oneshot},
    task::AbortHandle,
    time::{sleep, timeout},
};
use tracing::warn;
use ursa_model::Blob;
use ursa_translate::world::{Answer, Lookup};

use super::worker::Outcome;

/// Neither DNS nor a mounted file announces a change, so these alone are asked again.
pub(crate) const REFRESH: Duration = Duration::from_secs(10);
const PATIENCE: Duration = Duration::from_secs(5);
const LARGEST_FILE: u64 = 1 << 20;

pub(super) struct Resolver {
    following: BTreeMap<Lookup, AbortHandle>,
    unanswered: BTreeSet<Lookup>,
    report: mpsc::UnboundedSender<Outcome>,
}

impl Resolver {
    pub fn new(report: mpsc::UnboundedSender<Outcome>) -> Self {
        Self { following: BTreeMap::new(), unanswered: BTreeSet::new(), report }
    }

    /// Follows these lookups from now on, and returns the ones that it has stopped following.
    pub fn follow(&mut self, wanted: &BTreeSet<Lookup>) -> Vec<Lookup> {
        for lookup in wanted {
            self.following.entry(lookup.clone()).or_insert_with(|| {
                self.unanswered.insert(lookup.clone());
                tokio::spawn(keep_asking(lookup.clone(), self.report.clone())).abort_handle()
            });
        }
        self.unanswered.retain(|lookup| wanted.contains(lookup));
        let dropped = self.following.extract_if(.., |lookup, _| !wanted.contains(lookup));
        dropped.inspect(|(_, task)| task.abort()).map(|(lookup, _)| lookup).collect()
    }

    pub fn is_waiting(&self) -> bool {
        !self.unanswered.is_empty()
    }

    /// Notes that a lookup has ended, and returns whether it is still wanted.
    pub fn heard(&mut self, lookup: &Lookup) -> bool {
        self.unanswered.remove(lookup);
        self.following.contains_key(lookup)
    }
}

async fn keep_asking(lookup: Lookup, report: mpsc::UnboundedSender<Outcome>) {
    let mut failing = false;
    loop {
        // A thread of its own, since a resolver that hangs would otherwise take one from signing.
        let (reply, mut pending) = oneshot::channel();
        let question = lookup.clone();
        _ = thread::Builder::new().name("lookup".into()).spawn(move || _ = reply.send(ask(&question)));
        let result = match timeout(PATIENCE, &mut pending).await {
            Ok(result) => result,
            Err(_) => {
                _ = report.send(Outcome::Looked(lookup.clone(), None));
                pending.await
            }
        };
        let result = result.unwrap_or_else(|_| Err(io::Error::other("cannot start a thread")));
        if let (Err(error), false) = (&result, failing) {
            warn!(?lookup, %error, "lookup failed; the last answer stands");
        }
        failing = result.is_err();
        _ = report.send(Outcome::Looked(lookup.clone(), result.ok()));
        sleep(REFRESH).await;
    }
}

pub(crate) fn ask(lookup: &Lookup) -> io::Result<Answer> {
    match lookup {
        Lookup::Host(host) => {
            let found: BTreeSet<_> = (host.as_str(), 0).to_socket_addrs()?.map(|address| address.ip()).collect();
            // A name with both families is one host, and not every proxy has IPv6.
            let has_v4 = found.iter().any(|ip| ip.is_ipv4());
            Ok(Answer::Addresses(found.into_iter().filter(|ip| ip.is_ipv4() == has_v4).collect()))
        }
        Lookup::Variable(name) => {
            let value = std::env::var(name.as_str()).map_err(|_| io::Error::other("the variable is not set"))?;
            Ok(Answer::Content(Blob::new(value)))
        }
        Lookup::File(path) => {
            let mut content = Vec::new();
            io::copy(&mut io::Read::take(std::fs::File::open(path.as_str())?, LARGEST_FILE), &mut content)?;
            Ok(Answer::Content(Blob::new(content)))
        }
    }
}
