//! Who changed what is on record, and what is secret is on no record and no disk.

use std::fs;

use serde_json::{Value, json};
use ursa_e2e::{ControlPlane, PostgresServer, eventually};

/// A secret's content as base64, which is how it is sent and stored.
const CANARY: &str = "Y2FuYXJ5LWNhbmFyeS1jYW5hcnkh";
const KEYS: [&str; 2] =
    ["AQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQE=", "AgICAgICAgICAgICAgICAgICAgICAgICAgICAgICAgI="];

fn secrets() -> String {
    format!(
        "
- {{type: Secret, mesh: default, name: canary, data: {CANARY}}}
- type: Mesh
  name: inline
  mtls:
    skipValidation: true
    backends: [{{name: ca, type: provided, conf: {{cert: {{secret: a}}, key: {{inline: {CANARY}}}}}}}]"
    )
}

#[tokio::test]
async fn the_audit_log_says_who_did_what_under_roles_that_change_without_a_restart() {
    let mut cp = ControlPlane::lone_zone("solo").unwrap();
    let [roles, audit] = ["roles.yaml", "audit.log"].map(|name| cp.process.home().join(name));
    let granting = |verb| {
        format!("roles: [{{name: a, groups: [shop], rules: [{{verbs: [{verb}], types: ['*'], meshes: [shop]}}]}}]")
    };
    fs::write(&roles, granting("write")).unwrap();
    cp.process.set("URSA_API_SERVER_AUTHZ_ROLES_FILE", roles.display()).set("URSA_LOG_LEVEL", "off");
    cp.process.set("URSA_API_SERVER_AUDIT_FILE", audit.display());
    cp.start().await.unwrap();
    let ann = cp.token("user", json!({"name": "ann\nforged", "groups": ["shop"]})).await.unwrap();
    for _ in 0..2 {
        cp.send(&ann, "POST /_apply", "{type: Mesh, name: shop}").await.unwrap();
    }
    cp.send(&ann, "POST /_apply", "{type: Mesh, name: bank}").await.unwrap_err();
    cp.get("/globalsecrets/admin-user-token").await.unwrap();
    fs::write(&roles, granting("delete")).unwrap();
    eventually(async || cp.send(&ann, "DELETE /meshes/shop", "").await).await.unwrap();

    let text = fs::read_to_string(&audit).unwrap();
    let lines: Vec<Value> = text.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let brief = |line: &Value| {
        ["user", "message", "name", "path"].map(|field| line[field].as_str().unwrap_or_default().to_owned())
    };
    let told: Vec<_> = lines.iter().filter(|line| line["method"] != "DELETE").map(brief).collect();
    let expected = [
        ["mesh-system:admin", "issued a token", "", ""],
        ["ann\nforged", "created", "shop", ""],
        ["ann\nforged", "refused", "", "/_apply"],
        ["mesh-system:admin", "read", "admin-user-token", ""],
        ["ann\nforged", "deleted", "shop", ""],
    ];
    assert_eq!(told, expected);
    assert!(lines[1]["revision"].is_u64() && lines[1]["address"] == "127.0.0.1" && !text.contains(&ann), "{text}");

    // The log is all that it takes to revoke a token.
    let id = ursa_model::Blob::new(lines[0]["token_id"].as_str().unwrap());
    cp.apply(&json!({"type": "GlobalSecret", "name": "user-token-revocations", "data": id}).to_string()).unwrap();
    assert!(cp.send(&ann, "GET /meshes", "").await.unwrap_err().to_string().contains("revoked"));
}

#[tokio::test]
async fn no_secret_reaches_a_log_an_error_or_a_reader_who_is_no_admin() {
    let mut cp = ControlPlane::lone_zone("solo").unwrap();
    cp.process.set("URSA_LOG_LEVEL", "debug").set("URSA_STORE_POSTGRES_PASSWORD", CANARY);
    cp.start().await.unwrap();
    let admin = cp.token("user", json!({"name": "root", "groups": ["mesh-system:admin"]})).await.unwrap();
    let user = cp.token("user", json!({"name": "ann"})).await.unwrap();
    let mut said = cp.send(&admin, "POST /_apply", &secrets()).await.unwrap();

    for spoiled in [format!("{CANARY}!"), format!("[{CANARY}]"), format!("\"{CANARY}"), format!("a: {CANARY}: b")] {
        let body = secrets().replace(CANARY, &spoiled);
        said += &cp.send(&admin, "POST /_apply", &body).await.unwrap_err().to_string();
        said += &cp.apply(&body).unwrap_err().to_string();
    }
    let unusable = secrets().replace("skipValidation: true", "enabledBackend: ca");
    said += &cp.send(&admin, "POST /_apply", &unusable).await.unwrap_err().to_string();
    said += &cp.send(CANARY, "GET /meshes", "").await.unwrap_err().to_string();
    for path in cp.get("/openapi.json").await.unwrap()["paths"].as_object().unwrap().keys() {
        let line = format!("GET {}", path.replace("{mesh}", "inline").replace("{name}", "canary"));
        said += &cp.send(&user, &line, "").await.unwrap_or_else(|refusal| refusal.to_string());
    }
    said += &cp.process.log();
    assert!(said.contains("[redacted]"));
    for secret in [CANARY, "canary-canary", &admin, &user, "PRIVATE KEY"] {
        assert_eq!(said.lines().find(|line| line.contains(secret)), None);
    }
}

/// Starts it with each file of keys in turn. `is_readable` says whether the database shows the secret.
async fn change_keys(cp: &mut ControlPlane, is_readable: impl Fn(&ControlPlane) -> bool) {
    cp.start().await.unwrap();
    cp.apply(&secrets()).unwrap();
    assert!(is_readable(cp));

    let ([old, new], file) = (KEYS, cp.process.home().join("keys"));
    cp.process.set("URSA_STORE_ENCRYPTION_KEY_FILE", file.display());
    for (step, keys) in [&[old][..], &[new, old], &[new]].into_iter().enumerate() {
        fs::write(&file, keys.join("\n")).unwrap();
        cp.start().await.unwrap();
        assert_eq!(cp.get("/meshes/default/secrets/canary").await.unwrap()["data"], CANARY);
        cp.apply(&secrets().replace("name: canary", &format!("name: canary{step}"))).unwrap();
        assert!(!is_readable(cp));
    }
    for wrong in [old, "plain", CANARY] {
        fs::write(&file, wrong).unwrap();
        cp.process.kill();
        let output = cp.process.command().arg("run").output().unwrap();
        let said = String::from_utf8(output.stderr).unwrap();
        let reason = if wrong == CANARY { "line 1 is not 32 bytes" } else { "add that key to the file" };
        assert!(!output.status.success() && said.contains(reason) && !said.contains(wrong), "{said}");
    }
    fs::write(&file, format!("plain\n{new}")).unwrap();
    cp.start().await.unwrap();
    cp.process.env.remove("URSA_STORE_ENCRYPTION_KEY_FILE");
    cp.start().await.unwrap();
    assert!(cp.get_text("/meshes/inline").await.unwrap().contains(CANARY) && is_readable(cp));
}

#[tokio::test]
async fn secrets_and_their_history_are_encrypted_in_sqlite_and_the_key_can_be_changed() {
    let is_readable = |cp: &ControlPlane| {
        let files = fs::read_dir(cp.process.home().join(".ursa")).unwrap();
        files
            .map(|file| fs::read(file.unwrap().path()).unwrap())
            .any(|it| String::from_utf8_lossy(&it).contains(CANARY))
    };
    change_keys(&mut ControlPlane::lone_zone("solo").unwrap(), is_readable).await;
}

#[tokio::test]
async fn secrets_and_their_history_are_encrypted_in_postgres_and_the_key_can_be_changed() {
    let (postgres, mut cp) = (PostgresServer::start().unwrap(), ControlPlane::global().unwrap());
    cp.use_postgres(&postgres);
    cp.migrate().unwrap();
    change_keys(&mut cp, |_| postgres.dump_text().unwrap().contains(CANARY)).await;
}
