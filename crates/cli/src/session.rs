use std::cell::OnceCell;

use anyhow::Result;
use ursa_model::Registry;

use crate::{GlobalOptions, client::Client, config::File};

/// What every command may use. The configuration is read, and the client made, only by those that need them.
pub struct Session {
    pub global: GlobalOptions,
    pub registry: Registry,
    client: OnceCell<Client>,
}

impl Session {
    pub fn new(global: GlobalOptions, registry: Registry) -> Self {
        Self { global, registry, client: OnceCell::new() }
    }

    pub fn client(&self) -> Result<&Client> {
        if let Some(client) = self.client.get() {
            return Ok(client);
        }
        let client = Client::new(File::load(&self.global)?.server(self.global.context.as_deref())?, &self.global)?;
        Ok(self.client.get_or_init(|| client))
    }

    /// The mesh asked for, or else the context's, or else `default`.
    pub fn mesh(&self, asked: Option<&str>) -> Result<String> {
        if let Some(mesh) = asked {
            anyhow::ensure!(!mesh.is_empty(), "the mesh's name is empty");
            return Ok(mesh.into());
        }
        Ok(File::load(&self.global)?.default_mesh(self.global.context.as_deref()).unwrap_or("default").into())
    }
}
