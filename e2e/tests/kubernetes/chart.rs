use std::{fs, process::Command};

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use ursa_e2e::{Cluster, ControlPlane, Process, eventually, kubernetes_tool};

const CHART: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../deploy/helm/ursa");
const EVERY_OPTION: &str = concat!("--values=", env!("CARGO_MANIFEST_DIR"), "/tests/kubernetes/every-option.yaml");
const GLOBAL: &str = "--set=controlPlane.mode=global,controlPlane.environment=universal";
const NAMESPACE: &str = "--namespace=mesh-system";

/// The manifests, or Helm's complaint.
fn render(options: &[&str]) -> Result<Result<String, String>> {
    let output = Command::new(kubernetes_tool("helm")?).args(["template", "mesh", CHART]).args(options).output()?;
    let [manifests, complaint] = [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into());
    Ok(if output.status.success() { Ok(manifests) } else { Err(complaint) })
}

fn get(cluster: &Cluster, object: &str) -> Result<Value> {
    Ok(serde_json::from_str(&cluster.kubectl(&["get", object, NAMESPACE, "--output=json"], "")?)?)
}

#[test]
fn rendering_twice_gives_the_same_bytes() -> Result<()> {
    let operators = "--set=controlPlane.serviceMonitor.enabled=true,controlPlane.tls.general.certManager.enabled=true";
    for (options, kind) in
        [(EVERY_OPTION, "PodDisruptionBudget"), (GLOBAL, "Deployment"), (operators, "ServiceMonitor")]
    {
        let first = render(&[options])?.unwrap();
        assert!(first.contains(&format!("\nkind: {kind}\n")), "{options} gives no {kind}");
        assert_eq!(first, render(&[options])?.unwrap());
    }
    Ok(())
}

#[test]
fn a_bad_value_is_named() -> Result<()> {
    for (given, named) in [
        ("controlPlane.replica=2", "replica"),
        ("controlPlane.replicas=two", "replicas"),
        ("controlPlane.mode=global", "controlPlane.environment"),
        ("controlPlane.kdsGlobalAddress=grpcs://global:5685", "controlPlane.zone"),
        ("controlPlane.secrets[0].Secret=postgres", "Env"),
        ("controlPlane.config=a: [", "controlPlane.config"),
        ("controlPlane.tls.general.caBundle=AAAA", "controlPlane.tls.general.secretName"),
        ("controlPlane.environment=universal,ingress.enabled=true", "ingress.enabled"),
        ("ingress.service.port=70000", "port"),
        ("egress.drainTime=soon", "drainTime"),
        ("postgres.tls.mode=require", "mode"),
        ("dataPlane.sidecarContainer.resources.limits.memory=1GB", "memory"),
        ("meshes[0].name=shop,meshes[0].ingres.enabled=true", "ingres"),
        ("cni.enabled=true", "cni.enabled"),
    ] {
        let complaint = render(&["--set", given])?.err().with_context(|| format!("{given} is taken"))?;
        assert!(complaint.contains(named), "{given}: {complaint}");
    }
    Ok(())
}

#[tokio::test]
async fn the_api_server_takes_every_option_and_the_control_plane_every_setting() -> Result<()> {
    let cluster = Cluster::start().await?;
    cluster.kubectl(&["label", "namespace", "mesh-system", "pod-security.kubernetes.io/warn=restricted"], "")?;
    let postgres = "--set=postgres.tls.mode=verifyFull,postgres.tls.caSecretName=ca,postgres.tls.secretName=client";
    for (options, name) in [(&[EVERY_OPTION][..], "kuma"), (&[GLOBAL, postgres], "ursa")] {
        let manifests = render(&[&[NAMESPACE], options].concat())?.unwrap();
        cluster.kubectl(&["create", "--validate=strict", "--warnings-as-errors", "--filename=-"], &manifests)?;

        let mut reader = Process::new("ursa-cp", "ursa-cp")?;
        let settings = get(&cluster, &format!("configmap/{name}-control-plane"))?;
        fs::write(reader.home().join("settings.yaml"), settings["data"]["settings.yaml"].as_str().unwrap())?;
        reader.set("URSA_ENVIRONMENT", "universal").set("URSA_STORE_TYPE", "memory");
        let output = reader.command().args(["migrate", "up", "--config-file=settings.yaml"]).output()?;
        assert_eq!((String::from_utf8(output.stderr)?.as_str(), output.status.code()), ("", Some(0)));
    }
    Ok(())
}

#[tokio::test]
async fn each_choice_in_the_values_is_the_setting_that_takes_effect() -> Result<()> {
    let schema: Value = serde_json::from_str(&fs::read_to_string(format!("{CHART}/values.schema.json"))?)?;
    for (value, setting) in [("postgres.tls.mode", "/store/postgres/tls/mode"), ("controlPlane.logLevel", "/log/level")]
    {
        let choices = &value.split('.').fold(&schema, |schema, field| &schema["properties"][field])["enum"];
        for choice in choices.as_array().context(value)?.iter().filter_map(Value::as_str) {
            let options =
                [GLOBAL, "--show-only=templates/control-plane/settings.yaml", &format!("--set={value}={choice}")];
            let map = render(&options)?.unwrap();
            let (_, settings) = map.split_once("settings.yaml: |\n").context("the ConfigMap has no settings")?;
            let mut global = ControlPlane::lone_zone("default")?;
            let home = global.process.home().to_owned();
            // There is no cluster to keep a Secret in.
            let lines = settings.split_inclusive('\n').filter(|line| !line.contains("Secret: "));
            fs::write(home.join("settings.yaml"), String::from_iter(lines))?;
            global.process.set("URSA_STORE_TYPE", "memory").set("URSA_GENERAL_WORK_DIR", home.display());
            global
                .process
                .set("URSA_API_SERVER_AUTHN_LOCALHOST_IS_ADMIN", true)
                .start(&["run", "--config-file=settings.yaml"])?;
            let effective =
                eventually(async || global.get("/config").await).await.with_context(|| global.process.log())?;
            assert_eq!(effective.pointer(setting), Some(&choice.into()), "{value}");
        }
    }
    Ok(())
}

/// A replica with the chart's settings and permissions.
fn replica(cluster: &Cluster) -> Result<ControlPlane> {
    let mut zone = ControlPlane::lone_zone("default")?;
    let (home, settings) = (zone.process.home().to_owned(), get(cluster, "configmap/ursa-control-plane")?);
    fs::write(home.join("settings.yaml"), settings["data"]["settings.yaml"].as_str().unwrap())?;
    cluster.host_as(&mut zone, "ursa-control-plane")?;
    zone.process.start(&["run", "--config-file=settings.yaml"])?;
    Ok(zone)
}

#[tokio::test]
async fn replicas_agree_on_a_certificate_and_keep_the_webhooks_trusting_it() -> Result<()> {
    let cluster = Cluster::start().await?;
    cluster.run("helm", &["install", "mesh", CHART, NAMESPACE], "")?;
    let replicas = [replica(&cluster)?, replica(&cluster)?];
    for replica in &replicas {
        eventually(async || replica.probe("/ready").await).await.with_context(|| replica.process.log())?;
    }
    let secret = get(&cluster, "secret/ursa-tls")?;
    for replica in &replicas {
        let served = ursa_model::Blob::new(fs::read(replica.process.home().join("tls.crt"))?);
        assert_eq!(serde_json::to_value(served)?, secret["data"]["tls.crt"]);
    }
    assert!(replicas[0].probe("/metrics").await?.contains("\nursa_resources{kind=\"Mesh\"} 1.0\n"));

    let trusts = |configuration: &str| {
        let hooks = get(&cluster, configuration)?["webhooks"].take();
        let mut bundles = hooks.as_array().into_iter().flatten().map(|hook| &hook["clientConfig"]["caBundle"]);
        ensure!(hooks[0].is_object() && bundles.all(|bundle| *bundle == secret["data"]["ca.crt"]), "{hooks}");
        Ok(())
    };
    let removal = r#"--patch=[{"op": "remove", "path": "/webhooks/1/clientConfig/caBundle"}]"#;
    for configuration in ["mutatingwebhookconfiguration/ursa", "validatingwebhookconfiguration/ursa"] {
        trusts(configuration)?;
        cluster.kubectl(&["patch", configuration, "--type=json", removal], "")?;
        eventually(async || trusts(configuration)).await?;
    }
    Ok(())
}
