//! Who may join. A zone is sent every mesh's CA key, so this is the mesh's front door.

use std::{
    net::{IpAddr, SocketAddr},
    str::FromStr,
    sync::Arc,
};

use async_trait::async_trait;
use axum::extract::ConnectInfo;
use ipnet::IpNet;
use tonic::{Request, Status};
use ursa_identity::token::ZoneClaims;
use ursa_model::Str;

use crate::{greeting, is_zone_name};

pub struct Auth {
    pub mode: AuthMode,
    pub exemptions: Vec<Exemption>,
    pub tokens: Arc<dyn ZoneTokens>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AuthMode {
    Token,
    TokenOrLoopback,
    None,
}

#[async_trait]
pub trait ZoneTokens: Send + Sync + 'static {
    /// The claims of a token that is genuine, current and not revoked, or a sentence that says why it is not.
    async fn verify(&self, token: &str) -> Result<ZoneClaims, String>;
}

/// Lets one zone join with no token from one range of addresses. Written `east=10.1.0.0/16`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Exemption {
    zone: Str,
    from: IpNet,
}

impl FromStr for Exemption {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parts = text.split_once('=').filter(|(zone, _)| is_zone_name(zone));
        let parsed = parts.and_then(|(zone, from)| Some(Self { zone: zone.into(), from: from.parse().ok()? }));
        parsed.ok_or_else(|| format!("{text:?} is not a zone and a range of addresses, such as east=10.1.0.0/16"))
    }
}

/// Who a request says that it is from.
pub(super) struct Caller {
    pub zone: Str,
    pub token: Option<String>,
    pub address: Option<IpAddr>,
}

impl Caller {
    pub fn of<T>(request: &Request<T>) -> Result<Self, Status> {
        let header = |name| request.metadata().get(name).and_then(|value| value.to_str().ok());
        let zone = header(greeting::ZONE_HEADER).filter(|zone| is_zone_name(zone));
        let token = header(greeting::TOKEN_HEADER).map(|token| token.strip_prefix("Bearer ").unwrap_or(token).trim());
        Ok(Self {
            zone: zone
                .ok_or_else(|| Status::invalid_argument("the client-id header must hold a valid zone name"))?
                .into(),
            token: token.filter(|token| !token.is_empty()).map(str::to_owned),
            address: request.extensions().get::<ConnectInfo<SocketAddr>>().map(|peer| peer.ip()),
        })
    }
}

impl Auth {
    pub(super) async fn admit(&self, Caller { zone, token, address }: &Caller) -> Result<(), Status> {
        if self.mode == AuthMode::None {
            return Ok(());
        }
        let how = || format!("`ursactl generate zone-token --zone {zone} --scope cp` makes one");
        let Some(token) = token else {
            if address.is_some_and(|address| self.needs_no_token(zone, address)) {
                return Ok(());
            }
            let message = format!("a zone needs a token in URSA_MULTIZONE_ZONE_KDS_TOKEN to join; {}", how());
            return Err(Status::unauthenticated(message));
        };
        let claims = self.tokens.verify(token).await.map_err(Status::unauthenticated)?;
        if claims.zone != *zone || !claims.scope.iter().any(|scope| scope == "cp") {
            return Err(Status::permission_denied(format!(
                "the token must be for zone {zone} and scope cp; {}",
                how()
            )));
        }
        Ok(())
    }

    fn needs_no_token(&self, zone: &str, address: IpAddr) -> bool {
        (self.mode == AuthMode::TokenOrLoopback && address.is_loopback())
            || self.exemptions.iter().any(|exempt| exempt.zone == zone && exempt.from.contains(&address))
    }
}
