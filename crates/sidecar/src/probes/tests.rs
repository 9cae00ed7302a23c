use std::future::ready;

use axum::{
    extract::Request,
    response::Redirect,
    routing::{get, post},
};
use tokio_util::sync::CancellationToken;
use tonic_prost::ProstCodec;

use super::*;

async fn listen() -> (TcpListener, u16) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let port = listener.local_addr().unwrap().port();
    (listener, port)
}

fn application() -> Router {
    let picky = async |uri: Uri, headers: HeaderMap| {
        let as_asked = uri.query() == Some("deep=1")
            && headers["host"] == "shop.test"
            && headers["x-custom"] == "yes"
            && !headers.keys().any(|name| name.as_str().starts_with(OPTION_PREFIX));
        if as_asked { StatusCode::NO_CONTENT } else { StatusCode::BAD_REQUEST }
    };
    let health = async |request: Request| {
        let check = tower::service_fn(|request: tonic::Request<String>| {
            ready(match request.get_ref().as_str() {
                "" => Ok(tonic::Response::new(SERVING)),
                "tired" => Ok(tonic::Response::new(SERVING + 1)),
                _ => Err(tonic::Status::not_found("no such service")),
            })
        });
        tonic::server::Grpc::new(ProstCodec::default()).unary(check, request).await
    };
    Router::new()
        .route("/", get("private"))
        .route("/picky", get(picky))
        .route("/broken", get(StatusCode::INTERNAL_SERVER_ERROR))
        .route("/stuck", get(std::future::pending::<()>))
        .route("/moved", get(Redirect::to("/broken")))
        .route("/away", get(Redirect::to("http://127.0.0.2:1/")))
        .route("/round", get(Redirect::to("/round")))
        .route("/grpc.health.v1.Health/Check", post(health))
}

#[tokio::test]
async fn each_kind_of_probe_gets_the_applications_verdict_and_none_of_its_words() {
    let ((proxy, own), (plain, port), (secure, tls_port)) = (listen().await, listen().await, listen().await);
    let closed = TcpSocket::new_v4().unwrap();
    closed.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let closed = closed.local_addr().unwrap().port();
    let signed = rcgen::generate_simple_self_signed(["app.test".to_owned()]).unwrap();
    let identity = tls::Identity::new(signed.cert.pem(), signed.signing_key.serialize_pem());
    let tls = Some(tls::server_config(&identity, None).unwrap());
    tokio::spawn(serve(proxy));
    tokio::spawn(ursa_net::serve(plain, None, application(), CancellationToken::new()));
    tokio::spawn(ursa_net::serve(secure, tls, application(), CancellationToken::new()));

    let client = Client::builder().no_proxy().tls_certs_only([]).build().unwrap();
    let service = |name| vec![("x-kuma-probes-grpc-service", name)];
    for (path, headers, expected) in [
        (format!("{port}"), vec![], 200),
        (format!("{port}/picky?deep=1"), vec![("x-kuma-probes-host", "shop.test"), ("x-custom", "yes")], 200),
        (format!("{port}/broken"), vec![], 500),
        (format!("{port}/stuck"), vec![("x-kuma-probes-timeout", "0")], 503),
        (format!("{port}/moved"), vec![], 500),
        (format!("{port}/away"), vec![], 200),
        (format!("{port}/round"), vec![], 503),
        (format!("{tls_port}/"), vec![("x-kuma-probes-scheme", "HTTPS")], 200),
        (format!("{closed}/"), vec![], 503),
        (format!("{own}/{port}/"), vec![], 503),
        ("health".into(), vec![], 503),
        (format!("tcp/{port}"), vec![], 200),
        (format!("tcp/{closed}"), vec![], 503),
        (format!("grpc/{port}"), vec![], 200),
        (format!("grpc/{port}"), service("tired"), 503),
        (format!("grpc/{port}"), service("unknown"), 503),
    ] {
        let request = client.get(format!("http://127.0.0.1:{own}/{path}"));
        let request = headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
        let reply = request.header("x-kuma-probes-timeout", "60").send().await.unwrap();
        assert_eq!(reply.status(), expected, "{path} {headers:?}");
        assert_eq!(reply.text().await.unwrap(), if expected == 200 { "HEALTHY\n" } else { "UNHEALTHY\n" });
    }
}
