//! What a gRPC client that is its own proxy is given.

use ursa_envoy::ResourceType;
use ursa_model::{Dataplane, Key};
use ursa_translate::{Purpose, feature};

use crate::fixture::{DEMO, Shown, Zone, pick};

fn served(mut zone: Zone) -> Shown {
    zone.node.features.insert(feature::PROXYLESS.into());
    let served = zone.show(Key::of::<Dataplane>("demo", "web"), Purpose::Serve);
    assert_eq!(zone.proxy("web").0.config, served.0.config, "what is shown is what is served");
    served
}

#[test]
fn each_outbound_is_an_api_listener_with_weighted_localities() {
    let web = served(Zone::demo());
    assert_eq!(web.names(ResourceType::Listener), ["api", "db"]);
    assert_eq!(web.names(ResourceType::Cluster), ["api", "db"]);
    assert_eq!(pick(&web.listener("api"), "routeConfigName"), "api\n");
    assert_eq!(pick(&web.get(ResourceType::Route, "db"), "cluster"), "db\n");
    let group = &web.endpoints("api")["endpoints"][0];
    assert!(group["locality"].is_object() && group["loadBalancingWeight"] == 1, "{group}");
}

#[test]
fn the_server_is_checked_unless_the_mesh_is_permissive() {
    assert_eq!(pick(&served(Zone::demo()).cluster("api"), "matchSubjectAltNames"), "[{exact:spiffe://demo/api}]\n");
    let permissive = Zone::empty().with(&DEMO.replace("type: builtin", "type: builtin, mode: PERMISSIVE"));
    assert_eq!(pick(&served(permissive).cluster("api"), "transportSocket"), "");
}

#[test]
fn a_retry_is_put_in_grpcs_words_or_left_out() {
    for (conditions, expected) in
        [("[GatewayError, Reset]", "unavailable\n"), ("[EnvoyRatelimited]", ""), ("[GatewayError, HttpMethodGet]", "")]
    {
        let spec = format!("to: [{{targetRef: {{kind: Mesh}}, default: {{http: {{retryOn: {conditions}}}}}}}]");
        let routes = served(Zone::demo().policy("MeshRetry", "again", &spec)).get(ResourceType::Route, "api");
        assert_eq!(pick(&routes, "retryOn"), expected, "{conditions}");
    }
}
