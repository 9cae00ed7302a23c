use serde::{Deserialize, Serialize};
use ursa_model::{
    Labels, Str,
    policy::{Match, SpiffeIdMatchType},
    preview::Named,
};

use crate::mtls::tag_id;

/// Whom one port lets in.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Guard {
    pub takes_plain_text: bool,
    pub takes_mtls: bool,
    /// The first that fits a caller decides, and with none it is denied. `None` where nobody is checked.
    pub permits: Option<Vec<Permit>>,
}

/// One entry of a permission, for callers that meet all its needs.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Permit {
    pub policy: Named,
    /// Its place in the spec, such as `from[0]`.
    pub entry: Str,
    pub action: Action,
    pub needs: Vec<Need>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Action {
    Allow,
    AllowWithShadowDeny,
    Deny,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Need {
    /// A name in the caller's certificate.
    Name(Str),
    NamePrefix(Str),
    ServerName(Str),
}

/// What a caller presents.
#[derive(Clone, Copy)]
pub struct Credentials<'a> {
    pub names: &'a [Str],
    /// `None` for plain text.
    pub server_name: Option<&'a str>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Decision<'a> {
    By(&'a Permit),
    NoPermit,
    Unchecked,
    NeedsMtls,
    LacksMtls,
    NoCertificate,
}

impl Need {
    pub fn of_tags(mesh: &str, tags: &Labels) -> Vec<Self> {
        tags.iter().map(|(key, value)| Self::Name(tag_id(mesh, key, value))).collect()
    }

    pub fn of_match(wanted: &Match) -> Vec<Self> {
        let identity = wanted.spiffe_id.as_ref().map(|id| match id.r#type {
            SpiffeIdMatchType::Exact => Self::Name(id.value.clone()),
            SpiffeIdMatchType::Prefix => Self::NamePrefix(id.value.clone()),
        });
        identity.into_iter().chain(wanted.sni.as_ref().map(|sni| Self::ServerName(sni.value.clone()))).collect()
    }

    pub fn is_met(&self, caller: Credentials<'_>) -> bool {
        let Some(server_name) = caller.server_name else { return false };
        match self {
            Self::Name(name) => caller.names.contains(name),
            Self::NamePrefix(start) => caller.names.iter().any(|name| name.starts_with(start.as_str())),
            Self::ServerName(name) => name == server_name,
        }
    }

    fn implies(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Name(own) | Self::NamePrefix(own), Self::NamePrefix(start)) => own.starts_with(start.as_str()),
            _ => self == other,
        }
    }
}

impl Permit {
    /// Whether it fits every caller that `other` fits.
    pub(crate) fn covers(&self, other: &Self) -> bool {
        self.needs.iter().all(|need| other.needs.iter().any(|narrower| narrower.implies(need)))
    }
}

impl Guard {
    pub fn decide(&self, caller: Credentials<'_>) -> Decision<'_> {
        match (caller.server_name, &self.permits) {
            (None, _) if self.takes_plain_text => Decision::Unchecked,
            (None, _) => Decision::NeedsMtls,
            _ if !self.takes_mtls => Decision::LacksMtls,
            _ if caller.names.is_empty() => Decision::NoCertificate,
            (_, None) => Decision::Unchecked,
            (_, Some(permits)) => {
                let first = permits.iter().find(|permit| permit.needs.iter().all(|need| need.is_met(caller)));
                first.map_or(Decision::NoPermit, Decision::By)
            }
        }
    }
}

impl Decision<'_> {
    pub fn allows(self) -> bool {
        matches!(self, Self::Unchecked) || matches!(self, Self::By(permit) if permit.action != Action::Deny)
    }

    pub fn policy(self) -> Option<Named> {
        if let Self::By(permit) = self { Some(permit.policy.clone()) } else { None }
    }

    pub fn reason(self) -> String {
        match self {
            Self::By(Permit { policy, entry, action, .. }) => match action {
                Action::Allow => format!("allowed by {policy}, {entry}"),
                Action::AllowWithShadowDeny => format!("allowed by {policy}, {entry}, and counted as a shadow denial"),
                Action::Deny => format!("denied by {policy}, {entry}"),
            },
            Self::NoPermit => "denied, as no permission matches the caller".into(),
            Self::Unchecked => "allowed, as permissions do not apply to calls without mTLS".into(),
            Self::NeedsMtls => "denied, as the server takes only mTLS and the caller sends plain text".into(),
            Self::LacksMtls => "denied, as the caller uses mTLS and the server has none".into(),
            Self::NoCertificate => "denied, as the caller gets no certificate".into(),
        }
    }
}
