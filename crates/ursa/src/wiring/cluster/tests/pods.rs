use super::*;

fn node(zone: &str) -> Value {
    json!({"kind": "Node", "metadata": {"name": "node", "labels": {"topology.kubernetes.io/zone": zone, "other": "x"}}})
}

fn slice(namespace: &str, service: &str, pods: &[&Value]) -> Value {
    let endpoint = |pod: &&Value| json!({"addresses": [pod["status"]["podIP"]], "targetRef": {"kind": "Pod", "name": pod["metadata"]["name"]}});
    let metadata = json!({"name": service, "namespace": namespace, "labels": {"kubernetes.io/service-name": service}});
    json!({"kind": "EndpointSlice", "metadata": metadata, "endpoints": pods.iter().map(endpoint).collect::<Vec<_>>()})
}

fn inbound(zone: &Zone, mesh: &str, name: &str) -> Value {
    zone.get("Dataplane", mesh, name)["spec"]["networking"]["inbound"][0].clone()
}

#[tokio::test]
async fn an_endpoint_follows_its_pod_and_its_node() {
    let (mut zone, web) = (Zone::new().await, pod("both", "web", "web", "10.0.0.1"));
    zone.apply(&[&web, &service("both", "web", "10.9.0.1"), &node("a")]).await;
    let tags = inbound(&zone, "both", "web.both")["tags"].clone();
    assert_eq!([&tags["kuma.io/service"], &tags["topology.kubernetes.io/zone"]], ["web_both_svc_80", "a"]);
    assert!(tags["other"].is_null());
    zone.apply(&[&node("b")]).await;
    assert_eq!(inbound(&zone, "both", "web.both")["tags"]["topology.kubernetes.io/zone"], "b");

    for (path, value) in [
        (["status", "conditions"], json!([{"type": "Ready", "status": "False"}])),
        (["status", "containerStatuses"], json!([{"name": "app", "ready": false}])),
        (["status", "initContainerStatuses"], json!([{"name": "kuma-sidecar", "ready": false}])),
        (["metadata", "deletionTimestamp"], json!("2030-01-01T00:00:00Z")),
    ] {
        assert_eq!(zone.apply(&[&with(&web, &path, value)]).await, 1);
        assert_eq!(inbound(&zone, "both", "web.both")["state"], "NotReady", "{path:?}");
        zone.apply(&[&web]).await;
        assert_eq!(inbound(&zone, "both", "web.both")["health"]["ready"], true);
    }
    zone.apply(&[&with(&web, &["status", "phase"], json!("Failed"))]).await;
    for (kind, name) in [("Dataplane", "web.both"), ("Workload", "web.both"), ("ServiceAddress", "web_both_svc_80")] {
        assert!(zone.get(kind, "both", name).is_null(), "{kind}");
    }
}

#[tokio::test]
async fn a_pod_cannot_choose_the_labels_that_identify_it() {
    let mut zone = Zone::new().await;
    let keys = [
        "kuma.io/zone",
        "kuma.io/origin",
        "kuma.io/workload",
        "k8s.kuma.io/namespace",
        "k8s.kuma.io/service-account",
        "kuma.io/display-name",
        "kuma.io/service",
    ];
    let labels: Value = keys.iter().map(|key| (*key, "global")).collect();
    zone.apply(&[&with(&pod("both", "p", "web", "10.0.0.1"), &["metadata", "labels"], labels)]).await;
    let labels = zone.get("Dataplane", "both", "p.both")["labels"].clone();
    assert_eq!(
        keys[..6].iter().map(|key| &labels[key]).collect::<Vec<_>>(),
        ["east", "zone", "web", "both", "web", "p"]
    );
    let tags = inbound(&zone, "both", "p.both")["tags"].clone();
    assert_eq!([&tags[keys[0]], &tags[keys[3]], &tags[keys[6]]], ["east", "both", "p_both_svc"]);
}

#[tokio::test]
async fn a_proxy_that_cannot_be_made_again_stays_and_still_follows_readiness() {
    let web = pod("both", "web", "web", "10.0.0.1");
    let orphan = with(&web, &["metadata", "ownerReferences"], json!([{"kind": "ReplicaSet", "name": "gone"}]));
    let annotated = |key, value| with(&web, &["metadata", "annotations", key], json!(value));
    let transparent = with(
        &annotated("kuma.io/reachable-backends", "ref: []"),
        &["metadata", "annotations", "kuma.io/transparent-proxying"],
        json!("enabled"),
    );
    for (broken, words) in [
        (annotated("kuma.io/envoy-admin-port", "high"), "must be a port number"),
        (annotated("kuma.io/gateway", "builtin"), "not supported"),
        (annotated("kuma.io/mesh", "missing"), "no Mesh named"),
        (transparent, "kuma.io/reachable-backends cannot be read"),
        (with(&web, &["metadata", "labels", "banned"], json!("yes")), "constraints forbid"),
        (orphan, ""),
    ] {
        let mut zone = Zone::new().await;
        zone.set_mesh(
            "both",
            json!({"constraints": {"dataplaneProxy": {"restrictions": [{"tags": {"banned": "*"}}]}}}),
        )
        .await;
        zone.apply(&[&web]).await;
        zone.apply(&[&broken]).await;
        assert_eq!(zone.was_told("web", words), !words.is_empty(), "{words}");
        assert_eq!(inbound(&zone, "both", "web.both")["health"]["ready"], true, "{words}");
        zone.apply(&[&with(&broken, &["metadata", "deletionTimestamp"], json!("now"))]).await;
        assert_eq!(inbound(&zone, "both", "web.both")["state"], "NotReady", "{words}");
    }
}

#[tokio::test]
async fn callers_by_tag_get_the_addresses_of_services_that_have_pods_in_the_mesh() {
    let mut zone = Zone::new().await;
    for mesh in ["tags", "services"] {
        let pods = [("a", "web", "10.0.0.1"), ("b", "db", "10.0.0.2"), ("c", "db", "10.0.0.3")]
            .map(|(name, app, ip)| pod(mesh, name, app, ip));
        let services =
            [("web", "10.9.0.1"), ("db", "None"), ("outside", "10.9.0.2")].map(|(name, ip)| service(mesh, name, ip));
        zone.apply(&pods.iter().chain(&services).collect::<Vec<_>>()).await;
    }
    let addresses =
        |mesh, name| zone.get("ServiceAddress", mesh, &format!("{name}_{mesh}_svc_80"))["spec"]["addresses"].clone();
    assert_eq!(addresses("tags", "web"), json!([{"ip": "10.9.0.1"}]));
    assert_eq!(
        addresses("tags", "db"),
        json!([{"ip": "10.0.0.2", "instance": "b"}, {"ip": "10.0.0.3", "instance": "c"}])
    );
    assert!(addresses("tags", "outside").is_null() && addresses("services", "web").is_null());
    assert!(zone.get("MeshService", "tags", "web.tags").is_null());
    assert_eq!(zone.get("MeshService", "services", "web.services")["status"]["vips"], json!([{"ip": "10.9.0.1"}]));
}

#[tokio::test]
async fn a_service_without_a_selector_has_only_the_pods_that_its_slices_list() {
    let (mut zone, listed) = (Zone::new().await, pod("both", "listed", "x", "10.0.0.1"));
    let manual = with(&service("both", "manual", "10.9.0.1"), &["spec", "selector"], Value::Null);
    zone.apply(&[&manual, &listed, &pod("both", "other", "x", "10.0.0.2"), &slice("both", "manual", &[&listed])]).await;
    let services =
        ["listed.both", "other.both"].map(|name| inbound(&zone, "both", name)["tags"]["kuma.io/service"].clone());
    assert_eq!(services, ["manual_both_svc_80", "other_both_svc"]);
    let selector = zone.get("MeshService", "both", "manual.both")["spec"]["selector"].clone();
    assert_eq!(selector["dataplaneTags"]["k8s.kuma.io/service-name"], "manual");

    zone.apply(&[&with(&slice("both", "manual", &[]), &["endpoints"], json!([{"addresses": ["192.0.2.1"]}]))]).await;
    assert!(zone.get("MeshService", "both", "manual.both").is_null(), "calls to it must pass through");
}

#[tokio::test]
async fn what_was_written_by_hand_stays_and_what_was_made_moves_between_meshes() {
    let (mut zone, web) = (Zone::new().await, service("both", "web", "10.9.0.1"));
    let own = Resource::new("both", "web.both", ursa_model::MeshService::default());
    zone.store.put(own.clone()).await.unwrap();
    assert_eq!(zone.apply(&[&web]).await, 0);
    assert!(zone.was_told("web", "written by hand"));
    zone.store.delete(own.key).await.unwrap();
    assert_eq!(zone.apply(&[]).await, 1);

    zone.apply(&[&with(&web, &["metadata", "labels", "kuma.io/mesh"], json!("services"))]).await;
    assert_eq!(["both", "services"].map(|mesh| zone.get("MeshService", mesh, "web.both").is_null()), [true, false]);
}

#[tokio::test]
async fn zone_proxies_live_in_the_system_namespace_and_an_ingress_waits_for_its_balancer() {
    let mut zone = Zone::new().await;
    let as_proxy = |namespace, role: &str| {
        with(
            &pod(namespace, role, role, "10.0.0.1"),
            &["metadata", "annotations"],
            json!({format!("kuma.io/{role}"): "enabled"}),
        )
    };
    zone.apply(&[&as_proxy("both", "ingress"), &service("both", "ingress", "10.9.0.1")]).await;
    assert!(
        zone.was_told("ingress", "only be in the namespace") && zone.get("ZoneIngress", "", "ingress.both").is_null()
    );

    let balanced = with(&service("kuma-system", "ingress", "10.9.0.1"), &["spec", "type"], json!("LoadBalancer"));
    zone.apply(&[&as_proxy("kuma-system", "ingress"), &balanced]).await;
    assert!(zone.was_told("ingress", "cannot reach"));
    zone.apply(&[&with(&balanced, &["status", "loadBalancer", "ingress"], json!([{"hostname": "lb.test"}]))]).await;
    let expected = json!({"address": "10.0.0.1", "port": 8080, "advertisedAddress": "lb.test", "advertisedPort": 80});
    assert_eq!(zone.get("ZoneIngress", "", "ingress.kuma-system")["spec"]["networking"], expected);

    let leaving = with(&as_proxy("kuma-system", "egress"), &["metadata", "deletionTimestamp"], json!("now"));
    zone.apply(&[&leaving, &service("kuma-system", "egress", "10.9.0.2")]).await;
    assert_eq!(zone.get("ZoneEgress", "", "egress.kuma-system")["labels"][ursa_model::label::NOT_READY], "true");
}

#[tokio::test]
async fn work_follows_the_size_of_the_change() {
    let mut zone = Zone::new().await;
    let apps: Vec<String> = (0..20).map(|number| format!("app{number}")).collect();
    for app in &apps {
        let pods: Vec<Value> =
            (0..5).map(|n| pod("both", &format!("{app}-{n}"), app, &format!("10.0.0.{n}"))).collect();
        let pods: Vec<&Value> = pods.iter().collect();
        zone.apply(&[&pods[..], &[&service("both", app, "10.9.0.1"), &slice("both", app, &pods), &node("a")]].concat())
            .await;
    }
    let one = pod("both", "app0-0", "app0", "10.0.0.0");
    for (change, conversions, writes) in [
        (with(&one, &["status", "startTime"], json!("now")), 0, 0),
        (with(&node("a"), &["status", "images"], json!([])), 0, 0),
        (with(&one, &["status", "conditions"], json!([{"type": "Ready", "status": "False"}])), 1, 1),
        (slice("both", "app0", &[&one]), 5, 0),
        (service("both", "app1", "10.9.0.2"), 6, 2),
    ] {
        zone.planner.take_work();
        assert_eq!((zone.apply(&[&change]).await, zone.planner.take_work()), (writes, conversions), "{change}");
    }
}

#[tokio::test]
async fn after_any_changes_a_fresh_planner_finds_nothing_to_write() {
    for seed in 0..20 {
        let (mut zone, mut random) = (Zone::new().await, fastrand::Rng::with_seed(seed));
        let mut objects = std::collections::BTreeMap::new();
        for _ in 0..60 {
            let mut pick = |choices: &[&'static str]| choices[random.usize(..choices.len())];
            let (namespace, app, name) = (pick(&["tags", "both"]), pick(&["web", "db"]), pick(&["a", "b", "c"]));
            let member = pod(namespace, name, app, pick(&["10.0.0.1", "10.0.0.2", ""]));
            let mesh = json!(pick(&["tags", "both", "services"]));
            let object = match pick(&["pod", "moved", "service", "manual", "slice", "node", "namespace"]) {
                "pod" => member,
                "moved" => with(&member, &["metadata", "labels", "kuma.io/mesh"], mesh),
                "service" => service(namespace, app, pick(&["10.9.0.1", "None"])),
                "manual" => with(&service(namespace, app, "10.9.0.2"), &["spec", "selector"], Value::Null),
                "slice" => slice(namespace, app, &[&member]),
                "node" => node(name),
                _ => {
                    json!({"kind": "Namespace", "metadata": {"name": namespace, "labels": {"kuma.io/mesh": mesh, "kuma.io/sidecar-injection": "enabled"}}})
                }
            };
            let sort = Sort::ALL.into_iter().find(|sort| object["kind"] == sort.api_resource().kind).unwrap();
            let id = sort.named(
                object["metadata"]["namespace"].as_str().unwrap_or_default(),
                object["metadata"]["name"].as_str().unwrap(),
            );
            if sort != Sort::Namespace && random.u8(..4) == 0 {
                zone.planner.remove(&id);
                objects.remove(&id);
            } else {
                zone.put(&object);
                objects.insert(id, object);
            }
            if random.bool() {
                zone.apply(&[]).await;
            }
        }
        zone.apply(&[]).await;
        let mut fresh = Zone { store: zone.store.clone(), ..Zone::new().await };
        assert_eq!(fresh.apply(&objects.values().collect::<Vec<_>>()).await, 0, "seed {seed}");
    }
}
