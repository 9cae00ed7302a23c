//! Who is calling, and what they may do.

use std::net::{IpAddr, SocketAddr};

use axum::{
    extract::ConnectInfo,
    http::{StatusCode, Uri, header, request::Parts, uri::Authority},
};
use serde::Serialize;
pub use ursa_model::ADMIN_GROUP;
use ursa_model::Kind;

use crate::{
    Api, Problem,
    roles::{Rule, Target, Verb},
};

const AUTHENTICATED_GROUP: &str = "mesh-system:authenticated";

/// What a caller with no token may do, when not on loopback.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Anonymous {
    None,
    Read,
    Write,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct User {
    pub name: String,
    pub groups: Vec<String>,
}

/// Each level includes those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Access {
    None,
    Read,
    Write,
    /// Secrets, inline keys and tokens.
    Admin,
}

impl Anonymous {
    fn access(self) -> Access {
        match self {
            Self::None => Access::None,
            Self::Read => Access::Read,
            Self::Write => Access::Write,
        }
    }
}

impl Access {
    fn needed_to(verb: Verb, kind: Option<Kind>) -> Self {
        match verb {
            _ if kind.is_some_and(|kind| kind.admin_only) => Self::Admin,
            Verb::Read => Self::Read,
            Verb::Write | Verb::Delete => Self::Write,
        }
    }
}

#[derive(Clone)]
pub(crate) struct Caller {
    pub user: User,
    /// What it may do everywhere. Its rules add to that.
    pub access: Access,
    rules: Vec<Rule>,
    anonymous: bool,
}

impl Caller {
    pub fn of(api: &Api, request: &Parts) -> Result<Self, Problem> {
        if let Some(credentials) = request.headers.get(header::AUTHORIZATION) {
            let refuse = |reason| Problem::new(StatusCode::UNAUTHORIZED, reason);
            let (scheme, token) = credentials.to_str().unwrap_or_default().split_once(' ').unwrap_or_default();
            // Other schemes are meant for a reverse proxy in front of the API.
            if scheme.eq_ignore_ascii_case("bearer") {
                return api.tokens.authenticate(token.trim()).map(|user| Self::known(api, user)).map_err(refuse);
            }
        }
        if api.settings.loopback_is_admin && is_local(request) {
            return Ok(Self::known(api, User { name: ADMIN_GROUP.into(), groups: vec![ADMIN_GROUP.into()] }));
        }
        let user = User { name: "mesh-system:anonymous".into(), groups: vec!["mesh-system:unauthenticated".into()] };
        Ok(Self { user, access: api.settings.anonymous.access(), rules: Vec::new(), anonymous: true })
    }

    fn known(api: &Api, mut user: User) -> Self {
        let admin = user.name == ADMIN_GROUP || user.groups.iter().any(|group| group == ADMIN_GROUP);
        user.groups.push(AUTHENTICATED_GROUP.into());
        let (access, rules) = match &api.settings.roles {
            _ if admin => (Access::Admin, Vec::new()),
            // A user could always leave out the token.
            Some(roles) => (api.settings.anonymous.access(), roles().rules_of(&user)),
            None => (Access::Write, Vec::new()),
        };
        Self { user, access, rules, anonymous: false }
    }

    /// Turns away, before a body is read, whoever could be allowed nothing of the kind.
    pub fn admit(&self, changes: bool) -> Result<(), Problem> {
        let needed = if changes { Access::Write } else { Access::Read };
        if self.access >= needed || self.anonymous {
            return self.require(needed);
        }
        if self.rules.iter().any(|rule| !changes || rule.changes_anything()) {
            return Ok(());
        }
        Err(self.lacks_role(if changes { "change anything" } else { "read anything" }))
    }

    pub fn may(&self, verb: Verb, target: Target<'_>) -> bool {
        self.access >= Access::needed_to(verb, target.kind) || self.rules.iter().any(|rule| rule.allows(verb, target))
    }

    pub fn authorize(&self, verb: Verb, target: Target<'_>) -> Result<(), Problem> {
        let needed = Access::needed_to(verb, target.kind);
        if self.may(verb, target) {
            Ok(())
        } else if self.anonymous || needed == Access::Admin {
            self.require(needed)
        } else {
            let place = target.mesh.map_or("every mesh".into(), |mesh| format!("mesh {mesh:?}"));
            Err(self.lacks_role(&format!("{verb} {} in {place}", target.kind.map_or("every type", |kind| kind.name))))
        }
    }

    /// For a list over all meshes, which shows only those that the caller may read.
    pub fn authorize_somewhere(&self, kind: Kind) -> Result<(), Problem> {
        if self.rules.iter().any(|rule| rule.allows_somewhere(Verb::Read, Some(kind))) {
            return Ok(());
        }
        self.authorize(Verb::Read, Target { kind: Some(kind), mesh: None })
    }

    fn lacks_role(&self, action: &str) -> Problem {
        let advice = "an admin grants that in the file URSA_API_SERVER_AUTHZ_ROLES_FILE";
        Problem::new(StatusCode::FORBIDDEN, format!("no role lets {:?} {action}; {advice}", self.user.name))
    }

    pub fn require(&self, needed: Access) -> Result<(), Problem> {
        if self.access >= needed {
            Ok(())
        } else if self.anonymous {
            let whose = if needed == Access::Admin { "an admin's" } else { "a user" };
            let advice = "send `Authorization: Bearer TOKEN`; `ursactl generate user-token` makes one";
            Err(Problem::new(StatusCode::UNAUTHORIZED, format!("this needs {whose} token: {advice}")))
        } else {
            Err(Problem::new(StatusCode::FORBIDDEN, format!("this is only for members of the group {ADMIN_GROUP}")))
        }
    }
}

/// The host and port that the caller asked for.
pub(crate) fn authority(request: &Parts) -> Option<Authority> {
    request.uri.authority().cloned().or_else(|| request.headers.get(header::HOST)?.to_str().ok()?.parse().ok())
}

/// Whether a program on this machine made the request itself, and not for a remote caller or a web page.
fn is_local(request: &Parts) -> bool {
    let is_loopback = |ip: IpAddr| ip.to_canonical().is_loopback();
    let peer = request.extensions.get::<ConnectInfo<SocketAddr>>();
    let (Some(peer), Some(authority)) = (peer, authority(request)) else { return false };
    let host = authority.host().trim_matches(['[', ']']);
    let headers = &request.headers;
    let same_origin = |origin: &[u8]| Uri::try_from(origin).is_ok_and(|origin| origin.authority() == Some(&authority));
    is_loopback(peer.ip())
        && (host.eq_ignore_ascii_case("localhost") || host.parse().is_ok_and(is_loopback))
        && !["forwarded", "x-forwarded-for", "x-real-ip"].iter().any(|name| headers.contains_key(*name))
        && headers.get_all(header::ORIGIN).iter().all(|origin| same_origin(origin.as_bytes()))
        && headers.get_all("sec-fetch-site").iter().all(|site| site == "same-origin" || site == "none")
}
