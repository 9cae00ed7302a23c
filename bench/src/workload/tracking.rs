//! What it costs to be told that a change is live.

use std::time::Duration;

use anyhow::{Result, ensure};
use tokio::time::sleep;

use super::steps::{Run, median};
use crate::{
    check::Subject,
    figure::{Figure, percentile},
    lab::Spread,
    mesh::timeout_policy,
};

impl Run {
    pub async fn tracking(&mut self) -> Result<()> {
        self.rest().await;
        self.mesh_policy_with_and_without_waiting().await?;
        self.rest().await;
        self.service_policy_until_live().await
    }

    /// One that nobody waits for ends when the last proxy has it, and the other when global says that it is live.
    async fn mesh_policy_with_and_without_waiting(&mut self) -> Result<()> {
        let (lab, sidecars) = (&self.lab, self.lab.sidecars());
        let (mut times, mut cpu) = ([Vec::new(), Vec::new()], [Vec::new(), Vec::new()]);
        for round in 0..2 * self.pace.rounds {
            // In the order ABBA, so that neither a drift nor what recurs falls on one side.
            let (waits, timeout) = (matches!(round % 4, 1 | 2), Duration::from_millis(8001 + round as u64));
            lab.edit_mesh().connect_timeout = timeout;
            let (policy, cpu_before) = (timeout_policy("all-services", None, timeout), lab.cpu()?);
            let write =
                async { if waits { lab.global.put_and_wait(policy).await } else { lab.global.put(policy).await } };
            let spread = lab.spread(&sidecars, Subject::Everything, write).await?;
            times[usize::from(waits)].push(if waits { until_live(&spread)? } else { spread.last() });
            // The last acknowledgements are still being read.
            sleep(self.pace.pause).await;
            cpu[usize::from(waits)].push(lab.cpu()? - cpu_before);
        }
        for (figure, sides) in [(Figure::TrackingTime, times), (Figure::TrackingCpu, cpu)] {
            let [without, with] = sides.map(|side| percentile(side, 50));
            self.figures.record(figure, 100.0 * (with.div_duration_f64(without) - 1.0));
        }
        Ok(())
    }

    async fn service_policy_until_live(&mut self) -> Result<()> {
        let lab = &self.lab;
        let spreads = self.repeat(async |round| {
            let (id, timeout) = (self.pick(round), Duration::from_millis(9001 + round as u64));
            lab.edit_mesh().services[id].connect_timeout = Some(timeout);
            let (name, callers) = (lab.mesh().services[id].name.clone(), lab.mesh().callers_of(id));
            let write = lab.global.put_and_wait(timeout_policy(&format!("a-{name}"), Some(&name), timeout));
            let spread = lab.spread(&callers, Subject::Service(id), write).await?;
            until_live(&spread).map(|_| spread)
        });
        let time = median(&spreads.await?, |spread| spread.written);
        self.figures.record_time(Figure::ServicePolicyLive, time);
        Ok(())
    }
}

/// Of a write that returned when it was reported live.
fn until_live(spread: &Spread) -> Result<Duration> {
    let (reported, last) = (spread.written, spread.last());
    ensure!(last <= reported, "a change was reported live after {reported:?}, and reached a proxy after {last:?}");
    Ok(reported)
}
