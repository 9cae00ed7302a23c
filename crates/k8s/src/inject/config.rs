//! What the injector does to a pod that asks for nothing in particular.

use std::{collections::BTreeMap, fmt, net::IpAddr, str::FromStr};

use ipnet::IpNet;
use k8s_openapi::{api::core::v1::ResourceRequirements, apimachinery::pkg::api::resource::Quantity};
use ursa_model::{Duration, choices};

#[derive(Clone, Debug)]
pub struct Config {
    pub control_plane_url: String,
    /// As PEM.
    pub control_plane_ca: String,
    pub pull_policy: PullPolicy,
    pub sidecar: Sidecar,
    pub init_image: String,
    pub init_resources: Resources,
    pub redirect: Redirect,
    pub dns: Dns,
    /// 0 leaves applications' probes as they are.
    pub probe_proxy_port: u16,
    /// The names of the ContainerPatches that every pod gets.
    pub patches: Vec<String>,
    /// A pod with one of these labels is left alone. The value `*` stands for any.
    pub exceptions: BTreeMap<String, String>,
}

#[derive(Clone, Debug)]
pub struct Sidecar {
    pub image: String,
    pub uid: u32,
    pub gid: u32,
    /// Whether it is an init container that keeps running, which starts before the application and stops after it.
    pub native: bool,
    /// Whether the application waits for one that is not native, too.
    pub holds_application: bool,
    pub admin_port: u16,
    pub drain_time: Duration,
    pub resources: Resources,
    pub startup: Timing,
    pub readiness: Timing,
    pub liveness: Timing,
    pub unified_names: bool,
    pub telemetry_relay: bool,
    pub spire: Spire,
    pub variables: BTreeMap<String, String>,
}

#[derive(Clone, Debug)]
pub struct Spire {
    pub enabled: bool,
    pub folder: String,
    pub socket: String,
}

#[derive(Clone, Debug)]
pub struct Redirect {
    pub families: IpFamilies,
    pub inbound: Direction,
    pub outbound: Direction,
}

#[derive(Clone, Debug)]
pub struct Direction {
    /// Where Envoy takes the traffic.
    pub port: u16,
    pub excluded_ports: Vec<u16>,
    pub excluded_ips: Vec<Network>,
}

#[derive(Clone, Copy, Debug)]
pub struct Dns {
    pub enabled: bool,
    pub port: u16,
    pub logging: bool,
}

/// A probe's times, in seconds, and its thresholds. 0 leaves one to Kubernetes.
#[derive(Clone, Copy, Debug, Default)]
pub struct Timing {
    pub initial_delay: u16,
    pub timeout: u16,
    pub period: u16,
    pub successes: u16,
    pub failures: u16,
}

choices! {
    pub enum IpFamilies {
        DualStack = "dualstack",
        Ipv4 = "ipv4",
    }

    pub enum PullPolicy {
        IfNotPresent = "IfNotPresent",
        Always = "Always",
        Never = "Never",
    }
}

#[derive(Clone, Debug)]
pub struct Resources {
    pub cpu_request: Amount,
    pub memory_request: Amount,
    pub cpu_limit: Amount,
    pub memory_limit: Amount,
}

impl Resources {
    pub(super) fn requirements(&self) -> ResourceRequirements {
        let both = |cpu: &Amount, memory: &Amount| {
            let given = [("cpu", cpu), ("memory", memory)].into_iter().filter(|(_, amount)| amount.value > 0.0);
            Some(given.map(|(name, amount)| (name.to_owned(), Quantity(amount.text.clone()))).collect())
        };
        ResourceRequirements {
            requests: both(&self.cpu_request, &self.memory_request),
            limits: both(&self.cpu_limit, &self.memory_limit),
            ..Default::default()
        }
    }
}

/// A Kubernetes quantity. Zero means none.
#[derive(Clone, Debug)]
pub struct Amount {
    text: String,
    pub(super) value: f64,
}

impl FromStr for Amount {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        const UNITS: [(&str, f64); 10] = [
            ("", 1.0),
            ("m", 1e-3),
            ("k", 1e3),
            ("M", 1e6),
            ("G", 1e9),
            ("T", 1e12),
            ("Ki", 1024.0),
            ("Mi", 1_048_576.0),
            ("Gi", 1_073_741_824.0),
            ("Ti", 1_099_511_627_776.0),
        ];
        let (number, unit) =
            text.split_at(text.find(|it: char| !it.is_ascii_digit() && it != '.').unwrap_or(text.len()));
        match (number.parse::<f64>(), UNITS.iter().find(|(name, _)| *name == unit)) {
            (Ok(number), Some((_, scale))) => Ok(Self { text: text.to_owned(), value: number * scale }),
            _ => Err(format!("{text:?} is not a quantity such as 50m, 2 or 64Mi")),
        }
    }
}

/// An IP address or a range of them, as it was written.
#[derive(Clone, Debug)]
pub struct Network(String);

impl FromStr for Network {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let valid = text.parse::<IpAddr>().is_ok() || text.parse::<IpNet>().is_ok();
        valid.then(|| Self(text.to_owned())).ok_or_else(|| format!("{text:?} is not an IP address or a CIDR range"))
    }
}

impl fmt::Display for Network {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}
