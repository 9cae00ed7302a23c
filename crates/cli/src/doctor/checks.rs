//! What to make of the evidence.

use serde_json::Value;
use ursa_model::{
    DataplaneInsight, ZoneInsight,
    preview::{Finding, FindingCode},
    status::{State, Status},
};

use super::{
    Check,
    Verdict::{self, Failed, Ok as Fine, Warning},
    evidence::{Answer, Answers, Evidence},
};
use crate::{client::Listing, inspect::skew, output::text, target::Item};

const MOST_NAMED: usize = 5;
/// Certificates and tokens are issued to be valid from a few seconds back.
const CLOCKS_AGREE_WITHIN: i64 = 10;

/// Each setting, with the value that leaves something open or at risk, and what follows from that.
const RISKS: [(&str, &str, &str); 6] = [
    ("/apiServer/authn/anonymous", "write", "anyone may change the mesh"),
    ("/multizone/global/kds/auth", "none", "anyone may join as a zone, and get the CA keys"),
    ("/multizone/zone/kds/tlsSkipVerify", "true", "global's certificate is not checked"),
    ("/dpServer/authn/dpProxy/type", "none", "anyone may get any service's certificate"),
    ("/dpServer/authn/zoneProxy/type", "none", "anyone may act as an ingress or an egress"),
    ("/store/type", "memory", "a restart loses what was written here"),
];

type Judgement = (Verdict, String);

pub fn all(evidence: &Evidence) -> Vec<Check> {
    let check = |name, (result, message)| Check { name, result, message };
    let answers = match evidence {
        Ok(answers) => answers,
        Err(reason) => return vec![check("control plane", (Failed, format!("{reason}; see `ursactl config view`")))],
    };
    let version = answers.index["version"].as_str().unwrap_or_default();
    let is_global = answers.settings.as_ref().is_ok_and(|settings| settings["mode"] == "global");
    let mut checks = vec![
        check("control plane", control_plane(answers, version)),
        check("credentials", judge(&answers.caller, |it| (Fine, format!("known as {}", text(&it["name"]))))),
        check("clock", clock(answers.clock_ahead)),
        check("settings", judge(&answers.settings, settings)),
    ];
    checks.extend(is_global.then(|| check("zones", judge(&answers.zones, |all| zones(all, version)))));
    let own_zone = if is_global { "" } else { version };
    checks.extend([
        check("proxies", judge(&answers.proxies, |all| proxies(all, own_zone))),
        check("changes", judge(&answers.status, changes)),
        check("certificates", judge(&answers.findings, |all| certificates(all))),
        check("policies", judge(&answers.findings, |all| policies(all))),
    ]);
    checks
}

fn judge<T>(answer: &Answer<T>, judge: impl FnOnce(&T) -> Judgement) -> Judgement {
    answer.as_ref().map_or_else(|reason| (Failed, format!("cannot be read: {reason}")), judge)
}

/// The gravest of the troubles that name anything, with all their messages; or else `otherwise`.
fn gravest<const N: usize>(troubles: [(Verdict, &str, Vec<String>, &str); N], otherwise: String) -> Judgement {
    let found: Vec<_> = troubles.into_iter().filter(|(_, _, names, _)| !names.is_empty()).collect();
    let Some((verdict, ..)) = found.first() else { return (Fine, otherwise) };
    let sentences = found.iter().map(|(_, what, names, advice)| {
        let more = names.len().checked_sub(MOST_NAMED).filter(|more| *more > 0).map(|more| format!("{more} more"));
        let shown: Vec<String> = names.iter().take(MOST_NAMED).cloned().chain(more).collect();
        format!("{what}: {}; {advice}", shown.join(", "))
    });
    (*verdict, sentences.collect::<Vec<_>>().join(". "))
}

fn control_plane(answers: &Answers, version: &str) -> Judgement {
    let (own, found) = (env!("CARGO_PKG_VERSION"), format!("{} {version}", text(&answers.index["product"])));
    match skew::between(("ursactl", own), ("server", version)) {
        None => (Fine, found),
        Some(_) => (Warning, format!("{found}, and this ursactl is {own}; use one of the same minor version")),
    }
}

fn clock(ahead: Option<i64>) -> Judgement {
    match ahead.map(i64::abs) {
        None => (Warning, "the answer had no date".into()),
        Some(..CLOCKS_AGREE_WITHIN) => (Fine, "agrees with this machine's".into()),
        Some(seconds) => (Warning, format!("differs from this machine's by {seconds} s; check NTP on both")),
    }
}

fn settings(settings: &Value) -> Judgement {
    let risks = RISKS.iter().filter(|(path, risky, _)| settings.pointer(path).is_some_and(|it| text(it) == *risky));
    let risks = risks.map(|(path, value, effect)| format!("{} is {value}, so {effect}", path[1..].replace('/', ".")));
    gravest(
        [(Warning, "unfit for production", risks.collect(), "see the security guide")],
        "nothing is left open".into(),
    )
}

fn zones(listing: &Listing, global: &str) -> Judgement {
    let items = listing.parse::<Item>().unwrap_or_default();
    let zones: Vec<(_, ZoneInsight)> = items.iter().map(|it| (&it.name, it.part(Some("zoneInsight")))).collect();
    let named = |is_so: &dyn Fn(&ZoneInsight) -> bool| {
        zones.iter().filter(|(_, insight)| is_so(insight)).map(|(name, _)| name.to_string()).collect()
    };
    let is_skewed = |zone: &ZoneInsight| {
        zone.subscriptions.last().is_some_and(|it| !skew::of_zone(&it.version.kuma_cp.version, global).is_empty())
    };
    let troubles = [
        (Failed, "offline", named(&|it| !it.is_online()), "read the zone's log"),
        (Failed, "held back", named(&|it| !it.held_back.is_empty()), "see `ursactl accept-global --help`"),
        (Warning, "on another version", named(&is_skewed), "see `ursactl inspect zones`"),
    ];
    gravest(troubles, format!("{} online", zones.len()))
}

fn proxies(kinds: &[(&str, Listing)], zone_version: &str) -> Judgement {
    let (mut count, mut offline, mut stuck, mut skewed) = (0, Vec::new(), Vec::new(), Vec::new());
    for (field, listing) in kinds {
        // A zone holds copies of the other zones' ingresses, which never connect to it.
        let is_relayed = |item: &Item| !zone_version.is_empty() && item.labels.has("kuma.io/origin", "global");
        for item in listing.parse::<Item>().unwrap_or_default().into_iter().filter(|item| !is_relayed(item)) {
            count += 1;
            let name = item.labels.get(ursa_model::label::DISPLAY_NAME).unwrap_or(&item.name).to_string();
            let insight: DataplaneInsight = item.part(Some(field));
            match insight.subscriptions.iter().rfind(|it| it.is_open()) {
                None => offline.push(name),
                Some(open) if !open.rejections.is_empty() => stuck.push(name),
                Some(open) if !skew::of_proxy(&open.version, zone_version, "").is_empty() => skewed.push(name),
                Some(_) => {}
            }
        }
    }
    let troubles = [
        (Failed, "stuck on old configuration", stuck, "`ursactl status` says why"),
        (Warning, "offline", offline, "read their logs, or delete those that are gone"),
        (Warning, "on other versions", skewed, "see `ursactl inspect dataplanes`"),
    ];
    gravest(troubles, format!("{count} online"))
}

fn changes(status: &Status) -> Judgement {
    let mut rejected: Vec<_> =
        status.zones.iter().flat_map(|it| &it.rejections).map(|it| it.resource.to_string()).collect();
    rejected.sort();
    rejected.dedup();
    let zones = |state| status.zones.iter().filter(|it| it.state == state).map(|it| it.zone.to_string()).collect();
    let troubles = [
        (Failed, "rejected", rejected, "mend it, or undo it with `ursactl rollback`"),
        (Failed, "refused in", zones(State::Rejected), "`ursactl status` says why"),
        (Warning, "not yet live in", zones(State::Pending), "`ursactl status` names what is behind"),
    ];
    gravest(troubles, "all are live, wherever that can be known".into())
}

fn subjects(findings: &[Finding], of_certificates: bool) -> Vec<String> {
    let own = findings.iter().filter(|finding| (finding.code == FindingCode::CertificateExpiry) == of_certificates);
    own.map(|finding| finding.resource.to_string()).collect()
}

fn certificates(findings: &[Finding]) -> Judgement {
    let troubles = [(Warning, "near expiry", subjects(findings, true), "`ursactl analyze -A` gives the dates")];
    gravest(troubles, "none is near expiry".into())
}

fn policies(findings: &[Finding]) -> Judgement {
    let troubles = [(Warning, "legal but amiss", subjects(findings, false), "`ursactl analyze -A` says how")];
    gravest(troubles, "nothing is amiss".into())
}

#[cfg(test)]
mod tests {
    use serde_json::{json, value::to_raw_value};

    use super::*;

    #[test]
    fn the_gravest_trouble_gives_the_verdict_and_long_lists_are_cut() {
        let zone = |name: String, insight| to_raw_value(&json!({"name": name, "zoneInsight": insight})).unwrap();
        let open = json!({"subscriptions": [{"connectTime": "2026-01-01T00:00:00Z", "version": {"kumaCp": {"version": "2.14.3"}}}]});
        let mut listing = Listing { items: vec![zone("old".into(), open)], ..Listing::default() };
        assert_eq!(zones(&listing, "2.14.0"), (Fine, "1 online".into()));
        assert_eq!(zones(&listing, "0.1.0").0, Warning);
        listing.items.extend((0..7).map(|number| zone(format!("z{number}"), json!({}))));
        let (verdict, message) = zones(&listing, "0.1.0");
        assert!(verdict == Failed && message.contains("z4, 2 more;") && message.contains("version: old"), "{message}");
    }

    #[test]
    fn a_setting_is_a_risk_only_with_its_risky_value() {
        assert_eq!(settings(&json!({"store": {"type": "postgres"}})).0, Fine);
        let (verdict, message) = settings(&json!({"multizone": {"zone": {"kds": {"tlsSkipVerify": true}}}}));
        assert!(verdict == Warning && message.contains("multizone.zone.kds.tlsSkipVerify is true"), "{message}");
    }
}
