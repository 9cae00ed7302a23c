//! Which of Envoy's metrics are kept.

use regex::Regex;
use serde::Deserialize;

use super::text::{Families, Sample};

/// The Basic profile keeps the metrics whose names hold any of these. Dashboards made for Kuma rely on the set.
const BASIC: &str = "_rq rq_time bytes timeout error fail reset eject overflow cancelled reject denied rbac \
    cx_active cx_connect cx_count cx_destroy cx_length_ms cx_total circuit_breakers health_check lb_healthy_panic \
    max_duration_reached no_cluster no_route no_filter_chain ssl_handshake ssl_context_update_by_sds \
    days_until_first_cert_expiring envoy_cluster_membership_degraded envoy_cluster_membership_healthy \
    envoy_cluster_membership_total envoy_server envoy_control_plane envoy_dns_filter envoy_dns_cares";

/// It also leaves out the samples about the proxy's own plumbing: those with one of these labels that starts so.
const SUBJECTS: [&str; 3] = ["envoy_cluster_name", "envoy_http_conn_manager_prefix", "envoy_listener_address"];
const PLUMBING: [&str; 6] = ["_", "system_", "meshtrace_", "kuma_envoy_admin", "ads_cluster", "access_log_sink"];

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Selection {
    pub include_unused: bool,
    profiles: Profiles,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Profiles {
    append_profiles: Vec<Profile>,
    exclude: Vec<Selector>,
    include: Vec<Selector>,
}

/// From the narrowest to the widest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(tag = "name")]
enum Profile {
    None,
    Basic,
    All,
}

#[derive(Deserialize)]
#[serde(tag = "type", content = "match")]
enum Selector {
    Exact(String),
    Prefix(String),
    Contains(String),
    Regex(String),
}

impl Selection {
    pub fn apply(&self, families: &mut Families) {
        let profile = self.profiles.append_profiles.iter().copied().max().unwrap_or(Profile::Basic);
        let [exclude, include] = [&self.profiles.exclude, &self.profiles.include]
            .map(|selectors| selectors.iter().filter_map(Selector::pattern).collect::<Vec<_>>());
        families.retain(|name, family| {
            let in_profile = match profile {
                Profile::None => false,
                Profile::Basic => {
                    family.samples.retain(|sample| !is_plumbing(sample));
                    BASIC.split_whitespace().any(|part| name.contains(part))
                }
                Profile::All => true,
            };
            let picked_by = |patterns: &[Regex]| patterns.iter().any(|pattern| pattern.is_match(name));
            !family.samples.is_empty() && (picked_by(&include) || (in_profile && !picked_by(&exclude)))
        });
    }
}

impl Selector {
    fn pattern(&self) -> Option<Regex> {
        let pattern = match self {
            Self::Exact(name) => format!("^{}$", regex::escape(name)),
            Self::Prefix(start) => format!("^{}", regex::escape(start)),
            Self::Contains(part) => regex::escape(part),
            Self::Regex(pattern) => pattern.clone(),
        };
        Regex::new(&pattern).ok()
    }
}

fn is_plumbing(sample: &Sample) -> bool {
    let mut subjects = SUBJECTS.iter().filter_map(|label| sample.labels.get(*label));
    subjects.any(|subject| PLUMBING.iter().any(|start| subject.starts_with(start)))
}

#[cfg(test)]
mod tests {
    use super::{super::text, *};

    #[test]
    fn profiles_come_first_then_exclusions_then_inclusions() {
        let page =
            "envoy_server_uptime 1\nenvoy_other 1\nenvoy_cluster_upstream_rq{envoy_cluster_name=\"ads_cluster\"} 1";
        for (profiles, kept) in [
            ("{}", "envoy_server_uptime"),
            (
                "{appendProfiles: [{name: All}, {name: None}]}",
                "envoy_cluster_upstream_rq envoy_other envoy_server_uptime",
            ),
            ("{appendProfiles: [{name: None}], include: [{type: Regex, match: 'o.her'}]}", "envoy_other"),
            ("{exclude: [{type: Prefix, match: envoy}], include: [{type: Contains, match: oth}]}", "envoy_other"),
            ("{exclude: [{type: Exact, match: envoy_server}]}", "envoy_server_uptime"),
        ] {
            let (profiles, mut families) = (serde_saphyr::from_str(profiles).unwrap(), text::parse(page));
            Selection { profiles, include_unused: false }.apply(&mut families);
            assert_eq!(families.into_keys().collect::<Vec<_>>().join(" "), kept);
        }
    }
}
