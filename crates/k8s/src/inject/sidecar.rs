//! The container that runs `ursa-dp`.

use std::collections::BTreeMap;

use k8s_openapi::{
    api::core::v1::{
        CSIVolumeSource, Capabilities, Container, EnvVar, EnvVarSource, ExecAction, HTTPGetAction, Lifecycle,
        LifecycleHandler, ObjectFieldSelector, PodSpec, Probe, ProjectedVolumeSource, SecurityContext,
        ServiceAccountTokenProjection, Volume, VolumeMount, VolumeProjection,
    },
    apimachinery::pkg::{api::resource::Quantity, util::intstr::IntOrString},
};
use ursa_model::Duration;

use super::{Config, Error, Timing, add_scratch, add_volume, redirect::Rules, strings};
use crate::annotations::{self as name, Annotations, BadValue};

/// Where `ursa-dp` serves `/ready`.
pub(super) const READINESS_PORT: u16 = 9902;
const TOKEN_FOLDER: &str = "/var/run/secrets/kubernetes.io/serviceaccount";
const ENVOY_LOG_LEVELS: [&str; 8] = ["trace", "debug", "info", "warning", "warn", "error", "critical", "off"];

/// Also gives the pod the volumes that it mounts.
pub(super) fn container(
    config: &Config,
    rules: &Rules<'_>,
    mesh: &str,
    asked: Annotations<'_>,
    spec: &mut PodSpec,
) -> Result<Container, Error> {
    let own = &config.sidecar;
    let spire = asked.switch(name::SPIRE_SUPPORT)?.unwrap_or(own.spire.enabled);
    let mut mounts = vec![add_scratch(spec, "kuma-sidecar-tmp")];
    if spire {
        let csi = CSIVolumeSource { driver: "csi.spiffe.io".into(), read_only: Some(true), ..Default::default() };
        let volume = Volume { name: "kuma-spire-agent-socket".into(), csi: Some(csi), ..Default::default() };
        mounts.push(add_volume(spec, volume, &own.spire.folder));
    }
    mounts.extend(existing_token(asked, spec)?);

    // Never one worker, which a single slow request would hold up.
    let cores = own.resources.cpu_limit.value;
    let workers = asked.parse(name::SIDECAR_CONCURRENCY, "a number of threads")?;
    let workers: u32 = workers.unwrap_or(if cores > 0.0 { cores.max(2.0) as u32 } else { 0 });
    let mut args = vec!["run".to_owned(), "--log-level=info".to_owned()];
    args.extend((workers > 0).then(|| format!("--concurrency={workers}")));

    let mut resources = own.resources.requirements();
    for (amounts, disk) in [(&mut resources.requests, "50M"), (&mut resources.limits, "1G")] {
        amounts.get_or_insert_default().insert("ephemeral-storage".into(), Quantity(disk.into()));
    }
    Ok(Container {
        name: name::SIDECAR_CONTAINER.into(),
        image: Some(own.image.clone()),
        image_pull_policy: Some(config.pull_policy.to_string()),
        args: Some(args),
        env: Some(environment(variables(config, rules, mesh, asked, spire)?)),
        resources: Some(resources),
        readiness_probe: probe(own.readiness),
        liveness_probe: probe(own.liveness),
        security_context: Some(SecurityContext {
            run_as_user: Some(own.uid.into()),
            run_as_group: Some(own.gid.into()),
            allow_privilege_escalation: Some(false),
            read_only_root_filesystem: Some(true),
            capabilities: Some(Capabilities { add: None, drop: strings(["ALL"]) }),
            ..Default::default()
        }),
        volume_mounts: Some(mounts),
        ..Default::default()
    })
}

/// It is sent SIGTERM only once the application has gone, so the hook has it drain while the application stops.
pub(super) fn make_native(sidecar: &mut Container, startup: Timing) {
    sidecar.restart_policy = Some("Always".into());
    sidecar.startup_probe = probe(startup);
    sidecar.lifecycle = Some(Lifecycle { pre_stop: hook("drain"), ..Default::default() });
}

/// The kubelet starts the next container only once this one's hook has ended.
pub(super) fn hold_application(sidecar: &mut Container) {
    sidecar.lifecycle = Some(Lifecycle { post_start: hook("wait"), ..Default::default() });
}

fn hook(command: &str) -> Option<LifecycleHandler> {
    Some(LifecycleHandler { exec: Some(ExecAction { command: strings(["ursa-dp", command]) }), ..Default::default() })
}

/// A sidecar cannot join without a token. Where the pod mounts none, the sidecar alone gets one.
pub(super) fn ensure_token(sidecar: &mut Container, spec: &mut PodSpec) {
    let mounts = sidecar.volume_mounts.get_or_insert_default();
    if !mounts.iter().any(holds_token) {
        let token = ServiceAccountTokenProjection { path: "token".into(), ..Default::default() };
        let sources = Some(vec![VolumeProjection { service_account_token: Some(token), ..Default::default() }]);
        let projected = Some(ProjectedVolumeSource { sources, ..Default::default() });
        let volume = Volume { name: "kuma-sidecar-token".into(), projected, ..Default::default() };
        mounts.push(add_volume(spec, volume, TOKEN_FOLDER));
    }
}

fn holds_token(mount: &VolumeMount) -> bool {
    mount.mount_path.trim_end_matches('/') == TOKEN_FOLDER
}

fn existing_token(asked: Annotations<'_>, spec: &PodSpec) -> Result<Option<VolumeMount>, BadValue> {
    let Some(volume) = asked.text(name::TOKEN_VOLUME) else {
        return Ok(spec
            .containers
            .iter()
            .flat_map(|it| it.volume_mounts.iter().flatten())
            .find(|it| holds_token(it))
            .cloned());
    };
    if !spec.volumes.iter().flatten().any(|each| each.name == volume) {
        return Err(asked.bad(name::TOKEN_VOLUME, "the pod has no volume of that name"));
    }
    let (name, mount_path) = (volume.into(), TOKEN_FOLDER.into());
    Ok(Some(VolumeMount { name, mount_path, read_only: Some(true), ..Default::default() }))
}

/// Spelt `KUMA_*`, so that a user's variable of either spelling wins.
fn variables(
    config: &Config,
    rules: &Rules<'_>,
    mesh: &str,
    asked: Annotations<'_>,
    spire: bool,
) -> Result<BTreeMap<String, String>, BadValue> {
    let own = &config.sidecar;
    let drain_time = asked.parse(name::SIDECAR_DRAIN_TIME, "a duration such as 30s")?.unwrap_or(own.drain_time);
    if drain_time < Duration::ZERO {
        return Err(asked.bad(name::SIDECAR_DRAIN_TIME, "it is negative"));
    }
    let variant = asked.choice(name::XDS_VARIANT, &["GRPC", "DELTA_GRPC"])?;
    let text = |text: &str| Some(text.to_owned());
    let settings = [
        ("APPLICATION_PROBE_PROXY_PORT", Some(rules.probe_proxy_port.to_string())),
        ("CONTROL_PLANE_CA_CERT", text(&config.control_plane_ca)),
        ("CONTROL_PLANE_URL", text(&config.control_plane_url)),
        ("DATAPLANE_DRAIN_TIME", Some(drain_time.to_string())),
        ("DATAPLANE_MESH", text(mesh)),
        ("DATAPLANE_RUNTIME_ENVOY_COMPONENT_LOG_LEVEL", asked.text(name::ENVOY_COMPONENT_LOG_LEVEL).and_then(text)),
        ("DATAPLANE_RUNTIME_ENVOY_LOG_LEVEL", asked.choice(name::ENVOY_LOG_LEVEL, &ENVOY_LOG_LEVELS)?.and_then(text)),
        ("DATAPLANE_RUNTIME_ENVOY_XDS_TRANSPORT_PROTOCOL_VARIANT", variant.and_then(text)),
        ("DATAPLANE_RUNTIME_OTEL_PIPE_ENABLED", text("false").filter(|_| !own.telemetry_relay)),
        ("DATAPLANE_RUNTIME_SPIRE_SOCKET_PATH", spire.then(|| format!("{}/{}", own.spire.folder, own.spire.socket))),
        ("DATAPLANE_RUNTIME_SPIRE_SUPPORTED", text("true").filter(|_| spire)),
        ("DATAPLANE_RUNTIME_TOKEN_PATH", Some(format!("{TOKEN_FOLDER}/token"))),
        ("DATAPLANE_RUNTIME_UNIFIED_RESOURCE_NAMING_ENABLED", text("true").filter(|_| own.unified_names)),
        ("DNS_ENABLED", Some(rules.dns.enabled.to_string())),
        ("DNS_ENABLE_LOGGING", rules.dns.enabled.then(|| rules.dns.logging.to_string())),
        ("DNS_PROXY_PORT", rules.dns.enabled.then(|| rules.dns.port.to_string())),
    ];
    let given = settings.into_iter().filter_map(|(name, value)| Some((format!("KUMA_{name}"), value?)));
    let pods = asked.pairs(name::SIDECAR_ENV_VARS)?.into_iter().map(|(name, value)| (name.into(), value.into()));
    Ok(given.chain(own.variables.clone()).chain(pods).collect())
}

/// The pod's own facts come first, so that the other variables can refer to them.
fn environment(variables: BTreeMap<String, String>) -> Vec<EnvVar> {
    let facts = [
        ("HOST_IP", "status.hostIP"),
        ("INSTANCE_IP", "status.podIP"),
        ("POD_NAME", "metadata.name"),
        ("POD_NAMESPACE", "metadata.namespace"),
    ];
    let fact = |(name, path): (&str, &str)| {
        let field = ObjectFieldSelector { api_version: Some("v1".into()), field_path: path.into() };
        let value_from = Some(EnvVarSource { field_ref: Some(field), ..Default::default() });
        EnvVar { name: name.into(), value: None, value_from }
    };
    let facts: Vec<EnvVar> = facts.into_iter().filter(|(name, _)| !variables.contains_key(*name)).map(fact).collect();
    let rest = variables.into_iter().map(|(name, value)| EnvVar { name, value: Some(value), value_from: None });
    facts.into_iter().chain(rest).collect()
}

fn probe(timing: Timing) -> Option<Probe> {
    let given = |number: u16| (number != 0).then_some(number.into());
    let port = IntOrString::Int(READINESS_PORT.into());
    Some(Probe {
        http_get: Some(HTTPGetAction { path: Some("/ready".into()), port, ..Default::default() }),
        initial_delay_seconds: given(timing.initial_delay),
        timeout_seconds: given(timing.timeout),
        period_seconds: given(timing.period),
        success_threshold: given(timing.successes),
        failure_threshold: given(timing.failures),
        ..Default::default()
    })
}
