//! The workloads: a mesh, and the steps that are measured on it.

mod diff;
mod growth;
mod steps;
mod tracking;

use std::path::Path;

use anyhow::Result;
use serde::Serialize;
pub use steps::Pace;
use steps::Run;

use crate::{
    envoy::Variant,
    figure::{Figure, Figures},
    lab::Lab,
    mesh::{INSTANCES, Mesh, Role, Shape},
    plane::Store,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Workload {
    /// 1,000 services and 2,000 proxies in two zones; each calls 10 services, 3 of them in the other zone
    Scoped,
    /// `scoped` at a tenth of the size
    Tenth,
    /// 200 services and 400 transparent proxies; each gets every service
    Full,
    /// `scoped`, with the zones on SQLite
    Sqlite,
    /// `scoped`, with the zones on Postgres
    Postgres,
    /// `full` with 1,000 services and 2,000 proxies
    FullLarge,
    /// 15,000 proxies on one zone
    Crowd,
    /// 100 zones and 100,000 Dataplanes, with one connected proxy in each zone
    Zones,
    /// `scoped`, with 10,000 policies and a permission of 200 rules
    Policies,
    /// 10,000 writes to a zone, and as many to global
    Writes,
}

impl Workload {
    /// Whether a second control plane is measured on it too. The others show how one grows.
    pub fn is_compared(self) -> bool {
        matches!(self, Self::Scoped | Self::Tenth | Self::Full)
    }

    fn shape(self) -> Shape {
        let (services, zones) = match self {
            Self::Tenth => (100, 2),
            Self::Full => (200, 2),
            Self::Scoped | Self::Sqlite | Self::Postgres | Self::FullLarge | Self::Policies => (1000, 2),
            Self::Crowd => (7500, 1),
            Self::Zones => (50_000, 100),
            Self::Writes => (5000, 1),
        };
        Shape { services, zones, transparent: matches!(self, Self::Full | Self::FullLarge) }
    }

    /// Runs on a `LocalSet`: the benchmark keeps to one thread, so that it can take no more than one core.
    pub async fn run(self, program: &Path, variant: Variant, pace: Pace) -> Result<Figures> {
        let store = match self {
            Self::Sqlite => Store::Sqlite,
            Self::Postgres => Store::Postgres,
            _ => Store::Memory,
        };
        let has_spares = matches!(self, Self::Scoped | Self::Tenth | Self::Sqlite | Self::Postgres);
        let mesh = Mesh::new(self.shape(), if has_spares { pace.rounds } else { 0 });
        let mut run = Run { lab: Lab::start(program, mesh, store, variant).await?, pace, figures: Figures::default() };
        if self == Self::Writes {
            run.writes().await?;
            return Ok(run.figures);
        }

        run.populate().await?;
        let mut roles = run.lab.mesh().roles();
        if self == Self::Zones {
            roles = (0..self.shape().zones).map(|service| Role::Sidecar { service, instance: 0 }).collect();
        }
        run.connect(&roles).await?;
        match self {
            Self::Policies => {
                let few = run.add_policies(0..1000).await?;
                run.figures.record_time(Figure::FewPolicies, few);
                let more = run.add_policies(1000..10_000).await?;
                run.figures.record_time(Figure::ManyPolicies, few + more);
                run.rest().await;
                run.service_policy().await?;
                run.overlapping_rules(Figure::FewRules, 20).await?;
                run.overlapping_rules(Figure::ManyRules, 200).await?;
            }
            _ => run.mesh_policy().await?,
        }
        if has_spares {
            run.service_policy().await?;
            run.new_service().await?;
            run.churn().await?;
        }
        match self {
            Self::Scoped => run.idle().await?,
            Self::Zones => run.list_pages().await?,
            Self::Crowd => {
                run.service_policy().await?;
                let proxies = (self.shape().services * INSTANCES) as f64;
                run.figures.record(Figure::MemoryPerProxy, run.lab.zones_usage()?.resident_mib * 1024.0 / proxies);
            }
            _ => {}
        }
        run.record_usage()?;
        if matches!(self, Self::Scoped | Self::Tenth | Self::Full | Self::FullLarge)
            && run.lab.global.tracks_revisions().await?
        {
            run.tracking().await?;
            // Last, as a diff's memory is not that of serving.
            run.mesh_diff().await?;
        }
        Ok(run.figures)
    }
}
