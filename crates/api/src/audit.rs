//! The record of who did what. It names resources, and never holds their content.

use std::net::{IpAddr, SocketAddr};

use axum::{
    extract::ConnectInfo,
    http::{Method, StatusCode, request::Parts},
};
use ursa_model::Key;

use crate::{Problem, User};

/// The target of the log's events.
pub const AUDIT_TARGET: &str = "ursa::audit";

/// Whoever made a request.
#[derive(Clone)]
pub(crate) struct Actor {
    user: String,
    groups: String,
    address: Option<IpAddr>,
}

macro_rules! audit {
    ($actor:expr, $($fields:tt)*) => {{
        let Actor { user, groups, address } = $actor;
        let address = address.map(tracing::field::display);
        tracing::info!(target: AUDIT_TARGET, user, groups, address, $($fields)*)
    }};
}

impl Actor {
    /// There is no user if the token is no good.
    pub fn new(user: Option<&User>, request: &Parts) -> Self {
        let (user, groups) = user.map(|user| (user.name.clone(), user.groups.join(","))).unwrap_or_default();
        Self { user, groups, address: request.extensions.get::<ConnectInfo<SocketAddr>>().map(|peer| peer.ip()) }
    }

    pub fn did(&self, action: &str, Key { kind, mesh, name }: &Key, revision: Option<u64>) {
        audit!(self, kind = kind.name, mesh = mesh.as_str(), name = name.as_str(), revision, "{action}");
    }

    pub fn issued_token(&self, subject: &str, id: &str, valid_for: &str) {
        audit!(self, subject, token_id = id, valid_for, "issued a token");
    }

    pub fn accepted_global(&self) {
        audit!(self, "accepted global");
    }

    /// Notes a lack of rights, and a write that may or may not have been made.
    pub fn was_answered(&self, method: &Method, path: &str, problem: &Problem) {
        let (status, reason) = (problem.status(), problem.detail());
        let action = match status {
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => "refused",
            _ if status.is_server_error() && method != Method::GET => "failed",
            _ => return,
        };
        audit!(self, method = method.as_str(), path, reason, "{action}");
    }
}
