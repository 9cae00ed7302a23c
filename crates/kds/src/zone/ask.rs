//! A zone's questions to global. Any replica may ask, so each has a connection of its own.

use std::time::Duration;

use tokio::time::timeout;
use tonic::{Code, Request};

use super::{Dial, Settings, session::headers};
use crate::{
    MAX_MESSAGE_BYTES, Question,
    wire::{AdminRequest, admin_response::Result as Answer, global_kds_service_client::GlobalKdsServiceClient},
};

/// Longer than global waits for another zone.
const ANSWER_WITHIN: Duration = Duration::from_secs(30);

/// Fails with a sentence that says why.
pub async fn ask_global<Q: Question>(settings: &Settings, question: &Q) -> Result<Q::Answer, String> {
    let question = serde_json::to_vec(question).map_err(|error| error.to_string())?.into();
    let request = AdminRequest { subject: Q::SUBJECT.to_owned(), question, ..AdminRequest::default() };
    let exchange = async {
        let request = Request::from_parts(headers(settings).await?, Default::default(), request);
        let channel = settings.dial().await.map_err(|reason| format!("global cannot be reached: {reason}"))?;
        let mut client = GlobalKdsServiceClient::new(channel).max_decoding_message_size(MAX_MESSAGE_BYTES);
        client.ask(request).await.map_err(|status| match status.code() {
            Code::Unimplemented => "global runs Kuma, which cannot answer this".to_owned(),
            _ => format!("global did not answer: {}", status.message()),
        })
    };
    match timeout(ANSWER_WITHIN, exchange).await.map_err(|_| "global did not answer in time")??.into_inner().result {
        Some(Answer::Body(body)) => {
            serde_json::from_slice(&body).map_err(|error| format!("global gave an unreadable answer: {error}"))
        }
        Some(Answer::Error(reason)) => Err(reason),
        None => Err("global gave an empty answer".to_owned()),
    }
}
