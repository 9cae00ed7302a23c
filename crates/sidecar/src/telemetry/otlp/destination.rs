//! Where a signal goes: what its backend says, combined with the standard `OTEL_EXPORTER_OTLP_*` variables.

use std::{collections::BTreeMap, path::PathBuf, time::Duration};

use anyhow::{Context, Result, bail, ensure};
use percent_encoding::percent_decode_str;
use reqwest::Url;
use ursa_model::telemetry_backend::{EnvMode, EnvPrecedence};

use super::{super::pages::Backend, Signal};

const PREFIX: &str = "OTEL_EXPORTER_OTLP_";
const SETTINGS: &str =
    "ENDPOINT PROTOCOL HEADERS TIMEOUT COMPRESSION INSECURE CERTIFICATE CLIENT_CERTIFICATE CLIENT_KEY";

pub struct Variables(BTreeMap<String, String>);

pub struct Destination {
    pub signal: Signal,
    pub url: Url,
    pub grpc: bool,
    pub gzip: bool,
    pub timeout: Duration,
    pub headers: Vec<(String, String)>,
    pub ca: Option<PathBuf>,
    /// A certificate and its key.
    pub client: Option<(PathBuf, PathBuf)>,
}

impl Variables {
    pub fn from_environment() -> Self {
        let all = std::env::vars_os().filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
        Self(all.filter(|(name, _)| name.starts_with(PREFIX) || name == "HOST_IP").collect())
    }

    fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(|value| value.trim()).filter(|value| !value.is_empty())
    }
}

impl Destination {
    /// The variables count only for a backend that is `alone` in taking the signal.
    pub fn of(backend: &Backend, signal: Signal, variables: &Variables, alone: bool) -> Result<Self> {
        let policy = &backend.env_policy;
        let readable = alone && policy.mode != EnvMode::Disabled;
        let for_signal = |setting: &str| {
            let name = format!("{PREFIX}{}_{setting}", signal.name().to_uppercase());
            variables.get(&name).filter(|_| readable && policy.allow_signal_overrides != Some(false))
        };
        let variable = |setting: &str| {
            for_signal(setting).or_else(|| variables.get(&format!("{PREFIX}{setting}")).filter(|_| readable))
        };
        ensure!(
            policy.mode != EnvMode::Required || SETTINGS.split(' ').any(|setting| variable(setting).is_some()),
            "it requires {PREFIX}* variables, and none is set for its {}",
            signal.name()
        );
        // The backend always says how and where, so those variables count only if they come first.
        let overriding = |setting| variable(setting).filter(|_| policy.precedence == EnvPrecedence::EnvFirst);

        let grpc = match overriding("PROTOCOL") {
            None => !backend.use_http,
            Some("grpc") => true,
            Some("http/protobuf") => false,
            Some(other) => bail!("{PREFIX}PROTOCOL cannot be {other:?}; use grpc or http/protobuf"),
        };
        let secure = overriding("INSECURE").map_or(backend.use_https, |text| !text.eq_ignore_ascii_case("true"));
        let scheme = if secure { "https" } else { "http" };
        let own_machine = variables.get("HOST_IP").unwrap_or("127.0.0.1");
        let endpoint = match overriding("ENDPOINT") {
            Some(url) if url.contains("://") => url.into(),
            Some(address) => format!("{scheme}://{address}{}", backend.path),
            None if !backend.endpoint.starts_with(':') => format!("{scheme}://{}{}", backend.endpoint, backend.path),
            None if own_machine.contains(':') => {
                format!("{scheme}://[{own_machine}]{}{}", backend.endpoint, backend.path)
            }
            None => format!("{scheme}://{own_machine}{}{}", backend.endpoint, backend.path),
        };
        let mut url: Url = endpoint.parse().context("its endpoint is not a URL")?;
        let is_whole = for_signal("ENDPOINT") == Some(&endpoint);
        if grpc {
            url.set_path(signal.grpc_method());
        } else if !is_whole {
            url.set_path(&format!("{}/v1/{}", url.path().trim_end_matches('/'), signal.name()));
        }

        let timeout = variable("TIMEOUT").map_or(Ok(10_000), str::parse);
        let client = [variable("CLIENT_CERTIFICATE"), variable("CLIENT_KEY")].map(|path| path.map(PathBuf::from));
        let [certificate, key] = client;
        ensure!(certificate.is_some() == key.is_some(), "{PREFIX}CLIENT_CERTIFICATE and _CLIENT_KEY go together");
        Ok(Self {
            signal,
            url,
            grpc,
            gzip: variable("COMPRESSION").is_some_and(|name| name.eq_ignore_ascii_case("gzip")),
            timeout: Duration::from_millis(timeout.with_context(|| format!("{PREFIX}TIMEOUT must be milliseconds"))?),
            headers: variable("HEADERS").map(headers).unwrap_or_default(),
            ca: variable("CERTIFICATE").map(PathBuf::from),
            client: certificate.zip(key),
        })
    }
}

fn headers(list: &str) -> Vec<(String, String)> {
    let decoded = |text: &str| percent_decode_str(text.trim()).decode_utf8_lossy().into_owned();
    list.split(',')
        .filter_map(|pair| pair.split_once('='))
        .map(|(name, value)| (decoded(name), decoded(value)))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn variables_count_as_far_as_the_backend_lets_them() {
        let shared = [("ENDPOINT", "https://shared.test/base"), ("HEADERS", "key=a%20b")];
        let own = [shared[0], ("LOGS_ENDPOINT", "http://logs.test/in")];
        let explicit = "http://127.0.0.1:4318/otlp/v1/logs";
        for (policy, set, alone, expected) in [
            ("{}", &[][..], true, Some((explicit, 0))),
            ("{}", &shared, true, Some(("https://shared.test/base/v1/logs", 1))),
            ("{}", &shared, false, Some((explicit, 0))),
            ("{}", &own, true, Some(("http://logs.test/in", 0))),
            ("{allowSignalOverrides: false}", &own, true, Some(("https://shared.test/base/v1/logs", 0))),
            ("{precedence: ExplicitFirst}", &shared, true, Some((explicit, 1))),
            ("{mode: Disabled}", &shared, true, Some((explicit, 0))),
            ("{mode: Required}", &[], true, None),
            ("{}", &[("CLIENT_KEY", "/key")], true, None),
        ] {
            let backend = format!("{{endpoint: ':4318', useHTTP: true, path: /otlp, envPolicy: {policy}}}");
            let variables =
                Variables(set.iter().map(|(name, value)| (format!("{PREFIX}{name}"), (*value).into())).collect());
            let found =
                Destination::of(&serde_saphyr::from_str(&backend).unwrap(), Signal::Logs, &variables, alone).ok();
            assert_eq!(
                found.as_ref().map(|found| (found.url.as_str(), found.headers.len())),
                expected,
                "{policy} {set:?}"
            );
        }
    }
}
