//! Which MeshIdentity a Dataplane gets, and what it makes of it. Controllers and translation share these rules.

use std::cmp::Reverse;

use ursa_model::{
    Labels, MeshIdentity, Str, Typed,
    common::{Condition, ConditionStatus},
    identity::{Bundled, ProviderType, SecureDataSource, SecureDataSourceType},
    label,
    template::{Part, Template},
};

use crate::world::Lookup;

pub const READY: &str = "Ready";
/// Why an identity is not ready when it has no provider, and only tells services which IDs are to come.
pub const ONLY_IDS: &str = "PartiallyReady";
/// Why an identity is not ready when it once was. Its proxies keep their certificates, and never fall to plain text.
pub const DEGRADED: &str = "Degraded";

/// Of the identities that select a Dataplane, the one with the most labels, and then the first by name.
pub fn best_match<'a>(
    identities: impl IntoIterator<Item = &'a Typed<MeshIdentity>>,
    dataplane: &Labels,
) -> Option<&'a Typed<MeshIdentity>> {
    let rank = |identity: &'a Typed<MeshIdentity>| {
        let selector = identity.selector.as_ref()?.dataplane.as_ref().filter(|selector| selector.matches(dataplane))?;
        Some((Reverse(selector.match_labels.as_ref().map_or(0, Labels::len)), &identity.key().name))
    };
    let ranked = identities.into_iter().filter_map(|identity| Some((rank(identity)?, identity)));
    ranked.min_by_key(|(rank, _)| *rank).map(|(_, identity)| identity)
}

/// Whether the Dataplanes that it matches best get their certificates by it.
pub fn in_force(identity: &Typed<MeshIdentity>) -> bool {
    readiness(identity).is_some_and(|ready| ready.status == ConditionStatus::True || ready.reason == DEGRADED)
}

/// Whether services should list the IDs that it gives, now or later.
pub fn provides_ids(identity: &Typed<MeshIdentity>) -> bool {
    in_force(identity) || readiness(identity).is_some_and(|ready| ready.reason == ONLY_IDS)
}

fn readiness(identity: &Typed<MeshIdentity>) -> Option<&Condition> {
    identity.status()?.conditions.iter().find(|condition| condition.r#type == READY)
}

pub fn trust_domain(identity: &Typed<MeshIdentity>, zone: &Str) -> Result<Str, String> {
    let (mesh, labels) = (&identity.key().mesh, identity.labels());
    let template = identity.spiffe_id.as_ref().and_then(|id| id.trust_domain.as_deref());
    let domain = render(template.unwrap_or("{{ .Mesh }}.{{ .Zone }}.mesh.local"), labels, |field| match field {
        "Mesh" => Some(mesh),
        "Zone" => labels.get(label::ZONE).or(Some(zone)),
        _ => None,
    })?;
    if !is_trust_domain(&domain) {
        return Err(format!("the trust domain {domain:?} must be made of lower-case letters, digits and . - _"));
    }
    Ok(domain.into())
}

pub fn is_trust_domain(text: &str) -> bool {
    is_segment(text) && !text.contains(|c: char| c.is_ascii_uppercase())
}

/// The ID of the Dataplane with these labels.
pub fn spiffe_id(identity: &Typed<MeshIdentity>, zone: &Str, dataplane: &Labels) -> Result<Str, String> {
    let domain = trust_domain(identity, zone)?;
    let path = render(path_template(identity, dataplane), dataplane, |field| match field {
        "TrustDomain" => Some(&domain),
        "Namespace" => dataplane.get(label::NAMESPACE),
        "ServiceAccount" => dataplane.get(label::SERVICE_ACCOUNT),
        "Workload" => dataplane.get(label::WORKLOAD),
        _ => None,
    })?;
    if !path.is_empty() && !path.strip_prefix('/').is_some_and(|path| path.split('/').all(is_segment)) {
        return Err(format!("the path {path:?} must be segments of letters, digits and . - _, each after a /"));
    }
    Ok(format!("spiffe://{domain}{path}").into())
}

/// Whether the ID comes from the `kuma.io/workload` label, which the proxy's token must then vouch for.
pub fn names_workload(identity: &MeshIdentity, dataplane: &Labels) -> bool {
    let other = |part| Some("").filter(|_| part != Part::Field("Workload") && part != Part::Label(label::WORKLOAD));
    Template::parse(path_template(identity, dataplane)).is_ok_and(|template| template.render(other).is_err())
}

fn path_template<'a>(identity: &'a MeshIdentity, dataplane: &Labels) -> &'a str {
    match identity.spiffe_id.as_ref().and_then(|id| id.path.as_deref()) {
        Some(path) => path,
        None if dataplane.contains(label::SERVICE_ACCOUNT) => "/ns/{{ .Namespace }}/sa/{{ .ServiceAccount }}",
        None => "/workload/{{ .Workload }}",
    }
}

fn render<'a>(template: &str, labels: &'a Labels, field: impl Fn(&str) -> Option<&'a Str>) -> Result<String, String> {
    let value = |part| match part {
        Part::Field(name) => field(name),
        Part::Label(key) => labels.get(key),
        Part::Text(_) => None,
    };
    Template::parse(template).and_then(|template| template.render(value)).map_err(|error| error.to_string())
}

fn is_segment(text: &str) -> bool {
    !["", ".", ".."].contains(&text) && text.chars().all(|c| c.is_ascii_alphanumeric() || ".-_".contains(c))
}

/// Where one part of an authority is kept.
#[derive(Clone, Debug, PartialEq)]
pub enum Material {
    /// A Secret of the identity's mesh.
    Secret(Str),
    Inline(String),
    Outside(Lookup),
}

pub fn bundled(identity: &MeshIdentity) -> Option<&Bundled> {
    identity.provider.as_ref().filter(|provider| provider.r#type == ProviderType::Bundled)?.bundled.as_ref()
}

pub fn is_generated(bundled: &Bundled) -> bool {
    bundled.autogenerate.as_ref().is_some_and(|generate| generate.enabled == Some(true))
}

/// The certificate and the key of a bundled identity's authority.
pub fn authority(identity: &Typed<MeshIdentity>) -> Option<[Material; 2]> {
    let bundled = bundled(identity)?;
    if is_generated(bundled) {
        let name = identity.resource().display_name();
        return Some(["root-ca", "private-key"].map(|part| Material::Secret(format!("{name}-{part}").into())));
    }
    let ca = bundled.ca.as_ref()?;
    Some([material(ca.certificate.as_ref()?)?, material(ca.private_key.as_ref()?)?])
}

fn material(source: &SecureDataSource) -> Option<Material> {
    Some(match source.r#type {
        SecureDataSourceType::Secret => Material::Secret(source.secret_ref.as_ref()?.name.clone()),
        SecureDataSourceType::InsecureInline => Material::Inline(source.insecure_inline.as_ref()?.value.clone()),
        SecureDataSourceType::File => Material::Outside(Lookup::File(source.file.as_ref()?.path.clone())),
        SecureDataSourceType::EnvVar => Material::Outside(Lookup::Variable(source.env_var.as_ref()?.name.clone())),
    })
}
