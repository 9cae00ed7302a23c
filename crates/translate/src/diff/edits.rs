//! The ways in which Envoy resources change, apart from their names, so that equal ones are found and shown once.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{Arc, LazyLock},
};

use foldhash::HashMap;
use serde_json::Value;
use ursa_envoy::{
    Caller, Encoded, Hole, Layer, ResourceSet, ResourceType, contrast,
    json::{Spelling, bytes_to_value},
};
use ursa_model::{
    Str,
    common::REDACTED,
    preview::{Difference, Effect, EnvoyChange, differences},
};

use crate::Translation;

/// The fields that hold keys, and what else came from a Secret.
const SECRET_FIELDS: [&str; 2] = ["privateKey", "inlineBytes"];

/// Fills the holes of a resource that many proxies share.
static ANY_CALLER: LazyLock<Caller> = LazyLock::new(|| {
    let named = |caller: Caller, hole: Hole| caller.with(hole, format!("<caller's {hole:?}>").to_lowercase());
    Hole::ALL.into_iter().fold(Caller::default(), named)
});

type Edit = (ResourceType, Effect, Vec<Difference>);
type Sides = [Option<Vec<u8>>; 2];

/// Edits and batches go by their positions here. A batch is the difference between two layers.
#[derive(Default)]
pub(super) struct Edits {
    edits: Vec<Edit>,
    positions: HashMap<Edit, usize>,
    by_bytes: HashMap<(ResourceType, Sides), usize>,
    /// The names of the resources that get each edit.
    batches: Vec<BTreeMap<usize, Vec<Str>>>,
    by_layers: HashMap<(ResourceType, u64, u64), usize>,
}

impl Edits {
    /// The batches that lead from one configuration to the other.
    pub fn between(&mut self, old: &Translation, new: &Translation) -> Vec<usize> {
        let callers = [&*old.config.caller, &*new.config.caller];
        let mut batches = Vec::new();
        for of in ResourceType::ALL {
            let (before, after) = (old.config.resources(of), new.config.resources(of));
            let withheld = new.config.withheld.iter().filter(|(kind, _)| *kind == of);
            // The proxy keeps what it has for these.
            let kept: Vec<_> = withheld.filter_map(|(_, name)| before.get(name)).collect();
            let by_layer = kept.is_empty() && before.layers().len() == after.layers().len();
            if callers[0] != callers[1] {
                let whole =
                    [Layer::new(before.iter().cloned()), Layer::new(kept.into_iter().chain(after.iter()).cloned())];
                batches.push(self.batch(of, [&whole[0], &whole[1]], callers));
            } else if before == after {
                continue;
            } else if by_layer && !overlaps(before) && !overlaps(after) {
                let pairs = before.layers().iter().zip(after.layers()).filter(|(old, new)| old != new);
                batches.extend(pairs.map(|(old, new)| self.shared_batch(of, old, new)));
            } else {
                let after = Layer::new(kept.into_iter().chain(after.iter()).cloned());
                batches.push(self.shared_batch(of, &Layer::new(before.iter().cloned()), &after));
            }
        }
        if old.certificates != new.certificates {
            batches.push(self.reissued(old, new));
        }
        batches
    }

    /// The edits in these batches.
    pub fn distinct(&self, batches: &[usize]) -> Vec<usize> {
        let mut edits: Vec<usize> = batches.iter().flat_map(|&batch| self.batches[batch].keys().copied()).collect();
        edits.sort();
        edits.dedup();
        edits
    }

    /// In an order that is the same in every zone.
    pub fn describe(&self, batches: &BTreeSet<usize>, most: usize) -> Vec<EnvoyChange> {
        let mut names: BTreeMap<usize, BTreeSet<&Str>> = BTreeMap::new();
        for (edit, named) in batches.iter().flat_map(|&batch| &self.batches[batch]) {
            names.entry(*edit).or_default().extend(named);
        }
        let mut listed: Vec<_> = names.into_iter().map(|(edit, names)| (&self.edits[edit], names)).collect();
        listed.sort_by_cached_key(|((of, result, differences), _)| {
            (*of, *result, serde_json::to_string(differences).unwrap_or_default())
        });
        let change = |((of, result, differences), names): (&Edit, BTreeSet<&Str>)| EnvoyChange {
            kind: format!("{of:?}").into(),
            names: names.into_iter().cloned().collect(),
            result: *result,
            differences: differences.clone(),
        };
        listed.into_iter().take(most).map(change).collect()
    }

    fn shared_batch(&mut self, of: ResourceType, old: &Layer, new: &Layer) -> usize {
        let key = (of, old.hash(), new.hash());
        if let Some(&known) = self.by_layers.get(&key) {
            return known;
        }
        let batch = self.batch(of, [old, new], [&ANY_CALLER, &ANY_CALLER]);
        self.by_layers.insert(key, batch);
        batch
    }

    fn batch(&mut self, of: ResourceType, layers: [&Layer; 2], callers: [&Caller; 2]) -> usize {
        let mut batch: BTreeMap<usize, Vec<Str>> = BTreeMap::new();
        let gone = layers[0].iter().filter(|old| layers[1].get(old.name()).is_none());
        for name in layers[1].iter().chain(gone).map(|resource| resource.name()) {
            let [old, new] = [0, 1].map(|side| Some((layers[side].get(name)?, callers[side])));
            let version = |(resource, caller): (&Arc<Encoded>, &Caller)| resource.version(caller);
            if old.map(version) != new.map(version) {
                let sides = match [old, new].map(|side| side.map(|(resource, caller)| resource.render(caller))) {
                    [Some(old), Some(new)] => contrast(of.type_url(), [&old, &new]).map(Some),
                    sides => sides.map(|side| side.map(Vec::from)),
                };
                let edit = self.edit(of, sides);
                // A patch makes a resource be encoded anew, even if it leaves it as it was.
                let (_, result, differences) = &self.edits[edit];
                if *result != Effect::Changed || !differences.is_empty() || of == ResourceType::Secret {
                    batch.entry(edit).or_default().push(name.clone());
                }
            }
        }
        self.batches.push(batch);
        self.batches.len() - 1
    }

    /// Certificates are made outside translation, which only asks for them.
    fn reissued(&mut self, old: &Translation, new: &Translation) -> usize {
        let mut batch: BTreeMap<usize, Vec<Str>> = BTreeMap::new();
        for name in old.certificates.iter().chain(&new.certificates).map(|it| &it.secret).collect::<BTreeSet<_>>() {
            let [before, after] = [old, new].map(|side| side.certificates.iter().find(|it| it.secret == *name));
            if before != after {
                let edit = self.intern((ResourceType::Secret, Effect::between(&before, &after), Vec::new()));
                batch.entry(edit).or_default().push(name.clone());
            }
        }
        self.batches.push(batch);
        self.batches.len() - 1
    }

    fn edit(&mut self, of: ResourceType, sides: Sides) -> usize {
        let key = (of, sides);
        if let Some(&known) = self.by_bytes.get(&key) {
            return known;
        }
        let [old, new] = key.1.each_ref().map(|bytes| {
            let bytes = bytes.as_ref().filter(|_| of != ResourceType::Secret)?;
            Some(bytes_to_value(of.type_url(), bytes, Spelling::CamelCase).unwrap_or_else(|it| it.to_string().into()))
        });
        let mut found = differences(old.as_ref(), new.as_ref());
        for Difference { path, before, after } in &mut found {
            let is_secret = SECRET_FIELDS.iter().any(|field| path.contains(field));
            before.iter_mut().chain(after).for_each(|value| redact(value, is_secret));
        }
        let edit = self.intern((of, Effect::between(&key.1[0], &key.1[1]), found));
        self.by_bytes.insert(key, edit);
        edit
    }

    fn intern(&mut self, edit: Edit) -> usize {
        *self.positions.entry(edit).or_insert_with_key(|edit| {
            self.edits.push(edit.clone());
            self.edits.len() - 1
        })
    }
}

/// Whether one layer hides a resource of another.
fn overlaps(set: &ResourceSet) -> bool {
    let layers = set.layers();
    let shares = |a: &Layer, b: &Layer| {
        let (small, large) = if a.len() < b.len() { (a, b) } else { (b, a) };
        small.iter().any(|resource| large.get(resource.name()).is_some())
    };
    layers.iter().enumerate().any(|(index, upper)| layers[index + 1..].iter().any(|lower| shares(upper, lower)))
}

fn redact(value: &mut Value, is_secret: bool) {
    match value {
        _ if is_secret => *value = REDACTED.into(),
        Value::Array(items) => items.iter_mut().for_each(|item| redact(item, false)),
        Value::Object(fields) => {
            fields.iter_mut().for_each(|(name, value)| redact(value, SECRET_FIELDS.contains(&name.as_str())));
        }
        _ => {}
    }
}
