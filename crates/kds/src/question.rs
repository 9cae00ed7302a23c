//! Typed questions between global and a zone, as JSON. Global's go down the stream that Kuma has for Envoy's clusters.

use std::{collections::BTreeMap, sync::Arc};

use futures::{FutureExt, future::BoxFuture};
use serde::{Serialize, de::DeserializeOwned};

/// Global and a zone may be one release apart, so a question and its answer may only gain optional fields.
pub trait Question: Serialize + DeserializeOwned + Send + Sync + 'static {
    /// Names the question on the wire.
    const SUBJECT: &'static str;

    type Answer: Serialize + DeserializeOwned + Send;
}

type Answerer = Arc<dyn Fn(&[u8]) -> BoxFuture<'static, Result<Vec<u8>, String>> + Send + Sync>;

/// The questions that one side can answer.
#[derive(Clone, Default)]
pub struct Answerers(BTreeMap<&'static str, Answerer>);

impl Answerers {
    /// `answer` fails with a sentence that says why. Global waits 20 seconds for it.
    #[must_use]
    pub fn with<Q: Question, F>(mut self, answer: impl Fn(Q) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<Q::Answer, String>> + Send + 'static,
    {
        let answerer = move |question: &[u8]| {
            let answering = serde_json::from_slice(question).map(&answer);
            async move {
                let answering = answering.map_err(|error| format!("it cannot read the question: {error}"))?;
                serde_json::to_vec(&answering.await?).map_err(|error| error.to_string())
            }
            .boxed()
        };
        self.0.insert(Q::SUBJECT, Arc::new(answerer));
        self
    }

    pub(crate) async fn answer(&self, subject: &str, question: &[u8]) -> Result<Vec<u8>, String> {
        match self.0.get(subject) {
            Some(answerer) => answerer(question).await,
            None => Err(format!("its release knows no question about {subject:?}")),
        }
    }
}
