//! One simulated proxy, on a TLS connection of its own.

use std::{
    cell::{Cell, RefCell},
    convert::Infallible,
    net::Ipv4Addr,
    rc::Rc,
    time::Duration,
};

use anyhow::{Context, Result, bail};
use bytes::{Buf, Bytes, BytesMut};
use prost_types::{Struct, value::Kind};
use tokio::{
    net::TcpStream,
    sync::oneshot,
    time::{Instant, sleep, timeout_at},
};
use tokio_rustls::TlsConnector;

use crate::{
    check::{Mismatch, Subject, compare},
    envoy::{Envoy, Variant, messages::Node},
    mesh::{MESH, Mesh, Role},
};

// Envoy's defaults.
const WINDOW: u32 = 16 << 20;
const WARMING_TIMEOUT: Duration = Duration::from_secs(15);
const RECONNECT_DELAY: Duration = Duration::from_millis(500);
const PREFIX_LEN: usize = 5;

/// What all the proxies of a run share.
pub struct Surroundings {
    pub mesh: RefCell<Mesh>,
    pub variant: Variant,
    pub tls: TlsConnector,
    pub reconnects: Cell<u32>,
    pub warming_timeouts: Cell<u32>,
}

pub struct Proxy {
    pub role: Role,
    /// How many responses it has had.
    pub pushes: Cell<u64>,
    surroundings: Rc<Surroundings>,
    envoy: RefCell<Envoy>,
    awaited: RefCell<Vec<(Subject, oneshot::Sender<Instant>)>>,
    last_failure: RefCell<Option<anyhow::Error>>,
}

impl Proxy {
    pub fn new(role: Role, surroundings: Rc<Surroundings>) -> Self {
        let envoy = RefCell::new(Envoy::start(surroundings.variant, node(role)));
        let (pushes, awaited, last_failure) = Default::default();
        Self { role, pushes, surroundings, envoy, awaited, last_failure }
    }

    /// Gives the first moment, from now on, at which it agrees with the model.
    pub fn agreement(&self, subject: Subject) -> oneshot::Receiver<Instant> {
        let (sender, receiver) = oneshot::channel();
        self.awaited.borrow_mut().push((subject, sender));
        self.report_agreements();
        receiver
    }

    /// Why it does not agree yet.
    pub fn complaint(&self, subject: Subject) -> String {
        let (fault, service) = self.compare(subject).err().unwrap_or(("nothing is wrong now", None));
        let service = service.map(|id| format!(" for {}", self.surroundings.mesh.borrow().services[id].name));
        let failure = self.last_failure.borrow().as_ref().map(|error| format!("; its stream last failed: {error:#}"));
        format!("{}: {fault}{}{}", self.role.name(), service.unwrap_or_default(), failure.unwrap_or_default())
    }

    pub async fn run(self: Rc<Self>, port: u16, token: String) {
        loop {
            let Err(failure) = self.connect(port, &token).await;
            self.last_failure.replace(Some(failure));
            self.envoy.replace(Envoy::start(self.surroundings.variant, node(self.role)));
            self.surroundings.reconnects.update(|count| count + 1);
            sleep(RECONNECT_DELAY).await;
        }
    }

    fn compare(&self, subject: Subject) -> Result<(), Mismatch> {
        compare(&self.surroundings.mesh.borrow(), self.role, &self.envoy.borrow(), subject)
    }

    fn report_agreements(&self) {
        let mut awaited = self.awaited.borrow_mut();
        for (_, sender) in awaited.extract_if(.., |(subject, _)| self.compare(*subject).is_ok()) {
            _ = sender.send(Instant::now());
        }
    }

    async fn connect(&self, port: u16, token: &str) -> Result<Infallible> {
        let tcp = TcpStream::connect((Ipv4Addr::LOCALHOST, port)).await?;
        tcp.set_nodelay(true)?;
        let tls = self.surroundings.tls.connect("localhost".try_into()?, tcp).await?;
        let mut settings = h2::client::Builder::new();
        settings.initial_window_size(WINDOW).initial_connection_window_size(WINDOW);
        let (client, connection) = settings.handshake(tls).await?;
        tokio::select! {
            biased;
            failed = self.stream(client, token) => failed,
            closed = connection => closed.map_err(Into::into).and_then(|()| bail!("the connection was closed")),
        }
    }

    async fn stream(&self, client: h2::client::SendRequest<Bytes>, token: &str) -> Result<Infallible> {
        let method = if self.surroundings.variant == Variant::Sotw { "Stream" } else { "Delta" };
        let service = "https://localhost/envoy.service.discovery.v3.AggregatedDiscoveryService";
        let request = http::Request::post(format!("{service}/{method}AggregatedResources"))
            .header("content-type", "application/grpc")
            .header("te", "trailers")
            .header("authorization", token);
        let (response, mut requests) = client.ready().await?.send_request(request.body(())?, false)?;
        requests.send_data(self.envoy.borrow_mut().take_requests(), false)?;
        let (head, mut body) = response.await?.into_parts();

        let (mut buffer, mut warming_until) = (BytesMut::new(), None);
        loop {
            let arrival = match warming_until {
                Some(deadline) => timeout_at(deadline, body.data()).await,
                None => Ok(body.data().await),
            };
            match arrival {
                Ok(Some(data)) => {
                    let data = data?;
                    body.flow_control().release_capacity(data.len())?;
                    buffer.extend_from_slice(&data);
                    while let Some(message) = take_message(&mut buffer) {
                        self.pushes.update(|count| count + 1);
                        self.envoy.borrow_mut().receive(message).context("a response cannot be read")?;
                    }
                }
                Ok(None) => bail!("{:?}", body.trailers().await?.unwrap_or(head.headers).get("grpc-message")),
                Err(_) => {
                    self.surroundings.warming_timeouts.update(|count| count + 1);
                    self.envoy.borrow_mut().finish_warming();
                }
            }
            self.report_agreements();
            let mut envoy = self.envoy.borrow_mut();
            let deadline = || warming_until.unwrap_or_else(|| Instant::now() + WARMING_TIMEOUT);
            warming_until = envoy.has_warming_clusters().then(deadline);
            if let Some(due) = Some(envoy.take_requests()).filter(|due| !due.is_empty()) {
                requests.send_data(due, false)?;
            }
        }
    }
}

fn take_message(buffer: &mut BytesMut) -> Option<Bytes> {
    let [_, len @ ..] = *buffer.first_chunk::<PREFIX_LEN>()?;
    let len = u32::from_be_bytes(len) as usize;
    if buffer.len() < PREFIX_LEN + len {
        buffer.reserve(PREFIX_LEN + len - buffer.len());
        return None;
    }
    buffer.advance(PREFIX_LEN);
    let message = buffer.split_to(len).freeze();
    if buffer.is_empty() {
        *buffer = BytesMut::new();
    }
    Some(message)
}

/// With the metadata that a bootstrap gives a real proxy.
fn node(role: Role) -> Node {
    let object = |fields: &[(&str, Kind)]| Struct {
        fields: fields.iter().map(|(key, value)| ((*key).to_owned(), value.clone().into())).collect(),
    };
    let text = |text: &str| Kind::StringValue(text.to_owned());
    let version = |number| Kind::StructValue(object(&[("version", text(number))]));
    let (mesh, kind) = if matches!(role, Role::Ingress { .. }) { ("", "ingress") } else { (MESH, "dataplane") };
    let metadata = object(&[
        ("dataplane.proxyType", text(kind)),
        ("dataplane.admin.port", text("9901")),
        ("dataplane.admin.address", text("127.0.0.1")),
        ("dataplane.readinessReporter.port", text("9902")),
        ("workdir", text("/tmp")),
        ("version", Kind::StructValue(object(&[("kumaDp", version("2.14.3")), ("envoy", version("1.38.2"))]))),
    ]);
    Node { id: format!("{mesh}.{}", role.name()), cluster: role.name(), metadata: Some(metadata) }
}
