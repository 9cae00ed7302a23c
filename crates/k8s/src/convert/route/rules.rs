//! An HTTPRoute's rules in the words of a MeshHTTPRoute. The API server has filled in their defaults.

use serde::Serialize;
use serde_json::{Value, json};
use ursa_engine::View;
use ursa_model::{Str, label, mesh::MeshServicesMode, policy::BackendRef};

use super::{is_core, status::Objection};
use crate::convert::{Settings, index, objects::parts, service_tag};

parts! {
    pub struct Rule {
        matches: Vec<Match>,
        filters: Vec<Filter>,
        backend_refs: Vec<Backend>,
        timeouts: Option<Value>,
        retry: Option<Value>,
        session_persistence: Option<Value>,
    }

    pub struct Match { path: Option<Test>, method: Option<Str>, headers: Vec<Test>, query_params: Vec<Test> }

    pub struct Test { r#type: Option<Str>, name: Str, value: Str }

    pub struct Filter {
        r#type: Str,
        request_header_modifier: Modifier,
        response_header_modifier: Modifier,
        request_redirect: Redirect,
        url_rewrite: Rewrite,
        request_mirror: Mirror,
    }

    pub struct Modifier { set: Vec<Test>, add: Vec<Test>, remove: Vec<Str> }

    #[derive(Serialize)]
    pub struct Redirect { scheme: Option<Str>, hostname: Option<Str>, path: Option<Value>, port: Option<u32>, status_code: Option<u32> }

    #[derive(Serialize)]
    pub struct Rewrite { hostname: Option<Str>, path: Option<Value> }

    pub struct Mirror { backend_ref: Backend, percent: Option<u32>, fraction: Option<Fraction> }

    pub struct Fraction { numerator: u32, denominator: Option<u32> }

    pub struct Backend {
        group: Str,
        kind: Option<Str>,
        namespace: Option<Str>,
        name: Str,
        port: u32,
        weight: Option<u32>,
        filters: Vec<Value>,
    }
}

/// Finds backends, and remembers the first that it could not.
pub(super) struct Backends<'a, 'v> {
    view: &'a View<'v>,
    settings: &'a Settings,
    namespace: &'a Str,
    mode: MeshServicesMode,
    pub unresolved: Option<Objection>,
}

impl<'a, 'v> Backends<'a, 'v> {
    pub fn new(view: &'a View<'v>, settings: &'a Settings, namespace: &'a Str, mode: MeshServicesMode) -> Self {
        Self { view, settings, namespace, mode, unresolved: None }
    }

    fn unresolved(&mut self, reason: &'static str, message: String) -> Value {
        self.unresolved.get_or_insert(Objection::new(reason, message));
        json!({"kind": "MeshService", "name": BackendRef::UNRESOLVED})
    }

    /// Inside a mesh, no ReferenceGrant is needed.
    fn reference(&mut self, backend: &Backend) -> Value {
        let Backend { name, port, .. } = backend;
        let namespace = backend.namespace.as_ref().unwrap_or(self.namespace);
        if !is_core(Some(&backend.group)) || backend.kind.as_ref().is_some_and(|kind| kind != "Service") {
            return self.unresolved("InvalidKind", format!("the backend {name} must be a Service"));
        }
        let service = index::service(self.view, namespace, name);
        if !service.as_ref().is_some_and(|service| service.tcp_ports().any(|each| each.port == *port)) {
            return self
                .unresolved("BackendNotFound", format!("there is no Service {namespace}/{name} with port {port}"));
        }
        // A headless Service has no one MeshService.
        if self.mode == MeshServicesMode::Exclusive && !service.is_some_and(|service| service.is_headless()) {
            return json!({"kind": "MeshService", "name": name, "namespace": namespace, "port": port});
        }
        // A Kubernetes Service is this cluster's, though other zones may have the same tag.
        let tags = json!({label::ZONE: self.settings.zone});
        json!({"kind": "MeshServiceSubset", "name": service_tag(namespace, name, *port), "tags": tags})
    }
}

impl Rule {
    pub(super) fn has_policy_settings(&self) -> bool {
        self.timeouts.is_some() || self.retry.is_some() || self.session_persistence.is_some()
    }

    pub(super) fn convert(&self, backends: &mut Backends<'_, '_>) -> Result<Value, Objection> {
        if self.backend_refs.iter().any(|backend| !backend.filters.is_empty()) {
            return Err(Objection::unsupported("filters on a backend are not supported; put them on the rule"));
        }
        let filters = self.filters.iter().filter_map(|filter| filter.convert(backends).transpose());
        let filters = filters.collect::<Result<Vec<_>, _>>()?;
        let weighted = |backend: &Backend| {
            let mut reference = backends.reference(backend);
            reference["weight"] = backend.weight.unwrap_or(1).into();
            reference
        };
        let backend_refs: Vec<Value> = self.backend_refs.iter().map(weighted).collect();
        let everything = [Match::default()];
        let matches = if self.matches.is_empty() { &everything } else { &self.matches[..] };
        let matches: Vec<Value> = matches.iter().map(Match::convert).collect();
        Ok(json!({"matches": matches, "default": {"filters": filters, "backendRefs": backend_refs}}))
    }
}

/// Null for an empty list, which is then left out.
fn listed<T>(items: &[T], convert: impl Fn(&T) -> Value) -> Value {
    if items.is_empty() { Value::Null } else { items.iter().map(convert).collect() }
}

impl Match {
    fn convert(&self) -> Value {
        let path = self.path.clone().unwrap_or_default();
        let r#type = path.r#type.as_deref().unwrap_or("PathPrefix");
        let value = if r#type == "PathPrefix" { path.value.trim_end_matches('/') } else { &path.value };
        let test = |test: &Test, name: &str| json!({"type": test.r#type.as_deref().unwrap_or("Exact"), "name": name, "value": test.value});
        json!({
            "path": {"type": r#type, "value": if value.is_empty() { "/" } else { value }},
            "method": self.method,
            "headers": listed(&self.headers, |header| test(header, &header.name.to_ascii_lowercase())),
            "queryParams": listed(&self.query_params, |parameter| test(parameter, &parameter.name)),
        })
    }
}

impl Filter {
    /// `None` for one that changes nothing.
    fn convert(&self, backends: &mut Backends<'_, '_>) -> Result<Option<Value>, Objection> {
        let (field, settings) = match self.r#type.as_str() {
            "RequestHeaderModifier" => ("requestHeaderModifier", self.request_header_modifier.convert()),
            "ResponseHeaderModifier" => ("responseHeaderModifier", self.response_header_modifier.convert()),
            "URLRewrite" => ("urlRewrite", Some(json!(self.url_rewrite))),
            "RequestRedirect" => {
                let redirect = self.request_redirect.clone();
                let usual = redirect.scheme.as_ref().map(|scheme| if scheme == "https" { 443 } else { 80 });
                ("requestRedirect", Some(json!(Redirect { port: redirect.port.or(usual), ..redirect })))
            }
            "RequestMirror" => {
                let Mirror { backend_ref, percent, fraction } = &self.request_mirror;
                let share = fraction.as_ref().map(|Fraction { numerator, denominator }| {
                    json!(format!(
                        "{:.4}",
                        100.0 * f64::from(*numerator) / f64::from(denominator.unwrap_or(100).max(1))
                    ))
                });
                let percentage = percent.map(Value::from).or(share);
                (
                    "requestMirror",
                    Some(json!({"backendRef": backends.reference(backend_ref), "percentage": percentage})),
                )
            }
            other => return Err(Objection::unsupported(format!("the filter {other} is not supported"))),
        };
        Ok(settings.map(|settings| json!({"type": self.r#type, field: settings})))
    }
}

impl Modifier {
    fn convert(&self) -> Option<Value> {
        let header = |header: &Test| json!({"name": header.name.to_ascii_lowercase(), "value": header.value});
        let remove = listed(&self.remove, |name| name.to_ascii_lowercase().into());
        let changes = json!({"set": listed(&self.set, header), "add": listed(&self.add, header), "remove": remove});
        (*self != Self::default()).then_some(changes)
    }
}
