//! What a change would do to proxies and to calls.

use expect_test::expect;
use ursa_model::{Dataplane, Key, Timestamp, ZoneEgress, preview::Party};
use ursa_translate::{
    Node,
    access::changed_calls,
    diff::{ZoneDiff, compare},
};

use crate::fixture::{Zone, document, read};

const ALLOW_ALL: &str = "from: [{targetRef: {kind: Mesh}, default: {action: Allow}}]";
const NO_WEB: &str = "from: [{targetRef: {kind: MeshSubset, tags: {kuma.io/service: web}}, default: {action: Deny}}]";

fn diff(zone: Zone, yaml: &str) -> ZoneDiff {
    let (Zone { world, stored, .. }, new) = (zone, read(yaml));
    let keys: std::collections::BTreeSet<&Key> = stored.keys().chain(new.iter().map(|it| &it.key)).collect();
    let proxies = keys.into_iter().filter(|key| key.kind.is::<Dataplane>() || key.kind.is::<ZoneEgress>());
    compare(world, proxies.map(|key| (key.clone(), Node::default())).collect(), |world| {
        new.iter().for_each(|resource| world.apply(stored.get(&resource.key), Some(&resource.clone().into())));
    })
}

fn names(parties: &[Party]) -> String {
    parties.iter().map(|party| format!("{}@{}", party.name, party.zone)).collect::<Vec<_>>().join(" ")
}

fn groups(diff: &ZoneDiff) -> String {
    let mut text = String::new();
    for group in &diff.groups {
        text += &format!("{} {}\n", group.result, names(&group.proxies));
        for change in &group.changes {
            text += &format!("  {} {} {}\n", change.result, change.kind, change.names.join(" "));
            for it in change.differences.iter().filter(|it| !it.path.is_empty()) {
                let [before, after] = [&it.before, &it.after].map(|side| side.clone().unwrap_or_default());
                text += &format!("    {} {before} {after}\n", it.path.rsplit('.').next().unwrap());
            }
        }
    }
    text
}

fn calls(diffs: impl IntoIterator<Item = ZoneDiff>) -> String {
    let changes = changed_calls(&diffs.into_iter().map(|diff| diff.traffic).collect::<Vec<_>>());
    changes.iter().map(|it| format!("{} -> {}: {}\n", names(&it.from), names(&it.to), it.reason)).collect()
}

fn caller(name: &str, service: &str, port: u32, calls: &str) -> String {
    format!(
        "{{type: Dataplane, mesh: demo, name: {name}, networking: {{address: 127.0.1.{port},
          inbound: [{{port: 80, tags: {{kuma.io/service: {service}}}}}],
          outbound: [{{port: {port}, tags: {{kuma.io/service: {calls}}}}}]}}}}"
    )
}

#[test]
fn proxies_are_grouped_by_how_their_resources_change_whatever_those_are_called() {
    let zone = Zone::demo().with(&caller("job", "job", 7, "api")).with(&caller("cron", "cron", 8, "db"));
    let spec = "to: [{targetRef: {kind: Mesh}, default: {connectionTimeout: 2s, http: {requestTimeout: 7s}}}]";
    let diff = diff(zone, &document("MeshTimeout", "limit", spec));
    expect![[r#"
        changed job@east web@east
          changed Cluster api db
            connectTimeout "5s" "2s"
          changed Listener outbound:127.0.0.1:1001 outbound:127.0.0.1:7
            timeout "15s" "7s"
        changed cron@east
          changed Cluster db
            connectTimeout "5s" "2s"
    "#]]
    .assert_eq(&groups(&diff));
    assert_eq!(calls([diff]), "");
}

#[test]
fn a_policy_that_changes_nothing_affects_no_proxy() {
    let spec = "to: [{targetRef: {kind: Mesh}, default: {connectionTimeout: 2s}}]";
    let zone = Zone::demo().policy("MeshTimeout", "a", spec);
    assert_eq!(groups(&diff(zone, &document("MeshTimeout", "b", &spec.replace("2s", "3s")))), "");
}

#[test]
fn a_new_instance_changes_its_callers_endpoints() {
    let diff = diff(Zone::demo().policy("MeshTrafficPermission", "all", ALLOW_ALL), &caller("db-2", "db", 9, "api"));
    let text = groups(&diff);
    assert!(
        text.contains("created db-2@east\n") && text.contains("changed web@east\n  changed Endpoints db\n"),
        "{text}"
    );
    assert_eq!(calls([diff]), "");
}

#[test]
fn only_calls_that_can_be_made_are_listed_as_denied_or_allowed() {
    let zone = || Zone::demo().with(&caller("job", "job", 7, "api"));
    expect![[r#"
        job@east web@east -> api@east: allowed by MeshTrafficPermission all, from[0]
        web@east -> db@east: allowed by MeshTrafficPermission all, from[0]
    "#]]
    .assert_eq(&calls([diff(zone(), &document("MeshTrafficPermission", "all", ALLOW_ALL))]));
    let open = zone().policy("MeshTrafficPermission", "all", ALLOW_ALL);
    expect![[r#"
        web@east -> api@east db@east: denied by MeshTrafficPermission a-ban, from[0]
    "#]]
    .assert_eq(&calls([diff(open, &document("MeshTrafficPermission", "a-ban", NO_WEB))]));
}

#[test]
fn a_call_is_also_denied_by_a_new_tag_a_new_route_or_mtls_itself() {
    let guarded = || {
        let zone = Zone::demo().with(&caller("job", "job", 7, "api")).policy("MeshTrafficPermission", "all", ALLOW_ALL);
        zone.policy("MeshTrafficPermission", "a-ban", NO_WEB)
    };
    let denied = "@east: denied by MeshTrafficPermission a-ban, from[0]\n";
    assert_eq!(calls([diff(guarded(), &caller("job", "web", 7, "api"))]), format!("web@east -> api{denied}"));

    let route = "to: [{targetRef: {kind: MeshService, name: db}, rules: [{default: {backendRefs: [{kind: MeshService, name: job}]}}]}]";
    assert_eq!(calls([diff(guarded(), &document("MeshTCPRoute", "r", route))]), format!("web@east -> job{denied}"));

    let mtls = "{type: Mesh, name: demo, mtls: {enabledBackend: ca, backends: [{name: ca, type: builtin}]}}";
    let found = calls([diff(Zone::demo().with("{type: Mesh, name: demo}"), mtls)]);
    assert_eq!(found, "web@east -> api@east db@east: denied, as no permission matches the caller\n");
}

#[test]
fn what_cannot_be_translated_is_a_setback_and_no_deletion() {
    let patch = "default: {appendModifications: [{cluster: {operation: Patch, match: {name: api},
        jsonPatches: [{op: remove, path: /nothing/here}]}}]}";
    let idle = diff(Zone::demo(), &document("MeshProxyPatch", "idle", patch));
    assert_eq!((groups(&idle).as_str(), idle.setbacks.len()), ("", 0), "there is nothing to remove");
    let patch = patch.replace("op: remove", "op: replace, value: 1");
    let diff = diff(Zone::demo(), &document("MeshProxyPatch", "broken", &patch));
    assert_eq!(groups(&diff), "");
    assert_eq!(diff.setbacks.iter().map(|it| it.resource.to_string()).collect::<Vec<_>>(), ["MeshProxyPatch broken"]);
}

#[test]
fn no_key_is_in_a_diff_though_its_change_is() {
    let service = || {
        let made = ursa_identity::self_signed_server(&["localhost"], Timestamp::now()).unwrap();
        let verification = serde_json::json!({"mode": "SkipCA",
            "clientCert": {"inlineString": made.cert_pem}, "clientKey": {"inlineString": made.key_pem}});
        let spec = "match: {port: 443}\nendpoints: [{address: 127.0.0.9, port: 443}]";
        document("MeshExternalService", "pay", &format!("{spec}\ntls: {{enabled: true, verification: {verification}}}"))
    };
    let zone = || Zone::demo().with("{type: ZoneEgress, name: out, networking: {address: 127.0.0.5, port: 1}}");
    for zone in [zone(), zone().with(&service())] {
        let json = serde_json::to_string(&diff(zone, &service()).groups).unwrap();
        // The second is how PEM starts in base64.
        assert!(json.contains("privateKey") && !json.contains("LS0tLS1CRUdJTi") && !json.contains("BEGIN"), "{json}");
    }
}
