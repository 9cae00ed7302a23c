//! Tells `ursa-dp` which collectors to pass each signal on to, in the form that `kuma-dp` reads too.

use serde::{Deserialize, Serialize};
use ursa_model::{
    Duration, Str, sockets,
    telemetry_backend::{EnvMode, EnvPolicy},
};
use ursa_translate::policy::{Local, ProxyPlan};

use super::{Collector, Signal};

const PATH: &str = "/otel";

#[derive(Default, Serialize, Deserialize)]
struct Page {
    backends: Vec<Backend>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Backend {
    name: Str,
    socket_path: String,
    endpoint: String,
    #[serde(rename = "useHTTP")]
    use_http: bool,
    #[serde(rename = "useHTTPS")]
    use_https: bool,
    path: Str,
    env_policy: EnvPolicy,
    traces: Option<Use>,
    logs: Option<Use>,
    metrics: Option<Use>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Use {
    enabled: bool,
    blocked_reasons: Vec<Str>,
    refresh_interval: Option<Duration>,
}

impl Collector {
    /// Does nothing for a collector that Envoy calls itself. `interval` is the time between pushes of metrics.
    pub fn relay(&self, cx: &Local<'_>, signal: Signal, interval: Option<Duration>, plan: &mut ProxyPlan) {
        if !self.relayed {
            return;
        }
        let earlier = plan.pages.extract_if(.., |(path, _)| *path == PATH).next();
        let mut page: Page = earlier.and_then(|(_, body)| serde_json::from_str(&body).ok()).unwrap_or_default();
        let known = page.backends.extract_if(.., |backend| backend.name == self.name).next();
        let mut backend = known.unwrap_or_else(|| self.backend(cx));

        let reasons = [
            (backend.env_policy.mode == EnvMode::Disabled).then(|| "EnvDisabledByPolicy".into()),
            (backend.env_policy.allow_signal_overrides == Some(false)).then(|| "SignalOverridesDisallowed".into()),
        ];
        *match signal {
            Signal::Logs => &mut backend.logs,
            Signal::Metrics => &mut backend.metrics,
            Signal::Traces => &mut backend.traces,
        } = Some(Use {
            enabled: true,
            blocked_reasons: reasons.into_iter().flatten().collect(),
            refresh_interval: interval,
        });
        page.backends.push(backend);
        plan.pages.extend(serde_json::to_string(&page).ok().map(|body| (PATH, body)));
    }

    fn backend(&self, cx: &Local<'_>) -> Backend {
        let mut env_policy = self.env.clone().unwrap_or_default();
        env_policy.allow_signal_overrides.get_or_insert(true);
        Backend {
            name: self.name.clone(),
            socket_path: sockets::open_telemetry(&cx.node.work_dir, &self.name),
            endpoint: self.authority(),
            use_http: self.over_http,
            use_https: self.uses_tls(),
            path: self.path.clone(),
            env_policy,
            ..Backend::default()
        }
    }
}
