use prost::Message;
use prost_reflect::MessageDescriptor;
use schemars::generate::SchemaSettings;
use serde_json::{Value, json};
use ursa_model::{Encoding, read::Decoder};

use super::*;
use crate::{
    codec, hashed_name,
    wire::{KumaResource, NamedResource},
};

#[test]
fn names_hash_as_kumas_do() {
    assert_eq!(hashed_name("default", "demo-app-to-redis", "", ""), "demo-app-to-redis-65xb45x2xfd5bf7f");
    assert_eq!(hashed_name("default", "redis-zone-1", "zone-1", ""), "redis-zone-1-2v6wfvvcvbc9f55d");
    assert_eq!(hashed_name("default", &"n".repeat(253), "", "").len(), 253);
}

/// For an Ursa peer, and for a Kuma one.
fn forms(resource: &Resource) -> [prost::bytes::Bytes; 2] {
    let own = codec::encode(resource).unwrap().bytes;
    [own.clone(), codec::for_kuma(resource.key.kind, &own).unwrap()]
}

#[test]
fn for_kuma_a_spec_is_protobuf_or_json_as_its_kind_says() {
    let sent = |resource: &Resource| {
        let named = NamedResource::decode(forms(resource)[1].clone()).unwrap();
        let spec = KumaResource::decode(named.resource.unwrap().value.as_slice()).unwrap().spec.unwrap();
        (named.name, spec.type_url, spec.value)
    };
    let secret = sent(&resource("GlobalSecret", "", "a.b", json!({"data": "aGk="})));
    let url = "type.googleapis.com/kuma.system.v1alpha1.Secret";
    assert_eq!(secret, ("a.b.".into(), url.into(), b"\x0a\x04\x0a\x02hi".into()));

    let policy = timeout("t", "1s");
    assert_eq!(sent(&policy), ("t.default".into(), String::new(), policy.spec.to_json().unwrap().into()));
}

#[test]
fn protobufs_special_types_come_back_unchanged() {
    let backend = json!({"name": "ca", "type": "builtin", "mode": "PERMISSIVE", "conf": {"caCert": {"RSAbits": 4096}}});
    let mesh = json!({
        "mtls": {"backends": [backend]},
        "networking": {"outbound": {"passthrough": false}},
        "tracing": {"backends": [{"name": "a", "sampling": 0.5}, {"name": "b", "sampling": 100}]},
    });
    let status = json!({"total": {"responsesSent": "18446744073709551615"}});
    let insight =
        json!({"subscriptions": [{"connectTime": "2026-01-02T03:04:05.000000006Z", "status": status}], "mTLS": {}});
    let probe = json!({"interval": "0.500s", "healthyThreshold": 0, "tcp": {}});
    let dataplane = json!({"networking": {"inbound": [{"health": {}, "serviceProbe": probe, "tags": {"a": ""}}]}});
    for original in [
        resource("Mesh", "", "m", mesh),
        resource("DataplaneInsight", "m", "a", insight),
        resource("Dataplane", "m", "a", dataplane).with_labels([("team", "é")]),
        resource("Secret", "m", "empty", json!({})),
    ] {
        for bytes in forms(&original) {
            let (_, decoded) = codec::decode(&Decoder::new(registry()), original.key.kind, bytes).unwrap();
            assert_eq!(decoded.unwrap().resource, original);
        }
    }
}

#[test]
fn the_protobuf_files_and_the_model_have_the_same_fields() {
    fn compare(schema: &Value, message: &MessageDescriptor) {
        let schema = schema.get("items").or(schema["anyOf"].get(0)).unwrap_or(schema);
        let mut fields: Vec<_> = message.fields().map(|field| field.json_name().to_owned()).collect();
        fields.sort();
        let in_model: Vec<_> = schema["properties"].as_object().into_iter().flatten().map(|it| it.0.clone()).collect();
        assert_eq!(in_model, fields, "in {}", message.name());
        for field in message.fields().filter(|field| !field.is_map()) {
            if let Some(inner) = field.kind().as_message().filter(|inner| inner.package_name().starts_with("kuma")) {
                compare(&schema["properties"][field.json_name()], inner);
            }
        }
    }
    for kind in registry().kinds().filter(|it| it.encoding == Encoding::Protobuf && (it.flow.up || it.flow.down)) {
        let mut generator = SchemaSettings::default().with(|it| it.inline_subschemas = true).into_generator();
        compare((kind.codec.spec_schema)(&mut generator).as_value(), &codec::message_of(kind).unwrap());
    }
}
