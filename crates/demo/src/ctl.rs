//! Runs `ursactl` itself, so that the demo shows what an operator would see.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use tokio::process::Command;

use crate::mesh::Mesh;

pub const CONFIG: &str = "ursactl.yaml";
const MOST_LINES: usize = 40;

pub struct Ctl {
    pub program: PathBuf,
    pub directory: PathBuf,
}

impl Ctl {
    /// Writes a configuration with a context for each control plane.
    pub fn new(mesh: &Mesh, directory: &Path) -> Result<Self> {
        let servers =
            || [("global", &mesh.global)].into_iter().chain(mesh.zones.iter().map(|(name, api)| (*name, api)));
        let config = json!({
            "controlPlanes": servers().map(|(name, api)| json!({"name": name, "coordinates": {"apiServer": {"url": api.url}}})).collect::<Value>(),
            "contexts": servers().map(|(name, _)| json!({"name": name, "controlPlane": name})).collect::<Value>(),
            "currentContext": "global",
        });
        fs::write(directory.join(CONFIG), format!("{config:#}\n"))?;
        Ok(Self { program: std::env::current_exe()?, directory: directory.into() })
    }

    /// Prints the command and its output, and fails unless it exits with `code`.
    pub async fn show(&self, arguments: &[&str], code: i32) -> Result<()> {
        println!("   $ ursactl {}", arguments.join(" "));
        let mut command = Command::new(&self.program);
        command.args(["--config-file", CONFIG]).args(arguments).current_dir(&self.directory).kill_on_drop(true);
        let output = command.output().await?;
        let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        ensure!(output.status.code() == Some(code), "it ended with {}: {text}", output.status);
        text.lines().take(MOST_LINES).for_each(|line| println!("{}", format!("   {line}").trim_end()));
        if let Some(left @ 1..) = text.lines().count().checked_sub(MOST_LINES) {
            println!("   ({left} more lines)");
        }
        Ok(())
    }
}
