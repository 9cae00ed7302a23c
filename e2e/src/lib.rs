//! A harness for tests that run real processes.

mod postgres;

pub use postgres::PostgresServer;

/// A loopback port that is free, and that no other test of this process is given.
///
/// It lies below the range that the kernel hands to outgoing connections, so it stays free while its user restarts.
pub fn free_port() -> anyhow::Result<u16> {
    use std::sync::atomic::{AtomicU32, Ordering};
    static TAKEN: AtomicU32 = AtomicU32::new(0);

    for _ in 0..1000 {
        let offset = std::process::id().wrapping_mul(997).wrapping_add(TAKEN.fetch_add(1, Ordering::Relaxed));
        let port = 12_000 + u16::try_from(offset % 20_000)?;
        if std::net::TcpListener::bind(("127.0.0.1", port)).is_ok() {
            return Ok(port);
        }
    }
    anyhow::bail!("found no free port")
}
