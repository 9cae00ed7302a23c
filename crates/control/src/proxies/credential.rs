//! Which proxies a token stands for.

use std::sync::Arc;

use futures::future::BoxFuture;
use ursa_model::{Dataplane, Key, MeshIdentity, Resource, Str, ZoneEgress, ZoneIngress, label};
use ursa_store::Snapshot;
use ursa_translate::identity;

use super::{Authentication, Error, Role};
use crate::tokens::{DataplaneClaims, Realm, Token, Tokens, ZoneClaims};

/// A verified token.
pub enum Credential {
    NotRequired,
    Dataplane { mesh: Str, token: Token<DataplaneClaims>, must_list_services: bool },
    Zone { zone: Str, token: Token<ZoneClaims> },
    Pod(Account),
}

/// The Kubernetes service account that a token stands for.
pub struct Account {
    pub namespace: Str,
    pub name: Str,
    /// The one pod that the token is for, if it is bound to one.
    pub pod: Option<Str>,
}

/// Asks Kubernetes about a token. `None` if it is not valid; an error if there is no answer.
pub type TokenReview = Arc<dyn Fn(String) -> BoxFuture<'static, Result<Option<Account>, String>> + Send + Sync>;

impl Credential {
    pub async fn review(review: &TokenReview, token: &str) -> Result<Self, Error> {
        let account = review(token.into())
            .await
            .map_err(|cause| Error::Unavailable(format!("cannot check the token: {cause}")))?;
        account
            .map(Self::Pod)
            .ok_or_else(|| Error::Unauthenticated("the token is not a valid one of a service account".into()))
    }

    /// Whether the proxy may write its own resource. A pod's is made from the pod, and only that says its account.
    pub fn may_bring(&self, resource: &Resource) -> Result<(), Error> {
        match self {
            Self::Pod(_) => Err(Error::Forbidden("a pod's proxy cannot bring a resource of its own".into())),
            Self::Dataplane { .. } if resource.labels.contains(label::SERVICE_ACCOUNT) => {
                Err(Error::Forbidden(format!("only a pod can have the label {}", label::SERVICE_ACCOUNT)))
            }
            // Policies, services and global know a proxy by this name.
            Self::Dataplane { .. } | Self::Zone { .. } if is_synced(resource) => {
                Err(Error::Forbidden(format!("the label {} must be the proxy's own name", label::DISPLAY_NAME)))
            }
            _ => Ok(()),
        }
    }

    /// Checks all that can be checked without the proxy's resource.
    pub fn verify(
        tokens: &Tokens,
        required: Authentication,
        zone: &Str,
        (role, key): (Role, &Key),
        token: &str,
    ) -> Result<Self, Error> {
        if !required.of(role) {
            return Ok(Self::NotRequired);
        }
        if token.is_empty() {
            return Err(Error::Unauthenticated("a token is required in the authorization header".into()));
        }
        let unauthenticated = |cause: crate::tokens::Error| Error::Unauthenticated(cause.to_string());
        if role == Role::Dataplane {
            let token: Token<DataplaneClaims> =
                tokens.verify(Realm::Mesh(&key.mesh), token).map_err(unauthenticated)?;
            bound_to("mesh", &token.claims.mesh, &key.mesh)?;
            bound_to("name", &token.claims.name, &key.name)?;
            return Ok(Self::Dataplane { mesh: key.mesh.clone(), token, must_list_services: required.services });
        }
        let token: Token<ZoneClaims> = tokens.verify(Realm::Zones, token).map_err(unauthenticated)?;
        bound_to("zone", &token.claims.zone, zone)?;
        if !token.claims.scope.iter().any(|scope| scope == role.as_str()) {
            return Err(Error::Forbidden(format!("the token's scope does not include {}", role.as_str())));
        }
        Ok(Self::Zone { zone: zone.clone(), token })
    }

    pub fn covers(&self, resource: &Resource) -> Result<(), Error> {
        match self {
            Self::NotRequired => Ok(()),
            Self::Pod(Account { namespace, name, pod }) => {
                let (own_name, own_namespace) = resource.key.name.rsplit_once('.').unwrap_or_default();
                bound_to("namespace", namespace, own_namespace)?;
                bound_to("pod", pod.as_deref().unwrap_or_default(), own_name)?;
                bound_to("service account", name, &resource.labels.value(label::SERVICE_ACCOUNT))
            }
            Self::Dataplane { token, must_list_services, .. } => {
                let service = resource.spec::<Dataplane>().and_then(|dataplane| dataplane.services().next());
                if let Some(service) = service.filter(|_| *must_list_services)
                    && !token.claims.tags.contains_key(label::SERVICE)
                {
                    let advice = format!("generate it with --tag {}={service}", label::SERVICE);
                    return Err(Error::Forbidden(format!("the token must list the proxy's services: {advice}")));
                }
                bound_to("workload", &token.claims.workload, &resource.labels.value(label::WORKLOAD))?;
                let tag_sets = resource.spec::<Dataplane>().into_iter().flat_map(Dataplane::tag_sets);
                token.claims.tags.iter().try_for_each(|(tag, allowed)| {
                    let mut values = tag_sets.clone().filter_map(|tags| tags.get(tag)).peekable();
                    if values.peek().is_some() && values.all(|value| allowed.iter().any(|allowed| allowed == value)) {
                        return Ok(());
                    }
                    Err(Error::Forbidden(format!("the token is only for proxies whose {tag} is among {allowed:?}")))
                })
            }
            Self::Zone { zone, .. } => {
                let served = resource.spec::<ZoneIngress>().map(|ingress| &ingress.zone);
                match served.or_else(|| resource.spec::<ZoneEgress>().map(|egress| &egress.zone)) {
                    Some(other) if !other.is_empty() && other != zone && is_synced(resource) => {
                        Err(Error::Forbidden(format!("{} belongs to zone {other}", resource.key)))
                    }
                    _ => Ok(()),
                }
            }
        }
    }

    /// Whether an open stream may go on. Expiry does not end one, as the proxy could not renew its token.
    pub fn still_holds(&self, snapshot: &Snapshot, key: &Key) -> Result<(), Error> {
        let verdict = match self {
            Self::NotRequired | Self::Pod(_) => Ok(()),
            Self::Dataplane { mesh, token, .. } => Realm::Mesh(mesh).check_again(snapshot, token),
            Self::Zone { token, .. } => Realm::Zones.check_again(snapshot, token),
        };
        verdict.map_err(|cause| Error::Unauthenticated(cause.to_string()))?;
        snapshot.get(key).map_or(Ok(()), |stored| self.admits(snapshot, stored))
    }

    /// As [`Self::covers`]. And where a label decides a proxy's SPIFFE ID, its token must vouch for that label.
    pub fn admits(&self, snapshot: &Snapshot, resource: &Resource) -> Result<(), Error> {
        self.covers(resource)?;
        let Self::Dataplane { mesh, token, .. } = self else { return Ok(()) };
        if !token.claims.workload.is_empty() {
            return Ok(());
        }
        let identities: Vec<_> = snapshot.all_in::<MeshIdentity>(mesh).collect();
        match identity::best_match(&identities, &resource.labels).filter(|best| best.provider.is_some()) {
            Some(best) if identity::names_workload(best, &resource.labels) => Err(Error::Forbidden(format!(
                "{} names proxies by their workload, so the token needs one: generate it with --workload",
                best.key()
            ))),
            _ => Ok(()),
        }
    }
}

/// Copies from other zones are stored under hashed names.
fn is_synced(resource: &Resource) -> bool {
    *resource.display_name() != resource.key.name
}

/// An empty claim binds nothing.
fn bound_to(what: &str, claim: &str, actual: &str) -> Result<(), Error> {
    if claim.is_empty() || claim == actual {
        return Ok(());
    }
    Err(Error::Forbidden(format!("the token is for {what} {claim:?}, not {actual:?}")))
}
