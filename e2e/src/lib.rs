//! A harness for tests that run the binaries, with real Envoy and Postgres.
//!
//! Everything listens on loopback, and stops when it is dropped. A failing test prints the end of each log.

mod app;
mod cluster;
mod control_plane;
pub mod identified;
mod kuma;
mod postgres;
mod process;
mod proxy;
mod proxyless;
mod relay;
mod workload;

use std::{
    net::{Ipv4Addr, TcpListener},
    process::Command,
    sync::atomic::{AtomicU32, Ordering},
    time::Duration,
};

use anyhow::{Result, bail, ensure};
pub use app::Protocol;
pub use cluster::Cluster;
pub use control_plane::ControlPlane;
pub use kuma::{Make, kuma_program};
pub use postgres::PostgresServer;
pub use process::{Process, binary};
pub use proxy::{Proxy, Variant, envoy};
pub use proxyless::{GrpcClient, Proxyless};
pub use relay::{Link, Relay};
use tokio::time::{Instant, sleep};
pub use workload::{Service, Workload};

/// Only so that a broken test ends.
const PATIENCE: Duration = Duration::from_secs(60);

/// Tries until `attempt` succeeds, and otherwise fails as its last try did. `PATIENCE_SECONDS` allows for a busy machine.
pub async fn eventually<T>(mut attempt: impl AsyncFnMut() -> Result<T>) -> Result<T> {
    let given = std::env::var("PATIENCE_SECONDS").ok().and_then(|seconds| seconds.parse().ok());
    let deadline = Instant::now() + given.map_or(PATIENCE, Duration::from_secs);
    loop {
        match attempt().await {
            Err(_) if Instant::now() < deadline => sleep(Duration::from_millis(25)).await,
            result => return result,
        }
    }
}

/// A port that is free, and that no other test of this process is given.
///
/// It lies below the range that the kernel hands to outgoing connections, so it stays free while its user restarts.
pub fn free_port() -> Result<u16> {
    static TAKEN: AtomicU32 = AtomicU32::new(0);
    for _ in 0..1000 {
        let offset = std::process::id().wrapping_mul(997).wrapping_add(TAKEN.fetch_add(1, Ordering::Relaxed));
        let port = 12_000 + u16::try_from(offset % 20_000)?;
        if TcpListener::bind((Ipv4Addr::LOCALHOST, port)).is_ok() {
            return Ok(port);
        }
    }
    bail!("found no free port")
}

/// A loopback address that no other proxy of this process has.
fn next_address() -> Ipv4Addr {
    static TAKEN: AtomicU32 = AtomicU32::new(1);
    Ipv4Addr::from_bits(Ipv4Addr::new(127, 7, 0, 0).to_bits() + TAKEN.fetch_add(1, Ordering::Relaxed))
}

/// One of Kubernetes' programs, or Helm.
pub fn kubernetes_tool(name: &str) -> Result<std::path::PathBuf> {
    Ok(std::path::Path::new(&script("kubernetes")?).join(name))
}

/// What one of the project's scripts prints.
fn script(name: &str) -> Result<String> {
    let output = Command::new(format!("{}/../scripts/{name}", env!("CARGO_MANIFEST_DIR"))).output()?;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    Ok(String::from_utf8(output.stdout)?.trim().to_owned())
}
