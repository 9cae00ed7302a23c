//! Dataplane, zone and user tokens: RS256 JWTs whose `kid` is the serial number of their signing key.

use std::{collections::BTreeMap, time::Duration};

use jiff::Timestamp;
use jsonwebtoken::{Algorithm, Header, Validation, errors::ErrorKind};
use serde::{Deserialize, Deserializer, Serialize, de::DeserializeOwned};

use crate::{Error, SigningKey, VerifyingKey};

/// Tokens are backdated by this many seconds, for verifiers whose clocks are behind.
const CLOCK_SKEW: i64 = 5;
/// A token is taken this many seconds early, since its issuer's clock may be ahead.
const EARLY_USE: i64 = 300;
/// In a token's header: another key's signature of the same payload, as a JWS with that left out.
const COSIGNATURE: &str = "ursa-cosignature";

/// Every claim that is not empty must fit the proxy.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct DataplaneClaims {
    pub name: String,
    pub mesh: String,
    /// The values allowed for each tag.
    #[serde(deserialize_with = "null_as_empty")]
    pub tags: BTreeMap<String, Vec<String>>,
    pub r#type: String,
    pub workload: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct ZoneClaims {
    pub zone: String,
    /// Any of `ingress`, `egress` and `cp`.
    #[serde(deserialize_with = "null_as_empty")]
    pub scope: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct UserClaims {
    pub name: String,
    #[serde(deserialize_with = "null_as_empty")]
    pub groups: Vec<String>,
}

/// A token's payload.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Token<C> {
    #[serde(flatten)]
    pub claims: C,
    #[serde(default, rename = "jti")]
    pub id: String,
    /// In seconds since the epoch, like the other times.
    #[serde(rename = "exp")]
    pub expires: Option<i64>,
    #[serde(rename = "nbf")]
    pub not_before: Option<i64>,
    #[serde(rename = "iat")]
    pub issued: Option<i64>,
    /// The key that it was verified by.
    #[serde(skip)]
    pub key_id: String,
}

/// A key with its serial number.
pub type Signer<'a> = (&'a SigningKey, &'a str);

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Invalid {
    #[error("the token is not an RS256 JWT with a key id")]
    Malformed,
    #[error("the token was not signed by this installation's key")]
    Signature,
    #[error("the token has expired")]
    Expired,
    #[error("the token is not valid yet: check the clocks")]
    NotYetValid,
}

/// With a `cosigner`, the token is also taken by a verifier that has only that key.
pub fn issue(
    claims: &impl Serialize,
    signer: Signer<'_>,
    cosigner: Option<Signer<'_>>,
    now: Timestamp,
    valid_for: Duration,
) -> Result<String, Error> {
    let backdated = Some(now.as_second() - CLOCK_SKEW);
    let expires = Some(now.checked_add(valid_for).map_err(|_| Error::Lifetime)?.as_second());
    let id = uuid::Uuid::new_v4().to_string();
    let token = Token { claims, id, expires, not_before: backdated, issued: backdated, key_id: String::new() };
    let sign = |(key, key_id): Signer<'_>, cosignature: Option<String>| {
        let mut header = Header::new(Algorithm::RS256);
        header.kid = Some(key_id.to_owned());
        cosignature.into_iter().for_each(|it| header.extras.insert(COSIGNATURE, it));
        jsonwebtoken::encode(&header, &token, &key.key)
    };
    let cosigned = cosigner.map(|cosigner| sign(cosigner, None)).transpose()?;
    Ok(sign(signer, cosigned.and_then(|it| with_payload(&it, "")))?)
}

/// The same token as its cosigner signed it. Nothing is verified.
pub fn cosigned(token: &str) -> Option<String> {
    let cosignature: String = jsonwebtoken::decode_header(token).ok()?.extras.get(COSIGNATURE).ok()??;
    with_payload(&cosignature, token.split('.').nth(1)?)
}

fn with_payload(token: &str, payload: &str) -> Option<String> {
    Some([token.split_once('.')?.0, payload, token.rsplit_once('.')?.1].join("."))
}

/// Which key the token claims to be signed by.
pub fn key_id(token: &str) -> Result<String, Invalid> {
    jsonwebtoken::decode_header(token).ok().and_then(|header| header.kid).ok_or(Invalid::Malformed)
}

/// The id by which a token can be revoked. Nothing is verified.
pub fn id(token: &str) -> Result<String, Invalid> {
    let token = jsonwebtoken::dangerous::insecure_decode::<Token<UserClaims>>(token);
    token.map(|token| token.claims.id).map_err(|_| Invalid::Malformed)
}

/// Checks the signature and the times, but not revocation.
pub fn verify<C: DeserializeOwned>(token: &str, key: &VerifyingKey, now: Timestamp) -> Result<Token<C>, Invalid> {
    let mut validation = Validation::new(Algorithm::RS256);
    validation.required_spec_claims.clear();
    (validation.validate_exp, validation.validate_nbf, validation.validate_aud) = (false, false, false);
    let token = match jsonwebtoken::decode::<Token<C>>(token, &key.0, &validation) {
        Ok(decoded) => Token { key_id: decoded.header.kid.unwrap_or_default(), ..decoded.claims },
        Err(error) if matches!(error.kind(), ErrorKind::InvalidSignature) => return Err(Invalid::Signature),
        Err(_) => return Err(Invalid::Malformed),
    };
    if token.expires.is_some_and(|expires| now.as_second() >= expires) {
        return Err(Invalid::Expired);
    }
    if token.not_before.is_some_and(|not_before| now.as_second() + EARLY_USE < not_before) {
        return Err(Invalid::NotYetValid);
    }
    Ok(token)
}

/// Whether a revocation secret lists this token id. Ids are separated by commas or white space.
pub fn is_revoked(revocations: &[u8], id: &str) -> bool {
    let list = revocations.strip_prefix("\u{feff}".as_bytes()).unwrap_or(revocations);
    let mut ids = list.split(|byte| *byte == b',' || byte.is_ascii_whitespace());
    !id.is_empty() && ids.any(|listed| listed.eq_ignore_ascii_case(id.as_bytes()))
}

fn null_as_empty<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(deserializer: D) -> Result<T, D::Error> {
    Option::deserialize(deserializer).map(Option::unwrap_or_default)
}
