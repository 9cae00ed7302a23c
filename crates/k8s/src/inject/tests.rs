use serde_json::{Value, json};

use super::*;

const TOKEN: &str = "/var/run/secrets/kubernetes.io/serviceaccount";

fn config() -> Config {
    let amount = |text: &str| text.parse::<Amount>().unwrap();
    let resources = Resources {
        cpu_request: amount("50m"),
        memory_request: amount("64Mi"),
        cpu_limit: amount("0"),
        memory_limit: amount("512Mi"),
    };
    let direction = |port| Direction { port, excluded_ports: Vec::new(), excluded_ips: Vec::new() };
    Config {
        control_plane_url: "https://zone:5678".into(),
        control_plane_ca: "PEM".into(),
        pull_policy: PullPolicy::IfNotPresent,
        sidecar: Sidecar {
            image: "ursa-dp".into(),
            uid: 5678,
            gid: 5678,
            native: true,
            holds_application: false,
            admin_port: 9901,
            drain_time: "30s".parse().unwrap(),
            resources: resources.clone(),
            startup: Timing::default(),
            readiness: Timing::default(),
            liveness: Timing::default(),
            unified_names: false,
            telemetry_relay: true,
            spire: Spire { enabled: false, folder: "/run/spire".into(), socket: "socket".into() },
            variables: BTreeMap::new(),
        },
        init_image: "ursa-init".into(),
        init_resources: resources,
        redirect: Redirect { families: IpFamilies::DualStack, inbound: direction(15006), outbound: direction(15001) },
        dns: Dns { enabled: true, port: 15053, logging: false },
        probe_proxy_port: 9001,
        patches: Vec::new(),
        exceptions: [("build".into(), "*".into())].into(),
    }
}

/// A pod with one container, and whatever `extra` merges into it.
fn document(extra: &Value) -> Value {
    let mut pod = json!({"metadata": {"name": "web"}, "spec": {"containers": [{"name": "app"}]}});
    json_patch::merge(&mut pod, extra);
    pod
}

fn pod(extra: &Value) -> Pod {
    serde_json::from_value(document(extra)).unwrap()
}

fn inject(extra: &Value) -> Result<Value, String> {
    config().inject(&pod(extra), "demo", &[]).map(|it| json!(it.pod)).map_err(|error| error.to_string())
}

fn annotated(annotations: Value) -> Value {
    json!({"metadata": {"annotations": annotations}})
}

fn names(list: &Value) -> Vec<&str> {
    list.as_array().unwrap().iter().map(|item| item["name"].as_str().unwrap()).collect()
}

fn variable<'a>(pod: &'a Value, name: &str) -> &'a Value {
    let all = pod["spec"]["initContainers"][1]["env"].as_array().unwrap();
    all.iter().find(|each| each["name"] == name).map_or(&Value::Null, |each| &each["value"])
}

#[test]
fn a_pods_label_wins_over_its_namespaces() {
    let labelled = |value: Option<&str>| json!({"labels": value.map(|it| json!({name::SIDECAR_INJECTION: it}))});
    for (own, inherited, expected) in [
        (None, None, false),
        (None, Some("enabled"), true),
        (None, Some("disabled"), false),
        (Some("true"), Some("disabled"), true),
        (Some("disabled"), Some("enabled"), false),
    ] {
        let (pod, config) = (pod(&json!({"metadata": labelled(own)})), config());
        let namespace = serde_json::from_value(labelled(inherited)).unwrap();
        let injects = matches!(config.decide(&pod, &namespace).unwrap(), Decision::Inject { mesh: "default", .. });
        assert_eq!(injects, expected, "{own:?} in {inherited:?}");
    }
}

#[test]
fn a_pod_on_its_nodes_network_an_excepted_one_and_an_injected_one_are_left_alone() {
    let namespace = serde_json::from_value(json!({"labels": {name::SIDECAR_INJECTION: "enabled"}})).unwrap();
    for (extra, warns) in [
        (json!({"spec": {"hostNetwork": true}}), true),
        (json!({"metadata": {"labels": {"build": "7"}}}), false),
        (inject(&json!({})).unwrap(), false),
    ] {
        let (pod, config) = (pod(&extra), config());
        let decision = config.decide(&pod, &namespace).unwrap();
        assert!(matches!(&decision, Decision::Leave { warning } if warning.is_some() == warns), "{decision:?}");
    }
}

#[test]
fn a_bad_annotation_is_named() {
    for (name, value) in [
        (name::BUILTIN_DNS, "maybe"),
        (name::BUILTIN_DNS_PORT, "70000"),
        (name::ENVOY_ADMIN_PORT, "-1"),
        (name::ENVOY_LOG_LEVEL, "loud"),
        (name::EXCLUDE_INBOUND_PORTS, "80;81"),
        (name::EXCLUDE_OUTBOUND_IPS, "10.0.0.0/33"),
        (name::GATEWAY, "builtin"),
        (name::IP_FAMILY_MODE, "ipv5"),
        (name::SIDECAR_CONCURRENCY, "many"),
        (name::SIDECAR_DRAIN_TIME, "30"),
        (name::SIDECAR_DRAIN_TIME, "-1s"),
        (name::SIDECAR_ENV_VARS, "A=1;B"),
        (name::TOKEN_VOLUME, "absent"),
        (name::XDS_VARIANT, "delta"),
    ] {
        let refusal = inject(&annotated(json!({name: value}))).unwrap_err();
        assert!(refusal.starts_with(&format!("{name} cannot be {value:?}: ")), "{refusal}");
    }
}

#[test]
fn lists_may_have_spaces_line_breaks_and_a_last_separator() {
    let pod = inject(&annotated(json!({
        name::EXCLUDE_OUTBOUND_PORTS: " 80,\r\n 443,\n",
        name::SIDECAR_ENV_VARS: "A=b=c;\nKUMA_DNS_PROXY_PORT = 53;",
    })))
    .unwrap();
    assert_eq!(pod["spec"]["initContainers"][0]["args"][0], "--exclude-outbound-ports=80,443");
    assert_eq!([variable(&pod, "A"), variable(&pod, "KUMA_DNS_PROXY_PORT")], ["b=c", "53"]);
}

#[test]
fn the_rules_and_the_sidecar_agree_on_a_pods_own_dns_choice() {
    for (annotations, flag, port) in [
        (json!({name::BUILTIN_DNS_PORT: "25053"}), Some("--redirect-dns-port=25053"), json!("25053")),
        (json!({name::BUILTIN_DNS: "disabled"}), None, Value::Null),
    ] {
        let pod = inject(&annotated(annotations)).unwrap();
        let flags = pod["spec"]["initContainers"][0]["args"].as_array().unwrap();
        assert_eq!(flags.iter().filter_map(Value::as_str).rfind(|flag| flag.contains("dns")), flag);
        assert_eq!(variable(&pod, "KUMA_DNS_PROXY_PORT"), &port);
    }
}

#[test]
fn the_pods_security_context_reaches_neither_the_init_container_nor_the_sidecars_user() {
    let pod = inject(&json!({"spec": {"securityContext": {"runAsNonRoot": true}}})).unwrap();
    assert_eq!(pod["spec"]["initContainers"][0]["securityContext"]["runAsNonRoot"], false);
    let refusal = inject(&json!({"spec": {"securityContext": {"runAsUser": 5678}}})).unwrap_err();
    assert!(refusal.contains("the container app runs as the sidecar's user"), "{refusal}");
}

#[test]
fn only_the_sidecar_gets_a_token_that_the_pod_does_not_mount() {
    let pod = inject(&json!({})).unwrap();
    assert_eq!(pod["spec"]["initContainers"][1]["volumeMounts"][1]["mountPath"], TOKEN);
    assert_eq!(pod["spec"]["volumes"][2]["projected"]["sources"][0]["serviceAccountToken"]["path"], "token");
    assert_eq!(pod["spec"]["containers"][0], json!({"name": "app"}));
}

#[test]
fn probes_go_through_the_proxy_with_all_that_they_said() {
    let probed = |probe: Value| {
        let app = json!({"name": "app", "ports": [{"name": "web", "containerPort": 8443}], "livenessProbe": probe});
        inject(&json!({"spec": {"containers": [app]}})).map(|pod| pod["spec"]["containers"][0]["livenessProbe"].clone())
    };
    let header = |name: &str, value: &str| json!({"name": name, "value": value});
    let given = [header("host", "shop"), header("Accept", "*/*")];
    let request = json!({"port": "web", "path": "up?deep=1", "scheme": "HTTPS", "httpHeaders": given});
    let headers = [
        header("X-Kuma-Probes-Host", "shop"),
        header("Accept", "*/*"),
        header("X-Kuma-Probes-Scheme", "HTTPS"),
        header("X-Kuma-Probes-Timeout", "4"),
    ];
    assert_eq!(
        probed(json!({"httpGet": request, "timeoutSeconds": 4})).unwrap(),
        json!({"httpGet": {"port": 9001, "path": "/8443/up?deep=1", "httpHeaders": headers}, "timeoutSeconds": 4})
    );
    for untouched in [json!({"exec": {"command": ["true"]}}), json!({"tcpSocket": {"host": "db", "port": 5432}})] {
        assert_eq!(probed(untouched.clone()).unwrap(), untouched);
    }
    assert!(probed(json!({"tcpSocket": {"port": 9001}})).unwrap_err().contains(name::PROBE_PROXY_PORT));
    assert!(probed(json!({"tcpSocket": {"port": "wbe"}})).unwrap_err().contains("\"wbe\""));
}

#[test]
fn a_container_patch_makes_missing_parents_and_refuses_what_would_be_lost() {
    let patched = |step: Value| -> Result<Value, String> {
        let patch = ContainerPatch::read("tune", &json!({"sidecarPatch": [step]}))?;
        let injected = config().inject(&pod(&json!({})), "demo", &[patch]).map_err(|error| error.to_string())?;
        Ok(json!(injected.pod)["spec"]["initContainers"][1].clone())
    };
    let add = |path: &str, value: &str| patched(json!({"op": "add", "path": path, "value": value}));
    let sidecar = add("/securityContext/capabilities/add/-", r#""NET_BIND_SERVICE""#).unwrap();
    assert_eq!(sidecar["securityContext"]["capabilities"]["add"], json!(["NET_BIND_SERVICE"]));
    for (outcome, expected) in [
        (add("/securityContext/priviliged", "true"), "a container has no field /securityContext/priviliged"),
        (add("/image", "ursa-dp"), "spec.sidecarPatch[0]: the value is not JSON"),
        (add("/args", "7"), "the result is no container"),
        (add("/name", r#""proxy""#), "it may not rename the container"),
        (patched(json!({"op": "remove", "path": "/ports"})), "the ContainerPatch tune does not apply: at /ports"),
        (patched(json!({"op": "add", "path": "/image", "vaule": "1"})), "unknown field `vaule`"),
    ] {
        assert!(outcome.as_ref().is_err_and(|reason| reason.contains(expected)), "{outcome:?}");
    }
}

#[test]
fn fields_of_a_newer_kubernetes_stay_with_their_containers() {
    for (native, inits, containers) in [
        (true, vec!["kuma-init", "kuma-sidecar", "setup"], vec!["app"]),
        (false, vec!["setup", "kuma-init"], vec!["kuma-sidecar", "app"]),
    ] {
        let [setup, app] = ["setup", "app"].map(|name| json!({"name": name, "future": name}));
        let extra = json!({"spec": {"initContainers": [setup], "containers": [app]}});
        let (mut config, before, mut written) = (config(), pod(&extra), document(&extra));
        config.sidecar.native = native;
        let after = config.inject(&before, "demo", &[]).unwrap().pod;
        json_patch::patch(&mut written, &webhook::changes(&before, &after)).unwrap();

        let spec = &written["spec"];
        assert_eq!((names(&spec["initContainers"]), names(&spec["containers"])), (inits, containers));
        assert!(spec["initContainers"].as_array().unwrap().contains(&setup));
        assert!(spec["containers"].as_array().unwrap().contains(&app));
        assert_eq!(serde_json::from_value::<Pod>(written).unwrap(), after);
    }
}
