//! The name servers that the host would have asked.

use std::{
    net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, ToSocketAddrs},
    path::PathBuf,
    str::FromStr,
    time::Duration,
};

use anyhow::{Context, Result, anyhow};
use domain::base::{Message, iana::Rcode};
use futures::{StreamExt, stream::FuturesUnordered};
use tokio::{
    net::UdpSocket,
    time::{sleep, timeout},
};

const PORT: u16 = 53;
const LARGEST_ANSWER: usize = 65_535;
/// After this long without an answer, the next server is asked too.
const HEAD_START: Duration = Duration::from_secs(1);
/// Under the five seconds that clients usually wait.
const PATIENCE: Duration = Duration::from_secs(4);

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Server(pub SocketAddr);

impl FromStr for Server {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let address = text.parse().or_else(|_| text.parse().map(|ip| SocketAddr::new(ip, PORT)));
        address.map(Self).map_err(|_| "expected an IP address, with or without a port")
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Upstream {
    Fixed(Vec<Server>),
    /// In a `resolv.conf`. It is read for each query, as DHCP and VPNs rewrite it.
    Listed(PathBuf),
}

/// Those in the text of a `resolv.conf`.
pub fn name_servers(text: &str) -> Vec<Server> {
    let server = |line: &str| {
        let mut words = line.split(['#', ';']).next()?.split_whitespace();
        let address = words.next().filter(|word| *word == "nameserver").and_then(|_| words.next())?;
        // Only the C library knows the number of an interface, as in fe80::1%eth0. It must not be given a host name.
        address.split('%').next()?.parse::<IpAddr>().ok()?;
        (address, PORT).to_socket_addrs().ok()?.next().map(Server)
    };
    text.lines().filter_map(server).collect()
}

impl Upstream {
    /// Queries to all of the host's servers are redirected here, so trying the next one is this proxy's job.
    pub async fn ask(&self, query: &Message<Vec<u8>>) -> Result<Vec<u8>> {
        let mut waiting = self.servers()?.into_iter();
        let (mut asked, mut outcome) = (FuturesUnordered::new(), Err(anyhow!("there is no name server")));
        loop {
            asked.extend(waiting.next().map(|Server(address)| async move {
                let answer = async { timeout(PATIENCE, exchange(address, query)).await? }.await;
                answer.with_context(|| format!("no answer from {address}"))
            }));
            tokio::select! {
                answer = asked.next() => match answer {
                    None => return outcome,
                    Some(Ok(answer)) if is_final(&answer) => return Ok(answer.into_octets()),
                    Some(failure) => outcome = failure.map(Message::into_octets).or_else(|error| outcome.or(Err(error))),
                },
                () = sleep(HEAD_START), if waiting.len() > 0 => {}
            }
        }
    }

    fn servers(&self) -> Result<Vec<Server>> {
        match self {
            Self::Fixed(servers) => Ok(servers.clone()),
            Self::Listed(path) => {
                let text = std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
                Ok(name_servers(&String::from_utf8_lossy(&text)))
            }
        }
    }
}

fn is_final(answer: &Message<Vec<u8>>) -> bool {
    ![Rcode::SERVFAIL, Rcode::NOTIMP, Rcode::REFUSED].contains(&answer.header().rcode())
}

/// On a socket of its own, so that each query has a port that a forger must guess.
async fn exchange(server: SocketAddr, query: &Message<Vec<u8>>) -> Result<Message<Vec<u8>>> {
    let any: IpAddr = if server.is_ipv4() { Ipv4Addr::UNSPECIFIED.into() } else { Ipv6Addr::UNSPECIFIED.into() };
    let socket = UdpSocket::bind((any, 0)).await?;
    socket.connect(server).await?;
    socket.send(query.as_slice()).await?;
    loop {
        let mut buffer = Vec::with_capacity(LARGEST_ANSWER);
        socket.recv_buf(&mut buffer).await?;
        // A server that cannot read a query does not repeat its question.
        let fits = |answer: &Message<_>| {
            answer.is_answer(query)
                || (answer.header().id() == query.header().id() && answer.header_counts().qdcount() == 0)
        };
        if let Some(answer) = Message::from_octets(buffer).ok().filter(fits) {
            return Ok(answer);
        }
    }
}
