//! `ursactl install transparent-proxy`: the iptables rules that send a host's traffic through its proxy.

mod config;
mod host;
mod iptables;
mod plan;
mod script;
mod table;
#[cfg(test)]
mod tests;
mod values;

use std::{
    io::{Write, stdout},
    net::{IpAddr, Ipv6Addr, UdpSocket},
    path::PathBuf,
};

use anyhow::{Context, Result, ensure};
use clap::{Arg, ArgAction, ArgMatches, Subcommand, parser::ValueSource};

pub(crate) use self::config::Config;
pub use self::table::ALL as SETTINGS;
use self::{
    iptables::Backend,
    plan::{Chain, Family, Table},
};
use crate::settings::{FlagSet, Flags, flags_of};

pub(crate) const DNS_PORT: u16 = 15053;
pub(crate) const RESOLV_CONF: &str = table::RESOLV_CONF.default;
const FILES: &str = "config";
/// `ursactl`'s own `--config-file`, which here is the older name of `--config`.
const OLDER_FILE: &str = "config_file";

#[derive(Subcommand)]
pub enum Install {
    /// Redirect this host's traffic through its proxy, in place of any earlier redirection
    TransparentProxy(Flags<Self>),
}

#[derive(Subcommand)]
pub enum Uninstall {
    /// Remove the rules that redirect this host's traffic, and no others
    TransparentProxy(Flags<Self>),
}

impl FlagSet for Install {
    fn flags() -> impl Iterator<Item = Arg> {
        let files = Arg::new(FILES).long(FILES).value_name("FILE").action(ArgAction::Append).value_delimiter(',');
        let aliased = |flag: Arg| if flag.get_id() == table::USER.flag { flag.alias("kuma-dp-uid") } else { flag };
        let files = files.help("A YAML file of these settings, or - for standard input. A later one wins");
        std::iter::once(files).chain(flags_of(SETTINGS).map(aliased))
    }
}

impl FlagSet for Uninstall {
    fn flags() -> impl Iterator<Item = Arg> {
        let kept = [FILES, table::DRY_RUN.flag, table::VERBOSE.flag, table::EXECUTABLES.flag, table::WAIT.flag];
        Install::flags().filter(move |flag| kept.contains(&flag.get_id().as_str()))
    }
}

impl Install {
    pub fn run(self) -> Result<()> {
        let Self::TransparentProxy(flags) = self;
        let config = load(&flags.matches)?;
        let (host, addresses) = (host::describe(&config)?, host::ipv6_addresses());
        let [v4, mut v6] = Family::ALL.map(|family| plan::chains(&config, &host, family));
        if !config.ipv6 || addresses.is_empty() {
            v6.clear();
        }
        if config.manner.dry_run {
            return Ok(write!(stdout(), "{}{}", preview(Family::V4, &v4), preview(Family::V6, &v6))?);
        }
        require_root()?;
        converge(Family::V4, &v4, &config)?;

        let ipv6 = converge(Family::V6, &v6, &config).and_then(|any| set_source(any, !v6.is_empty()));
        let is_local =
            |ip: &Ipv6Addr| ip.is_loopback() || ip.is_unicast_link_local() || Family::V6.inbound_source() == *ip;
        match ipv6 {
            // Nearly every host has these addresses, whether or not its kernel can redirect them.
            Err(error) if v6.is_empty() || addresses.iter().all(is_local) => {
                eprintln!("Warning: the rules for IPv6 may not be as asked: {error:#}");
            }
            outcome => outcome.context("only IPv4 is redirected; to settle for that, pass --ip-family-mode=ipv4")?,
        }
        Ok(writeln!(stdout(), "Traffic is now redirected. Run ursa-dp as user {}.", host.proxy_user)?)
    }
}

impl Uninstall {
    pub fn run(self) -> Result<()> {
        let Self::TransparentProxy(flags) = self;
        let config = load(&flags.matches)?;
        require_root()?;
        let (v4, v6) = (converge(Family::V4, &[], &config)?, converge(Family::V6, &[], &config)?);
        if !config.manner.dry_run {
            set_source(v6, false)?;
            writeln!(
                stdout(),
                "{}",
                if v4 || v6 { "Traffic is no longer redirected." } else { "Nothing was redirected." }
            )?;
        }
        Ok(())
    }
}

fn load(flags: &ArgMatches) -> Result<Config> {
    let older = flags.try_get_one::<PathBuf>(OLDER_FILE).ok().flatten();
    let older = older.filter(|_| flags.value_source(OLDER_FILE) == Some(ValueSource::CommandLine));
    let files = flags.get_many::<String>(FILES).into_iter().flatten().cloned();
    let files: Vec<String> = older.map(|path| path.display().to_string()).into_iter().chain(files).collect();
    Config::load(flags, crate::environment().collect(), &files)
}

fn require_root() -> Result<()> {
    ensure!(cfg!(target_os = "linux"), "transparent proxying needs Linux");
    ensure!(rustix::process::geteuid().is_root(), "only root can read and change the rules; use sudo");
    Ok(())
}

fn preview(family: Family, planned: &[Chain]) -> String {
    let scripts = Table::ALL.into_iter().filter_map(|table| script::script(table, "", planned));
    scripts.map(|script| format!("# {}-restore --noflush\n{script}", family.program())).collect()
}

/// Returns whether any rules of ours were or are there.
fn converge(family: Family, planned: &[Chain], config: &Config) -> Result<bool> {
    let backends = match Backend::find(family, &config.manner) {
        // A host that has no working ip6tables has no such rules either.
        Err(_) if family == Family::V6 && planned.is_empty() => return Ok(false),
        backends => backends?,
    };
    let plans = std::iter::once(planned).chain(std::iter::repeat(&[][..]));
    backends.iter().zip(plans).try_fold(false, |any, (backend, planned)| Ok(any | backend.converge(planned)?))
}

/// Where there were no rules of ours, the address is not ours either.
fn set_source(any_rules: bool, wanted: bool) -> Result<()> {
    if any_rules { host::set_ipv6_source(wanted) } else { Ok(()) }
}

/// The address from which to call `application`, if that is on this host, so that the rules leave the call alone.
pub(crate) fn inbound_source(application: IpAddr) -> Option<IpAddr> {
    let (source, is_own) = (Family::of(application).inbound_source(), |address| UdpSocket::bind((address, 0)).is_ok());
    (!application.is_loopback() && is_own(application) && is_own(source)).then_some(source)
}
