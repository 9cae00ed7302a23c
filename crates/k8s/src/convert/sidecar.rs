//! The parts of a Dataplane that a pod's annotations decide.

use serde::Deserialize;
use ursa_model::{
    Dataplane, IntOrString, Labels, Str,
    common::EnvoyAdmin,
    dataplane::{
        IpFamilyMode, Networking, ProbeEndpoint, Probes, ReachableBackendRef, ReachableBackends, TransparentProxying,
    },
    is_default,
};

use super::{
    Converted, Fault,
    objects::{HttpGet, Meta, Pod},
};
use crate::annotations::{
    DIRECT_ACCESS_SERVICES, ENVOY_ADMIN_PORT, INBOUND_REDIRECT_PORT, IP_FAMILY_MODE, OUTBOUND_REDIRECT_PORT,
    PROBE_PROXY_PORT, REACHABLE_BACKENDS, REACHABLE_SERVICES, TRANSPARENT_PROXYING, VIRTUAL_PROBES,
};

pub(super) fn settings(pod: &Pod, converted: &mut Converted) -> Result<Dataplane, String> {
    let metadata = &pod.metadata;
    if metadata.annotations.iter().any(|(key, _)| key.starts_with("prometheus.metrics.kuma.io/")) {
        converted.warn(Fault::IGNORED, "the prometheus.metrics.kuma.io annotations have no effect; use MeshMetric");
    }
    let networking = Networking {
        address: pod.status.pod_ip.clone(),
        transparent_proxying: Some(transparent_proxying(metadata)?).filter(|it| !is_default(it)),
        admin: admin(metadata)?,
        ..Networking::default()
    };
    Ok(Dataplane { networking, metrics: None, probes: probes(pod)? })
}

pub(super) fn admin(metadata: &Meta) -> Result<Option<EnvoyAdmin>, String> {
    Ok(metadata.port(ENVOY_ADMIN_PORT)?.map(|port| EnvoyAdmin { port }))
}

fn needed_port(metadata: &Meta, annotation: &str) -> Result<u32, String> {
    metadata.port(annotation)?.ok_or_else(|| format!("the annotation {annotation} is missing; create the pod again"))
}

fn transparent_proxying(metadata: &Meta) -> Result<TransparentProxying, String> {
    let annotations = &metadata.annotations;
    // With its settings in one annotation, the proxy itself reports its ports.
    if !metadata.is(TRANSPARENT_PROXYING) && annotations.value("traffic.kuma.io/transparent-proxy-config").is_empty() {
        return Ok(TransparentProxying::default());
    }
    let list = |key: &str| {
        annotations.value(key).split(',').map(str::trim).filter(|item| !item.is_empty()).map(Str::from).collect()
    };
    let mut proxying = TransparentProxying {
        direct_access_services: list(DIRECT_ACCESS_SERVICES),
        reachable_services: list(REACHABLE_SERVICES),
        reachable_backends: annotations.get(REACHABLE_BACKENDS).map(|text| reachable_backends(text)).transpose()?,
        ..TransparentProxying::default()
    };
    if metadata.is(TRANSPARENT_PROXYING) {
        proxying.redirect_port_inbound = needed_port(metadata, INBOUND_REDIRECT_PORT)?;
        proxying.redirect_port_outbound = needed_port(metadata, OUTBOUND_REDIRECT_PORT)?;
        let family = IP_FAMILY_MODE;
        proxying.ip_family_mode = match annotations.value(family).as_str() {
            "" | "dualstack" => IpFamilyMode::DualStack,
            "ipv4" => IpFamilyMode::IPv4,
            other => return Err(format!("the annotation {family} must be dualstack or ipv4, not {other:?}")),
        };
    }
    Ok(proxying)
}

/// Unknown fields are refused, since a typo would leave the pod reaching nothing.
fn reachable_backends(text: &str) -> Result<ReachableBackends, String> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Written {
        refs: Option<Vec<Backend>>,
    }
    #[derive(Default, Deserialize)]
    #[serde(default, deny_unknown_fields)]
    struct Backend {
        kind: Str,
        name: Str,
        namespace: Str,
        port: Option<u32>,
        labels: Labels,
    }
    let written: Option<Written> = serde_saphyr::from_str(text).map_err(|error| {
        let cause = error.to_string();
        format!("the annotation {REACHABLE_BACKENDS} cannot be read: {}", cause.lines().next().unwrap_or_default())
    })?;
    let refs = written.and_then(|written| written.refs).into_iter().flatten();
    let backend =
        |Backend { kind, name, namespace, port, labels }| ReachableBackendRef { kind, name, namespace, port, labels };
    Ok(ReachableBackends { refs: refs.map(backend).collect() })
}

/// The injector has pointed each probe at the proxy, with the application's port at the start of the path.
fn probes(pod: &Pod) -> Result<Option<Probes>, String> {
    if !pod.metadata.is(VIRTUAL_PROBES) {
        return Ok(None);
    }
    let port = needed_port(&pod.metadata, "kuma.io/virtual-probes-port")?;
    let ours = [Some(port), pod.metadata.port(PROBE_PROXY_PORT)?];
    let endpoint = |HttpGet { path, port }: &HttpGet| {
        ours.iter().flatten().find(|each| *port == IntOrString::Int(i64::from(**each)))?;
        let rest = path.strip_prefix('/')?;
        let (number, inner) = rest.split_once('/').unwrap_or((rest, ""));
        let inbound_path = format!("/{inner}").into();
        Some(ProbeEndpoint { inbound_port: number.parse().ok()?, inbound_path, path: path.clone() })
    };
    let probes = pod.applications().flat_map(|it| [&it.liveness_probe, &it.readiness_probe, &it.startup_probe]);
    Ok(Some(Probes { port, endpoints: probes.filter_map(|probe| endpoint(&probe.http_get)).collect() }))
}
