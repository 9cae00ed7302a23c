//! What a process has used, by Linux's account.

use std::{fs, time::Duration};

use anyhow::{Context, Result};

/// The unit of `/proc`'s times, on every Linux.
const TICK: Duration = Duration::from_millis(10);

#[derive(Clone, Copy, Default)]
pub struct Usage {
    pub cpu: Duration,
    pub resident_mib: f64,
    pub peak_mib: f64,
}

impl Usage {
    pub fn of(process: u32) -> Result<Self> {
        let read = |file| fs::read_to_string(format!("/proc/{process}/{file}"));
        let (stat, status) = (read("stat")?, read("status")?);
        let after_name = stat.rsplit(") ").next().unwrap_or_default();
        let ticks: u32 = after_name.split(' ').skip(11).take(2).filter_map(|field| field.parse::<u32>().ok()).sum();
        let mib = |field: &str| {
            let kib = status.lines().find_map(|line| line.strip_prefix(field)?.split_whitespace().next()?.parse().ok());
            kib.map(|kib: f64| kib / 1024.0).with_context(|| format!("process {process} has ended"))
        };
        Ok(Self { cpu: TICK * ticks, resident_mib: mib("VmRSS:")?, peak_mib: mib("VmHWM:")? })
    }

    pub fn total(mut all: impl Iterator<Item = Result<Self>>) -> Result<Self> {
        all.try_fold(Self::default(), |sum, each| {
            let Self { cpu, resident_mib, peak_mib } = each?;
            let (resident_mib, peak_mib) = (sum.resident_mib + resident_mib, sum.peak_mib + peak_mib);
            Ok(Self { cpu: sum.cpu + cpu, resident_mib, peak_mib })
        })
    }
}
