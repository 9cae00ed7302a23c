//! Membership and leadership by Leases: one for each instance, and one for the leader.

use std::{collections::HashMap, time::Duration};

use k8s_openapi::{
    api::coordination::v1::{Lease, LeaseSpec},
    apimachinery::pkg::apis::meta::v1::MicroTime,
};
use kube::{
    Api, Client, ResourceExt,
    api::{DeleteParams, ListParams, ObjectMeta, PostParams},
};
use tokio::{sync::Mutex, time::Instant};
use ursa_model::Timestamp;
use ursa_store::{Fence, Instance, Membership};

const LABEL: &str = "ursa.kuma.io/lease";
const LEADER: &str = "ursa-leader";

pub(super) struct Leases {
    api: Api<Lease>,
    /// When each lease was first seen at its present version. Only this clock is trusted, not the holder's.
    seen: Mutex<HashMap<String, (Option<String>, Instant)>>,
}

impl Leases {
    pub fn new(client: &Client, namespace: &str) -> Self {
        Self { api: Api::namespaced(client.clone(), namespace), seen: Mutex::default() }
    }

    pub async fn renew(&self, instance: &Instance, term: Duration) -> kube::Result<Membership> {
        let mut seen = self.seen.lock().await;
        let leases = self.api.list(&ListParams::default().labels(LABEL)).await?.items;
        let sighting = |lease: &Lease| {
            let earlier = seen.get(&lease.name_any()).filter(|(version, _)| *version == lease.resource_version());
            (lease.name_any(), earlier.cloned().unwrap_or((lease.resource_version(), Instant::now())))
        };
        *seen = leases.iter().map(sighting).collect();
        let lapsed = |lease: &Lease| {
            holder(lease).is_none() || seen.get(&lease.name_any()).is_some_and(|(_, since)| since.elapsed() > term)
        };
        let named = |name: &str| leases.iter().find(|lease| lease.name_any() == name);

        let own = member_name(instance);
        self.hold(&own, named(&own), instance, term).await?;
        let mut instances = vec![instance.clone()];
        for other in leases.iter().filter(|lease| ![LEADER, &own].contains(&lease.name_any().as_str())) {
            match holder(other).filter(|_| !lapsed(other)) {
                Some(id) => instances.push(Instance { id: id.into() }),
                None => drop(self.api.delete(&other.name_any(), &DeleteParams::default()).await),
            }
        }
        instances.sort_by(|a, b| a.id.cmp(&b.id));

        let leader = named(LEADER);
        let free = leader.is_none_or(|lease| holder(lease) == Some(&instance.id) || lapsed(lease));
        let fence = if free { self.hold(LEADER, leader, instance, term).await? } else { None };
        Ok(Membership { fence, instances })
    }

    pub async fn release(&self, instance: &Instance) -> kube::Result<()> {
        if let Some(mut lease) = self.api.get_opt(LEADER).await?.filter(|lease| holder(lease) == Some(&instance.id)) {
            lease.spec.get_or_insert_default().holder_identity = None;
            self.api.replace(LEADER, &PostParams::default(), &lease).await?;
        }
        self.api.delete(&member_name(instance), &DeleteParams::default()).await.map(drop)
    }

    /// Takes or renews a lease, and returns the number of the term. `None` if another instance was quicker.
    async fn hold(
        &self,
        name: &str,
        stored: Option<&Lease>,
        instance: &Instance,
        term: Duration,
    ) -> kube::Result<Option<Fence>> {
        let fresh = || ObjectMeta {
            name: Some(name.into()),
            labels: Some([(LABEL.into(), "true".into())].into()),
            ..Default::default()
        };
        let before = stored.and_then(|lease| lease.spec.as_ref()?.lease_transitions).unwrap_or(0);
        let transitions = if stored.and_then(holder) == Some(&instance.id) { before } else { before.wrapping_add(1) };
        let lease = Lease {
            metadata: stored.map_or_else(fresh, |lease| lease.metadata.clone()),
            spec: Some(LeaseSpec {
                holder_identity: Some(instance.id.to_string()),
                lease_duration_seconds: Some(i32::try_from(term.as_secs()).unwrap_or(i32::MAX).max(1)),
                lease_transitions: Some(transitions),
                renew_time: Some(MicroTime(Timestamp::now())),
                ..Default::default()
            }),
        };
        let written = match stored {
            Some(_) => self.api.replace(name, &PostParams::default(), &lease).await,
            None => self.api.create(&PostParams::default(), &lease).await,
        };
        match written {
            Ok(_) => Ok(Some(Fence(transitions.unsigned_abs().into()))),
            Err(kube::Error::Api(status)) if [404, 409].contains(&status.code) => Ok(None),
            Err(error) => Err(error),
        }
    }
}

fn holder(lease: &Lease) -> Option<&str> {
    lease.spec.as_ref()?.holder_identity.as_deref().filter(|id| !id.is_empty())
}

fn member_name(instance: &Instance) -> String {
    format!("ursa-instance-{:016x}", xxhash_rust::xxh3::xxh3_64(instance.id.as_bytes()))
}
