//! A resource joined with its insight.

use serde_json::Value;
use ursa_model::{
    Body, DataplaneInsight, Key, Kind, Resource, ZoneEgressInsight, ZoneIngressInsight, insight::Subscription,
    rest::Meta,
};

use crate::{
    Problem,
    call::{Answer, Call, raw_json},
    list, status,
};

pub(crate) fn all(call: &Call, kind: Kind, mesh: Option<&str>) -> Answer {
    let insight = insight_kind(call, kind)?;
    list::page(call, &list::matching(call, kind, mesh)?, |resource| render(call, resource, insight))
}

pub(crate) fn one(call: &Call, key: &Key) -> Answer {
    raw_json(render(call, call.find(key)?, insight_kind(call, key.kind)?)?)
}

fn insight_kind(call: &Call, kind: Kind) -> Result<Kind, Problem> {
    let insight = call.api.store.registry().by_name(&format!("{kind}Insight"));
    insight.ok_or_else(|| Problem::not_found(format!("a {kind} has no overview")))
}

fn render(call: &Call, resource: &Resource, insight: Kind) -> serde_json::Result<String> {
    #[derive(serde::Serialize)]
    struct Overview<'a> {
        #[serde(flatten)]
        meta: Meta<'a>,
        #[serde(flatten)]
        parts: Value,
    }

    let insight = call.snapshot.get(&Key { kind: insight, ..resource.key.clone() });
    let parts = [Some(resource), insight.map(AsRef::as_ref)].into_iter().flatten().map(|part| {
        let (first, rest) = part.key.kind.name.split_at_checked(1).unwrap_or_default();
        Ok((first.to_lowercase() + rest, with_visible_rejections(call, call.visible(part).spec).to_value()?))
    });
    let r#type = format!("{}Overview", resource.key.kind);
    let meta = Meta { r#type: &r#type, ..resource.meta() };
    serde_json::to_string(&Overview { meta, parts: parts.collect::<serde_json::Result<_>>()? })
}

/// A rejection names a policy and may quote it, which the right to read a proxy does not cover.
fn with_visible_rejections(call: &Call, spec: Body) -> Body {
    let filter = |subscriptions: &mut Vec<Subscription>| {
        subscriptions
            .iter_mut()
            .for_each(|it| it.rejections = status::visible(call, std::mem::take(&mut it.rejections)));
    };
    spec.edited(|it: &mut DataplaneInsight| filter(&mut it.subscriptions))
        .edited(|it: &mut ZoneIngressInsight| filter(&mut it.subscriptions))
        .edited(|it: &mut ZoneEgressInsight| filter(&mut it.subscriptions))
}
