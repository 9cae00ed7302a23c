//! Replays the Envoy configurations that Kuma generated. `KUMA_CORPUS` names their folder.
#![cfg(test)]

mod bootstrap;
mod differences;
mod redaction;
mod zone;

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::{Path, PathBuf},
};

use serde_json::Value;

use crate::{
    differences::{KNOWN, Known},
    zone::Zone,
};

/// Resources by type and redacted name. Several of ours may share such a name, of which a golden file keeps one.
type Resources = BTreeMap<(String, String), Vec<Value>>;

fn resources(config: &Value) -> Resources {
    let mut found = Resources::new();
    for (url, named) in config.as_object().unwrap() {
        for (name, resource) in named.as_object().unwrap().iter().filter(|(name, _)| *name != redaction::DYNAMIC_CONFIG)
        {
            let key = (url.rsplit('.').next().unwrap().to_owned(), redaction::addresses(name));
            found.entry(key).or_default().push(redaction::resource(resource));
        }
    }
    found
}

fn describe(path: &str, ours: &Value, kumas: &Value, lines: &mut Vec<String>) {
    match (ours, kumas) {
        _ if ours == kumas => {}
        (Value::Number(a), Value::Number(b)) if a.as_f64() == b.as_f64() => {}
        (Value::Object(a), Value::Object(b)) => {
            for key in a.keys().chain(b.keys()).collect::<BTreeSet<_>>() {
                describe(&format!("{path}.{key}"), &ours[key], &kumas[key], lines);
            }
        }
        (Value::Array(a), Value::Array(b)) if a.len() == b.len() => {
            a.iter().zip(b).for_each(|(a, b)| describe(&format!("{path}[]"), a, b, lines));
        }
        _ => lines.push(format!("{path}: ours {ours}, Kuma's {kumas}")),
    }
}

/// Erases the known differences that a case may have, and drops the resources of which nothing is left.
fn erased(resources: &Resources, known: &[&Known]) -> Resources {
    let erase = |resource: &Value| {
        let mut resource = resource.clone();
        known.iter().for_each(|known| (known.erase)(&mut resource));
        Some(resource).filter(|resource| !resource.is_null())
    };
    let all = resources.iter().map(|(key, alike)| (key.clone(), alike.iter().filter_map(erase).collect::<Vec<_>>()));
    all.filter(|(_, alike)| !alike.is_empty()).collect()
}

/// All that differs between a golden file and our configuration without and with shadow policies.
fn compare(golden: &Value, ours: &[Resources; 2], known: &[&Known]) -> Vec<String> {
    let ([plain, ours], kumas) =
        (ours.each_ref().map(|each| erased(each, known)), erased(&resources(&golden["xds"]), known));
    let mut lines = Vec::new();
    for key in ours.keys().chain(kumas.keys()).collect::<BTreeSet<_>>() {
        let path = format!("{} {}", key.0, key.1);
        let (Some(candidates), Some([kumas])) = (ours.get(key), kumas.get(key).map(Vec::as_slice)) else {
            lines.push(format!("{path}: only {}", if ours.contains_key(key) { "ours" } else { "Kuma's" }));
            continue;
        };
        let outcomes = candidates.iter().map(|ours| {
            let mut lines = Vec::new();
            describe(&path, ours, kumas, &mut lines);
            lines
        });
        lines.extend(outcomes.min_by_key(Vec::len).unwrap());
    }
    let changed: BTreeSet<_> =
        ours.keys().chain(plain.keys()).filter(|key| ours.get(key) != plain.get(key)).cloned().collect();
    lines.extend(
        changed.symmetric_difference(&patched(golden)).map(|key| format!("{key:?} is in only one shadow diff")),
    );
    lines
}

/// The resources that a golden file's patch touches.
fn patched(golden: &Value) -> BTreeSet<(String, String)> {
    let key = |operation: &Value| {
        let mut parts = operation["path"].as_str()?.split('/').skip(1);
        Some((parts.next()?.rsplit('.').next()?.to_owned(), parts.next()?.replace("~1", "/")))
    };
    golden["diff"]
        .as_array()
        .into_iter()
        .flatten()
        .filter_map(key)
        .filter(|(_, name)| name != redaction::DYNAMIC_CONFIG)
        .collect()
}

fn files(folder: &Path, ending: &str) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths.filter(|path| path.to_string_lossy().ends_with(ending)).collect::<BTreeSet<_>>().into_iter().collect()
}

#[tokio::test(flavor = "multi_thread")]
async fn proxies_get_kumas_configuration() {
    let root = PathBuf::from(std::env::var("KUMA_CORPUS").expect("KUMA_CORPUS names the corpus folder")).join("envoy");
    let (mut replayed, mut failures, mut tally) = (0, Vec::new(), BTreeMap::<&str, usize>::new());
    for suite in ["sidecars", "zoneproxies"].map(|name| root.join(name)) {
        let zone = Zone::start(&suite.join("setup.yaml")).await;
        for input in
            files(&suite, "").iter().filter(|path| path.is_dir()).flat_map(|folder| files(folder, ".input.yaml"))
        {
            let case = input.to_str().unwrap().strip_suffix("input.yaml").unwrap();
            let written = zone.apply(&[PathBuf::from(format!("{case}setup.yaml")), input.clone()]).await;
            for path in files(input.parent().unwrap(), ".golden.json") {
                let Some(proxy) =
                    path.to_str().unwrap().strip_prefix(case).and_then(|rest| rest.strip_suffix(".golden.json"))
                else {
                    continue;
                };
                let golden: Value = serde_json::from_slice(&fs::read(&path).unwrap()).unwrap();
                let ours = [resources(&zone.config(proxy, false).await), resources(&zone.config(proxy, true).await)];
                let name = path.strip_prefix(&root).unwrap().to_str().unwrap();
                let known: Vec<_> = KNOWN.iter().filter(|known| name.starts_with(known.cases)).collect();
                failures.extend(compare(&golden, &ours, &known).iter().map(|line| format!("{name}: {line}")));
                for needed in &known {
                    let others: Vec<_> = known.iter().copied().filter(|other| other.name != needed.name).collect();
                    *tally.entry(needed.name).or_default() += usize::from(!compare(&golden, &ours, &others).is_empty());
                }
                replayed += 1;
            }
            zone.undo(written).await;
        }
    }
    println!("{replayed} configurations; those with each known difference: {tally:#?}");
    assert!(failures.is_empty(), "{}", failures.join("\n"));
    assert_eq!(replayed, 155);

    let manual = fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/envoy.md")).unwrap();
    for known in KNOWN {
        assert!(tally[known.name] > 0, "{:?} is no longer a difference", known.name);
        assert!(manual.contains(known.name), "{:?} is not in docs/envoy.md", known.name);
    }
}
