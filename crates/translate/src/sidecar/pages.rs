//! The pages of [`super::dynamic_config`], for a launcher that subscribes to them itself.
//!
//! They keep the form of routes with direct responses. SotW cannot say that a route is gone, so both route
//! configurations always exist.

use std::sync::Arc;

use ursa_engine::{Query, View};
use ursa_envoy::{Encoded, Layer};

use super::{
    Describe, Own,
    dynamic_config::answer,
    names::{self, Records},
};
use crate::{
    Proxy, Purpose, Translation,
    envoy::route::{RouteConfiguration, VirtualHost},
};

const TELEMETRY: &str = "telemetry";
const NAMES: &str = "names";

pub(crate) fn translate(view: &View<'_>, launcher: &Proxy) -> Option<Translation> {
    let proxy = Proxy { purpose: Purpose::Serve, ..launcher.clone() };
    let subject = view.get(&Describe(proxy.clone()));
    let subject = subject.as_ref().as_ref()?;
    let names = view.get(&Names(Records::of(view, subject, &proxy.node)));
    let own = view.get(&Own(proxy));

    let mut translation = Translation::default();
    translation.config.caller = subject.caller.clone();
    translation.config.routes.push(names);
    translation.config.routes.push(Arc::new(layer(TELEMETRY, own.as_ref().as_ref()?.pages.iter().cloned())));
    Some(translation)
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct Names(Option<Records>);

impl Query for Names {
    type Output = Layer;

    fn compute(&self, view: &View<'_>) -> Layer {
        layer(NAMES, self.0.iter().map(|records| (names::PATH, (*view.get(records)).clone())))
    }
}

fn layer(name: &str, pages: impl Iterator<Item = (&'static str, String)>) -> Layer {
    let routes = pages.map(|(path, body)| answer(path, 200, Some(body))).collect();
    let virtual_hosts = vec![VirtualHost { routes, ..Default::default() }];
    let configuration = RouteConfiguration { name: name.into(), virtual_hosts, ..Default::default() };
    Layer::new(vec![Arc::new(Encoded::new(name, &configuration))])
}
