use anyhow::Result;
use ursa_e2e::{Cluster, ControlPlane, eventually};

const NO_RETRIES: &str = "
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: no-retries}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: [kuma.io], apiVersions: ['*'], operations: [CREATE], resources: [meshretries]}]
  validations: [{expression: 'false', reason: Forbidden, message: this cluster takes no retries}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: no-retries}
spec: {policyName: no-retries, validationActions: [Deny]}";

const POLICIES: &str = "
{type: MeshRetry, mesh: default, name: unwanted, spec: {to: [{targetRef: {kind: Mesh}, default: {tcp: {maxConnectAttempt: 2}}}]}}
---
{type: MeshTimeout, mesh: default, name: wanted, spec: {to: [{targetRef: {kind: Mesh}, default: {idleTimeout: 2s}}]}}";

#[tokio::test(flavor = "multi_thread")]
async fn a_copy_that_the_cluster_refuses_holds_back_only_itself_and_is_shown_on_global_until_it_is_taken() -> Result<()>
{
    const REASON: &str = "this cluster takes no retries";
    let (cluster, mut global) = (Cluster::start().await?, ControlPlane::global()?);
    cluster.install_definitions()?;
    global.process.set("URSA_MULTIZONE_GLOBAL_KDS_ZONE_INSIGHT_FLUSH_INTERVAL", "1s");
    global.start().await?;
    let mut zone = global.zone("east").await?;
    cluster.host(&mut zone)?;
    zone.process.set("URSA_STORE_DRIFT_CHECK_INTERVAL", "1s");
    zone.start().await?;
    cluster.apply(NO_RETRIES)?;
    let retry =
        "{apiVersion: kuma.io/v1alpha1, kind: MeshRetry, metadata: {name: probe, namespace: default}, spec: {}}";
    let is_refused = async || {
        let outcome = cluster.kubectl(&["create", "--dry-run=server", "--filename=-"], &format!("---\n{retry}"));
        anyhow::ensure!(outcome.is_err_and(|error| format!("{error:#}").contains(REASON)), "it is not in force yet");
        Ok(())
    };
    eventually(is_refused).await?;

    global.says("apply -f - --wait", POLICIES, 3, REASON)?;
    zone.says("get meshtimeouts", "", 0, "wanted")?;
    eventually(async || global.says("get meshretry unwanted -o json", "", 0, REASON)).await?;

    cluster.kubectl(&["delete", "validatingadmissionpolicybinding", "no-retries"], "")?;
    eventually(async || global.says("status", "", 0, "live")).await?;
    zone.says("get meshretries", "", 0, "unwanted")?;

    cluster.apply(&NO_RETRIES.replace("CREATE", "CREATE, DELETE"))?;
    eventually(is_refused).await?;
    global.says("delete meshretry unwanted --wait", "", 3, REASON)?;
    cluster.kubectl(&["delete", "validatingadmissionpolicybinding", "no-retries"], "")?;
    eventually(async || global.says("status", "", 0, "live")).await?;
    assert!(!zone.says("get meshretries", "", 0, "")?.contains("unwanted"));
    Ok(())
}
