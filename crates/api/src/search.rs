//! `GET /_search`: one list over several types.

use std::collections::BTreeSet;

use ursa_model::{Kind, Resource, Scope, Str};

use crate::{
    Problem,
    call::{Answer, Call},
    list, status,
};

pub(crate) const PARAMETERS: &[&str] = &["types", "mesh", "search", "size", "offset"];

/// What someone typed. Each word must be part of some text of a resource, in either case.
pub(crate) struct Words(Vec<String>);

impl Words {
    pub fn of(call: &Call) -> Self {
        Self(call.parameter("search").unwrap_or_default().split_whitespace().map(str::to_owned).collect())
    }

    pub fn are_in<'a, I: Iterator<Item = &'a Str>>(&self, texts: impl Fn() -> I) -> bool {
        let holds = |text: &Str, word: &str| {
            text.as_bytes().windows(word.len()).any(|part| part.eq_ignore_ascii_case(word.as_bytes()))
        };
        self.0.iter().all(|word| texts().any(|text| holds(text, word)))
    }
}

/// In the order of the types, and then by mesh and name. It leaves out what the caller may not read.
pub(crate) fn answer(call: &Call) -> Answer {
    call.allow_only(PARAMETERS)?;
    let (words, mesh) = (Words::of(call), call.parameter("mesh"));
    let mut found: Vec<&Resource> = Vec::new();
    for kind in kinds(call)? {
        let (name, mesh) = (Str::new_static(kind.name), mesh.filter(|_| kind.scope == Scope::Mesh));
        let readable = call.snapshot.entries(kind, mesh).filter(|(key, _)| call.may_read(key));
        found.extend(readable.map(|(_, it)| &**it).filter(|it| {
            words.are_in(|| [&it.key.name, &name].into_iter().chain(it.labels.iter().map(|(_, value)| value)))
        }));
    }
    list::page(call, &found, |resource| status::shown(call, resource))
}

/// Those in `types`, or else all that operators write. Secrets are never searched, as each read of one is audited.
fn kinds(call: &Call) -> Result<Vec<Kind>, Problem> {
    let all = call.api.store.registry().kinds().filter(|kind| !kind.internal && !kind.read_only && !kind.admin_only);
    let Some(names) = call.parameter("types") else { return Ok(all.collect()) };
    let find = |name| {
        let odd = || Problem::field("types", format!("{name:?} is not a type that can be searched"));
        all.clone().find(|kind| kind.name == name).ok_or_else(odd)
    };
    let mut seen = BTreeSet::new();
    names.split(',').filter(|name| seen.insert(*name)).map(find).collect()
}
