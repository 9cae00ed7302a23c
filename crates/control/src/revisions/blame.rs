//! Finds the resource to mend. Envoy names only what it refuses, so that follows from what had changed.

use std::sync::Arc;

use ursa_envoy::ResourceType;
use ursa_model::{
    Dataplane, Key, Resource, Typed,
    status::{Rejection, Stage, Subject},
};
use ursa_store::Snapshot;
use ursa_translate::Installation;

use crate::driver::{Cause, Trail};

const MOST_PER_PROXY: usize = 8;
const LONGEST_MESSAGE: usize = 1000;
const PATCH: &str = "MeshProxyPatch";

/// Whether a change to `key` can be what makes Envoy refuse. A proxy that comes or goes only brings a fault to light.
pub(crate) fn is_suspect(key: &Key) -> bool {
    const KINDS: [&str; 5] = ["Mesh", "MeshExternalService", "MeshIdentity", "MeshOpenTelemetryBackend", "MeshTrust"];
    key.kind.policy.is_some() || KINDS.contains(&key.kind.name)
}

/// All that keeps one proxy on old configuration.
pub(crate) fn rejections(trail: &Trail, now: &Snapshot, installation: &Installation) -> Vec<Rejection> {
    let (Some(proxy), troubles, mut all) = (now.get(&trail.proxy), trail.troubles(), Vec::new()) else {
        return Vec::new();
    };
    let (zone, case) = (&installation.zone, Case { proxy, now, installation });
    let mut blame = |by, culprit: &Resource, message: String| {
        let (resource, proxies) = (Subject::of(culprit, zone), vec![Subject::of(proxy, zone).full_name()]);
        Rejection { by, resource, message, zone: zone.clone(), proxies }.join(&mut all, MOST_PER_PROXY);
    };
    for fault in &troubles.faults {
        blame(Stage::Translation, now.get(&fault.culprit).unwrap_or(proxy), presentable(&fault.message));
    }
    for refusal in &troubles.refusals {
        let message = match refusal.of {
            ResourceType::Secret => "it refused a certificate or a key; its own log says why".to_owned(),
            _ => presentable(&refusal.message),
        };
        let culprits = refusal.causes.iter().map(|cause| case.culprits(cause)).find(|found| !found.is_empty());
        for culprit in culprits.unwrap_or_else(|| case.usual_culprits()) {
            blame(Stage::Envoy, culprit, message.clone());
        }
    }
    all
}

struct Case<'a> {
    proxy: &'a Arc<Resource>,
    now: &'a Snapshot,
    installation: &'a Installation,
}

impl<'a> Case<'a> {
    /// Those of a change's resources that still reach the proxy. Only a patch gets past validation, so it comes first.
    fn culprits(&self, cause: &Cause) -> Vec<&'a Arc<Resource>> {
        if cause.suspects.is_empty() {
            return self.usual_culprits();
        }
        let mut found: Vec<_> = cause.suspects.iter().filter_map(|key| self.now.get(key)).collect();
        found.retain(|suspect| self.is_reached_by(suspect));
        if found.iter().any(|suspect| suspect.key.kind.name == PATCH) {
            found.retain(|suspect| suspect.key.kind.name == PATCH);
        }
        found
    }

    /// When no edit is known to have led to it: the proxy's patches, or else the proxy.
    fn usual_culprits(&self) -> Vec<&'a Arc<Resource>> {
        let kinds = self.installation.policies.iter().map(|policy| policy.kind).filter(|kind| kind.name == PATCH);
        let patches = kinds.flat_map(|kind| self.now.list_in(kind, &self.proxy.key.mesh));
        let patches: Vec<_> = patches.filter(|patch| self.is_reached_by(patch)).collect();
        if patches.is_empty() { vec![self.proxy] } else { patches }
    }

    fn is_reached_by(&self, suspect: &Resource) -> bool {
        let Some(dataplane) = Typed::<Dataplane>::new(self.proxy) else { return suspect.key.kind.name != PATCH };
        let Key { kind, mesh, name } = &suspect.key;
        let reading = self.installation.policy(*kind).and_then(|policy| policy.read(suspect));
        *(if mesh.is_empty() { name } else { mesh }) == self.proxy.key.mesh
            && reading.is_none_or(|it| !it.selector.is_shadow() && it.selector.selects(&dataplane))
    }
}

/// Envoy may quote the whole resource that it refuses, keys included, and give its reason at either end.
fn presentable(message: &str) -> String {
    let (mut shown, mut rest) = (String::new(), message.trim());
    while let Some(start) = ["inline_bytes", "inline_string", "-----BEGIN"].iter().filter_map(|it| rest.find(it)).min()
    {
        shown.extend([&rest[..start], "[redacted]"]);
        rest = past_secret(&rest[start..]);
    }
    let shown = (shown + rest).split_whitespace().collect::<Vec<_>>().join(" ");
    if shown.len() <= LONGEST_MESSAGE {
        return shown;
    }
    let [head, tail] = [LONGEST_MESSAGE / 2, shown.len() - LONGEST_MESSAGE / 2].map(|at| shown.floor_char_boundary(at));
    format!("{} [...] {}", &shown[..head], &shown[tail..])
}

/// What follows the PEM block or the quoted field with which `text` starts.
fn past_secret(text: &str) -> &str {
    if text.starts_with('-') {
        return text.split_once("-----END").and_then(|(_, end)| end.split_once("-----")).map_or("", |(_, rest)| rest);
    }
    let value = text.split_once(':').and_then(|(_, value)| value.split_once('"')).map_or("", |(_, value)| value);
    let mut is_escaped = false;
    let end = value.find(|each| {
        !std::mem::replace(&mut is_escaped, false) && {
            is_escaped = each == '\\';
            each == '"'
        }
    });
    end.map_or("", |end| &value[end + 1..])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_message_loses_its_keys_and_keeps_both_ends() {
        let quoted = "cluster {\n private_key { inline_bytes: \"se\\\"cret\" }\n} -----BEGIN KEY-----\nsecret\n-----END KEY-----: bad";
        assert_eq!(presentable(quoted), "cluster { private_key { [redacted] } } [redacted]: bad");
        assert_eq!(presentable("cut short: inline_string: \"secr"), "cut short: [redacted]");
        let long = presentable(&format!("what {} why", "é".repeat(5000)));
        assert!(long.starts_with("what") && long.ends_with("why") && long.len() < 1020);
    }
}
