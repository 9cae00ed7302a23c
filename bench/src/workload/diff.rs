//! How long it takes to learn what a change would do.

use std::time::Duration;

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use tokio::time::Instant;

use super::steps::Run;
use crate::{
    figure::{Figure, percentile},
    mesh::policy,
};

const MOST_ROUNDS: usize = 5;

impl Run {
    /// Asks global about timeouts that would change every sidecar's clusters, outbound listeners and inbound listener.
    pub async fn mesh_diff(&mut self) -> Result<()> {
        let lab = &self.lab;
        let sidecars = lab.sidecars().len();
        let mut times: Vec<Duration> = Vec::new();
        for round in 0..self.pace.rounds.min(MOST_ROUNDS) {
            let timeout = format!("{}s", 41 + round);
            let default = json!({"connectionTimeout": timeout, "http": {"requestTimeout": timeout}});
            let policies = [
                policy("MeshTimeout", "0-out", json!({"to": [{"targetRef": {"kind": "Mesh"}, "default": default}]})).1,
                policy("MeshTimeout", "0-in", json!({"rules": [{"default": default}]})).1,
            ];
            let start = Instant::now();
            let preview = lab.global.preview(&policies.into_iter().collect()).await?;
            times.push(start.elapsed());

            let list = |value: &Value| value.as_array().cloned().unwrap_or_default();
            let groups =
                list(&preview["groups"]).into_iter().filter(|group| group["changes"].to_string().contains(&timeout));
            let listed: usize = groups.map(|group| list(&group["proxies"]).len()).sum();
            ensure!(listed == sidecars, "the diff has {listed} of {sidecars} sidecars: {}", preview["notPreviewed"]);
        }
        self.figures.record_time(Figure::MeshDiff, percentile(times, 50));
        self.lab.verify().await
    }
}
