//! Gives services the host names that HostnameGenerators make for them. In a mesh, a name leads to one service.

use std::collections::{BTreeMap, HashMap};

use ursa_model::{
    HostnameGenerator, Key, MeshExternalService, MeshMultiZoneService, MeshService, Resource, Spec, Str, Timestamp,
    Typed,
    common::Condition,
    hostname_generator::{Address, GeneratorRef, GeneratorStatus},
    label,
};
use ursa_store::{Commit, Snapshot};
use ursa_translate::service::hostname;

use super::service_kinds;
use crate::controllers::{
    index::Index,
    runner::Controller,
    unsettled::{Unsettled, Wanted, with_status},
};

pub(super) struct Hostnames {
    zone: Str,
    /// By name.
    generators: Vec<Typed<HostnameGenerator>>,
    proposals: HashMap<Key, Vec<Proposal>>,
    /// The first wins.
    claims: Index<Name, Claim>,
    unsettled: Unsettled,
}

/// A mesh, and a host name in it.
type Name = (Str, Str);

/// What one generator makes of one service.
struct Proposal {
    hostname: Result<Str, String>,
    claim: Claim,
}

/// A zone's generator comes before global's, then the older generator, then the older service.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Claim {
    from_elsewhere: bool,
    generator_created: Timestamp,
    generator: Str,
    service_created: Timestamp,
    service: Key,
}

impl Hostnames {
    pub fn new(zone: &Str) -> Self {
        let (generators, proposals, claims, unsettled) = Default::default();
        Self { zone: zone.clone(), generators, proposals, claims, unsettled }
    }

    fn propose(&self, service: &Resource) -> Vec<Proposal> {
        let proposal = |generator: &Typed<HostnameGenerator>| {
            let claim = Claim {
                from_elsewhere: !generator.labels().has(label::ORIGIN, label::ORIGIN_ZONE),
                generator_created: generator.resource().created,
                generator: generator.key().name.clone(),
                service_created: service.created,
                service: service.key.clone(),
            };
            Some(Proposal { hostname: hostname(generator, service, &self.zone)?, claim })
        };
        self.generators.iter().filter_map(proposal).collect()
    }

    /// Notes in `holders` who had each name that it touches, unless that is already noted.
    fn refile(&mut self, key: &Key, now: &Snapshot, holders: &mut BTreeMap<Name, Option<Key>>) {
        let old = self.proposals.remove(key).unwrap_or_default();
        let new = now.get(key).map(|service| self.propose(service)).unwrap_or_default();
        self.unsettled.insert(key.clone());
        for (proposal, is_new) in old.iter().map(|it| (it, false)).chain(new.iter().map(|it| (it, true))) {
            let Ok(hostname) = &proposal.hostname else { continue };
            let name = (key.mesh.clone(), hostname.clone());
            holders.entry(name.clone()).or_insert_with(|| holder(&self.claims, &name).cloned());
            match is_new {
                true => self.claims.insert(name, proposal.claim.clone()),
                false => self.claims.remove(&name, &proposal.claim),
            }
        }
        if !new.is_empty() {
            self.proposals.insert(key.clone(), new);
        }
    }
}

impl Controller for Hostnames {
    const NAME: &str = "host names";

    fn plan(&mut self, before: &Snapshot, now: &Snapshot, time: Timestamp) -> Commit {
        let generators_changed = now.changes_of(HostnameGenerator::kind(), before).next().is_some();
        if generators_changed {
            self.generators = now.all().collect();
        }
        let mut holders = BTreeMap::new();
        for kind in service_kinds() {
            now.changes_of(kind, before).for_each(|change| self.refile(change.key(), now, &mut holders));
            now.list(kind).take_while(|_| generators_changed).for_each(|it| self.refile(&it.key, now, &mut holders));
        }
        // All who want a name are told who has it.
        for (name, _) in holders.iter().filter(|(name, earlier)| holder(&self.claims, name) != earlier.as_ref()) {
            self.unsettled.extend(self.claims.get(name).map(|claim| claim.service.clone()));
        }

        self.unsettled.settle(now, time, |key, stored| {
            let Some(stored) = stored else { return Wanted::AsItIs };
            let (mut addresses, mut reports) = (Vec::new(), Vec::new());
            for Proposal { hostname, claim } in self.proposals.get(key).into_iter().flatten() {
                let hostname_generator_ref = GeneratorRef { core_name: claim.generator.clone() };
                let rival =
                    |name: &Str| holder(&self.claims, &(key.mesh.clone(), name.clone())).filter(|it| *it != key);
                let condition = match hostname.as_ref().map(|name| (name, rival(name))) {
                    Err(reason) => Condition::new("Generated", false, "TemplateError", reason),
                    Ok((name, Some(service))) => {
                        Condition::new("Generated", false, "Collision", format!("{name} already leads to {service}"))
                    }
                    Ok((name, None)) => {
                        let (hostname, hostname_generator_ref) = (name.clone(), hostname_generator_ref.clone());
                        addresses.push(Address {
                            hostname,
                            origin: "HostnameGenerator".into(),
                            hostname_generator_ref,
                        });
                        Condition::new("Generated", true, "Generated", "")
                    }
                };
                reports.push(GeneratorStatus { hostname_generator_ref, conditions: vec![condition] });
            }
            with_names((**stored).clone(), &(addresses, reports)).into()
        })
    }
}

fn holder<'a>(claims: &'a Index<Name, Claim>, name: &Name) -> Option<&'a Key> {
    claims.get(name).next().map(|claim| &claim.service)
}

fn with_names(service: Resource, names: &(Vec<Address>, Vec<GeneratorStatus>)) -> Resource {
    let service = with_status::<MeshService>(service, |it| (it.addresses, it.hostname_generators) = names.clone());
    let service =
        with_status::<MeshExternalService>(service, |it| (it.addresses, it.hostname_generators) = names.clone());
    with_status::<MeshMultiZoneService>(service, |it| (it.addresses, it.hostname_generators) = names.clone())
}
