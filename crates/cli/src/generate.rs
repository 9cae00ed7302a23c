use std::{
    collections::BTreeMap,
    fs,
    io::Write,
    os::unix::fs::OpenOptionsExt,
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, Result};
use base64::{Engine, engine::general_purpose::STANDARD};
use clap::{Args, Subcommand};
use serde::Serialize;
use serde_json::{Value, json};
use ursa_identity::{
    CA_LIFETIME, SigningKey,
    token::{self, DataplaneClaims, UserClaims, ZoneClaims},
};
use ursa_model::{Blob, Timestamp};

use crate::{
    output::{note, print},
    session::Session,
};

#[derive(Subcommand)]
pub enum Command {
    /// A token with which proxies join a mesh. Each option that is given narrows it
    DataplaneToken {
        /// The mesh [default: the context's, or else default]
        #[arg(short, long)]
        mesh: Option<String>,
        /// The Dataplane's name
        #[arg(long)]
        name: Option<String>,
        /// The values that a tag may have
        #[arg(long = "tag", value_name = "KEY=VALUE,...", value_parser = crate::key_value)]
        tags: Vec<(String, String)>,
        /// The Dataplane's kuma.io/workload label
        #[arg(long)]
        workload: Option<String>,
        #[arg(long, alias = "type", value_parser = ["dataplane"])]
        proxy_type: Option<String>,
        #[command(flatten)]
        signing: Signing,
    },
    /// A token for a zone's ingress and egress, or with which its control plane joins global
    ZoneToken {
        #[arg(long)]
        zone: String,
        #[arg(long, value_delimiter = ',', default_value = "ingress,egress", value_parser = ["ingress", "egress", "cp"])]
        scope: Vec<String>,
        #[command(flatten)]
        signing: Signing,
    },
    /// A token for the REST API
    UserToken {
        #[arg(long)]
        name: String,
        /// A group of the user's; mesh-system:admin makes an admin
        #[arg(long = "group", value_name = "GROUP", value_delimiter = ',')]
        groups: Vec<String>,
        #[command(flatten)]
        signing: Signing,
    },
    /// A self-signed certificate and its key
    TlsCertificate(Certificate),
    /// A private key for signing tokens
    SigningKey {
        /// pem-base64 is ready to be a Secret's data
        #[arg(long, default_value = "pem-base64", value_parser = ["pem-base64", "pem"])]
        format: String,
    },
    /// The public half of a signing key
    PublicKey {
        #[arg(long, value_name = "FILE")]
        signing_key_path: PathBuf,
    },
}

#[derive(Args)]
pub struct Signing {
    /// How long the token lasts, such as 24h or 30d
    #[arg(long, value_name = "DURATION", value_parser = crate::duration)]
    valid_for: Duration,
    /// Sign here with this key, instead of asking the control plane
    #[arg(long, value_name = "FILE", requires = "kid")]
    signing_key_path: Option<PathBuf>,
    /// The serial number at the end of the name of that key's secret
    #[arg(long, requires = "signing_key_path")]
    kid: Option<String>,
}

#[derive(Args)]
pub struct Certificate {
    #[arg(long, value_parser = ["server", "client"])]
    r#type: String,
    /// A host name or IP address that it is for
    #[arg(long = "hostname", value_name = "HOST", value_delimiter = ',', required_if_eq("type", "server"))]
    hostnames: Vec<String>,
    #[arg(long, default_value = "rsa", value_parser = ["rsa", "ecdsa"])]
    key_type: String,
    /// Where to write the certificate, or - for standard output
    #[arg(long, value_name = "FILE", default_value = "cert.pem")]
    cert_file: PathBuf,
    /// Where to write the key, or - for standard output
    #[arg(long, value_name = "FILE", default_value = "key.pem")]
    key_file: PathBuf,
}

pub fn run(session: &Session, command: Command) -> Result<()> {
    match command {
        Command::DataplaneToken { mesh, name, tags: pairs, workload, proxy_type, signing } => {
            let mut tags: BTreeMap<String, Vec<String>> = BTreeMap::new();
            for (key, values) in pairs {
                tags.entry(key).or_default().extend(values.split(',').map(str::to_owned));
            }
            let [name, workload, r#type] = [name, workload, proxy_type].map(Option::unwrap_or_default);
            let mesh = session.mesh(mesh.as_deref())?;
            let request = json!({"mesh": mesh, "name": name, "tags": tags, "type": r#type, "workload": workload});
            signing.issue(session, "dataplane", request, &DataplaneClaims { name, mesh, tags, r#type, workload })
        }
        Command::ZoneToken { zone, scope, signing } => {
            signing.issue(session, "zone", json!({"zone": zone, "scope": scope}), &ZoneClaims { zone, scope })
        }
        Command::UserToken { name, groups, signing } => {
            signing.issue(session, "user", json!({"name": name, "groups": groups}), &UserClaims { name, groups })
        }
        Command::TlsCertificate(certificate) => certificate.generate(),
        Command::SigningKey { format } => {
            let pem = SigningKey::generate_pem()?;
            print(if format == "pem" { pem } else { STANDARD.encode(pem) + "\n" })
        }
        Command::PublicKey { signing_key_path } => print(load_key(&signing_key_path)?.public_pem()),
    }
}

impl Signing {
    fn issue(&self, session: &Session, kind: &str, mut request: Value, claims: &impl Serialize) -> Result<()> {
        let token = if let (Some(path), Some(kid)) = (&self.signing_key_path, &self.kid) {
            token::issue(claims, (&load_key(path)?, kid), None, Timestamp::now(), self.valid_for)?
        } else {
            request["validFor"] = format!("{}s", self.valid_for.as_secs()).into();
            String::from_utf8(session.client()?.post(&["tokens", kind], &[], request.to_string())?)?
        };
        print(token + "\n")
    }
}

/// Takes PEM, or PEM as base64.
fn load_key(path: &Path) -> Result<SigningKey> {
    let bytes = fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
    let decoded = str::from_utf8(&bytes).ok().and_then(Blob::from_base64);
    SigningKey::load(decoded.as_deref().unwrap_or(&bytes))
        .with_context(|| format!("{} is not a signing key", path.display()))
}

impl Certificate {
    fn generate(&self) -> Result<()> {
        use rcgen::{BasicConstraints, CertificateParams, ExtendedKeyUsagePurpose, IsCa, KeyPair, KeyUsagePurpose};
        for path in [&self.cert_file, &self.key_file] {
            anyhow::ensure!(path == "-" || !path.exists(), "{} exists; remove it or name another file", path.display());
        }
        let key = KeyPair::generate_for(if self.key_type == "rsa" {
            &rcgen::PKCS_RSA_SHA256
        } else {
            &rcgen::PKCS_ECDSA_P256_SHA256
        })?;
        let mut params = CertificateParams::new(self.hostnames.clone())?;
        params.distinguished_name.push(rcgen::DnType::CommonName, self.hostnames.first().unwrap_or(&self.r#type));
        params.not_before = time::OffsetDateTime::now_utc() - Duration::from_secs(60);
        params.not_after = params.not_before + CA_LIFETIME;
        // It is its own authority, so that peers can be told to trust it.
        params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        params.key_usages = vec![KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::DigitalSignature];
        params.extended_key_usages = vec![if self.r#type == "server" {
            ExtendedKeyUsagePurpose::ServerAuth
        } else {
            ExtendedKeyUsagePurpose::ClientAuth
        }];
        write(&self.key_file, 0o600, &key.serialize_pem())?;
        write(&self.cert_file, 0o644, &params.self_signed(&key)?.pem())
    }
}

fn write(path: &Path, mode: u32, pem: &str) -> Result<()> {
    if path == "-" {
        return print(pem);
    }
    let file = fs::File::options().write(true).create_new(true).mode(mode).open(path);
    file.and_then(|mut file| file.write_all(pem.as_bytes()))
        .with_context(|| format!("cannot write {}", path.display()))?;
    note(format!("Wrote {}", path.display()));
    Ok(())
}
