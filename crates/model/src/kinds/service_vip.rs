use crate::{Descriptor, NoStatus, Spec, Str};

records! {
    /// Where a zone's transparent proxies call a `kuma.io/service`, after which it is named.
    pub struct ServiceVip {
        pub ip: Str,
        pub port: u32,
        pub hostnames: Vec<Str>,
    }
}

impl Spec for ServiceVip {
    type Status = NoStatus;

    const DESCRIPTOR: &'static Descriptor =
        &Descriptor { read_only: true, internal: true, ..Descriptor::of::<Self>("ServiceVip", "servicevips", "") };
}
