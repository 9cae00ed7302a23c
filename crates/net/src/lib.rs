//! Listening, TLS and serving HTTP, for every server and client.

mod dial;
mod listen;
mod serve;
#[cfg(test)]
mod tests;
pub mod tls;

pub use dial::dial;
pub use listen::{BindError, bind};
pub use serve::serve;
