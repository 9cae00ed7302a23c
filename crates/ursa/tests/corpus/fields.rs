//! A Kuma drops a field that it does not know, silently. So each one that Ursa adds needs a `Spec::for_kuma`.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::files;

/// Those that have a downgrade, and then those that share a type with a real field and are always refused.
const ACCOUNTED_FOR: [&str; 7] = [
    "MeshLoadBalancingStrategy.spec.to[].default.localityAwareness.localZone.topology",
    "MeshCircuitBreaker.spec.rules[].matches",
    "MeshExternalService.spec.tls.verification.caCert.file",
    "MeshExternalService.spec.tls.verification.clientCert.file",
    "MeshExternalService.spec.tls.verification.clientKey.file",
    "MeshTLS.spec.rules[].matches",
    "MeshTrafficPermission.spec.rules[].matches",
];

/// `parents` are the fields whose own fields are described.
fn gather(schema: &Value, path: String, fields: &mut BTreeSet<String>, parents: &mut BTreeSet<String>) {
    for (name, field) in schema["properties"].as_object().into_iter().flatten() {
        parents.insert(path.clone());
        gather(field, format!("{path}.{name}"), fields, parents);
    }
    if schema["items"].is_object() {
        gather(&schema["items"], format!("{path}[]"), fields, parents);
    }
    fields.insert(path);
}

#[test]
fn every_field_that_kuma_lacks_is_accounted_for() {
    let (mut fields, mut parents) = Default::default();
    for name in files::cases("schemas/crds", ".yaml") {
        let definition = &files::document(&format!("schemas/crds/{name}.yaml"))["spec"];
        let spec = &definition["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"];
        gather(spec, format!("{}.spec", definition["names"]["kind"].as_str().unwrap()), &mut fields, &mut parents);
    }
    let ours = include_str!("../../../../surface/schemas.txt").lines().filter_map(|line| line.split(" :: ").next());
    let is_added = |path: &&str| {
        let has_parent = path.rsplit_once('.').is_some_and(|(parent, _)| parents.contains(parent));
        has_parent && !path.ends_with([']', '}']) && !fields.contains(*path)
    };
    assert_eq!(ours.filter(is_added).collect::<BTreeSet<_>>(), BTreeSet::from(ACCOUNTED_FOR));
}
