use std::{
    io,
    net::{Ipv4Addr, Ipv6Addr, SocketAddr, ToSocketAddrs},
};

use socket2::{Domain, Socket, Type};
use tokio::net::TcpListener;

/// Room for a whole fleet reconnecting at once. The kernel lowers it to its own limit.
const BACKLOG: i32 = 8192;

#[derive(Debug, thiserror::Error)]
#[error("cannot listen on {host} port {port}: {cause}")]
pub struct BindError {
    host: String,
    port: u16,
    cause: io::Error,
}

/// Listens on `host`. An empty or unspecified one means every interface, in both families where IPv6 exists.
/// Must be called within a Tokio runtime.
pub fn bind(host: &str, port: u16) -> Result<TcpListener, BindError> {
    let (host, listener) = match host.trim_matches(['[', ']']) {
        "" | "0.0.0.0" | "::" => ("all interfaces,", bind_everywhere(port)),
        host => (host, resolve(host, port).and_then(bind_address)),
    };
    listener.map_err(|cause| BindError { host: host.to_owned(), port, cause })
}

fn bind_everywhere(port: u16) -> io::Result<TcpListener> {
    match bind_address((Ipv6Addr::UNSPECIFIED, port).into()) {
        Err(error) if error.kind() != io::ErrorKind::AddrInUse => bind_address((Ipv4Addr::UNSPECIFIED, port).into()),
        result => result,
    }
}

fn resolve(host: &str, port: u16) -> io::Result<SocketAddr> {
    (host, port).to_socket_addrs()?.min_by_key(SocketAddr::is_ipv6).ok_or(io::ErrorKind::AddrNotAvailable.into())
}

fn bind_address(address: SocketAddr) -> io::Result<TcpListener> {
    let socket = Socket::new(Domain::for_address(address), Type::STREAM, None)?;
    if address.is_ipv6() {
        socket.set_only_v6(false)?;
    }
    socket.set_reuse_address(true)?;
    socket.set_nonblocking(true)?;
    socket.bind(&address.into())?;
    socket.listen(BACKLOG)?;
    TcpListener::from_std(socket.into())
}
