//! Proxies of every type, each joined with its insight: a list to search, and totals by zone.

mod row;
mod summary;

pub(crate) use row::ProxyRow;
use row::{Member, Role};
pub(crate) use summary::{Summary, summary};
use ursa_model::{Timestamp, choices};

use crate::{
    Problem,
    call::{Answer, Call},
    list,
    search::Words,
};

pub(crate) const PARAMETERS: &[&str] = &["mesh", "zone", "role", "state", "version", "search", "size", "offset"];

choices! {
    pub enum Wanted {
        Online = "online",
        Offline = "offline",
        Rejecting = "rejecting",
        Expiring = "expiring",
    }
}

/// `GET /_proxies`. A mesh's proxies include the zone proxies that serve every mesh.
pub(crate) fn proxies(call: &Call) -> Answer {
    call.allow_only(PARAMETERS)?;
    let (role, state) = (choice(call, "role", Role::ALL)?, choice(call, "state", Wanted::ALL)?);
    let (zone, version) = (call.parameter("zone"), call.parameter("version"));
    let (words, now) = (Words::of(call), Timestamp::now());
    let is_in = |member: &Member<'_>, state| match state {
        Wanted::Online => member.is_online(),
        Wanted::Offline => !member.is_online(),
        Wanted::Rejecting => member.is_rejecting(),
        Wanted::Expiring => member.is_expiring(now),
    };
    let keep = |member: &Member<'_>| {
        zone.is_none_or(|zone| member.zone() == zone)
            && role.is_none_or(|role| member.role() == role)
            && state.is_none_or(|state| is_in(member, state))
            && version.is_none_or(|version| member.versions().contains(&version))
            && words.are_in(|| member.texts())
    };
    let found: Vec<_> = Member::all(call, call.parameter("mesh")).filter(keep).collect();
    list::page(call, &found, |member| serde_json::to_string(&member.row(now)))
}

fn choice<T: Copy + ToString>(call: &Call, name: &str, all: &[T]) -> Result<Option<T>, Problem> {
    let Some(text) = call.parameter(name) else { return Ok(None) };
    let names = || all.iter().map(T::to_string).collect::<Vec<_>>().join(", ");
    let found = all.iter().find(|it| it.to_string() == text);
    found.map(|it| Some(*it)).ok_or_else(|| Problem::field(name, format!("must be one of: {}", names())))
}
