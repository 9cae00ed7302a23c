//! What a control plane needs in its store before it serves. Every replica may run this; the first one wins.

use std::time::Duration;

use futures::future::try_join_all;
use ursa_identity::{SigningKey, generate_admin_ca, secret_names as names};
use ursa_model::{ADMIN_GROUP, Config, GlobalSecret, Key, Resource, Spec, Timestamp};
use ursa_store::{Commit, Snapshot, Store};
use uuid::Uuid;

use crate::tokens::{self, Tokens, UserClaims};

const ADMIN_TOKEN_LIFETIME: Duration = Duration::from_secs(10 * 365 * 24 * 3600);

#[derive(Clone, Copy, Debug)]
pub struct Wanted {
    /// False in a federated zone, which gets its cluster id and the key for zone tokens from global.
    pub cluster: bool,
    pub admin_token: bool,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Store(#[from] ursa_store::Error),
    #[error("cannot make a key: {0}")]
    Key(#[from] ursa_identity::Error),
    #[error("making a key was interrupted")]
    Interrupted(#[from] tokio::task::JoinError),
    #[error("cannot make the first admin's token: {0}")]
    Token(#[from] tokens::Error),
}

type Generate = fn() -> Result<String, ursa_identity::Error>;

pub async fn ensure(store: &Store, wanted: Wanted) -> Result<(), Error> {
    let snapshot = store.fresh().await?;
    let generated = missing_keys(&snapshot, wanted).into_iter().map(|(name, generate)| async move {
        let pem = tokio::task::spawn_blocking(generate).await??;
        Ok::<_, Error>(Resource::new("", name, GlobalSecret::new(pem)))
    });
    let mut resources = try_join_all(generated).await?;
    if wanted.cluster {
        resources.push(Resource::new("", Config::CLUSTER_ID, Config { config: Uuid::new_v4().to_string() }));
    }
    create_missing(store, &resources).await?;

    if wanted.admin_token && !store.snapshot().contains(&Key::global::<GlobalSecret>(names::ADMIN_USER_TOKEN)) {
        let claims = UserClaims { name: ADMIN_GROUP.into(), groups: vec![ADMIN_GROUP.into()] };
        let token = Tokens::new(store.clone()).issue_user(&claims, ADMIN_TOKEN_LIFETIME)?;
        create_missing(store, &[Resource::new("", names::ADMIN_USER_TOKEN, GlobalSecret::new(token))]).await?;
    }
    Ok(())
}

/// A signing key of any serial number will do, so that one that was rotated out stays out.
fn missing_keys(snapshot: &Snapshot, wanted: Wanted) -> Vec<(String, Generate)> {
    let prefixes = [Some(names::USER_SIGNING_KEY_PREFIX), wanted.cluster.then_some(names::ZONE_SIGNING_KEY_PREFIX)];
    let lacks = |prefix: &&str| snapshot.list_prefixed(GlobalSecret::kind(), "", prefix).next().is_none();
    let first_key = |prefix| (format!("{prefix}1"), SigningKey::generate_pem as Generate);
    let mut missing: Vec<_> = prefixes.into_iter().flatten().filter(lacks).map(first_key).collect();
    if !snapshot.contains(&Key::global::<GlobalSecret>(names::ENVOY_ADMIN_CA)) {
        missing.push((names::ENVOY_ADMIN_CA.to_owned(), || Ok(generate_admin_ca(Timestamp::now())?.bundle())));
    }
    missing
}

async fn create_missing(store: &Store, resources: &[Resource]) -> Result<(), ursa_store::Error> {
    let plan = |snapshot: &Snapshot| {
        let missing = resources.iter().filter(|it| !snapshot.contains(&it.key) && !snapshot.is_unreadable(&it.key));
        Ok(missing.cloned().fold(&mut Commit::new(), Commit::create).into())
    };
    store.update(plan).await.map(drop)
}
