use axum::{http::header, response::IntoResponse};
use ursa_model::{Key, Kind, Kri, Resource, Str, label, rest::Manifest};

use crate::{
    Problem,
    call::{Answer, Call, json, raw_json},
    list,
    roles::Verb,
    status,
};

pub(crate) fn all(call: &Call, kind: Kind, mesh: Option<&str>) -> Answer {
    list::page(call, &list::matching(call, kind, mesh)?, |resource| status::shown(call, resource))
}

pub(crate) fn one(call: &Call, resource: &Resource) -> Answer {
    let body = match call.parameter("format") {
        None | Some("universal") => raw_json(status::shown(call, resource)?),
        Some("kubernetes" | "k8s") => {
            json(Manifest::of(&call.visible(resource), call.parameter("namespace").unwrap_or("kuma-system"))?)
        }
        Some(_) => Err(Problem::field("format", "must be universal or kubernetes")),
    };
    Ok(([(header::ETAG, format!("\"{}\"", resource.version))], body?).into_response())
}

pub(crate) fn by_kri(call: &Call, text: &str) -> Answer {
    let kri = text.parse::<Kri>().map_err(Problem::bad_request)?.with_section("");
    let kind = call.api.store.registry().by_short(&kri.short);
    let kind = kind.ok_or_else(|| Problem::bad_request(format!("no type has the short name {:?}", kri.short)))?;
    call.authorize(Verb::Read, &Key::new(kind, kri.mesh.clone(), kri.name.clone()))?;
    let namesakes: Vec<_> =
        call.snapshot.list_in(kind, &kri.mesh).filter(|it| *it.display_name() == kri.name).collect();
    // What was stored with no zone label, by an older control plane, is this zone's own.
    let unlabelled =
        (call.api.settings.zone.as_ref() == Some(&kri.zone)).then(|| Kri { zone: Str::default(), ..kri.clone() });
    let is_own = |resource: &Resource| Some(resource.kri()) == unlabelled && !resource.labels.contains(label::ORIGIN);
    let found = namesakes.iter().find(|resource| resource.kri() == kri).or(namesakes.iter().find(|it| is_own(it)));
    one(call, found.ok_or_else(|| Problem::not_found(format!("no {kind} has the KRI {kri}")))?)
}
