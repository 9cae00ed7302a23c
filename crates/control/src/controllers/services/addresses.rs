//! Picks a free address in a range.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use ipnet::IpNet;
use sha2::{Digest, Sha256};

/// The default range for tags, 240.0.0.0/4, holds the other three. Its first /8 is its own.
const MOST_USED: u128 = 1 << 24;

/// The search starts at a hash of `name`. So a service that comes back, or a zone that lost its store, nearly always
/// gets the address that clients have cached, and an address that is freed is not the next one given out.
pub(super) fn pick(range: IpNet, name: &str, is_taken: impl Fn(IpAddr) -> bool) -> Option<IpAddr> {
    let host_bits = u32::from(range.max_prefix_len() - range.prefix_len());
    let size = 1_u128.checked_shl(host_bits).unwrap_or(MOST_USED).min(MOST_USED);
    // The first and last are left out, where there are others.
    let (first, count) = if size > 2 { (1, size - 2) } else { (0, size) };
    let start = Sha256::digest(name).iter().take(8).fold(0, |hash, byte| hash << 8 | u128::from(*byte));
    let at = |offset: u128| match range.network() {
        IpAddr::V4(base) => Some(Ipv4Addr::from_bits(base.to_bits() + u32::try_from(offset).ok()?).into()),
        IpAddr::V6(base) => Some(Ipv6Addr::from_bits(base.to_bits() + offset).into()),
    };
    (0..count).filter_map(|step| at(first + (start + step) % count)).find(|address| !is_taken(*address))
}
