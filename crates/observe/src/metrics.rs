//! Every metric. No label takes the name of a proxy, a service or a policy, so the page stays small in any mesh.

use std::sync::{LazyLock, atomic::AtomicU64};

use prometheus_client::{
    encoding::text::encode,
    metrics::{self, TypedMetric, family::Family, histogram},
    registry::Registry,
};

pub const CONTENT_TYPE: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

const BUCKETS: [f64; 15] = [0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 30.0, 60.0];

type Counter = metrics::counter::Counter;
type Seconds = metrics::counter::Counter<f64, AtomicU64>;
type Gauge = metrics::gauge::Gauge<f64, AtomicU64>;
type Histogram = histogram::Histogram;

/// One of the metrics, as the reference page lists it.
pub struct Description {
    pub name: String,
    pub kind: String,
    pub label: Option<&'static str>,
    pub help: &'static str,
}

type OneLabel = [(&'static str, String); 1];

/// A metric with one label.
#[derive(Clone)]
pub struct By<M> {
    label: &'static str,
    family: Family<OneLabel, M, fn() -> M>,
}

impl<M: Clone> By<M> {
    /// The result is a handle, which a busy caller may keep.
    pub fn of(&self, value: &str) -> M {
        self.family.get_or_create_owned(&self.labels(value))
    }

    pub fn forget(&self, value: &str) {
        self.family.remove(&self.labels(value));
    }

    pub fn clear(&self) {
        self.family.clear();
    }

    fn labels(&self, value: &str) -> [(&'static str, String); 1] {
        [(self.label, value.replace(|it: char| it.is_control() || matches!(it, '"' | '\\'), "_"))]
    }
}

trait Fresh {
    fn fresh() -> Self;
}

macro_rules! start_at_zero {
    ($($kind:ty)*) => { $(impl Fresh for $kind { fn fresh() -> Self { Self::default() } })* };
}

start_at_zero!(Counter Seconds Gauge);

impl Fresh for Histogram {
    fn fresh() -> Self {
        Self::new(BUCKETS)
    }
}

macro_rules! metrics {
    (@type $kind:ty) => { $kind };
    (@type $kind:ty, $label:literal) => { By<$kind> };
    (@new $kind:ty) => { <$kind>::fresh() };
    (@new $kind:ty, $label:literal) => {
        By { label: $label, family: Family::new_with_constructor(<$kind>::fresh as fn() -> $kind) }
    };
    (@registered $metric:expr) => { $metric.clone() };
    (@registered $metric:expr, $label:literal) => { $metric.family.clone() };
    ($(#[doc = $help:literal] $name:ident: $kind:ident $(by $label:literal)?,)*) => {
        pub struct Metrics {
            $(#[doc = $help] pub $name: metrics!(@type $kind $(, $label)?),)*
        }

        pub static METRICS: LazyLock<Metrics> =
            LazyLock::new(|| Metrics { $($name: metrics!(@new $kind $(, $label)?),)* });

        static REGISTRY: LazyLock<Registry> = LazyLock::new(|| {
            let mut registry = Registry::with_prefix("ursa");
            $(registry.register(
                stringify!($name),
                $help.trim().trim_end_matches('.'),
                metrics!(@registered METRICS.$name $(, $label)?),
            );)*
            registry
        });

        pub fn descriptions() -> Vec<Description> {
            vec![$(describe::<$kind>(stringify!($name), None$(.or(Some($label)))?, $help),)*]
        }
    };
}

metrics! {
    /// Always 1, with the version that runs.
    build_info: Gauge by "version",
    /// Whether this replica is ready.
    ready: Gauge,
    /// Whether this replica leads.
    leader: Gauge,
    /// The processor time that this process has used.
    cpu_seconds: Seconds,
    /// The memory that this process holds.
    resident_memory_bytes: Gauge,
    /// How many resources of a kind are stored.
    resources: Gauge by "kind",
    /// Whether the last call to the store succeeded.
    store_available: Gauge,
    /// How long a transaction that writes takes.
    store_write_seconds: Histogram,
    /// Calls to the store that failed.
    store_errors: Counter,
    /// On global, how many zones are `online`, `offline` or `held_back`.
    zones: Gauge by "state",
    /// Whether this replica, as its zone's leader, is syncing from global.
    kds_connected: Gauge,
    /// How long the other side takes to store and acknowledge what is sent `down` to a zone or `up` to global.
    kds_sync_seconds: Histogram by "direction",
    /// The Unix time at which the oldest update that a zone's link has not acknowledged was sent. Absent without one.
    kds_unacknowledged_since_seconds: Gauge by "zone",
    /// How long it takes to translate a batch of changes.
    translation_seconds: Histogram,
    /// For each proxy that a change alters, the time from the zone's store to that proxy's acknowledgement.
    propagation_seconds: Histogram,
    /// The xDS streams that this replica holds.
    xds_streams: Gauge,
    /// Responses sent to proxies: `cds`, `eds`, `lds`, `rds` or `sds`.
    xds_pushes: Counter by "type",
    /// Responses that proxies refused.
    xds_nacks: Counter by "type",
    /// How many proxies are `online`, `offline`, or `stuck` on old configuration. Global counts every zone's.
    proxies: Gauge by "state",
    /// How many resources are at fault for a rejection that stands, by `envoy`, `translation` or `sync`.
    rejected_resources: Gauge by "by",
    /// The Unix time at which the first certificate that this replica serves with expires.
    server_certificate_expiry_seconds: Gauge,
    /// The Unix time at which the first of a mesh's certificate authorities expires.
    authority_expiry_seconds: Gauge by "mesh",
    /// The Unix time at which the first certificate of a mesh's connected proxies expires.
    proxy_certificate_expiry_seconds: Gauge by "mesh",
    /// How many connected proxies have less than a tenth of their certificate's lifetime left.
    proxy_certificates_overdue: Gauge,
    /// Spans that were not exported, because the collector was slow or away.
    spans_dropped: Counter,
}

fn describe<M: TypedMetric>(name: &str, label: Option<&'static str>, help: &'static str) -> Description {
    let kind = M::TYPE.as_str().to_owned();
    let name = format!("ursa_{name}{}", if kind == "counter" { "_total" } else { "" });
    Description { name, kind, label, help: help.trim() }
}

/// All of them, as of now.
pub fn page() -> String {
    let mut page = String::new();
    // Writing to a string cannot fail.
    _ = encode(&mut page, &REGISTRY);
    page
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_label_cannot_break_out_of_its_quotes() {
        METRICS.authority_expiry_seconds.of("a\"} 1\nevil\\").set(5.0);
        assert!(page().contains("\nursa_authority_expiry_seconds{mesh=\"a_} 1_evil_\"} 5.0\n"), "{}", page());
    }
}
