//! What is to be redirected. `ursactl` makes the rules from it, and `ursa-dp` tells the zone.

use std::{collections::BTreeMap, num::NonZeroU16, time::Duration};

use anyhow::{Result, bail, ensure};
use clap::ArgMatches;
use serde_json::{Value, json};

use super::{
    table::*,
    values::{Executable, Exemption, Network, Peers, Ports},
};
use crate::settings::{Sources, table::Setting};

pub struct Config {
    pub user: Option<String>,
    pub ipv6: bool,
    pub inbound: Flow,
    pub outbound: Flow,
    pub exemptions: Vec<Exemption>,
    pub dns: Dns,
    pub networks: Vec<Network>,
    pub drop_invalid: bool,
    pub log_level: Option<u8>,
    pub manner: Manner,
}

pub struct Flow {
    pub enabled: bool,
    pub port: NonZeroU16,
    /// Every port, if it is empty.
    pub included: Vec<Ports>,
    pub excluded: Vec<Ports>,
    pub excluded_peers: Vec<Peers>,
    /// Whether it goes before the host's other rules.
    pub first: bool,
}

pub struct Dns {
    pub enabled: bool,
    /// Whether queries to servers that are not in `resolv_conf` count too.
    pub any_server: bool,
    pub port: NonZeroU16,
    pub resolv_conf: String,
    pub own_zone: bool,
}

/// How the rules are applied.
pub struct Manner {
    pub executables: Vec<Executable>,
    pub lock_seconds: u32,
    pub retries: u32,
    pub retry_pause: Duration,
    pub dry_run: bool,
    pub verbose: bool,
}

const COMMA: &[char] = &[','];

impl Config {
    pub fn load(flags: &ArgMatches, environment: BTreeMap<String, String>, files: &[String]) -> Result<Self> {
        let sources = Sources::of(ALL, flags, environment, files.iter().map(String::as_str))?;
        sources.refuse_unknown_variables("URSA_TRANSPARENT_PROXY_")?;
        for (setting, replacement) in [
            (EBPF, "the rules are always iptables'"),
            (FIREWALLD, "run this command at each boot instead, as ursa-transparent-proxy.service does"),
        ] {
            ensure!(!sources.switch(setting)?, "{} is not supported: {replacement}", sources.find(setting).1);
        }
        let log_level = sources.choice(LOG_LEVEL, &["0", "1", "2", "3", "4", "5", "6", "7"])?;
        let config = Self {
            user: sources.optional(USER),
            ipv6: sources.choice(IP_FAMILY, &["dualstack", "ipv4"])? != Some("ipv4"),
            inbound: flow(
                &sources,
                [INBOUND, INBOUND_PORT, INBOUND_ONLY, INBOUND_PORTS, INBOUND_PEERS, INBOUND_FIRST],
            )?,
            outbound: flow(
                &sources,
                [OUTBOUND, OUTBOUND_PORT, OUTBOUND_ONLY, OUTBOUND_PORTS, OUTBOUND_PEERS, OUTBOUND_FIRST],
            )?,
            exemptions: sources.list(OUTBOUND_USERS, &[';'])?,
            dns: Dns {
                enabled: sources.switch(DNS)? | sources.switch(ALL_DNS)?,
                any_server: sources.switch(ALL_DNS)?,
                port: port(&sources, DNS_PORT)?,
                resolv_conf: sources.text(RESOLV_CONF),
                own_zone: !sources.switch(ONE_ZONE)?,
            },
            networks: sources.list(NETWORKS, COMMA)?,
            drop_invalid: sources.switch(DROP_INVALID)?,
            log_level: if sources.switch(LOG)? { log_level.map(str::parse).transpose()? } else { None },
            manner: Manner {
                executables: sources.list(EXECUTABLES, COMMA)?,
                lock_seconds: sources.parse(WAIT)?,
                retries: sources.parse(RETRIES)?,
                retry_pause: sources.duration(RETRY_PAUSE)?,
                dry_run: sources.switch(DRY_RUN)?,
                verbose: sources.switch(VERBOSE)?,
            },
        };
        if config.inbound.port == config.outbound.port {
            bail!("{} and {} must differ", sources.find(INBOUND_PORT).1, sources.find(OUTBOUND_PORT).1);
        }
        Ok(config)
    }

    /// As a bootstrap request has it. Envoy would refuse a listener for IPv6 on a host without it.
    pub fn for_zone(&self, host_has_ipv6: bool) -> Value {
        let flow = |flow: &Flow| json!({"enabled": flow.enabled, "port": flow.port});
        json!({
            "ipFamilyMode": if self.ipv6 && host_has_ipv6 { "dualstack" } else { "ipv4" },
            "redirect": {"inbound": flow(&self.inbound), "outbound": flow(&self.outbound)},
        })
    }
}

fn flow(sources: &Sources<'_>, [enabled, at, included, excluded, peers, first]: [&Setting; 6]) -> Result<Flow> {
    Ok(Flow {
        enabled: sources.switch(enabled)?,
        port: port(sources, at)?,
        included: sources.list(included, COMMA)?,
        excluded: sources.list(excluded, COMMA)?,
        excluded_peers: sources.list(peers, COMMA)?,
        first: sources.switch(first)?,
    })
}

fn port(sources: &Sources<'_>, setting: &Setting) -> Result<NonZeroU16> {
    let (text, source) = sources.find(setting);
    text.trim().parse().or_else(|_| bail!("{source} cannot be {text:?}: expected a port from 1 to 65535"))
}
