//! Which policies select a Dataplane, and the rules that it gets from them.

use std::{collections::BTreeSet, sync::Arc};

use serde_json::Value;
use ursa_model::{Resource, Typed, label};
use ursa_translate::inspect::{Inspector, policies_selecting};

use crate::{
    Tally, compare, files,
    goldens::{self, installation, items},
};

const AGAIN: &str = "-again";

struct Case {
    dataplane: Vec<Arc<Resource>>,
    others: Vec<Arc<Resource>>,
}

impl Case {
    fn read(case: &str) -> Self {
        let read = |part| files::resources(&format!("matching/{case}.{part}.yaml"));
        Self { dataplane: read("dataplane"), others: [read("policies"), read("mes")].concat() }
    }

    fn compare_selection(&self, golden: &Value) -> Result<(), String> {
        let policies: Vec<_> = self.others.iter().collect();
        let selecting = policies_selecting(&installation(), &Typed::new(&self.dataplane[0]).unwrap(), &policies);
        let ours =
            selecting.iter().filter(|each| each.key.kind == self.others[0].key.kind).map(|each| each.key.name.as_str());
        compare(&ours.collect(), &items(&golden["items"]).map(|policy| policy["name"].clone()).collect())
    }

    /// Routes are there to be named by policies of another kind, if there is one.
    fn rules(&self) -> Value {
        let kinds = || self.others.iter().map(|each| each.key.kind).filter(|kind| kind.policy.is_some());
        let kind = kinds().find(|kind| kind.name != "MeshHTTPRoute").or(kinds().next()).unwrap();
        // Some cases have what no store could hold: policies of one name, or a Dataplane outside their mesh.
        let (mut dataplane, mut others, mut seen) = (self.dataplane[0].clone(), self.others.clone(), BTreeSet::new());
        Arc::make_mut(&mut dataplane).key.mesh = others[0].key.mesh.clone();
        for namesake in others.iter_mut().filter(|each| !seen.insert(each.key.clone())) {
            let namesake = Arc::make_mut(namesake);
            namesake.labels.insert(label::DISPLAY_NAME, namesake.key.name.clone());
            namesake.key.name = format!("{}{AGAIN}", namesake.key.name).into();
        }
        let rules =
            goldens::rules_of(Inspector::new(installation(), Typed::new(&dataplane).unwrap(), &others), kind.name);
        serde_json::from_str(&rules.to_string().replace(AGAIN, "")).unwrap()
    }
}

#[test]
fn policies_select_what_they_do_in_kuma() {
    let mut tally = Tally::new("matching");
    let variants = files::document("matching/dataplane-kind/variants.yaml");
    for name in files::cases("matching", ".dataplane.yaml") {
        let (case, golden) = (Case::read(&name), || files::document(&format!("matching/{name}.golden.yaml")));
        let outcome = match name.split('/').next().unwrap() {
            "dataplanepolicies" => case.compare_selection(&golden()),
            "fromrules" => goldens::compare_inbound(&case.rules(), &golden()),
            "torules" | "meshexternalservice" => goldens::compare_outbound(&case.rules(), &golden()),
            _ => files::cases(&format!("matching/{name}"), ".golden.yaml").iter().try_for_each(|variant| {
                let dataplane = files::rewritten(&case.dataplane, &variants[variant]["dataplane"]);
                let case = Case { dataplane, others: files::rewritten(&case.others, &variants[variant]["policies"]) };
                let golden = files::document(&format!("matching/{name}/{variant}.golden.yaml"));
                case.compare_selection(&golden).map_err(|difference| format!("as {variant} {difference}"))
            }),
        };
        tally.record(&name, outcome);
    }
    tally.finish(34);
}
