//! Who is calling, and what they may do.

use std::net::{IpAddr, SocketAddr};

use axum::{
    extract::ConnectInfo,
    http::{StatusCode, Uri, header, request::Parts, uri::Authority},
};
use serde::Serialize;

use crate::{Api, Problem};

pub const ADMIN_GROUP: &str = "mesh-system:admin";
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

pub(crate) struct Caller {
    pub user: User,
    pub access: Access,
    anonymous: bool,
}

impl Caller {
    pub fn of(api: &Api, request: &Parts) -> Result<Self, Problem> {
        if let Some(credentials) = request.headers.get(header::AUTHORIZATION) {
            let refuse = |reason| Problem::new(StatusCode::UNAUTHORIZED, reason);
            let (scheme, token) = credentials.to_str().unwrap_or_default().split_once(' ').unwrap_or_default();
            // Other schemes are meant for a reverse proxy in front of the API.
            if scheme.eq_ignore_ascii_case("bearer") {
                return api.tokens.authenticate(token.trim()).map(Self::known).map_err(refuse);
            }
        }
        if api.settings.loopback_is_admin && is_local(request) {
            return Ok(Self::known(User { name: ADMIN_GROUP.into(), groups: vec![ADMIN_GROUP.into()] }));
        }
        let access = match api.settings.anonymous {
            Anonymous::None => Access::None,
            Anonymous::Read => Access::Read,
            Anonymous::Write => Access::Write,
        };
        let user = User { name: "mesh-system:anonymous".into(), groups: vec!["mesh-system:unauthenticated".into()] };
        Ok(Self { user, access, anonymous: true })
    }

    fn known(mut user: User) -> Self {
        let admin = user.name == ADMIN_GROUP || user.groups.iter().any(|group| group == ADMIN_GROUP);
        user.groups.push(AUTHENTICATED_GROUP.into());
        Self { user, access: if admin { Access::Admin } else { Access::Write }, anonymous: false }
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
