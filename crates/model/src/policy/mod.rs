//! The parts from which policies' specs are made.

pub mod validate;

use crate::{Str, TargetRef};

records! {
    /// Settings for traffic that the selected proxies send.
    pub struct To<Conf> {
        /// The destinations that the settings are for.
        #[required]
        pub target_ref: TargetRef,
        #[always]
        pub default: Conf,
    }

    /// Settings for traffic that the selected proxies receive from certain callers.
    pub struct From<Conf> {
        /// The callers that the settings are for.
        #[required]
        pub target_ref: TargetRef,
        #[always]
        pub default: Conf,
    }

    /// Settings for traffic that the selected proxies receive.
    pub struct Rule<Conf> {
        /// Limits the settings to traffic that fits one of these. Not every policy has it.
        pub matches: Option<Vec<Match>>,
        #[always]
        pub default: Conf,
    }

    /// Picks incoming traffic. It must fit every field that is given.
    pub struct Match {
        /// The caller's identity.
        #[serde(rename = "spiffeID")]
        pub spiffe_id: Option<SpiffeIdMatch>,
        /// The server name that the caller asked for.
        pub sni: Option<SniMatch>,
    }

    pub struct SpiffeIdMatch {
        #[required]
        pub r#type: SpiffeIdMatchType,
        #[required]
        pub value: Str,
    }

    pub struct SniMatch {
        #[required]
        pub r#type: SniMatchType,
        #[required]
        pub value: Str,
    }

    /// A test of one HTTP header.
    pub struct HeaderMatch {
        #[always]
        pub r#type: HeaderMatchType,
        /// The header's name, in lower case.
        #[required]
        #[schemars(extend("format" = "header-name"))]
        pub name: Str,
        /// What to compare with. Present and Absent take none.
        pub value: Str,
    }

    pub struct Header {
        /// The header's name, in lower case.
        #[required]
        #[schemars(extend("format" = "header-name"))]
        pub name: Str,
        #[required]
        pub value: Str,
    }

    /// A destination for traffic.
    pub struct BackendRef {
        #[required]
        #[serde(flatten)]
        pub target: TargetRef,
        /// Its share of the traffic, against the other backends' weights.
        #[default("one")]
        pub weight: u32,
        /// The port of a service resource.
        #[schemars(range(min = 1, max = 65535))]
        pub port: Option<u32>,
    }
}

choices! {
    pub enum SpiffeIdMatchType {
        Exact,
        Prefix,
    }

    pub enum SniMatchType {
        Exact,
    }

    pub enum HeaderMatchType {
        Exact,
        Present,
        RegularExpression,
        Absent,
        Prefix,
    }
}

fn one() -> u32 {
    1
}
