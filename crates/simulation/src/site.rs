//! Global or a zone: a database, and replicas of the real control plane that a supervisor restarts.

use std::{collections::BTreeMap, convert::Infallible, future::pending, sync::Arc, time::Duration};

use anyhow::Result;
use async_trait::async_trait;
use axum::Router;
use futures::FutureExt;
use parking_lot::Mutex;
use tokio::{
    sync::mpsc,
    time::{sleep, timeout},
};
use tokio_util::sync::CancellationToken;
use ursa::Embedded;
use ursa_control::revisions::Ask;
use ursa_kds::zone::{Channel, Dial};
use ursa_model::Resource;
use ursa_store::{Instance, Options, Store};

use crate::{
    database::Database,
    network::{self, End, Link},
    operator::REGISTRY,
    world::World,
};

pub const GLOBAL: &str = "global";
const EACH_STOP_STEP_WITHIN: Duration = Duration::from_secs(10);

pub struct Site {
    world: Arc<World>,
    pub name: &'static str,
    pub database: Arc<Database>,
    pub replicas: Vec<Replica>,
    variables: BTreeMap<String, String>,
    lease: Duration,
}

pub struct Replica {
    pub name: String,
    /// To its clients, to global, and to its database.
    pub front: Arc<Link>,
    pub uplink: Arc<Link>,
    pub storage: Arc<Link>,
    pub process: Mutex<Option<Process>>,
    stops: mpsc::Sender<Stop>,
}

#[derive(Clone)]
pub struct Process {
    pub store: Store,
    pub plane: Arc<Embedded>,
    /// Once it is ready.
    pub router: Option<Router>,
    gone: CancellationToken,
}

#[derive(Debug)]
pub struct Stop {
    pub killed: bool,
    pub downtime: Duration,
}

impl Replica {
    /// A replica that is down already may stop again as soon as it starts.
    pub fn stop(&self, stop: Stop) {
        _ = self.stops.try_send(stop);
    }

    pub fn leads(&self) -> bool {
        self.process.lock().as_ref().is_some_and(|process| process.store.membership().borrow().fence.is_some())
    }
}

impl Site {
    pub fn start(
        world: &Arc<World>,
        name: &'static str,
        resources: Vec<Resource>,
        global: Option<&Arc<Self>>,
    ) -> Arc<Self> {
        let replica = |number| {
            let (name, (stops, orders)) = (format!("{name}-{number}"), mpsc::channel(1));
            let [front, uplink, storage] = ["", "/up", "/db"].map(|part| Link::new(format!("{name}{part}")));
            (Replica { name, front, uplink, storage, process: Mutex::default(), stops }, orders)
        };
        let (replicas, orders): (Vec<_>, Vec<_>) = (1..=*world.pick(&[1, 2, 2])).map(replica).unzip();
        let (database, lease) = (Database::new(world, name, resources), Duration::from_secs(*world.pick(&[4, 10])));
        let site = Arc::new(Self { world: world.clone(), name, database, replicas, variables: variables(name), lease });
        for (index, orders) in orders.into_iter().enumerate() {
            tokio::spawn(site.clone().supervise(index, global.unwrap_or(&site).clone(), orders));
        }
        site
    }

    /// Any replica that has opened its store.
    pub fn any(&self) -> Option<(&Replica, Process)> {
        let replica = self.world.pick(&self.replicas);
        Some((replica, replica.process.lock().clone()?))
    }

    /// As through a load balancer.
    pub async fn connect(&self, client: &End) -> Result<Channel, String> {
        let Some((replica, Process { router: Some(router), gone, .. })) = self.any() else {
            return Err("refused".into());
        };
        network::connect(&self.world, client, &End { link: replica.front.clone(), gone }, router).await
    }

    /// Stands in for the port on which global's replicas pass a question to the one that the zone is connected to.
    fn relay(self: &Arc<Self>) -> Ask {
        let site = self.clone();
        Arc::new(move |zone, inquiry| {
            let connected = |replica: &Replica| replica.process.lock().as_ref()?.plane.connected_zones();
            let asks: Vec<Ask> = site.replicas.iter().filter_map(connected).collect();
            async move {
                let mut answer = Err("no replica is running".to_owned());
                for ask in asks {
                    if answer.is_err() {
                        answer = ask(zone.clone(), inquiry.clone()).await;
                    }
                }
                answer
            }
            .boxed()
        })
    }

    async fn supervise(self: Arc<Self>, index: usize, global: Arc<Self>, mut orders: mpsc::Receiver<Stop>) {
        let (world, replica) = (&self.world, &self.replicas[index]);
        for life in 1.. {
            let gone = CancellationToken::new();
            let stop = tokio::select! {
                Some(stop) = orders.recv() => stop,
                Err(error) = self.live(replica, life, &global, &gone) => {
                    return world.fail(format!("{} cannot start: {error:#}", replica.name));
                }
            };
            world.note(&replica.name, format_args!("{stop:?}"));
            // What a killed process still does in memory reaches nobody.
            if stop.killed {
                gone.cancel();
            }
            let process = replica.process.lock().take();
            if let Some(Process { store, plane, .. }) = process {
                if let Ok(Err(error)) = timeout(EACH_STOP_STEP_WITHIN, plane.stop()).await {
                    world.fail(format!("{}: {error}", replica.name));
                }
                _ = timeout(EACH_STOP_STEP_WITHIN, store.close()).await;
            }
            gone.cancel();
            sleep(stop.downtime).await;
        }
    }

    async fn live(
        &self,
        replica: &Replica,
        life: u32,
        global: &Arc<Self>,
        gone: &CancellationToken,
    ) -> Result<Infallible> {
        let end = |link: &Arc<Link>| End { link: link.clone(), gone: gone.clone() };
        let options = Options {
            instance: Instance { id: format!("{}.{life}", replica.name).into() },
            lease: self.lease,
            ..Options::default()
        };
        let store = loop {
            match Store::open(self.database.connect(end(&replica.storage)), REGISTRY.clone(), options.clone()).await {
                Ok(store) => break store,
                Err(_) => sleep(Duration::from_secs(1)).await,
            }
        };
        let plane = Arc::new(Embedded::new(&self.variables, store.clone())?);
        let process = Process { store, plane, router: None, gone: gone.clone() };
        *replica.process.lock() = Some(process.clone());
        let uplink = Arc::new(Uplink(global.clone(), end(&replica.uplink)));
        let router = process.plane.start(uplink, global.relay()).await?;
        *replica.process.lock() = Some(Process { router: Some(router), ..process });
        self.world.note(&replica.name, "is ready");
        pending().await
    }
}

struct Uplink(Arc<Site>, End);

#[async_trait]
impl Dial for Uplink {
    async fn dial(&self) -> Result<Channel, String> {
        self.0.connect(&self.1).await
    }
}

fn variables(site: &str) -> BTreeMap<String, String> {
    let own: &[_] = match site {
        GLOBAL => &[("MODE", "global"), ("MULTIZONE_GLOBAL_KDS_AUTH", "none")],
        zone => &[
            ("MULTIZONE_ZONE_NAME", zone),
            ("MULTIZONE_ZONE_GLOBAL_ADDRESS", "grpc://global.invalid"),
            ("MULTIZONE_ZONE_KDS_TLS_SKIP_VERIFY", "true"),
            ("DP_SERVER_AUTHN_DP_PROXY_TYPE", "none"),
        ],
    };
    let all = own.iter().chain(&[("DEFAULTS_SKIP_HOSTNAME_GENERATORS", "true")]);
    all.map(|(name, value)| (format!("URSA_{name}"), (*value).into())).collect()
}
