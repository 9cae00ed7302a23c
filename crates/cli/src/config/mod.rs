//! The control planes that this user talks to.

mod file;

use std::path::PathBuf;

use anyhow::{Context as _, Result, ensure};
use clap::{Args, Subcommand};
pub use file::{ApiServer, File};
use file::{Context, ControlPlane, Coordinates, Header};

use crate::{
    client::Client,
    output::{Format, Table, print, yaml},
    session::Session,
};

#[derive(Subcommand)]
pub enum Command {
    /// Print the configuration
    View {
        /// Show tokens and header values too
        #[arg(long)]
        raw: bool,
    },
    /// Add, list, remove and switch between control planes
    #[command(subcommand)]
    ControlPlanes(ControlPlanes),
}

#[derive(Subcommand)]
pub enum ControlPlanes {
    /// Add a control plane and switch to it
    Add(Box<Addition>),
    /// List the control planes
    List,
    /// Forget a control plane
    Remove {
        #[arg(long)]
        name: String,
    },
    /// Choose the control plane that commands go to
    Switch {
        #[arg(long)]
        name: String,
    },
}

#[derive(Args)]
pub struct Addition {
    /// What to call it
    #[arg(long)]
    name: String,
    /// The URL of its REST API, such as https://mesh.example.com:5682
    #[arg(long, value_name = "URL")]
    address: String,
    /// Replace a control plane of the same name
    #[arg(long)]
    overwrite: bool,
    #[arg(long, value_parser = ["tokens"], requires = "auth_conf")]
    auth_type: Option<String>,
    /// The user token to send
    #[arg(long, value_name = "token=TOKEN")]
    auth_conf: Option<String>,
    /// A header to send with every request
    #[arg(long, value_name = "NAME=VALUE", value_parser = crate::key_value)]
    headers: Vec<(String, String)>,
    /// The certificates to trust, instead of the system's
    #[arg(long, value_name = "FILE")]
    ca_cert_file: Option<PathBuf>,
    /// A certificate to present
    #[arg(long, value_name = "FILE", requires = "client_key_file")]
    client_cert_file: Option<PathBuf>,
    /// Its key
    #[arg(long, value_name = "FILE", requires = "client_cert_file")]
    client_key_file: Option<PathBuf>,
    /// Accept any server certificate
    #[arg(long)]
    skip_verify: bool,
    /// Do not check that a control plane answers there
    #[arg(long)]
    skip_check: bool,
}

pub fn run(session: &Session, command: Command) -> Result<()> {
    let mut file = File::load(&session.global)?;
    let done = match command {
        Command::View { raw } => return print(yaml(&serde_json::to_string(&if raw { file } else { file.masked() })?)?),
        Command::ControlPlanes(ControlPlanes::List) => {
            let active = file.context(session.global.context.as_deref()).ok().map(|context| &context.control_plane);
            let mut table = Table::default();
            table.column("ACTIVE", &file.control_planes, |each| if Some(&each.name) == active { "*" } else { "" });
            table.column("NAME", &file.control_planes, |each| each.name.clone());
            table.column("ADDRESS", &file.control_planes, |each| each.coordinates.api_server.url.clone());
            return Format::Table.print(&(), || Ok(table));
        }
        Command::ControlPlanes(ControlPlanes::Add(addition)) => {
            let name = addition.name.clone();
            add(session, &mut file, *addition)?;
            format!("Added control plane {name}, and switched to it\n")
        }
        Command::ControlPlanes(ControlPlanes::Switch { name }) => {
            file.switch(&name)?;
            format!("Switched to control plane {name}\n")
        }
        Command::ControlPlanes(ControlPlanes::Remove { name }) => {
            file.control_plane(&name)?;
            file.control_planes.retain(|each| each.name != name);
            file.contexts.retain(|context| context.control_plane != name);
            if file.context(None).is_err() {
                // Picking another unasked could send the next command to production.
                file.current_context.clear();
            }
            format!("Removed control plane {name}\n")
        }
    };
    file.save(&session.global)?;
    print(done)
}

fn add(session: &Session, file: &mut File, addition: Addition) -> Result<()> {
    let name = addition.name;
    ensure!(!name.is_empty(), "the name is empty");
    ensure!(addition.overwrite || file.control_plane(&name).is_err(), "{name} exists already; --overwrite replaces it");
    let token = addition.auth_conf.as_deref().map(|conf| conf.strip_prefix("token=").filter(|token| !token.is_empty()));
    let token = token.map(|token| token.context("--auth-conf must be token=TOKEN")).transpose()?;
    let absolute = |path: Option<PathBuf>| path.map(std::path::absolute).transpose();
    let api_server = ApiServer {
        url: addition.address,
        ca_cert_file: absolute(addition.ca_cert_file)?,
        client_cert_file: absolute(addition.client_cert_file)?,
        client_key_file: absolute(addition.client_key_file)?,
        headers: addition.headers.into_iter().map(|(key, value)| Header { key, value }).collect(),
        auth_type: addition.auth_type.or(token.map(|_| "tokens".into())),
        auth_conf: token.iter().map(|token| ("token".into(), token.to_string())).collect(),
        skip_verify: addition.skip_verify,
    };
    let client = Client::new(&api_server, &session.global)?;
    if !addition.skip_check {
        let index: serde_json::Value = client.json(&[], &[]).context("not added (--skip-check adds it anyway)")?;
        ensure!(index["version"].is_string(), "{} is not a control plane's REST API", api_server.url);
    }
    file.control_planes.retain(|each| each.name != name);
    file.control_planes.push(ControlPlane { name: name.clone(), coordinates: Coordinates { api_server } });
    file.switch(&name)
}

impl File {
    fn switch(&mut self, control_plane: &str) -> Result<()> {
        self.control_plane(control_plane)?;
        match self.contexts.iter().find(|context| context.control_plane == control_plane) {
            Some(context) => self.current_context.clone_from(&context.name),
            None => {
                let taken = self.contexts.iter().any(|context| context.name == control_plane);
                ensure!(!taken, "the context {control_plane} is for another control plane; choose another name");
                self.contexts.push(Context::of(control_plane));
                self.current_context = control_plane.into();
            }
        }
        Ok(())
    }
}
