//! Replays Kuma's verdicts on its documentation examples and validator inputs. `KUMA_CORPUS` names their folder.

use serde_json::Value;
use ursa_model::{Registry, core_kinds, read::Decoder};

/// What admission and controllers add, beyond reading the document.
const COMPUTED: [&str; 6] = ["labels", "kri", "snis", "status", "creationTime", "modificationTime"];

fn written(mut resource: Value) -> Value {
    fn drop_zone_tags(value: &mut Value) {
        match value {
            Value::Array(items) => items.iter_mut().for_each(drop_zone_tags),
            Value::Object(fields) => {
                fields.values_mut().for_each(drop_zone_tags);
                fields.retain(|name, value| {
                    name != "kuma.io/zone" && (name != "tags" || *value != serde_json::json!({}))
                });
            }
            _ => {}
        }
    }
    if let Some(fields) = resource.as_object_mut() {
        fields.retain(|name, _| !COMPUTED.contains(&name.as_str()));
    }
    if let Some(networking) = resource.get_mut("networking") {
        drop_zone_tags(networking);
    }
    resource
}

/// How our verdict differs from Kuma's, if it does.
fn difference(decoder: &Decoder, case: &Value) -> Result<Option<String>, Box<dyn std::error::Error>> {
    let document = case["document"].as_str().unwrap_or_default();
    let acceptable = case["status"] == 201 && case["unknown_fields"].is_null();
    Ok(match decoder.read(document.as_bytes(), &Default::default()) {
        Err(faults) => acceptable.then(|| format!("refused: {faults:?}")),
        Ok(_) if !acceptable => {
            // Admission refuses these: they depend on what is stored, or on which control plane is asked.
            let messages = case["messages"].to_string();
            let needs_state = ["resource not found", "label should have"].iter().any(|text| messages.contains(text));
            (!needs_state).then(|| format!("accepted, but Kuma says {} {messages}", case["fields"]))
        }
        Ok(documents) => {
            let document = documents.first().ok_or("no document")?;
            let ours = written(serde_json::from_str(&document.resource.to_json()?)?);
            // Admission marks an inbound that has a probe as not ready.
            let differs = ours != written(case["stored"].clone()) && !ours.to_string().contains("serviceProbe");
            if differs {
                Some(format!("stored {ours}, not {}", case["stored"]))
            } else {
                let unwarned = case["warnings"] == true && document.warnings.is_empty();
                unwarned.then(|| format!("no warning, but Kuma says {}", case["messages"]))
            }
        }
    })
}

#[test]
fn documents_get_kumas_verdicts() {
    let folder = std::env::var("KUMA_CORPUS").expect("KUMA_CORPUS names the corpus folder");
    let registry = Registry::new(core_kinds().into_iter().chain(ursa_policies::kinds()));
    let decoder = Decoder::new(registry.clone());
    let (mut replayed, mut differences) = (0, Vec::new());
    for line in std::fs::read_to_string(format!("{folder}/resources.jsonl")).unwrap().lines() {
        let case: Value = serde_json::from_str(line).unwrap();
        if registry.by_path(case["path"].as_str().unwrap().rsplit('/').nth(1).unwrap()).is_some() {
            replayed += 1;
            differences.extend(difference(&decoder, &case).unwrap().map(|text| format!("{}: {text}", case["id"])));
        }
    }
    assert!(replayed > 400, "only {replayed} documents were replayed");
    assert!(differences.is_empty(), "{} of {replayed} differ:\n{}", differences.len(), differences.join("\n"));
}
