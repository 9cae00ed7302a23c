//! The measurements that workloads are made of. Each ends with every proxy checked against the model.

use std::time::Duration;

use anyhow::{Result, ensure};
use futures::future::try_join_all;
use tokio::time::{Instant, sleep, sleep_until};
use ursa_e2e::eventually;

use crate::{
    check::Subject,
    figure::{Figure, Figures, percentile},
    lab::{Lab, Spread, in_parallel},
    mesh::{MESH, Role, timeout_policy},
};

const CHURN_INTERVAL: Duration = Duration::from_millis(200);

/// How long and how often things are measured.
#[derive(Clone, Copy)]
pub struct Pace {
    /// A change is made this often, unless `window` runs out first. The figure is the median.
    pub rounds: usize,
    /// How long churn and idling last.
    pub window: Duration,
    /// The pause before each round, in which the last one's traces are written down.
    pub pause: Duration,
}

pub struct Run {
    pub lab: Lab,
    pub pace: Pace,
    pub figures: Figures,
}

impl Run {
    /// Writes every proxy's resource, and waits until global has them all.
    pub async fn populate(&self) -> Result<()> {
        let (lab, roles) = (&self.lab, self.lab.mesh().roles());
        eprintln!("  writing {} resources", roles.len());
        in_parallel(&roles, async |&role| lab.register(role).await).await?;
        let dataplanes = roles.iter().filter(|role| matches!(role, Role::Sidecar { .. })).count();
        eventually(async || {
            let synced = lab.global.get(&format!("/meshes/{MESH}/dataplanes?size=1")).await?["total"].clone();
            ensure!(synced == dataplanes, "global has {synced} of {dataplanes} Dataplanes");
            Ok(())
        })
        .await
    }

    pub async fn connect(&mut self, roles: &[Role]) -> Result<()> {
        let tokens = in_parallel(roles, async |&role| self.lab.token(role).await).await?;
        let (time, _, own) = self.lab.cores(self.lab.connect(roles, tokens)).await?;
        self.figures.record_time(Figure::Connect, time);
        self.figures.record(Figure::OwnConnectCpu, own);
        self.rest().await;
        Ok(())
    }

    /// A new timeout for every cluster of every sidecar, written on global.
    pub async fn mesh_policy(&mut self) -> Result<()> {
        let sidecars = self.lab.sidecars();
        let (lab, before) = (&self.lab, self.lab.pushes_beyond(&sidecars));
        let (mut own_cores, cpu_before) = (0.0, lab.cpu()?);
        let spreads = self.repeat(async |round| {
            let timeout = Duration::from_millis(6001 + round as u64);
            lab.edit_mesh().connect_timeout = timeout;
            let write = lab.global.put(timeout_policy("all-services", None, timeout));
            let spread;
            (spread, _, own_cores) = lab.cores(lab.spread(&sidecars, Subject::Everything, write)).await?;
            Ok(spread)
        });
        let spreads = spreads.await?;
        self.figures.record_time(Figure::MeshPolicy, median(&spreads, Spread::last));
        self.figures.record_time(Figure::MeshPolicyCpu, (lab.cpu()? - cpu_before) / u32::try_from(spreads.len())?);
        self.figures.record(Figure::OwnMeshPolicyCpu, own_cores);
        self.count_strays(self.lab.pushes_beyond(&sidecars) - before);
        self.rest().await;
        Ok(())
    }

    /// A new policy on global, for the calls to one service.
    pub async fn service_policy(&mut self) -> Result<()> {
        let (lab, mut strays) = (&self.lab, 0);
        let spreads = self.repeat(async |round| {
            let (id, timeout) = (self.pick(round), Duration::from_millis(7001 + round as u64));
            lab.edit_mesh().services[id].connect_timeout = Some(timeout);
            let (name, callers) = (lab.mesh().services[id].name.clone(), lab.mesh().callers_of(id));
            let before = lab.pushes_beyond(&callers);
            let write = lab.global.put(timeout_policy(&format!("a-{name}"), Some(&name), timeout));
            let spread = lab.spread(&callers, Subject::Service(id), write).await?;
            sleep(self.pace.pause).await;
            strays += lab.pushes_beyond(&callers) - before;
            Ok(spread)
        });
        let spreads = spreads.await?;
        self.figures.record_time(Figure::ServicePolicy, median(&spreads, Spread::last));
        self.figures.record_time(Figure::ServicePolicyWrite, median(&spreads, |spread| spread.written));
        self.count_strays(strays);
        Ok(())
    }

    /// From the write of its Dataplane until its proxy, its zone's ingress and its callers are all configured.
    pub async fn new_service(&mut self) -> Result<()> {
        let lab = &self.lab;
        let spreads = self.repeat(async |round| {
            let service = lab.mesh().shape.services + round;
            let role = Role::Sidecar { service, instance: 0 };
            let token = lab.token(role).await?;
            lab.edit_mesh().services[service].instances.push(true);
            let paths = lab.mesh().paths_to(service);
            let start = async {
                lab.register(role).await?;
                lab.launch(role, token);
                Ok(())
            };
            let (own, nothing) = ([role], async { Ok(()) });
            let (mut spread, own) = tokio::try_join!(
                lab.spread(&paths, Subject::Service(service), start),
                lab.spread(&own, Subject::Everything, nothing)
            )?;
            spread.arrivals.push(spread.last().max(own.last()));
            Ok(spread)
        });
        let time = median(&spreads.await?, Spread::last);
        self.figures.record_time(Figure::NewService, time);
        Ok(())
    }

    /// Each change takes an instance of another service out. That alters its local callers' endpoints, its zone's
    /// ingress, and the weight that callers in the other zone give to that ingress.
    pub async fn churn(&mut self) -> Result<()> {
        let (lab, start) = (&self.lab, Instant::now());
        let changes = (self.pace.window.div_duration_f64(CHURN_INTERVAL) as usize).clamp(1, lab.mesh().shape.services);
        let change = async |round: usize| {
            sleep_until(start + CHURN_INTERVAL * round as u32).await;
            let service = self.pick(round);
            lab.edit_mesh().services[service].instances[1] = false;
            let (paths, write) = (lab.mesh().paths_to(service), lab.register(Role::Sidecar { service, instance: 1 }));
            lab.spread(&paths, Subject::Service(service), write).await
        };
        let whole_window = async {
            sleep_until(start + CHURN_INTERVAL * changes as u32).await;
            Ok(())
        };
        let (spreads, ((), cores, own)) =
            tokio::try_join!(try_join_all((0..changes).map(change)), lab.cores(whole_window))?;
        let times: Vec<_> = spreads.iter().map(Spread::last).collect();
        self.figures.record_time(Figure::Churn, percentile(times.clone(), 50));
        self.figures.record_time(Figure::ChurnTail, percentile(times, 99));
        self.figures.record(Figure::ChurnCpu, cores);
        self.figures.record(Figure::OwnChurnCpu, own);
        self.lab.verify().await
    }

    pub async fn idle(&mut self) -> Result<()> {
        // Control planes write their proxies' statistics up to 10 s late.
        sleep(self.pace.window.mul_f64(0.6)).await;
        let nothing = async {
            sleep(self.pace.window).await;
            Ok(())
        };
        let ((), cores, _) = self.lab.cores(nothing).await?;
        self.figures.record(Figure::IdleCpu, cores);
        Ok(())
    }

    pub fn record_usage(&mut self) -> Result<()> {
        let (zones, surroundings) = (self.lab.zones_usage()?, &self.lab.surroundings);
        self.figures.record(Figure::ZoneMemory, zones.resident_mib);
        self.figures.record(Figure::ZonePeakMemory, zones.peak_mib);
        self.figures.record(Figure::GlobalMemory, self.lab.global.usage()?.resident_mib);
        self.figures.record(Figure::Reconnects, surroundings.reconnects.get().into());
        self.figures.record(Figure::WarmingTimeouts, surroundings.warming_timeouts.get().into());
        Ok(())
    }

    pub async fn repeat(&self, mut change: impl AsyncFnMut(usize) -> Result<Spread>) -> Result<Vec<Spread>> {
        let (start, mut spreads) = (Instant::now(), Vec::new());
        while spreads.len() < self.pace.rounds && (spreads.is_empty() || start.elapsed() < self.pace.window) {
            sleep(self.pace.pause).await;
            spreads.push(change(spreads.len()).await?);
        }
        self.lab.verify().await?;
        Ok(spreads)
    }

    /// Lets what follows from a large change end, so that it is not counted against the next one.
    pub async fn rest(&self) {
        sleep(self.pace.pause * 20).await;
    }

    /// A different service for each round, from all over the mesh.
    pub fn pick(&self, round: usize) -> usize {
        const LARGE_PRIME: usize = 7919;
        round * LARGE_PRIME % self.lab.mesh().shape.services
    }

    fn count_strays(&mut self, pushes: u64) {
        let earlier = self.figures.0.get(&Figure::StrayPushes).copied().unwrap_or_default();
        self.figures.record(Figure::StrayPushes, earlier + pushes as f64);
    }
}

pub fn median(spreads: &[Spread], time: impl Fn(&Spread) -> Duration) -> Duration {
    percentile(spreads.iter().map(time).collect(), 50)
}
