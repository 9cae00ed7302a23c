//! Facts from outside the store. Translation does no I/O, so it lists what it wants and is given the answers.

use std::{collections::BTreeSet, net::IpAddr};

use ursa_engine::{Input, Query, View};
use ursa_model::{Blob, Secret, Str, common::DataSource};

use super::{index::Wanted, object};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Lookup {
    /// EDS carries only IP addresses, so the control plane resolves names.
    Host(Str),
    File(Str),
    /// A variable in the control plane's environment.
    Variable(Str),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Answer {
    Addresses(BTreeSet<IpAddr>),
    Content(Blob),
}

impl Lookup {
    pub(super) fn host(address: &Str) -> Option<Self> {
        (!address.is_empty() && address.parse::<IpAddr>().is_err()).then(|| Self::Host(address.clone()))
    }
}

impl Input for Lookup {
    type Value = Option<Answer>;
}

/// Everything that resources name outside the store.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Lookups;

impl Query for Lookups {
    type Output = BTreeSet<Lookup>;

    fn compute(&self, view: &View<'_>) -> Self::Output {
        view.read(&Wanted).iter().cloned().collect()
    }
}

/// The IP addresses that an address stands for: itself, or what its name resolved to.
pub fn addresses(view: &View<'_>, address: &Str) -> Vec<Str> {
    let Some(lookup) = Lookup::host(address) else {
        return Some(address.clone()).filter(|address| !address.is_empty()).into_iter().collect();
    };
    match &*view.read(&lookup) {
        Some(Answer::Addresses(found)) => found.iter().map(|ip| ip.to_string().into()).collect(),
        _ => Vec::new(),
    }
}

pub fn read_source(view: &View<'_>, mesh: &str, source: &DataSource) -> Option<Blob> {
    if let Some(name) = &source.secret {
        return object::<Secret>(view, mesh, name).map(|secret| secret.data.clone());
    }
    if let Some(path) = &source.file {
        return content(view, &Lookup::File(path.clone()));
    }
    source.inline_bytes().map(Blob::new)
}

pub fn content(view: &View<'_>, lookup: &Lookup) -> Option<Blob> {
    match &*view.read(lookup) {
        Some(Answer::Content(content)) => Some(content.clone()),
        _ => None,
    }
}
