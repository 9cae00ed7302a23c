//! `ursactl doctor`, and completion in a real shell.

use std::process::Command;

use anyhow::Result;
use serde_json::{Value, json};
use ursa_e2e::{ControlPlane, binary, eventually};

const WITH_SECRETS: &str = "
{type: Mesh, name: shop, mtls: {enabledBackend: ca, backends: [{name: ca, type: builtin}]}}
---
{type: Secret, mesh: shop, name: password, data: aHVudGVyMg==}
---
type: MeshHealthCheck
mesh: shop
name: probe
spec: {to: [{targetRef: {kind: Mesh}, default: {http: {requestHeadersToAdd: {set: [{name: authorization, value: hunter2}]}}}}]}
---
type: MeshTrace
mesh: shop
name: spans
spec: {default: {tags: [{name: key, literal: hunter2}], backends: [{type: Zipkin, zipkin: {url: 'http://127.0.0.1:9/?key=hunter2'}}]}}";

/// The exit code, and the result of one check.
fn doctor(plane: &ControlPlane, check: &str) -> Result<(Option<i32>, Value)> {
    let output = plane.ctl_output(&["doctor", "-o", "json"], "")?;
    let report: Value = serde_json::from_slice(&output.stdout)?;
    let found = report["checks"].as_array().into_iter().flatten().find(|it| it["name"] == check);
    Ok((output.status.code(), found.map(|it| json!([it["result"], it["message"]])).unwrap_or_default()))
}

#[tokio::test(flavor = "multi_thread")]
async fn the_doctor_finds_a_lost_zone_and_its_bundle_has_no_secret() -> Result<()> {
    let mut global = ControlPlane::global()?;
    global.start().await?;
    global.apply(WITH_SECRETS)?;
    let mut zone = global.zone("east").await?;
    zone.process.set("URSA_API_SERVER_AUTHN_ANONYMOUS", "write");
    zone.start().await?;
    let comes_to_say = async |plane: &ControlPlane, check, code, words: &str| {
        eventually(async || {
            let (exit, said) = doctor(plane, check)?;
            anyhow::ensure!(exit == Some(code) && said.to_string().contains(words), "{exit:?}: {said}");
            Ok(())
        })
        .await
    };
    comes_to_say(&global, "zones", 0, r#"["ok","1 online"]"#).await?;
    comes_to_say(&global, "clock", 0, "agrees").await?;
    comes_to_say(&zone, "settings", 0, "apiServer.authn.anonymous is write").await?;

    for plane in [&global, &zone] {
        let bundle = plane.process.home().join("bundle.tar.gz");
        plane.ctl(&["doctor", "--bundle", &bundle.to_string_lossy()], "")?;
        let contents = String::from_utf8(Command::new("tar").arg("-xzOf").arg(&bundle).output()?.stdout)?;
        assert!(contents.contains("authorization") && contents.contains("\"checks\""), "{contents}");
        for secret in ["hunter2", "aHVudGVyMg", "PRIVATE KEY", "LS0tLS1", "eyJ"] {
            assert!(!contents.contains(secret), "the bundle of {} has {secret}", plane.process.name);
        }
    }
    zone.process.kill();
    comes_to_say(&global, "zones", 1, r#"["failed","offline: east"#).await
}

#[tokio::test]
async fn bash_completes_types_and_the_names_that_the_control_plane_has() -> Result<()> {
    let mut zone = ControlPlane::lone_zone("solo")?;
    zone.start().await?;
    zone.apply(WITH_SECRETS)?;
    let path = format!("{}:/usr/bin:/bin", binary("ursactl")?.parent().unwrap().display());
    let home = zone.process.home().to_owned();
    let completions = |line: &str| {
        let script = r#"source <(ursactl completion bash); function=$(complete -p ursactl | grep -o '_clap[a-z_]*')
            COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); COMP_TYPE=9; $function ursactl "${!#}" 2>/dev/null; echo "${COMPREPLY[@]}""#;
        let mut bash = Command::new("bash");
        bash.env_clear().env("PATH", &path).env("HOME", &home).args(["-c", script, "bash"]).args(line.split(' '));
        String::from_utf8(bash.output().unwrap().stdout).unwrap().trim().to_owned()
    };
    assert_eq!(completions("ursactl get meshtim"), "meshtimeout meshtimeouts");
    assert_eq!(completions("ursactl get meshtraces -m sh"), "shop");
    assert_eq!(completions("ursactl delete -m shop meshtrace s"), "spans");
    assert_eq!(completions("ursactl history meshtrace s"), "");
    zone.process.kill();
    assert_eq!(completions("ursactl get mesh s"), "");
    Ok(())
}
