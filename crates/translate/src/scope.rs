use crate::{Hashed, MeshSettings, mtls::Mtls, policy::Selector};

/// All that a shared resource may know of the proxies it is for. Proxies with equal scopes share their outbound
/// resources, so nothing that is particular to one proxy belongs here: use a hole for that.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Scope {
    pub mesh: Hashed<MeshSettings>,
    /// The selectors of the policies with `to` entries or a `default` that apply.
    pub selectors: Vec<Selector>,
    pub mtls: Option<Mtls>,
    /// Whether resources go by their KRIs.
    pub unified_names: bool,
    pub ipv6: bool,
    /// Whether outbound listeners get their connections from interception, and so bind no port.
    pub transparent: bool,
    /// Leaves routes in their listeners, the shape in which configuration is shown.
    pub inline_routes: bool,
    pub traits: Traits,
}

/// What decides whether a resource has a field at all, which a hole cannot.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Traits {
    pub has_tags: bool,
    pub has_workload: bool,
    /// Whether the program that runs Envoy passes OpenTelemetry data on to collectors.
    pub relays_telemetry: bool,
    /// Whether Envoy is 1.38 or later.
    pub recent_envoy: bool,
}

impl Scope {
    /// Whether inbounds also take plain text, unless a policy says otherwise.
    pub fn permissive(&self) -> bool {
        self.mesh.permissive && !self.has_identity()
    }

    /// Whether a MeshIdentity certifies these proxies.
    pub fn has_identity(&self) -> bool {
        self.mtls.as_ref().is_some_and(Mtls::has_identity)
    }

    /// Picks between a resource's two names.
    pub fn name(&self, unified: impl ToString, legacy: impl ToString) -> String {
        if self.unified_names { unified.to_string() } else { legacy.to_string() }
    }
}
