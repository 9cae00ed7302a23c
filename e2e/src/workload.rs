use std::{
    collections::BTreeMap,
    net::{Ipv4Addr, SocketAddr},
};

use anyhow::{Context, Result};
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio_util::task::AbortOnDropHandle;

use crate::{ControlPlane, Protocol, Proxy, Variant, eventually, free_port, next_address};

/// What a [`Workload`] offers and calls.
#[derive(Default)]
pub struct Service<'a> {
    pub mesh: &'a str,
    /// What follows a dot tells instances apart, and is no part of the services' names.
    pub name: &'a str,
    /// Each is an inbound with an app of its own, as the service `<name>-<protocol>`.
    pub protocols: &'a [Protocol],
    pub tags: &'a [(&'a str, &'a str)],
    /// The names of the workloads that it calls, over every protocol.
    pub calls: &'a [&'a str],
}

/// Apps and their sidecar. Each app answers with `<name> in <zone>`.
pub struct Workload {
    pub proxy: Proxy,
    outbounds: BTreeMap<String, u16>,
    pub apps: Vec<AbortOnDropHandle<std::io::Result<()>>>,
}

impl Workload {
    pub async fn start(zone: &ControlPlane, service: Service<'_>, variant: Variant) -> Result<Self> {
        Self::start_with(zone, service, variant, |_| ()).await
    }

    /// Lets `edit` change the Dataplane first.
    pub async fn start_with(
        zone: &ControlPlane,
        service: Service<'_>,
        variant: Variant,
        edit: impl FnOnce(&mut Value),
    ) -> Result<Self> {
        let Service { mesh, name, protocols, tags, calls } = service;
        let (address, mut inbound, mut apps) = (next_address(), Vec::new(), Vec::new());
        for &protocol in protocols {
            let listener = TcpListener::bind((address, 0)).await?;
            let mut tags = Value::from_iter(tags.iter().copied());
            tags["kuma.io/service"] = format!("{}-{}", name.split('.').next().unwrap_or(name), protocol.tag()).into();
            tags["kuma.io/protocol"] = protocol.tag().into();
            inbound.push(json!({"port": free_port()?, "servicePort": listener.local_addr()?.port(), "tags": tags}));
            let app = protocol.serve(listener, format!("{name} in {}", zone.process.name));
            apps.push(AbortOnDropHandle::new(tokio::spawn(app)));
        }
        let services = calls.iter().flat_map(|name| Protocol::ALL.map(|protocol| format!("{name}-{}", protocol.tag())));
        let outbounds = services.map(|service| Ok((service, free_port()?))).collect::<Result<BTreeMap<_, _>>>()?;
        let outbound =
            outbounds.iter().map(|(service, port)| json!({"port": port, "tags": {"kuma.io/service": service}}));

        let networking = json!({"address": address, "inbound": inbound, "outbound": outbound.collect::<Value>()});
        let mut resource = json!({"type": "Dataplane", "mesh": mesh, "name": name, "networking": networking});
        edit(&mut resource);
        let claims = json!({"mesh": mesh, "name": name, "workload": resource["labels"]["kuma.io/workload"].as_str().unwrap_or("")});
        let token = eventually(async || zone.token("dataplane", claims.clone()).await).await?;
        let proxy =
            Proxy::start(zone, "dataplane", format!("/meshes/{mesh}/dataplanes/{name}"), resource, &token, variant)
                .await?;
        Ok(Self { proxy, outbounds, apps })
    }

    /// Calls another workload through the sidecar, and returns the answer.
    pub async fn call(&self, name: &str, protocol: Protocol) -> Result<String> {
        protocol.ask(self.outbound(name, protocol)?).await.with_context(|| format!("{name} over {protocol:?}"))
    }

    /// Where the sidecar takes calls for another workload.
    pub fn outbound(&self, name: &str, protocol: Protocol) -> Result<SocketAddr> {
        let port = self.outbounds.get(&format!("{name}-{}", protocol.tag())).context("there is no such outbound")?;
        Ok((Ipv4Addr::LOCALHOST, *port).into())
    }
}
