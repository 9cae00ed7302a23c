//! What each side offers the other, and in what form.

use serde::Deserialize;
use ursa_identity::{SigningKey, secret_names as secrets};
use ursa_model::{
    Body, Config, DataplaneInsight, GlobalSecret, Key, Kind, MeshService, Resource, Spec, Str, Zone, ZoneEgressInsight,
    ZoneIngressInsight, insight::Subscription, label,
};
use ursa_store::Snapshot;

use crate::{names::hashed_name, relay_stamp};

const PRIVATE_TO_GLOBAL: [&str; 4] =
    [secrets::ADMIN_USER_TOKEN, secrets::ENVOY_ADMIN_CA, secrets::USER_REVOCATIONS, secrets::REPLICA_CA];

/// Which way resources go.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Direction {
    Down,
    /// From the named zone.
    Up(Str),
}

impl Direction {
    pub fn carries(&self, kind: Kind) -> bool {
        match self {
            Self::Down => kind.flow.down || kind.flow.relayed,
            Self::Up(_) => kind.flow.up,
        }
    }

    /// The copy of `resource` that the other side gets, if it gets one.
    pub fn export(&self, resource: &Resource, snapshot: &Snapshot) -> Result<Option<Resource>, ursa_identity::Error> {
        if resource.labels.has(label::KDS_SYNC, "disabled") {
            return Ok(None);
        }
        let copy = match self {
            Self::Down if goes_down(resource, snapshot) => {
                let mut labels = resource.labels.with(label::ORIGIN, label::ORIGIN_GLOBAL);
                // A status never goes down, and other zones weigh this one by its instances.
                let healthy = resource.status::<MeshService>().map(|status| status.dataplane_proxies.healthy);
                if let Some(healthy) = healthy.filter(|healthy| *healthy > 0) {
                    labels.insert(label::INSTANCES, healthy.to_string());
                }
                public_half(Resource { labels, status: None, ..resource.clone() })?
            }
            Self::Up(zone) if !resource.labels.has(label::ORIGIN, label::ORIGIN_GLOBAL) => {
                let labels = resource.labels.without(label::GRACE_PERIOD_START);
                let labels = labels.with(label::ORIGIN, label::ORIGIN_ZONE).with(label::ZONE, zone.clone());
                without_generations(Resource { labels, ..resource.clone() })
            }
            _ => return Ok(None),
        };
        Ok(Some(renamed(copy)))
    }
}

/// On global, the zone that a copy came from.
pub(crate) fn home_zone(resource: &Resource) -> Option<&Str> {
    resource.labels.get(label::ZONE).filter(|_| resource.labels.has(label::ORIGIN, label::ORIGIN_ZONE))
}

/// Changes a resource's spec, if it is an `S`.
pub(crate) fn edit<S: Spec>(resource: &mut Resource, change: impl FnOnce(&mut S)) {
    resource.spec = resource.spec.clone().edited(change);
}

pub(crate) fn goes_down(resource: &Resource, snapshot: &Snapshot) -> bool {
    let Key { kind, name, .. } = &resource.key;
    if relay_stamp::is_stamp(&resource.key) {
        return relay_stamp::is_current(resource, snapshot);
    }
    if let Some(zone) = home_zone(resource) {
        let enabled = snapshot.typed::<Zone>("", zone).is_none_or(|zone| zone.is_enabled());
        return kind.flow.relayed && enabled && (kind.policy.is_none() || is_producer_policy(resource));
    }
    if kind.is::<GlobalSecret>() {
        return !PRIVATE_TO_GLOBAL.contains(&name.as_str()) && !name.starts_with(secrets::USER_SIGNING_KEY_PREFIX);
    }
    kind.flow.down && (!kind.is::<Config>() || name == Config::CLUSTER_ID)
}

/// A producer's policy configures callers everywhere, so global checks that it names only its own namespace's
/// services and routes, whatever its label says.
fn is_producer_policy(resource: &Resource) -> bool {
    #[derive(Deserialize)]
    struct Sections {
        to: Vec<To>,
        #[serde(default)]
        from: Vec<serde::de::IgnoredAny>,
    }
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct To {
        target_ref: Target,
    }
    #[derive(Deserialize)]
    struct Target {
        kind: Str,
        name: Option<Str>,
        namespace: Option<Str>,
    }

    let Some(namespace) = resource.labels.get(label::NAMESPACE) else { return false };
    let is_own = |To { target_ref: target }: &To| {
        matches!(target.kind.as_str(), "MeshService" | "MeshHTTPRoute")
            && target.name.as_ref().is_some_and(|name| !name.is_empty())
            && target.namespace.as_ref().is_none_or(|named| named.is_empty() || named == namespace)
    };
    resource.labels.has(label::POLICY_ROLE, "producer")
        && (resource.spec.to_value().and_then(serde_json::from_value))
            .is_ok_and(|Sections { to, from }| !to.is_empty() && from.is_empty() && to.iter().all(is_own))
}

/// Zones check zone tokens, but must not be able to issue them.
fn public_half(mut resource: Resource) -> Result<Resource, ursa_identity::Error> {
    if let Some(secret) = resource.spec::<GlobalSecret>()
        && let Some(serial) = resource.key.name.strip_prefix(secrets::ZONE_SIGNING_KEY_PREFIX)
    {
        resource.spec = Body::new(GlobalSecret::new(SigningKey::load(&secret.data)?.public_pem()));
        resource.key.name = format!("{}{serial}", secrets::ZONE_PUBLIC_KEY_PREFIX).into();
    }
    Ok(resource)
}

/// A generation means something only in its zone, and would make an unchanged insight look changed.
fn without_generations(mut resource: Resource) -> Resource {
    let clear = |subscriptions: &mut [Subscription]| subscriptions.iter_mut().for_each(|each| each.generation = 0);
    edit(&mut resource, |insight: &mut DataplaneInsight| clear(&mut insight.subscriptions));
    edit(&mut resource, |insight: &mut ZoneIngressInsight| clear(&mut insight.subscriptions));
    edit(&mut resource, |insight: &mut ZoneEgressInsight| clear(&mut insight.subscriptions));
    resource
}

fn renamed(mut resource: Resource) -> Resource {
    if !resource.key.kind.flow.keeps_name {
        let (name, labels) = (resource.display_name().clone(), &resource.labels);
        let (zone, namespace) = (labels.value(label::ZONE), labels.value(label::NAMESPACE));
        resource.key.name = hashed_name(&resource.key.mesh, &name, &zone, &namespace);
        resource.labels.insert(label::DISPLAY_NAME, name);
    }
    resource
}
