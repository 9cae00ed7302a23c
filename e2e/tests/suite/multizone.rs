//! The main job: what is written on global governs real traffic between two zones.

use std::collections::BTreeSet;

use anyhow::{Context, Result, ensure};
use ursa_e2e::{ControlPlane, PostgresServer, Protocol, Proxy, Service, Variant, Workload, eventually};

use crate::shop::Load;

const ALLOW_CLIENT: &str = "
type: MeshTrafficPermission
mesh: shop
name: client-may-call
spec:
  from:
    - targetRef: {kind: MeshSubset, tags: {team: front}}
      default: {action: Allow}
";

/// Certificates are short, so that they are renewed during the test. There are no retries to hide a failure.
fn mesh(through_egress: bool) -> String {
    format!(
        "
type: Mesh
name: shop
skipCreatingInitialPolicies: [MeshRetry]
routing: {{zoneEgress: {through_egress}}}
mtls:
  enabledBackend: ca
  backends: [{{name: ca, type: builtin, dpCert: {{rotation: {{expiration: 10s}}}}}}]
"
    )
}

/// With the weight of each version.
fn route(shares: &[(&str, u32)]) -> String {
    let backend = |(version, weight): &(&str, u32)| {
        format!("{{kind: MeshServiceSubset, name: backend-http, tags: {{version: {version}}}, weight: {weight}}}")
    };
    let backends = shares.iter().map(backend).collect::<Vec<_>>().join(", ");
    format!(
        "
type: MeshHTTPRoute
mesh: shop
name: canary
spec:
  to:
    - targetRef: {{kind: MeshService, name: backend-http}}
      rules:
        - matches: [{{path: {{type: PathPrefix, value: /}}}}]
          default: {{backendRefs: [{backends}]}}
"
    )
}

#[tokio::test(flavor = "multi_thread")]
async fn global_governs_traffic_over_state_of_the_world_xds() {
    main_job(Variant::StateOfTheWorld).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn global_governs_traffic_over_delta_xds() {
    main_job(Variant::Delta).await;
}

async fn main_job(variant: Variant) {
    let mut net = Net::start(variant).await;
    net.calls_are_denied_until_a_permission_allows_them().await.unwrap();
    net.calls_leave_through_the_egress_when_the_mesh_says_so().await.unwrap();
    net.certificates_are_renewed_without_a_failed_call().await.unwrap();
    net.switching_to_a_subset_in_another_zone_fails_no_call().await.unwrap();
    net.a_route_splits_traffic_between_zones().await.unwrap();
    net.proxies_speak_their_variant_and_have_refused_nothing().await.unwrap();
    net.a_zone_restarts_and_admits_a_proxy_while_global_is_down().await.unwrap();
}

/// East has the client and an egress; west has the backend and an ingress. Fields are dropped in this order.
struct Net {
    variant: Variant,
    client: Workload,
    backend: Workload,
    egress: Proxy,
    ingress: Proxy,
    east: ControlPlane,
    west: ControlPlane,
    global: ControlPlane,
    _postgres: PostgresServer,
}

fn caller(name: &str) -> Service<'_> {
    Service { mesh: "shop", name, protocols: &[Protocol::Http], tags: &[("team", "front")], calls: &["backend"] }
}

async fn answered(caller: &Workload, protocol: Protocol) -> Result<()> {
    let answer = caller.call("backend", protocol).await?;
    ensure!(answer == "backend in west", "{answer}");
    Ok(())
}

impl Net {
    async fn start(variant: Variant) -> Self {
        let (postgres, mut global) = (PostgresServer::start().unwrap(), ControlPlane::global().unwrap());
        global.use_postgres(&postgres);
        global.migrate().unwrap();
        global.start().await.unwrap();
        global.apply(&mesh(false)).unwrap();
        let (mut east, mut west) = (global.zone("east").await.unwrap(), global.zone("west").await.unwrap());
        tokio::try_join!(east.start(), west.start()).unwrap();

        let backend = Service {
            mesh: "shop",
            name: "backend",
            protocols: &Protocol::ALL,
            tags: &[("version", "v1")],
            calls: &[],
        };
        let (client, backend, egress, ingress) = tokio::try_join!(
            Workload::start(&east, caller("client"), variant),
            Workload::start(&west, backend, variant),
            Proxy::egress(&global, &east, variant),
            Proxy::ingress(&global, &west, variant),
        )
        .unwrap();
        let net = Self { variant, client, backend, egress, ingress, east, west, global, _postgres: postgres };
        for (proxy, _) in net.proxies() {
            proxy.wait_until_ready().await.unwrap();
        }
        net
    }

    fn proxies(&self) -> [(&Proxy, &ControlPlane); 4] {
        let Self { client, backend, egress, ingress, east, west, .. } = self;
        [(&client.proxy, east), (egress, east), (&backend.proxy, west), (ingress, west)]
    }

    async fn every_protocol_is_answered(&self) -> Result<()> {
        for protocol in Protocol::ALL {
            answered(&self.client, protocol).await?;
        }
        Ok(())
    }

    /// The backend's sidecar must count each denial, so that a broken path cannot pass for one.
    async fn every_protocol_is_denied(&self) -> Result<()> {
        let denials = async || self.backend.proxy.count(&self.west, "", "rbac.denied").await;
        for protocol in Protocol::ALL {
            let before = denials().await?;
            ensure!(self.client.call("backend", protocol).await.is_err(), "{protocol:?} got through");
            ensure!(denials().await? > before, "{protocol:?} failed, but was not denied");
        }
        Ok(())
    }

    async fn calls_are_denied_until_a_permission_allows_them(&self) -> Result<()> {
        eventually(async || self.every_protocol_is_denied().await).await?;
        self.global.apply(ALLOW_CLIENT)?;
        eventually(async || self.every_protocol_is_answered().await).await
    }

    async fn calls_leave_through_the_egress_when_the_mesh_says_so(&self) -> Result<()> {
        let relayed = async || self.egress.count(&self.east, "tcp.", "downstream_cx_rx_bytes_total").await;
        ensure!(relayed().await? == 0, "the egress was used before the mesh asked for it");
        self.global.apply(&mesh(true))?;
        for protocol in Protocol::ALL {
            eventually(async || {
                let before = relayed().await?;
                answered(&self.client, protocol).await?;
                ensure!(relayed().await? > before, "{protocol:?} went around the egress");
                Ok(())
            })
            .await?;
        }
        Ok(())
    }

    /// Each TCP call is a new handshake. Two renewals outlast the certificate that each side started with.
    async fn certificates_are_renewed_without_a_failed_call(&self) -> Result<()> {
        let mut seen = [BTreeSet::new(), BTreeSet::new()];
        eventually(async || {
            if let Err(failure) = answered(&self.client, Protocol::Tcp).await {
                return Ok(Err(failure));
            }
            let sidecars = [(&self.client.proxy, &self.east), (&self.backend.proxy, &self.west)];
            for ((proxy, zone), seen) in sidecars.into_iter().zip(&mut seen) {
                let overview = zone.get(&format!("{}/_overview", proxy.path)).await?;
                let expiry = overview["dataplaneInsight"]["mTLS"]["certificateExpirationTime"].as_str();
                seen.insert(expiry.context("the insight shows no certificate")?.to_owned());
            }
            ensure!(seen.iter().all(|expiries| expiries.len() > 2), "too few renewals: {seen:?}");
            Ok(Ok(()))
        })
        .await?
    }

    /// The client, the egress and the ingress all get the route at once, in no order.
    async fn switching_to_a_subset_in_another_zone_fails_no_call(&self) -> Result<()> {
        let uses_subset = async |expected: bool| {
            let calls = self.client.proxy.count(&self.east, "cluster.backend-http-", "upstream_rq_total").await?;
            ensure!((calls > 0) == expected, "the subset's cluster has had {calls} calls");
            Ok(())
        };
        let load = Load::from(&self.client);
        for _ in 0..3 {
            self.global.apply(&route(&[("v1", 1)]))?;
            eventually(async || uses_subset(true).await).await?;
            self.global.ctl(&["delete", "meshhttproute", "canary", "--mesh=shop"], "")?;
            eventually(async || uses_subset(false).await).await?;
        }
        load.stop().await
    }

    async fn a_route_splits_traffic_between_zones(&self) -> Result<()> {
        let tags = &[("version", "v2")];
        let second = Service { mesh: "shop", name: "backend", protocols: &[Protocol::Http], tags, calls: &[] };
        let mut second = Workload::start(&self.east, second, self.variant).await?;
        // With no route, the two would get even shares.
        for (v1, v2, expected) in [(85, 15, 70..97), (0, 1, 0..1), (1, 0, 100..101)] {
            self.global.apply(&route(&[("v1", v1), ("v2", v2)]))?;
            eventually(async || {
                let mut to_west = 0;
                for _ in 0..100 {
                    to_west += u32::from(self.client.call("backend", Protocol::Http).await? == "backend in west");
                }
                ensure!(expected.contains(&to_west), "{to_west} of 100 calls went west, for weights {v1} and {v2}");
                Ok(())
            })
            .await?;
        }
        ensure!(second.proxy.process.terminate().await?.success());
        Ok(())
    }

    async fn proxies_speak_their_variant_and_have_refused_nothing(&self) -> Result<()> {
        for (proxy, zone) in self.proxies() {
            proxy.has_no_complaint(zone).await?;
        }
        // Asked through global, which knows each proxy by a hashed name.
        for list in ["/meshes/shop/dataplanes", "/zoneingresses", "/zoneegresses"] {
            let items = self.global.get(list).await?;
            let last = items["items"].as_array().and_then(|items| items.last()?["name"].as_str()).context(list)?;
            let dump = self.global.get(&format!("{list}/{last}/xds")).await?;
            let ads = &dump["configs"][0]["bootstrap"]["dynamic_resources"]["ads_config"];
            ensure!(ads["api_type"] == self.variant.api_type(), "{last} has {ads}");
        }
        Ok(())
    }

    async fn a_zone_restarts_and_admits_a_proxy_while_global_is_down(&mut self) -> Result<()> {
        self.global.process.kill();
        self.east.start().await?;
        let newcomer = Workload::start(&self.east, caller("newcomer"), self.variant).await?;
        eventually(async || answered(&newcomer, Protocol::Tcp).await).await?;
        eventually(async || self.every_protocol_is_answered().await).await?;

        self.global.start().await?;
        self.global.ctl(&["delete", "meshtrafficpermission", "client-may-call", "--mesh=shop"], "")?;
        eventually(async || self.every_protocol_is_denied().await).await
    }
}
