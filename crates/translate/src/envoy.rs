//! Short names for Envoy's packages.

pub use ursa_envoy::{
    build,
    pb::{
        envoy::{
            config::{
                cluster::v3 as cluster, core::v3 as core, endpoint::v3 as endpoint, listener::v3 as listener,
                route::v3 as route,
            },
            extensions::{
                self,
                filters::network::{http_connection_manager::v3 as hcm, tcp_proxy::v3 as tcp},
                transport_sockets::tls::v3 as tls,
                upstreams::http::v3 as upstream_http,
            },
            r#type::{matcher::v3 as matcher, v3 as types},
        },
        google::protobuf,
    },
};
