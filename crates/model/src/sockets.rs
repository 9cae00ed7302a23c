//! The Unix sockets in a proxy's work directory, over which Envoy and the program that runs it talk.

/// With the suffix, this fits a socket address on every system.
const LONGEST_STEM: usize = 98;

/// The named pipe into which Envoy writes the lines for TCP access logs.
pub fn access_log(work_dir: &str, mesh: &str, name: &str) -> String {
    socket(work_dir, &format!("kuma-al-{name}-{mesh}"))
}

/// Where Envoy sends scrapes, to get its own metrics merged with the applications'.
pub fn metrics(work_dir: &str, mesh: &str, name: &str) -> String {
    socket(work_dir, &format!("kuma-mh-{name}-{mesh}"))
}

/// Where Envoy serves the settings that the control plane has for the program that runs it.
pub fn dynamic_config(work_dir: &str) -> String {
    socket(work_dir, "kuma-mesh-metric-config")
}

/// The way to one OpenTelemetry collector.
pub fn open_telemetry(work_dir: &str, backend: &str) -> String {
    socket(work_dir, &format!("kuma-otel-{backend}"))
}

fn socket(work_dir: &str, name: &str) -> String {
    let stem = if work_dir.is_empty() { name.into() } else { format!("{}/{name}", work_dir.trim_end_matches('/')) };
    format!("{}.sock", &stem[..stem.floor_char_boundary(LONGEST_STEM)])
}
