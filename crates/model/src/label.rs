//! Keys and values of the labels and tags that mean something to the control plane.

pub const DISPLAY_NAME: &str = "kuma.io/display-name";
pub const EFFECT: &str = "kuma.io/effect";
pub const ENV: &str = "kuma.io/env";
pub const GRACE_PERIOD_START: &str = "kuma.io/deletion-grace-period-started-at";
pub const INSTANCE: &str = "kuma.io/instance";
/// On another zone's MeshService, how many healthy proxies it has there.
pub const INSTANCES: &str = "ursa.kuma.io/instances";
pub const KDS_SYNC: &str = "kuma.io/kds-sync";
pub const MANAGED_BY: &str = "kuma.io/managed-by";
pub const MESH: &str = "kuma.io/mesh";
pub const NAMESPACE: &str = "k8s.kuma.io/namespace";
/// On a ZoneEgress whose pod is starting or stopping.
pub const NOT_READY: &str = "ursa.kuma.io/not-ready";
pub const ORIGIN: &str = "kuma.io/origin";
pub const POLICY_ROLE: &str = "kuma.io/policy-role";
pub const PROTOCOL: &str = "kuma.io/protocol";
pub const PROXY_TYPE: &str = "kuma.io/proxy-type";
pub const SERVICE: &str = "kuma.io/service";
pub const SERVICE_ACCOUNT: &str = "k8s.kuma.io/service-account";
pub const SERVICE_NAME: &str = "k8s.kuma.io/service-name";
pub const WORKLOAD: &str = "kuma.io/workload";
pub const ZONE: &str = "kuma.io/zone";

/// The labels whose values are names, and so may be longer than other labels' values.
pub const HOLD_NAMES: [&str; 3] = [DISPLAY_NAME, SERVICE_ACCOUNT, WORKLOAD];

pub const ORIGIN_GLOBAL: &str = "global";
pub const ORIGIN_ZONE: &str = "zone";
pub const EFFECT_SHADOW: &str = "shadow";
/// Manages the Secrets and the MeshTrust that a zone makes for a MeshIdentity.
pub const IDENTITY_PROVIDER: &str = "identity-provider";
