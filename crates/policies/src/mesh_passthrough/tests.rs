use expect_test::expect;
use ursa_envoy::ResourceType;
use ursa_translate::Redirect;

use crate::fixture::{Shown, Zone, pick};

const WAY_OUT: &str = "outbound:passthrough:ipv4";

fn transparent(conf: &str) -> Shown {
    let mut zone = Zone::demo().policy("MeshPassthrough", "outside", &format!("default: {conf}"));
    zone.node.redirect = Some(Redirect { inbound_port: 15006, outbound_port: 15001, ipv6: false });
    zone.proxy("web")
}

#[test]
fn only_all_leaves_the_way_out_open() {
    for (mode, open) in [("All", true), ("Matched", false), ("None", false)] {
        let clusters = transparent(&format!("{{passthroughMode: {mode}}}")).names(ResourceType::Cluster);
        assert_eq!(clusters.contains(&WAY_OUT.into()), open, "{mode}");
    }
}

#[test]
fn matches_that_take_the_same_connections_share_a_chain() {
    let listener = transparent(
        "{appendMatch: [
          {type: Domain, value: a.test, protocol: http}, {type: Domain, value: '*.b.test', protocol: http, port: 80},
          {type: Domain, value: c.test, protocol: tls, port: 443}, {type: IP, value: 127.0.0.9, protocol: mysql, port: 443},
          {type: CIDR, value: 127.0.0.9/32, port: 443}, {type: IP, value: '::1'}]}",
    )
    .listener(WAY_OUT);
    expect![[r#"
        {destinationPort:443,serverNames:[c.test],transportProtocol:tls}
        {destinationPort:443,prefixRanges:[{addressPrefix:127.0.0.9,prefixLen:32}],transportProtocol:raw_buffer}
        {applicationProtocols:[http/1.1,h2c],transportProtocol:raw_buffer}
        {applicationProtocols:[http/1.1,h2c],destinationPort:80,transportProtocol:raw_buffer}
        {applicationProtocols:[http/1.1,h2c],destinationPort:443,transportProtocol:raw_buffer}
        [a.test,a.test:*]
        [*]
        [*.b.test,*.b.test:80]
        [a.test,a.test:80]
        [*]
        [a.test,a.test:443]
        [*]
        {destinationPortRange:{end:444,start:443}}
        {destinationPortRange:{end:444,start:443}}
    "#]]
    .assert_eq(&["filterChainMatch", "domains", "filterDisabled"].map(|field| pick(&listener, field)).concat());
}
