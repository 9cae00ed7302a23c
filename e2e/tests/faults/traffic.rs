//! Calls and writes that go on through a fault.
//!
//! The writer counts up a header that a route on global puts on each answer. So a failed call, a write that was
//! acknowledged and lost, and a proxy that goes back to an older configuration all show.

use std::{net::SocketAddr, time::Duration};

use anyhow::{Context, Result, bail, ensure};
use reqwest::{Client, header};
use serde_json::{Value, json};
use tokio::{sync::watch, task::JoinSet, time::sleep};
use ursa_e2e::{Protocol, Workload, eventually};

const BETWEEN_CALLS: Duration = Duration::from_millis(40);
const BETWEEN_WRITES: Duration = Duration::from_millis(200);
const WRITE_WITHIN: Duration = Duration::from_secs(10);

#[derive(Clone, Debug, Default)]
pub struct Tally {
    pub calls: u64,
    /// The stamp on the latest answer.
    pub seen: u64,
    /// The latest stamp that global acknowledged.
    pub written: u64,
    /// A write may fail during a fault.
    pub failed_writes: Vec<String>,
    faults: Vec<String>,
    writer_rests: bool,
    writer_is_resting: bool,
}

pub struct Traffic {
    tally: watch::Sender<Tally>,
    _tasks: JoinSet<()>,
}

pub fn route(stamp: u64) -> Value {
    let set = json!({"set": [{"name": "x-stamp", "value": stamp.to_string()}]});
    let filters = json!([{"type": "ResponseHeaderModifier", "responseHeaderModifier": set}]);
    let rule = json!({"matches": [{"path": {"type": "PathPrefix", "value": "/"}}], "default": {"filters": filters}});
    let to = json!({"targetRef": {"kind": "MeshService", "name": "backend-http"}, "rules": [rule]});
    json!({"type": "MeshHTTPRoute", "mesh": "shop", "name": "stamp", "spec": {"to": [to]}})
}

pub fn stamp_of(route: &Value) -> Result<u64> {
    let stamp = route.pointer("/spec/to/0/rules/0/default/filters/0/responseHeaderModifier/set/0/value");
    Ok(stamp.and_then(Value::as_str).context("there is no stamp")?.parse()?)
}

pub fn http() -> reqwest::ClientBuilder {
    Client::builder().no_proxy().tls_certs_only([]).timeout(Duration::from_secs(30))
}

impl Traffic {
    pub fn start(client: &Workload, api_port: u16) -> Self {
        let (tally, mut tasks) = (watch::Sender::default(), JoinSet::new());
        let [over_http, over_tcp] = [Protocol::Http, Protocol::Tcp].map(|it| client.outbound("backend", it).unwrap());
        tasks.spawn(keep_calling(over_http, over_tcp, tally.clone()));
        tasks.spawn(keep_writing(api_port, tally.clone()));
        Self { tally, _tasks: tasks }
    }

    /// Fails if any call has.
    pub fn tally(&self) -> Result<Tally> {
        let tally = self.tally.borrow().clone();
        let first = &tally.faults[..tally.faults.len().min(5)];
        ensure!(first.is_empty(), "{} faults in {} calls, starting with {first:#?}", tally.faults.len(), tally.calls);
        Ok(tally)
    }

    /// Waits until `holds`, or until a call fails.
    pub async fn until(&self, what: &str, holds: impl Fn(&Tally) -> bool) -> Result<()> {
        let waited = eventually(async || match self.tally() {
            Ok(now) if !holds(&now) => bail!("still waiting for {what}; seen {}, written {}", now.seen, now.written),
            result => Ok(result),
        });
        waited.await?.map(drop)
    }

    /// Waits until a write that is made from now on has reached the client.
    pub async fn progresses(&self) -> Result<()> {
        let before = self.tally()?.written;
        self.until("a new write to reach the client", |now| now.seen > before + 1).await
    }

    /// Waits for a few seconds' worth of calls.
    pub async fn goes_on(&self) -> Result<()> {
        let before = self.tally()?.calls;
        self.until("more calls", |now| now.calls > before + 100).await
    }

    /// Stops the writer, and waits until the client has its last write.
    pub async fn rest(&self) -> Result<()> {
        self.tally.send_modify(|tally| tally.writer_rests = true);
        self.until("the last write to reach the client", |now| now.writer_is_resting && now.seen >= now.written).await
    }

    /// Returns the last write.
    pub async fn stop(self) -> Result<u64> {
        self.rest().await?;
        Ok(self.tally()?.written)
    }
}

/// Each TCP call is a new handshake from end to end.
async fn keep_calling(over_http: SocketAddr, over_tcp: SocketAddr, tally: watch::Sender<Tally>) {
    let kept_alive = http().build().unwrap();
    let call = async || {
        Protocol::Tcp.ask(over_tcp).await.context("over TCP")?;
        let answer = kept_alive.get(format!("http://{over_http}")).send().await?.error_for_status()?;
        let stamp: u64 = answer.headers().get("x-stamp").context("the route is gone")?.to_str()?.parse()?;
        answer.bytes().await?;
        let seen = tally.borrow().seen;
        ensure!(stamp >= seen, "the client went back from write {seen} to {stamp}");
        Ok(stamp)
    };
    loop {
        match call().await {
            Ok(stamp) => tally.send_modify(|tally| (tally.seen, tally.calls) = (stamp, tally.calls + 2)),
            Err(fault) => {
                tally.send_modify(|tally| tally.faults.push(format!("after {} calls: {fault:#}", tally.calls)))
            }
        }
        sleep(BETWEEN_CALLS).await;
    }
}

/// Each write is conditional, so that one which was given up on cannot land on top of a later one.
async fn keep_writing(api_port: u16, tally: watch::Sender<Tally>) {
    let http = http().pool_max_idle_per_host(0).timeout(WRITE_WITHIN).build().unwrap();
    let url = format!("http://127.0.0.1:{api_port}/meshes/shop/meshhttproutes/stamp");
    let write = async || {
        let read = http.get(&url).send().await?.error_for_status()?;
        let version = read.headers().get(header::ETAG).context("there is no ETag")?.clone();
        let next = stamp_of(&read.json().await?)? + 1;
        http.put(&url).header(header::IF_MATCH, version).json(&route(next)).send().await?.error_for_status()?;
        anyhow::Ok(next)
    };
    while !tally.borrow().writer_rests {
        let result = write().await;
        tally.send_modify(|tally| match result {
            Ok(stamp) if stamp > tally.written => tally.written = stamp,
            Ok(stamp) => tally.faults.push(format!("write {stamp} was acknowledged twice, so the first was lost")),
            Err(error) => tally.failed_writes.push(format!("{error:#}")),
        });
        sleep(BETWEEN_WRITES).await;
    }
    tally.send_modify(|tally| tally.writer_is_resting = true);
}
