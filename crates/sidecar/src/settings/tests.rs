use super::*;

const RESOURCE_TEXT: &str = "
type: Dataplane
mesh: demo
name: {{ name }}
networking:
  address: {{ address }}
  inbound: [{port: 8080, tags: {kuma.io/service: web}}]
";

fn load(flags: &[&str], environment: &[(&str, &str)]) -> Result<Settings> {
    let matches = crate::command().try_get_matches_from(["ursa-dp", "run"].iter().chain(flags))?;
    let environment = environment.iter().map(|(name, value)| (name.to_string(), value.to_string()));
    Settings::load(&Sources::new(matches.subcommand_matches("run").unwrap(), environment)?)
}

fn file(content: impl AsRef<[u8]>) -> tempfile::TempPath {
    let path = tempfile::NamedTempFile::new().unwrap().into_temp_path();
    std::fs::write(&path, content).unwrap();
    path
}

#[test]
fn flags_beat_variables_which_beat_the_file() {
    let config = file("\u{feff}dataplane:\r\n  name: file\r\n  drainTime: 2s\r\n");
    let config = format!("--config-file={}", config.display());
    let variables = [("URSA_DATAPLANE_NAME", "ursa"), ("KUMA_DATAPLANE_NAME", "kuma")];
    let name = |flags: &[&str], environment| load(flags, environment).unwrap().identity.name;
    assert_eq!(name(&[&config, "--name=flag"], &variables), "flag");
    assert_eq!(name(&[&config], &variables), "ursa");
    assert_eq!(name(&[&config], &variables[1..]), "kuma");
    assert_eq!(name(&[&config], &[]), "file");
    assert_eq!(load(&[&config], &[]).unwrap().envoy.drain_time, Duration::from_secs(2));
}

#[test]
fn a_resource_names_the_proxy_once_its_variables_are_filled() {
    let settings = load(&["--dataplane", RESOURCE_TEXT, "-v", "name=web-1,address=10.0.0.1"], &[]).unwrap();
    let Identity { role, mesh, name, resource, .. } = settings.identity;
    assert_eq!((role, mesh.as_str(), name.as_str()), ("dataplane", "demo", "web-1"));
    assert!(resource.contains("10.0.0.1"));
}

#[test]
fn a_token_file_may_be_saved_by_powershell() {
    let token = file("\u{feff}a.b.c\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    assert_eq!(load(&["--name=web", "--dataplane-token-file", token.to_str().unwrap()], &[]).unwrap().token, "a.b.c");
}

#[test]
fn kumas_other_variables_are_one_warning_and_service_links_none() {
    let environment = [("KUMA_DNS_CONFIG_DIR", "x"), ("URSA_CP_SERVICE_HOST", "x"), ("URSA_CP_PORT_5678_TCP", "x")];
    let warnings = load(&["--name=web", "--dns-enabled=false"], &environment).unwrap().warnings;
    assert_eq!(warnings, ["not supported, and ignored: KUMA_DNS_CONFIG_DIR"]);
}

#[test]
fn bad_input_names_its_source_and_the_fix() {
    let config = file("dataplane: {drainTmie: 2s}");
    let filled = ["--dataplane", RESOURCE_TEXT, "-v", "name=web", "-v", "address=10.0.0.1"];
    let named = |flag| vec!["--name=web", flag];
    let config = format!("-c={}", config.display());
    for (flags, environment, expected) in [
        (vec![], None, "--name"),
        (named("--drain-time=5"), None, "--drain-time cannot be \"5\""),
        (named("--cp-address=zone:5678"), None, "https://host:5678"),
        (named("--dataplane-token=a b"), None, "--dataplane-token must hold one token"),
        (named("--xds-variant=delta"), None, "GRPC, DELTA_GRPC"),
        (named(&config), None, "did you mean dataplane.drainTime?"),
        (named("--skip-verify"), Some(("URSA_READYNESS_PORT", "1")), "did you mean URSA_READINESS_PORT?"),
        (named("--skip-verify"), Some(("KUMA_READINESS_PORT", "70000")), "KUMA_READINESS_PORT cannot be"),
        ([&filled[..], &["--proxy-type=ingress"]].concat(), None, "--proxy-type says ingress"),
        (filled[..4].to_vec(), None, "--dataplane:6"),
        (vec!["--dataplane", "{type: Mesh, name: demo}"], None, "Dataplane, ZoneIngress or ZoneEgress"),
    ] {
        let error = format!("{:#}", load(&flags, environment.as_slice()).err().unwrap());
        assert!(error.contains(expected), "{flags:?}: {error}");
    }
}

#[test]
fn a_pod_is_named_after_itself_and_probed_from_outside() {
    let settings = load(&[], &[("POD_NAME", "web-1"), ("POD_NAMESPACE", "shop")]).unwrap();
    assert_eq!((settings.identity.name.as_str(), settings.readiness_address.as_str()), ("web-1.shop", ""));
    assert_eq!(load(&["--name=web"], &[]).unwrap().readiness_address, "127.0.0.1");
}

#[test]
fn only_a_proxy_that_is_transparent_or_told_to_answers_dns_queries() {
    let redirect = file("redirect: {dns: {port: 1053}}");
    let redirect = format!("--transparent-proxy-config={}", redirect.display());
    let resource = format!("{RESOURCE_TEXT}  transparentProxying: {{redirectPortInbound: 1, redirectPortOutbound: 2}}");
    for (flags, expected) in [
        (vec![], None),
        (vec!["--dns-enabled"], Some(15053)),
        (vec!["--transparent-proxy"], Some(15053)),
        (vec!["--dataplane", &resource, "-v=name=web,address=10.0.0.1"], Some(15053)),
        (vec![&redirect], Some(1053)),
        (vec![&redirect, "--dns-coredns-port=2053", "--dns-proxy-port=0"], Some(2053)),
        (vec!["--dns-coredns-port=2053", "--dns-proxy-port=3053"], Some(3053)),
        (vec!["--transparent-proxy", "--dns-enabled=false"], None),
        (vec!["--dns-enabled", "--proxy-type=ingress"], None),
    ] {
        let settings = load(&[&["--name=web"], &flags[..]].concat(), &[]).unwrap();
        assert_eq!(settings.dns.map(|dns| dns.port), expected, "{flags:?}");
    }
}

#[test]
fn the_reference_page_lists_every_setting() {
    let code = |prefix: &str, text: &str| if text.is_empty() { String::new() } else { format!("`{prefix}{text}`") };
    let [own, redirection] = [ALL, transparent::SETTINGS].map(|table| {
        let rows = table.iter().filter(|setting| !setting.is_inert()).map(|setting| {
            let Setting { variable, flag, path, default, help } = setting;
            format!("| `URSA_{variable}` | {} | `{path}` | {} | {help} |\n", code("--", flag), code("", default))
        });
        format!("| Variable | Flag | File | Default | |\n|---|---|---|---|---|\n{}", rows.collect::<String>())
    });
    let page = format!(
        "# `ursa-dp` settings

<!-- Generated from the tables in crates/sidecar by `UPDATE_EXPECT=1 cargo test -p ursa-sidecar`. -->

A flag wins over `URSA_*`, which wins over `KUMA_*` with the same suffix, which wins over the YAML file in
`--config-file`. An unknown `URSA_*` variable or file key stops start-up. An unsupported `KUMA_*` is a warning.

{own}
## Transparent proxying

The flags are those of `ursactl install transparent-proxy`. The file is its `--config`, which `ursa-dp` takes as
`--transparent-proxy-config`. The flag of a list can be repeated.

{redirection}"
    );
    expect_test::expect_file![concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/reference/ursa-dp.md")].assert_eq(&page);
}

#[test]
fn the_deployment_example_is_sound() {
    let (example, ca) = (concat!("-c=", env!("CARGO_MANIFEST_DIR"), "/../../deploy/examples/proxy.yaml"), file(""));
    let settings = load(&[example, "--name=web", "--ca-cert-file", ca.to_str().unwrap()], &[]).unwrap();
    assert_eq!(settings.control_plane.url.port(), Some(5678));

    let example = concat!(env!("CARGO_MANIFEST_DIR"), "/../../deploy/examples/transparent-proxy.yaml");
    let redirect = load(&["--name=web", "--transparent-proxy-config", example], &[]).unwrap().transparent.unwrap();
    assert!(redirect.dns.enabled && redirect.inbound.excluded == ["22".parse().unwrap()]);
}
