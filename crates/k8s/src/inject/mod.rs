//! Adds the sidecar to a pod, with the init container that sends the pod's traffic through it.
//!
//! All of it is pure but [`webhook`], which looks up what a pod refers to.

mod config;
pub mod patch;
mod probes;
mod redirect;
mod sidecar;
#[cfg(test)]
mod tests;
pub mod webhook;

use std::collections::BTreeMap;

pub use config::*;
use k8s_openapi::{
    api::core::v1::{Container, EmptyDirVolumeSource, Pod, PodSpec, Volume, VolumeMount},
    apimachinery::pkg::api::resource::Quantity,
};
use kube::api::ObjectMeta;
use patch::ContainerPatch;
use redirect::Rules;
use ursa_model::label;

use crate::annotations::{self as name, Annotations, BadValue, SIDECAR_CONTAINER};

/// What `kubectl logs` and `kubectl exec` pick when they are given no container.
const DEFAULT_CONTAINER: &str = "kubectl.kubernetes.io/default-container";

/// Kuma's annotations that have no effect, by the start of their names, each with what to do instead.
const LEFT_OUT: [(&str, &str); 4] = [
    ("kuma.io/transparent-proxying-ebpf", "traffic is redirected with iptables"),
    ("kuma.io/virtual-probes-port", "use kuma.io/application-probe-proxy-port"),
    ("prometheus.metrics.kuma.io/", "use a MeshMetric"),
    ("traffic.kuma.io/transparent-proxy-config", "use the other traffic.kuma.io annotations"),
];

/// Why a pod cannot have a sidecar.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Value(#[from] BadValue),
    #[error("{0}")]
    Pod(String),
    #[error("the ContainerPatch {name} does not apply: {reason}")]
    Patch { name: String, reason: String },
}

/// What is to become of a pod.
#[derive(Debug, PartialEq)]
pub enum Decision<'a> {
    Leave { warning: Option<String> },
    Inject { mesh: &'a str, patches: Vec<&'a str> },
}

#[derive(Debug)]
pub struct Injected {
    pub pod: Pod,
    pub warnings: Vec<String>,
}

impl Config {
    /// A pod's own label wins over its namespace's.
    pub fn decide<'a>(&'a self, pod: &'a Pod, namespace: &'a ObjectMeta) -> Result<Decision<'a>, Error> {
        let (labels, leave) = (Annotations::labels_of(&pod.metadata), Ok(Decision::Leave { warning: None }));
        let Some(spec) = &pod.spec else { return leave };
        let excepted =
            |(key, value): (&String, &String)| labels.text(key).is_some_and(|it| value == "*" || it == value);
        if self.exceptions.iter().any(excepted) || all_containers(spec).any(|it| it.name == SIDECAR_CONTAINER) {
            return leave;
        }
        let wanted = match labels.switch(name::SIDECAR_INJECTION)? {
            None => Annotations::labels_of(namespace).switch(name::SIDECAR_INJECTION)?,
            own => own,
        };
        if wanted != Some(true) {
            return leave;
        }
        if spec.host_network == Some(true) {
            let warning = "a pod with hostNetwork gets no sidecar, since that would redirect its whole node's traffic";
            return Ok(Decision::Leave { warning: Some(warning.into()) });
        }
        let own = Annotations::of(&pod.metadata).list(name::CONTAINER_PATCHES).unwrap_or_default();
        let patches = self.patches.iter().map(String::as_str).chain(own).collect();
        Ok(Decision::Inject { mesh: name::mesh_of(&pod.metadata, namespace), patches })
    }

    /// `mesh` and `patches` are what [`Self::decide`] named.
    pub fn inject(&self, pod: &Pod, mesh: &str, patches: &[ContainerPatch]) -> Result<Injected, Error> {
        let (asked, mut spec) = (Annotations::of(&pod.metadata), pod.spec.clone().unwrap_or_default());
        let mut warnings = self.check(&pod.metadata, &spec)?;
        let rules = Rules::of(self, asked)?;
        let mut init = rules.container(self, &mut spec);
        let mut sidecar = sidecar::container(self, &rules, mesh, asked, &mut spec)?;
        let native = self.sidecar.native;
        if native {
            sidecar::make_native(&mut sidecar, self.sidecar.startup);
        } else if asked.switch(name::WAIT_FOR_DATAPLANE)?.unwrap_or(self.sidecar.holds_application) {
            sidecar::hold_application(&mut sidecar);
        }
        for patch in patches {
            (sidecar, init) = patch.apply(sidecar, init)?;
        }
        sidecar::ensure_token(&mut sidecar, &mut spec);

        let mut written = rules.annotations();
        written.extend([
            (name::SIDECAR_INJECTED, "true".to_owned()),
            (
                name::ENVOY_ADMIN_PORT,
                asked.port(name::ENVOY_ADMIN_PORT)?.unwrap_or(self.sidecar.admin_port).to_string(),
            ),
        ]);
        if let ([only], None) = (&spec.containers[..], asked.text(DEFAULT_CONTAINER)) {
            written.insert(DEFAULT_CONTAINER, only.name.clone());
        }

        let init_first = native || asked.switch(name::INIT_FIRST)? == Some(true);
        let inits = spec.init_containers.get_or_insert_default();
        // An init container that must be ready before the sidecar starts cannot be probed through it.
        let long_running = inits.iter_mut().filter(|it| it.restart_policy.as_deref() == Some("Always"));
        for container in long_running.filter(|_| native).chain(&mut spec.containers) {
            probes::reroute(container, rules.probe_proxy_port)?;
        }
        inits.insert(if init_first { 0 } else { inits.len() }, init);
        if native {
            inits.insert(1, sidecar);
        } else {
            spec.containers.insert(0, sidecar);
        }
        warnings.extend(left_out(&pod.metadata));

        let mut metadata = pod.metadata.clone();
        metadata.labels.get_or_insert_default().insert(label::MESH.into(), mesh.into());
        metadata
            .annotations
            .get_or_insert_default()
            .extend(written.into_iter().map(|(key, value)| (key.into(), value)));
        Ok(Injected { pod: Pod { metadata, spec: Some(spec), status: pod.status.clone() }, warnings })
    }

    /// The rules let the sidecar's user through, so any container that shares it would be outside the mesh.
    fn check(&self, metadata: &ObjectMeta, spec: &PodSpec) -> Result<Vec<String>, Error> {
        let labels = Annotations::labels_of(metadata);
        if labels.text(label::WORKLOAD).is_some() {
            return Err(labels
                .bad(label::WORKLOAD, "the control plane sets this label, so take it off the pod")
                .into());
        }
        let (uid, inherited) = (self.sidecar.uid, spec.security_context.as_ref().and_then(|it| it.run_as_user));
        let shares_user = |container: &&Container| {
            container.security_context.as_ref().and_then(|it| it.run_as_user).or(inherited) == Some(uid.into())
        };
        let problem = |container: &Container| {
            format!("the container {} runs as the sidecar's user, {uid}, so its traffic skips the mesh", container.name)
        };
        match spec.containers.iter().find(shares_user) {
            Some(container) => Err(Error::Pod(format!("{}; give it another runAsUser", problem(container)))),
            None => Ok(spec.init_containers.iter().flatten().filter(shares_user).map(problem).collect()),
        }
    }
}

fn left_out(metadata: &ObjectMeta) -> impl Iterator<Item = String> {
    metadata.annotations.iter().flat_map(BTreeMap::keys).filter_map(|key| {
        let (_, instead) = LEFT_OUT.iter().find(|(start, _)| key.starts_with(start))?;
        Some(format!("the annotation {key} has no effect: {instead}"))
    })
}

fn all_containers(spec: &PodSpec) -> impl Iterator<Item = &Container> {
    spec.init_containers.iter().flatten().chain(&spec.containers)
}

/// Gives the pod a volume, and returns its mount.
fn add_volume(spec: &mut PodSpec, volume: Volume, path: &str) -> VolumeMount {
    let read_only = volume.empty_dir.is_none().then_some(true);
    let mount = VolumeMount { name: volume.name.clone(), mount_path: path.into(), read_only, ..Default::default() };
    spec.volumes.get_or_insert_default().push(volume);
    mount
}

/// The one place that a container with a read-only root can write to.
fn add_scratch(spec: &mut PodSpec, name: &str) -> VolumeMount {
    let empty = EmptyDirVolumeSource { size_limit: Some(Quantity("10M".into())), ..Default::default() };
    add_volume(spec, Volume { name: name.into(), empty_dir: Some(empty), ..Default::default() }, "/tmp")
}

fn strings<const N: usize>(words: [&str; N]) -> Option<Vec<String>> {
    Some(words.map(Into::into).into())
}
