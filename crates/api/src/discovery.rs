//! The proxies' metrics pages, in the form of Prometheus's HTTP service discovery.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Serialize;
use ursa_model::{Dataplane, Mesh, Spec, label};

use crate::{
    Problem,
    call::{Answer, Call, json},
    ports::MetricsPage,
};

pub(crate) const PARAMETERS: &[&str] = &["mesh", "zone", "clientId"];

#[derive(JsonSchema, Serialize)]
pub(crate) struct TargetGroup {
    targets: [String; 1],
    labels: BTreeMap<String, String>,
}

pub(crate) async fn targets(call: &Call) -> Answer {
    call.authorize_list(Dataplane::kind(), call.parameter("mesh"))?;
    let call = call.clone();
    let find = move || {
        let is_asked = |name, value: &str| call.parameter(name).is_none_or(|asked| asked == value);
        let meshes = call.snapshot.list(Mesh::kind()).filter(|mesh| is_asked("mesh", &mesh.key.name));
        let pages = meshes.flat_map(|mesh| call.api.matching.metrics_pages(&call.snapshot, &mesh.key.name));
        let wanted = pages.filter(|page| {
            let proxy = page.dataplane.resource();
            page.client_id.as_deref() == call.parameter("clientId")
                && is_asked("zone", &proxy.labels.value(label::ZONE))
                && call.may_read(&proxy.key)
        });
        json(wanted.map(group).collect::<Vec<_>>())
    };
    tokio::task::spawn_blocking(find).await.map_err(Problem::internal)?
}

/// The labels have the names that Prometheus gives them when it discovers Kuma's proxies, so relabelling carries over.
fn group(MetricsPage { dataplane, port, path, has_tls, .. }: MetricsPage) -> TargetGroup {
    let (proxy, host) = (dataplane.resource(), &dataplane.networking.address);
    let name_of =
        |label: &str| format!("__meta_kuma_label_{}", label.replace(|it: char| !it.is_ascii_alphanumeric(), "_"));
    let mut labels: BTreeMap<_, _> =
        proxy.labels.iter().map(|(key, value)| (name_of(key), value.to_string())).collect();
    let own = [
        ("__scheme__", if has_tls { "https" } else { "http" }.to_owned()),
        ("__metrics_path__", format!("/{}", path.trim_start_matches('/'))),
        ("instance", proxy.key.name.to_string()),
        ("__meta_kuma_mesh", proxy.key.mesh.to_string()),
        ("__meta_kuma_dataplane", proxy.key.name.to_string()),
        ("__meta_kuma_service", dataplane.services().next().map(ToString::to_string).unwrap_or_default()),
    ];
    labels.extend(own.map(|(name, value)| (name.to_owned(), value)));
    let address = if host.contains(':') { format!("[{host}]:{port}") } else { format!("{host}:{port}") };
    TargetGroup { targets: [address], labels }
}
