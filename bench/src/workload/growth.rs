//! Measurements of how cost follows size.

use std::time::Duration;

use anyhow::{Result, ensure};
use serde_json::json;
use tokio::time::Instant;

use super::steps::{Run, median};
use crate::{
    check::Subject,
    figure::{Figure, percentile},
    lab::{Spread, in_parallel},
    mesh::{MESH, policy, timeout_policy},
};

impl Run {
    /// The slowest of: the first page, the last, a search by name, and a page with insights.
    pub async fn list_pages(&mut self) -> Result<()> {
        let list = format!("/meshes/{MESH}/dataplanes");
        let total = self.lab.global.get(&format!("{list}?size=1")).await?["total"].as_u64().unwrap_or_default();
        let last = format!("?offset={}", total.saturating_sub(100));
        let mut slowest = Duration::ZERO;
        for query in ["", &last, "?name=service-000", "/_overview"] {
            let mut times = Vec::new();
            for _ in 0..self.pace.rounds {
                let start = Instant::now();
                let page = self.lab.global.get(&format!("{list}{query}")).await?;
                times.push(start.elapsed());
                ensure!(page["items"].as_array().is_some_and(|items| items.len() == 100), "{query} gave no full page");
            }
            slowest = slowest.max(percentile(times, 50));
        }
        self.figures.record_time(Figure::ListPage, slowest);
        Ok(())
    }

    /// Writes policies to global until it has `total`, each for one service and ahead of those before it. The time
    /// runs until every proxy has them all. Returns it.
    pub async fn add_policies(&self, numbers: std::ops::Range<usize>) -> Result<Duration> {
        let (lab, services) = (&self.lab, self.lab.mesh().shape.services);
        let policy = |number: usize| {
            let (timeout, service) = (Duration::from_millis(10_000 + number as u64), number % services);
            let service = &mut lab.edit_mesh().services[service];
            service.connect_timeout = Some(timeout);
            timeout_policy(&format!("b-{}", 999_999 - number), Some(&service.name), timeout)
        };
        let policies: Vec<_> = numbers.map(policy).collect();
        let write = async { in_parallel(policies, async |policy| lab.global.put(policy).await).await.map(drop) };
        Ok(lab.spread(&lab.roles(), Subject::Everything, write).await?.last())
    }

    /// A permission for one service, whose rules allow and deny callers by two of twenty tags each.
    pub async fn overlapping_rules(&mut self, figure: Figure, count: usize) -> Result<()> {
        let lab = &self.lab;
        let spreads = self.repeat(async |round| {
            let value = |rule: usize| format!("r{round}-{rule}-of-{count}");
            let rule = |rule: usize| {
                let tags = json!({format!("team-{}", rule % 10): value(rule), format!("tier-{}", rule / 10 % 10): "a"});
                let action = if rule.is_multiple_of(2) { "Deny" } else { "Allow" };
                json!({"targetRef": {"kind": "MeshSubset", "tags": tags}, "default": {"action": action}})
            };
            lab.edit_mesh().services[0].permitted = (0..count).step_by(2).map(value).collect();
            let target = json!({"kind": "MeshSubset", "tags": {"kuma.io/service": lab.mesh().services[0].name}});
            let spec = json!({"targetRef": target, "from": (0..count).map(rule).collect::<Vec<_>>()});
            let write = lab.global.put(policy("MeshTrafficPermission", "overlapping", spec));
            let instances: Vec<_> = lab.mesh().instances_of(0).collect();
            lab.spread(&instances, Subject::Everything, write).await
        });
        let time = median(&spreads.await?, Spread::last);
        self.figures.record_time(figure, time);
        Ok(())
    }

    /// New resources from eight clients: the mesh's Dataplanes to the zone, and as many policies to global.
    pub async fn writes(&mut self) -> Result<()> {
        let (lab, roles) = (&self.lab, self.lab.mesh().roles());
        let rate = |start: Instant| roles.len() as f64 / start.elapsed().as_secs_f64();
        let start = Instant::now();
        in_parallel(&roles, async |&role| lab.register(role).await).await?;
        self.figures.record(Figure::ZoneWrites, rate(start));
        self.rest().await;

        let start = Instant::now();
        let policy = |name: &str| timeout_policy(name, Some(&name[..name.len() - 2]), Duration::from_secs(1));
        in_parallel(&roles, async |role| lab.global.put(policy(&role.name())).await).await?;
        self.figures.record(Figure::GlobalWrites, rate(start));
        Ok(())
    }
}
