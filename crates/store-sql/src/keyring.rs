//! Encrypts the rows that hold secrets, with AES-256-GCM. A row is `sealed:<key's id>:<nonce and ciphertext>`.

use std::{borrow::Cow, str::FromStr};

use aws_lc_rs::{
    aead::{AES_256_GCM, Aad, NONCE_LEN, Nonce, RandomizedNonceKey},
    digest::{SHA256, digest},
};
use base64::{Engine, engine::general_purpose::STANDARD};
use ursa_model::{Key, Kind};

const PREFIX: &str = "sealed:";
/// In place of the first key, has secrets stored unencrypted while the other keys still read.
const PLAIN: &str = "plain";

/// The first key encrypts, and any decrypts. The default has none.
#[derive(Default)]
pub struct Keyring {
    keys: Vec<(String, RandomizedNonceKey)>,
    plain_first: bool,
}

/// Never quotes the text.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum BadKeyring {
    #[error("line {0} is not 32 bytes as base64; `openssl rand -base64 32` makes a key")]
    Line(usize),
    #[error("it holds no key; `openssl rand -base64 32` makes one")]
    Empty,
}

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum SealError {
    #[error(
        "it is encrypted with the key {needed}, and the keys given are: {given}; \
         add that key to the file in URSA_STORE_ENCRYPTION_KEY_FILE"
    )]
    UnknownKey { needed: String, given: String },
    #[error("its encrypted text is damaged, or belongs to another resource")]
    Damaged,
    #[error("it cannot be encrypted")]
    Failed,
}

/// One key on each line. Blank lines and those that start with `#` are skipped.
impl FromStr for Keyring {
    type Err = BadKeyring;

    fn from_str(text: &str) -> Result<Self, BadKeyring> {
        let lines = (1..).zip(text.trim_start_matches('\u{feff}').lines().map(str::trim));
        let mut keyring = Self::default();
        for (number, line) in lines.filter(|(_, line)| !line.is_empty() && !line.starts_with('#')) {
            if line == PLAIN {
                keyring.plain_first |= keyring.keys.is_empty();
                continue;
            }
            let bytes = STANDARD.decode(line).map_err(|_| BadKeyring::Line(number))?;
            let key = RandomizedNonceKey::new(&AES_256_GCM, &bytes).map_err(|_| BadKeyring::Line(number))?;
            let id = digest(&SHA256, &bytes).as_ref().iter().take(6).map(|byte| format!("{byte:02x}")).collect();
            keyring.keys.push((id, key));
        }
        if keyring.keys.is_empty() && !keyring.plain_first { Err(BadKeyring::Empty) } else { Ok(keyring) }
    }
}

pub(crate) fn holds_secrets(kind: Kind) -> bool {
    kind.admin_only || kind.inline_keys
}

impl Keyring {
    /// Whether a stored secret is as [`Self::seal`] would write it.
    pub(crate) fn is_current(&self, stored: &str) -> bool {
        parts(stored).map(|(id, _)| id) == self.first().map(|(id, _)| id.as_str())
    }

    pub(crate) fn seal(&self, key: &Key, text: String) -> Result<String, SealError> {
        let Some((id, cipher)) = self.first().filter(|_| holds_secrets(key.kind)) else { return Ok(text) };
        let mut bytes = text.into_bytes();
        let nonce = cipher.seal_in_place_append_tag(binding(key), &mut bytes).map_err(|_| SealError::Failed)?;
        Ok(format!("{PREFIX}{id}:{}", STANDARD.encode([nonce.as_ref().as_slice(), &bytes].concat())))
    }

    pub(crate) fn open<'a>(&self, key: &Key, stored: &'a str) -> Result<Cow<'a, str>, SealError> {
        let Some((needed, sealed)) = parts(stored) else { return Ok(stored.into()) };
        let Some((_, cipher)) = self.keys.iter().find(|(id, _)| id == needed) else {
            let given = self.keys.iter().map(|(id, _)| id.clone()).reduce(|all, id| format!("{all}, {id}"));
            return Err(SealError::UnknownKey { needed: needed.into(), given: given.unwrap_or("none".into()) });
        };
        let decrypt = || {
            let mut bytes = STANDARD.decode(sealed).ok()?;
            let (nonce, ciphertext) = bytes.split_first_chunk_mut::<NONCE_LEN>()?;
            let text = cipher.open_in_place(Nonce::assume_unique_for_key(*nonce), binding(key), ciphertext).ok()?;
            String::from_utf8(text.to_vec()).ok()
        };
        decrypt().map(Cow::Owned).ok_or(SealError::Damaged)
    }

    fn first(&self) -> Option<&(String, RandomizedNonceKey)> {
        self.keys.first().filter(|_| !self.plain_first)
    }
}

fn parts(stored: &str) -> Option<(&str, &str)> {
    stored.strip_prefix(PREFIX)?.split_once(':')
}

/// So that a row cannot be passed off as another.
fn binding(key: &Key) -> Aad<String> {
    Aad::from(format!("{}\0{}\0{}", key.kind, key.mesh, key.name))
}

#[cfg(test)]
mod tests {
    use ursa_model::{Dataplane, Secret};

    use super::*;

    fn keyring(fills: &[u8]) -> Keyring {
        let lines = fills.iter().map(|fill| STANDARD.encode([*fill; 32]) + "\r\n");
        lines.fold("\u{feff}# ours\r\n\r\n".to_owned(), |text, line| text + &line).parse().unwrap()
    }

    #[test]
    fn a_row_opens_only_with_its_key_and_under_its_own_name() {
        let (own, other) = (Key::of::<Secret>("m", "own"), Key::of::<Secret>("m", "other"));
        let sealed = keyring(&[1]).seal(&own, "hunter2".into()).unwrap();
        assert_ne!(sealed, keyring(&[1]).seal(&own, "hunter2".into()).unwrap());
        assert_eq!(keyring(&[2, 1]).open(&own, &sealed).unwrap(), "hunter2");
        assert_eq!(keyring(&[1]).open(&other, &sealed), Err(SealError::Damaged));
        assert_eq!(keyring(&[1]).open(&own, &sealed[..sealed.len() - 4]), Err(SealError::Damaged));
        assert!(matches!(keyring(&[2]).open(&own, &sealed), Err(SealError::UnknownKey { .. })));
        assert_eq!(keyring(&[1]).seal(&Key::of::<Dataplane>("m", "web"), "{}".into()).unwrap(), "{}");
    }

    #[test]
    fn a_file_of_keys_is_refused_by_line() {
        assert_eq!("# none\n".parse::<Keyring>().err(), Some(BadKeyring::Empty));
        assert_eq!("plain\nhunter2".parse::<Keyring>().err(), Some(BadKeyring::Line(2)));
        assert_eq!(STANDARD.encode([0; 16]).parse::<Keyring>().err(), Some(BadKeyring::Line(1)));
    }
}
