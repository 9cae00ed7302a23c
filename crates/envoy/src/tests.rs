use std::{collections::HashSet, sync::Arc};

use prost::{Message, Name};
use serde_json::json;

use crate::{
    pb::{
        envoy::{
            config::{
                cluster::v3::Cluster,
                listener::v3::{Filter, FilterChain, Listener, filter::ConfigType},
            },
            extensions::transport_sockets::tls::v3::{Secret, TlsCertificate, secret},
        },
        google::protobuf::{Any, Struct},
    },
    *,
};

fn listener(config: Any) -> Listener {
    let filter = Filter { name: "filter".into(), config_type: Some(ConfigType::TypedConfig(config)) };
    let chain = FilterChain { filters: vec![filter], ..Default::default() };
    Listener { name: "listener".into(), filter_chains: vec![chain], ..Default::default() }
}

fn layer(resources: &[(&str, &str)]) -> Arc<Layer> {
    let cluster = |content: &str| Cluster { name: content.into(), ..Default::default() };
    Arc::new(Layer::new(resources.iter().map(|(name, content)| Encoded::new(*name, &cluster(content)))))
}

#[test]
fn maps_encode_alike_at_any_depth() {
    let encode_anew = |_| {
        let inner = || build::struct_value(build::string_struct(["a", "b", "c", "d"].map(|key| (key, key))));
        let outer = build::value_struct(["w", "x", "y", "z"].map(|key| (key, inner())));
        let bytes = encode(&listener(Any { type_url: Struct::type_url(), value: outer.encode_to_vec() }));
        assert_eq!(Listener::decode(bytes.as_slice()).unwrap(), listener(pack(&outer)));
        bytes
    };
    assert_eq!((0..50).map(encode_anew).collect::<HashSet<_>>().len(), 1);
}

#[test]
fn unknown_and_malformed_payloads_are_left_alone() {
    for type_url in ["example.com/Unknown".to_owned(), Struct::type_url()] {
        let message = listener(Any { type_url, value: vec![0x0a, 0xff, 0, 1] });
        assert_eq!(Encoded::new("l", &message).render(&Caller::default()), message.encode_to_vec());
    }
}

#[test]
fn holes_are_filled_inside_any() {
    let with_text = |text: String| listener(pack(&build::string_struct([("a", "plain".into()), ("b", text)])));
    let shared = Encoded::new("l", &with_text(stamped(format!("<{}|{}>", Hole::Service, Hole::Zone))));
    // Long enough to widen every enclosing length.
    let service = "web".repeat(100);
    let caller = Caller::default().with(Hole::Service, service.as_str()).with(Hole::Zone, "east");
    assert_eq!(shared.render(&caller), encode(&with_text(format!("<{service}|east>"))));
    assert_ne!(shared.version(&caller), shared.version(&caller.clone().with(Hole::Zone, "west")));
    assert_eq!(shared.version(&caller), shared.version(&caller.clone().with(Hole::Name, "unused")));
}

#[test]
fn an_instance_has_the_bytes_of_a_resource_that_was_built_whole() {
    let whole = |name: &str, inner: &str| Listener {
        name: name.into(),
        address: build::socket_address("127.0.0.1", 80u16).filter(|_| !name.is_empty()),
        ..listener(pack(&Cluster {
            name: format!("{inner}#0"),
            alt_stat_name: stamped(Hole::Name),
            ..Default::default()
        }))
    };
    let pattern = Arc::new(Encoded::new("", &whole("", INSTANCE_NAME)).sending_to(["web"]));
    let caller = Caller::default().with(Hole::Name, "caller");
    let versions = ["short".to_owned(), "long".repeat(100)].map(|name| {
        let own = Listener { filter_chains: Vec::new(), ..whole(&name, "") };
        let instance = Encoded::instance(&pattern, &name, &own);
        let expected = Encoded::new(&name, &whole(&name, &name)).render(&caller);
        assert_eq!((instance.render(&caller), instance.rendered_len(&caller)), (expected.clone(), expected.len()));
        assert_eq!(instance.clusters(), ["web"]);
        assert_ne!(instance.version(&caller), instance.version(&Caller::default()));
        instance.version(&caller)
    });
    assert_ne!(versions[0], versions[1]);
}

#[test]
fn bytes_fields_have_no_holes() {
    let key = TlsCertificate { private_key: build::inline_bytes(stamped(Hole::Name)), ..Default::default() };
    let secret = Secret { name: "s".into(), r#type: Some(secret::Type::TlsCertificate(key)) };
    let caller = Caller::default().with(Hole::Name, "web");
    assert_eq!(Encoded::new("s", &secret).decode::<Secret>(&caller).unwrap(), secret);
}

#[test]
fn the_first_layer_wins() {
    let (own, shared) = (layer(&[("b", "own")]), layer(&[("c", "1"), ("b", "1"), ("a", "1")]));
    let set = ResourceSet::new([own.clone(), shared]);
    assert_eq!(set.iter().map(|resource| resource.name().as_str()).collect::<Vec<_>>(), ["a", "b", "c"]);
    assert_eq!(set.iter().nth(1), own.get("b"));

    let newer = ResourceSet::new([own, layer(&[("b", "hidden"), ("c", "2"), ("d", "1")])]);
    assert_eq!(newer.changed_since(&set), ["a", "c", "d"]);
}

#[test]
fn json_goes_both_ways_through_any() {
    let written = json!({"name": "l", "filterChains": [{"filters": [{"name": "tcp", "typedConfig": {
        "@type": "type.googleapis.com/envoy.extensions.filters.network.tcp_proxy.v3.TcpProxy",
        "cluster": "web", "idleTimeout": "5s",
    }}]}]});
    assert_eq!(json::to_value(&json::from_value::<Listener>(&written).unwrap()).unwrap(), written);
    assert!(json::from_value::<Listener>(&json!({"nmae": "l"})).unwrap_err().to_string().contains("nmae"));
}

#[test]
fn unpacking_checks_the_type() {
    let any = pack(&Cluster::default());
    assert!(unpack::<Cluster>(&any).is_ok());
    assert!(matches!(unpack::<Listener>(&any), Err(UnpackError::WrongType { .. })));
}

#[test]
fn values_are_counted_by_depth_whatever_their_strings_hold() {
    let text = br#"{"a": "[,\"{,\\", "b": [1, 2, {"c": [3, 4]}]}"#;
    assert_eq!([0, 1, 2, 3, 4].map(|depth| json::values_below(text, depth)), [8, 6, 3, 2, 0]);
}
