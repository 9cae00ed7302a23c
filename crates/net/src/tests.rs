use std::{net::SocketAddr, sync::Arc, time::Duration};

use axum::{Router, extract::ConnectInfo, routing::get};
use jiff::Timestamp;
use tokio_util::sync::{CancellationToken, DropGuard};
use ursa_identity::{Authority, CA_LIFETIME, Certified, San, self_signed_server};

use crate::{tls::*, *};

fn identity(certified: &Certified) -> Identity {
    Identity::new(certified.cert_pem.clone(), certified.key_pem.clone())
}

fn roots(certified: &Certified) -> Trust {
    Trust::Roots(certified.cert_pem.clone().into())
}

fn start(tls: Option<Arc<rustls::ServerConfig>>) -> (u16, DropGuard) {
    let (listener, stop) = (bind("", 0).unwrap(), CancellationToken::new());
    let port = listener.local_addr().unwrap().port();
    let peer = async |ConnectInfo(peer): ConnectInfo<SocketAddr>| peer.ip().to_string();
    tokio::spawn(serve(listener, tls, Router::new().route("/", get(peer)), stop.clone()));
    (port, stop.drop_guard())
}

async fn fetch(url: String, trust: Trust, identity: Option<Identity>) -> reqwest::Result<String> {
    let config = client_config(&trust, identity.as_ref()).unwrap();
    reqwest::Client::builder().no_proxy().tls_backend_preconfigured(config).build()?.get(url).send().await?.text().await
}

#[tokio::test]
async fn an_ipv4_peer_has_an_ipv4_address_and_a_port_is_bound_once() {
    let (port, _stop) = start(None);
    assert_eq!(fetch(format!("http://127.0.0.1:{port}"), Trust::System, None).await.unwrap(), "127.0.0.1");
    assert!(bind("", port).unwrap_err().to_string().contains(&port.to_string()));
}

#[tokio::test]
async fn a_self_signed_server_is_accepted_only_if_trusted_current_and_rightly_named() {
    let make = |now| self_signed_server(&["localhost"], now).unwrap();
    let (own, other, expired) =
        (make(Timestamp::now()), make(Timestamp::now()), make(Timestamp::now() - CA_LIFETIME * 2));
    let (port, _stop) = start(Some(server_config(&identity(&own), None).unwrap()));
    let by_name = |port| format!("https://localhost:{port}");
    fetch(by_name(port), roots(&own), None).await.unwrap();
    fetch(by_name(port), Trust::SkipVerify, None).await.unwrap();
    fetch(by_name(port), roots(&other), None).await.unwrap_err();
    fetch(by_name(port), Trust::System, None).await.unwrap_err();
    fetch(format!("https://127.0.0.1:{port}"), roots(&own), None).await.unwrap_err();

    let (port, _stop) = start(Some(server_config(&identity(&expired), None).unwrap()));
    fetch(by_name(port), roots(&expired), None).await.unwrap_err();
}

#[tokio::test]
async fn issued_certificates_work_for_mutual_tls() {
    let ca = ursa_identity::generate_admin_ca(Timestamp::now()).unwrap();
    let authority = Authority::load(ca.cert_pem.as_bytes(), ca.key_pem.as_bytes()).unwrap();
    let leaf =
        identity(&authority.issue(&[San::host("127.0.0.1")], Timestamp::now(), Duration::from_secs(600)).unwrap());
    let (port, _stop) = start(Some(server_config(&leaf, Some(ca.cert_pem.as_bytes())).unwrap()));
    fetch(format!("https://127.0.0.1:{port}"), roots(&ca), Some(leaf)).await.unwrap();
    fetch(format!("https://127.0.0.1:{port}"), roots(&ca), None).await.unwrap_err();
}
