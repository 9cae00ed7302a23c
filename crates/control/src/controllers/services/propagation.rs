//! Passes Dataplanes' labels and tags on to the MeshServices made from them.

use std::collections::BTreeMap;

use sha2::{Digest, Sha256};
use ursa_model::{Labels, Str, dataplane::Inbound, syntax};

/// Each label that was passed on has a marker, which tells it from those that an operator added.
const MARKER_PREFIX: &str = "kuma.io/pkey-";

/// The tags on which a Dataplane's inbounds agree, and over them its labels.
pub(super) fn offered(labels: &Labels, inbounds: &[&Inbound], allowed: &[Str]) -> Labels {
    let agreed =
        |(key, value): &(&Str, &Str)| inbounds.iter().all(|it| it.tags.get(key).is_none_or(|own| own == *value));
    let pairs = inbounds.iter().flat_map(|inbound| inbound.tags.iter()).filter(agreed).chain(labels.iter());
    let passes = |(key, value): &(&Str, &Str)| {
        !key.starts_with("kuma.io/")
            && !key.starts_with("k8s.kuma.io/")
            && (allowed.is_empty() || allowed.contains(key))
            && syntax::is_label_key(key)
            && syntax::is_label_value(value)
    };
    pairs.filter(passes).map(|(key, value)| (key.clone(), value.clone())).collect()
}

/// `stored`, with the value that most Dataplanes give each key, and in a tie the newest one's. `offers` go by age.
pub(super) fn replace<'a>(stored: &Labels, offers: impl Iterator<Item = &'a Labels>) -> Labels {
    let mut votes = BTreeMap::<&Str, BTreeMap<&Str, (usize, usize)>>::new();
    for (position, offer) in offers.enumerate() {
        for (key, value) in offer.iter() {
            let (count, newest) = votes.entry(key).or_default().entry(value).or_default();
            (*count, *newest) = (*count + 1, position);
        }
    }
    let winners = votes.into_iter().filter_map(|(key, values)| {
        let (value, _) = values.into_iter().max_by_key(|(_, votes)| *votes)?;
        Some([(key.clone(), value.clone()), (marker(key), Str::default())])
    });
    let added_by_hand = stored.filtered(|key, _| !key.starts_with(MARKER_PREFIX) && !stored.contains(&marker(key)));
    added_by_hand.merged(&winners.flatten().collect())
}

fn marker(key: &str) -> Str {
    Sha256::digest(key).iter().take(8).fold(MARKER_PREFIX.to_owned(), |text, byte| format!("{text}{byte:02x}")).into()
}
