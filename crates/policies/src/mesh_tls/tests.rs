use expect_test::expect;

use crate::fixture::{Zone, pick};

#[test]
fn versions_and_ciphers_bind_both_ends() {
    let spec = "rules: [{default: {tlsVersion: {min: TLS13}, tlsCiphers: [ECDHE-RSA-AES128-GCM-SHA256]}}]";
    let mut zone = Zone::demo().policy("MeshTLS", "modern", spec);
    let server = pick(&zone.proxy("api").listener("inbound:127.0.0.2:80"), "tlsParams");
    expect![[r#"
        {cipherSuites:[ECDHE-RSA-AES128-GCM-SHA256,ECDHE-ECDSA-AES128-GCM-SHA256],tlsMaximumProtocolVersion:TLSv1_3,tlsMinimumProtocolVersion:TLSv1_3}
    "#]]
    .assert_eq(&server);
    assert_eq!(pick(&zone.proxy("web").cluster("api"), "tlsParams"), server);
}

#[test]
fn one_inbound_may_be_permissive() {
    let spec = "targetRef: {kind: Dataplane, name: api, sectionName: main}\nrules: [{default: {mode: Permissive}}]";
    let mut zone = Zone::demo().policy("MeshTLS", "open", spec);
    let transports = pick(&zone.proxy("api").listener("inbound:127.0.0.2:80"), "transportProtocol");
    assert_eq!(transports, "raw_buffer\ntls\ntls\n");
    assert_eq!(pick(&zone.proxy("web").listener("inbound:127.0.0.1:80"), "transportProtocol"), "");
}

#[test]
fn a_list_that_fits_the_proxies_keys_is_left_alone() {
    let spec = "rules: [{default: {tlsCiphers: [ECDHE-RSA-AES128-GCM-SHA256, ECDHE-ECDSA-CHACHA20-POLY1305]}}]";
    let web = Zone::demo().policy("MeshTLS", "mixed", spec).proxy("web");
    assert_eq!(
        pick(&web.cluster("api"), "cipherSuites"),
        "[ECDHE-RSA-AES128-GCM-SHA256,ECDHE-ECDSA-CHACHA20-POLY1305]\n"
    );
}
