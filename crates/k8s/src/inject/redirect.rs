//! Which of a pod's traffic goes through its sidecar, and the init container that sees to it.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::{Capabilities, Container, EnvVar, PodSpec, SecurityContext};

use super::{Config, Direction, Dns, Error, IpFamilies, add_scratch, sidecar::READINESS_PORT, strings};
use crate::annotations::{self as name, Annotations, BadValue};

/// The zone's settings, as one pod's annotations amend them.
pub(super) struct Rules<'a> {
    uid: u32,
    families: IpFamilies,
    /// A gateway's inbound traffic is not redirected.
    gateway: bool,
    inbound: Direction,
    outbound: Direction,
    excluded_for_uids: Vec<&'a str>,
    drop_invalid: bool,
    logs: bool,
    pub dns: Dns,
    /// 0 for none.
    pub probe_proxy_port: u16,
}

impl<'a> Rules<'a> {
    pub fn of(config: &Config, asked: Annotations<'a>) -> Result<Self, Error> {
        if asked.text(name::GATEWAY) == Some("builtin") {
            let instead = "there is no builtin gateway; run your own gateway, and write enabled";
            return Err(asked.bad(name::GATEWAY, instead).into());
        }
        let gateway = asked.text(name::GATEWAY) == Some("provided") || asked.switch(name::GATEWAY)? == Some(true);
        let probe_proxy_port = match asked.port(name::PROBE_PROXY_PORT)? {
            Some(1..) if gateway => {
                return Err(asked.bad(name::PROBE_PROXY_PORT, "a gateway is probed directly, so remove it").into());
            }
            Some(port) => port,
            None if gateway || asked.switch(name::VIRTUAL_PROBES)? == Some(false) => 0,
            None => config.probe_proxy_port,
        };
        let amend = |direction: &Direction, ports, ips| -> Result<Direction, BadValue> {
            let (ports, ips) =
                (asked.parse_list(ports, "port numbers")?, asked.parse_list(ips, "addresses or ranges")?);
            Ok(Direction {
                port: direction.port,
                excluded_ports: ports.unwrap_or_else(|| direction.excluded_ports.clone()),
                excluded_ips: ips.unwrap_or_else(|| direction.excluded_ips.clone()),
            })
        };
        let families = asked.choice(name::IP_FAMILY_MODE, &["dualstack", "ipv4"])?;
        let families = IpFamilies::ALL.iter().find(|each| Some(each.as_str()) == families);
        let for_uids = asked.text(name::EXCLUDE_OUTBOUND_PORTS_FOR_UIDS).unwrap_or_default();
        Ok(Self {
            uid: config.sidecar.uid,
            families: families.copied().unwrap_or(config.redirect.families),
            gateway,
            inbound: amend(&config.redirect.inbound, name::EXCLUDE_INBOUND_PORTS, name::EXCLUDE_INBOUND_IPS)?,
            outbound: amend(&config.redirect.outbound, name::EXCLUDE_OUTBOUND_PORTS, name::EXCLUDE_OUTBOUND_IPS)?,
            excluded_for_uids: name::items(for_uids, ';').collect(),
            drop_invalid: asked.switch(name::DROP_INVALID_PACKETS)?.unwrap_or_default(),
            logs: asked.switch(name::IPTABLES_LOGS)?.unwrap_or_default(),
            dns: Dns {
                enabled: asked.switch(name::BUILTIN_DNS)?.unwrap_or(config.dns.enabled),
                port: asked.port(name::BUILTIN_DNS_PORT)?.unwrap_or(config.dns.port),
                logging: asked.switch(name::BUILTIN_DNS_LOGGING)?.unwrap_or(config.dns.logging),
            },
            probe_proxy_port,
        })
    }

    /// What was decided, for the pod's Dataplane and for whoever reads the pod.
    pub fn annotations(&self) -> BTreeMap<&'static str, String> {
        let mut all = BTreeMap::from([
            (name::SIDECAR_UID, self.uid.to_string()),
            (name::TRANSPARENT_PROXYING, "enabled".into()),
            (name::IP_FAMILY_MODE, self.families.to_string()),
            (name::INBOUND_REDIRECT_PORT, self.inbound.port.to_string()),
            (name::OUTBOUND_REDIRECT_PORT, self.outbound.port.to_string()),
            (name::PROBE_PROXY_PORT, self.probe_proxy_port.to_string()),
            (name::EXCLUDE_INBOUND_PORTS, joined(&self.inbound.excluded_ports)),
            (name::EXCLUDE_INBOUND_IPS, joined(&self.inbound.excluded_ips)),
            (name::EXCLUDE_OUTBOUND_PORTS, joined(&self.outbound.excluded_ports)),
            (name::EXCLUDE_OUTBOUND_IPS, joined(&self.outbound.excluded_ips)),
        ]);
        if self.dns.enabled {
            all.extend([
                (name::BUILTIN_DNS, "enabled".into()),
                (name::BUILTIN_DNS_PORT, self.dns.port.to_string()),
                (name::BUILTIN_DNS_LOGGING, self.dns.logging.to_string()),
            ]);
        }
        all.retain(|_, value| !value.is_empty());
        all
    }

    pub fn container(&self, config: &Config, spec: &mut PodSpec) -> Container {
        let pod_forbids_root = spec.security_context.as_ref().and_then(|it| it.run_as_non_root) == Some(true);
        let lock =
            EnvVar { name: "XTABLES_LOCKFILE".into(), value: Some("/tmp/xtables.lock".into()), value_from: None };
        Container {
            name: "kuma-init".into(),
            image: Some(config.init_image.clone()),
            image_pull_policy: Some(config.pull_policy.to_string()),
            command: strings(["ursactl", "install", "transparent-proxy"]),
            args: Some(self.flags()),
            env: Some(vec![lock]),
            resources: Some(config.init_resources.requirements()),
            security_context: Some(SecurityContext {
                run_as_user: Some(0),
                run_as_group: Some(0),
                run_as_non_root: pod_forbids_root.then_some(false),
                read_only_root_filesystem: Some(true),
                capabilities: Some(Capabilities { add: strings(["NET_ADMIN", "NET_RAW"]), drop: strings(["ALL"]) }),
                ..Default::default()
            }),
            volume_mounts: Some(vec![add_scratch(spec, "kuma-init-tmp")]),
            ..Default::default()
        }
    }

    /// Those that differ from the command's own defaults.
    fn flags(&self) -> Vec<String> {
        let mut flags = Flags::default();
        flags.value("kuma-dp-user", self.uid, "5678");
        flags.value("ip-family-mode", self.families, "dualstack");
        flags.value("redirect-outbound-port", self.outbound.port, "15001");
        flags.value("exclude-outbound-ports", joined(&self.outbound.excluded_ports), "");
        flags.value("exclude-outbound-ips", joined(&self.outbound.excluded_ips), "");
        for rule in &self.excluded_for_uids {
            flags.value("exclude-outbound-ports-for-uids", rule, "");
        }
        flags.value("redirect-inbound", !self.gateway, "true");
        if !self.gateway {
            // The kubelet has no certificate, so the ports that it probes stay open.
            let probed = [self.probe_proxy_port, READINESS_PORT].into_iter().filter(|port| *port != 0);
            let open: Vec<u16> = self.inbound.excluded_ports.iter().copied().chain(probed).collect();
            flags.value("redirect-inbound-port", self.inbound.port, "15006");
            flags.value("exclude-inbound-ports", joined(&open), "");
            flags.value("exclude-inbound-ips", joined(&self.inbound.excluded_ips), "");
        }
        if self.dns.enabled {
            flags.switch("redirect-all-dns-traffic", true);
            flags.value("redirect-dns-port", self.dns.port, "15053");
        }
        flags.switch("drop-invalid-packets", self.drop_invalid);
        flags.switch("iptables-logs", self.logs);
        flags.switch("verbose", true);
        flags.0
    }
}

#[derive(Default)]
struct Flags(Vec<String>);

impl Flags {
    fn value(&mut self, flag: &str, value: impl ToString, default: &str) {
        let value = value.to_string();
        self.0.extend((value != default).then(|| format!("--{flag}={value}")));
    }

    fn switch(&mut self, flag: &str, on: bool) {
        self.0.extend(on.then(|| format!("--{flag}")));
    }
}

fn joined(items: &[impl ToString]) -> String {
    items.iter().map(ToString::to_string).collect::<Vec<_>>().join(",")
}
