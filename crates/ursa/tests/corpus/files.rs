//! Reads the corpus. Its inputs go straight into a store, so they are neither validated nor given labels.

use std::{
    fs,
    path::{Path, PathBuf},
    sync::Arc,
};

use serde_json::{Value, json};
use ursa_model::{Body, Encoding, Key, Labels, Mesh, Resource, Scope, label};

pub fn path(relative: &str) -> PathBuf {
    Path::new(&std::env::var("KUMA_CORPUS").expect("KUMA_CORPUS names the corpus folder")).join(relative)
}

/// The files under a folder whose names end in `suffix`, as paths within it less the suffix.
pub fn cases(folder: &str, suffix: &str) -> Vec<String> {
    let mut found = Vec::new();
    for entry in fs::read_dir(path(folder)).unwrap().map(Result::unwrap) {
        let name = entry.file_name().into_string().unwrap();
        if entry.path().is_dir() {
            found.extend(cases(&format!("{folder}/{name}"), suffix).iter().map(|case| format!("{name}/{case}")));
        }
        found.extend(name.strip_suffix(suffix).map(str::to_owned));
    }
    found.sort();
    found
}

pub fn text(relative: &str) -> Option<String> {
    fs::read_to_string(path(relative)).ok()
}

/// None for a file that is not there.
pub fn documents(relative: &str) -> Vec<Value> {
    let options = serde_saphyr::options! { duplicate_keys: serde_saphyr::DuplicateKeyPolicy::LastWins };
    let parsed = serde_saphyr::from_multiple_with_options(&text(relative).unwrap_or_default(), options);
    parsed.unwrap_or_else(|error| panic!("{relative}: {error}"))
}

pub fn document(relative: &str) -> Value {
    documents(relative).pop().unwrap_or_else(|| panic!("{relative} is missing"))
}

/// Kinds that are left out are skipped.
pub fn resources(relative: &str) -> Vec<Arc<Resource>> {
    let registry = ursa::registry();
    let read = |document: Value| {
        let kind = registry.by_name(document["type"].as_str()?)?;
        let body = |read: fn(&str) -> serde_json::Result<Body>, value: &Value| {
            let value = if value.is_null() { &json!({}) } else { value };
            read(&value.to_string()).unwrap_or_else(|error| panic!("{relative}: {error}"))
        };
        let spec = if kind.encoding == Encoding::Json { &document["spec"] } else { &document };
        let mesh = document["mesh"].as_str().filter(|_| kind.scope == Scope::Mesh).unwrap_or_default();
        let key = Key::new(kind, mesh, document["name"].as_str()?);
        let mut resource = Resource::from_body(key, body(kind.codec.spec_from_json, spec));
        resource.labels = serde_json::from_value(document["labels"].clone()).unwrap_or_default();
        resource.status = document.get("status").map(|status| body(kind.codec.status_from_json, status));
        Some(Arc::new(resource))
    };
    documents(relative).into_iter().filter_map(read).collect()
}

/// The resources as another control plane holds them, by an entry of `variants.yaml`.
pub fn rewritten(resources: &[Arc<Resource>], variant: &Value) -> Vec<Arc<Resource>> {
    let rewrite = |resource: &Arc<Resource>| {
        let Key { mesh, name, .. } = &resource.key;
        let fill = |text: &Value| text.as_str().unwrap().replace("{name}", name).replace("{mesh}", mesh);
        let labels = |field: &str| -> Labels {
            variant[field].as_object().into_iter().flatten().map(|(key, value)| (key, fill(value))).collect()
        };
        let added = labels("labels").merged(&resource.labels);
        let [shown, zone, namespace] = [label::DISPLAY_NAME, label::ZONE, label::NAMESPACE].map(|key| added.value(key));
        let hashed = ursa_kds::hashed_name(mesh, &shown, &zone, &namespace);
        let name = fill(&variant["name"]).replace("{hash}", hashed.rsplit('-').next().unwrap());
        let key = Key { name: name.into(), ..resource.key.clone() };
        Arc::new(Resource { key, labels: added.merged(&labels("then")), ..(**resource).clone() })
    };
    resources.iter().map(|each| if each.key.kind.is::<Mesh>() { each.clone() } else { rewrite(each) }).collect()
}
