//! The sidecar injector, from its settings.

use std::sync::Arc;

use anyhow::Result;
use axum::Router;
use ursa_k8s::inject::{
    Config, Direction, Dns, Redirect, Resources, Sidecar, Spire, Timing,
    webhook::{Injector, Lookup},
};
use ursa_store::Store;

use super::certificate;
use crate::settings::Settings;

pub(super) fn router(settings: &Settings, store: Store, lookup: Arc<dyn Lookup>) -> Result<Router> {
    let system_namespace = settings.system_namespace.clone();
    Ok(Injector { config: config(settings)?, system_namespace, store, lookup }.router())
}

fn config(settings: &Settings) -> Result<Config> {
    let own = settings.clone();
    Ok(Config {
        control_plane_url: format!("https://{}.{}:{}", own.service_name, own.system_namespace, own.dp_server_port),
        control_plane_ca: certificate::authority(settings)?,
        pull_policy: own.pull_policy,
        sidecar: sidecar(settings.clone()),
        init_image: own.init_image,
        init_resources: Resources {
            cpu_request: own.init_cpu_request,
            memory_request: own.init_memory_request,
            cpu_limit: own.init_cpu_limit,
            memory_limit: own.init_memory_limit,
        },
        redirect: Redirect {
            families: own.ip_families,
            inbound: Direction {
                port: own.inbound_redirect_port,
                excluded_ports: own.excluded_inbound_ports,
                excluded_ips: own.excluded_inbound_ips,
            },
            outbound: Direction {
                port: own.outbound_redirect_port,
                excluded_ports: own.excluded_outbound_ports,
                excluded_ips: own.excluded_outbound_ips,
            },
        },
        dns: Dns { enabled: own.sidecar_dns, port: own.sidecar_dns_port, logging: own.sidecar_dns_logging },
        probe_proxy_port: own.probe_proxy_port,
        patches: own.container_patches,
        exceptions: own.injection_exceptions,
    })
}

fn sidecar(own: Settings) -> Sidecar {
    Sidecar {
        image: own.sidecar_image,
        uid: own.sidecar_uid,
        gid: own.sidecar_gid,
        native: own.native_sidecars,
        admin_port: own.envoy_admin_port,
        drain_time: own.sidecar_drain_time,
        resources: Resources {
            cpu_request: own.sidecar_cpu_request,
            memory_request: own.sidecar_memory_request,
            cpu_limit: own.sidecar_cpu_limit,
            memory_limit: own.sidecar_memory_limit,
        },
        startup: Timing {
            initial_delay: own.startup_delay,
            timeout: own.startup_timeout,
            period: own.startup_period,
            successes: 1,
            failures: own.startup_failures,
        },
        readiness: Timing {
            initial_delay: own.readiness_delay,
            timeout: own.readiness_timeout,
            period: own.readiness_period,
            successes: own.readiness_successes,
            failures: own.readiness_failures,
        },
        liveness: Timing {
            initial_delay: own.liveness_delay,
            timeout: own.liveness_timeout,
            period: own.liveness_period,
            successes: 1,
            failures: own.liveness_failures,
        },
        holds_application: own.wait_for_sidecar,
        unified_names: own.sidecar_unified_names,
        telemetry_relay: own.sidecar_telemetry_relay,
        spire: Spire { enabled: own.spire_enabled, folder: own.spire_folder, socket: own.spire_socket },
        variables: own.sidecar_variables,
    }
}
