//! What the installer asks of the host, besides its rules.

use std::{
    env, fs,
    io::Write,
    net::Ipv6Addr,
    path::PathBuf,
    process::{Command, Stdio},
};

use anyhow::{Context, Result, ensure};

use super::{
    config::Config,
    plan::{Family, Host},
};
use crate::dns::{Server, name_servers};

const USUAL_USERS: [&str; 3] = ["5678", "ursa-dp", "kuma-dp"];
/// `sudo` and `su` do not always put these on the path.
const SYSTEM_FOLDERS: [&str; 4] = ["/usr/sbin", "/sbin", "/usr/bin", "/bin"];

pub fn describe(Config { user, dns, .. }: &Config) -> Result<Host> {
    let proxy_user = match user {
        Some(user) => (user.parse().ok().or_else(|| number_of(user)))
            .with_context(|| format!("there is no user {user:?}: create it, or give --kuma-dp-user a number"))?,
        None => (USUAL_USERS.into_iter().find_map(number_of))
            .context("say which user runs ursa-dp, with --kuma-dp-user; all its traffic is left alone")?,
    };
    let mut servers = Vec::new();
    if dns.enabled && !dns.any_server {
        let text = fs::read(&dns.resolv_conf).with_context(|| format!("cannot read {}", dns.resolv_conf))?;
        servers = name_servers(&String::from_utf8_lossy(&text));
        ensure!(!servers.is_empty(), "{} lists no name server; use --redirect-all-dns-traffic", dns.resolv_conf);
    }
    Ok(Host { proxy_user, name_servers: servers.iter().map(|Server(address)| address.ip()).collect() })
}

fn number_of(user: &str) -> Option<u32> {
    output(Command::new(locate("getent")?).args(["--", "passwd", user]), "").ok()?.split(':').nth(2)?.parse().ok()
}

/// Empty where IPv6 is turned off.
pub fn ipv6_addresses() -> Vec<Ipv6Addr> {
    let listed = fs::read_to_string("/proc/net/if_inet6").unwrap_or_default();
    let address = |line: &str| u128::from_str_radix(line.split(' ').next()?, 16).ok().map(Ipv6Addr::from_bits);
    listed.lines().filter_map(address).collect()
}

/// IPv4's loopback has a whole network to call the application from. IPv6's must be given that address.
pub fn set_ipv6_source(wanted: bool) -> Result<()> {
    let source = Family::V6.inbound_source();
    if ipv6_addresses().iter().any(|address| source == *address) == wanted {
        return Ok(());
    }
    let ip = locate("ip").context("there is no ip command, which IPv6 needs; install iproute2")?;
    let change = if wanted { "add" } else { "delete" };
    output(Command::new(ip).args(["-6", "address", change, &format!("{source}/128"), "dev", "lo"]), "").map(drop)
}

pub fn locate(program: &str) -> Option<PathBuf> {
    let path = env::var_os("PATH").unwrap_or_default();
    let folders = env::split_paths(&path).filter(|folder| folder.is_absolute()).chain(SYSTEM_FOLDERS.map(Into::into));
    folders.map(|folder| folder.join(program)).find(|candidate| candidate.is_file())
}

/// What a command that must succeed prints.
pub fn output(command: &mut Command, input: &str) -> Result<String> {
    let program = command.get_program().display().to_string();
    let child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
    let mut child = child.with_context(|| format!("cannot run {program}"))?;
    // One that stops reading has failed, and says why below.
    _ = child.stdin.take().map(|mut stdin| stdin.write_all(input.as_bytes()));
    let done = child.wait_with_output()?;
    ensure!(done.status.success(), "{program} failed: {}", String::from_utf8_lossy(&done.stderr).trim());
    Ok(String::from_utf8_lossy(&done.stdout).into_owned())
}
