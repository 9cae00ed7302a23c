//! Points an application's probes at the probe proxy in `ursa-dp`, since mutual TLS would turn the kubelet away.

use k8s_openapi::{
    api::core::v1::{Container, ContainerPort, HTTPGetAction, HTTPHeader, Probe},
    apimachinery::pkg::util::intstr::IntOrString,
};

use super::Error;
use crate::annotations::PROBE_PROXY_PORT;

pub(super) fn reroute(container: &mut Container, proxy_port: u16) -> Result<(), Error> {
    let Container { name, ports, startup_probe, readiness_probe, liveness_probe, .. } = container;
    for probe in [startup_probe, readiness_probe, liveness_probe].into_iter().flatten().filter(|_| proxy_port != 0) {
        let fault = |reason| Error::Pod(format!("a probe of the container {name} {reason}"));
        if let Some(request) = proxied(probe, ports.as_deref().unwrap_or_default(), proxy_port.into()).map_err(fault)? {
            (probe.http_get, probe.tcp_socket, probe.grpc) = (Some(request), None, None);
        }
    }
    Ok(())
}

/// `None` for a probe that runs a command or asks another host.
fn proxied(probe: &Probe, ports: &[ContainerPort], proxy_port: i32) -> Result<Option<HTTPGetAction>, String> {
    let header = |name: &str, value: &str| HTTPHeader { name: format!("X-Kuma-Probes-{name}"), value: value.into() };
    let is_own = |host: &Option<String>| host.as_ref().is_none_or(String::is_empty);
    let number = |port: &IntOrString| match resolve(port, ports)? {
        taken if taken == proxy_port => {
            Err(format!("is for port {taken}, which the probe proxy takes; move that with {PROBE_PROXY_PORT}"))
        }
        port => Ok(port),
    };
    let mut headers = Vec::new();
    let path = match (&probe.http_get, &probe.tcp_socket, &probe.grpc) {
        (Some(http), ..) if is_own(&http.host) => {
            let is_host = |it: &HTTPHeader| it.name.eq_ignore_ascii_case("host");
            let own = http.http_headers.iter().flatten();
            headers.extend(own.map(|it| if is_host(it) { header("Host", &it.value) } else { it.clone() }));
            headers.extend(http.scheme.iter().filter(|it| *it == "HTTPS").map(|it| header("Scheme", it)));
            let path = http.path.as_deref().unwrap_or_default();
            format!("/{}/{}", number(&http.port)?, path.strip_prefix('/').unwrap_or(path))
        }
        (_, Some(tcp), _) if is_own(&tcp.host) => format!("/tcp/{}", number(&tcp.port)?),
        (.., Some(grpc)) => {
            format!("/grpc/{}", number(&IntOrString::Int(grpc.port))?)
        }
        _ => return Ok(None),
    };
    headers.extend(probe.timeout_seconds.filter(|seconds| *seconds > 1).map(|it| header("Timeout", &it.to_string())));
    let service = probe.grpc.as_ref().and_then(|grpc| grpc.service.as_ref()).filter(|name| !name.is_empty());
    headers.extend(service.map(|name| header("GRPC-Service", name)));
    Ok(Some(HTTPGetAction {
        path: Some(path),
        port: IntOrString::Int(proxy_port),
        http_headers: Some(headers).filter(|headers| !headers.is_empty()),
        ..Default::default()
    }))
}

fn resolve(port: &IntOrString, ports: &[ContainerPort]) -> Result<i32, String> {
    match port {
        IntOrString::Int(number) => Ok(*number),
        IntOrString::String(name) => {
            let named = ports.iter().find(|port| port.name.as_ref() == Some(name)).map(|port| port.container_port);
            named.or(name.parse().ok()).ok_or_else(|| format!("names the port {name:?}, which it does not have"))
        }
    }
}
