use serde_json::Value;

use super::{Named, Party};
use crate::{Labels, Str};

records! {
    /// The call to explain.
    pub struct CallRequest {
        /// A `kuma.io/service`, or a service resource's name, host name or KRI.
        pub to: Str,
        /// A port's number or name.
        pub port: Str,
        pub method: Str,
        /// With its query.
        pub path: String,
        /// Names in lower case, and values.
        pub headers: Vec<(Str, String)>,
    }

    /// What becomes of one call.
    pub struct Explanation {
        #[always]
        pub verdict: Verdict,
        #[always]
        pub reason: String,
        #[always]
        pub from: Party,
        /// The names in the caller's certificate.
        #[always]
        pub identities: Vec<Str>,
        #[always]
        pub to: Str,
        /// Where the caller's proxy takes the call.
        pub listener: String,
        pub protocol: Str,
        /// Absent if no route policy has a say.
        pub route: Option<MatchedRoute>,
        /// The status with which the caller's own proxy answers, if it does.
        pub status: Option<u32>,
        #[always]
        pub backends: Vec<Backend>,
        /// Those of the caller's proxy.
        #[always]
        pub settings: Vec<Setting>,
        #[always]
        pub notes: Vec<String>,
    }

    pub struct MatchedRoute {
        #[always]
        pub policy: Named,
        /// The tests that the request passed.
        #[always]
        pub matches: Vec<String>,
    }

    /// A destination that gets a share of the calls.
    pub struct Backend {
        #[always]
        pub service: Str,
        /// The tags that narrow it.
        pub tags: Labels,
        #[always]
        pub weight: u32,
        #[always]
        pub cluster: Str,
        #[always]
        pub mtls: bool,
        #[always]
        pub endpoints: Vec<CallEndpoint>,
        /// The proxies behind the endpoints.
        #[always]
        pub receptions: Vec<Reception>,
        /// Those for connections to it, if it is not the service that was called.
        pub settings: Vec<Setting>,
    }

    pub struct CallEndpoint {
        #[always]
        pub address: Str,
        #[always]
        pub port: u32,
        #[always]
        pub zone: Str,
        /// It is a zone proxy on the way to that zone.
        pub remote: bool,
        #[always]
        pub weight: u32,
        #[always]
        pub priority: u32,
    }

    /// Proxies of one zone that treat the call alike.
    pub struct Reception {
        #[always]
        pub zone: Str,
        /// Empty if the zone could not be asked, or has none.
        #[always]
        pub proxies: Vec<Str>,
        /// They get calls only when those of a better priority fail.
        pub standby: bool,
        #[always]
        pub verdict: Verdict,
        /// The permission that decides, if one does.
        pub policy: Option<Named>,
        #[always]
        pub reason: String,
        pub settings: Vec<Setting>,
    }

    /// One field that is in force, and where it comes from.
    pub struct Setting {
        #[always]
        pub side: SettingSide,
        #[always]
        pub field: String,
        #[always]
        pub value: Value,
        #[always]
        pub policy: Named,
    }
}

choices! {
    pub enum Verdict {
        /// A zone that it goes to could not be asked.
        Unknown = "unknown",
        Allowed = "allowed",
        Denied = "denied",
        /// It depends on the endpoint that a call happens to go to.
        Mixed = "mixed",
        /// There is no outbound, or no endpoint.
        Unreachable = "unreachable",
        /// The caller's own proxy answers, as with a redirect.
        Answered = "answered",
    }

    pub enum SettingSide {
        Outbound = "outbound",
        /// For what is set by request, these take the place of the outbound's of the same type.
        Route = "route",
        Inbound = "inbound",
        Proxy = "proxy",
    }
}

impl Explanation {
    /// Sets the verdict from the backends, if there are any. Endpoints on standby do not count.
    pub fn conclude(&mut self) {
        let mut outcomes: Vec<(Verdict, String)> = Vec::new();
        for backend in &self.backends {
            let active = backend.receptions.iter().filter(|reception| !reception.standby);
            outcomes.extend(active.map(|reception| (reception.verdict, reception.reason.clone())));
            if backend.endpoints.is_empty() {
                outcomes.push((Verdict::Unreachable, format!("{} has no ready endpoint", backend.service)));
            }
        }
        outcomes.sort();
        outcomes.dedup();
        // Unknown sorts first.
        let Some(&(first, _)) = outcomes.first() else { return };
        let agree = outcomes.iter().all(|(verdict, _)| *verdict == first);
        self.verdict = if agree || first == Verdict::Unknown { first } else { Verdict::Mixed };
        self.reason = outcomes.into_iter().map(|(_, reason)| reason).collect::<Vec<_>>().join("; ");
    }
}
