//! One run: a fleet starts, is edited while faults strike, and must then settle by itself.

use std::{sync::Arc, time::Duration};

use anyhow::{Context, Result};
use futures::future::try_join_all;
use serde_json::json;
use tokio::time::{Instant, sleep};
use ursa_model::{Config, Resource};

use crate::{
    convergence, faults,
    operator::{self, MESH},
    proxy::Proxy,
    revisions, rollouts,
    site::{GLOBAL, Site},
    world::World,
};

const TROUBLE_LASTS: Duration = Duration::from_secs(20);
/// From the start of the last fault, which may itself take a minute to be noticed and to end.
const SETTLES_WITHIN: Duration = Duration::from_secs(150);

pub struct Fleet {
    /// Global first.
    pub sites: Vec<Arc<Site>>,
    /// Each with its zone.
    pub proxies: Vec<(Arc<Site>, Arc<Proxy>)>,
}

pub async fn run(world: &Arc<World>) -> Result<()> {
    let fleet = Arc::new(Fleet::start(world)?);
    let operators = fleet.sites.iter().map(|site| operator::work(world.clone(), fleet.clone(), site.clone()));
    tokio::select! {
        edits = try_join_all(operators) => drop(edits?),
        rolled = rollouts::work(world, &fleet) => rolled?,
        () = faults::inject(world, &fleet) => {}
        () = sleep(TROUBLE_LASTS) => world.note("everything", "is left alone"),
    }
    let deadline = Instant::now() + SETTLES_WITHIN;
    loop {
        sleep(Duration::from_secs(3)).await;
        match rollouts::check_at_rest(&fleet).and_then(|()| convergence::check(world, &fleet)) {
            Err(_) if Instant::now() < deadline => {}
            verdict => break verdict.context("it did not converge")?,
        }
    }
    revisions::check_at_rest(world, &fleet).await
}

impl Fleet {
    fn start(world: &Arc<World>) -> Result<Self> {
        let registers = |site| {
            let names = operator::registers_at(site);
            names.iter().for_each(|name| world.model(|model| model.add(name.clone(), site)));
            names.iter().map(|name| operator::resource(name, 0)).collect::<Result<Vec<_>>>()
        };
        let mode = *world.pick(&["Disabled", "Disabled", "Everywhere"]);
        let mut resources = registers(GLOBAL)?;
        resources.push(operator::decode(json!({"type": "Mesh", "name": MESH, "meshServices": {"mode": mode}}))?);
        resources.push(Resource::new("", Config::CLUSTER_ID, Config { config: "simulated".into() }));
        let global = Site::start(world, GLOBAL, resources, None);

        let mut fleet = Self { sites: vec![global.clone()], proxies: Vec::new() };
        for name in ["east", "west"].into_iter().take(*world.pick(&[1, 1, 2])) {
            let numbers = 1..=*world.pick(&[1, 1, 2]);
            let proxies: Vec<_> = numbers.map(|number| Proxy::new(world, format!("proxy-{name}-{number}"))).collect();
            let mut resources = registers(name)?;
            for proxy in proxies.iter().filter(|proxy| !proxy.registers) {
                resources.push(operator::decode(proxy.dataplane())?);
            }
            let zone = Site::start(world, name, resources, Some(&global));
            for proxy in proxies {
                tokio::spawn(proxy.clone().run(zone.clone()));
                fleet.proxies.push((zone.clone(), proxy));
            }
            fleet.sites.push(zone);
        }
        Ok(fleet)
    }
}
