//! What the API needs from the rest of the control plane.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use async_trait::async_trait;
use serde::Deserialize;
use ursa_model::{
    Dataplane, FieldError, HostnameGenerator, Key, Kind, Kri, Resource, Str, Typed,
    preview::{Analysis, CallRequest, Explanation, MapRequest, Preview, ServiceMap},
    rollout::{Order, Staging},
    rotation::{RotationProgress, RotationRequest},
    service::Selector,
    status::{Rejection, Status},
};
use ursa_store::{Change, Expect, Outcome, Snapshot};

use crate::{Problem, User};

#[async_trait]
pub trait Admission: Send + Sync {
    /// Why this control plane takes no writes of `kind`, if it does not.
    fn read_only_reason(&self, kind: Kind) -> Option<String>;

    /// Makes all the changes or none.
    async fn apply(&self, request: Request) -> Result<Applied, Refusal>;

    /// Returns the revision.
    async fn delete(&self, key: &Key, expect: Option<Expect>, author: Str) -> Result<u64, Refusal>;

    async fn steer(&self, rollout: u64, order: Order, author: Str) -> Result<(), Refusal>;
}

#[derive(Default)]
pub struct Request {
    /// Each with what its key must hold beforehand, if that matters.
    pub writes: Vec<(Resource, Option<Expect>)>,
    /// Their positions follow those of `writes`.
    pub deletions: Vec<(Key, Option<Expect>)>,
    pub author: Str,
    pub dry_run: bool,
    /// It is a rollback.
    pub restores: bool,
    pub staging: Option<Staging>,
}

#[derive(Default)]
pub struct Applied {
    pub revision: u64,
    /// The outcome and warnings of each write, and then of each deletion.
    pub results: Vec<(Outcome, Vec<FieldError>)>,
    /// After a dry run, all that the commit would change.
    pub changes: Vec<Change>,
    /// The rollout that it started.
    pub rollout: Option<u64>,
}

pub enum Refusal {
    /// Each fault, with the position of its resource.
    Invalid(Vec<(usize, FieldError)>),
    /// It does not hold what was expected.
    Stale(Key),
    Other(Problem),
}

pub trait Tokens: Send + Sync {
    fn issue(&self, subject: TokenSubject, valid_for: Duration) -> Result<Issued, Problem>;

    /// The user that a token stands for, or why it is no good.
    fn authenticate(&self, token: &str) -> Result<User, String>;
}

pub struct Issued {
    pub token: String,
    /// What revokes it.
    pub id: String,
}

/// The meshes' CAs.
#[async_trait]
pub trait Authorities: Send + Sync {
    /// Only starts it. `of` is a Mesh or a MeshIdentity.
    async fn rotate(&self, of: &Key, request: RotationRequest, author: Str) -> Result<(), Problem>;

    fn is_rotating(&self, snapshot: &Snapshot, of: &Key) -> bool;

    async fn progress(&self, of: &Key) -> RotationProgress;
}

/// Whom a token is for. Fields that are empty do not bind it.
#[derive(Debug, PartialEq, Deserialize, serde::Serialize)]
#[serde(rename_all = "lowercase", deny_unknown_fields)]
pub enum TokenSubject {
    Dataplane {
        #[serde(default)]
        mesh: String,
        #[serde(default)]
        name: String,
        #[serde(default)]
        tags: BTreeMap<String, Vec<String>>,
        #[serde(default)]
        r#type: String,
        #[serde(default)]
        workload: String,
    },
    Zone {
        #[serde(default)]
        zone: String,
        #[serde(default)]
        scope: Vec<String>,
    },
    User {
        #[serde(default)]
        name: String,
        #[serde(default)]
        groups: Vec<String>,
    },
}

/// Questions about proxies.
#[async_trait]
pub trait Proxies: Send + Sync {
    /// Asks the proxy's Envoy.
    async fn envoy_admin(&self, proxy: &Resource, query: AdminQuery) -> Result<Vec<u8>, Problem>;

    /// What the proxy is served. Shadow policies count if `shadow`.
    async fn config(&self, proxy: &Key, shadow: bool) -> Result<Config, Problem>;
}

pub struct Config {
    /// Envoy's resources, by type URL and name.
    pub xds: serde_json::Value,
    /// Why any are missing, each with the resource to mend.
    pub faults: Vec<(Key, String)>,
}

/// Questions that take a translation of their own. `snapshot` is this control plane's.
#[async_trait]
pub trait Previews: Send + Sync {
    /// What `changes` would do to proxies and calls. It lists no resources.
    async fn effect(&self, snapshot: &Snapshot, changes: &[Change]) -> Result<Preview, Problem>;

    async fn explain(&self, snapshot: &Snapshot, from: &Resource, request: CallRequest)
    -> Result<Explanation, Problem>;

    async fn map(&self, request: MapRequest) -> Result<ServiceMap, Problem>;

    async fn analyze(&self, snapshot: &Snapshot, mesh: &str, expires_within: Duration) -> Result<Analysis, Problem>;
}

/// Questions about what applies to what, which any control plane can answer from its store.
pub trait Matching: Send + Sync {
    /// The answer's JSON. `None` if the Dataplane has no such inbound. It may take a while.
    fn ask(
        &self,
        snapshot: &Snapshot,
        dataplane: &Arc<Resource>,
        question: &Question,
    ) -> Option<serde_json::Result<String>>;

    /// The policies that select a Dataplane, from the lowest precedence.
    fn policies(&self, snapshot: &Snapshot, dataplane: &Arc<Resource>) -> Vec<Arc<Resource>>;

    /// The Dataplanes that a policy selects.
    fn selected(&self, snapshot: &Snapshot, policy: &Arc<Resource>) -> Vec<Arc<Resource>>;

    /// Whether a MeshService's selector picks a Dataplane.
    fn serves(&self, selector: &Selector, dataplane: &Resource) -> bool;

    /// The name that a generator gives a service in `zone`, if any.
    fn hostname(&self, generator: &HostnameGenerator, service: &Resource, zone: &Str) -> Option<Str>;

    /// The pages that a mesh's proxies serve to Prometheus. It may take a while.
    fn metrics_pages(&self, snapshot: &Snapshot, mesh: &str) -> Vec<MetricsPage>;
}

pub struct MetricsPage {
    pub dataplane: Typed<Dataplane>,
    /// The Prometheus that it is for.
    pub client_id: Option<Str>,
    pub port: u32,
    pub path: Str,
    pub has_tls: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Question {
    Rules,
    /// The older form of the rules.
    Attachments,
    Layout,
    ProxyPolicies,
    InboundPolicies(Kri),
    OutboundPolicies {
        outbound: Kri,
        route: Option<Box<Kri>>,
    },
    Routes(Kri),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AdminQuery {
    ConfigDump { include_eds: bool },
    Stats { json: bool, used_only: bool },
    Clusters { json: bool },
}

#[async_trait]
pub trait Federation: Send + Sync {
    /// Makes the zone trust the global that it finds next, so that a sync which was held back goes on.
    async fn accept_global(&self) -> Result<(), Problem>;
}

#[async_trait]
pub trait Revisions: Send + Sync {
    /// Of one revision, or of everything. Returns when that is no longer pending, or after `wait`.
    async fn status(&self, revision: Option<u64>, wait: Duration) -> Result<Status, Problem>;

    /// Those that stand on a resource.
    fn rejections(&self, resource: &Resource) -> Vec<Rejection>;
}
