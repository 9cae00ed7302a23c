//! Versions that have drifted apart along the chain from Envoy through its launcher and zone to global.

use ursa_model::insight::ProxyVersion;

use crate::output::Table;

/// Adds a column, if any row has something to say.
pub fn add_column(table: &mut Table, notes: &[Vec<String>]) {
    if notes.iter().any(|row| !row.is_empty()) {
        table.column("VERSION SKEW", notes, |row| if row.is_empty() { "-".into() } else { row.join("; ") });
    }
}

/// `global` is empty where it is not known.
pub fn of_proxy(proxy: &ProxyVersion, zone: &str, global: &str) -> Vec<String> {
    let envoy = &proxy.envoy;
    let unsupported = !envoy.version.is_empty() && !envoy.kuma_dp_compatible;
    let envoy = unsupported.then(|| format!("Envoy {} unsupported", envoy.version));
    let launcher = between(("dp", &proxy.kuma_dp.version), ("zone", zone));
    envoy.into_iter().chain(launcher).chain(of_zone(zone, global)).collect()
}

pub fn of_zone(zone: &str, global: &str) -> Vec<String> {
    between(("zone", zone), ("global", global)).into_iter().collect()
}

/// Patch releases of one minor version do not count.
pub fn between((first, one): (&str, &str), (second, other): (&str, &str)) -> Option<String> {
    let minor = |version| str::split(version, '.').take(2);
    (!one.is_empty() && !other.is_empty() && minor(one).ne(minor(other)))
        .then(|| format!("{first} {one}, {second} {other}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_link_of_the_chain_is_judged_on_its_own() {
        for (envoy_supported, launcher, zone, global, expected) in [
            (true, "0.1.0", "0.1.7", "0.1.2", ""),
            (true, "", "0.1.0", "", ""),
            (true, "0.1.0", "0.10.0", "0.10.0", "dp 0.1.0, zone 0.10.0"),
            (true, "2.14.3", "2.14.3", "0.1.0", "zone 2.14.3, global 0.1.0"),
            (false, "0.1.0", "0.2.0", "", "Envoy 1.30.0 unsupported; dp 0.1.0, zone 0.2.0"),
        ] {
            let mut proxy = ProxyVersion::default();
            (proxy.envoy.version, proxy.envoy.kuma_dp_compatible) = ("1.30.0".into(), envoy_supported);
            proxy.kuma_dp.version = launcher.into();
            assert_eq!(of_proxy(&proxy, zone, global).join("; "), expected);
        }
    }
}
