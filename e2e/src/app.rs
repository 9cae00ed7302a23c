//! Small apps that answer with their name, and their clients.

use std::{future::ready, net::SocketAddr, time::Duration};

use anyhow::{Result, ensure};
use axum::{Router, extract::Request, http::Version};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream},
    time::timeout,
};
use tonic::transport::Endpoint;
use tonic_prost::ProstCodec;

use crate::control_plane::{plain_client, text};

const GRPC_METHOD: &str = "/test.App/Name";
const TCP_QUESTION: &[u8; 4] = b"who?";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Protocol {
    #[default]
    Http,
    Http2,
    Grpc,
    Tcp,
}

impl Protocol {
    pub const ALL: [Self; 4] = [Self::Http, Self::Http2, Self::Grpc, Self::Tcp];

    /// The value of the tag `kuma.io/protocol`.
    pub fn tag(self) -> &'static str {
        match self {
            Self::Http => "http",
            Self::Http2 => "http2",
            Self::Grpc => "grpc",
            Self::Tcp => "tcp",
        }
    }

    pub async fn serve(self, listener: TcpListener, name: String) -> std::io::Result<()> {
        let router = match self {
            Self::Tcp => return serve_tcp(listener, name).await,
            Self::Grpc => Router::new().fallback(move |request: Request| answer_grpc(name, request)),
            Self::Http | Self::Http2 => Router::new().fallback(move |version: Version| {
                let as_declared = (version == Version::HTTP_2) == (self == Self::Http2);
                ready(if as_declared { name } else { format!("{name}, but over {version:?}") })
            }),
        };
        axum::serve(listener, router).await
    }

    /// Asks, over a new connection, for the name of whichever app is behind `address`.
    pub async fn ask(self, address: SocketAddr) -> Result<String> {
        let url = format!("http://{address}");
        let answer = async {
            match self {
                Self::Http => text(plain_client().build()?.get(url)).await,
                Self::Http2 => text(plain_client().http2_prior_knowledge().build()?.get(url)).await,
                Self::Grpc => {
                    let mut client = tonic::client::Grpc::new(Endpoint::from_shared(url)?.connect().await?);
                    client.ready().await?;
                    Ok(client
                        .unary(tonic::Request::new(()), GRPC_METHOD.parse()?, ProstCodec::default())
                        .await?
                        .into_inner())
                }
                Self::Tcp => {
                    let (mut stream, mut name) = (TcpStream::connect(address).await?, String::new());
                    stream.write_all(TCP_QUESTION).await?;
                    stream.read_to_string(&mut name).await?;
                    ensure!(!name.is_empty(), "the connection was closed");
                    Ok(name)
                }
            }
        };
        timeout(Duration::from_secs(20), answer).await?
    }
}

/// The method `Slow` takes its time, and `Flaky` fails each call's first attempt.
async fn answer_grpc(name: String, request: Request) -> axum::http::Response<tonic::body::Body> {
    match request.uri().path() {
        "/test.App/Slow" => tokio::time::sleep(Duration::from_secs(3)).await,
        "/test.App/Flaky" if !request.headers().contains_key("grpc-previous-rpc-attempts") => {
            return tonic::Status::unavailable("try again").into_http();
        }
        _ => {}
    }
    let answer = tower::service_fn(move |_: tonic::Request<()>| ready(Ok(tonic::Response::new(name.clone()))));
    tonic::server::Grpc::new(ProstCodec::default()).unary(answer, request).await
}

async fn serve_tcp(listener: TcpListener, name: String) -> std::io::Result<()> {
    loop {
        let ((mut stream, _), name) = (listener.accept().await?, name.clone());
        tokio::spawn(async move {
            stream.read_exact(&mut [0; TCP_QUESTION.len()]).await?;
            stream.write_all(name.as_bytes()).await
        });
    }
}
