//! A Kuma global may hold kinds that Ursa leaves out. They would do nothing here, which must not go unnoticed: the zone
//! asks for them too, logs each one, and refuses it, so that global counts an error for the zone.

use std::future::ready;

use futures::TryStreamExt;
use prost::Message;
use tokio::sync::mpsc;
use tonic::Code;
use ursa_model::read::{left_out_and_synced, replacement_for};

use crate::{
    names::cut,
    stream::Incoming,
    wire::{DeltaRequest, DeltaResponse, ErrorDetail, NamedResource, Node},
};

/// `responses`, less those of the kinds that are left out.
pub(super) fn watch(
    responses: impl Incoming<DeltaResponse>,
    zone: &str,
    answers: &mpsc::Sender<DeltaRequest>,
    is_kuma: bool,
) -> impl Incoming<DeltaResponse> {
    let about = move |kind: &str| DeltaRequest {
        node: Some(Node { id: zone.to_owned(), metadata: None }),
        type_url: kind.to_owned(),
        ..DeltaRequest::default()
    };
    // If the queue is full, the stream ends at its next acknowledgement.
    for kind in left_out_and_synced().filter(|_| is_kuma) {
        _ = answers.try_send(DeltaRequest { resource_names_subscribe: vec!["*".to_owned()], ..about(kind) });
    }
    responses.try_filter(move |response| {
        let Some(kind) = left_out_and_synced().find(|kind| *kind == response.type_url) else { return ready(true) };
        let error_detail = (!response.resources.is_empty()).then(|| raise_alarm(kind, response));
        _ = answers.try_send(DeltaRequest { response_nonce: response.nonce.clone(), error_detail, ..about(kind) });
        ready(false)
    })
}

fn raise_alarm(kind: &str, response: &DeltaResponse) -> ErrorDetail {
    let named = response.resources.iter().filter_map(|bytes| NamedResource::decode(bytes.clone()).ok());
    let names = cut(&named.map(|resource| resource.name).collect::<Vec<_>>().join(", "));
    let advice = replacement_for(kind).unwrap_or_default();
    let message = format!("{advice}. These have no effect in this zone; see `ursactl migrate check`: {names}");
    tracing::error!("{message}");
    ErrorDetail { code: Code::Unimplemented.into(), message }
}
