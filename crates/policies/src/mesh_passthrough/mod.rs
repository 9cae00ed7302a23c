mod apply;
mod chains;
#[cfg(test)]
mod tests;
mod validate;

use ipnet::IpNet;
use ursa_model::{Check, Descriptor, Flow, Key, Labels, NoStatus, PolicyShape, Spec, Str, TargetRef, choices, records};

records! {
    /// Says which addresses outside the mesh a transparent proxy's application may reach.
    pub struct MeshPassthrough {
        /// The proxies that it configures; the whole mesh by default.
        pub target_ref: Option<TargetRef>,
        #[always]
        pub default: Conf,
    }

    pub struct Conf {
        /// Matched by default. It overrides the Mesh's `networking.outbound.passthrough`.
        pub passthrough_mode: Option<Mode>,
        /// What Matched lets through. The lists of all policies are joined.
        pub append_match: Option<Vec<Match>>,
    }

    pub struct Match {
        #[required]
        pub r#type: MatchType,
        /// An address, a range, or a domain, which may start with `*.`.
        #[required]
        pub value: Str,
        /// Any port by default.
        #[schemars(range(min = 1, max = 65535))]
        pub port: Option<u32>,
        /// A domain needs one that carries its name: tls, http, http2 or grpc.
        #[always]
        pub protocol: Protocol,
    }
}

choices! {
    pub enum Mode {
        Matched,
        All,
        None,
    }

    pub enum MatchType {
        Domain,
        Ip = "IP",
        Cidr = "CIDR",
    }

    pub enum Protocol {
        Tcp = "tcp",
        Tls = "tls",
        Http = "http",
        Http2 = "http2",
        Grpc = "grpc",
        Mysql = "mysql",
    }
}

impl Protocol {
    fn is_http(self) -> bool {
        matches!(self, Self::Http | Self::Http2 | Self::Grpc)
    }
}

impl Match {
    /// `None` for a domain, or for a value that is not what its type says.
    fn network(&self) -> Option<IpNet> {
        match self.r#type {
            MatchType::Domain => None,
            MatchType::Ip => self.value.parse::<std::net::IpAddr>().ok().map(IpNet::from),
            MatchType::Cidr => self.value.parse().ok().as_ref().map(IpNet::trunc),
        }
    }
}

impl Spec for MeshPassthrough {
    type Status = NoStatus;

    const DESCRIPTOR: &'static Descriptor = &Descriptor {
        flow: Flow::POLICY,
        policy: Some(PolicyShape { to: false, from: false, rules: false, from_as_rules: false }),
        ..Descriptor::of::<Self>("MeshPassthrough", "meshpassthroughs", "mp")
    };

    fn validate(&self, _: &Key, labels: &Labels, check: &mut Check<'_>) {
        crate::checks::top_level_without_services(self.target_ref.as_ref(), false, labels, check);
        validate::conf(&self.default, &mut check.field("default"));
    }
}
