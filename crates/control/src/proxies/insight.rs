//! Writes what this instance knows of a proxy into its insight, beside what other instances have written.

use std::sync::Arc;

pub use ursa_model::insight::subscriptions;
use ursa_model::{
    DataplaneInsight, Key, Resource, ZoneEgress, ZoneEgressInsight, ZoneIngress, ZoneIngressInsight,
    insight::{MtlsInsight, Subscription},
    label,
};
use ursa_store::{Commit, Expect, Snapshot};
use ursa_translate::Node;

use super::{link::Link, metadata::recorded_node};

/// How many closed subscriptions are kept.
const HISTORY: usize = 2;

pub fn key_of(proxy: &Key) -> Key {
    if proxy.kind.is::<ZoneIngress>() {
        Key::global::<ZoneIngressInsight>(proxy.name.clone())
    } else if proxy.kind.is::<ZoneEgress>() {
        Key::global::<ZoneEgressInsight>(proxy.name.clone())
    } else {
        Key::of::<DataplaneInsight>(proxy.mesh.clone(), proxy.name.clone())
    }
}

/// What a proxy last said of itself, to any replica. One that has never connected has no optional features.
pub fn node_of(snapshot: &Snapshot, proxy: &Key) -> Node {
    let metadata = snapshot.get(&key_of(proxy)).and_then(|insight| {
        (insight.spec::<DataplaneInsight>().map(|spec| &spec.metadata))
            .or_else(|| insight.spec::<ZoneIngressInsight>().map(|spec| &spec.metadata))
            .or_else(|| insight.spec::<ZoneEgressInsight>().map(|spec| &spec.metadata))
    });
    metadata.and_then(|metadata| recorded_node(metadata.as_ref()?)).unwrap_or_default()
}

/// Adds the write for `proxy` to `commit`, unless it would change nothing. `links` are oldest first.
pub(super) fn plan(snapshot: &Snapshot, proxy: &Key, links: &[Arc<Link>], commit: &mut Commit) {
    let (Some(newest), Some(resource)) = (links.last(), snapshot.get(proxy)) else { return };
    let stored = snapshot.get(&key_of(proxy));
    let mut subscriptions = stored.map(|stored| subscriptions(stored).to_vec()).unwrap_or_default();
    for link in links {
        merge(&mut subscriptions, link.record.lock().subscription.clone());
    }
    subscriptions.sort_by_key(|subscription| subscription.connect_time);
    let mut excess = subscriptions.iter().filter(|each| !each.is_open()).count().saturating_sub(HISTORY);
    subscriptions.retain(|each| each.is_open() || excess.checked_sub(1).map(|left| excess = left).is_none());
    subscriptions.shrink_to_fit();

    let (mesh, name, metadata) = (proxy.mesh.clone(), proxy.name.clone(), Some(newest.introduction.metadata.clone()));
    let insight = if proxy.kind.is::<ZoneIngress>() {
        Resource::new(mesh, name, ZoneIngressInsight { subscriptions, metadata })
    } else if proxy.kind.is::<ZoneEgress>() {
        Resource::new(mesh, name, ZoneEgressInsight { subscriptions, metadata })
    } else {
        let earlier = stored.and_then(|stored| stored.spec::<DataplaneInsight>()).cloned().unwrap_or_default();
        let mtls = match newest.config.borrow().is_some() {
            true => newest.record.lock().certificate.clone().map(|new| count_issue(new, earlier.mtls.as_ref())),
            false => earlier.mtls.clone(),
        };
        Resource::new(mesh, name, DataplaneInsight { subscriptions, metadata, mtls, ..earlier })
    };
    // With these it is kept in its proxy's namespace, and gets its proxy's name on global.
    let naming = resource.labels.filtered(|key, _| [label::NAMESPACE, label::DISPLAY_NAME].contains(&key));
    let insight = insight.with_labels(stored.map(|stored| stored.labels.clone()).unwrap_or_default().merged(&naming));
    let insight = insight.with_owner(proxy.clone());
    if !stored.is_some_and(|stored| stored.same_content(&insight)) {
        commit.put_if(insight, Expect::still(stored));
    }
}

fn merge(subscriptions: &mut Vec<Subscription>, mut own: Subscription) {
    let Some(stored) = subscriptions.iter_mut().find(|stored| stored.id == own.id) else {
        return subscriptions.push(Subscription { generation: 1, ..own });
    };
    own.generation = stored.generation;
    if *stored != own {
        *stored = Subscription { generation: own.generation.saturating_add(1), ..own };
    }
}

fn count_issue(new: MtlsInsight, earlier: Option<&MtlsInsight>) -> MtlsInsight {
    let is_new =
        earlier.is_none_or(|earlier| earlier.last_certificate_regeneration != new.last_certificate_regeneration);
    let before = earlier.map_or(0, |earlier| earlier.certificate_regenerations);
    MtlsInsight { certificate_regenerations: before.saturating_add(is_new.into()), ..new }
}
