use super::*;

fn route(namespace: &str, parent: Value, rule: &Value) -> Value {
    let mut parent = with(&parent, &["kind"], json!("Service"));
    parent["group"] = json!("");
    json!({
        "kind": "HTTPRoute", "metadata": {"name": "r", "namespace": namespace, "generation": 3},
        "spec": {"parentRefs": [{"kind": "Gateway", "name": "edge"}, parent], "rules": [rule]},
        "status": {"parents": [{"controllerName": "other", "parentRef": {"name": "edge"}}]},
    })
}

fn reasons(zone: &Zone) -> Value {
    let parents = &zone.status.as_ref().unwrap()["parents"];
    assert_eq!(parents[0], json!({"controllerName": "other", "parentRef": {"name": "edge"}}));
    parents[1]["conditions"].as_array().unwrap().iter().map(|condition| condition["reason"].clone()).collect()
}

#[tokio::test]
async fn a_route_beside_its_service_binds_every_caller() {
    let mut zone = Zone::new().await;
    let rule = json!({
        "matches": [{
            "path": {"type": "PathPrefix", "value": "/v2/"}, "method": "GET",
            "headers": [{"type": "Exact", "name": "X-Tier", "value": "gold"}], "queryParams": [{"name": "Q", "value": "1"}],
        }],
        "filters": [
            {"type": "RequestHeaderModifier", "requestHeaderModifier": {"set": [{"name": "X-A", "value": "b"}]}},
            {"type": "ResponseHeaderModifier", "responseHeaderModifier": {}},
            {"type": "URLRewrite", "urlRewrite": {"path": {"type": "ReplacePrefixMatch", "replacePrefixMatch": "/"}}},
            {"type": "RequestMirror", "requestMirror": {"backendRef": {"name": "web", "port": 80}, "fraction": {"numerator": 1, "denominator": 8}}},
        ],
        "backendRefs": [{"name": "next", "port": 80, "weight": 9}],
    });
    let written = route("services", json!({"name": "web"}), &rule);
    zone.apply(&[&written, &service("services", "web", "10.9.0.1")]).await;
    assert_eq!(reasons(&zone), json!(["Accepted", "BackendNotFound"]));
    zone.apply(&[&service("services", "next", "10.9.0.2")]).await;
    assert_eq!(reasons(&zone), json!(["Accepted", "ResolvedRefs"]));

    let backend = |name, weight| json!({"kind": "MeshService", "name": name, "namespace": "services", "port": 80, "weight": weight});
    let expected = json!({"targetRef": {"kind": "Mesh"}, "to": [{
        "targetRef": {"kind": "MeshService", "name": "web_services_svc_80"},
        "rules": [{
            "matches": [{
                "path": {"type": "PathPrefix", "value": "/v2"}, "method": "GET",
                "headers": [{"type": "Exact", "name": "x-tier", "value": "gold"}],
                "queryParams": [{"type": "Exact", "name": "Q", "value": "1"}],
            }],
            "default": {"backendRefs": [backend("next", 9)], "filters": [
                {"type": "RequestHeaderModifier", "requestHeaderModifier": {"set": [{"name": "x-a", "value": "b"}]}},
                rule["filters"][2],
                {"type": "RequestMirror", "requestMirror": {"backendRef": backend("web", 1), "percentage": "12.5000"}},
            ]},
        }],
    }]});
    let name = "r-services-web.services.kuma-system";
    assert_eq!(zone.get("MeshHTTPRoute", "services", name)["spec"], expected);

    let told = with(&written, &["status"], zone.status.take().unwrap());
    zone.apply(&[&told]).await;
    assert_eq!(zone.status, None, "a status that is current is not written again");
    zone.apply(&[&with(&told, &["spec", "parentRefs"], json!([]))]).await;
    assert_eq!(zone.status.as_ref(), Some(&written["status"]));
    assert!(zone.get("MeshHTTPRoute", "services", name).is_null());
}

#[tokio::test]
async fn a_route_elsewhere_binds_only_its_own_namespace() {
    let mut zone = Zone::new().await;
    let rule = json!({"backendRefs": [{"name": "web", "namespace": "shop", "port": 80}]});
    zone.apply(&[
        &route("tags", json!({"name": "web", "namespace": "shop"}), &rule),
        &service("shop", "web", "10.9.0.1"),
    ])
    .await;
    let spec = zone.get("MeshHTTPRoute", "tags", "r-tags-web.shop.kuma-system")["spec"].clone();
    assert_eq!(spec["targetRef"], json!({"kind": "Dataplane", "labels": {"k8s.kuma.io/namespace": "tags"}}));
    let backend =
        json!({"kind": "MeshServiceSubset", "name": "web_shop_svc_80", "tags": {"kuma.io/zone": "east"}, "weight": 1});
    assert_eq!(spec["to"][0]["rules"][0]["default"]["backendRefs"][0], backend);
}

#[tokio::test]
async fn a_route_that_cannot_be_honoured_says_why() {
    let redirect = json!({"type": "RequestRedirect", "requestRedirect": {"scheme": "https", "statusCode": 301}});
    for (parent, rule, expected) in [
        (json!({"name": "web", "port": 80}), json!({"filters": [redirect]}), ["Accepted", "ResolvedRefs"]),
        (
            json!({"name": "web"}),
            json!({"backendRefs": [{"kind": "Bucket", "name": "b"}]}),
            ["Accepted", "InvalidKind"],
        ),
        (json!({"name": "gone"}), json!({}), ["NoMatchingParent", "ResolvedRefs"]),
        (json!({"name": "web", "port": 81}), json!({}), ["NoMatchingParent", "ResolvedRefs"]),
        (json!({"name": "web", "sectionName": "other"}), json!({}), ["NoMatchingParent", "ResolvedRefs"]),
        (json!({"name": "web"}), json!({"filters": [{"type": "ExtensionRef"}]}), ["UnsupportedValue", "ResolvedRefs"]),
        (
            json!({"name": "web"}),
            json!({"matches": [{"path": {"type": "RegularExpression", "value": "("}}]}),
            ["UnsupportedValue", "ResolvedRefs"],
        ),
    ] {
        let mut zone = Zone::new().await;
        zone.apply(&[&route("both", parent, &rule), &service("both", "web", "10.9.0.1")]).await;
        assert_eq!(reasons(&zone), json!(expected), "{rule}: {:?}", zone.status);
        assert_eq!(
            zone.get("MeshHTTPRoute", "both", "r-both-web.both.kuma-system").is_null(),
            expected[0] != "Accepted"
        );
    }
}
