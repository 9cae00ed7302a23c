use crate::{Hashed, MeshSettings, mtls::Mtls, policy::Selector};

/// All that a shared resource may know of the proxies it is for. Proxies with equal scopes share their outbound
/// resources, so nothing that is particular to one proxy belongs here: use a hole for that.
#[derive(Debug, PartialEq, Eq, Hash)]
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
}

impl Scope {
    /// Picks between a resource's two names.
    pub fn name(&self, unified: impl ToString, legacy: impl ToString) -> String {
        if self.unified_names { unified.to_string() } else { legacy.to_string() }
    }
}
