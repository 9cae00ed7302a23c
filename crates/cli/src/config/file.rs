//! The configuration file, whose format is kumactl's.

use std::{collections::BTreeMap, fs, io::Write, path::PathBuf};

use anyhow::{Context as _, Result, anyhow, ensure};
use serde::{Deserialize, Serialize};
use ursa_model::{common::REDACTED, is_default};

use crate::{GlobalOptions, output::yaml};

#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct File {
    #[serde(skip_serializing_if = "is_default")]
    pub current_context: String,
    pub contexts: Vec<Context>,
    pub control_planes: Vec<ControlPlane>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Context {
    pub name: String,
    pub control_plane: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    defaults: Option<Defaults>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Defaults {
    #[serde(skip_serializing_if = "Option::is_none")]
    mesh: Option<String>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ControlPlane {
    pub name: String,
    pub coordinates: Coordinates,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Coordinates {
    pub api_server: ApiServer,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct ApiServer {
    pub url: String,
    #[serde(skip_serializing_if = "is_default")]
    pub ca_cert_file: Option<PathBuf>,
    #[serde(skip_serializing_if = "is_default")]
    pub client_cert_file: Option<PathBuf>,
    #[serde(skip_serializing_if = "is_default")]
    pub client_key_file: Option<PathBuf>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub headers: Vec<Header>,
    #[serde(skip_serializing_if = "is_default")]
    pub auth_type: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub auth_conf: BTreeMap<String, String>,
    #[serde(skip_serializing_if = "is_default")]
    pub skip_verify: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Header {
    pub key: String,
    pub value: String,
}

impl Context {
    pub fn of(control_plane: &str) -> Self {
        Self { name: control_plane.into(), control_plane: control_plane.into(), defaults: None }
    }
}

impl File {
    /// With no file, there is one context, for this machine.
    pub fn load(global: &GlobalOptions) -> Result<Self> {
        let candidates = match &global.config_file {
            _ if global.no_config => Vec::new(),
            Some(path) => vec![path.clone()],
            None => [".ursactl/config", ".kumactl/config"]
                .iter()
                .filter_map(|name| Some(std::env::home_dir()?.join(name)))
                .collect(),
        };
        let Some(path) = candidates.iter().find(|path| !matches!(path.try_exists(), Ok(false))) else {
            let api_server = ApiServer { url: "http://localhost:5681".into(), ..ApiServer::default() };
            let control_planes = vec![ControlPlane { name: "local".into(), coordinates: Coordinates { api_server } }];
            return Ok(Self { current_context: "local".into(), contexts: vec![Context::of("local")], control_planes });
        };
        let text = fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))?;
        // The parser's message goes on to quote the lines around the fault, which may hold a token.
        let file: Option<Self> = serde_saphyr::from_str(&text)
            .map_err(|error| anyhow!("{}: {}", path.display(), error.to_string().lines().next().unwrap_or_default()))?;
        Ok(file.unwrap_or_default())
    }

    /// Replaces the file in one step, readable by its owner alone. kumactl's own file is never written unless named.
    pub fn save(&self, global: &GlobalOptions) -> Result<()> {
        ensure!(!global.no_config, "the configuration cannot be changed with --no-config");
        let path = global.config_file.clone().or_else(|| Some(std::env::home_dir()?.join(".ursactl/config")));
        let path = path.context("there is no home folder; name a file with --config-file")?;
        let write = || {
            let path = fs::canonicalize(&path).or_else(|_| std::path::absolute(&path))?;
            let folder = path.parent().context("it is in no folder")?;
            fs::create_dir_all(folder)?;
            let mut file = tempfile::NamedTempFile::new_in(folder)?;
            file.write_all(yaml(&serde_json::to_string(self)?)?.as_bytes())?;
            file.as_file().sync_all()?;
            anyhow::Ok(file.persist(&path).map(drop)?)
        };
        write().with_context(|| format!("cannot write {}", path.display()))
    }

    /// The context named `asked`, or else the current one.
    pub fn context(&self, asked: Option<&str>) -> Result<&Context> {
        let name = asked.unwrap_or(&self.current_context);
        ensure!(!name.is_empty(), "no control plane is chosen; use `ursactl config control-planes add` or `switch`");
        let names = || self.contexts.iter().map(|context| context.name.as_str()).collect::<Vec<_>>().join(", ");
        let found = self.contexts.iter().find(|context| context.name == name);
        found.with_context(|| format!("there is no context {name:?}; the contexts are: {}", names()))
    }

    pub fn control_plane(&self, name: &str) -> Result<&ControlPlane> {
        let found = self.control_planes.iter().find(|each| each.name == name);
        found.with_context(|| format!("there is no control plane {name:?}; see `ursactl config control-planes list`"))
    }

    pub fn server(&self, context: Option<&str>) -> Result<&ApiServer> {
        Ok(&self.control_plane(&self.context(context)?.control_plane)?.coordinates.api_server)
    }

    pub fn default_mesh(&self, context: Option<&str>) -> Option<&str> {
        self.context(context).ok()?.defaults.as_ref()?.mesh.as_deref().filter(|mesh| !mesh.is_empty())
    }

    pub fn masked(mut self) -> Self {
        for server in self.control_planes.iter_mut().map(|each| &mut each.coordinates.api_server) {
            let headers = server.headers.iter_mut().map(|header| &mut header.value);
            server.auth_conf.values_mut().chain(headers).for_each(|secret| *secret = REDACTED.into());
        }
        self
    }
}
