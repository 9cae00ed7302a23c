//! What a simulated proxy keeps of each resource.

use std::{cell::RefCell, net::SocketAddrV4, rc::Rc, time::Duration};

use anyhow::Result;
use bytes::Bytes;
use foldhash::HashMap;
use prost::Message;
use smol_str::SmolStr;

use super::{Type, messages as wire};

#[derive(Default)]
pub struct Resource {
    pub name: SmolStr,
    pub hash: u64,
    /// The resources that it must have to be warm.
    pub needs: Vec<(Type, SmolStr)>,
    /// Where a listener or route sends traffic.
    pub clusters: Vec<SmolStr>,
    pub detail: Detail,
}

#[derive(Default)]
pub enum Detail {
    #[default]
    None,
    ConnectTimeout(Duration),
    /// Sorted, each with its weight.
    Endpoints(Vec<(SocketAddrV4, u32)>),
    /// The cluster for each server name.
    Relays(HashMap<SmolStr, SmolStr>),
    /// A listener that ends TLS, whole.
    Guarded(Box<[u8]>),
    Certificate,
}

thread_local! {
    /// Clusters and endpoints by their hashes, as many proxies get the same ones.
    static SHARED: RefCell<HashMap<u64, Rc<Resource>>> = RefCell::default();
}

impl Resource {
    pub fn read(of: Type, bytes: Bytes) -> Result<Rc<Self>> {
        let hash = xxhash_rust::xxh3::xxh3_64_with_seed(&bytes, of as u64);
        if let Some(known) = SHARED.with_borrow(|shared| shared.get(&hash).cloned()) {
            return Ok(known);
        }
        let mut resource = Self { hash, ..Self::default() };
        match of {
            Type::Cluster => resource.cluster(Message::decode(bytes)?)?,
            Type::Endpoints => resource.endpoints(Message::decode(bytes)?)?,
            Type::Listener => resource.listener(&bytes)?,
            Type::Route => {
                let routes = wire::Routes::decode(bytes)?;
                resource.name = routes.name.as_str().into();
                resource.follow(routes);
            }
            Type::Secret => {
                let secret = wire::Secret::decode(bytes)?;
                resource.name = secret.name.into();
                resource.detail = if secret.certificate.is_empty() { Detail::None } else { Detail::Certificate };
            }
        }
        let resource = Rc::new(resource);
        if matches!(of, Type::Cluster | Type::Endpoints) {
            SHARED.with_borrow_mut(|shared| shared.insert(hash, resource.clone()));
        }
        Ok(resource)
    }

    pub fn needed(&self, of: Type) -> impl Iterator<Item = &SmolStr> {
        self.needs.iter().filter(move |(each, _)| *each == of).map(|(_, name)| name)
    }

    fn cluster(&mut self, cluster: wire::Cluster) -> Result<()> {
        self.name = cluster.name.into();
        self.needs.extend(cluster.eds.map(|_| (Type::Endpoints, self.name.clone())));
        self.detail = Detail::ConnectTimeout(cluster.connect_timeout.unwrap_or_default().try_into()?);
        let matched = cluster.socket_matches.into_iter().filter_map(|each| each.socket);
        matched.chain(cluster.socket).try_for_each(|socket| self.secure(socket))
    }

    fn endpoints(&mut self, assignment: wire::Assignment) -> Result<()> {
        let mut endpoints = Vec::new();
        for member in assignment.localities.into_iter().flat_map(|locality| locality.members) {
            let socket = member.endpoint.and_then(|endpoint| endpoint.address?.socket).unwrap_or_default();
            let address = SocketAddrV4::new(socket.host.parse()?, socket.port.try_into()?);
            endpoints.push((address, member.weight.unwrap_or(1)));
        }
        endpoints.sort_unstable();
        (self.name, self.detail) = (assignment.name.into(), Detail::Endpoints(endpoints));
        Ok(())
    }

    fn listener(&mut self, bytes: &Bytes) -> Result<()> {
        let (listener, mut relays) = (wire::Listener::decode(bytes.clone())?, HashMap::default());
        self.name = listener.name.into();
        for chain in listener.chains {
            let server_names = chain.matching.unwrap_or_default().server_names;
            for wire::Any { type_url, value } in chain.filters.into_iter().filter_map(|filter| filter.config) {
                if type_url.ends_with(b".TcpProxy") {
                    let cluster = SmolStr::from(wire::TcpProxy::decode(value)?.cluster);
                    relays.extend(server_names.iter().map(|name| (name.into(), cluster.clone())));
                    self.clusters.push(cluster);
                } else if type_url.ends_with(b".HttpConnectionManager") {
                    let manager = wire::HttpManager::decode(value)?;
                    self.needs.extend(manager.rds.map(|rds| (Type::Route, rds.name.into())));
                    self.follow(manager.routes.unwrap_or_default());
                }
            }
            chain.socket.map_or(Ok(()), |socket| self.secure(socket))?;
        }
        if !relays.is_empty() {
            self.detail = Detail::Relays(relays);
        } else if self.needed(Type::Secret).next().is_some() {
            self.detail = Detail::Guarded(bytes[..].into());
        }
        Ok(())
    }

    fn follow(&mut self, routes: wire::Routes) {
        for action in routes.hosts.into_iter().flat_map(|host| host.routes).filter_map(|route| route.action) {
            let split = action.split.into_iter().flat_map(|split| split.clusters).map(|each| each.name);
            self.clusters.extend(split.chain([action.cluster]).filter(|name| !name.is_empty()).map(Into::into));
        }
    }

    fn secure(&mut self, socket: wire::Socket) -> Result<()> {
        let Some(config) = socket.config.filter(|config| config.type_url.ends_with(b"TlsContext")) else {
            return Ok(());
        };
        let tls = wire::TlsContext::decode(config.value)?.common.unwrap_or_default();
        let secrets = tls.certificates.into_iter().chain(tls.trust).chain(tls.combined.and_then(|each| each.trust));
        self.needs.extend(secrets.map(|secret| (Type::Secret, secret.name.into())));
        Ok(())
    }
}
