//! Serves the REST API, and gives it what it needs from the other parts.

use std::{path::Path, sync::Arc, time::Duration};

use anyhow::{Result, anyhow};
use async_trait::async_trait;
use axum::http::StatusCode;
use ursa_api::{
    Api, Problem, Roles, User,
    ports::{self, Refusal, TokenSubject},
};
use ursa_control::{
    admission::{self, Admission},
    rotation::{self, Witness},
    tokens::{self, DataplaneClaims, Tokens, UserClaims, ZoneClaims},
};
use ursa_model::{
    Key, Kind, Str,
    read::{Decoder, Limits},
    rollout::Order,
    rotation::{RotationProgress, RotationRequest},
};
use ursa_net::Reloading;
use ursa_store::{Expect, Snapshot, Store};

use super::{Core, certificate, inspection::Inspection, matching::Matching, previews::Previews, revisions::Revisions};
use crate::settings::Anonymous;

pub fn build(core: &Core, inspection: Inspection, previews: Previews, revisions: Revisions) -> Result<Arc<Api>> {
    let settings = &core.settings;
    let limits = Limits {
        resource_bytes: settings.limit_resource_bytes,
        apply_bytes: settings.limit_apply_bytes,
        apply_documents: settings.limit_apply_documents,
        nesting_depth: settings.limit_nesting_depth,
    };
    let roles = settings.roles_file.as_deref().map(roles).transpose()?;
    Ok(Arc::new(Api {
        store: core.store.clone(),
        decoder: Decoder::new(core.store.registry().clone()).with_limits(limits),
        settings: ursa_api::Settings {
            read_only: settings.read_only,
            anonymous: match settings.anonymous {
                Anonymous::None => ursa_api::Anonymous::None,
                Anonymous::Read => ursa_api::Anonymous::Read,
                Anonymous::Write => ursa_api::Anonymous::Write,
            },
            loopback_is_admin: settings.localhost_is_admin,
            roles: roles.map(|roles| Box::new(move || roles.get()) as _),
            zone: core.admission.role().zone().cloned(),
            hostname: super::hostname(),
            gui: if settings.gui_enabled { ursa_gui::PATH } else { "" },
            shown: settings.shown.clone(),
        },
        stopping: core.tasks.stop.clone(),
        admission: Box::new(Writes(core.admission.clone())),
        tokens: Box::new(Issuer(core.tokens.clone())),
        authorities: Box::new(Authorities(core.store.clone(), core.admission.clone(), revisions.witness(core))),
        proxies: Box::new(inspection),
        matching: Box::new(Matching(super::installation(settings))),
        revisions: Box::new(revisions),
        previews: Box::new(previews),
        federation: settings.is_federated_zone().then(|| Box::new(Federation(core.store.clone())) as _),
    }))
}

fn roles(path: &Path) -> Result<Reloading<Roles>> {
    let registry = crate::registry();
    let roles = Reloading::new(vec![path.into()], move |contents| Roles::parse(&contents.concat(), &registry));
    roles.map_err(|reason| anyhow!("cannot use the roles in {}: {reason}", path.display()))
}

pub fn serve(core: &Core, inspection: Inspection, previews: Previews, revisions: Revisions) -> Result<()> {
    let (settings, api) = (&core.settings, build(core, inspection, previews, revisions)?);
    let gui = || if settings.gui_enabled { ursa_gui::router() } else { axum::Router::new() };
    if settings.http_enabled {
        let router = ursa_api::router(api.clone(), "http").merge(gui());
        core.tasks.serve("the REST API", &settings.http_interface, settings.http_port, None, router)?;
    }
    if settings.https_enabled {
        let identity = certificate::for_port(settings, &settings.https_cert_file, &settings.https_key_file)?;
        let router = ursa_api::router(api, "https").merge(gui());
        core.tasks.serve("the REST API", &settings.https_interface, settings.https_port, Some(&identity), router)?;
    }
    Ok(())
}

struct Writes(Admission);

#[async_trait]
impl ports::Admission for Writes {
    fn read_only_reason(&self, kind: Kind) -> Option<String> {
        self.0.read_only_reason(kind)
    }

    async fn apply(&self, request: ports::Request) -> Result<ports::Applied, Refusal> {
        let ports::Request { writes: resources, deletions, author, dry_run, restores, staging } = request;
        let request = admission::Request { resources, deletions, author: Some(author), dry_run, restores, staging };
        let admission::Applied { revision, results, changes, rollout } =
            self.0.apply(request).await.map_err(refusal)?;
        Ok(ports::Applied { revision, results, changes, rollout })
    }

    async fn steer(&self, rollout: u64, order: Order, author: Str) -> Result<(), Refusal> {
        self.0.steer(rollout, order, author).await.map_err(refusal)
    }

    async fn delete(&self, key: &Key, expect: Option<Expect>, author: Str) -> Result<u64, Refusal> {
        Ok(self.0.delete(key, expect, Some(author)).await.map_err(refusal)?.revision)
    }
}

fn refusal(error: admission::Error) -> Refusal {
    Refusal::Other(match error {
        admission::Error::Invalid(errors) => return Refusal::Invalid(errors),
        admission::Error::NotFound(key) => Problem::missing(&key),
        admission::Error::Stale(key) => return Refusal::Stale(key),
        admission::Error::Held { .. } => Problem::new(StatusCode::CONFLICT, error),
        admission::Error::Refused(reason) => Problem::bad_request(reason),
        admission::Error::Keys(_) => Problem::internal(error),
        admission::Error::Store(error) => error.into(),
    })
}

struct Issuer(Tokens);

impl ports::Tokens for Issuer {
    fn issue(&self, subject: TokenSubject, valid_for: Duration) -> Result<ports::Issued, Problem> {
        let token = match subject {
            TokenSubject::Dataplane { mesh, name, tags, r#type, workload } => {
                self.0.issue_dataplane(&DataplaneClaims { name, mesh, tags, r#type, workload }, valid_for)
            }
            TokenSubject::Zone { zone, scope } => self.0.issue_zone(&ZoneClaims { zone, scope }, valid_for),
            TokenSubject::User { name, groups } => self.0.issue_user(&UserClaims { name, groups }, valid_for),
        };
        let token = token.map_err(|error| match error {
            tokens::Error::NoSigningKey(_) => Problem::not_found(error),
            _ => Problem::internal(error),
        })?;
        Ok(ports::Issued { id: ursa_identity::token::id(&token).map_err(Problem::internal)?, token })
    }

    fn authenticate(&self, token: &str) -> Result<User, String> {
        let UserClaims { name, groups } = self.0.verify_user(token).map_err(|error| error.to_string())?;
        Ok(User { name, groups })
    }
}

struct Authorities(Store, Admission, Witness);

#[async_trait]
impl ports::Authorities for Authorities {
    async fn rotate(&self, of: &Key, request: RotationRequest, author: Str) -> Result<(), Problem> {
        rotation::start(&self.0, &self.1, of, request, author).await.map_err(|error| match error {
            rotation::Error::Refused(reason) => Problem::bad_request(reason),
            rotation::Error::Admission(error) => refusal(error).into(),
        })
    }

    fn is_rotating(&self, snapshot: &Snapshot, of: &Key) -> bool {
        rotation::is_under_way(snapshot, of, &self.2)
    }

    async fn progress(&self, of: &Key) -> RotationProgress {
        rotation::progress(&self.0, of, &self.2).await
    }
}

struct Federation(Store);

#[async_trait]
impl ports::Federation for Federation {
    async fn accept_global(&self) -> Result<(), Problem> {
        Ok(ursa_kds::zone::accept_global(&self.0).await?)
    }
}
