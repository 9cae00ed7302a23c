//! The OpenAPI document, made from the kinds' descriptors.

mod changes;
mod editors;
mod schemas;
mod views;

pub use editors::schema;
use schemars::JsonSchema;
use serde_json::{Value, json};
use ursa_model::{
    Dataplane, Kind, MeshService, Registry, Scope, ServiceInsight, Zone, ZoneEgress, ZoneIngress,
    preview::{Analysis, Explanation},
    rotation::{RotationProgress, RotationRequest},
};

use self::schemas::{object, page_of, reference, text};
use crate::{REVISION_HEADER, discovery, inspect::SERVICE_PATHS, preview};

const LISTING: &[&str] = &["size", "offset", "name", "tag", "gateway"];

/// A path, what it answers, and its query parameters.
type Read = (&'static str, &'static str, &'static [&'static str]);

const GENERAL: &[Read] = &[
    ("/", "The product, its version and its cluster", &[]),
    ("/openapi.json", "This document", &[]),
    ("/schema.json", "A JSON Schema of every resource, for editors", &[]),
    ("/who-am-i", "The caller's name and groups", &[]),
    ("/config", "The settings, without secrets", &[]),
    ("/_resources", "Every type", &[]),
    ("/policies", "Every type of policy", &[]),
    ("/global-insight", "Totals of zones, proxies, services and policies", &[]),
    ("/global-insights", "Totals of the types that belong to no mesh", &[]),
    ("/_kri/{kri}", "The resource with this identifier", &["format", "namespace"]),
];

const OF_PROXIES: &[Read] = &[
    ("xds", "The configuration that its Envoy holds", &["include_eds"]),
    ("stats", "Its Envoy's counters", &["format", "usedonly"]),
    ("clusters", "Its Envoy's clusters and endpoints", &["format"]),
    ("_config", "The configuration that its zone builds for it", &["shadow", "include"]),
];

const OF_DATAPLANES: &[Read] = &[
    ("policies", "The policies that select it", &[]),
    ("_rules", "Its merged policies", &[]),
    ("rules", "Its merged policies, in the older form", &[]),
    ("_layout", "Its inbounds and outbounds", &[]),
    ("_policies", "The policies for the proxy as a whole", &[]),
    ("_inbounds/{inbound}/_policies", "The policies for one inbound", &[]),
    ("_outbounds/{outbound}/_policies", "The policies for one outbound", &[]),
    ("_outbounds/{outbound}/_routes", "The routes of one outbound", &[]),
    ("_outbounds/{outbound}/_routes/{route}/_policies", "The policies for one route", &[]),
];

const SELECTED: Read = ("_resources/dataplanes", "The Dataplanes that it selects", LISTING);
const OF_POLICIES: &[Read] = &[SELECTED, ("dataplanes", "The Dataplanes that it selects, in the older form", &[])];
const OF_MESH_SERVICES: &[Read] = &[SELECTED, ("_dataplanes", SELECTED.1, LISTING)];
const OF_SERVICES: &[Read] = &[("_hostnames", "Its host names in each zone", &[])];

pub fn document(registry: &Registry) -> Value {
    let (mut paths, mut schemas) = (Paths(json!({})), json!({"Problem": schemas::problem()}));
    for (path, summary, query) in GENERAL {
        paths.add("get", path, summary, query, object());
    }
    for (subject, claims) in schemas::token_requests() {
        let issue = paths.add("post", &format!("/tokens/{subject}"), "Issue a token", &[], object());
        issue["requestBody"] = body("application/json", claims);
        issue["responses"]["200"]["content"] = json!({"text/plain": {"schema": text()}});
    }
    let targets = schemas::schema_of(Vec::<discovery::TargetGroup>::json_schema);
    paths.add("get", "/_prometheus-targets", "The proxies' metrics pages", discovery::PARAMETERS, targets);
    paths.add_changes();
    paths.add_views();
    let status = schemas::schema_of(ursa_model::status::Status::json_schema);
    paths.add("get", "/_revisions/{revision}", "How far a revision has got in each zone", &["wait"], status.clone());
    paths.add("get", "/_status", "Whether all that has been written is live in each zone", &["wait"], status);
    paths.add("post", "/_accept-global", "Let this zone sync with a new or restored global", &[], object());
    let (rotation, progress) = ("/meshes/{mesh}/_ca-rotation", schemas::schema_of(RotationProgress::json_schema));
    paths.add("get", rotation, "How far the replacement of a CA is", &["identity", "wait"], progress.clone());
    paths.add("post", rotation, "Start to replace the mesh's CA, or a MeshIdentity's", &["identity"], progress)["requestBody"] =
        body("application/json", schemas::schema_of(RotationRequest::json_schema));

    schemas["Rejection"] = schemas::schema_of(ursa_model::status::Rejection::json_schema);
    let (explanation, analysis) =
        (schemas::schema_of(Explanation::json_schema), schemas::schema_of(Analysis::json_schema));
    let explain = "/meshes/{mesh}/dataplanes/{name}/_explain";
    paths.add("get", explain, "What becomes of a call from it, and why", preview::EXPLAIN_PARAMETERS, explanation);
    paths.add("get", "/meshes/{mesh}/_analyze", "What is legal but amiss", preview::ANALYZE_PARAMETERS, analysis);

    for kind in registry.kinds().filter(|kind| !kind.internal) {
        schemas[kind.name] = schemas::resource(kind);
        paths.add_kind(kind);
    }
    json!({
        "openapi": "3.1.0",
        "info": {"title": "Ursa", "version": env!("CARGO_PKG_VERSION")},
        "paths": paths.0,
        "components": {"schemas": schemas, "securitySchemes": {"userToken": {"type": "http", "scheme": "bearer"}}},
        "security": [{"userToken": []}, {}],
    })
}

struct Paths(Value);

impl Paths {
    fn add_kind(&mut self, kind: Kind) {
        let is_proxy = kind.is::<Dataplane>() || kind.is::<ZoneIngress>() || kind.is::<ZoneEgress>();
        let has_overview = is_proxy || kind.is::<Zone>();
        let everywhere = format!("/{}", kind.plural);
        let all = if kind.scope == Scope::Mesh { format!("/meshes/{{mesh}}{everywhere}") } else { everywhere.clone() };
        // These answer with each service's summary, not with the stored resource.
        let resource = if kind.is::<ServiceInsight>() { object() } else { reference(kind.name) };
        for list in [&everywhere, &all] {
            self.add("get", list, &format!("List each {kind}"), LISTING, page_of(resource.clone()));
            self.add_watch(kind, list);
            if has_overview {
                let summary = format!("List each {kind} with its insight");
                self.add("get", &format!("{list}/_overview"), &summary, LISTING, page_of(object()));
            }
        }

        // A Mesh's name must go by the same word as in the paths below it.
        let one = format!("{all}/{}", if all == "/meshes" { "{mesh}" } else { "{name}" });
        self.add("get", &one, &format!("Read a {kind}"), &["format", "namespace"], resource.clone());
        self.add_watch(kind, &one);
        if !kind.read_only {
            self.add_history(kind, &one);
            let put = self.add("put", &one, &format!("Create or replace a {kind}"), &[], schemas::written());
            put["requestBody"] = body("application/json", resource);
            gives_revision(put);
            put["responses"]["201"] = put["responses"]["200"].clone();
            gives_revision(self.add("delete", &one, &format!("Delete a {kind}"), &[], object()));
        }

        let questions: [(bool, &[Read]); _] = [
            (has_overview, &[("_overview", "It and its insight", &[])]),
            (is_proxy, OF_PROXIES),
            (kind.is::<Dataplane>(), OF_DATAPLANES),
            (kind.policy.is_some(), OF_POLICIES),
            (kind.is::<MeshService>(), OF_MESH_SERVICES),
            (SERVICE_PATHS.contains(&kind.plural), OF_SERVICES),
        ];
        for (path, summary, query) in questions.into_iter().filter(|(applies, _)| *applies).flat_map(|(_, all)| all) {
            let read = self.add("get", &format!("{one}/{path}"), summary, query, object());
            if matches!(*path, "stats" | "clusters") {
                read["responses"]["200"]["content"]["text/plain"] = json!({"schema": text()});
            }
        }
    }

    fn add(&mut self, method: &str, path: &str, summary: &str, query: &[&str], answer: Value) -> &mut Value {
        let in_path = path.split('/').filter_map(|segment| segment.strip_prefix('{')?.strip_suffix('}'));
        let in_path = in_path.map(|name| json!({"name": name, "in": "path", "required": true, "schema": text()}));
        let in_query = query.iter().map(|name| schemas::in_query(name));
        let response = |description, schema| json!({"description": description, "content": {"application/json": {"schema": schema}}});
        let operation = &mut self.0[path][method];
        *operation = json!({
            "summary": summary,
            "parameters": in_path.chain(in_query).collect::<Value>(),
            "responses": {"200": response("Done", answer), "default": response("Refused or failed", reference("Problem"))},
        });
        operation
    }
}

fn body(media_type: &str, schema: Value) -> Value {
    json!({"required": true, "content": {media_type: {"schema": schema}}})
}

fn gives_revision(operation: &mut Value) {
    operation["responses"]["200"]["headers"] = json!({REVISION_HEADER: {"schema": {"type": "integer"}}});
}
