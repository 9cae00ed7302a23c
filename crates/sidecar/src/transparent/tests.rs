use expect_test::expect;

use super::{plan::Host, *};

fn config(flags: &[&str], environment: &[(&str, &str)], file: &str) -> Result<Config> {
    let command = clap::Command::new("install").no_binary_name(true).args(Install::flags());
    let path = tempfile::NamedTempFile::new()?.into_temp_path();
    std::fs::write(&path, file)?;
    let environment = environment.iter().map(|(name, value)| (name.to_string(), value.to_string())).collect();
    Config::load(&command.try_get_matches_from(flags)?, environment, &[path.display().to_string()])
}

fn planned(config: &Config, family: Family) -> Vec<Chain> {
    let name_servers = vec!["192.0.2.53".parse().unwrap(), "2001:db8::53".parse().unwrap()];
    plan::chains(config, &Host { proxy_user: 5678, name_servers }, family)
}

fn rules(flags: &[&str], file: &str, family: Family) -> String {
    preview(family, &planned(&config(flags, &[], file).unwrap(), family))
}

#[test]
fn by_default_all_tcp_is_redirected_but_the_proxys_own() {
    expect![[r#"
        # iptables-restore --noflush
        *nat
        :URSA_INBOUND_PORTS - [0:0]
        :URSA_INBOUND - [0:0]
        :URSA_OUTBOUND - [0:0]
        -A URSA_INBOUND_PORTS -p tcp -j REDIRECT --to-ports 15006
        -A URSA_INBOUND -j URSA_INBOUND_PORTS
        -A URSA_OUTBOUND -s 127.0.0.6 -o lo -j RETURN
        -A URSA_OUTBOUND ! -d 127.0.0.0/8 -o lo -m owner --uid-owner 5678 -j URSA_INBOUND_PORTS
        -A URSA_OUTBOUND -o lo -j RETURN
        -A URSA_OUTBOUND -m owner --uid-owner 5678 -j RETURN
        -A URSA_OUTBOUND -p tcp -j REDIRECT --to-ports 15001
        -A PREROUTING -p tcp -j URSA_INBOUND
        -A OUTPUT -p tcp -j URSA_OUTBOUND
        COMMIT
    "#]]
    .assert_eq(&rules(&[], "", Family::V4));
}

#[test]
fn each_family_gets_its_own_exclusions_servers_and_networks() {
    let file = "
redirect:
  inbound: {excludePorts: [22, 9000-9010], excludePortsForIPs: ['10.0.0.1,fd00::1/64']}
  outbound: {includePorts: '80, 443', excludePortsForIPs: [10.1.0.0/16], excludePortsForUIDs: ['53,8443:100-110']}
  dns: {enabled: true}
  vnet: {networks: ['br+:172.18.0.0/16']}
dropInvalidPackets: true
ebpf: {enabled: false, bpffsPath: /run/kuma/bpf}";
    expect![[r#"
        # iptables-restore --noflush
        *raw
        :URSA_DNS - [0:0]
        :URSA_NETWORKS - [0:0]
        -A URSA_DNS -p udp --sport 15053 -m owner --uid-owner 5678 -j CT --zone 2
        -A URSA_DNS -m owner --uid-owner 5678 -j RETURN
        -A URSA_DNS -m owner --uid-owner 100-110 -j RETURN
        -A URSA_DNS -d 10.1.0.0/16 -j RETURN
        -A URSA_DNS -d 192.0.2.53 -p udp --dport 53 -j CT --zone 2
        -A URSA_NETWORKS -i br+ -p udp --dport 53 -j CT --zone 2
        -A OUTPUT -p udp -j URSA_DNS
        -A PREROUTING -p udp -j URSA_NETWORKS
        COMMIT
        # iptables-restore --noflush
        *mangle
        :URSA_INVALID - [0:0]
        -A URSA_INVALID -m conntrack --ctstate INVALID -j DROP
        -A PREROUTING -j URSA_INVALID
        COMMIT
        # iptables-restore --noflush
        *nat
        :URSA_INBOUND_PORTS - [0:0]
        :URSA_INBOUND - [0:0]
        :URSA_NETWORKS - [0:0]
        :URSA_OUTBOUND - [0:0]
        :URSA_DNS - [0:0]
        -A URSA_INBOUND_PORTS -p tcp --dport 22 -j RETURN
        -A URSA_INBOUND_PORTS -p tcp --dport 9000:9010 -j RETURN
        -A URSA_INBOUND_PORTS -p tcp -j REDIRECT --to-ports 15006
        -A URSA_INBOUND -s 10.0.0.1/32 -j RETURN
        -A URSA_INBOUND -j URSA_INBOUND_PORTS
        -A URSA_NETWORKS -i br+ -d 172.18.0.0/16 -p tcp -j RETURN
        -A URSA_NETWORKS -p tcp -d 10.1.0.0/16 -j RETURN
        -A URSA_NETWORKS -i br+ -p tcp --dport 80 -j REDIRECT --to-ports 15001
        -A URSA_NETWORKS -i br+ -p tcp --dport 443 -j REDIRECT --to-ports 15001
        -A URSA_NETWORKS -i br+ -p udp --dport 53 -j REDIRECT --to-ports 15053
        -A URSA_OUTBOUND -s 127.0.0.6 -o lo -j RETURN
        -A URSA_OUTBOUND ! -d 127.0.0.0/8 -o lo -m owner --uid-owner 5678 -j URSA_INBOUND_PORTS
        -A URSA_OUTBOUND -o lo -j RETURN
        -A URSA_OUTBOUND -m owner --uid-owner 5678 -j RETURN
        -A URSA_OUTBOUND -p tcp --dport 53 -j RETURN
        -A URSA_OUTBOUND -d 10.1.0.0/16 -j RETURN
        -A URSA_OUTBOUND -p tcp --dport 53 -m owner --uid-owner 100-110 -j RETURN
        -A URSA_OUTBOUND -p tcp --dport 8443 -m owner --uid-owner 100-110 -j RETURN
        -A URSA_OUTBOUND -p tcp --dport 80 -j REDIRECT --to-ports 15001
        -A URSA_OUTBOUND -p tcp --dport 443 -j REDIRECT --to-ports 15001
        -A URSA_DNS -m owner --uid-owner 5678 -j RETURN
        -A URSA_DNS -m owner --uid-owner 100-110 -j RETURN
        -A URSA_DNS -d 10.1.0.0/16 -j RETURN
        -A URSA_DNS -d 192.0.2.53 -p udp --dport 53 -j REDIRECT --to-ports 15053
        -I PREROUTING -p tcp -j URSA_INBOUND
        -I PREROUTING -j URSA_NETWORKS
        -A OUTPUT -p tcp -j URSA_OUTBOUND
        -I OUTPUT -p udp -j URSA_DNS
        COMMIT
        # ip6tables-restore --noflush
        *raw
        :URSA_DNS - [0:0]
        -A URSA_DNS -p udp --sport 15053 -m owner --uid-owner 5678 -j CT --zone 2
        -A URSA_DNS -m owner --uid-owner 5678 -j RETURN
        -A URSA_DNS -m owner --uid-owner 100-110 -j RETURN
        -A URSA_DNS -d 2001:db8::53 -p udp --dport 53 -j CT --zone 2
        -A OUTPUT -p udp -j URSA_DNS
        COMMIT
        # ip6tables-restore --noflush
        *mangle
        :URSA_INVALID - [0:0]
        -A URSA_INVALID -m conntrack --ctstate INVALID -j DROP
        -A PREROUTING -j URSA_INVALID
        COMMIT
        # ip6tables-restore --noflush
        *nat
        :URSA_INBOUND_PORTS - [0:0]
        :URSA_INBOUND - [0:0]
        :URSA_OUTBOUND - [0:0]
        :URSA_DNS - [0:0]
        -A URSA_INBOUND_PORTS -p tcp --dport 22 -j RETURN
        -A URSA_INBOUND_PORTS -p tcp --dport 9000:9010 -j RETURN
        -A URSA_INBOUND_PORTS -p tcp -j REDIRECT --to-ports 15006
        -A URSA_INBOUND -s fd00::/64 -j RETURN
        -A URSA_INBOUND -j URSA_INBOUND_PORTS
        -A URSA_OUTBOUND -s ::6 -o lo -j RETURN
        -A URSA_OUTBOUND ! -d ::1 -o lo -m owner --uid-owner 5678 -j URSA_INBOUND_PORTS
        -A URSA_OUTBOUND -o lo -j RETURN
        -A URSA_OUTBOUND -m owner --uid-owner 5678 -j RETURN
        -A URSA_OUTBOUND -p tcp --dport 53 -j RETURN
        -A URSA_OUTBOUND -p tcp --dport 53 -m owner --uid-owner 100-110 -j RETURN
        -A URSA_OUTBOUND -p tcp --dport 8443 -m owner --uid-owner 100-110 -j RETURN
        -A URSA_OUTBOUND -p tcp --dport 80 -j REDIRECT --to-ports 15001
        -A URSA_OUTBOUND -p tcp --dport 443 -j REDIRECT --to-ports 15001
        -A URSA_DNS -m owner --uid-owner 5678 -j RETURN
        -A URSA_DNS -m owner --uid-owner 100-110 -j RETURN
        -A URSA_DNS -d 2001:db8::53 -p udp --dport 53 -j REDIRECT --to-ports 15053
        -A PREROUTING -p tcp -j URSA_INBOUND
        -A OUTPUT -p tcp -j URSA_OUTBOUND
        -I OUTPUT -p udp -j URSA_DNS
        COMMIT
    "#]]
    .assert_eq(&Family::ALL.map(|family| rules(&[], file, family)).concat());
}

#[test]
fn a_gateway_gets_no_inbound_rules() {
    let rules = rules(&["--redirect-inbound=false", "--redirect-all-dns-traffic", "--iptables-logs"], "", Family::V4);
    assert!(!rules.contains("INBOUND") && !rules.contains("PREROUTING"), "{rules}");
    assert!(rules.contains("-A URSA_DNS -p udp --dport 53 -j REDIRECT --to-ports 15053\n"), "{rules}");
    assert!(rules.contains("-A URSA_OUTBOUND -j LOG --log-prefix URSA_OUTBOUND: --log-level 7\n"), "{rules}");
}

#[test]
fn earlier_rules_of_ours_and_of_kumas_go_and_the_hosts_own_stay() {
    let saved = r#"*filter
:URSA_ELSEWHERE - [0:0]
COMMIT
*nat
:OUTPUT ACCEPT [0:0]
:DOCKER - [0:0]
:KUMA_MESH_OUTBOUND - [0:0]
:URSA_DNS - [0:0]
-A OUTPUT -p udp -j URSA_DNS
-A OUTPUT -m comment --comment "not -j URSA_DNS" -j DOCKER
-A OUTPUT -m comment --comment "nor -j URSA_DNS"
-A OUTPUT -p udp -m comment --comment "kuma/mesh/transparent/proxy/its DNS" -j RETURN
-A OUTPUT -p tcp -j KUMA_MESH_OUTBOUND
-A URSA_DNS -j RETURN
COMMIT
"#;
    expect![[r#"
        *nat
        :KUMA_MESH_OUTBOUND - [0:0]
        :URSA_DNS - [0:0]
        -D OUTPUT -p udp -j URSA_DNS
        -D OUTPUT -p udp -m comment --comment "kuma/mesh/transparent/proxy/its DNS" -j RETURN
        -D OUTPUT -p tcp -j KUMA_MESH_OUTBOUND
        -X KUMA_MESH_OUTBOUND
        -X URSA_DNS
        COMMIT
    "#]]
    .assert_eq(&script::script(Table::Nat, saved, &[]).unwrap());
    assert_eq!(script::script(Table::Raw, saved, &[]), None);
}

#[test]
fn flags_beat_variables_which_beat_the_file() {
    let (file, variable) = ("redirect: {inbound: {port: 1}}", [("KUMA_TRANSPARENT_PROXY_REDIRECT_INBOUND_PORT", "2")]);
    let port = |flags, environment| config(flags, environment, file).unwrap().inbound.port.get();
    assert_eq!([port(&[], &[]), port(&[], &variable), port(&["--redirect-inbound-port=3"], &variable)], [1, 2, 3]);
    assert_eq!(config(&[], &[], "").unwrap().dns.port.get(), DNS_PORT);
}

#[test]
fn bad_input_names_its_source_and_the_fix() {
    for (flag, file, expected) in [
        ("--exclude-inbound-ports=22,70000", "", "--exclude-inbound-ports cannot have \"70000\": expected a port"),
        ("--exclude-outbound-ports=90-80", "", "a range such as"),
        ("--exclude-outbound-ips=db.test", "", "expected an IP address"),
        ("--exclude-outbound-ports-for-uids=tcp:80:*", "", "a user's number"),
        ("--exclude-outbound-ports-for-uids=sctp:80:5", "", "tcp or udp"),
        ("--redirect-dns-port=0", "", "--redirect-dns-port cannot be \"0\""),
        ("--redirect-inbound-port=15001", "", "must differ"),
        ("--ip-family-mode=ipv6", "", "dualstack, ipv4"),
        ("--iptables-executables=nft:/bin/nft", "", "NAME:PATH"),
        ("--ebpf-enabled", "", "--ebpf-enabled is not supported"),
        ("--verbose", "storeFirewalld: true", "ursa-transparent-proxy.service"),
        ("--verbose", "redirect: {inbound: {excludePort: [22]}}", "did you mean redirect.inbound.excludePorts?"),
        ("--verbose", "redirect: {inbound: {port: [1]}}", "cannot hold a list"),
    ] {
        let error = format!("{:#}", config(&[flag], &[], file).err().unwrap());
        assert!(error.contains(expected), "{flag} {file}: {error}");
    }
}

#[test]
fn no_setting_can_add_words_to_a_rule() {
    for setting in SETTINGS.iter().filter(|setting| !setting.flag.is_empty()) {
        for sound in ["1", "true", "ipv4", "10.0.0.1", "tcp:80:5", "br0:10.0.0.0/8"] {
            for text in [format!("{sound} -j EVIL"), format!("{sound}\n-A EVIL"), format!("a -j EVIL {sound}")] {
                if let Ok(config) = config(&["--redirect-dns", &format!("--{}={text}", setting.flag)], &[], "") {
                    assert!(!preview(Family::V4, &planned(&config, Family::V4)).contains("EVIL"), "{}", setting.flag);
                }
            }
        }
    }
}
