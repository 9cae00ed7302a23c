//! Follows one call through the plans that translation makes.
//!
//! The caller's zone finds the route and the endpoints. Only the zone of an endpoint knows whom that lets in, so for
//! each other zone there is an [`Arrival`] to take there.

mod outbound;
mod reception;
mod routes;
mod settings;

use std::collections::BTreeSet;

pub use reception::{Arrival, arrive};
use routes::Outcome;
use serde::{Deserialize, Serialize};
pub(crate) use settings::attribute;
use ursa_engine::View;
use ursa_model::{
    Key, Labels, Str, label,
    preview::{Backend, CallEndpoint, CallRequest, Explanation, MatchedRoute, Named, Party, Reception, Verdict},
};

use crate::{
    Hashed, Installation, Node, Proxy, Purpose,
    access::{Leg, certified_names, doors_to, shown_name},
    plan::Endpoint,
    policy::Outbound,
    service::{Cluster, Target, Via},
    sidecar::{Describe, Subject, listener_plan},
};

/// An explanation that lacks what other zones know.
#[derive(Debug, Serialize, Deserialize)]
pub struct Departure {
    explanation: Explanation,
    pub onward: Vec<Onward>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Onward {
    pub zone: Str,
    pub arrival: Arrival,
    backend: usize,
    standby: bool,
}

impl Departure {
    /// `answers` are those to [`Self::onward`], or else why there are none.
    pub fn complete(self, answers: Vec<Result<Vec<Reception>, String>>) -> Explanation {
        let Self { mut explanation, onward } = self;
        for (Onward { zone, backend, standby, .. }, answer) in onward.into_iter().zip(answers) {
            let lacking =
                |verdict, reason| vec![Reception { zone: zone.clone(), verdict, reason, ..Default::default() }];
            let receptions = match answer {
                Ok(found) if found.is_empty() => {
                    lacking(Verdict::Unreachable, format!("zone {zone} has no ready endpoint"))
                }
                Ok(found) => found,
                Err(reason) => lacking(Verdict::Unknown, format!("not known for zone {zone}: {reason}")),
            };
            if let Some(backend) = explanation.backends.get_mut(backend) {
                backend.receptions.extend(receptions.into_iter().map(|each| Reception { standby, ..each }));
            }
        }
        explanation.conclude();
        explanation
    }
}

/// `None` if the Dataplane, its mesh or its address is missing.
pub fn depart(view: &View<'_>, dataplane: Key, node: Node, request: &CallRequest) -> Option<Departure> {
    let from = Party { zone: Installation::of(view).zone.clone(), name: dataplane.name.clone() };
    let subject = view.get(&Describe(Proxy { key: dataplane, node: Hashed::new(node), purpose: Purpose::Show }));
    let subject = subject.as_ref().as_ref()?;
    let explanation =
        Explanation { from, identities: certified_names(subject), to: request.to.clone(), ..Default::default() };
    let mut departure = Departure { explanation, onward: Vec::new() };
    if let Err(reason) = departure.follow(view, subject, request) {
        (departure.explanation.verdict, departure.explanation.reason) = (Verdict::Unreachable, reason);
    }
    Some(departure)
}

impl Departure {
    fn follow(&mut self, view: &View<'_>, subject: &Subject, request: &CallRequest) -> Result<(), String> {
        let explanation = &mut self.explanation;
        let port = outbound::find(view, subject, request, &mut explanation.notes)?;
        let cx = Outbound::new(view, &subject.scope, &port.target).ok_or(format!("{} does not exist", request.to))?;
        explanation.listener = format!("{}:{}", port.address, port.port);
        explanation.protocol = cx.destination.protocol.as_str().into();
        explanation.notes.extend(cx.patches().iter().map(unheeded));

        let (plan, targets) = listener_plan(&cx);
        let taken = routes::take(&plan, request, &mut explanation.notes);
        explanation.settings = settings::of_caller(&cx, taken.source.as_ref());
        explanation.route = routing_policy(&cx, &taken).map(|policy| MatchedRoute { policy, matches: taken.matches });
        let shares = match taken.outcome {
            Outcome::Forward(shares) => shares,
            Outcome::Answer(status, reason) => {
                (explanation.verdict, explanation.status) = (Verdict::Answered, Some(status));
                explanation.reason = format!("the caller's proxy answers {status}: {reason}");
                return Ok(());
            }
        };
        for (name, weight) in shares {
            let mut candidates = targets.iter().filter_map(|target| cx.outbound(target));
            let Some(to) = candidates.find(|to| to.destination.cluster(cx.scope.unified_names) == name) else {
                continue;
            };
            let is_other = to.destination.target.whole_service() != cx.destination.target.whole_service();
            let settings = if is_other { settings::of_destination(&to) } else { Vec::new() };
            self.add_backend(subject, &to, Backend { cluster: name, weight, settings, ..Backend::default() });
        }
        Ok(())
    }

    fn add_backend(&mut self, subject: &Subject, to: &Outbound<'_>, mut backend: Backend) {
        let (view, target) = (to.view, to.destination.target.clone());
        let cluster = Cluster { scope: to.scope.clone(), name: backend.cluster.clone(), target, via: Via::Sidecar };
        let Some(Leg { destination, server_name, endpoints }) = Leg::of(view, &cluster, &subject.place) else { return };
        backend.service = shown_name(&cluster.target);
        backend.tags =
            if let Target::Tags(tags) = &cluster.target { tags.without(label::SERVICE) } else { Labels::default() };
        backend.mtls = server_name.is_some();
        let arrival = Arrival::new(subject, &cluster.target, server_name);
        let best = endpoints.iter().map(|endpoint| endpoint.locality.priority).min();
        let is_active = |endpoint: &Endpoint| Some(endpoint.locality.priority) == best;

        let mut local = Vec::new();
        for door in doors_to(view, &to.scope.mesh, &destination) {
            let at_door = endpoints.iter().filter(|it| !it.remote && it.port == door.port);
            let mut at_door = at_door.filter(|it| destination.is_external() || it.address == door.address).peekable();
            if at_door.peek().is_some() {
                let standby = !at_door.any(is_active);
                local.push((door, standby));
            }
        }
        let patches = local.iter().flat_map(|(door, _)| &door.patches).map(unheeded);
        for note in patches {
            if !self.explanation.notes.contains(&note) {
                self.explanation.notes.push(note);
            }
        }
        backend.receptions = arrival.at(view, local);

        let remote = || endpoints.iter().filter(|endpoint| endpoint.remote);
        for zone in remote().map(|endpoint| &endpoint.locality.zone).collect::<BTreeSet<_>>() {
            let standby = !remote().any(|endpoint| endpoint.locality.zone == *zone && is_active(endpoint));
            let position = self.explanation.backends.len();
            self.onward.push(Onward { zone: zone.clone(), arrival: arrival.clone(), backend: position, standby });
        }
        for endpoint in endpoints {
            let Endpoint { address, port, remote, weight, locality, .. } = endpoint;
            let new = CallEndpoint { address, port, zone: locality.zone, remote, weight, priority: locality.priority };
            // An ingress is listed for each set of tags that it offers.
            let same = |it: &&mut CallEndpoint| CallEndpoint { weight, ..(**it).clone() } == new;
            match backend.endpoints.iter_mut().filter(|_| remote).find(same) {
                Some(listed) => listed.weight = listed.weight.saturating_add(weight),
                None => backend.endpoints.push(new),
            }
        }
        self.explanation.backends.push(backend);
    }
}

/// An HTTP route knows its policy. A TCP listener has the one rule that is for all traffic.
fn routing_policy(cx: &Outbound<'_>, taken: &routes::Taken) -> Option<Named> {
    let mut rules = cx.policies().filter_map(|policy| (policy.route_rules)(cx.reaching())).flatten();
    let rule = rules.find(|rule| match &taken.source {
        Some(source) => rule.source.key == *source,
        None => !taken.is_http && rule.matches.is_none(),
    });
    rule.map(|rule| rule.source.named())
}

fn unheeded(patch: &Named) -> String {
    format!("{patch} edits the finished configuration, which this explanation does not take into account")
}
