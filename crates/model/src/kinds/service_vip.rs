use crate::{Descriptor, NoStatus, Spec, Str};

records! {
    /// Where a zone's transparent proxies call a `kuma.io/service`, after which it is named.
    pub struct ServiceVip {
        pub ip: Str,
        pub port: u32,
        pub hostnames: Vec<Str>,
    }

    /// Where Kubernetes' own DNS sends the callers of a `kuma.io/service`, after which it is named.
    pub struct ServiceAddress {
        pub port: u32,
        pub addresses: Vec<ClusterAddress>,
    }

    #[derive(PartialOrd, Ord)]
    pub struct ClusterAddress {
        pub ip: Str,
        /// For a headless Service, the one pod that has this address.
        pub instance: Str,
    }
}

impl Spec for ServiceVip {
    type Status = NoStatus;

    const DESCRIPTOR: &'static Descriptor =
        &Descriptor { read_only: true, internal: true, ..Descriptor::of::<Self>("ServiceVip", "servicevips", "") };
}

impl Spec for ServiceAddress {
    type Status = NoStatus;

    const DESCRIPTOR: &'static Descriptor = &Descriptor {
        read_only: true,
        internal: true,
        ..Descriptor::of::<Self>("ServiceAddress", "serviceaddresses", "")
    };
}
