//! A watch cannot say how far behind it is. So whoever must not act on an old state has the cache compared with a listing.

use std::collections::{HashMap, HashSet};

use futures::{StreamExt, TryStreamExt, stream};
use kube::api::{DynamicObject, ListParams};
use tokio::{
    sync::Mutex,
    time::{Instant, sleep_until},
};
use ursa_model::Kind;
use ursa_store::{Error, Result};

use super::{CALL_WITHIN, Shared, within};
use crate::object::{Place, version_of};

const PAGE: u32 = 1000;
const KINDS_AT_ONCE: usize = 8;
const READS_AT_ONCE: usize = 8;
/// They are many, and nothing is translated from them.
const NOT_COMPARED: [&str; 3] = ["DataplaneInsight", "ZoneIngressInsight", "ZoneEgressInsight"];

/// All who ask meanwhile share the next comparison, and the API server gets twice as long to rest as the last one took.
#[derive(Default)]
pub(super) struct Turns(Mutex<Option<Turn>>);

struct Turn {
    began: Instant,
    ended: Instant,
    outcome: Result<()>,
}

impl Turns {
    pub async fn take(&self, comparison: impl Future<Output = Result<()>>) -> Result<()> {
        let (asked, mut last) = (Instant::now(), self.0.lock().await);
        match &*last {
            Some(turn) if turn.began > asked => return turn.outcome.clone(),
            Some(turn) => sleep_until(turn.ended + (2 * (turn.ended - turn.began)).min(CALL_WITHIN)).await,
            None => {}
        }
        let (began, outcome) = (Instant::now(), comparison.await);
        last.insert(Turn { began, ended: Instant::now(), outcome }).outcome.clone()
    }
}

impl Shared {
    pub(super) async fn compare(&self) -> Result<()> {
        let kinds: Vec<Kind> = self.codec.registry().kinds().filter(|it| !NOT_COMPARED.contains(&it.name)).collect();
        stream::iter(kinds).map(Ok).try_for_each_concurrent(KINDS_AT_ONCE, |kind| self.compare_kind(kind)).await
    }

    async fn compare_kind(&self, kind: Kind) -> Result<()> {
        let (listed, at) = self.list_versions(kind).await?;
        let (lacking, mut present) = (self.cache.lock().lacks(&listed), HashSet::from_iter(listed.into_keys()));
        let mut reads = stream::iter(lacking).map(|place| self.read(place)).buffer_unordered(READS_AT_ONCE);
        let mut read = Vec::new();
        while let Some((place, found)) = reads.try_next().await? {
            match found {
                Some(object) => read.push(object),
                None => drop(present.remove(&place)),
            }
        }
        self.cache.lock().compared(&self.codec, kind, (&present, at), &read);
        self.stirred.notify_one();
        Ok(())
    }

    /// Each object's version, and that of the listing.
    async fn list_versions(&self, kind: Kind) -> Result<(HashMap<Place, u64>, u64)> {
        let ((api, field_selector), mut listed) = (self.whereabouts(kind), HashMap::new());
        let mut params = ListParams { field_selector, limit: Some(PAGE), ..ListParams::default() };
        loop {
            let page = within(CALL_WITHIN, api.list_metadata(&params)).await?.map_err(Error::unavailable)?;
            for item in page.items {
                let object = DynamicObject { types: None, metadata: item.metadata, data: Default::default() };
                listed.insert(Place::of(kind, &object), version_of(&object));
            }
            params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
            if params.continue_token.is_none() {
                return Ok((listed, page.metadata.resource_version.and_then(|it| it.parse().ok()).unwrap_or(0)));
            }
        }
    }

    async fn read(&self, place: Place) -> Result<(Place, Option<DynamicObject>)> {
        let found = within(CALL_WITHIN, self.api(place.kind, &place.namespace).get_opt(&place.name)).await?;
        Ok((place, found.map_err(Error::unavailable)?))
    }
}

#[cfg(test)]
mod tests {
    use std::{cell::RefCell, time::Duration};

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn all_who_ask_during_a_comparison_share_the_next() {
        let (turns, start, began) = (Turns::default(), Instant::now(), RefCell::new(Vec::new()));
        let asking = [0, 1, 2, 3, 20].map(async |second| {
            tokio::time::sleep(Duration::from_secs(second)).await;
            let comparison = async {
                began.borrow_mut().push(start.elapsed().as_secs());
                tokio::time::sleep(Duration::from_secs(2)).await;
                Ok(())
            };
            turns.take(comparison).await.unwrap();
        });
        futures::future::join_all(asking).await;
        assert_eq!(*began.borrow(), [0, 6, 20]);
    }
}
