use crate::{Descriptor, Flow, Spec};

records! {
    /// The Dataplanes that share a `kuma.io/workload` label. The control plane makes it.
    pub struct Workload {}

    pub struct WorkloadStatus {
        #[always]
        pub dataplane_proxies: WorkloadProxies,
    }

    pub struct WorkloadProxies {
        #[always]
        pub connected: u32,
        #[always]
        pub healthy: u32,
        #[always]
        pub total: u32,
    }
}

impl Spec for Workload {
    type Status = WorkloadStatus;

    const DESCRIPTOR: &'static Descriptor =
        &Descriptor { flow: Flow::UP, ..Descriptor::of::<Self>("Workload", "workloads", "wl") };
}
