//! Which proxy this is: named by flags, or described by a resource of its own.

use anyhow::{Context, Result, anyhow, bail, ensure};
use ursa_model::{
    Dataplane, Registry, Spec, ZoneEgress, ZoneIngress, core_kinds,
    read::{Decoder, Variables},
};

pub const ROLES: [&str; 3] = ["dataplane", "ingress", "egress"];

pub struct Identity {
    pub role: &'static str,
    pub mesh: String,
    pub name: String,
    /// Empty if the resource already exists in the zone.
    pub resource: String,
    /// Whether that resource has `transparentProxying`.
    pub transparent: bool,
}

/// What the flags say.
pub struct Named {
    pub role: Option<&'static str>,
    pub mesh: Option<String>,
    pub name: Option<String>,
}

impl Named {
    pub fn into_identity(self) -> Result<Identity> {
        let name = self.name.context("say which proxy this is: --dataplane-file, or --name of one that exists")?;
        let role = self.role.unwrap_or("dataplane");
        let mesh = if role == "dataplane" { self.mesh.unwrap_or_else(|| "default".into()) } else { String::new() };
        Ok(Identity { role, mesh, name, resource: String::new(), transparent: false })
    }

    pub fn with_resource(
        self,
        origin: &str,
        bytes: &[u8],
        variables: &Variables,
        warnings: &mut Vec<String>,
    ) -> Result<Identity> {
        let documents = Decoder::new(Registry::new(core_kinds())).read(bytes, variables).map_err(|faults| {
            anyhow!(
                "the resource is not valid:{}",
                faults.iter().map(|fault| format!("\n{origin}:{fault}")).collect::<String>()
            )
        })?;
        let [document] = documents.as_slice() else {
            bail!("{origin} must hold one resource, not {}", documents.len())
        };
        warnings.extend(document.warnings.iter().map(|warning| format!("{origin}:{}", document.locate(warning))));

        let key = &document.resource.key;
        let kinds = [Dataplane::kind(), ZoneIngress::kind(), ZoneEgress::kind()];
        let (role, _) = (ROLES.into_iter().zip(kinds).find(|(_, kind)| *kind == key.kind))
            .with_context(|| format!("{origin} holds a {}, not a Dataplane, ZoneIngress or ZoneEgress", key.kind))?;
        let mesh = self.mesh.as_deref().filter(|_| role == "dataplane");
        for (flag, given, actual) in [
            ("--proxy-type", self.role, role),
            ("--mesh", mesh, &key.mesh),
            ("--name", self.name.as_deref(), &key.name),
        ] {
            let given = given.unwrap_or(actual);
            ensure!(given == actual, "{flag} says {given}, but {origin} holds {key}; leave the flag out");
        }
        Ok(Identity {
            role,
            mesh: key.mesh.to_string(),
            name: key.name.to_string(),
            resource: document.resource.to_document()?,
            transparent: (document.resource.spec::<Dataplane>())
                .is_some_and(|dataplane| dataplane.networking.transparent_proxying.is_some()),
        })
    }
}

/// Each is `name=value`, or several with commas between. A value on its own may have commas in it.
pub fn variables<'a>(assignments: impl Iterator<Item = &'a String>) -> Result<Variables> {
    let single = assignments.flat_map(|text| match text.split(',').all(|part| part.contains('=')) {
        true => text.split(',').collect(),
        false => vec![text.as_str()],
    });
    let split = |text: &str| {
        let (name, value) =
            text.split_once('=').with_context(|| format!("--dataplane-var {text:?} must be NAME=VALUE"))?;
        Ok((name.trim().to_owned(), value.to_owned()))
    };
    single.map(split).collect()
}
