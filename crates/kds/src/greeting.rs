//! What a peer says about itself, in headers and in its node metadata.

use prost_types::{ListValue, Struct, Value, value::Kind};
use tonic::metadata::MetadataMap;
use ursa_model::{Str, zone::ControlPlaneVersion};

use crate::wire::Node;

pub(crate) const ZONE_HEADER: &str = "client-id";
pub(crate) const TOKEN_HEADER: &str = "authorization";
pub(crate) const FEATURES_HEADER: &str = "features";
/// From a zone: the last of global's commits that it applied.
pub(crate) const LAST_COMMIT_HEADER: &str = "ursa-last-commit";
/// From a zone: how new its copies from other zones are. See [`crate::relay_stamp`].
pub(crate) const RELAY_STAMPS_HEADER: &str = "ursa-relay-stamps";
/// From global: that commit is not in its past, or it lacks what it has relayed.
pub(crate) const COMMIT_UNKNOWN_HEADER: &str = "ursa-commit-unknown";
/// From global: other zones have an ingress of this one.
pub(crate) const INGRESS_KNOWN_HEADER: &str = "ursa-ingress-known";

pub(crate) const HASH_SUFFIX: &str = "hash-suffix";
pub(crate) const BATCHES: &str = "ursa-batches";
pub(crate) const QUESTIONS: &str = "ursa-questions";
pub(crate) const HEADER_FEATURES: [&str; 4] = ["zone-ping-health", HASH_SUFFIX, BATCHES, QUESTIONS];
const REVISIONS: &str = "ursa-revisions";
const NODE_FEATURES: [&str; 7] = [
    "zone-token",
    HASH_SUFFIX,
    "hg-mz-selector",
    "producer-policy-flow",
    "optional-top-level-target-ref",
    BATCHES,
    REVISIONS,
];

pub(crate) const VERSION: &str = env!("CARGO_PKG_VERSION");

pub(crate) fn has_feature(headers: &MetadataMap, feature: &str) -> bool {
    let lists = headers.get_all(FEATURES_HEADER).iter().filter_map(|value| value.to_str().ok());
    lists.flat_map(|list| list.split(',')).any(|each| each.trim() == feature)
}

/// The node metadata of a receiver's requests.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Greeting {
    pub instance_id: Str,
    /// Its settings, as JSON.
    pub config: String,
    pub version: ControlPlaneVersion,
    /// If it takes batches, how many kinds it will subscribe to. The first batch waits for them all.
    pub batched_kinds: Option<usize>,
    /// It takes watermarks, and answers for each revision.
    pub tracks_revisions: bool,
}

impl Greeting {
    /// The most that the peer takes in one message, as far as it says.
    pub fn message_limit(&self) -> usize {
        if self.batched_kinds.is_some() {
            return crate::MAX_MESSAGE_BYTES;
        }
        let config: serde_json::Value = serde_json::from_str(&self.config).unwrap_or_default();
        let stated = config["multizone"]["zone"]["kds"]["maxMsgSize"].as_u64().filter(|limit| *limit > 0);
        stated.and_then(|limit| limit.try_into().ok()).unwrap_or(usize::MAX)
    }

    pub fn node(zone: &str, instance_id: &str, config: &str, kinds: usize) -> Node {
        let features = ListValue { values: NODE_FEATURES.map(Value::from).into() };
        let build = object([("version", VERSION.into())]);
        let version = object([("kumaCp", Kind::StructValue(build).into())]);
        let metadata = object([
            ("version", Kind::StructValue(version).into()),
            ("config", config.into()),
            ("control-plane-id", instance_id.into()),
            ("features", Kind::ListValue(features).into()),
            ("ursa-kinds", (kinds as f64).into()),
        ]);
        Node { id: zone.to_owned(), metadata: Some(metadata) }
    }

    pub fn read(metadata: &Struct) -> Self {
        let find = |path: &[&str]| {
            let (last, parents) = path.split_last()?;
            let parent = parents.iter().try_fold(metadata, |parent, name| match &parent.fields.get(*name)?.kind {
                Some(Kind::StructValue(child)) => Some(child),
                _ => None,
            });
            parent?.fields.get(*last)?.kind.as_ref()
        };
        let text = |path: &[&str]| match find(path) {
            Some(Kind::StringValue(text)) => text.as_str(),
            _ => "",
        };
        let build = |name| Str::new(text(&["version", "kumaCp", name]));
        let batched_kinds = match (find(&["features"]), find(&["ursa-kinds"])) {
            (Some(Kind::ListValue(features)), Some(Kind::NumberValue(kinds))) => {
                features.values.contains(&BATCHES.into()).then_some(*kinds as usize)
            }
            _ => None,
        };
        let tracks_revisions = batched_kinds.is_some()
            && matches!(find(&["features"]), Some(Kind::ListValue(it)) if it.values.contains(&REVISIONS.into()));
        let version = ControlPlaneVersion {
            version: build("version"),
            git_tag: build("gitTag"),
            git_commit: build("gitCommit"),
            build_date: build("buildDate"),
            kuma_cp_global_compatible: true,
        };
        Self {
            instance_id: text(&["control-plane-id"]).into(),
            config: text(&["config"]).into(),
            version,
            batched_kinds,
            tracks_revisions,
        }
    }
}

fn object<const N: usize>(fields: [(&str, Value); N]) -> Struct {
    Struct { fields: fields.into_iter().map(|(name, value)| (name.to_owned(), value)).collect() }
}
