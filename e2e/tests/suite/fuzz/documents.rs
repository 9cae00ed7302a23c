use serde_json::Value;
use ursa_model::{
    Registry, Resource, core_kinds,
    read::{Decoder, Fault, Variables},
};

use super::{fuzz, mutant};

const WORDS: &[&str] = &[
    "\n",
    "\n---\n",
    "\n...\n",
    "  ",
    "\t",
    "- ",
    ": ",
    "? ",
    "#",
    "&a ",
    "*a",
    "<<: ",
    "!!str ",
    "!x ",
    "|\n",
    ">-\n",
    "[",
    "]",
    "{",
    "}",
    "[]",
    "{}",
    ",",
    "\"",
    "'",
    "\\",
    "''",
    "~",
    "items: ",
    "{{ name }}",
    "{{",
    "\u{f8f0}",
    "\"\\uf8f00\\uf8f0\"",
    "\"\\ud800\"",
    "\"\\0\"",
    "\u{feff}",
    "\r",
    "é",
    "0",
    "-1",
    "1.0",
    "1e400",
    "4294967296",
    "18446744073709551616",
    "0s",
    "-1s",
    "2562048h",
    "true",
    "'*'",
    "Mesh",
    "MeshService",
    "::",
    "/",
];

/// Each would once have been misread, or is a case from the field.
const KEPT: &[&str] =
    &["\u{feff}# note\n---\n--- # next\ntype: Mesh\nname: a\n---\n\n---\ntype: MeshTrust\nmesh: a\nname: b\n\
    spec:\n  trustDomain: a\n  caBundles:\n    - type: Pem\n      pem:\n        value: |\n          \
    -----BEGIN CERTIFICATE-----\n          YQ==\n          -----END CERTIFICATE-----\n"];

fn decoder() -> Decoder {
    Decoder::new(Registry::new(core_kinds().into_iter().chain(ursa_policies::kinds())))
}

fn read(decoder: &Decoder, bytes: &[u8]) -> Result<Vec<Resource>, Vec<Fault>> {
    Ok(decoder.read(bytes, &Variables::new())?.into_iter().map(|document| document.resource).collect())
}

fn as_json(resources: &[Resource]) -> String {
    resources.iter().map(|resource| resource.to_json().unwrap() + "\n").collect()
}

/// The manual's examples, as they are written and as JSON.
fn samples(decoder: &Decoder) -> Vec<String> {
    let mut yaml: Vec<String> = crate::examples::all().into_iter().map(|(_, example)| example).collect();
    yaml.extend(KEPT.iter().map(ToString::to_string));
    let resources: Vec<_> = yaml.iter().filter_map(|text| read(decoder, text.as_bytes()).ok()).flatten().collect();
    let pretty = |it: &Resource| format!("{:#}", serde_json::from_str::<Value>(&it.to_json().unwrap()).unwrap());
    let lists = resources
        .chunks(3)
        .map(|some| format!("{{\"items\": [{}]}}", Vec::from_iter(some.iter().map(pretty)).join(",")));
    yaml.into_iter().chain(resources.iter().map(pretty)).chain(lists).collect()
}

fn check(decoder: &Decoder, bytes: &[u8]) {
    let outcome = read(decoder, bytes);
    match &outcome {
        Ok(resources) => assert_eq!(read(decoder, as_json(resources).as_bytes()).as_ref(), Ok(resources)),
        Err(faults) => {
            let lines = 1..=bytes.iter().filter(|byte| b"\r\n".contains(byte)).count() + 2;
            assert!(!faults.is_empty() && faults.iter().all(|fault| lines.contains(&fault.line)), "{faults:?}");
        }
    }
    let Some(text) = str::from_utf8(bytes).ok().filter(|text| !text.contains(['\r', '\0', '\u{feff}'])) else { return };
    assert_eq!(read(decoder, format!("\u{feff}{}", text.replace('\n', "\r\n")).as_bytes()), outcome);
    if let Ok(value) = decoder.parse_json(bytes) {
        assert_eq!(value, serde_json::from_str::<Value>(text.trim_end_matches('\u{1a}')).unwrap());
    }
}

#[test]
fn a_file_is_refused_on_a_line_that_it_has_or_read_as_what_can_be_applied_again() {
    let decoder = decoder();
    let samples = samples(&decoder);
    fuzz(100, |random| mutant(random, &samples, WORDS), |bytes| check(&decoder, bytes));
}

#[test]
fn the_kept_cases_still_pass() {
    let decoder = decoder();
    KEPT.iter().for_each(|text| check(&decoder, text.as_bytes()));
    let with_pem = read(&decoder, KEPT[0].replace('\n', "\r\n").as_bytes()).unwrap();
    assert!(with_pem.len() == 2 && as_json(&with_pem).contains(r"CERTIFICATE-----\nYQ==\n-----END"));
}
