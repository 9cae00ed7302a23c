mod apply;
#[cfg(test)]
mod tests;

use ursa_model::{
    Check, Descriptor, Duration, Flow, IntOrString, Key, Labels, NoStatus, PolicyShape, Spec, Str, TargetKind,
    TargetRef,
    policy::{From, Rule, To, validate},
    records,
};

use crate::checks;

records! {
    /// Makes the selected proxies fail, delay or slow some of the HTTP requests that they receive.
    pub struct MeshFaultInjection {
        /// The proxies that it configures; the whole mesh by default.
        pub target_ref: Option<TargetRef>,
        /// Callers by their tags. On an inbound with rules, these do not count.
        pub from: Vec<From<Conf>>,
        /// Has no effect: it is for a builtin gateway.
        pub to: Vec<To<Conf>>,
        /// Each rule adds its faults to those of the others.
        pub rules: Vec<Rule<Conf>>,
    }

    pub struct Conf {
        /// Faults, each drawn on its own, in order.
        pub http: Option<Vec<Fault>>,
    }

    pub struct Fault {
        pub abort: Option<Abort>,
        pub delay: Option<Delay>,
        pub response_bandwidth: Option<Bandwidth>,
    }

    /// Answers without calling the application.
    pub struct Abort {
        #[required]
        #[schemars(range(min = 200, max = 599))]
        pub http_status: u32,
        /// The share of requests. Quote a fraction: "2.5".
        #[required]
        pub percentage: IntOrString,
    }

    /// Holds the request back.
    pub struct Delay {
        #[required]
        pub value: Duration,
        /// The share of requests.
        #[required]
        pub percentage: IntOrString,
    }

    /// Slows the response.
    pub struct Bandwidth {
        /// A whole number of kbps, Mbps or Gbps, such as `50Mbps`.
        #[required]
        pub limit: Str,
        /// The share of requests.
        #[required]
        pub percentage: IntOrString,
    }
}

impl Bandwidth {
    fn kbps(&self) -> Option<u64> {
        let units = [("kbps", 1), ("Mbps", 1_000), ("Gbps", 1_000_000)];
        let (number, factor) =
            units.into_iter().find_map(|(unit, factor)| Some((self.limit.strip_suffix(unit)?, factor)))?;
        Some(u64::from(number.trim_end().parse::<u32>().ok()?) * factor).filter(|kbps| *kbps > 0)
    }
}

impl Spec for MeshFaultInjection {
    type Status = NoStatus;

    const DESCRIPTOR: &'static Descriptor = &Descriptor {
        flow: Flow::POLICY,
        policy: Some(PolicyShape { to: true, from: true, rules: true, from_as_rules: false }),
        ..Descriptor::of::<Self>("MeshFaultInjection", "meshfaultinjections", "mfi")
    };

    fn validate(&self, _: &Key, labels: &Labels, check: &mut Check<'_>) {
        let Self { target_ref, from, to, rules } = self;
        let inbound = !from.is_empty() || !rules.is_empty();
        validate::top_level(target_ref.as_ref(), &[TargetKind::MeshGateway], inbound, labels, check);
        if to.is_empty() {
            checks::optional_sections(0, from.len(), rules.len(), check);
        }
        checks::gateway_or_sidecar(target_ref.as_ref(), to, &[("from", from.len())], check, conf);
        validate::from(from, validate::CALLERS, check, conf);
        checks::loosely_matched_rules(rules, check, conf);
    }
}

fn conf(conf: &Conf, check: &mut Check<'_>) {
    check.each("http", conf.http.iter().flatten(), |fault, check| {
        check.field("abort.percentage").decimal_percent(fault.abort.as_ref().map(|abort| &abort.percentage));
        check.optional("delay", fault.delay.as_ref(), |delay, check| {
            check.field("value").not_negative(Some(delay.value));
            check.field("percentage").decimal_percent(Some(&delay.percentage));
        });
        check.optional("responseBandwidth", fault.response_bandwidth.as_ref(), |bandwidth, check| {
            let reason = "must be a whole number above 0, followed by kbps, Mbps or Gbps";
            check.field("limit").require(bandwidth.kbps().is_some(), reason);
            check.field("percentage").decimal_percent(Some(&bandwidth.percentage));
        });
    });
}
