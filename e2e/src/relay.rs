//! A TCP load balancer that can fail as links do.

use std::{future::pending, net::Ipv4Addr, time::Duration};

use anyhow::{Context, Result};
use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt},
    net::{TcpListener, TcpStream},
    sync::watch,
    task::JoinSet,
    time::sleep,
};
use tokio_util::task::AbortOnDropHandle;

use crate::free_port;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Link {
    Sound,
    /// Closes every connection.
    Cut,
    /// Holds every byte until it is sound again.
    Stalled,
    /// Passes 4 KiB at a time, each after this long.
    Slow(Duration),
}

#[derive(Clone)]
struct State {
    link: Link,
    targets: Vec<u16>,
    /// Connections of an earlier generation have been forgotten.
    generation: u32,
}

/// Gives each connection to the next of its targets that takes it. All are ports on loopback.
pub struct Relay {
    pub port: u16,
    state: watch::Sender<State>,
    _task: AbortOnDropHandle<()>,
}

impl Relay {
    pub async fn to(targets: &[u16]) -> Result<Self> {
        let port = free_port()?;
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await?;
        let (state, watched) = watch::channel(State { link: Link::Sound, targets: targets.to_vec(), generation: 0 });
        let accept = async move {
            let (mut connections, mut turn) = (JoinSet::new(), 0);
            while let Ok((client, _)) = listener.accept().await {
                while connections.try_join_next().is_some() {}
                connections.spawn(relay(client, turn, watched.clone()));
                turn += 1;
            }
        };
        Ok(Self { port, state, _task: AbortOnDropHandle::new(tokio::spawn(accept)) })
    }

    pub fn set(&self, link: Link) {
        self.state.send_modify(|state| state.link = link);
    }

    /// For new connections.
    pub fn aim_at(&self, targets: &[u16]) {
        self.state.send_modify(|state| state.targets = targets.to_vec());
    }

    /// Leaves the present connections open and passes nothing more on them, as a firewall that has lost its table.
    pub fn forget(&self) {
        self.state.send_modify(|state| state.generation += 1);
    }
}

async fn relay(mut client: TcpStream, turn: usize, mut state: watch::Receiver<State>) -> Result<()> {
    let State { targets, generation, .. } = state.borrow().clone();
    let mut server = None;
    for port in targets.iter().cycle().skip(turn % targets.len().max(1)).take(targets.len()) {
        if server.is_none() {
            server = TcpStream::connect((Ipv4Addr::LOCALHOST, *port)).await.ok();
        }
    }
    let mut server = server.context("no target takes the connection")?;
    client.set_nodelay(true).and(server.set_nodelay(true))?;
    let ((from_client, to_client), (from_server, to_server)) = (client.split(), server.split());
    let up = pass(from_client, to_server, generation, state.clone());
    let down = pass(from_server, to_client, generation, state.clone());
    tokio::select! {
        biased;
        _ = state.wait_for(|state| state.link == Link::Cut) => Ok(()),
        both = async { tokio::try_join!(up, down) } => both.map(drop),
    }
}

async fn pass(
    mut from: impl AsyncRead + Unpin,
    mut to: impl AsyncWrite + Unpin,
    generation: u32,
    mut state: watch::Receiver<State>,
) -> Result<()> {
    let mut buffer = [0; 4096];
    loop {
        let read = from.read(&mut buffer).await;
        let now = state.wait_for(|state| state.link != Link::Stalled).await?.clone();
        match now.link {
            _ if now.generation != generation => return pending().await,
            Link::Slow(delay) => sleep(delay).await,
            _ => {}
        }
        match read? {
            0 => return Ok(to.shutdown().await?),
            length => to.write_all(&buffer[..length]).await?,
        }
    }
}
