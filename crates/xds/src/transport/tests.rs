use std::{convert::Infallible, sync::Arc};

use async_trait::async_trait;
use axum::{Router, body::Body};
use bytes::Bytes;
use futures::{
    StreamExt,
    channel::mpsc,
    future::BoxFuture,
    stream::{self, BoxStream},
};
use http::StatusCode;
use http_body_util::BodyExt;
use prost::Message;
use serde_json::{Value, json};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;
use tonic::{Code, Status};
use tower::ServiceExt;
use ursa_envoy::{
    Caller, Encoded, Hole, Layer, ProxyConfig, ResourceType,
    pb::envoy::{
        config::{cluster::v3::Cluster, core::v3::Node},
        service::{
            discovery::v3::*,
            health::v3::{health_check_request_or_endpoint_health_response::RequestType, *},
        },
    },
    stamped, unpack,
};

use super::{deframe::Deframer, stream::Configs};
use crate::*;

const ADS: &str = "/envoy.service.discovery.v3.AggregatedDiscoveryService/StreamAggregatedResources";
const HDS: &str = "/envoy.service.health.v3.HealthDiscoveryService/StreamHealthCheck";

#[derive(Clone)]
struct Fixed(Configs);

#[async_trait]
impl Source for Fixed {
    async fn connect(&self, token: &str, _: Node) -> Result<Box<dyn Session>, Status> {
        if token == "right" { Ok(Box::new(self.clone())) } else { Err(Status::unauthenticated("wrong token")) }
    }
}

#[async_trait]
impl Session for Fixed {
    fn config(&self) -> Configs {
        self.0.clone()
    }

    fn caught_up(&self) -> BoxFuture<'static, ()> {
        let mut configs = self.0.clone();
        configs.mark_unchanged();
        Box::pin(async move { _ = configs.changed().await })
    }

    fn record(&self, _: ResourceType, _: Event<'_>) {}

    fn health_checks(&self) -> BoxStream<'static, HealthCheckSpecifier> {
        stream::pending().boxed()
    }

    async fn report_health(&self, _: EndpointHealthResponse) {}

    async fn ended(&self) -> Status {
        std::future::pending().await
    }
}

/// Sizes on both sides of a frame's, each naming its caller.
fn clusters(mark: &str) -> Vec<Cluster> {
    let sizes = [0, 10, 40_000, 9_000, 9_000, 200].into_iter().enumerate();
    let cluster = |(index, size)| Cluster {
        name: format!("c{index}"),
        alt_stat_name: "x".repeat(size) + mark,
        ..Default::default()
    };
    sizes.map(cluster).collect()
}

fn config(generation: u32) -> Option<Arc<ProxyConfig>> {
    let encoded = clusters(&stamped(Hole::Name)).into_iter().map(|cluster| Encoded::new(&cluster.name, &cluster));
    let caller = Arc::new(Caller::default().with(Hole::Name, format!("web-{generation}")));
    Some(Arc::new(ProxyConfig { caller, clusters: Layer::new(encoded).into(), ..Default::default() }))
}

fn server() -> (Router, watch::Sender<Option<Arc<ProxyConfig>>>) {
    let (sender, configs) = watch::channel(config(0));
    (router(Arc::new(Fixed(configs)), Settings::default(), CancellationToken::new()), sender)
}

fn framed(message: &[u8]) -> Vec<u8> {
    [&[0][..], &u32::try_from(message.len()).unwrap().to_be_bytes(), message].concat()
}

fn first_request(type_url: &str) -> Vec<u8> {
    let request = DiscoveryRequest { node: Some(Node::default()), type_url: type_url.into(), ..Default::default() };
    framed(&request.encode_to_vec())
}

async fn post(router: &Router, path: &str, token: &str, body: Body) -> http::Response<Body> {
    router.clone().oneshot(http::Request::post(path).header("authorization", token).body(body).unwrap()).await.unwrap()
}

/// Sends the request a byte at a time, and leaves the stream open.
async fn open(router: &Router, path: &str, request: Vec<u8>) -> (Deframer, impl Sized + use<>) {
    let (sender, body) = mpsc::unbounded::<Result<Bytes, Infallible>>();
    request.into_iter().for_each(|byte| sender.unbounded_send(Ok(vec![byte].into())).unwrap());
    (Deframer::new(post(router, path, "Bearer right", Body::from_stream(body)).await.into_body(), usize::MAX), sender)
}

async fn next<M: Message + Default>(responses: &mut Deframer) -> M {
    M::decode(responses.next().await.unwrap().unwrap()).unwrap()
}

#[tokio::test]
async fn a_client_that_stops_reading_skips_to_the_latest() {
    let (router, configs) = server();
    let (mut responses, _open) = open(&router, ADS, first_request(ResourceType::Cluster.type_url())).await;
    let contents = |response: DiscoveryResponse| {
        response.resources.iter().map(|any| unpack(any).unwrap()).collect::<Vec<Cluster>>()
    };
    assert_eq!(contents(next(&mut responses).await), clusters("web-0"));
    (1..=50).for_each(|generation| _ = configs.send(config(generation)));
    assert_eq!(contents(next(&mut responses).await), clusters("web-50"));
}

#[tokio::test]
async fn a_returning_client_gets_only_secrets_until_the_replica_has_caught_up() {
    let (router, configs) = server();
    let returning = |of: ResourceType| {
        let (node, type_url, version_info) = (Some(Node::default()), of.type_url().into(), "earlier".into());
        let request =
            DiscoveryRequest { node, type_url, version_info, resource_names: vec!["*".into()], ..Default::default() };
        framed(&request.encode_to_vec())
    };
    let (mut responses, _open) =
        open(&router, ADS, [ResourceType::Cluster, ResourceType::Secret].map(returning).concat()).await;
    assert_eq!(next::<DiscoveryResponse>(&mut responses).await.type_url, ResourceType::Secret.type_url());
    configs.send_replace(config(1));
    let response: DiscoveryResponse = next(&mut responses).await;
    assert!(response.resources.iter().map(|any| unpack::<Cluster>(any).unwrap()).eq(clusters("web-1")));
}

#[tokio::test]
async fn delta_responses_decode_on_a_service_of_one_type() {
    let (router, _configs) = server();
    let request = DeltaDiscoveryRequest { node: Some(Node::default()), ..Default::default() };
    let path = "/envoy.service.cluster.v3.ClusterDiscoveryService/DeltaClusters";
    let (mut responses, _open) = open(&router, path, framed(&request.encode_to_vec())).await;
    let response: DeltaDiscoveryResponse = next(&mut responses).await;
    let contents =
        response.resources.iter().map(|entry| (entry.name.clone(), unpack(entry.resource.as_ref().unwrap()).unwrap()));
    assert!(contents.eq(clusters("web-0").into_iter().map(|cluster| (cluster.name.clone(), cluster))));
}

#[tokio::test]
async fn bad_input_ends_the_stream_with_the_reason() {
    let (router, _configs) = server();
    let good = first_request(ResourceType::Cluster.type_url());
    let nameless = DiscoveryRequest { type_url: "other".into(), ..Default::default() }.encode_to_vec();
    let hello = RequestType::HealthCheckRequest(HealthCheckRequest { node: Some(Node::default()), capability: None });
    let hello = framed(&HealthCheckRequestOrEndpointHealthResponse { request_type: Some(hello) }.encode_to_vec());
    let v2_path = ADS.replace("v3", "v2");
    for (path, token, body, code, reason) in [
        (ADS, "wrong", good.clone(), Code::Unauthenticated, "token"),
        (ADS, "right", framed(&[0xff]), Code::InvalidArgument, "malformed"),
        (ADS, "right", framed(&nameless), Code::InvalidArgument, "node"),
        (ADS, "right", good[..9].to_vec(), Code::InvalidArgument, "middle"),
        (ADS, "right", vec![0, 0xff, 0, 0, 0], Code::ResourceExhausted, "limit"),
        (ADS, "right", vec![1, 0, 0, 0, 0], Code::Unimplemented, "compressed"),
        (ADS, "right", first_request("type.googleapis.com/envoy.api.v2.Cluster"), Code::InvalidArgument, "v2"),
        (&v2_path, "right", good.clone(), Code::InvalidArgument, "v2"),
        (
            "/envoy.service.route.v3.RouteDiscoveryService/StreamRoutes",
            "right",
            good.clone(),
            Code::InvalidArgument,
            "only",
        ),
        (ADS, "right", [good.clone(), framed(&[0xff])].concat(), Code::InvalidArgument, "malformed"),
        (ADS, "right", good.clone(), Code::Ok, ""),
        (HDS, "wrong", hello.clone(), Code::Unauthenticated, "token"),
        (HDS, "right", framed(&[]), Code::InvalidArgument, "node"),
        (HDS, "right", [hello.clone(), framed(&[0xff])].concat(), Code::InvalidArgument, "malformed"),
        (HDS, "right", hello.clone(), Code::Ok, ""),
    ] {
        let (head, body) = post(&router, path, token, body.into()).await.into_parts();
        let body = body.collect().await.unwrap();
        let status = Status::from_header_map(body.trailers().unwrap_or(&head.headers)).unwrap();
        assert!(status.code() == code && status.message().contains(reason), "{status} for {reason:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_poll_brings_json_and_then_nothing_until_a_change_at_a_replica_that_has_caught_up() {
    let (router, configs) = server();
    let poll = async |token, version: &Value| {
        let body = json!({"node": {"id": "demo.web"}, "version_info": version}).to_string();
        post(&router, "/v3/discovery:clusters", token, body.into()).await
    };
    let first = poll("right", &json!("")).await.into_body().collect().await.unwrap().to_bytes();
    let first: Value = serde_json::from_slice(&first).unwrap();
    assert_eq!(first["resources"][0]["altStatName"], "web-0");
    assert_eq!(poll("right", &first["versionInfo"]).await.status(), StatusCode::NOT_MODIFIED);
    assert_eq!(poll("wrong", &first["versionInfo"]).await.status(), StatusCode::UNAUTHORIZED);

    for (caught_up, status) in [(0, StatusCode::NOT_MODIFIED), (2, StatusCode::OK)] {
        configs.send(config(1)).unwrap();
        let catch_up = async {
            tokio::time::sleep(std::time::Duration::from_secs(1)).await;
            configs.send(config(caught_up)).unwrap();
        };
        assert_eq!(tokio::join!(poll("right", &first["versionInfo"]), catch_up).0.status(), status);
    }
    assert_eq!(poll("right", &first["versionInfo"]).await.status(), StatusCode::OK, "a repeat does not wait");
}

#[tokio::test(start_paused = true)]
async fn a_poller_holds_one_session_until_it_has_been_quiet_for_a_while() {
    let (router, configs) = server();
    let (idle, presence) = (configs.receiver_count(), Settings::default().poll_presence);
    for _ in 0..5 {
        post(&router, "/v3/discovery:clusters", "right", r#"{"node": {"id": "demo.web"}}"#.into()).await;
        tokio::time::sleep(presence / 3).await;
        assert_eq!(configs.receiver_count(), idle + 1);
    }
    tokio::time::sleep(presence).await;
    assert_eq!(configs.receiver_count(), idle);
}

#[tokio::test(start_paused = true)]
async fn a_stream_that_says_nothing_is_ended() {
    let (router, _configs) = server();
    let (_sender, body) = mpsc::unbounded::<Result<Bytes, Infallible>>();
    let body = post(&router, ADS, "right", Body::from_stream(body)).await.into_body().collect().await.unwrap();
    assert_eq!(Status::from_header_map(body.trailers().unwrap()).unwrap().code(), Code::DeadlineExceeded);
}

#[tokio::test]
async fn a_bad_poll_is_refused_with_the_reason() {
    let (router, _configs) = server();
    for (version, body, code, reason) in [
        ("v3", "{".to_owned(), StatusCode::BAD_REQUEST, "malformed"),
        ("v3", r#"{"node": 7}"#.to_owned(), StatusCode::BAD_REQUEST, "malformed"),
        ("v3", "[".repeat(100_000), StatusCode::BAD_REQUEST, "malformed"),
        ("v3", "{}".to_owned(), StatusCode::BAD_REQUEST, "node"),
        ("v3", " ".repeat(9 << 20), StatusCode::PAYLOAD_TOO_LARGE, "limit"),
        ("v2", "{}".to_owned(), StatusCode::BAD_REQUEST, "v2"),
    ] {
        let reply = post(&router, &format!("/{version}/discovery:clusters"), "right", body.into()).await;
        let (status, said) = (reply.status(), reply.into_body().collect().await.unwrap().to_bytes());
        assert!(status == code && String::from_utf8_lossy(&said).contains(reason), "{status} {said:?} for {reason:?}");
    }
}
