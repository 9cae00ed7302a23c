//! A Gateway API HTTPRoute whose parent is a Service becomes a MeshHTTPRoute. Other parents are other controllers'.

mod rules;
mod status;

use std::collections::BTreeMap;

use rules::{Backends, Rule};
use serde::Serialize;
use serde_json::{Value, json};
pub use status::StatusUpdate;
use status::{Objection, Verdict};
use ursa_engine::View;
use ursa_model::{Key, Resource, Str, label, read::Decoder};

use super::{
    Converted, Fault, Settings, index,
    objects::{Meta, Service, parts},
    service_tag,
};
use crate::role;

/// Leaves room for the namespace and zone that are added to it.
const LONGEST_NAME: usize = 120;

parts! {
    pub struct Route { pub metadata: Meta, spec: RouteSpec, status: RouteStatus }

    pub struct RouteSpec { parent_refs: Vec<Parent>, rules: Vec<Rule> }

    pub struct RouteStatus { parents: Vec<Value> }

    #[derive(Serialize)]
    pub struct Parent {
        #[serde(skip_serializing_if = "Option::is_none")]
        group: Option<Str>,
        #[serde(skip_serializing_if = "Option::is_none")]
        kind: Option<Str>,
        #[serde(skip_serializing_if = "Option::is_none")]
        namespace: Option<Str>,
        name: Str,
        #[serde(skip_serializing_if = "Option::is_none")]
        section_name: Option<Str>,
        #[serde(skip_serializing_if = "Option::is_none")]
        port: Option<u32>,
    }
}

fn is_core(group: Option<&str>) -> bool {
    matches!(group, Some("" | "core"))
}

pub(super) fn convert(view: &View<'_>, settings: &Settings, decoder: &Decoder, route: &Route) -> Converted {
    let mut by_service: BTreeMap<(&Str, &Str), Vec<&Parent>> = BTreeMap::new();
    let is_ours = |parent: &&Parent| is_core(parent.group.as_deref()) && parent.kind.as_deref() == Some("Service");
    for parent in route.spec.parent_refs.iter().filter(is_ours) {
        let namespace = parent.namespace.as_ref().unwrap_or(&route.metadata.namespace);
        by_service.entry((namespace, &parent.name)).or_default().push(parent);
    }
    let (mut converted, mut verdicts) = (Converted::default(), Vec::new());
    let (mesh, mode) = index::mesh_of(view, &route.metadata);
    for ((namespace, name), parents) in by_service {
        let mut backends = Backends::new(view, settings, &route.metadata.namespace, mode.unwrap_or_default());
        let rules: Result<Vec<Value>, _> = route.spec.rules.iter().map(|rule| rule.convert(&mut backends)).collect();
        let service = index::service(view, namespace, name);
        let ports = |parent: &Parent| match &service {
            _ if mode.is_none() => Err(Objection::no_parent(format!("there is no Mesh named {mesh:?}"))),
            None => Err(Objection::no_parent(format!("there is no Service {namespace}/{name}"))),
            Some(service) => attached_ports(service, parent),
        };
        let mut attached: Vec<u32> = parents.iter().flat_map(|parent| ports(parent).unwrap_or_default()).collect();
        attached.sort_unstable();
        attached.dedup();
        let made = rules.and_then(|rules| {
            let target = Attachment { route: &route.metadata, mesh: &mesh, namespace, name, ports: &attached };
            (!attached.is_empty()).then(|| target.policy(settings, decoder, &rules)).transpose()
        });
        verdicts.extend(parents.iter().map(|parent| Verdict {
            parent,
            refused: ports(parent).err().or(made.as_ref().err().cloned()),
            unresolved: backends.unresolved.clone(),
        }));
        converted.resources.extend(made.ok().flatten());
    }
    if !verdicts.is_empty() && route.spec.rules.iter().any(Rule::has_policy_settings) {
        let instead = "use MeshTimeout, MeshRetry and MeshLoadBalancingStrategy";
        converted.warn(
            Fault::IGNORED,
            format!("timeouts, retry and sessionPersistence have no effect in the mesh; {instead}"),
        );
    }
    Converted { status: status::update(route, &verdicts), ..converted }
}

fn attached_ports(service: &Service, parent: &Parent) -> Result<Vec<u32>, Objection> {
    let named = service.tcp_ports().filter(|port| {
        parent.port.is_none_or(|number| number == port.port)
            && parent.section_name.as_ref().is_none_or(|name| *name == port.name)
    });
    let ports: Vec<u32> = named.filter(|port| service.protocol(port).is_http()).map(|port| port.port).collect();
    if ports.is_empty() || service.is_ignored() {
        return Err(Objection::no_parent(
            "the Service has no such port in the mesh with appProtocol http, http2 or grpc",
        ));
    }
    Ok(ports)
}

/// A route on some ports of one Service.
struct Attachment<'a> {
    route: &'a Meta,
    mesh: &'a str,
    namespace: &'a str,
    name: &'a str,
    ports: &'a [u32],
}

impl Attachment<'_> {
    /// A route beside its Service binds all callers in the zone, and any other only those of its own namespace.
    fn policy(&self, settings: &Settings, decoder: &Decoder, rules: &[Value]) -> Result<Resource, Objection> {
        let callers = match self.route.namespace == self.namespace {
            true => json!({"kind": "Mesh"}),
            false => json!({"kind": "Dataplane", "labels": {label::NAMESPACE: self.route.namespace}}),
        };
        // A name in the form of a tag finds both the tag and the MeshService's port.
        let to = |port: &u32| json!({"targetRef": {"kind": "MeshService", "name": service_tag(self.namespace, self.name, *port)}, "rules": rules});
        let (name, home) = (self.name(), &settings.system_namespace);
        let labels = settings.placing(self.mesh, home, &name).with(label::POLICY_ROLE, role::SYSTEM);
        let spec = json!({"targetRef": callers, "to": self.ports.iter().map(to).collect::<Vec<_>>()});
        let document =
            json!({"type": "MeshHTTPRoute", "mesh": self.mesh, "name": name, "labels": labels, "spec": spec});
        let resource = decoder
            .decode(document)
            .map_err(|errors| {
                Objection::unsupported(errors.iter().take(3).map(ToString::to_string).collect::<Vec<_>>().join("; "))
            })?
            .resource;
        Ok(Resource { key: Key { name: format!("{name}.{home}").into(), ..resource.key.clone() }, ..resource })
    }

    fn name(&self) -> String {
        let name = format!("{}-{}-{}.{}", self.route.name, self.route.namespace, self.name, self.namespace);
        let Some(start) = name.get(..LONGEST_NAME - 17).filter(|_| name.len() > LONGEST_NAME) else { return name };
        format!("{}-{:016x}", start.trim_end_matches(['.', '-']), xxhash_rust::xxh3::xxh3_64(name.as_bytes()))
    }
}
