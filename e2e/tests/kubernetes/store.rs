use std::{collections::BTreeMap, time::Duration};

use anyhow::{Context, Result, ensure};
use kube::config::{Config, KubeConfigOptions, Kubeconfig};
use serde_json::json;
use ursa_e2e::{Cluster, Relay, eventually};
use ursa_k8s::{
    crd,
    object::Codec,
    store::{Conditions, Kubernetes},
};
use ursa_model::{Body, MeshIdentity, Registry, Resource, Spec, identity::MeshIdentityStatus, status::Rejection};
use ursa_store::{
    Options, Store,
    conformance::{self, leader, note, notes, registry},
};

async fn cluster() -> Result<Cluster> {
    let cluster = Cluster::start().await?;
    cluster.apply(&crd::definitions(&registry())[0].to_string())?;
    Ok(cluster)
}

async fn access(cluster: &Cluster) -> Result<Config> {
    let file = Kubeconfig::read_from(cluster.kubeconfig(Cluster::CONTROL_PLANE))?;
    Ok(Config::from_custom_kubeconfig(file, &KubeConfigOptions::default()).await?)
}

async fn open(access: Config, registry: Registry) -> Result<(Store, Conditions)> {
    let codec = Codec::new(registry.clone(), Cluster::SYSTEM_NAMESPACE.into());
    let objects = Kubernetes::open(access.try_into()?, codec).await;
    let conditions = objects.conditions();
    Ok((Store::open_objects(objects, registry, Options::default()).await?, conditions))
}

async fn replica(cluster: &Cluster) -> Result<Store> {
    Ok(open(access(cluster).await?, registry()).await?.0)
}

async fn within<T>(work: impl Future<Output = T>) -> Result<T> {
    Ok(tokio::time::timeout(Duration::from_secs(180), work).await?)
}

#[tokio::test(flavor = "multi_thread")]
async fn the_store_conforms_and_hands_over_leadership() -> Result<()> {
    let cluster = cluster().await?;
    let (one, other) = (replica(&cluster).await?, replica(&cluster).await?);
    within(conformance::run(&one, &other)).await?;
    assert!(replica(&cluster).await?.snapshot().iter().eq(one.snapshot().iter()));

    assert!(one.membership().borrow().fence.is_some() && other.membership().borrow().fence.is_none());
    one.close().await;
    within(leader(&other)).await?;
    assert!(!other.live_instances().await?.iter().any(|instance| instance.id == *one.instance_id()));
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn the_store_outlives_a_restart_of_the_api_server_and_an_expired_watch() -> Result<()> {
    let mut cluster = cluster().await?;
    let store = replica(&cluster).await?;
    for name in ["kept", "removed"] {
        store.put(note("m", name, "1")).await?;
    }

    cluster.api_server.kill();
    assert!(store.put(note("m", "lost", "")).await.is_err());
    cluster.compact()?;
    assert_eq!(notes(&store.snapshot(), "m"), ["kept=1", "removed=1"]);
    cluster.start_api_server().await?;

    cluster.kubectl(&["delete", "note", "removed", "--namespace", Cluster::SYSTEM_NAMESPACE], "")?;
    cluster.apply("---\n{apiVersion: kuma.io/v1alpha1, kind: Note, metadata: {name: new, namespace: default, labels: {kuma.io/mesh: m}}, spec: {text: '2'}}")?;
    within(store.watch().wait_for(|now| notes(now, "m") == ["kept=1", "new.default=2"])).await??;
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_replica_whose_watches_are_silent_can_still_catch_up() -> Result<()> {
    let cluster = cluster().await?;
    let (other, mut access) = (replica(&cluster).await?, access(&cluster).await?);
    for name in ["changed", "kept", "removed"] {
        other.put(note("m", name, "1")).await?;
    }
    let relay = Relay::to(&[access.cluster_url.port_u16().context("no port")?]).await?;
    access.cluster_url = format!("https://127.0.0.1:{}", relay.port).parse()?;
    let (deaf, _) = open(access, registry()).await?;
    relay.forget();

    other.put(note("m", "changed", "2")).await?;
    other.put(note("m", "new", "1")).await?;
    other.delete(note("m", "removed", "").key).await?;
    assert_eq!(notes(&deaf.fresh().await?, "m"), ["changed=1", "kept=1", "removed=1"]);
    let current = eventually(async || Ok(deaf.current().await?)).await?;
    assert_eq!(notes(&current, "m"), ["changed=2", "kept=1", "new=1"]);
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_rejection_stands_beside_a_controllers_conditions_and_is_no_part_of_its_status() -> Result<()> {
    let (cluster, registry) = (Cluster::start().await?, Registry::new([MeshIdentity::kind()]));
    cluster.apply(&crd::definitions(&registry)[0].to_string())?;
    let (store, conditions) = open(access(&cluster).await?, registry).await?;
    let ready = json!({"conditions": [{"type": "Ready", "status": "True", "reason": "Ready", "message": "It is."}]});
    let status = Some(Body::new(serde_json::from_value::<MeshIdentityStatus>(ready)?));
    let identity = Resource { status, ..Resource::new("m", "id", MeshIdentity::default()) };
    store.put(identity.clone()).await?;

    let rejected = [(identity.key.clone(), Rejection { message: "no".into(), ..Rejection::default() })];
    for (wanted, expected) in [(rejected.into(), "Ready Accepted"), (BTreeMap::new(), "Ready")] {
        eventually(async || {
            ensure!(conditions.show(BTreeMap::clone(&wanted)).await);
            let types = "--output=jsonpath={.items[0].status.conditions[*].type}";
            let shown = cluster.kubectl(&["get", "meshidentities", "--all-namespaces", types], "")?;
            ensure!(shown == expected, "{shown}");
            Ok(())
        })
        .await?;
        assert_eq!(store.current().await?.get(&identity.key).context("it is gone")?.status, identity.status);
    }
    Ok(())
}
