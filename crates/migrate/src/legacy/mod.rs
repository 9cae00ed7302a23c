//! The kinds that are left out, and targetRef resources that do what the common ones did.

mod external;
mod permission;
mod resilience;
mod route;
mod selection;

use std::collections::{BTreeMap, BTreeSet};

use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use ursa_model::{
    Dataplane, Mesh, Resource, Str, ZoneIngress, label,
    mesh::MeshServicesMode,
    read::{Decoder, replacement_for},
};

use crate::{Entry, Finding};

/// On an equivalent, the type that it stands in for.
const CONVERTED_FROM: &str = "ursa.kuma.io/converted-from";

/// What the conversions need to know of one mesh.
struct Context<'a> {
    mesh: Mesh,
    /// The values of `kuma.io/service` that are in use.
    services: BTreeSet<&'a Str>,
    /// Those of them that an outbound names with other tags too.
    called_by_more_tags: BTreeSet<&'a Str>,
    has_outbounds_by_tag: bool,
    has_routes: bool,
    /// By `kuma.io/service`, the name and the port of the MeshExternalService that takes its place.
    external: BTreeMap<Str, (String, u16)>,
}

/// What stands in for one resource.
#[derive(Default)]
struct Equivalent {
    drafts: Vec<Draft>,
    /// Each is a difference in meaning, and what to do about it.
    notes: Vec<(String, &'static str)>,
}

struct Draft {
    kind: &'static str,
    name: String,
    spec: Value,
}

/// The error says what has no equivalent.
type Outcome = Result<Equivalent, String>;

impl Equivalent {
    fn add(&mut self, kind: &'static str, name: &str, spec: Value) {
        self.drafts.push(Draft { kind, name: name.to_owned(), spec });
    }

    fn note(&mut self, problem: impl Into<String>, fix: &'static str) {
        self.notes.push((problem.into(), fix));
    }
}

pub(crate) fn convert(
    decoder: &Decoder,
    entries: &[&Entry],
    resources: &[Resource],
    findings: &mut Vec<Finding>,
) -> Vec<Resource> {
    let mut by_mesh: BTreeMap<&Str, BTreeMap<&str, Vec<&Entry>>> = BTreeMap::new();
    for entry in entries {
        by_mesh.entry(&entry.mesh).or_default().entry(&entry.kind).or_default().push(entry);
    }
    let mut equivalents = Vec::new();
    for (mesh, kinds) in by_mesh {
        let context = Context::new(mesh, resources, &kinds);
        let in_mesh = resources.iter().filter(|it| it.key.mesh == *mesh && !it.labels.contains(CONVERTED_FROM));
        let present: BTreeSet<&str> = in_mesh.map(|it| it.key.kind.name).collect();
        for (kind, entries) in kinds {
            let refuse = |entry, fix: &str| Finding::refused(entry, format!("{kind} is not supported"), fix);
            let Some(outcomes) = context.convert(kind, &entries) else {
                let advice = replacement_for(kind).unwrap_or_default();
                let fix = format!("By hand, {}, and delete it", advice.split_once("; ").unwrap_or_default().1);
                findings.extend(entries.iter().map(|entry| refuse(entry, &fix)));
                continue;
            };
            let mut of_kind = Vec::new();
            for (entry, outcome) in entries.iter().zip(outcomes) {
                let (made, notes) = match outcome.and_then(|it| Ok((build(decoder, entry, it.drafts)?, it.notes))) {
                    Ok(converted) => converted,
                    Err(reason) => {
                        findings.push(refuse(entry, &format!("Rewrite it by hand, as {reason}. Then delete it")));
                        continue;
                    }
                };
                let fix = match made.is_empty() {
                    true => "Delete it, after the others of its type: it needs no equivalent",
                    false => {
                        "Apply the equivalents that `ursactl migrate check --write FILE` makes, and then delete it"
                    }
                };
                findings.push(refuse(entry, fix));
                findings.extend(notes.into_iter().map(|(problem, fix)| Finding::differs(entry, problem, fix)));
                let rivals =
                    made.iter().map(|it| it.key.kind).filter(|it| it.policy.is_some() && present.contains(it.name));
                findings.extend(rivals.map(|rival| {
                    let problem = format!(
                        "The mesh has a {rival} too. Where both apply, Kuma now follows that one; the equivalent will be \
                         merged with it, and may win"
                    );
                    Finding::differs(entry, problem, "Leave the equivalent out, unless you want it to take effect")
                }));
                of_kind.extend(made);
            }
            // Names follow precedence. With the strongest first, nothing weaker is ever in force in its place.
            of_kind.sort_by(|a, b| (&a.key.name, a.key.kind).cmp(&(&b.key.name, b.key.kind)));
            of_kind.dedup();
            equivalents.extend(of_kind);
        }
    }
    equivalents.sort_by_key(|it| it.key.kind.policy.is_some());
    equivalents
}

impl<'a> Context<'a> {
    fn new(mesh: &Str, resources: &'a [Resource], legacy: &BTreeMap<&str, Vec<&Entry>>) -> Self {
        let own = resources.iter().filter(|it| it.key.mesh == *mesh).filter_map(Resource::spec::<Dataplane>);
        let offered = resources.iter().filter_map(Resource::spec::<ZoneIngress>).flat_map(|it| &it.available_services);
        let remote = offered.filter(|it| it.mesh == *mesh).filter_map(|it| it.tags.get(label::SERVICE));
        let spec = resources.iter().filter(|it| it.key.name == *mesh).find_map(Resource::spec::<Mesh>);
        let mesh = spec.cloned().unwrap_or_default();
        let outbounds = own.clone().flat_map(|it| &it.networking.outbound).map(|outbound| &outbound.tags);
        Self {
            called_by_more_tags: outbounds
                .clone()
                .filter(|it| it.len() > 1)
                .filter_map(|it| it.get(label::SERVICE))
                .collect(),
            has_outbounds_by_tag: mesh.mesh_services_mode() != MeshServicesMode::Exclusive
                || outbounds.clone().any(|tags| !tags.is_empty()),
            has_routes: legacy.contains_key("TrafficRoute"),
            mesh,
            services: own.flat_map(Dataplane::services).chain(remote).collect(),
            external: external::successors(legacy.get("ExternalService").map_or(&[], Vec::as_slice)),
        }
    }

    /// An outcome for each entry, or `None` for a kind that is not converted.
    fn convert(&self, kind: &str, entries: &[&Entry]) -> Option<Vec<Outcome>> {
        let outbound = |convert| match self.has_outbounds_by_tag {
            true => selection::each_outbound(self, entries, convert),
            false => entries.iter().map(|_| Ok(Equivalent::default())).collect(),
        };
        Some(match kind {
            "TrafficPermission" => permission::convert(entries),
            "ExternalService" => external::convert(self, entries),
            "TrafficRoute" => outbound(route::convert as selection::Convert),
            "Timeout" => outbound(resilience::timeout),
            "Retry" => outbound(resilience::retry),
            "CircuitBreaker" => outbound(resilience::circuit_breaker),
            "HealthCheck" => outbound(resilience::health_check),
            _ => return None,
        })
    }

    /// What a `to` entry calls a service.
    fn target(&self, service: &str) -> Value {
        match self.external.get(service) {
            Some((name, _)) => json!({"kind": "MeshExternalService", "name": name}),
            None if service == selection::ANY => json!({"kind": "Mesh"}),
            None => json!({"kind": "MeshService", "name": service}),
        }
    }
}

fn build(decoder: &Decoder, entry: &Entry, drafts: Vec<Draft>) -> Result<Vec<Resource>, String> {
    let decode = |Draft { kind, name, spec }| {
        let (spec, labels) = (without_nulls(spec), json!({CONVERTED_FROM: entry.kind}));
        let document = json!({"type": kind, "mesh": entry.mesh, "name": name, "labels": labels, "spec": spec});
        decoder.decode(document).map(|decoded| decoded.resource).map_err(|errors| {
            let faults: Vec<String> = errors.iter().map(ToString::to_string).collect();
            format!("its {kind} would be refused ({})", faults.join(", "))
        })
    };
    drafts.into_iter().map(decode).collect()
}

fn without_nulls(value: Value) -> Value {
    match value {
        Value::Array(items) => items.into_iter().map(without_nulls).collect(),
        Value::Object(fields) => {
            fields.into_iter().filter(|(_, it)| !it.is_null()).map(|(name, it)| (name, without_nulls(it))).collect()
        }
        other => other,
    }
}

/// Reads a field of a legacy spec.
fn field<T: DeserializeOwned + Default>(entry: &Entry, name: &str) -> Result<T, String> {
    let Some(value) = entry.content.get(name).filter(|value| !value.is_null()) else { return Ok(T::default()) };
    let value = if ["conf", "networking"].contains(&name) { camel_cased(value) } else { value.clone() };
    serde_json::from_value(value).map_err(|error| format!("its `{name}` cannot be read ({error})"))
}

/// Kuma takes a protobuf field under either spelling. The keys of tags and headers are not fields.
fn camel_cased(value: &Value) -> Value {
    let camel = |name: &str| {
        let words = name.split('_').enumerate().flat_map(|(index, word)| {
            word.char_indices().map(move |(at, it)| if index > 0 && at == 0 { it.to_ascii_uppercase() } else { it })
        });
        words.collect::<String>()
    };
    match value {
        Value::Array(items) => items.iter().map(camel_cased).collect(),
        Value::Object(fields) => {
            let inner = |name: &str, it: &Value| match name {
                "destination" | "headers" => it.clone(),
                _ => camel_cased(it),
            };
            fields.iter().filter(|(_, it)| !it.is_null()).map(|(name, it)| (camel(name), inner(name, it))).collect()
        }
        other => other.clone(),
    }
}

/// Declares parts of legacy specs. A field that is not known is refused, so that no conversion drops it unseen.
macro_rules! legacy {
    ($(struct $name:ident { $($field:ident: $type:ty,)* })*) => {$(
        #[derive(Clone, Default, PartialEq, serde::Deserialize)]
        #[serde(default, rename_all = "camelCase", deny_unknown_fields)]
        struct $name { $($field: $type,)* }
    )*};
}
use legacy;
