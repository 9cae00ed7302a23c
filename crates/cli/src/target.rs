//! From the words on a command line to kinds and resources.

use anyhow::{Result, bail};
use clap::Args;
use reqwest::StatusCode;
use serde::Deserialize;
use serde_json::Value;
use ursa_model::{Key, Kind, Labels, Registry, Scope, Str, Timestamp, label, read::replacement_for, syntax};

use crate::{
    client::{Listing, status_of},
    output::note,
    session::Session,
};

/// Takes a kind's name, plural or short name, in any case and with or without dashes.
pub fn kind(registry: &Registry, word: &str) -> Result<Kind> {
    let plain = |text: &str| text.replace('-', "").to_lowercase();
    let kinds = || registry.kinds().filter(|kind| !kind.internal);
    let is_word = |kind: &Kind| [kind.name, kind.plural, kind.short].iter().any(|name| plain(name) == plain(word));
    if let Some(kind) = kinds().find(is_word).filter(|_| !plain(word).is_empty()) {
        return Ok(kind);
    }
    if let Some(advice) = replacement_for(word) {
        bail!(advice);
    }
    match syntax::nearest(word, kinds().map(|kind| kind.plural)) {
        Some(meant) => bail!("{word:?} is not a type of resource; did you mean {meant}?"),
        None => {
            let all: Vec<&str> = kinds().filter(|kind| !kind.read_only).map(|kind| kind.plural).collect();
            bail!("{word:?} is not a type of resource; the types are: {}", all.join(", "))
        }
    }
}

/// The path of a kind's list, in one mesh or, if that is empty, in all.
pub fn list_path(kind: Kind, mesh: &str) -> Vec<&str> {
    let plural: &'static str = kind.plural;
    if kind.scope == Scope::Mesh && !mesh.is_empty() { vec!["meshes", mesh, plural] } else { vec![plural] }
}

/// The path of a resource, followed by `rest`.
pub fn path<'a>(key: &'a Key, rest: &[&'a str]) -> Vec<&'a str> {
    [&list_path(key.kind, &key.mesh), &[key.name.as_str()][..], rest].concat()
}

/// A resource or an overview, as the API returns it.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Item {
    #[serde(default)]
    pub mesh: Str,
    pub name: Str,
    #[serde(default)]
    pub labels: Labels,
    pub creation_time: Option<Timestamp>,
    #[serde(flatten)]
    pub rest: Value,
}

impl Item {
    /// The field `name`, or with no name all the other fields, as a `T`.
    pub fn part<T: serde::de::DeserializeOwned + Default>(&self, name: Option<&str>) -> T {
        T::deserialize(name.map_or(&self.rest, |name| &self.rest[name])).unwrap_or_default()
    }

    pub fn zone(&self) -> String {
        self.labels.value(label::ZONE).into()
    }
}

/// Where a named resource is.
#[derive(Args)]
pub struct Place {
    /// The mesh [default: the context's, or else default]
    #[arg(short, long)]
    pub mesh: Option<String>,
    /// Only what comes from this zone
    #[arg(short, long)]
    pub zone: Option<String>,
}

impl Place {
    /// Finds a resource by its stored name or, if that is unambiguous, by its display name.
    pub fn find(&self, session: &Session, kind: Kind, name: &str) -> Result<Key> {
        let mesh = if kind.scope == Scope::Mesh { session.mesh(self.mesh.as_deref())? } else { String::new() };
        let (key, client) = (Key::new(kind, &mesh, name), session.client()?);
        match client.json::<Item>(&path(&key, &[]), &[]) {
            Ok(item) if self.zone.as_ref().is_none_or(|zone| item.zone() == *zone) => return Ok(key),
            // It is there, but cannot be read.
            Err(error) if status_of(&error) == Some(StatusCode::CONFLICT) => return Ok(key),
            Err(error) if status_of(&error) != Some(StatusCode::NOT_FOUND) => return Err(error),
            _ => {}
        }
        let query = [self.filter(), vec![("name", name.into())]].concat();
        let mut found: Vec<Item> = client.list(&list_path(kind, &mesh), &query)?.parse()?;
        found.retain(|item| item.labels.has(label::DISPLAY_NAME, name));
        match found.as_slice() {
            [] => bail!(
                "{key} does not exist{}",
                self.zone.as_ref().map(|zone| format!(" in zone {zone}")).unwrap_or_default()
            ),
            [only] => Ok(Key::new(kind, mesh, only.name.clone())),
            several => {
                let names: Vec<String> =
                    several.iter().map(|item| format!("{} (zone {})", item.name, item.zone())).collect();
                bail!("{name} could be {}; give one of these names, or --zone", names.join(" or "))
            }
        }
    }

    pub fn filter(&self) -> Vec<(&'static str, String)> {
        self.zone.iter().map(|zone| ("filter[labels.kuma.io/zone]", zone.clone())).collect()
    }
}

/// Which resources of a kind to list.
#[derive(Args)]
pub struct Selection {
    #[command(flatten)]
    pub place: Place,
    /// List in every mesh
    #[arg(short = 'A', long, conflicts_with_all = ["mesh", "name"])]
    all_meshes: bool,
    /// List one page of this size, instead of everything
    #[arg(long, conflicts_with = "name", value_parser = clap::value_parser!(u16).range(1..=1000))]
    size: Option<u16>,
    /// Skip this many
    #[arg(long)]
    offset: Option<usize>,
}

impl Selection {
    pub fn list(
        &self,
        session: &Session,
        kind: Kind,
        rest: &[&str],
        query: &[(&'static str, String)],
    ) -> Result<Listing> {
        let mesh = self.mesh(session, kind)?;
        self.fetch(session, &[&list_path(kind, &mesh), rest].concat(), &[query, &self.place.filter()].concat())
    }

    /// Empty for every mesh.
    pub fn mesh(&self, session: &Session, kind: Kind) -> Result<String> {
        let in_mesh = kind.scope == Scope::Mesh && !self.all_meshes;
        if in_mesh { session.mesh(self.place.mesh.as_deref()) } else { Ok(String::new()) }
    }

    pub fn fetch(&self, session: &Session, path: &[&str], query: &[(&'static str, String)]) -> Result<Listing> {
        let offset = self.offset.unwrap_or(0);
        let Some(size) = self.size else {
            let mut listing = session.client()?.list(path, query)?;
            listing.items.drain(..offset.min(listing.items.len()));
            return Ok(listing);
        };
        let page = session.client()?.page(path, query, size.into(), offset)?;
        if page.next.is_some() {
            note(format!(
                "This is {} of {}; --offset {} goes on.",
                page.items.len(),
                page.total,
                offset + page.items.len()
            ));
        }
        Ok(page)
    }
}
