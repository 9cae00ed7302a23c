//! The order and the merge of policies that are taken as already matched.

use std::sync::Arc;

use serde_json::{Value, json};
use ursa_model::{Dataplane, Resource, Typed, label};
use ursa_translate::{
    inspect::Inspector,
    policy::{Applies, Reading},
};

use crate::{
    Tally, compare, files,
    goldens::{self, installation, items},
};

/// Where some are marked, the rest are only what those refer to.
fn matched(resources: &[Arc<Resource>]) -> Vec<Reading> {
    let is_marked = |resource: &Arc<Resource>| resource.key.name.starts_with("matched-for-rules-");
    let matched = resources.iter().filter(|each| is_marked(each) || !resources.iter().any(is_marked));
    matched.filter_map(|policy| installation().policy(policy.key.kind)?.read(policy)).collect()
}

fn rules(resources: &[Arc<Resource>]) -> Value {
    let policies = matched(resources);
    let key = &policies[0].source.key;
    let dataplane: Dataplane = serde_json::from_value(json!({"networking": {"inbound": [{"port": 80}]}})).unwrap();
    let dataplane = Typed::new(&Arc::new(Resource::new(key.mesh.clone(), "any", dataplane))).unwrap();
    let selectors = policies.iter().map(|policy| policy.selector.clone()).collect();
    goldens::rules_of(Inspector::new(installation(), dataplane, resources).supposing(selectors), key.kind.name)
}

/// These inputs are already in order of precedence, whatever their names. So each is shown under a name that says so.
fn in_written_order(policies: &[Arc<Resource>]) -> Vec<Arc<Resource>> {
    let rename = |(policy, place): (&Arc<Resource>, u32)| {
        Arc::new((**policy).clone().with_labels(policy.labels.with(label::DISPLAY_NAME, place.to_string())))
    };
    policies.iter().zip((1000..9999).rev()).map(rename).collect()
}

fn compare_order(resources: &[Arc<Resource>], golden: &Value) -> Result<(), String> {
    let entries = matched(resources).into_iter().flat_map(|policy| policy.entries);
    let mut entries: Vec<_> = entries.filter(|entry| matches!(entry.applies, Applies::To(_))).collect();
    entries.sort_by(|a, b| a.resource_precedence().cmp(&b.resource_precedence()));
    let ours = entries.iter().map(|entry| json!([entry.source.key.name, entry.index]));
    compare(&ours.collect(), &items(golden).map(|entry| json!([entry["Meta"]["name"], entry["RuleIndex"]])).collect())
}

#[test]
fn policies_merge_as_they_do_in_kuma() {
    let mut tally = Tally::new("rules");
    let variants = files::document("rules/resourcerules/variants.yaml");
    for name in files::cases("rules", ".input.yaml") {
        let input = files::resources(&format!("rules/{name}.input.yaml"));
        let golden = || files::document(&format!("rules/{name}.golden.yaml"));
        let outcome = match name.split('/').next().unwrap() {
            "from" => goldens::compare_inbound(&rules(&in_written_order(&input)), &golden()),
            "to" => goldens::compare_outbound(&rules(&input), &golden()),
            "single" => compare(&goldens::merged(&rules(&input)["proxyRule"]), &goldens::merged(&golden()["Rules"][0])),
            "inbound" => goldens::compare_inbound_rules(
                goldens::on_port(&rules(&input), "inboundRules", ":80"),
                &golden()["rules"],
            ),
            "sort" => compare_order(&input, &golden()),
            _ => files::cases(&format!("rules/{name}"), ".golden.yaml").iter().try_for_each(|variant| {
                let golden = files::document(&format!("rules/{name}/{variant}.golden.yaml"));
                let outcome =
                    goldens::compare_resources(&rules(&files::rewritten(&input, &variants[variant])), &golden);
                outcome.map_err(|difference| format!("as {variant} {difference}"))
            }),
        };
        tally.record(&name, outcome);
    }
    tally.finish(45);
}
