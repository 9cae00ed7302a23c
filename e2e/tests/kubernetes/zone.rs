use anyhow::{Result, ensure};
use serde_json::{Value, json};
use ursa_e2e::{Cluster, ControlPlane, eventually};

/// Points the cluster's webhooks at a zone that runs beside it.
fn register_webhooks(cluster: &Cluster, zone: &ControlPlane, port: u16) -> Result<()> {
    let authority = ursa_model::Blob::new(std::fs::read(zone.certificate())?);
    for (kind, path) in [("Mutating", "default-kuma-io-v1alpha1-mesh"), ("Validating", "validate-kuma-io-v1alpha1")] {
        let hook = json!({
            "name": "resources.kuma.io", "admissionReviewVersions": ["v1"], "sideEffects": "None",
            "clientConfig": {"url": format!("https://127.0.0.1:{port}/{path}"), "caBundle": authority},
            "rules": [{"apiGroups": ["kuma.io"], "apiVersions": ["*"], "resources": ["*"], "operations": ["*"]}],
        });
        let kind = format!("{kind}WebhookConfiguration");
        cluster.apply(&json!({"apiVersion": "admissionregistration.k8s.io/v1", "kind": kind, "metadata": {"name": "ursa"}, "webhooks": [hook]}).to_string())?;
    }
    Ok(())
}

fn timeout(name: &str, conf: &str) -> String {
    format!(
        "apiVersion: kuma.io/v1alpha1\nkind: MeshTimeout\nmetadata: {{name: {name}, namespace: shop}}\n\
         spec: {{to: [{{targetRef: {{kind: MeshService, name: api}}, default: {conf}}}]}}"
    )
}

#[tokio::test]
async fn a_lone_zone_completes_and_checks_what_kubectl_writes() -> Result<()> {
    let (cluster, mut zone) = (Cluster::start().await?, ControlPlane::lone_zone("east")?);
    let port = cluster.host(&mut zone)?;
    zone.process.start(&["run"])?;
    eventually(async || zone.probe("/healthy").await).await?;
    assert!(zone.probe("/ready").await.is_err(), "nothing can be listed yet");
    cluster.install_definitions()?;
    eventually(async || zone.probe("/ready").await).await?;
    register_webhooks(&cluster, &zone, port)?;

    cluster.apply("apiVersion: v1\nkind: Namespace\nmetadata: {name: shop, labels: {kuma.io/mesh: demo}}")?;
    cluster.apply("apiVersion: kuma.io/v1alpha1\nkind: Mesh\nmetadata: {name: demo}\nspec: {mtls: {enabledBackend: ca, backends: [{name: ca, type: builtin}]}}")?;
    for made in ["secrets/demo.ca-builtin-key-ca", "meshretries/mesh-retry-all-demo"] {
        eventually(async || zone.get(&format!("/meshes/demo/{made}")).await).await?;
    }

    let refused = async || {
        let outcome =
            cluster.kubectl(&["apply", "--dry-run=server", "--filename=-"], &timeout("typo", "{idleTimeot: 1s}"));
        ensure!(outcome.as_ref().is_err_and(|error| format!("{error:#}").contains("idleTimeout")), "{outcome:?}");
        Ok(())
    };
    eventually(refused).await?;

    let forged = "apiVersion: kuma.io/v1alpha1\nkind: Dataplane\nspec: {networking: {address: 127.0.0.1}}\n\
        metadata: {name: forged, namespace: shop, annotations: {k8s.kuma.io/service-account: default}}";
    assert!(cluster.apply(forged).is_err_and(|error| format!("{error:#}").contains("made from its pod")));
    assert_eq!(zone.get("/hostnamegenerators").await?["total"], 1, "only external services need names");

    cluster.apply(&timeout("quick", "{idleTimeout: 60s}"))?;
    let stored: Value =
        serde_json::from_str(&cluster.kubectl(&["get", "mt", "quick", "--namespace=shop", "--output=json"], "")?)?;
    let metadata = &stored["metadata"];
    assert_eq!([&metadata["labels"]["kuma.io/mesh"], &metadata["labels"]["kuma.io/policy-role"]], ["demo", "producer"]);
    assert_eq!(metadata["ownerReferences"][0]["name"], "demo");
    assert_eq!(stored["spec"]["to"][0]["default"]["idleTimeout"], "60s", "the author's spelling stays");
    cluster.apply(&timeout("theirs", "{idleTimeout: 1s}").replace("name: api", "name: db_bank_svc_80"))?;
    let role = r"--output=jsonpath={.metadata.labels.kuma\.io/policy-role}";
    assert_eq!(cluster.kubectl(&["get", "mt", "theirs", "--namespace=shop", role], "")?, "consumer");
    let served = eventually(async || zone.get("/meshes/demo/meshtimeouts/quick.shop").await).await?;
    assert_eq!(served["kri"], "kri_mt_demo_east_shop_quick_");
    Ok(())
}
