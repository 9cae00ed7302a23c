//! The JSON form in which the REST API and the CLI show a resource.

use serde::Serialize;

use crate::{
    Encoding, Labels, MeshExternalService, MeshMultiZoneService, MeshService, Resource, Str, Timestamp,
    service::section_name,
};

/// The fields that every kind has.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Meta<'a> {
    pub r#type: &'a str,
    #[serde(skip_serializing_if = "str::is_empty")]
    pub mesh: &'a str,
    pub name: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub creation_time: Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub modification_time: Option<Timestamp>,
    #[serde(skip_serializing_if = "Labels::is_empty")]
    pub labels: &'a Labels,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kri: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub snis: Vec<PortSni>,
}

/// The server name by which callers with a MeshIdentity ask for one port of a service.
#[derive(Serialize)]
pub struct PortSni {
    pub port: u32,
    pub sni: String,
}

impl Resource {
    pub fn meta(&self) -> Meta<'_> {
        Meta {
            creation_time: Some(self.created),
            modification_time: Some(self.modified),
            kri: (!self.key.kind.short.is_empty()).then(|| self.kri().to_string()),
            snis: self.snis(),
            ..self.written_meta()
        }
    }

    /// The whole resource, as the API returns it.
    pub fn to_json(&self) -> serde_json::Result<String> {
        let codec = &self.key.kind.codec;
        let status = match &self.status {
            Some(status) => Some(status.to_json()?),
            None if (codec.has_status)() => Some((codec.status_from_json)("{}")?.to_json()?),
            None => None,
        };
        self.join(&self.meta(), status)
    }

    /// Only what an author writes: no times, KRI or status.
    pub fn to_document(&self) -> serde_json::Result<String> {
        self.join(&self.written_meta(), None)
    }

    fn written_meta(&self) -> Meta<'_> {
        Meta {
            r#type: self.key.kind.name,
            mesh: &self.key.mesh,
            name: &self.key.name,
            creation_time: None,
            modification_time: None,
            labels: &self.labels,
            kri: None,
            snis: Vec::new(),
        }
    }

    /// Joins JSON as text, which keeps the fields in the order that the spec declares them.
    fn join(&self, meta: &Meta<'_>, status: Option<String>) -> serde_json::Result<String> {
        let (mut json, spec) = (serde_json::to_string(meta)?, self.spec.to_json()?);
        json.pop();
        match self.key.kind.encoding {
            Encoding::Json => json.extend([",\"spec\":", &spec]),
            Encoding::Protobuf => {
                let fields = spec.strip_prefix('{').and_then(|spec| spec.strip_suffix('}')).unwrap_or_default();
                json.extend([if fields.is_empty() { "" } else { "," }, fields]);
            }
        }
        if let Some(status) = status {
            json.extend([",\"status\":", &status]);
        }
        json.push('}');
        Ok(json)
    }

    fn snis(&self) -> Vec<PortSni> {
        let sni =
            |name: Option<&Str>, port| PortSni { port, sni: self.kri().with_section(section_name(name, port)).sni() };
        if let Some(service) = self.spec::<MeshService>() {
            service.ports.iter().map(|port| sni(port.name.as_ref(), port.port)).collect()
        } else if let Some(service) = self.spec::<MeshMultiZoneService>() {
            service.ports.iter().map(|port| sni(port.name.as_ref(), port.port)).collect()
        } else {
            self.spec::<MeshExternalService>().iter().map(|service| sni(None, service.r#match.port)).collect()
        }
    }
}

/// A resource as a Kubernetes object.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Manifest {
    api_version: &'static str,
    kind: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    mesh: Option<Str>,
    metadata: Metadata,
    #[serde(flatten)]
    content: serde_json::Value,
}

#[derive(Serialize)]
struct Metadata {
    name: Str,
    #[serde(skip_serializing_if = "Option::is_none")]
    namespace: Option<Str>,
    #[serde(skip_serializing_if = "Labels::is_empty")]
    labels: Labels,
}

impl Manifest {
    /// `namespace` is for a resource that did not come from one.
    pub fn of(resource: &Resource, namespace: &str) -> serde_json::Result<Self> {
        let (kind, mesh, spec) = (resource.key.kind, &resource.key.mesh, resource.spec.to_value()?);
        let namespace = resource.labels.get(crate::label::NAMESPACE).map_or(namespace, Str::as_str);
        let name = resource.key.name.strip_suffix(&format!(".{namespace}")).unwrap_or(&resource.key.name);
        let cluster_wide = ["Mesh", "MeshInsight", "ServiceInsight", "Zone", "ZoneInsight"].contains(&kind.name);
        let labels = if mesh.is_empty() {
            resource.labels.clone()
        } else {
            resource.labels.with(crate::label::MESH, mesh.clone())
        };
        let metadata = Metadata { name: name.into(), namespace: (!cluster_wide).then(|| namespace.into()), labels };
        if kind.is::<crate::Secret>() || kind.is::<crate::GlobalSecret>() {
            let r#type = if mesh.is_empty() { "system.kuma.io/global-secret" } else { "system.kuma.io/secret" };
            let content = serde_json::json!({"type": r#type, "data": {"value": spec["data"]}});
            return Ok(Self { api_version: "v1", kind: "Secret", mesh: None, metadata, content });
        }
        let mesh = (kind.encoding == Encoding::Protobuf && !mesh.is_empty()).then(|| mesh.clone());
        let content = serde_json::json!({"spec": spec});
        Ok(Self { api_version: "kuma.io/v1alpha1", kind: kind.name, mesh, metadata, content })
    }
}
