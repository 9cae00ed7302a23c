//! Envoy's access logger for each sort of backend.

use prost::{Message, Name};
use serde_json::Value;
use ursa_envoy::{
    Hole, pack,
    pb::{
        envoy::config::accesslog::v3::{AccessLog, access_log::ConfigType},
        opentelemetry::proto::common::v1::{AnyValue, ArrayValue, KeyValue, KeyValueList, any_value},
    },
    stamped,
};
use ursa_translate::{
    envoy::{
        build,
        core::{ApiVersion, SubstitutionFormatString, substitution_format_string},
        extensions::access_loggers::{
            file::v3::{FileAccessLog, file_access_log::AccessLogFormat},
            grpc::v3::CommonGrpcAccessLogConfig,
            open_telemetry::v3::OpenTelemetryAccessLogConfig,
        },
    },
    policy::Context,
};

use super::{
    Backend, BackendType, Format, FormatType, MeshAccessLog, OpenTelemetryBackend,
    line::{self, Traffic},
};
use crate::telemetry::{self, Collector, Signal};

const LOG_NAME: &str = "MeshAccessLog";

pub(super) struct Loggers<'a> {
    pub cx: &'a Context<'a>,
    pub traffic: Traffic<'a>,
    pub default_format: &'a str,
}

/// The collectors that any of the proxy's logs go to, each with its cluster's name.
pub(super) fn collectors(cx: &Context<'_>) -> Vec<(Collector, String)> {
    let backends = cx.defaults::<MeshAccessLog>().flat_map(|(_, conf)| conf.backends.iter().flatten());
    let mut found: Vec<(Collector, String)> = Vec::new();
    for collector in backends.filter_map(|backend| find(cx, backend.collector()?)) {
        if found.iter().all(|(known, _)| *known != collector) {
            let unified = match collector.relayed {
                true => telemetry::system_name("meshaccesslog_otel", &collector.name),
                false => telemetry::system_name("meshaccesslog", &format!("{}-{}", collector.host, collector.port)),
            };
            let name = cx.scope.name(unified, format_args!("meshaccesslog:opentelemetry:{}", found.len()));
            found.push((collector, name));
        }
    }
    found
}

fn find(cx: &Context<'_>, backend: &OpenTelemetryBackend) -> Option<Collector> {
    Collector::find(cx, &backend.endpoint, backend.backend_ref.as_ref())
}

impl Loggers<'_> {
    /// `None` for a collector that does not exist.
    pub fn of(&self, backend: &Backend) -> Option<AccessLog> {
        match backend.r#type {
            BackendType::File => backend.file.as_ref().map(|file| self.file(&file.path, file.format.as_ref(), None)),
            BackendType::Tcp => {
                let tcp = backend.tcp.as_ref()?;
                Some(self.file(&stamped(Hole::LogPipe), tcp.format.as_ref(), Some(&tcp.address)))
            }
            BackendType::OpenTelemetry => self.open_telemetry(backend.collector()?),
        }
    }

    fn fill(&self, text: &str) -> String {
        line::fill(self.cx, self.traffic, text)
    }

    /// With an `address`, each line is wrapped for `ursa-dp`, which reads the pipe and sends it there.
    fn file(&self, path: &str, format: Option<&Format>, address: Option<&str>) -> AccessLog {
        use substitution_format_string::Format::{JsonFormat, TextFormatSource};
        let format = format.cloned().unwrap_or_default();
        let text = self.fill(format.plain.as_deref().unwrap_or(self.default_format)) + "\n";
        let pairs = format.json.iter().flatten().map(|pair| (pair.key.as_str(), self.fill(&pair.value)));
        let fields = (format.r#type == FormatType::Json).then(|| build::string_struct(pairs));
        let layout = match (address, fields) {
            (None, None) => build::inline_string(text).map(TextFormatSource),
            (None, Some(fields)) => Some(JsonFormat(fields)),
            (Some(address), fields) => {
                let message = fields.map_or_else(|| build::string_value(text), build::struct_value);
                Some(JsonFormat(build::value_struct([("address", build::string_value(address)), ("message", message)])))
            }
        };
        let omit_empty_values = format.omit_empty_values;
        let layout = SubstitutionFormatString { format: layout, omit_empty_values, ..Default::default() };
        let config = FileAccessLog { path: path.into(), access_log_format: Some(AccessLogFormat::LogFormat(layout)) };
        access_log("envoy.access_loggers.file", &config)
    }

    // Envoy 1.36 has only `common_config`, which later ones deprecate.
    #[expect(deprecated)]
    fn open_telemetry(&self, backend: &OpenTelemetryBackend) -> Option<AccessLog> {
        let wanted = find(self.cx, backend)?;
        let (collector, cluster) = collectors(self.cx).into_iter().find(|(known, _)| *known == wanted)?;
        let body = backend.body.clone().unwrap_or(self.default_format.into());
        let body = any_value(&body, &|text| self.fill(text)).unwrap_or_else(|| text(self.fill(&body.to_string())));
        let attributes = backend.attributes.iter().flatten().map(|pair| (pair.key.as_str(), self.fill(&pair.value)));
        let service = collector.grpc_service(&cluster);
        let (grpc_service, in_common) =
            if self.cx.scope.traits.recent_envoy { (service, None) } else { (None, service) };
        let config = OpenTelemetryAccessLogConfig {
            log_name: if in_common.is_some() { String::new() } else { LOG_NAME.into() },
            grpc_service,
            common_config: in_common.map(|service| CommonGrpcAccessLogConfig {
                log_name: LOG_NAME.into(),
                grpc_service: Some(service),
                transport_api_version: ApiVersion::V3.into(),
                ..Default::default()
            }),
            http_service: collector.http_service(&cluster, Signal::Logs),
            body: Some(body),
            attributes: Some(text_list(attributes)),
            resource_attributes: Some(text_list(telemetry::attributes(self.cx))),
            ..Default::default()
        };
        Some(access_log("envoy.access_loggers.open_telemetry", &config))
    }
}

fn access_log<M: Message + Name>(name: &str, config: &M) -> AccessLog {
    AccessLog { name: name.into(), filter: None, config_type: Some(ConfigType::TypedConfig(pack(config))) }
}

/// Reads text, or the JSON form of an `AnyValue`. Envoy takes no other scalar than text, so the others become that.
pub(super) fn any_value(value: &Value, fill: &dyn Fn(&str) -> String) -> Option<AnyValue> {
    let Value::Object(fields) = value else { return value.as_str().map(|format| text(fill(format))) };
    let (kind, content) = fields.iter().next().filter(|_| fields.len() == 1)?;
    let items = || content["values"].as_array().map(|items| items.iter());
    let value = match kind.replace('_', "").to_lowercase().as_str() {
        "kvlistvalue" => {
            let entry = |item: &Value| Some(pair(item["key"].as_str()?, any_value(&item["value"], fill)?));
            any_value::Value::KvlistValue(KeyValueList { values: items()?.map(entry).collect::<Option<_>>()? })
        }
        "arrayvalue" => {
            let values = items()?.map(|item| any_value(item, fill)).collect::<Option<_>>()?;
            any_value::Value::ArrayValue(ArrayValue { values })
        }
        "stringvalue" | "boolvalue" | "intvalue" | "doublevalue" | "bytesvalue" => {
            any_value::Value::StringValue(content.as_str().map_or_else(|| fill(&content.to_string()), fill))
        }
        _ => return None,
    };
    Some(AnyValue { value: Some(value) })
}

fn text(text: String) -> AnyValue {
    AnyValue { value: Some(any_value::Value::StringValue(text)) }
}

fn pair(key: &str, value: AnyValue) -> KeyValue {
    KeyValue { key: key.into(), value: Some(value), ..Default::default() }
}

fn text_list<'a>(pairs: impl Iterator<Item = (&'a str, String)>) -> KeyValueList {
    KeyValueList { values: pairs.map(|(key, value)| pair(key, text(value))).collect() }
}
