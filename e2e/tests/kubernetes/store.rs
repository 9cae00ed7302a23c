use std::time::Duration;

use anyhow::Result;
use kube::config::{Config, KubeConfigOptions, Kubeconfig};
use ursa_e2e::Cluster;
use ursa_k8s::{crd, object::Codec, store::Kubernetes};
use ursa_store::{
    Options, Store,
    conformance::{self, leader, note, notes, registry},
};

async fn cluster() -> Result<Cluster> {
    let cluster = Cluster::start().await?;
    cluster.apply(&crd::definitions(&registry())[0].to_string())?;
    Ok(cluster)
}

async fn replica(cluster: &Cluster) -> Result<Store> {
    let file = Kubeconfig::read_from(cluster.kubeconfig(Cluster::CONTROL_PLANE))?;
    let client = Config::from_custom_kubeconfig(file, &KubeConfigOptions::default()).await?.try_into()?;
    let objects = Kubernetes::open(client, Codec::new(registry(), Cluster::SYSTEM_NAMESPACE.into())).await;
    Ok(Store::open_objects(objects, registry(), Options::default()).await?)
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
