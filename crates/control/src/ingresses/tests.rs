use tokio::net::TcpSocket;
use ursa_model::{Config, Registry, Resource, core_kinds, zone_proxy::IngressNetworking};
use ursa_translate::service::LOST_INGRESSES;

use super::*;

const INTERVAL: Duration = Duration::from_secs(2);

fn lost(snapshot: &Snapshot) -> String {
    snapshot.typed::<Config>("", LOST_INGRESSES).map(|record| record.config.trim().to_owned()).unwrap_or_default()
}

/// Each probe is `+` or `-`, and `|` is a new leader. The result has `x` for each probe that leaves it lost.
fn verdicts(probes: &str) -> String {
    let (address, mut now, mut snapshot) = ("[::1]:10001".parse().unwrap(), Instant::now(), Snapshot::default());
    let mut judge = Judge::resume(&snapshot, INTERVAL);
    let mut step = |probe| {
        if probe == '|' {
            judge = Judge::resume(&snapshot, INTERVAL);
            return '|';
        }
        judge.hear(address, probe == '+', now);
        now += INTERVAL;
        snapshot = snapshot.preview(judge.record(&snapshot)).unwrap();
        if lost(&snapshot) == "[::1]:10001" { 'x' } else { '.' }
    };
    probes.chars().map(&mut step).collect()
}

#[test]
fn only_an_ingress_that_answered_and_then_keeps_failing_is_lost() {
    for (probes, expected) in [
        ("------", "......"),
        ("+--+--+", "......."),
        ("-+----", "....xx"),
        ("+---+-++", "...xxxx."),
        ("+|---|-++", ".|..x|xx."),
    ] {
        assert_eq!(verdicts(probes), expected, "for {probes}");
    }
}

#[tokio::test]
async fn an_ingress_is_followed_as_it_dies_returns_and_is_deleted() {
    let store = Store::memory(Registry::new(core_kinds())).await.unwrap();
    let listen = |address: SocketAddr| {
        let socket = TcpSocket::new_v4().unwrap();
        socket.set_reuseaddr(true).and_then(|()| socket.bind(address)).unwrap();
        socket.listen(1024).unwrap()
    };
    let listener = listen("127.0.8.1:0".parse().unwrap());
    let address = listener.local_addr().unwrap();
    let (advertised_address, advertised_port) = (address.ip().to_string().into(), address.port().into());
    let networking = IngressNetworking { advertised_address, advertised_port, ..Default::default() };
    let ingress = Resource::new("", "west", ZoneIngress { zone: "west".into(), networking, ..Default::default() });
    let watched = store.clone();
    tokio::spawn(async move { watch_over(watched, &"east".into(), Duration::from_millis(40)).await });

    let records = async |count| drop(store.watch().wait_for(|now| now.count(Config::kind()) == count).await.unwrap());
    let until_lost = async |expected: String| drop(store.watch().wait_for(|now| lost(now) == expected).await.unwrap());
    store.put(ingress.clone()).await.unwrap();
    records(1).await;
    drop(listener);
    until_lost(address.to_string()).await;
    let _listener = listen(address);
    until_lost(String::new()).await;
    store.delete(ingress.key).await.unwrap();
    records(0).await;
}
