//! The sending end of one stream.

use std::{collections::BTreeMap, sync::Arc};

use prost::bytes::Bytes;
use ursa_model::{Config, Kind, Registry, Spec, Str, insight::StatsByType, zone::Unsynced};

use crate::{
    MAX_UNSYNCED,
    catalog::{Catalog, Item, Shelf},
    codec,
    export::Direction,
    greeting::Greeting,
    names::{bounded, cut, parse_wire_name, unsynced},
    relay_stamp,
    wire::{DeltaRequest, DeltaResponse},
};

/// Well under the 10 MiB that Kuma takes.
const CHUNK_BYTES: usize = 1 << 20;
/// What a response adds to one resource.
const ENVELOPE_BYTES: usize = 1024;
/// More than any build has, so that a peer cannot make the lists below grow for ever.
const MAX_KINDS: usize = 1000;

/// Remembers what a peer has been sent. It never waits for an acknowledgement: the transport's flow control sets
/// the pace, and a slow peer skips to the latest catalog.
pub(crate) struct Sender {
    pub zone: Str,
    pub direction: Direction,
    registry: Registry,
    /// Each kind that the peer subscribed to, with what it was last sent.
    sent: BTreeMap<Kind, Option<Shelf>>,
    /// Kinds that it subscribed to and this build does not send, and whether it has been told.
    foreign: BTreeMap<String, bool>,
    nonce: u64,
    watermark: u64,
    message_limit: usize,
    pub report: Report,
}

/// What an insight says about a stream.
#[derive(Clone, Debug, Default)]
pub(crate) struct Report {
    pub greeting: Option<Arc<Greeting>>,
    pub stats: StatsByType,
    /// Why the peer applies nothing.
    pub held_back: String,
    /// What an Ursa peer says that it has not applied.
    told: Arc<[Unsynced]>,
    /// What a Kuma peer was not sent, or not whole, by wire name. The empty name has what befell a whole response.
    noted: Arc<BTreeMap<(Kind, Str), Unsynced>>,
}

impl Report {
    pub fn unsynced(&self) -> Vec<Unsynced> {
        self.told.iter().chain(self.noted.values()).take(MAX_UNSYNCED).cloned().collect()
    }

    /// Whether an Ursa peer says the same in both of what it has not applied.
    pub fn tells_the_same_as(&self, other: &Self) -> bool {
        self.told == other.told && self.held_back == other.held_back
    }

    fn note(&mut self, kind: Kind, name: &str, fault: Option<&str>) {
        let slot = (kind, Str::new(name));
        let Some(entry) = fault.map(|reason| unsynced(&parse_wire_name(kind, name), reason)) else {
            if self.noted.contains_key(&slot) {
                Arc::make_mut(&mut self.noted).remove(&slot);
            }
            return;
        };
        if self.noted.get(&slot) != Some(&entry) {
            tracing::warn!(%kind, name = ?entry.name, reason = ?entry.reason, "not synced to the other side");
            Arc::make_mut(&mut self.noted).insert(slot, entry);
        }
    }
}

impl Sender {
    /// `zone` is the zone at either end of the stream.
    pub fn new(zone: Str, direction: Direction, registry: Registry) -> Self {
        let (sent, foreign, nonce, report) = Default::default();
        Self { zone, direction, registry, sent, foreign, nonce, watermark: 0, message_limit: usize::MAX, report }
    }

    pub fn on_request(&mut self, request: DeltaRequest) {
        if self.report.greeting.is_none() {
            let metadata = request.node.and_then(|node| node.metadata).unwrap_or_default();
            self.message_limit = self.report.greeting.insert(Arc::new(Greeting::read(&metadata))).message_limit();
        }
        if let Some(standing) = request.standing {
            let listed = standing.unsynced.iter().take(MAX_UNSYNCED);
            self.report.told = listed.map(|it| bounded(&it.r#type, &it.mesh, &it.name, &it.reason)).collect();
            self.report.held_back = cut(&standing.held_back);
            return;
        }
        let Some(kind) = self.registry.by_name(&request.type_url).filter(|&kind| self.direction.carries(kind)) else {
            if self.foreign.len() < MAX_KINDS {
                self.foreign.entry(request.type_url).or_default();
            }
            return;
        };
        self.sent.entry(kind).or_default();
        if request.response_nonce.is_empty() {
            return;
        }
        let stats = self.report.stats.entry(kind.name.into()).or_default();
        match &request.error_detail {
            None => stats.responses_acknowledged.0 += 1,
            Some(error) => {
                stats.responses_rejected.0 += 1;
                tracing::warn!(zone = %self.zone, %kind, reason = ?error.message, "the other side refused resources");
            }
        }
        if self.report.greeting.as_ref().is_some_and(|greeting| greeting.batched_kinds.is_none()) {
            self.report.note(kind, "", request.error_detail.as_ref().map(|error| error.message.as_str()));
        }
    }

    /// The responses that bring the peer up to `catalog`.
    pub fn catch_up(&mut self, catalog: &Catalog) -> Vec<DeltaResponse> {
        let batched_kinds = self.report.greeting.as_ref().and_then(|greeting| greeting.batched_kinds);
        if batched_kinds.is_some_and(|expected| self.sent.len() + self.foreign.len() < expected) {
            return Vec::new();
        }
        let (batches, limit) = (batched_kinds.is_some(), self.message_limit.saturating_sub(ENVELOPE_BYTES));
        let mut responses = Vec::new();
        for (&kind, sent) in &mut self.sent {
            let (first, shelf) = (sent.is_none(), catalog.shelf(kind));
            let mut incomplete = catalog.has_gap(kind);
            let mut changes = Vec::new();
            for (name, item) in shelf.changes_since(sent.as_ref().unwrap_or(&Shelf::default()), &self.zone) {
                if !batches && relay_stamp::is_stamp(&parse_wire_name(kind, &name)) {
                    continue;
                }
                match item.map(|item| item.bytes(batches, limit)).transpose() {
                    Ok(bytes) => {
                        self.report.note(kind, &name, item.filter(|_| !batches).and_then(Item::lost_on_kuma));
                        changes.push((name, bytes));
                    }
                    Err(reason) if batches => changes.push((name.clone(), Some(codec::withheld(&name, reason)))),
                    Err(reason) => {
                        self.report.note(kind, &name, Some(&reason));
                        incomplete = true;
                    }
                }
            }
            let size = || changes.iter().flat_map(|(_, bytes)| bytes).map(|bytes| bytes.len() + 8).sum::<usize>();
            if first && !batches && size() > limit {
                let reason = "Kuma needs the whole kind in one message; raise the zone's multizone.zone.kds.maxMsgSize";
                self.report.note(kind, "", Some(reason));
                incomplete = true;
            }
            let incomplete = first && incomplete;
            // Kuma would prune whatever a first response lacks, so there it can be neither partial nor split.
            if incomplete && !batches {
                continue;
            }
            *sent = Some(shelf);
            if first || !changes.is_empty() {
                let chunks = chunked(changes, if first && !batches { usize::MAX } else { CHUNK_BYTES.min(limit / 2) });
                self.report.stats.entry(kind.name.into()).or_default().responses_sent.0 += chunks.len() as u64;
                let typed = |chunk| DeltaResponse { type_url: kind.name.to_owned(), incomplete, ..chunk };
                responses.extend(chunks.into_iter().map(typed));
            }
        }
        // A Kuma peer gets no answer for a kind that Ursa leaves out, so it keeps what it has.
        for (name, told) in self.foreign.iter_mut().filter(|(_, told)| batches && !**told) {
            *told = true;
            responses.push(DeltaResponse { type_url: name.clone(), incomplete: true, ..DeltaResponse::default() });
        }
        let is_tracked = self.direction == Direction::Down
            && self.report.greeting.as_ref().is_some_and(|greeting| greeting.tracks_revisions);
        if is_tracked
            && std::mem::replace(&mut self.watermark, catalog.watermark) != self.watermark
            && responses.is_empty()
        {
            let name = Config::kind().name;
            self.report.stats.entry(name.into()).or_default().responses_sent.0 += 1;
            responses.push(DeltaResponse { type_url: name.to_owned(), ..DeltaResponse::default() });
        }
        for response in &mut responses {
            self.nonce += 1;
            (response.nonce, response.continued) = (self.nonce.to_string(), batches);
        }
        if batches && let Some(last) = responses.last_mut() {
            (last.continued, last.commit_id) =
                (false, catalog.last_commit.map(|id| id.to_string()).unwrap_or_default());
            last.watermark = self.watermark;
        }
        responses
    }
}

/// At least one response, each within `limit` unless a single resource is larger.
fn chunked(changes: Vec<(Str, Option<Bytes>)>, limit: usize) -> Vec<DeltaResponse> {
    let (mut chunks, mut chunk, mut size) = (Vec::new(), DeltaResponse::default(), 0);
    for (name, bytes) in changes {
        let length = bytes.as_ref().map_or(name.len(), Bytes::len);
        if size > 0 && size + length > limit {
            chunks.push(std::mem::take(&mut chunk));
            size = 0;
        }
        size += length;
        match bytes {
            Some(bytes) => chunk.resources.push(bytes),
            None => chunk.removed_resources.push(name.into()),
        }
    }
    chunks.push(chunk);
    chunks
}
