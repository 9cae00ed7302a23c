//! Replacing a CA, and the keys that sign tokens.

use std::{
    fs,
    path::PathBuf,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, bail, ensure};
use clap::{Args, Subcommand, ValueEnum};
use reqwest::Method;
use serde::Deserialize;
use serde_json::json;
use ursa_identity::{SigningKey, secret_names as names};
use ursa_model::{
    ADMIN_GROUP, Blob, ZoneInsight,
    rotation::{KeyType, RotationProgress, RotationRequest, Stage},
};

use crate::{client::Client, output::print, session::Session};

const BETWEEN_REPORTS: &str = "2s";

#[derive(Subcommand)]
pub enum Command {
    /// Replace a mesh's CA or a MeshIdentity's, without failing a connection. The control plane carries it through
    Ca(Ca),
    /// Sign new tokens with a new key. Earlier tokens stay valid until --retire
    SigningKey(Signing),
}

#[derive(Args)]
pub struct Ca {
    /// The mesh [default: the context's, or else default]
    #[arg(short, long)]
    mesh: Option<String>,
    /// Replace this MeshIdentity's authority in every zone, and not the mesh's own CA
    #[arg(long, value_name = "NAME")]
    identity: Option<String>,
    /// The key of the new root
    #[arg(long, default_value = "rsa", value_parser = ["rsa", "ec"], conflicts_with = "cert_file")]
    key_type: String,
    /// Your own CA, followed by its chain, in place of a generated root
    #[arg(long, value_name = "FILE", requires = "key_file")]
    cert_file: Option<PathBuf>,
    /// Its private key
    #[arg(long, value_name = "FILE", requires = "cert_file")]
    key_file: Option<PathBuf>,
    /// How long each stage lasts after the last proxy has confirmed it [default: 10s]
    #[arg(long, value_name = "DURATION")]
    pause: Option<ursa_model::Duration>,
    /// Wait for no zone or proxy. Those that are behind may be cut off
    #[arg(long)]
    force: bool,
    /// Start nothing, and show how far the rotation is
    #[arg(long, conflicts_with_all = ["key_type", "cert_file", "pause", "force"])]
    status: bool,
    /// Follow it to its end, and fail if that takes longer than this
    #[arg(long, value_name = "DURATION", value_parser = crate::duration)]
    wait: Option<Duration>,
}

#[derive(Args)]
pub struct Signing {
    /// The tokens that the key signs
    tokens: Tokens,
    /// The mesh, for dataplane tokens [default: the context's, or else default]
    #[arg(short, long)]
    mesh: Option<String>,
    /// Make no key, and delete all but the newest. That ends their tokens, and the streams that use them
    #[arg(long)]
    retire: bool,
    /// Retire them even if a zone may lack the newest. It takes no token made from then on until it is back
    #[arg(long, requires = "retire")]
    force: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Tokens {
    Dataplane,
    Zone,
    User,
}

pub fn run(session: &Session, command: &Command) -> Result<()> {
    match command {
        Command::Ca(options) => options.run(session),
        Command::SigningKey(options) => options.run(session),
    }
}

impl Ca {
    fn run(&self, session: &Session) -> Result<()> {
        let (client, mesh) = (session.client()?, session.mesh(self.mesh.as_deref())?);
        let path = ["meshes", &mesh, "_ca-rotation"];
        let whose = Vec::from_iter(self.identity.clone().map(|name| ("identity", name)));
        if !self.status {
            client.post(&path, &whose, serde_json::to_string(&self.request()?)?)?;
        }
        let (started, mut shown, mut query) = (Instant::now(), String::new(), whose.clone());
        loop {
            let progress: RotationProgress = client.json(&path, &query)?;
            let report = describe(&mesh, self.identity.as_deref(), &progress);
            if report != shown {
                print(&report)?;
            }
            let Some(patience) = self.wait.filter(|_| progress.stage != Stage::Done) else { return Ok(()) };
            ensure!(started.elapsed() < patience, "the rotation has not ended yet, and goes on; --status shows it");
            (shown, query) = (report, [&whose[..], &[("wait", BETWEEN_REPORTS.to_owned())]].concat());
        }
    }

    fn request(&self) -> Result<RotationRequest> {
        let read = |path: &PathBuf| fs::read(path).with_context(|| format!("cannot read {}", path.display()));
        let [cert, key] = [&self.cert_file, &self.key_file].map(|path| path.as_ref().map(read).transpose());
        let (cert, key) = (cert?.map(Blob::new), key?.map(Blob::new));
        let key_type = KeyType::parse(&self.key_type).unwrap_or_default();
        Ok(RotationRequest { key_type, cert, key, pause: self.pause, force: self.force })
    }
}

fn describe(
    mesh: &str,
    identity: Option<&str>,
    RotationProgress { stage, waiting, waiting_for }: &RotationProgress,
) -> String {
    let owner = identity.map_or_else(|| format!("Mesh {mesh}"), |name| format!("MeshIdentity {mesh}/{name}"));
    let mut report = match stage {
        Stage::Done => return format!("{owner} has no rotation left to finish.\n"),
        Stage::Trusting => format!("Stage 1 of 2: the proxies of mesh {mesh} are told to trust the new CA.\n"),
        Stage::Reissuing => format!("Stage 2 of 2: the proxies of mesh {mesh} get certificates from the new CA.\n"),
    };
    report.extend(waiting_for.iter().map(|laggard| format!("  waiting for {laggard}\n")));
    match (*waiting as usize).saturating_sub(waiting_for.len()) {
        0 => report,
        more => format!("{report}  and {more} more\n"),
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Item {
    name: String,
    #[serde(default)]
    zone_insight: ZoneInsight,
}

/// The Secrets of a mesh, or with none the GlobalSecrets.
struct Secrets<'a> {
    client: &'a Client,
    mesh: Option<String>,
}

impl Signing {
    fn run(&self, session: &Session) -> Result<()> {
        ensure!(self.mesh.is_none() || self.tokens == Tokens::Dataplane, "only dataplane tokens belong to a mesh");
        let (client, mesh) = (session.client()?, session.mesh(self.mesh.as_deref())?);
        let (prefix, mesh) = match self.tokens {
            Tokens::Dataplane => (names::dataplane_signing_key_prefix(&mesh), Some(mesh)),
            Tokens::Zone => (names::ZONE_SIGNING_KEY_PREFIX.to_owned(), None),
            Tokens::User => (names::USER_SIGNING_KEY_PREFIX.to_owned(), None),
        };
        let secrets = Secrets { client, mesh };
        let config: serde_json::Value = client.json(&["config"], &[])?;
        let is_federated = config["multizone"]["zone"]["globalAddress"].as_str().is_some_and(|it| !it.is_empty());
        if config["mode"] != "global" && is_federated && self.tokens != Tokens::User {
            bail!("this key comes from global; rotate it there");
        }
        let numbered = |name: String| Some((name.strip_prefix(&prefix)?.parse::<u64>().ok()?, name));
        let mut keys: Vec<_> = secrets.names(&prefix)?.into_iter().filter_map(numbered).collect();
        keys.sort();
        let newest = keys.pop().map_or(0, |(serial, _)| serial);
        if self.retire {
            ensure!(!keys.is_empty(), "there is no earlier key to retire");
            let absent = if self.force { Vec::new() } else { self.absent_zones(client)? };
            ensure!(
                absent.is_empty(),
                "these zones are not syncing, and may depend on an earlier key: {}. Wait for them, or use --force",
                absent.join(", ")
            );
            return keys.iter().try_for_each(|(_, name)| secrets.delete(name));
        }

        let serial = newest.checked_add(1).context("the newest key has the highest serial number that there is")?;
        secrets.put(&format!("{prefix}{serial}"), SigningKey::generate_pem()?.as_bytes())?;
        if self.tokens == Tokens::User {
            secrets.renew_admin_token()?;
        }
        print("Replace the tokens that are in use, then run this again with --retire.\n")
    }

    fn absent_zones(&self, client: &Client) -> Result<Vec<String>> {
        if self.tokens == Tokens::User {
            return Ok(Vec::new());
        }
        let zones: Vec<Item> = client.list(&["zones", "_overview"], &[])?.parse()?;
        let is_absent = |zone: &Item| !zone.zone_insight.is_online() || !zone.zone_insight.held_back.is_empty();
        Ok(zones.into_iter().filter(is_absent).map(|zone| zone.name).collect())
    }
}

impl Secrets<'_> {
    fn path<'a>(&'a self, name: Option<&'a str>) -> Vec<&'a str> {
        let all = self.mesh.as_deref().map_or(vec!["globalsecrets"], |mesh| vec!["meshes", mesh, "secrets"]);
        all.into_iter().chain(name).collect()
    }

    fn names(&self, containing: &str) -> Result<Vec<String>> {
        let items: Vec<Item> = self.client.list(&self.path(None), &[("name", containing.to_owned())])?.parse()?;
        Ok(items.into_iter().map(|item| item.name).collect())
    }

    fn put(&self, name: &str, content: &[u8]) -> Result<()> {
        let mut secret = json!({"type": "GlobalSecret", "name": name, "data": Blob::new(content)});
        if let Some(mesh) = &self.mesh {
            (secret["type"], secret["mesh"]) = ("Secret".into(), mesh.as_str().into());
        }
        self.client.send(Method::PUT, &self.path(Some(name)), &[], Some(secret.to_string()))?;
        print(format!("Wrote {name}.\n"))
    }

    fn delete(&self, name: &str) -> Result<()> {
        self.client.send(Method::DELETE, &self.path(Some(name)), &[], None)?;
        print(format!("Deleted {name}.\n"))
    }

    /// Otherwise retiring the old key could leave nobody who is an admin.
    fn renew_admin_token(&self) -> Result<()> {
        if !self.names(names::ADMIN_USER_TOKEN)?.iter().any(|name| name == names::ADMIN_USER_TOKEN) {
            return Ok(());
        }
        let claims = json!({"name": ADMIN_GROUP, "groups": [ADMIN_GROUP], "validFor": "10y"});
        self.put(names::ADMIN_USER_TOKEN, &self.client.post(&["tokens", "user"], &[], claims.to_string())?)
    }
}
