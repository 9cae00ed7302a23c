//! CustomResourceDefinitions, from the kinds' descriptors.

use schemars::generate::SchemaSettings;
use serde_json::{Map, Value, json};
use ursa_model::{Encoding, Kind, Registry};

use crate::object::{Form, GROUP, VERSION, api_resource, spec_field};

/// One for each kind that is kept as a custom resource, and ContainerPatch's.
pub fn definitions(registry: &Registry) -> Vec<Value> {
    let kinds = registry.kinds().filter(|kind| Form::of(*kind).is_custom());
    kinds.map(definition).chain([crate::inject::patch::definition()]).collect()
}

fn definition(kind: Kind) -> Value {
    let mut fields =
        json!({"apiVersion": {"type": "string"}, "kind": {"type": "string"}, "metadata": {"type": "object"}});
    let open = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    let mut generator =
        SchemaSettings::draft2020_12().with(|settings| settings.inline_subschemas = true).into_generator();
    let spec: Value = (kind.codec.spec_schema)(&mut generator).into();
    if kind.encoding == Encoding::Protobuf {
        // Protobuf's JSON has several spellings of each field and value, which no structural schema can list.
        (fields["mesh"], fields[spec_field(kind)]) = (json!({"type": "string"}), open.clone());
    } else {
        fields["spec"] = structural(&spec);
    }
    // Whatever an operator writes may be given the condition that it is rejected.
    if (kind.codec.has_status)() || !kind.read_only {
        fields["status"] = open;
    }
    let mut schema = json!({"type": "object", "properties": fields});
    if let Some(description) = spec.get("description") {
        schema["description"] = description.clone();
    }
    let scope = if Form::of(kind) == Form::ClusterWide { "Cluster" } else { "Namespaced" };
    custom_resource(kind.name, &api_resource(kind).plural, kind.short, scope, &schema, &columns(kind))
}

/// `columns` are names and JSON paths; every kind also shows its age.
pub fn custom_resource(
    kind: &str,
    plural: &str,
    short: &str,
    scope: &str,
    schema: &Value,
    columns: &[(&str, &str)],
) -> Value {
    let columns = columns.iter().map(|(name, path)| json!({"name": name, "type": "string", "jsonPath": path}));
    let age = json!({"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"});
    let mut names = json!({"kind": kind, "listKind": format!("{kind}List"), "plural": plural, "singular": kind.to_lowercase(), "categories": ["kuma"]});
    if !short.is_empty() {
        names["shortNames"] = json!([short]);
    }
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{plural}.{GROUP}")},
        "spec": {
            "group": GROUP,
            "names": names,
            "scope": scope,
            "versions": [{
                "name": VERSION,
                "served": true,
                "storage": true,
                "schema": {"openAPIV3Schema": schema},
                "additionalPrinterColumns": columns.chain([age]).collect::<Vec<_>>(),
            }],
        },
    })
}

fn columns(kind: Kind) -> Vec<(&'static str, &'static str)> {
    const MESH: (&str, &str) = ("Mesh", r".metadata.labels.kuma\.io/mesh");
    const HOSTNAME: (&str, &str) = ("Hostname", ".status.addresses[0].hostname");
    match kind.name {
        _ if kind.policy.is_some() => {
            vec![
                MESH,
                ("Role", r".metadata.labels.kuma\.io/policy-role"),
                ("TargetRef Kind", ".spec.targetRef.kind"),
                ("TargetRef Name", ".spec.targetRef.name"),
                ("Rejected", r#".status.conditions[?(@.type=="Accepted")].reason"#),
            ]
        }
        "Mesh" => vec![("mTLS", ".spec.mtls.enabledBackend"), ("MeshServices", ".spec.meshServices.mode")],
        "Dataplane" => vec![
            ("Mesh", ".mesh"),
            ("Address", ".spec.networking.address"),
            ("Service", r".spec.networking.inbound[0].tags.kuma\.io/service"),
        ],
        "MeshService" => vec![MESH, ("Zone", r".metadata.labels.kuma\.io/zone"), ("State", ".spec.state"), HOSTNAME],
        "MeshExternalService" | "MeshMultiZoneService" => vec![MESH, HOSTNAME],
        "MeshIdentity" => vec![
            MESH,
            ("Provider", ".spec.provider.type"),
            ("Ready", r#".status.conditions[?(@.type=="Ready")].status"#),
        ],
        "MeshTrust" => vec![MESH, ("Trust Domain", ".spec.trustDomain")],
        "MeshZoneAddress" => vec![MESH, ("Address", ".spec.address")],
        "HostnameGenerator" => vec![("Template", ".spec.template")],
        "ZoneIngress" => vec![("Zone", ".spec.zone"), ("Address", ".spec.networking.advertisedAddress")],
        "ZoneEgress" => vec![("Zone", ".spec.zone"), ("Address", ".spec.networking.address")],
        _ => Vec::new(),
    }
}

/// The shape and the descriptions alone. The webhook does the checking, with better messages; and it can refuse a
/// misspelt field only because the API server is told to keep unknown ones, instead of dropping them first.
fn structural(schema: &Value) -> Value {
    let choices = || ["anyOf", "oneOf"].iter().filter_map(|name| schema[name].as_array()).flatten();
    let named: Vec<&Value> = schema["type"].as_array().map_or(vec![&schema["type"]], |types| types.iter().collect());
    let types: Vec<&str> = named.iter().filter_map(|name| name.as_str()).filter(|name| *name != "null").collect();
    let mut result = match types[..] {
        ["object"] if schema["additionalProperties"].is_object() => {
            json!({"type": "object", "additionalProperties": structural(&schema["additionalProperties"])})
        }
        ["object"] => {
            let fields = schema["properties"].as_object().into_iter().flatten();
            let fields: Map<_, _> = fields.map(|(name, field)| (name.clone(), structural(field))).collect();
            json!({"type": "object", "properties": fields, "x-kubernetes-preserve-unknown-fields": true})
        }
        ["array"] => json!({"type": "array", "items": structural(&schema["items"])}),
        [one] => json!({"type": one}),
        ["integer", "string"] | ["string", "integer"] => json!({"x-kubernetes-int-or-string": true}),
        _ => match choices().find(|choice| choice["type"] != "null") {
            Some(choice) => structural(
                &json!({"type": choice["type"], "properties": choice["properties"], "items": choice["items"],
                "additionalProperties": choice["additionalProperties"], "oneOf": choice["oneOf"]}),
            ),
            None => json!({"x-kubernetes-preserve-unknown-fields": true}),
        },
    };
    if let Some(description) = schema.get("description") {
        result["description"] = description.clone();
    }
    result
}
