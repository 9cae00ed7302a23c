//! A model of Envoy on one aggregated stream, in either variant. It keeps what it has from one stream to the next.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use anyhow::{Context, Result, anyhow};
use futures::{StreamExt, TryStreamExt, stream::BoxStream};
use parking_lot::Mutex;
use prost::Message;
use serde_json::json;
use tokio::sync::{Notify, mpsc};
use tokio_stream::wrappers::UnboundedReceiverStream;
use tokio_util::sync::CancellationToken;
use tonic::Status;
use ursa_envoy::{
    ResourceType::{self, Cluster, Endpoints, Listener},
    build,
    pb::envoy::{
        config::{
            cluster::v3 as cluster,
            core::v3::{Node, address::Address, socket_address::PortSpecifier},
            endpoint::v3::{ClusterLoadAssignment, lb_endpoint::HostIdentifier},
            listener::v3 as listener,
        },
        service::discovery::v3::{
            DeltaDiscoveryRequest, DeltaDiscoveryResponse, DiscoveryRequest, DiscoveryResponse,
            aggregated_discovery_service_client::AggregatedDiscoveryServiceClient,
        },
    },
};
use ursa_kds::zone::Channel;
use ursa_model::Str;

use crate::{
    model::Value,
    network::{End, Link},
    operator::{self, MESH, OFFSET, SERVICES},
    site::Site,
    world::World,
};

pub struct Proxy {
    world: Arc<World>,
    pub name: String,
    pub link: Arc<Link>,
    pub restart: Notify,
    delta: bool,
    /// It brings its own Dataplane, which the zone removes some time after it has gone.
    pub registers: bool,
    held: Mutex<BTreeMap<ResourceType, Held>>,
    /// What its configuration says of each register.
    pub values: Mutex<BTreeMap<Str, Value>>,
}

#[derive(Default)]
struct Held {
    version: String,
    resources: BTreeMap<String, Resource>,
}

#[derive(Default)]
struct Resource {
    version: String,
    /// A cluster's timeout, or the first port of an assignment.
    number: Option<u32>,
}

/// A response of either variant.
struct Update {
    type_url: String,
    version: String,
    nonce: String,
    /// Each with its own version, in delta.
    resources: Vec<(String, Vec<u8>)>,
    removed: Vec<String>,
}

impl Proxy {
    pub fn new(world: &Arc<World>, name: String) -> Arc<Self> {
        let (link, delta, registers) = (Link::new(name.clone()), world.chance(50), world.chance(60));
        let (restart, held, values) = Default::default();
        Arc::new(Self { world: world.clone(), name, link, restart, delta, registers, held, values })
    }

    pub fn dataplane(&self) -> serde_json::Value {
        let port = |(port, service)| json!({"port": port, "tags": {"kuma.io/service": service}});
        let (inbound, outbound) = (port((80, "caller")), (1..).zip(SERVICES).map(port).collect::<Vec<_>>());
        let networking = json!({"address": "192.0.2.2", "inbound": [inbound], "outbound": outbound});
        json!({"type": "Dataplane", "mesh": MESH, "name": self.name, "networking": networking})
    }

    pub async fn run(self: Arc<Self>, zone: Arc<Site>) {
        let (world, name) = (&self.world, &self.name);
        loop {
            let reconnect = async {
                loop {
                    world.pause(1..1500).await;
                    let end = End { link: self.link.clone(), gone: CancellationToken::new() };
                    if let Ok(channel) = zone.connect(&end).await
                        && let Err(reason) = self.converse(zone.name, channel).await
                    {
                        let status = reason.downcast_ref().map(Status::message);
                        world.note(name, format_args!("is disconnected: {}", status.unwrap_or(&reason.to_string())));
                    }
                }
            };
            tokio::select! { () = reconnect => {}, () = self.restart.notified() => {} }
            world.note(name, "restarts");
            world.model(|model| model.forget(name));
            self.held.lock().clear();
            self.values.lock().clear();
            world.pause(0..15_000).await;
        }
    }

    async fn converse(&self, zone: &str, channel: Channel) -> Result<()> {
        let metadata =
            self.registers.then(|| build::string_struct([("dataplane.resource", self.dataplane().to_string())]));
        let mut node = Some(Node { id: format!("{MESH}.{}", self.name), metadata, ..Node::default() });
        let ((sotw, sotw_queue), (delta, delta_queue)) = (mpsc::unbounded_channel(), mpsc::unbounded_channel());
        let (mut nonces, mut subscribed) = (BTreeMap::new(), BTreeSet::new());
        let mut ask = |of: ResourceType, nonce: Option<String>| {
            let held = &mut *self.held.lock();
            let wanted = of == Endpoints && held.contains_key(&Cluster);
            if (of == Endpoints && !wanted) || (nonce.is_none() && subscribed.contains(&of)) {
                return;
            }
            let (first, names) = (subscribed.insert(of), SERVICES.iter().filter(|_| wanted).map(ToString::to_string));
            let (type_url, held, node) = (of.type_url().to_owned(), held.get(&of), node.take());
            nonces.extend(nonce.map(|nonce| (of, nonce)));
            let response_nonce = nonces.get(&of).cloned().unwrap_or_default();
            if self.delta {
                let known = held.filter(|_| first).into_iter().flat_map(|held| &held.resources);
                _ = delta.send(DeltaDiscoveryRequest {
                    initial_resource_versions: known.map(|(name, it)| (name.clone(), it.version.clone())).collect(),
                    resource_names_subscribe: names.filter(|_| first).collect(),
                    node,
                    type_url,
                    response_nonce,
                    ..Default::default()
                });
            } else {
                let (version_info, resource_names) =
                    (held.map(|it| it.version.clone()).unwrap_or_default(), names.collect());
                _ = sotw.send(DiscoveryRequest {
                    version_info,
                    resource_names,
                    node,
                    type_url,
                    response_nonce,
                    ..Default::default()
                });
            }
        };
        for of in [Cluster, Endpoints, Listener] {
            ask(of, None);
        }

        let mut client = AggregatedDiscoveryServiceClient::new(channel);
        let mut updates: BoxStream<'_, Result<Update, Status>> = if self.delta {
            let responses = client.delta_aggregated_resources(UnboundedReceiverStream::new(delta_queue)).await?;
            responses.into_inner().map_ok(Update::from).boxed()
        } else {
            let responses = client.stream_aggregated_resources(UnboundedReceiverStream::new(sotw_queue)).await?;
            responses.into_inner().map_ok(Update::from).boxed()
        };
        loop {
            let update = updates.try_next().await?.context("the stream ended")?;
            let of = ResourceType::from_type_url(&update.type_url).context("an unknown type")?;
            let nonce = update.nonce.clone();
            if let Err(violation) = self.apply(of, update).and_then(|()| self.judge(zone, of)) {
                self.world.fail(format!("{} {violation}", self.name));
            }
            ask(of, Some(nonce));
            ask(Endpoints, None);
        }
    }

    fn apply(&self, of: ResourceType, update: Update) -> Result<()> {
        let mut held = self.held.lock();
        let held = held.entry(of).or_default();
        held.version = update.version;
        held.resources.retain(|name, _| (self.delta || of == Endpoints) && !update.removed.contains(name));
        for (version, bytes) in update.resources {
            let (name, number) = summary(of, &bytes)?;
            held.resources.insert(name, Resource { version, number });
        }
        Ok(())
    }

    fn judge(&self, zone: &str, of: ResourceType) -> Result<()> {
        let held = &self.held.lock()[&of].resources;
        let number = |name: &str| held.get(name)?.number;
        let lacks = |what: &str| anyhow!("was left with no {what}: of {of:?}, it has {:?}", held.keys());
        let mut values = Vec::new();
        for (port, service) in (1..).zip(SERVICES) {
            let name = if of == Listener { format!("outbound:127.0.0.1:{port}") } else { service.into() };
            let value = number(&name).ok_or_else(|| lacks(&name))?.checked_sub(OFFSET);
            match of {
                Cluster => values.push((service.into(), value)),
                Endpoints if service == SERVICES[0] => values.push((operator::backend_of(zone), value)),
                _ => {}
            }
        }
        self.world.note(&self.name, format_args!("takes {of:?} {values:?}"));
        for (register, value) in values {
            self.world.check(|model| model.holds(&self.name, &register, value));
            self.values.lock().insert(register, value);
        }
        Ok(())
    }
}

fn summary(of: ResourceType, bytes: &[u8]) -> Result<(String, Option<u32>)> {
    Ok(match of {
        Cluster => {
            let cluster = cluster::Cluster::decode(bytes)?;
            (cluster.name, cluster.connect_timeout.and_then(|timeout| timeout.seconds.try_into().ok()))
        }
        Endpoints => {
            let assignment = ClusterLoadAssignment::decode(bytes)?;
            let host =
                assignment.endpoints.into_iter().flat_map(|group| group.lb_endpoints).find_map(|it| it.host_identifier);
            let address = if let Some(HostIdentifier::Endpoint(host)) = host { host.address } else { None };
            (assignment.cluster_name, port(address.and_then(|it| it.address)))
        }
        _ => {
            let listener = listener::Listener::decode(bytes)?;
            (listener.name, port(listener.address.and_then(|it| it.address)))
        }
    })
}

fn port(address: Option<Address>) -> Option<u32> {
    let Address::SocketAddress(socket) = address? else { return None };
    let PortSpecifier::PortValue(port) = socket.port_specifier? else { return None };
    Some(port)
}

impl From<DiscoveryResponse> for Update {
    fn from(DiscoveryResponse { type_url, version_info, nonce, resources, .. }: DiscoveryResponse) -> Self {
        let resources = resources.into_iter().map(|any| (String::new(), any.value)).collect();
        Self { type_url, version: version_info, nonce, resources, removed: Vec::new() }
    }
}

impl From<DeltaDiscoveryResponse> for Update {
    fn from(
        DeltaDiscoveryResponse { type_url, nonce, resources, removed_resources, .. }: DeltaDiscoveryResponse,
    ) -> Self {
        let resources = resources.into_iter().map(|it| (it.version, it.resource.unwrap_or_default().value)).collect();
        Self { type_url, version: String::new(), nonce, resources, removed: removed_resources }
    }
}
