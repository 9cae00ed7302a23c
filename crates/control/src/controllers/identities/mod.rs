//! Makes each MeshIdentity ready: generates or checks its authority, publishes that as a MeshTrust, and says how it went.

mod succession;

use tokio::{task::spawn_blocking, time::sleep};
use ursa_identity::{Authority, CA_LIFETIME, DEFAULT_RSA_BITS, generate_mesh_ca};
use ursa_model::{
    Blob, Body, Key, Labels, Mesh, MeshIdentity, MeshTrust, Resource, Secret, Spec, Str, Timestamp, Typed,
    common::{Condition, ConditionStatus},
    identity::{Bundled, MeshIdentityStatus, MeshTrustCreation, MeshTrustStatus, ProviderType, TrustOrigin},
    label,
    mesh::MeshServicesMode,
};
use ursa_store::{Commit, Error, Expect, Snapshot, Store, journal::Follower};
use ursa_translate::{
    identity::{self, DEGRADED, Material, ONLY_IDS, READY},
    world::Answer,
};

use self::succession::Succession;
use super::runner::RETRY_AFTER;
use crate::{driver::lookups, rotation::identity::trusts};

/// Plans off the async threads, since that may make a key or read a file. Returns when the store closes.
pub(super) async fn run(store: &Store, zone: &Str, mut follower: Follower) {
    let mut snapshots = store.watch();
    loop {
        if snapshots.wait_for(|now| follower.is_needed(now, now.count(MeshIdentity::kind()) > 0)).await.is_err() {
            return;
        }
        let planned = snapshots.borrow_and_update().clone();
        let (now, zone) = (planned.clone(), zone.clone());
        let Ok(commit) = spawn_blocking(move || plan(&now, &zone)).await else { return };
        match store.commit(commit).await {
            Ok(committed) => follower.done(&planned, [&committed]),
            Err(Error::Closed) => return,
            Err(Error::Conflict(_) | Error::MissingOwner { .. }) if snapshots.has_changed().unwrap_or(false) => {
                continue;
            }
            Err(error) => {
                tracing::warn!(controller = "identities", %error, "cannot write; will try again");
                follower.doubt(&planned);
                sleep(RETRY_AFTER).await;
                continue;
            }
        }
        let kinds = [MeshIdentity::kind(), MeshTrust::kind(), Mesh::kind(), Secret::kind()];
        let concerned = |now: &Snapshot| {
            let is_changed = kinds.iter().any(|kind| now.changes_of(*kind, &planned).next().is_some());
            follower.is_needed(now, now.count(MeshIdentity::kind()) > 0 && is_changed)
        };
        let mut materials = planned.all::<MeshIdentity>().filter_map(|each| identity::authority(&each)).flatten();
        let reads_outside = materials.any(|material| matches!(material, Material::Outside(_)));
        drop(materials);
        tokio::select! {
            open = async { snapshots.wait_for(concerned).await.is_ok() } => if !open { return },
            () = sleep(lookups::REFRESH), if reads_outside => {}
        }
    }
}

pub(crate) fn plan(now: &Snapshot, zone: &Str) -> Commit {
    let mut commit = Commit::new();
    for identity in now.all::<MeshIdentity>() {
        let mut work = Work { now, zone, identity: &identity, commit: &mut commit, conditions: Vec::new() };
        let ready = work.prepare();
        let status = MeshIdentityStatus { conditions: work.conditions.into_iter().chain([ready]).collect() };
        if identity.status() != Some(&status) {
            let stored = identity.resource();
            commit.put_if(
                Resource { status: Some(Body::new(status)), ..(**stored).clone() },
                Expect::Version(stored.version),
            );
        }
    }
    commit
}

struct Work<'a> {
    now: &'a Snapshot,
    zone: &'a Str,
    identity: &'a Typed<MeshIdentity>,
    commit: &'a mut Commit,
    conditions: Vec<Condition>,
}

impl Work<'_> {
    /// Returns the `Ready` condition.
    fn prepare(&mut self) -> Condition {
        let mesh = self.now.typed::<Mesh>("", &self.identity.key().mesh);
        if mesh.is_none_or(|mesh| mesh.mesh_services_mode() != MeshServicesMode::Exclusive) {
            self.conditions.push(condition(
                "DependenciesReady",
                false,
                "MeshServicesDisabled",
                "Set meshServices.mode to Exclusive on the Mesh.",
            ));
            return condition(READY, false, "Failure", "The mesh does not use MeshServices alone.");
        }
        let Some(provider) = &self.identity.provider else {
            self.conditions.push(condition(
                "SpiffeIDProvider",
                true,
                "SpiffeIDProvided",
                "Services list the IDs that it gives.",
            ));
            return condition(READY, false, ONLY_IDS, "It has no provider, so it issues no certificates.");
        };
        let outcome = identity::trust_domain(self.identity, self.zone)
            .map_err(|message| ("ProviderValidationError", message))
            .and_then(|domain| match (provider.r#type, identity::bundled(self.identity)) {
                (ProviderType::Extension, _) => {
                    Err(("ProviderNotFoundError", "There are no extensions; use Bundled or Spire.".into()))
                }
                (_, Some(bundled)) => Ok(Some((self.authority(bundled, &domain)?, domain))
                    .filter(|_| bundled.mesh_trust_creation != Some(MeshTrustCreation::Disabled))),
                (_, None) => Ok(None),
            });
        match outcome {
            Ok(trust) => {
                self.conditions.push(condition(
                    "Provider",
                    true,
                    "ProviderInitialized",
                    "The provider can issue certificates.",
                ));
                if let Some(((pem, succession), domain)) = trust {
                    self.publish(domain, &pem, succession);
                }
                condition(READY, true, READY, "Proxies get their certificates by it.")
            }
            Err((reason, message)) => {
                self.conditions.push(condition("Provider", false, reason, &message));
                if identity::in_force(self.identity) {
                    return condition(READY, false, DEGRADED, "The provider has failed. Its proxies keep using TLS.");
                }
                condition(READY, false, "Failure", "The provider cannot issue certificates.")
            }
        }
    }

    /// The authority's certificates, once it is known to be able to sign, and the rotation that it is in.
    fn authority(
        &mut self,
        bundled: &Bundled,
        domain: &str,
    ) -> Result<(String, Option<Succession>), (&'static str, String)> {
        let unusable = |message: String| ("ProviderInitializationError", message);
        let self_signed = || {
            (
                "ProviderValidationError",
                "The authority signed itself; set insecureAllowSelfSigned to accept that.".to_owned(),
            )
        };
        let allowed = bundled.insecure_allow_self_signed == Some(true);
        let materials = identity::authority(self.identity).ok_or_else(|| unusable("It names no authority.".into()))?;
        if identity::is_generated(bundled) && !allowed {
            return Err(self_signed());
        }
        let succession = self.succession(domain).map_err(unusable)?;
        let successor = succession.as_ref().and_then(|it| self.succeed(it, &materials));
        let [cert, key] = match (successor, materials.each_ref().map(|material| self.read(material))) {
            (Some(parts), _) => parts,
            (_, [Err(_), Err(_)]) if identity::is_generated(bundled) => {
                self.generate(&materials, domain).map_err(unusable)?
            }
            (_, [cert, key]) => [cert.map_err(unusable)?, key.map_err(unusable)?],
        };
        let authority =
            Authority::load(&cert, &key).map_err(|error| unusable(format!("The authority cannot sign: {error}.")))?;
        if authority.is_self_signed() && !allowed {
            return Err(self_signed());
        }
        Ok((authority.cert_pem().into(), succession))
    }

    fn read(&self, material: &Material) -> Result<Blob, String> {
        match material {
            Material::Inline(text) => Ok(Blob::new(text)),
            Material::Secret(name) => {
                let secret = self.now.typed::<Secret>(&self.identity.key().mesh, name);
                secret.map(|secret| secret.data.clone()).ok_or_else(|| format!("The Secret {name:?} does not exist."))
            }
            Material::Outside(lookup) => match lookups::ask(lookup) {
                Ok(Answer::Content(content)) => Ok(content),
                Ok(Answer::Addresses(_)) => Err(format!("{lookup:?} has no content.")),
                Err(error) => Err(format!("{lookup:?} cannot be read: {error}.")),
            },
        }
    }

    fn generate(&mut self, places: &[Material; 2], domain: &str) -> Result<[Blob; 2], String> {
        let ca = generate_mesh_ca(domain, DEFAULT_RSA_BITS, Timestamp::now(), CA_LIFETIME)
            .map_err(|error| format!("No authority can be made: {error}."))?;
        let parts = [ca.cert_pem, ca.key_pem].map(Blob::new);
        self.keep_authority(places, &parts);
        Ok(parts)
    }

    fn keep_authority(&mut self, places: &[Material; 2], parts: &[Blob; 2]) {
        for (place, data) in places.iter().zip(parts) {
            if let Material::Secret(name) = place
                && self.read(place).ok().as_ref() != Some(data)
            {
                self.keep(name, data.clone());
            }
        }
    }

    /// Like the trust, a Secret outlives the identity, so that undoing a deletion brings back the same authority.
    fn keep(&mut self, name: &Str, data: Blob) {
        let mesh = &self.identity.key().mesh;
        let secret = Resource::new(mesh.clone(), name.clone(), Secret { data });
        let expect = Expect::still(self.now.get(&secret.key));
        self.commit.put_if(secret.with_labels(self.own_labels()).with_owner(Key::global::<Mesh>(mesh.clone())), expect);
    }

    /// Only a rotation takes anything out, since certificates from an earlier authority may still be in use.
    fn publish(&mut self, trust_domain: Str, pem: &str, succession: Option<Succession>) {
        let Key { mesh, name, .. } = self.identity.key();
        let stored = self.now.get(&Key::of::<MeshTrust>(mesh.clone(), name.clone()));
        let mut trust = stored.and_then(|stored| stored.spec::<MeshTrust>()).cloned().unwrap_or_default();
        let origin = TrustOrigin { kri: Some(self.identity.resource().kri().to_string().into()) };
        let ours = stored.and_then(|stored| stored.status::<MeshTrust>()?.origin.as_ref()) == Some(&origin);
        if stored.is_some_and(|stored| {
            stored.labels.has(label::ORIGIN, label::ORIGIN_GLOBAL) || !ours && trust.trust_domain != trust_domain
        }) {
            self.conditions.push(condition(
                "MeshTrustCreated",
                false,
                "MeshTrustCreationError",
                "Another MeshTrust has its name; rename that one.",
            ));
            return;
        }
        trusts::add(&mut trust, pem);
        let rotation = succession.and_then(|succession| self.hand_over(&succession, pem, &mut trust));
        trust.trust_domain = trust_domain;
        let mut wanted = Resource::new(mesh.clone(), name.clone(), trust)
            .with_labels(stored.map_or_else(|| self.own_labels(), |stored| stored.labels.clone()));
        wanted.status = Some(Body::new(MeshTrustStatus { origin: Some(origin), rotation }));
        wanted.owner = stored.map_or_else(|| Some(Key::global::<Mesh>(mesh.clone())), |stored| stored.owner.clone());
        if stored.is_none_or(|stored| !stored.same_content(&wanted)) {
            self.commit.put_if(wanted, Expect::still(stored));
        }
        self.conditions.push(condition(
            "MeshTrustCreated",
            true,
            "MeshTrustCreated",
            "A MeshTrust lists the authority.",
        ));
    }

    fn own_labels(&self) -> Labels {
        super::generated_labels(self.identity.key(), self.zone, label::IDENTITY_PROVIDER)
    }
}

fn condition(of: &str, holds: bool, reason: &str, message: &str) -> Condition {
    let status = if holds { ConditionStatus::True } else { ConditionStatus::False };
    Condition { r#type: of.into(), status, reason: reason.into(), message: message.into() }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn settle(mut now: Snapshot) -> Snapshot {
        now = now.preview(plan(&now, &"east".into())).unwrap();
        assert!(plan(&now, &"east".into()).is_empty(), "one commit does it all");
        now
    }

    fn start(mode: &str, bundled: serde_json::Value, more: impl IntoIterator<Item = Resource>) -> Snapshot {
        let mesh: Mesh = serde_json::from_value(json!({"meshServices": {"mode": mode}})).unwrap();
        let identity: MeshIdentity =
            serde_json::from_value(json!({"provider": {"type": "Bundled", "bundled": bundled}})).unwrap();
        settle([Resource::new("", "m", mesh), Resource::new("m", "id", identity)].into_iter().chain(more).collect())
    }

    fn reasons(now: &Snapshot) -> String {
        let identity = now.typed::<MeshIdentity>("m", "id").unwrap();
        identity.status().unwrap().conditions.iter().map(|each| each.reason.as_str()).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn a_generated_authority_is_trusted_in_the_commit_that_makes_the_identity_ready() {
        let generated = json!({"autogenerate": {"enabled": true}, "insecureAllowSelfSigned": true});
        let now = start("Exclusive", generated.clone(), []);
        assert_eq!(reasons(&now), "ProviderInitialized MeshTrustCreated Ready");
        let trust = now.typed::<MeshTrust>("m", "id").unwrap();
        assert_eq!(trust.trust_domain, "m.east.mesh.local");
        assert_eq!(
            trust.ca_bundles[0].pem.as_ref().unwrap().value.as_bytes(),
            &*now.typed::<Secret>("m", "id-root-ca").unwrap().data
        );

        let deleted = now.preview(Commit::new().delete(Key::of::<MeshIdentity>("m", "id"))).unwrap();
        assert_eq!(deleted.count(Secret::kind()), 2, "undoing the deletion needs the same keys");

        assert_eq!(reasons(&start("Everywhere", generated, [])), "MeshServicesDisabled Failure");
        assert_eq!(
            reasons(&start("Exclusive", json!({"autogenerate": {"enabled": true}}), [])),
            "ProviderValidationError Failure"
        );
    }

    #[test]
    fn a_lost_authority_degrades_an_identity_and_a_new_one_joins_the_trust() {
        let authority = |name: &str| {
            let ca = ursa_identity::self_signed_server(&[name], Timestamp::UNIX_EPOCH).unwrap();
            Resource::new("m", "ca", Secret::new(ca.bundle()))
        };
        let source = json!({"type": "Secret", "secretRef": {"kind": "Secret", "name": "ca"}});
        let provided = json!({"ca": {"certificate": source, "privateKey": source}, "insecureAllowSelfSigned": true});
        let ready = start("Exclusive", provided, [authority("first")]);

        let lost = settle(ready.preview(Commit::new().delete(Key::of::<Secret>("m", "ca"))).unwrap());
        assert_eq!(reasons(&lost), "ProviderInitializationError Degraded");
        let renewed = settle(lost.preview(Commit::new().put(authority("second"))).unwrap());
        let trust = renewed.typed::<MeshTrust>("m", "id").unwrap();
        assert_eq!((reasons(&renewed).ends_with(" Ready"), trust.ca_bundles.len()), (true, 2));
        assert!(!format!("{:?}", *trust).contains("PRIVATE KEY"));
    }
}
