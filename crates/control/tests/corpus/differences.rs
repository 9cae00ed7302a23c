//! Where Ursa differs from Kuma on purpose. Each has a row of its name in docs/envoy.md.

use serde_json::{Value, json};

use crate::redaction::walk;

pub struct Known {
    pub name: &'static str,
    /// The start of the paths of the cases that it may affect.
    pub cases: &'static str,
    /// Makes both sides alike in this one respect. A resource that becomes null need not be on the other side.
    pub erase: fn(&mut Value),
}

pub const KNOWN: &[Known] = &[
    Known { name: "The admin listener's certificate", cases: "", erase: admin_certificate },
    Known { name: "Certificates in `_config`", cases: "sidecars/", erase: certificates },
    Known { name: "SPIFFE IDs under the mesh's CA", cases: "sidecars/", erase: spiffe_patterns },
    Known { name: "Shadow permissions", cases: "sidecars/meshtrafficpermission/inbound-rules", erase: shadow_default },
    Known {
        name: "Overlapping `from` entries",
        cases: "sidecars/meshtrafficpermission/from-rules-long",
        erase: principals,
    },
    Known { name: "`%%` in a log format", cases: "sidecars/meshaccesslog/outbound", erase: doubled_percents },
    Known { name: "The script that marks routes", cases: "sidecars/meshaccesslog/outbound", erase: script },
    Known {
        name: "Endpoints' labels",
        cases: "sidecars/meshloadbalancingstrategy/outbound-la-affinitytags",
        erase: labels,
    },
    Known { name: "Priorities of external endpoints", cases: "zoneproxies/", erase: external_priority },
    Known {
        name: "Timeouts on a mesh's egress",
        cases: "zoneproxies/meshtimeout/sni.zone-proxy-egress",
        erase: external_timeouts,
    },
];

fn clear(resource: &mut Value, pointer: &str) {
    resource.pointer_mut(pointer).map(Value::take);
}

fn remove_everywhere(resource: &mut Value, field: &str) {
    walk(resource, &mut |value| _ = value.as_object_mut().map(|fields| fields.remove(field)));
}

fn is_external(resource: &Value) -> bool {
    resource["name"].as_str().is_some_and(|name| name.starts_with("kri_extsvc_"))
}

fn admin_certificate(resource: &mut Value) {
    if resource["name"] == "kuma:envoy:admin" {
        clear(resource, "/filterChains/1/transportSocket/typedConfig/commonTlsContext");
    }
}

fn certificates(resource: &mut Value) {
    if resource["name"].as_str().is_some_and(|name| name.contains(":secret:")) {
        resource.take();
    }
}

/// Turns each of our patterns back into the plain match that it stands for.
fn spiffe_patterns(resource: &mut Value) {
    walk(resource, &mut |value| {
        let Some(pattern) = value["safeRegex"]["regex"].as_str().and_then(|regex| regex.strip_prefix("(.*,)?")) else {
            return;
        };
        let plain = pattern.replace('\\', "");
        *value = match plain.strip_suffix("(,.*)?") {
            Some(id) => json!({"exact": id}),
            None => json!({"prefix": plain.strip_suffix(".*")}),
        };
    });
}

fn shadow_default(resource: &mut Value) {
    walk(resource, &mut |value| clear(value, "/shadowMatcher/onNoMatch"));
}

fn principals(resource: &mut Value) {
    remove_everywhere(resource, "principals");
}

fn doubled_percents(resource: &mut Value) {
    walk(resource, &mut |value| {
        ["/jsonFormat/Source", "/jsonFormat/Destination"].iter().for_each(|pointer| clear(value, pointer))
    });
}

fn script(resource: &mut Value) {
    remove_everywhere(resource, "defaultSourceCode");
}

fn labels(resource: &mut Value) {
    remove_everywhere(resource, "io.kuma.labels");
}

fn external_priority(resource: &mut Value) {
    if is_external(resource) {
        remove_everywhere(resource, "priority");
    }
}

fn external_timeouts(resource: &mut Value) {
    if is_external(resource) {
        ["connectTimeout", "commonHttpProtocolOptions"].iter().for_each(|field| remove_everywhere(resource, field));
    }
}
