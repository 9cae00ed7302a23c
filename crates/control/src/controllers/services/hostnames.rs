//! Gives services the host names that HostnameGenerators make for them. In a mesh, a name leads to one service.

use std::collections::HashMap;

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
    /// By mesh and host name. The first wins.
    claims: Index<(Str, Str), Claim>,
    unsettled: Unsettled,
}

/// What one generator makes of one service.
#[derive(PartialEq)]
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

    fn refile(&mut self, key: &Key, now: &Snapshot) {
        let old = self.proposals.remove(key).unwrap_or_default();
        let new = now.get(key).map(|service| self.propose(service)).unwrap_or_default();
        self.unsettled.insert(key.clone());
        if old != new {
            for (proposal, is_new) in old.iter().map(|it| (it, false)).chain(new.iter().map(|it| (it, true))) {
                let Ok(hostname) = &proposal.hostname else { continue };
                let name = (key.mesh.clone(), hostname.clone());
                let holder = |claims: &Index<_, Claim>| claims.get(&name).next().map(|claim| claim.service.clone());
                let earlier = holder(&self.claims);
                match is_new {
                    true => self.claims.insert(name.clone(), proposal.claim.clone()),
                    false => self.claims.remove(&name, &proposal.claim),
                }
                // The others are told who has the name.
                if holder(&self.claims) != earlier {
                    self.unsettled.extend(self.claims.get(&name).map(|claim| claim.service.clone()));
                }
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
        for kind in service_kinds() {
            now.changes_of(kind, before).for_each(|change| self.refile(change.key(), now));
            now.list(kind).take_while(|_| generators_changed).for_each(|service| self.refile(&service.key, now));
        }

        self.unsettled.settle(now, time, |key, stored| {
            let Some(stored) = stored else { return Wanted::AsItIs };
            let (mut addresses, mut reports) = (Vec::new(), Vec::new());
            for Proposal { hostname, claim } in self.proposals.get(key).into_iter().flatten() {
                let hostname_generator_ref = GeneratorRef { core_name: claim.generator.clone() };
                let rival = |name: &Str| {
                    self.claims.get(&(key.mesh.clone(), name.clone())).next().filter(|it| it.service != *key)
                };
                let condition = match hostname.as_ref().map(|name| (name, rival(name))) {
                    Err(reason) => Condition::new("Generated", false, "TemplateError", reason),
                    Ok((name, Some(Claim { service, .. }))) => {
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

fn with_names(service: Resource, names: &(Vec<Address>, Vec<GeneratorStatus>)) -> Resource {
    let service = with_status::<MeshService>(service, |it| (it.addresses, it.hostname_generators) = names.clone());
    let service =
        with_status::<MeshExternalService>(service, |it| (it.addresses, it.hostname_generators) = names.clone());
    with_status::<MeshMultiZoneService>(service, |it| (it.addresses, it.hostname_generators) = names.clone())
}
