//! The few fields of Envoy's messages that a simulated proxy reads or writes. Skipping the rest keeps it cheap.

use bytes::Bytes;
use prost::Message;
use prost_types::{Duration, Struct};

macro_rules! messages {
    ($($name:ident { $(#[$field:meta] $member:ident: $of:ty,)* })*) => {$(
        #[derive(Clone, PartialEq, Message)]
        pub struct $name { $(#[$field] pub $member: $of,)* }
    )*};
}

messages! {
    Any {
        #[prost(bytes = "bytes", tag = "1")] type_url: Bytes,
        #[prost(bytes = "bytes", tag = "2")] value: Bytes,
    }
    Node {
        #[prost(string, tag = "1")] id: String,
        #[prost(string, tag = "2")] cluster: String,
        #[prost(message, optional, tag = "3")] metadata: Option<Struct>,
    }
    SotwRequest {
        #[prost(string, tag = "1")] version: String,
        #[prost(message, optional, tag = "2")] node: Option<Node>,
        #[prost(string, repeated, tag = "3")] names: Vec<String>,
        #[prost(string, tag = "4")] type_url: String,
        #[prost(string, tag = "5")] nonce: String,
    }
    DeltaRequest {
        #[prost(message, optional, tag = "1")] node: Option<Node>,
        #[prost(string, tag = "2")] type_url: String,
        #[prost(string, repeated, tag = "3")] subscribe: Vec<String>,
        #[prost(string, repeated, tag = "4")] unsubscribe: Vec<String>,
        #[prost(string, tag = "6")] nonce: String,
    }
    // The variants differ only in what an entry is: an `Any`, or a `DeltaEntry`.
    Response {
        #[prost(string, tag = "1")] version: String,
        #[prost(bytes = "bytes", repeated, tag = "2")] entries: Vec<Bytes>,
        #[prost(string, tag = "4")] type_url: String,
        #[prost(string, tag = "5")] nonce: String,
    }
    DeltaRemovals {
        #[prost(string, repeated, tag = "6")] names: Vec<String>,
    }
    DeltaEntry {
        #[prost(message, optional, tag = "2")] resource: Option<Any>,
    }

    Cluster {
        #[prost(string, tag = "1")] name: String,
        #[prost(bytes = "bytes", optional, tag = "3")] eds: Option<Bytes>,
        #[prost(message, optional, tag = "4")] connect_timeout: Option<Duration>,
        #[prost(message, optional, tag = "24")] socket: Option<Socket>,
        #[prost(message, repeated, tag = "43")] socket_matches: Vec<SocketMatch>,
    }
    SocketMatch {
        #[prost(message, optional, tag = "3")] socket: Option<Socket>,
    }
    Socket {
        #[prost(message, optional, tag = "3")] config: Option<Any>,
    }
    TlsContext {
        #[prost(message, optional, tag = "1")] common: Option<CommonTls>,
    }
    CommonTls {
        #[prost(message, repeated, tag = "6")] certificates: Vec<Named>,
        #[prost(message, optional, tag = "7")] trust: Option<Named>,
        #[prost(message, optional, tag = "8")] combined: Option<CombinedTrust>,
    }
    CombinedTrust {
        #[prost(message, optional, tag = "2")] trust: Option<Named>,
    }
    Named {
        #[prost(string, tag = "1")] name: String,
    }

    Assignment {
        #[prost(string, tag = "1")] name: String,
        #[prost(message, repeated, tag = "2")] localities: Vec<Locality>,
    }
    Locality {
        #[prost(message, repeated, tag = "2")] members: Vec<Member>,
    }
    Member {
        #[prost(message, optional, tag = "1")] endpoint: Option<Endpoint>,
        #[prost(message, optional, tag = "4")] weight: Option<u32>,
    }
    Endpoint {
        #[prost(message, optional, tag = "1")] address: Option<Address>,
    }
    Address {
        #[prost(message, optional, tag = "1")] socket: Option<SocketAddress>,
    }
    SocketAddress {
        #[prost(string, tag = "2")] host: String,
        #[prost(uint32, tag = "3")] port: u32,
    }

    Listener {
        #[prost(string, tag = "1")] name: String,
        #[prost(message, repeated, tag = "3")] chains: Vec<Chain>,
    }
    Chain {
        #[prost(message, optional, tag = "1")] matching: Option<ChainMatch>,
        #[prost(message, repeated, tag = "3")] filters: Vec<Filter>,
        #[prost(message, optional, tag = "6")] socket: Option<Socket>,
    }
    ChainMatch {
        #[prost(string, repeated, tag = "11")] server_names: Vec<String>,
    }
    Filter {
        #[prost(message, optional, tag = "4")] config: Option<Any>,
    }
    TcpProxy {
        #[prost(string, tag = "2")] cluster: String,
    }
    HttpManager {
        #[prost(message, optional, tag = "3")] rds: Option<Rds>,
        #[prost(message, optional, tag = "4")] routes: Option<Routes>,
    }
    Rds {
        #[prost(string, tag = "2")] name: String,
    }
    Routes {
        #[prost(string, tag = "1")] name: String,
        #[prost(message, repeated, tag = "2")] hosts: Vec<Host>,
    }
    Host {
        #[prost(message, repeated, tag = "3")] routes: Vec<Route>,
    }
    Route {
        #[prost(message, optional, tag = "2")] action: Option<Action>,
    }
    Action {
        #[prost(string, tag = "1")] cluster: String,
        #[prost(message, optional, tag = "3")] split: Option<Split>,
    }
    Split {
        #[prost(message, repeated, tag = "1")] clusters: Vec<Named>,
    }

    Secret {
        #[prost(string, tag = "1")] name: String,
        #[prost(bytes = "bytes", tag = "2")] certificate: Bytes,
    }
}
