use super::*;
use crate::{
    Check, syntax,
    template::{Part, Template},
};

pub(super) fn generator(generator: &HostnameGenerator, check: &mut Check<'_>) {
    let Selector { mesh_service, mesh_external_service, mesh_multi_zone_service } = &generator.selector;
    check.field("selector").require(
        [mesh_service, mesh_external_service, mesh_multi_zone_service].into_iter().flatten().count() == 1,
        "must have exactly one of meshService, meshExternalService and meshMultiZoneService",
    );
    check.optional("extension.type", generator.extension.as_ref(), |extension, check| check.filled(&extension.r#type));
    let sample = |part| match part {
        Part::Field(name) if !["Name", "DisplayName", "Namespace", "Mesh", "Zone"].contains(&name) => None,
        _ => Some("x"),
    };
    let mut check = check.field("template");
    match Template::parse(&generator.template).and_then(|template| template.render(sample)) {
        Ok(name) => check.require(syntax::is_subdomain(&name), format!("gives {name:?}, not a lower-case host name")),
        Err(error) => check.error(error.to_string()),
    }
}
