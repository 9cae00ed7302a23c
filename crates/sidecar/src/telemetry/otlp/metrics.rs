//! Turns Prometheus's metrics into OpenTelemetry's. The messages have only the fields that we fill.

use std::{
    collections::BTreeMap,
    ops::Range,
    time::{SystemTime, UNIX_EPOCH},
};

use prost::Message;

use super::super::metrics::text::{Families, Family, Labels, Sample};

/// Collectors take 4 MiB by default.
const BATCH_BYTES: usize = 1 << 20;
const CUMULATIVE: i32 = 2;

macro_rules! messages {
    ($($name:ident { $(#[$attribute:meta] $field:ident: $type:ty,)* })*) => {$(
        #[derive(Clone, PartialEq, Message)]
        struct $name { $(#[$attribute] $field: $type,)* }
    )*};
}

messages! {
    Request {
        #[prost(message, required, tag = "1")] resource_metrics: ResourceMetrics,
    }
    ResourceMetrics {
        #[prost(message, required, tag = "1")] resource: Resource,
        #[prost(message, required, tag = "2")] scope_metrics: ScopeMetrics,
    }
    Resource {
        #[prost(message, repeated, tag = "1")] attributes: Vec<Attribute>,
    }
    ScopeMetrics {
        #[prost(message, required, tag = "1")] scope: Text,
        #[prost(message, repeated, tag = "2")] metrics: Vec<Metric>,
    }
    Attribute {
        #[prost(string, tag = "1")] key: String,
        #[prost(message, required, tag = "2")] value: Text,
    }
    Text {
        #[prost(string, required, tag = "1")] text: String,
    }
    Metric {
        #[prost(string, tag = "1")] name: String,
        #[prost(string, tag = "2")] description: String,
        #[prost(message, optional, tag = "5")] gauge: Option<Numbers>,
        #[prost(message, optional, tag = "7")] sum: Option<Numbers>,
        #[prost(message, optional, tag = "9")] histogram: Option<Histograms>,
    }
    Numbers {
        #[prost(message, repeated, tag = "1")] points: Vec<Number>,
        #[prost(int32, tag = "2")] temporality: i32,
        #[prost(bool, tag = "3")] monotonic: bool,
    }
    Number {
        #[prost(fixed64, tag = "2")] start: u64,
        #[prost(fixed64, tag = "3")] time: u64,
        #[prost(double, required, tag = "4")] value: f64,
        #[prost(message, repeated, tag = "7")] attributes: Vec<Attribute>,
    }
    Histograms {
        #[prost(message, repeated, tag = "1")] points: Vec<Histogram>,
        #[prost(int32, tag = "2")] temporality: i32,
    }
    Histogram {
        #[prost(fixed64, tag = "2")] start: u64,
        #[prost(fixed64, tag = "3")] time: u64,
        #[prost(fixed64, tag = "4")] count: u64,
        #[prost(double, optional, tag = "5")] sum: Option<f64>,
        #[prost(fixed64, repeated, tag = "6")] bucket_counts: Vec<u64>,
        #[prost(double, repeated, tag = "7")] bounds: Vec<f64>,
        #[prost(message, repeated, tag = "9")] attributes: Vec<Attribute>,
    }
}

struct Converter<'a> {
    common: &'a Labels,
    start: u64,
    time: u64,
}

/// Encoded export requests. Counters have counted since the start of the `period`, and were read at its end.
pub fn metrics_requests(families: &Families, common: &Labels, proxy: &str, period: Range<SystemTime>) -> Vec<Vec<u8>> {
    let nanos = |time: SystemTime| time.duration_since(UNIX_EPOCH).map_or(0, |since| since.as_nanos() as u64);
    let converter = Converter { common, start: nanos(period.start), time: nanos(period.end) };
    let (mut batches, mut filled) = (Vec::<Vec<Metric>>::new(), 0);
    for metric in families.iter().flat_map(|(name, family)| converter.metrics(name, family)) {
        filled += metric.encoded_len();
        match batches.last_mut().filter(|_| filled <= BATCH_BYTES) {
            Some(batch) => batch.push(metric),
            None => {
                filled = metric.encoded_len();
                batches.push(vec![metric]);
            }
        }
    }
    let service =
        ["kuma.workload", "service"].iter().find_map(|label| common.get(*label)).map_or(proxy, String::as_str);
    let attributes = vec![attribute("service.name", service), attribute("service.instance.id", proxy)];
    let request = |metrics| {
        let scope_metrics = ScopeMetrics { scope: Text { text: "kuma".into() }, metrics };
        let resource = Resource { attributes: attributes.clone() };
        Request { resource_metrics: ResourceMetrics { resource, scope_metrics } }.encode_to_vec()
    };
    batches.into_iter().map(request).collect()
}

fn attribute(key: &str, value: &str) -> Attribute {
    Attribute { key: key.into(), value: Text { text: value.into() } }
}

impl Converter<'_> {
    fn metrics(&self, name: &str, family: &Family) -> Vec<Metric> {
        let named = |suffix: &str| Metric {
            name: format!("{name}{suffix}"),
            description: family.help.clone(),
            ..Metric::default()
        };
        if family.kind == "histogram" {
            return vec![Metric { histogram: Some(self.histograms(&family.samples)), ..named("") }];
        }
        // A summary becomes a gauge of its quantiles and two counters.
        let part = |suffix: &str| {
            let points: Vec<_> =
                family.samples.iter().filter(|each| each.suffix == suffix).map(|each| self.number(each)).collect();
            points.first()?;
            Some(if family.kind == "counter" || !suffix.is_empty() {
                Metric { sum: Some(Numbers { points, temporality: CUMULATIVE, monotonic: true }), ..named(suffix) }
            } else {
                Metric { gauge: Some(Numbers { points, ..Numbers::default() }), ..named(suffix) }
            })
        };
        ["", "_sum", "_count"].into_iter().filter_map(part).collect()
    }

    fn attributes(&self, labels: &Labels) -> Vec<Attribute> {
        let own = labels.iter().filter(|(key, _)| !self.common.contains_key(*key));
        own.chain(self.common).map(|(key, value)| attribute(key, value)).collect()
    }

    fn number(&self, sample: &Sample) -> Number {
        let time = sample.milliseconds.and_then(|time| u64::try_from(time).ok()?.checked_mul(1_000_000));
        let attributes = self.attributes(&sample.labels);
        Number { start: self.start, time: time.unwrap_or(self.time), value: sample.value, attributes }
    }

    /// Each of Prometheus's buckets includes those below it; OpenTelemetry's do not.
    fn histograms(&self, samples: &[Sample]) -> Histograms {
        let mut series: BTreeMap<Labels, (Histogram, Vec<(f64, u64)>)> = BTreeMap::new();
        for sample in samples {
            let mut labels = sample.labels.clone();
            let bound = labels.remove("le").and_then(|bound| bound.parse::<f64>().ok());
            let (point, buckets) = series.entry(labels).or_default();
            match sample.suffix {
                "_sum" => point.sum = Some(sample.value),
                "_count" => point.count = sample.value as u64,
                _ => buckets.extend(bound.filter(|bound| bound.is_finite()).map(|bound| (bound, sample.value as u64))),
            }
        }
        let points = series.into_iter().map(|(labels, (point, mut buckets))| {
            buckets.sort_by(|a, b| a.0.total_cmp(&b.0));
            let (bounds, totals): (Vec<_>, Vec<_>) = buckets.into_iter().unzip();
            let below = [0].iter().chain(&totals);
            let counts =
                totals.iter().chain([&point.count]).zip(below).map(|(total, below)| total.saturating_sub(*below));
            let (bucket_counts, attributes) = (counts.collect(), self.attributes(&labels));
            Histogram { start: self.start, time: self.time, bucket_counts, bounds, attributes, ..point }
        });
        Histograms { points: points.collect(), temporality: CUMULATIVE }
    }
}

#[cfg(test)]
mod tests {
    use super::{super::super::metrics::text, *};

    #[test]
    fn each_type_keeps_its_meaning() {
        let page = "# TYPE c counter\nc 0\ng 3\n# TYPE s summary\ns{quantile=\"0.5\"} 4\ns_count 9\n# TYPE h histogram\n\
                    h_bucket{le=\"5\"} 3\nh_bucket{le=\"1\"} 1\nh_bucket{le=\"+Inf\"} 7\nh_sum 40\nh_count 7\n";
        let common = Labels::from([("mesh".into(), "demo".into())]);
        let encoded = metrics_requests(&text::parse(page), &common, "web-1", UNIX_EPOCH..UNIX_EPOCH);
        let metrics = Request::decode(encoded[0].as_slice()).unwrap().resource_metrics.scope_metrics.metrics;

        let shapes: Vec<_> =
            metrics.iter().map(|each| (each.name.as_str(), each.sum.is_some(), each.gauge.is_some())).collect();
        let expected =
            [("c", true, false), ("g", false, true), ("h", false, false), ("s", false, true), ("s_count", true, false)];
        assert_eq!(shapes, expected);
        let point = &metrics[2].histogram.as_ref().unwrap().points[0];
        assert_eq!(
            (&point.bounds[..], &point.bucket_counts[..], point.sum),
            (&[1.0, 5.0][..], &[1, 2, 4][..], Some(40.0))
        );
        assert_eq!(point.attributes, [attribute("mesh", "demo")]);
    }
}
