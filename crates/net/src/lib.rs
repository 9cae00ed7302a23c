//! Listening, TLS and serving HTTP, for every server and client.

mod certificate;
mod dial;
mod listen;
mod reloading;
mod serve;
#[cfg(test)]
mod tests;
pub mod tls;

pub use certificate::ServerCertificate;
pub use dial::dial;
pub use listen::{BindError, bind};
pub use reloading::Reloading;
pub use serve::{Line, serve};
