use expect_test::{Expect, expect};

use super::*;
use crate::{Dataplane, Registry, core_kinds};

fn read_with(bytes: impl AsRef<[u8]>, variables: &[(&str, &str)]) -> Result<Vec<Document>, Vec<Fault>> {
    let variables = variables.iter().map(|(name, value)| (name.to_string(), value.to_string())).collect();
    Decoder::new(Registry::new(core_kinds())).read(bytes.as_ref(), &variables)
}

fn names(bytes: impl AsRef<[u8]>) -> Vec<String> {
    read_with(bytes, &[]).unwrap().iter().map(|document| document.resource.key.name.to_string()).collect()
}

fn refused(bytes: impl AsRef<[u8]>, expected: Expect) {
    expected
        .assert_eq(&read_with(bytes, &[]).unwrap_err().iter().map(|fault| format!("{fault}\n")).collect::<String>());
}

#[test]
fn files_as_people_save_them_are_read_whole() {
    let (a, b) = ("type: Mesh\nname: a\n", "type: Mesh\nname: b\n");
    let (json_a, json_b) = (r#"{"type":"Mesh","name":"a"}"#, r#"{"type":"Mesh","name":"b"}"#);
    let plain = format!("{a}---\n{b}");
    for text in [
        plain.replace('\n', "\r\n"),
        format!("\u{feff}# one\n# two\n---\n{a}---\n# type: Mesh\n--- # next\n\u{feff}{b}...\n"),
        format!("%YAML 1.2\n---\n{plain}---\n"),
        format!("{json_a}\n{json_b}\n"),
        format!("[\n\t{json_a},\n\t{json_b}\n]"),
        format!("total: 2\nnext: null\nitems:\n- {json_a}\n- {json_b}\n"),
        "- &a {type: Mesh, name: a}\n- {<<: *a, name: b}\n".into(),
        format!("apiVersion: kuma.io/v1alpha1\nkind: Mesh\nmetadata: {{name: a}}\nspec: {{routing: {{}}}}\n---\n{b}"),
    ] {
        assert_eq!(names(&text), ["a", "b"], "{text}");
    }
    let units = || format!("\u{feff}{plain}").encode_utf16().collect::<Vec<_>>().into_iter();
    assert_eq!(names(units().flat_map(u16::to_le_bytes).collect::<Vec<_>>()), ["a", "b"]);
    assert_eq!(names(units().skip(1).flat_map(u16::to_be_bytes).collect::<Vec<_>>()), ["a", "b"]);
}

#[test]
fn every_fault_is_reported_at_once_on_its_line_in_the_file() {
    let text = "\
type: Mesh
name: a
mlts: {}
---
type: Dataplane
mesh: default
name: Web
networking:
  address: 0.0.0.0
  inbound:
    - port: eighty
      state: ready
      tags: {kuma.io/service: web, version: 1.10, note: \"a\\0\"}
    - prot: 80
      serviceProbe: {interval: 5}
---
type: TrafficRoute
";
    refused(
        text,
        expect![[r#"
        3: mlts: unknown field; did you mean mtls?
        7: name: must be up to 253 lower-case letters, digits, dashes and dots, with a letter or digit at each end
        9: networking.address: must be an address that others can reach, not 0.0.0.0 or ::
        11: networking.inbound[0].port: must be a whole number, not text
        12: networking.inbound[0].state: must be one of: Ready, NotReady, Ignored; did you mean Ready?
        13: networking.inbound[0].tags["note"]: must not hold a NUL character
        13: networking.inbound[0].tags["version"]: must be text; put it in quotes
        14: networking.inbound[1].prot: unknown field; did you mean port?
        15: networking.inbound[1].serviceProbe.interval: must be a duration with a unit, such as 5s or 1h30m
        17: type: TrafficRoute is not supported; use MeshHTTPRoute or MeshTCPRoute instead
    "#]],
    );
}

#[test]
fn nothing_is_dropped() {
    refused(
        "type: Mesh\nname: a\ntype: Mesh\nname: b\n",
        expect![[r#"
        3: "type" was already given on line 1; if another resource starts here, put --- above it
    "#]],
    );
    refused(
        "type: Mesh\nname: a\n---\ntype: Mesh\nname: a\n",
        expect![[r#"
        4: Mesh a is also defined on line 1; keep one
    "#]],
    );
    refused(
        "{\"type\": \"Mesh\",\n\"name\": \"a\",\n\"name\": \"b\"}",
        expect![[r#"
        3: "name" was already given on line 2; if another resource starts here, put --- above it
    "#]],
    );
    refused(
        "type: Mesh\nname: a\n---\ntype: Mesh\n\tname: b\n",
        expect![[r#"
        5: not valid YAML: indent with plain spaces, not tabs or other blanks
    "#]],
    );
    refused(
        b"type: Mesh\nname: a # caf\xe9\n",
        expect![[r#"
        2: this line is not valid UTF-8; save the file as UTF-8
    "#]],
    );
    refused(
        "apiVersion: apps/v1\nkind: Deployment\n",
        expect![[r#"
        1: apiVersion: this is not a mesh resource (kuma.io/v1alpha1); apply it with kubectl
    "#]],
    );
}

#[test]
fn slips_of_pasting_and_typing_are_named_on_their_own_line() {
    for (text, cause) in [
        ("```yaml\ntype: Mesh\nname: a\n```\n", "Markdown"),
        ("// mine\n{\n  \"type\": \"Mesh\",\n  \"name\": \"a\"\n}\n", "start with #"),
        ("type:\u{a0}Mesh\nname: a\n", "no-break space"),
        ("type: Mesh\n", "is required"),
    ] {
        let faults = read_with(text, &[]).unwrap_err();
        assert!(faults.iter().any(|fault| fault.line == 1 && fault.reason.contains(cause)), "{faults:?}");
    }
    let wide = read_with("type: ＭｅｓｈＲｅｔｒｙ\nname: a", &[]).unwrap_err();
    assert!(!wide[0].reason.contains("did you mean"), "{wide:?}");
}

#[test]
fn bombs_are_refused_by_the_name_of_their_limit() {
    let laughs = (1..12).map(|level| format!("a{level}: &a{level} [{}]\n", format!("*a{},", level - 1).repeat(9)));
    let reason = |text: String| read_with(text, &[]).unwrap_err().remove(0).reason;
    assert!(reason(format!("a0: &a0 ha\n{}", laughs.collect::<String>())).contains(Limits::RESOURCE_BYTES));
    assert!(reason("[".repeat(100) + &"]".repeat(100)).contains(Limits::NESTING_DEPTH));
    assert!(reason("[".repeat(5000)).contains(Limits::NESTING_DEPTH));
    assert!(reason("- ".repeat(100) + "a").contains(Limits::NESTING_DEPTH));
    assert!(reason("{}\n".repeat(20_001)).contains(Limits::APPLY_DOCUMENTS));
}

#[test]
fn variables_fill_values_but_cannot_add_structure() {
    let text = "# {{ unused }}\ntype: Dataplane\nmesh: default\nname: web-{{ n }}\n\
                networking: {address: {{address}}, inbound: [{port: {{ port }}}]}\n";
    let documents = read_with(text, &[("n", "1"), ("address", "::1"), ("port", "80")]).unwrap();
    let networking = &documents[0].resource.spec::<Dataplane>().unwrap().networking;
    assert_eq!((networking.address.as_str(), networking.inbound[0].port), ("::1", 80));

    let faults = read_with(text, &[("n", "1\nlabels: {}"), ("address", "::1"), ("port", "80")]).unwrap_err();
    assert_eq!((faults[0].line, faults[0].field.as_str()), (4, "name"));
    assert!(read_with(text, &[("n", "1"), ("port", "80")]).unwrap_err()[0].reason.contains("address has no value"));

    let generator =
        "type: HostnameGenerator\nname: {{ n }}\nspec: {selector: {meshService: {}}, template: '{{ .Name }}'}";
    assert!(read_with(generator, &[("n", "a")]).unwrap()[0].resource.to_json().unwrap().contains("{{ .Name }}"));
}
