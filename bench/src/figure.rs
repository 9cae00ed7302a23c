//! What is measured.

use std::{collections::BTreeMap, time::Duration};

use serde::Serialize;

macro_rules! figures {
    ($($name:ident $unit:literal $title:literal,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
        #[serde(rename_all = "camelCase")]
        pub enum Figure { $($name,)* }

        impl Figure {
            pub fn title(self) -> &'static str {
                match self { $(Self::$name => $title,)* }
            }

            pub fn unit(self) -> &'static str {
                match self { $(Self::$name => $unit,)* }
            }
        }
    };
}

figures! {
    Connect "ms" "all proxies connect at once",
    MeshPolicy "ms" "a mesh-wide policy",
    MeshPolicyCpu "ms" "CPU time for that policy",
    TrackingTime "%" "time added by waiting until it is reported live",
    TrackingCpu "%" "CPU time added by that waiting",
    MeshDiff "ms" "the diff of a mesh-wide policy",
    ServicePolicy "ms" "a policy for one service",
    ServicePolicyWrite "ms" "of which, until global acknowledges the write",
    ServicePolicyLive "ms" "a policy for one service, until it is reported live",
    NewService "ms" "a new service, from the other zone",
    Churn "ms" "5 Dataplane changes a second, median",
    ChurnTail "ms" "the same, 99th percentile",
    ChurnCpu "cores" "CPU during that churn",
    IdleCpu "cores" "CPU at idle",
    ZoneMemory "MiB" "memory, zones",
    ZonePeakMemory "MiB" "peak memory, zones",
    MemoryPerProxy "KiB" "zone memory for each proxy",
    GlobalMemory "MiB" "memory, global",
    ListPage "ms" "a page of global's Dataplanes, slowest kind",
    FewPolicies "ms" "1,000 policies, written and in force",
    ManyPolicies "ms" "10,000 policies, written and in force",
    FewRules "ms" "20 overlapping from rules",
    ManyRules "ms" "200 overlapping from rules",
    ZoneWrites "a second" "writes to a zone",
    GlobalWrites "a second" "writes to global",
    StrayPushes "responses" "pushes to proxies that a change does not concern",
    Reconnects "times" "streams that failed",
    WarmingTimeouts "times" "waits for endpoints that timed out",
    OwnConnectCpu "cores" "the benchmark's CPU while proxies connect",
    OwnMeshPolicyCpu "cores" "the benchmark's CPU during mesh-wide policies",
    OwnChurnCpu "cores" "the benchmark's CPU during churn",
}

#[derive(Default, Serialize)]
pub struct Figures(pub BTreeMap<Figure, f64>);

impl Figures {
    /// Also shows it, as progress.
    pub fn record(&mut self, figure: Figure, value: f64) {
        eprintln!("  {:<52}{}", figure.title(), figure.show(value));
        self.0.insert(figure, value);
    }

    pub fn record_time(&mut self, figure: Figure, time: Duration) {
        self.record(figure, time.as_secs_f64() * 1000.0);
    }
}

impl Figure {
    pub fn show(self, value: f64) -> String {
        match self.unit() {
            "ms" if value >= 1000.0 => format!("{} s", rounded(value / 1000.0)),
            unit => format!("{} {unit}", rounded(value)),
        }
    }
}

/// To about three digits.
pub fn rounded(value: f64) -> String {
    let decimals = if value.fract() == 0.0 { 0.0 } else { (2.0 - value.abs().log10().floor()).clamp(0.0, 4.0) };
    format!("{value:.*}", decimals as usize)
}

pub fn percentile(mut times: Vec<Duration>, percent: usize) -> Duration {
    times.sort_unstable();
    times.get(times.len() * percent / 100).copied().unwrap_or_default()
}
