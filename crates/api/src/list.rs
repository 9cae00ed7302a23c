//! Filters and pages.

use std::sync::Arc;

use ursa_model::{Dataplane, Key, Kind, Labels, Resource, dataplane::GatewayType};

use crate::{
    Problem, auth,
    call::{Answer, Call, raw_json},
};

const DEFAULT_PAGE: usize = 100;
const LARGEST_PAGE: usize = 1000;

/// The resources of a kind, in one mesh or in all, that the query's filters let through.
pub(crate) fn matching<'a>(call: &'a Call, kind: Kind, mesh: Option<&str>) -> Result<Vec<&'a Arc<Resource>>, Problem> {
    call.authorize_list(kind, mesh)?;
    let filter = Filter::parse(call)?;
    // Keys lie side by side and resources all over the heap, so a long list is quick only if it looks at no more.
    let by_key_alone = filter.labels.is_empty() && filter.tags.is_empty() && call.parameter("gateway").is_none();
    let keep = |(key, resource): &(&Key, &Arc<Resource>)| {
        key.name.contains(filter.name) && (by_key_alone || filter.keeps(resource)) && call.may_read(key)
    };
    Ok(call.snapshot.entries(kind, mesh).filter(keep).map(|(_, resource)| resource).collect())
}

/// Answers with the page that the query asks for. Only its items are rendered.
pub(crate) fn page<T>(call: &Call, items: &[T], render: impl Fn(&T) -> serde_json::Result<String>) -> Answer {
    let number = |name, default| call.parameter(name).map_or(Some(default), |text| text.parse::<usize>().ok());
    let size = number("size", DEFAULT_PAGE).filter(|size| (1..=LARGEST_PAGE).contains(size));
    let size = size.ok_or_else(|| Problem::field("size", format!("must be a number from 1 to {LARGEST_PAGE}")))?;
    let offset = number("offset", 0).ok_or_else(|| Problem::field("offset", "must be a number from 0 up"))?;
    let shown = items.iter().skip(offset).take(size).map(render).collect::<Result<Vec<_>, _>>()?.join(",");
    let next = Some(offset.saturating_add(size)).filter(|next| *next < items.len()).map(|next| link(call, next));
    raw_json(format!(r#"{{"total":{},"items":[{shown}],"next":{}}}"#, items.len(), serde_json::to_string(&next)?))
}

fn link(call: &Call, offset: usize) -> String {
    let offset = ("offset".to_owned(), offset.to_string());
    let mut pairs: Vec<_> = call.query.iter().filter(|(name, _)| name != "offset").chain([&offset]).collect();
    pairs.sort_by_key(|(name, _)| name);
    let mut query = url::form_urlencoded::Serializer::new(String::new());
    query.extend_pairs(pairs);
    let behind_tls = call.request.headers.get("x-forwarded-proto").is_some_and(|scheme| scheme == "https");
    let scheme = if behind_tls { "https" } else { call.scheme };
    let origin = auth::authority(&call.request).map(|host| format!("{scheme}://{host}")).unwrap_or_default();
    format!("{origin}{}?{}", call.request.uri.path(), query.finish())
}

pub(crate) struct Filter<'a> {
    name: &'a str,
    labels: Labels,
    tags: Vec<(&'a str, &'a str)>,
    /// The gateway types to keep, `None` standing for a sidecar.
    gateways: &'static [Option<GatewayType>],
}

impl<'a> Filter<'a> {
    pub fn parse(call: &'a Call) -> Result<Self, Problem> {
        let (mut labels, mut tags) = (Vec::new(), Vec::new());
        for (name, value) in &call.query {
            if name.starts_with("filter[") {
                let key = name.strip_prefix("filter[labels.").and_then(|key| key.strip_suffix(']'));
                let key = key.filter(|key| !key.contains(']'));
                labels.push((
                    key.ok_or_else(|| Problem::field(name, "a filter must be filter[labels.KEY]=VALUE"))?,
                    value,
                ));
            } else if name == "tag" {
                tags.push(value.split_once(':').ok_or_else(|| Problem::field(name, "must be KEY:VALUE"))?);
            }
        }
        let gateways: &[_] = match call.parameter("gateway").map(str::to_lowercase).as_deref() {
            None => &[None, Some(GatewayType::Delegated), Some(GatewayType::Builtin)],
            Some("true") => &[Some(GatewayType::Delegated), Some(GatewayType::Builtin)],
            Some("false") => &[None],
            Some("delegated") => &[Some(GatewayType::Delegated)],
            Some("builtin") => &[Some(GatewayType::Builtin)],
            Some(_) => return Err(Problem::field("gateway", "must be true, false, delegated or builtin")),
        };
        Ok(Self {
            name: call.parameter("name").unwrap_or_default(),
            labels: labels.into_iter().collect(),
            tags,
            gateways,
        })
    }

    pub fn keeps(&self, resource: &Resource) -> bool {
        resource.key.name.contains(self.name)
            && resource.labels.includes(&self.labels)
            && resource.spec().is_none_or(|dataplane| self.keeps_dataplane(dataplane))
    }

    /// A tag's value need only contain the text asked for.
    fn keeps_dataplane(&self, dataplane: &Dataplane) -> bool {
        let fits = |tags: &Labels| {
            self.tags.iter().all(|(key, part)| tags.get(key).is_some_and(|value| *part == "*" || value.contains(part)))
        };
        self.gateways.contains(&dataplane.networking.gateway.as_ref().map(|gateway| gateway.r#type))
            && (self.tags.is_empty() || dataplane.tag_sets().any(fits))
    }
}
