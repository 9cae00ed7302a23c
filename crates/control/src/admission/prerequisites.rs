//! Warns of what has no effect until something else is in place. It is no error, as that may come later.

use ursa_model::{
    Check, Dataplane, GlobalSecret, Key, Mesh, MeshExternalService, MeshIdentity, Resource, Secret, Spec,
    dataplane::ListenerType, identity::ProviderType, mesh::MeshServicesMode,
};

use super::{authority, plan::Future};

const NEEDS_EXCLUSIVE: &str = "has no effect until the Mesh's meshServices.mode is Exclusive";

pub(super) fn warn_of_missing(future: &Future<'_>, resource: &Resource, check: &mut Check<'_>) {
    let mesh = &resource.key.mesh;
    let is_exclusive = || {
        let found = future.get(&Key::global::<Mesh>(mesh.clone())).and_then(Resource::spec::<Mesh>);
        found.is_some_and(|mesh| mesh.mesh_services_mode() == MeshServicesMode::Exclusive)
    };
    if let Some(identity) = resource.spec::<MeshIdentity>() {
        if identity.provider.as_ref().is_some_and(|provider| provider.r#type == ProviderType::Extension) {
            check.field("spec.provider.type").warn("has no effect, as there are no extensions; use Bundled or Spire");
        } else if !is_exclusive() {
            check.field("spec").warn(NEEDS_EXCLUSIVE);
        }
    }
    if let Some(service) = resource.spec::<MeshExternalService>() {
        external_service(future, mesh, service, &mut check.field("spec"));
    }
    // A token's id is valid base64 too, so a list that was not encoded is stored without complaint.
    let secret = resource.spec::<Secret>().map(|it| &it.data).or(resource.spec::<GlobalSecret>().map(|it| &it.data));
    if resource.key.name.contains("-token-revocations") && secret.is_some_and(|data| !data.is_ascii()) {
        check.field("data").warn("revokes nothing, as it is not a list of ids; encode the list in base64");
    }
    let Some(dataplane) = resource.spec::<Dataplane>() else { return };
    check.each("networking.listeners", &dataplane.networking.listeners, |listener, check| {
        if !is_exclusive() {
            check.warn(NEEDS_EXCLUSIVE);
        } else if listener.r#type == ListenerType::ZoneEgress && !has_identity(future, resource) {
            check.warn("has no effect until a MeshIdentity with a provider selects this Dataplane");
        }
    });
}

fn external_service(future: &Future<'_>, mesh: &str, service: &MeshExternalService, check: &mut Check<'_>) {
    if service.extension.is_some() {
        check.field("extension").warn("has no effect, as there are no extensions; only `endpoints` get traffic");
    }
    let Some(given) = service.tls.as_ref().filter(|tls| tls.enabled).and_then(|tls| tls.verification.as_ref()) else {
        return;
    };
    for (field, source, holds) in [
        ("tls.verification.caCert", &given.ca_cert, "CERTIFICATE"),
        ("tls.verification.clientCert", &given.client_cert, "CERTIFICATE"),
        ("tls.verification.clientKey", &given.client_key, "PRIVATE KEY"),
    ] {
        let Some(source) = source.as_ref().filter(|source| source.file.is_none()) else { continue };
        let fault = match authority::load(mesh, source, future) {
            Ok(content) if String::from_utf8_lossy(&content).contains(&format!("{holds}-----")) => continue,
            Ok(_) => format!("holds no PEM {}", holds.to_lowercase()),
            Err(reason) => reason,
        };
        check.field(field).warn(format!("{fault}; a service that needs it gets no traffic"));
    }
}

fn has_identity(future: &Future<'_>, dataplane: &Resource) -> bool {
    let mesh = &dataplane.key.mesh;
    let stored = future.snapshot.list_in(MeshIdentity::kind(), mesh).filter_map(|each| future.get(&each.key));
    let requested = future.requested.values().copied().filter(|each| each.key.mesh == *mesh);
    stored.chain(requested).filter_map(Resource::spec::<MeshIdentity>).any(|identity| {
        let selector = identity.selector.as_ref().and_then(|selector| selector.dataplane.as_ref());
        identity.provider.is_some() && selector.is_some_and(|selector| selector.matches(&dataplane.labels))
    })
}
