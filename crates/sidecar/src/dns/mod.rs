//! The DNS proxy: it answers for the mesh's names, and passes every other query on unchanged.
//!
//! Only UDP is redirected here. A client that gets a truncated answer asks its own server again over TCP.

mod records;
#[cfg(test)]
mod tests;
mod upstream;

use std::{
    io,
    net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr},
    sync::{Arc, Mutex, PoisonError},
};

use anyhow::{Context, Result};
use domain::base::{Message, iana::Rcode};
use ipnet::IpNet;
use socket2::{Domain, Socket, Type};
use tokio::{
    net::UdpSocket,
    sync::{Semaphore, watch},
    task::JoinSet,
};

use self::records::{Records, failure};
pub use self::upstream::{Server, Upstream, name_servers};
use crate::{complaint::Complaint, pages::Page};

const LARGEST_QUERY: usize = 4096;
/// Each takes a socket for each server asked, and Envoy's supervisor must not run out of those.
const MOST_FORWARDED: usize = 256;

#[derive(Clone)]
pub struct Settings {
    pub port: u16,
    pub upstream: Upstream,
    /// The networks behind this host whose queries are answered, besides its own.
    pub networks: Vec<IpNet>,
    pub log: bool,
}

struct Proxy {
    settings: Settings,
    page: Page,
    records: Mutex<(watch::Receiver<Option<String>>, Records)>,
    forwarded: Arc<Semaphore>,
    complaint: Complaint,
}

/// It serves until the result is dropped.
pub fn start(settings: &Settings, page: &Page) -> Result<JoinSet<()>> {
    let (proxy, mut tasks) = (Proxy::new(settings.clone(), page.clone()), JoinSet::new());
    let families: [(IpAddr, IpAddr); 2] = [
        (Ipv4Addr::LOCALHOST.into(), Ipv4Addr::UNSPECIFIED.into()),
        (Ipv6Addr::LOCALHOST.into(), Ipv6Addr::UNSPECIFIED.into()),
    ];
    for (loopback, everywhere) in families {
        // Loopback keeps a socket of its own, as a redirected query is only answered from the address that it went to.
        let shared = settings.networks.iter().any(|network| network.addr().is_ipv4() == loopback.is_ipv4());
        for address in std::iter::once(loopback).chain(shared.then_some(everywhere)) {
            let address = SocketAddr::new(address, settings.port);
            match bind(address, shared) {
                Err(error) if address.is_ipv6() && error.kind() != io::ErrorKind::AddrInUse => {}
                socket => {
                    let advice = "set URSA_DNS_PROXY_PORT, or pass --dns-enabled=false";
                    let socket = socket.with_context(|| format!("cannot take DNS queries on {address}; {advice}"))?;
                    tasks.spawn(proxy.clone().serve(socket));
                }
            }
        }
    }
    Ok(tasks)
}

fn bind(address: SocketAddr, shared: bool) -> io::Result<UdpSocket> {
    let socket = Socket::new(Domain::for_address(address), Type::DGRAM, None)?;
    if address.is_ipv6() {
        socket.set_only_v6(true)?;
    }
    socket.set_reuse_address(shared)?;
    socket.set_nonblocking(true)?;
    socket.bind(&address.into())?;
    UdpSocket::from_std(socket.into())
}

impl Proxy {
    fn new(settings: Settings, page: Page) -> Arc<Self> {
        let records = Mutex::new((page.changes(), page.parse().unwrap_or_default()));
        let forwarded = Arc::new(Semaphore::new(MOST_FORWARDED));
        Arc::new(Self { settings, page, records, forwarded, complaint: Complaint::default() })
    }

    async fn serve(self: Arc<Self>, socket: UdpSocket) {
        let only_this_host = socket.local_addr().is_ok_and(|own| own.ip().is_loopback());
        let (socket, mut buffer) = (Arc::new(socket), vec![0; LARGEST_QUERY]);
        loop {
            let Ok((length, client)) = socket.recv_from(&mut buffer).await else { continue };
            let welcome = only_this_host || self.settings.networks.iter().any(|network| network.contains(&client.ip()));
            let query = Message::from_octets(buffer[..length].to_vec()).ok();
            let Some(query) = query.filter(|query| welcome && !query.header().qr()) else { continue };

            let answer = self.look_up(&query);
            if let Some(question) = query.first_question().filter(|_| self.settings.log) {
                tracing::info!(name = %question.qname(), kind = %question.qtype(), mesh = answer.is_some(), "DNS query");
            }
            if let Some(answer) = answer {
                _ = socket.send_to(&answer, client).await;
            } else if let Ok(permit) = self.forwarded.clone().try_acquire_owned() {
                let (proxy, socket) = (self.clone(), socket.clone());
                tokio::spawn(async move {
                    if let Some(answer) = proxy.forward(&query).await {
                        _ = socket.send_to(&answer, client).await;
                    }
                    drop(permit);
                });
            } else if self.complaint.is_news("overloaded") {
                tracing::warn!("dropping DNS queries, as {MOST_FORWARDED} are waiting for the name servers");
            }
        }
    }

    /// The page is read at the first query after it changes, so a proxy is never ready ahead of its records.
    fn look_up(&self, query: &Message<Vec<u8>>) -> Option<Vec<u8>> {
        let (changes, records) = &mut *self.records.lock().unwrap_or_else(PoisonError::into_inner);
        if changes.borrow_and_update().has_changed()
            && let Some(new) = self.page.parse()
        {
            *records = new;
        }
        records.answer(query)
    }

    async fn forward(&self, query: &Message<Vec<u8>>) -> Option<Vec<u8>> {
        let answer = self.settings.upstream.ask(query).await;
        self.complaint.unless_ok("pass a DNS query on", answer).or_else(|| failure(query, Rcode::SERVFAIL))
    }
}
