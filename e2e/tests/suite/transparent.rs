//! Real iptables rules, with real Envoy behind them. Each test runs in namespaces of its own, which takes root, so
//! `make test-transparent` runs them.

use std::{fs, net::Ipv4Addr, os::unix::process::CommandExt, process::Command};

use anyhow::{Context, Result, ensure};
use axum::Router;
use serde_json::json;
use tokio::net::{TcpListener, UdpSocket};
use ursa_e2e::{ControlPlane, Process, Protocol, Service, Variant, Workload, binary, envoy, eventually};

/// Gives the run's own namespace two neighbours: a server and client outside the mesh, and a container of its own.
const NETWORK: &str = "
mount -t tmpfs none /run
echo 'nameserver 10.99.1.1' >/run/resolv.conf
[ -e /etc/resolv.conf ] || install -D /run/resolv.conf \"$(readlink -m /etc/resolv.conf | grep ^/run/)\"
mount --bind /run/resolv.conf /etc/resolv.conf
ip link set lo up
join() {
  ip netns add $1
  ip link add $1 up type veth peer name eth0 netns $1
  ip addr add 10.99.$2.1/24 dev $1
  ip addr add fd99:$2::1/64 dev $1 nodad
  ip -n $1 link set eth0 up
  ip -n $1 addr add 10.99.$2.2/24 dev eth0
  ip -n $1 addr add fd99:$2::2/64 dev eth0 nodad
  ip -n $1 route add default via 10.99.$2.1
}
join outside 1
join guest 2
ip route add default via 10.99.1.2
";
const OUTSIDE: Ipv4Addr = Ipv4Addr::new(10, 99, 1, 2);
const APPLICATION_USER: u32 = 1000;

/// Runs the calling test again in new namespaces. True in that second run, which is the first process of its own.
fn isolated() -> bool {
    const OUTER_NETWORK: &str = "OUTER_NETWORK";
    let network = fs::read_link("/proc/self/ns/net").unwrap();
    if let Some(outer) = std::env::var_os(OUTER_NETWORK) {
        assert!(outer != network && std::process::id() == 1, "this would change the machine's own network");
        sh(NETWORK).unwrap();
        return true;
    }
    let mut command = Command::new("unshare");
    command.args(["--net", "--pid", "--mount-proc", "--kill-child"]).arg(std::env::current_exe().unwrap());
    command.args(["--ignored", "--exact", std::thread::current().name().unwrap()]).env(OUTER_NETWORK, network);
    // Inside, nothing could be fetched.
    envoy().unwrap();
    let report = run(&mut command).unwrap();
    assert!(report.contains("1 passed"), "{report}");
    false
}

fn run(command: &mut Command) -> Result<String> {
    let output = command.output()?;
    let [out, errors] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes).into_owned());
    ensure!(output.status.success(), "{command:?}: {}\n{out}{errors}", output.status);
    Ok(out)
}

/// With the project's binaries on the path.
fn sh(script: &str) -> Result<String> {
    let path = format!("{}:/usr/sbin:/usr/bin:/sbin:/bin", binary("ursactl")?.with_file_name("").display());
    run(Command::new("/bin/sh").env_clear().env("PATH", path).args(["-ec", script]))
}

const CURL: &str = "curl --silent --show-error --fail --globoff --max-time 20";

/// A request from an application on this host. The proxy runs as root, like the test.
fn call(url: &str) -> Result<String> {
    run(Command::new("/bin/sh")
        .env_clear()
        .uid(APPLICATION_USER)
        .current_dir("/")
        .args(["-c", &format!("{CURL} {url}")]))
}

fn call_from(neighbour: &str, url: &str) -> Result<String> {
    sh(&format!("ip netns exec {neighbour} {CURL} {url}"))
}

/// The host's own name server, for which every name is the neighbour's.
async fn serve_names(socket: UdpSocket) {
    let mut buffer = [0; 512];
    while let Ok((length, client)) = socket.recv_from(&mut buffer).await {
        let mut answer = buffer[..length].to_vec();
        answer[2..4].copy_from_slice(&[0x81, 0x80]);
        if answer.ends_with(&[0, 1, 0, 1]) {
            answer[7] = 1;
            answer.extend([0xc0, 12, 0, 1, 0, 1, 0, 0, 0, 5, 0, 4].into_iter().chain(OUTSIDE.octets()));
        }
        socket.send_to(&answer, client).await.unwrap();
    }
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs root and iptables: make test-transparent"]
async fn a_hosts_traffic_and_names_go_through_its_proxy_in_both_families() {
    if !isolated() {
        return;
    }
    tokio::spawn(serve_names(UdpSocket::bind("10.99.1.1:53").await.unwrap()));
    for port in [8080, 2222] {
        let listener = TcpListener::bind(("::", port)).await.unwrap();
        tokio::spawn(async { axum::serve(listener, Router::new().fallback("web")).await });
    }
    let mut outside = Process::at("outside", "/bin/sh".into()).unwrap();
    fs::write(outside.home().join("index.html"), "outside").unwrap();
    outside.start(&["-c", "exec ip netns exec outside python3 -m http.server --bind :: 80"]).unwrap();
    let outside_urls = ["http://outside.test/", "http://[fd99:1::2]/"];
    eventually(async || outside_urls.map(call).into_iter().collect::<Result<String>>()).await.unwrap();

    let mut zone = ControlPlane::lone_zone("solo").unwrap();
    zone.start().await.unwrap();
    let mesh = "{type: Mesh, name: demo, mtls: {enabledBackend: ca, backends: [{name: ca, type: builtin}]}}\n---
{type: MeshTrafficPermission, mesh: demo, name: all, spec: {from: [{targetRef: {kind: Mesh}, default: {action: Allow}}]}}";
    zone.apply(mesh).unwrap();
    let api = Service { mesh: "demo", name: "api", protocols: &[Protocol::Http], ..Service::default() };
    let mut api = Workload::start(&zone, api, Variant::Delta).await.unwrap();
    let settings = "{kumaDPUser: 0, redirect: {inbound: {excludePorts: [2222, 9000]}, dns: {enabled: true},
        vnet: {networks: ['guest:10.99.2.0/24']}}}";
    fs::write("/run/redirect.yaml", settings).unwrap();
    sh("ursactl install transparent-proxy --config /run/redirect.yaml").unwrap();
    assert!(["http://10.99.1.2/", "http://[fd99:1::2]/"].iter().all(|url| call(url).is_err()), "there is no proxy yet");

    let mut web = Process::new("web", "ursa-dp").unwrap();
    // With REST, the records come through Envoy, as they do for Kuma's launcher.
    for (name, address, host, transport) in
        [("four", "10.99.1.1", "10.99.1.1", "rest"), ("six", "fd99:1::1", "[fd99:1::1]", "aggregated")]
    {
        web.set("URSA_DATAPLANE_RUNTIME_ENVOY_XDS_TRANSPORT", transport);
        let inbound = json!([{"port": 8080, "tags": {"kuma.io/service": name, "kuma.io/protocol": "http"}}]);
        let networking = json!({"address": address, "inbound": inbound});
        let resource = json!({"type": "Dataplane", "mesh": "demo", "name": name, "networking": networking});
        let token = zone.token("dataplane", json!({"mesh": "demo"})).await.unwrap();
        let envoy = format!("--binary-path={}", envoy().unwrap());
        let flags =
            ["run", &envoy, "--transparent-proxy-config=/run/redirect.yaml", "--concurrency=1", "--drain-time=1h"];
        web.set("URSA_APPLICATION_PROBE_PROXY_PORT", 9000).start_against(&zone, &resource, &token, &flags).unwrap();
        sh("ursa-dp wait --timeout=60s").unwrap();

        let reaches = async |url: &str, who: &str| {
            eventually(async || (call(url)? == who).then_some(()).context("another app answered")).await.unwrap()
        };
        reaches("http://api-http.mesh/", "api in solo").await;
        reaches(&format!("http://{name}.mesh/"), "web").await;
        assert_eq!(outside_urls.map(|url| call(url).unwrap()), ["outside"; 2]);
        assert_eq!(call_from("guest", "http://api-http.mesh/").unwrap(), "api in solo");
        assert!(call_from("outside", &format!("http://{host}:8080/")).is_err(), "it takes only mesh TLS");
        assert_eq!(call_from("outside", &format!("http://{host}:2222/")).unwrap(), "web");
        let probe = format!("--header X-Kuma-Probes-Timeout:20 http://{host}:9000/8080/");
        assert_eq!(call_from("outside", &probe).unwrap(), "HEALTHY\n");
        if name == "four" {
            assert!(sh("ursa-dp drain").unwrap_err().to_string().contains("several proxies"));
            // The next proxy needs its ports.
            web.kill();
            eventually(async || Ok(TcpListener::bind("0.0.0.0:15001").await?)).await.unwrap();
        }
    }

    zone.process.kill();
    assert_eq!(call("http://api-http.mesh/").unwrap(), "api in solo");
    api.proxy.process.kill();
    sh("ursa-dp drain").unwrap();
    eventually(async || web.log().find("draining inbound").context("it is not draining")).await.unwrap();
    assert_eq!(call("http://outside.test/").unwrap(), "outside");
    assert!(web.terminate().await.unwrap().success(), "a drained proxy does not wait out its drain time");

    sh("ursactl uninstall transparent-proxy").unwrap();
    assert_eq!(outside_urls.map(|url| call(url).unwrap()), ["outside"; 2]);
}

#[test]
#[ignore = "needs root and iptables: make test-transparent"]
fn installing_replaces_earlier_rules_and_uninstalling_leaves_the_hosts_own() {
    if !isolated() {
        return;
    }
    let state = || {
        let programs = "for it in iptables ip6tables; do $it-nft-save; $it-legacy-save; done";
        sh(&format!("({programs}) | grep -e '^-A' -e '^:.* - '; ip -6 -brief addr show dev lo")).unwrap()
    };
    let install = "ursactl install transparent-proxy --kuma-dp-user=nobody --max-retries=0";
    let everything = "--redirect-all-dns-traffic --exclude-inbound-ports=22,90-99 --exclude-inbound-ips=10.0.0.1,fe80::/10 \
        --exclude-outbound-ips=10.1.0.0/16,fd00::1 --exclude-outbound-ports-for-uids=53,80-90:7-9 \
        --include-outbound-ports=80 --vnet=br+:172.18.0.0/16,br+:fd01::/64 --drop-invalid-packets";
    for mode in ["nft", "legacy"] {
        let own =
            |action| format!("for it in iptables ip6tables; do $it-{mode} -t nat {action} OUTPUT -j RETURN; done");
        sh(&own("-A")).unwrap();
        let before = state();
        sh(&format!(
            "iptables-{mode} -t nat -N KUMA_MESH_OUTBOUND
            iptables-{mode} -t nat -A OUTPUT -p tcp -j KUMA_MESH_OUTBOUND
            iptables-{mode} -t nat -A OUTPUT -m comment --comment 'kuma/mesh/transparent/proxy/some DNS' -j RETURN"
        ))
        .unwrap();
        sh(install).unwrap();
        let plain = state();
        assert!(!plain.to_lowercase().contains("kuma") && plain.contains("::6/128"), "{plain}");
        assert!(sh(&format!("ip6tables-{mode}-save")).unwrap().contains("URSA_OUTBOUND"));

        sh(&format!("{install} {everything} --dry-run; ursactl uninstall transparent-proxy --dry-run")).unwrap();
        assert_eq!(state(), plain);
        sh(&format!("{install} {everything}")).unwrap();
        assert!(state().contains("CT --zone") && state().contains("URSA_NETWORKS"), "{}", state());
        sh(&format!("{install} --ip-family-mode=ipv4")).unwrap();
        assert!(!sh(&format!("ip6tables-{mode}-save")).unwrap().contains("URSA"));
        sh(install).unwrap();
        assert_eq!(state(), plain);

        sh("ursactl uninstall transparent-proxy; ursactl uninstall transparent-proxy").unwrap();
        assert_eq!(state(), before);
        sh(&own("-D")).unwrap();
    }
}
