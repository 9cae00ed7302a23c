//! What a proxy says of itself when it connects.

use std::collections::BTreeSet;

use ursa_model::Str;

/// The part of Envoy's node metadata that shapes its configuration.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Node {
    /// The port on which the control plane reaches Envoy's admin interface; 0 for none.
    pub admin_port: u32,
    /// The loopback address that the admin interface listens on, unless it has a socket.
    pub admin_address: Str,
    pub admin_socket: Str,
    pub readiness_port: u32,
    pub dns_port: u32,
    pub work_dir: Str,
    pub system_ca_path: Str,
    pub metrics_cert_path: Str,
    pub metrics_key_path: Str,
    pub spire_socket: Str,
    /// The address of the machine that it runs on, if it was told.
    pub host_ip: Str,
    pub ipv6: bool,
    /// Takes the place of the Dataplane's `transparentProxying` ports.
    pub redirect: Option<Redirect>,
    /// The names in [`feature`], and any others that the proxy sent.
    pub features: BTreeSet<Str>,
}

impl Node {
    pub fn has(&self, feature: &str) -> bool {
        self.features.contains(feature)
    }
}

/// Where a transparent proxy's firewall rules send intercepted connections. A port of 0 is not intercepted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Redirect {
    pub inbound_port: u32,
    pub outbound_port: u32,
    pub ipv6: bool,
}
