//! The receiving end of one stream.

use std::collections::{BTreeMap, BTreeSet};

use ursa_model::{Config, Findings, Key, Kind, Resource, Scope, Spec, read::Decoder};

use crate::{
    codec::{self, Decoded},
    export::Direction,
    names::{cut, parse_wire_name},
    wire::{DeltaRequest, DeltaResponse, ErrorDetail, Node},
};

/// Bounds what a peer can make this side hold before anything is applied.
const MAX_BATCH_BYTES: usize = 1 << 30;
const MAX_REASONS_IN_A_NACK: usize = 20;

/// Gathers responses into batches.
pub(crate) struct Receiver {
    decoder: Decoder,
    kinds: Vec<Kind>,
    unanswered: BTreeSet<Kind>,
    batch: Batch,
    /// The last response said that the batch goes on.
    continued: bool,
}

/// What arrived since the last commit.
#[derive(Debug, Default)]
pub(crate) struct Batch {
    pub arrivals: BTreeMap<Key, Arrival>,
    /// Kinds of which `arrivals` holds the whole set.
    pub whole: BTreeSet<Kind>,
    /// Those that are applied without some of their fields, with a sentence that says which.
    pub trimmed: BTreeMap<Key, String>,
    pub commit_id: Option<String>,
    /// The sender's revision that it leads to. Zero from a sender that does not say.
    pub watermark: Option<u64>,
    /// Every kind has now been answered.
    pub synced: bool,
    nonces: Vec<(Kind, String)>,
    bytes: usize,
}

#[derive(Clone, Debug)]
pub(crate) enum Arrival {
    Put(Box<Resource>),
    Removed,
    /// The stored copy, if there is one, stays as it is.
    Refused(String),
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum ProtocolError {
    #[error("a response holds something that is not a resource: {0}")]
    Malformed(#[from] prost::DecodeError),
    #[error("a batch is larger than {MAX_BATCH_BYTES} bytes")]
    TooLarge,
}

impl Receiver {
    pub fn new(decoder: Decoder, direction: &Direction) -> Self {
        let mut kinds: Vec<Kind> = decoder.registry().kinds().filter(|&kind| direction.carries(kind)).collect();
        kinds.sort_by_key(|kind| !kind.is::<Config>());
        Self { decoder, unanswered: kinds.iter().copied().collect(), kinds, batch: Batch::default(), continued: false }
    }

    pub fn subscriptions(&self, node: impl FnOnce(usize) -> Node) -> Vec<DeltaRequest> {
        let node = node(self.kinds.len());
        let subscribe = |kind: &Kind| DeltaRequest {
            node: Some(node.clone()),
            type_url: kind.name.to_owned(),
            resource_names_subscribe: vec!["*".to_owned()],
            ..DeltaRequest::default()
        };
        self.kinds.iter().map(subscribe).collect()
    }

    pub fn on_response(&mut self, response: DeltaResponse) -> Result<(), ProtocolError> {
        let batch = &mut self.batch;
        batch.bytes += prost::Message::encoded_len(&response);
        if batch.bytes > MAX_BATCH_BYTES {
            return Err(ProtocolError::TooLarge);
        }
        self.continued = response.continued;
        batch.watermark = Some(response.watermark);
        if !response.commit_id.is_empty() {
            batch.commit_id = Some(response.commit_id);
        }
        let Some(&kind) = self.kinds.iter().find(|kind| kind.name == response.type_url) else {
            tracing::warn!(kind = ?response.type_url, "ignoring resources of a kind that was not asked for");
            return Ok(());
        };
        if self.unanswered.remove(&kind) && !response.incomplete {
            batch.whole.insert(kind);
        }
        for name in &response.removed_resources {
            batch.arrivals.insert(parse_wire_name(kind, name), Arrival::Removed);
        }
        for bytes in response.resources {
            let (key, decoded) = codec::decode(&self.decoder, kind, bytes)?;
            batch.trimmed.remove(&key);
            if let Some(Decoded { unknown_fields, .. }) =
                decoded.as_ref().ok().filter(|it| !it.unknown_fields.is_empty())
            {
                let reason = format!("applied without {}, which this version does not know", unknown_fields.join(", "));
                batch.trimmed.insert(key.clone(), reason);
            }
            let checked = decoded.map_err(|error| error.to_string()).and_then(check);
            batch.arrivals.insert(key, checked.map_or_else(Arrival::Refused, |it| Arrival::Put(Box::new(it))));
        }
        batch.nonces.push((kind, response.nonce));
        Ok(())
    }

    pub fn kinds(&self) -> &[Kind] {
        &self.kinds
    }

    pub fn is_in_batch(&self) -> bool {
        self.continued
    }

    /// What has arrived, unless it stops in the middle of a batch. Nothing is given out ahead of the cluster id.
    pub fn take_batch(&mut self) -> Option<Batch> {
        let ready = self.batch.bytes > 0 && !self.continued && !self.unanswered.contains(&Config::kind());
        ready.then(|| Batch { synced: self.unanswered.is_empty(), ..std::mem::take(&mut self.batch) })
    }
}

impl Batch {
    pub fn of(arrivals: impl Iterator<Item = (Key, Arrival)>) -> Self {
        Self { arrivals: arrivals.collect(), ..Self::default() }
    }

    /// Acknowledges each response. The last of a kind carries the reasons for what was refused of that kind.
    pub fn answers(&self, zone: &str, refusals: &[(Key, String)]) -> Vec<DeltaRequest> {
        let mut told = BTreeSet::new();
        let answer = |(kind, nonce): &(Kind, String)| {
            let own = refusals.iter().filter(|(key, _)| key.kind == *kind).take(MAX_REASONS_IN_A_NACK);
            let reasons: Vec<String> = own.map(|(key, reason)| cut(&format!("{key}: {reason}"))).collect();
            let refused = told.insert(*kind) && !reasons.is_empty();
            DeltaRequest {
                node: Some(Node { id: zone.to_owned(), metadata: None }),
                type_url: kind.name.to_owned(),
                resource_names_subscribe: Vec::new(),
                response_nonce: nonce.clone(),
                error_detail: refused.then(|| ErrorDetail { code: 3, message: reasons.join("; ") }),
                standing: None,
            }
        };
        let mut answers: Vec<_> = self.nonces.iter().rev().map(answer).collect();
        answers.reverse();
        answers
    }
}

fn check(Decoded { resource, unknown_fields }: Decoded) -> Result<Resource, String> {
    let Resource { key, labels, spec, .. } = &resource;
    let is_name =
        |text: &str| (1..=300).contains(&text.len()) && !text.contains(|it: char| it.is_control() || it == '/');
    let fits_scope = if key.kind.scope == Scope::Mesh { is_name(&key.mesh) } else { key.mesh.is_empty() };
    if !is_name(&key.name) || !fits_scope {
        return Err("its name or its mesh is not valid".to_owned());
    }
    if !unknown_fields.is_empty() {
        let fields = unknown_fields.join(", ");
        if key.kind.name == "MeshTrafficPermission" {
            return Err(format!("this version does not know {fields}, and ignoring that could allow too much"));
        }
        tracing::warn!(resource = %key, ?fields, "ignoring synced fields that this version does not know");
    }
    let mut findings = Findings::default();
    (key.kind.codec.validate)(spec, key, labels, &mut findings.check());
    match findings.errors.as_slice() {
        [] => Ok(resource),
        errors => Err(errors.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ")),
    }
}
