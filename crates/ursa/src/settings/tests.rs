use std::time::Duration;

use expect_test::expect;

use super::*;

fn load_from(file: impl AsRef<[u8]>, variables: &[(&str, &str)]) -> Result<Loaded, String> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("cp.yaml");
    std::fs::write(&path, file).unwrap();
    let variables = variables.iter().map(|&(name, text)| (name.to_owned(), text.to_owned())).collect();
    load(Some(&path), &variables).map_err(|error| error.to_string().replace(path.to_str().unwrap(), "cp.yaml"))
}

#[test]
fn no_settings_at_all_give_a_lone_zone_on_sqlite() {
    for file in ["", "# nothing yet\n", "---\nstore:\n"] {
        let Loaded { settings, unsupported } = load_from(file, &[("HOME", "/home/ada"), ("URSA_MODE", "")]).unwrap();
        assert!(!settings.is_global() && !settings.is_federated_zone() && unsupported.is_empty());
        assert_eq!((settings.store_type, settings.zone_name.as_str()), (StoreType::Sqlite, "default"));
    }
}

#[test]
fn ursa_variables_win_over_kuma_variables_which_win_over_the_file() {
    let file = "apiServer: {http: {port: 1}, https: {port: 1}}\ndpServer: {port: 1}\n\
        experimental:\n  ingressTagFilters: [kuma.io/, version]\ngeneral: {resilientComponentMaxBackoff: 1m30s}";
    let variables = [("KUMA_API_SERVER_HTTPS_PORT", "2"), ("KUMA_DP_SERVER_PORT", "2"), ("URSA_DP_SERVER_PORT", "3")];
    let settings = load_from(file, &variables).unwrap().settings;
    assert_eq!((settings.http_port, settings.https_port, settings.dp_server_port), (1, 2, 3));
    assert_eq!(settings.ingress_tag_filters, ["kuma.io/", "version"]);
    assert_eq!(settings.max_backoff, Duration::from_secs(90));
}

#[test]
fn a_file_reads_the_same_however_it_was_saved_and_secrets_are_masked() {
    let text = "# Grüße\r\nstore:\r\n  postgres:\r\n    password: 0123\r\n    user: no\r\n";
    let utf16: Vec<u8> = format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for file in [text.into(), format!("\u{feff}{text}").into_bytes(), utf16] {
        let settings = load_from(file, &[("URSA_MULTIZONE_ZONE_KDS_TOKEN", "hunter2")]).unwrap().settings;
        assert_eq!((settings.postgres_password.0.as_str(), settings.postgres_user.as_str()), ("0123", "no"));
        let shown = settings.shown.to_string();
        assert!(!shown.contains("0123") && !shown.contains("hunter2"), "{shown}");
        assert_eq!(settings.shown["apiServer"]["http"]["port"], 5681);
    }
}

#[test]
fn every_fault_is_reported_with_its_place_and_a_way_out() {
    let file = "stroe: {type: memory}\napiServer:\n  readonly: true\n  http: {port: 70000}\n";
    let variables = [
        ("URSA_STORE_TYP", "memory"),
        ("KUMA_MODE", "standalone"),
        ("URSA_MULTIZONE_ZONE_GLOBAL_ADDRESS", "global:5685"),
        ("URSA_MULTIZONE_GLOBAL_KDS_AUTH_EXEMPT", "east"),
    ];
    expect![[r#"
        the settings are not valid:
          cp.yaml: stroe is not a setting; the nearest is store
          cp.yaml: apiServer.readonly is not a setting; the nearest is apiServer.readOnly
          URSA_STORE_TYP is not a setting; the nearest is URSA_STORE_TYPE
          KUMA_MODE: "standalone" is not one of: zone, global
          cp.yaml: apiServer.http.port: "70000" is not a whole number from 0 to 65535
          URSA_MULTIZONE_GLOBAL_KDS_AUTH_EXEMPT: "east" is not a zone and a range of addresses, such as east=10.1.0.0/16
          URSA_MULTIZONE_ZONE_GLOBAL_ADDRESS: "global:5685" is not an address such as grpcs://global.example.com:5685 (or grpc:// for no TLS)"#]].assert_eq(&load_from(file, &variables).err().unwrap());
    expect![[r#"
        the settings are not valid:
          set both URSA_GENERAL_TLS_CERT_FILE and URSA_GENERAL_TLS_KEY_FILE, or neither"#]]
    .assert_eq(&load_from("", &[("URSA_GENERAL_TLS_CERT_FILE", "cert.pem")]).err().unwrap());
    expect![[r#"
        the settings are not valid:
          cp.yaml: expected string scalar at line 3, column 15"#]]
    .assert_eq(&load_from("store:\n  postgres:\n    password: [hunter2\n", &[]).err().unwrap());
}

#[test]
fn kumas_other_settings_are_named_and_kubernetes_service_links_are_not() {
    let file =
        "interCp: {catalog: {heartbeatInterval: 5s}}\nstore: {cache: {enabled: true}, postgres: {driverName: pgx}}";
    let variables = [
        ("KUMA_INTER_CP_SERVER_TLS_MIN_VERSION", "TLSv1_2"),
        ("KUMA_XDS_SERVER_NACK_BACKOFF", "1s"),
        ("URSA_DP_SERVER_SERVICE_HOST", "10.0.0.1"),
        ("URSA_DP_SERVER_SERVICE_PORT_HTTP", "80"),
        ("URSA_DP_SERVER_PORT", "tcp://10.0.0.1:80"),
        ("URSA_DP_SERVER_PORT_80_TCP_ADDR", "10.0.0.1"),
    ];
    let Loaded { settings, unsupported } = load_from(file, &variables).unwrap();
    assert_eq!(
        unsupported,
        ["interCp.catalog.heartbeatInterval", "store.postgres.driverName", "KUMA_INTER_CP_SERVER_TLS_MIN_VERSION"]
    );
    assert_eq!(settings.dp_server_port, 5678);
}

#[test]
fn the_deployment_examples_are_sound() {
    let example = |name| {
        let path = format!("{}/../../deploy/examples/{name}.yaml", env!("CARGO_MANIFEST_DIR"));
        let loaded = load(Some(path.as_ref()), &BTreeMap::new()).unwrap();
        assert_eq!(loaded.unsupported, [""; 0]);
        loaded.settings
    };
    assert!(example("global").is_global() && example("zone").is_federated_zone());
}

#[test]
fn the_compose_files_control_planes_have_sound_settings() {
    let file = include_str!("../../../../deploy/compose/compose.yaml");
    let compose: serde_json::Value = serde_saphyr::from_str(file).unwrap();
    for (service, global) in [("migrate", true), ("global", true), ("east", false), ("west", false)] {
        let variables = serde_json::from_value(compose["services"][service]["environment"].clone()).unwrap();
        let settings = load(None, &variables).unwrap().settings;
        assert_eq!((settings.is_global(), settings.is_federated_zone()), (global, !global), "{service}");
    }
}
