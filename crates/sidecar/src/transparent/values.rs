//! The values that go into rules. Each is parsed, so none can add words or lines to one.

use std::{fmt, net::IpAddr, num::NonZeroU16, path::PathBuf, str::FromStr};

use ipnet::IpNet;

/// One number, or all those from one to another.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Span<T> {
    pub first: T,
    pub last: T,
}

impl<T: FromStr + PartialOrd> Span<T> {
    fn parse(text: &str) -> Option<Self> {
        let (first, last) = text.split_once('-').unwrap_or((text, text));
        Some(Self { first: first.trim().parse().ok()?, last: last.trim().parse().ok()? })
            .filter(|it| it.first <= it.last)
    }
}

pub type Ports = Span<NonZeroU16>;

impl FromStr for Ports {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        Self::parse(text).ok_or("expected a port from 1 to 65535, or a range such as 9000-9010")
    }
}

impl fmt::Display for Ports {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.first == self.last { write!(f, "{}", self.first) } else { write!(f, "{}:{}", self.first, self.last) }
    }
}

/// An address or a network.
#[derive(Clone, Copy, Debug)]
pub struct Peers(pub IpNet);

impl FromStr for Peers {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let network = text.parse().or_else(|_| text.parse::<IpAddr>().map(IpNet::from));
        network.map(|it| Self(it.trunc())).map_err(|_| "expected an IP address, or a network such as 10.0.0.0/8")
    }
}

/// Traffic of some users that is left alone.
#[derive(Clone, Debug)]
pub struct Exemption {
    pub tcp: bool,
    pub udp: bool,
    pub ports: Vec<Ports>,
    pub users: Span<u32>,
}

impl FromStr for Exemption {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let mut parts = text.rsplitn(3, ':').map(str::trim);
        let users = parts.next().and_then(Span::parse);
        let users = users.ok_or("it must end in a user's number, or a range such as 1000-1010")?;
        let mut list =
            |all| parts.next().filter(|part| !matches!(*part, "" | "*")).unwrap_or(all).split(',').map(str::trim);
        let ports = list("1-65535").map(str::parse).collect::<Result<_, _>>()?;
        let mut exemption = Self { tcp: false, udp: false, ports, users };
        for protocol in list("tcp,udp") {
            match protocol.to_ascii_lowercase().as_str() {
                "tcp" => exemption.tcp = true,
                "udp" => exemption.udp = true,
                _ => return Err("expected [[PROTOCOL:]PORTS:]UIDS, where the protocol is tcp or udp"),
            }
        }
        Ok(exemption)
    }
}

/// A network behind this host, such as its containers'.
#[derive(Clone, Debug)]
pub struct Network {
    /// With `+` at its end, every interface whose name starts so.
    pub interface: String,
    pub range: IpNet,
}

impl FromStr for Network {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        const LONGEST_NAME: usize = 15;
        let (interface, range) = text.split_once(':').ok_or("expected INTERFACE:NETWORK, such as br+:172.18.0.0/16")?;
        let stem = interface.strip_suffix('+').unwrap_or(interface);
        let plain = stem.starts_with(|c: char| c.is_ascii_alphanumeric())
            && stem.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));
        if !plain || interface.len() > LONGEST_NAME {
            return Err("an interface's name is up to 15 letters, digits, dots, hyphens and underscores");
        }
        Ok(Self { interface: interface.into(), range: range.parse::<Peers>()?.0 })
    }
}

/// One of iptables' programs, and where it is.
#[derive(Clone, Debug)]
pub struct Executable {
    pub name: String,
    pub path: PathBuf,
}

impl FromStr for Executable {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let is_known = |name: &str| {
            let rest = name.strip_prefix("iptables").or(name.strip_prefix("ip6tables"));
            matches!(rest, Some("" | "-save" | "-restore"))
        };
        let (name, path) = (text.split_once(':').filter(|(name, _)| is_known(name)))
            .ok_or("expected NAME:PATH, where the name is iptables-save, iptables-restore or the like for ip6tables")?;
        Ok(Self { name: name.into(), path: path.trim().into() })
    }
}
