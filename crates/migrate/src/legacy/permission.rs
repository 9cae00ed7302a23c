//! TrafficPermission. An inbound obeys only the one that fits it best, so an equivalent that outranks another starts by
//! denying everyone.

use std::collections::BTreeSet;

use serde_json::{Value, json};
use ursa_model::Labels;

use super::{
    Outcome,
    selection::{self, ANY, selectors, subset},
};
use crate::Entry;

pub(super) fn convert(entries: &[&Entry]) -> Vec<Outcome> {
    let split =
        |entry: &Entry| Ok(selectors(entry, "destinations")?.into_iter().map(|it| (it, BTreeSet::new())).collect());
    selection::each(entries, split, |piece, equivalent| {
        let rule = |callers: &Labels, action| json!({"targetRef": subset(callers), "default": {"action": action}});
        // Kuma asks nothing of a caller for a tag whose value may be any.
        let allowed: BTreeSet<Labels> =
            selectors(piece.entry, "sources")?.iter().map(|it| it.filtered(|_, value| value != ANY)).collect();
        let everyone = Labels::default();
        let from: Vec<Value> = if allowed.contains(&everyone) {
            vec![rule(&everyone, "Allow")]
        } else {
            let problem = "A denied HTTP call gets a 403, where Kuma closes its connection";
            equivalent.note(problem, "Check the alerts and retries that depend on that");
            let denial = piece.outranks.map(|_| rule(&everyone, "Deny"));
            denial.into_iter().chain(allowed.iter().map(|callers| rule(callers, "Allow"))).collect()
        };
        let target = piece.target()?;
        if target["kind"] == "MeshServiceSubset" {
            let problem = "Its equivalent is for a MeshServiceSubset, which outranks every MeshSubset";
            equivalent.note(problem, "Check the service's other permissions");
        }
        equivalent.add("MeshTrafficPermission", &piece.name, json!({"targetRef": target, "from": from}));
        Ok(())
    })
}
