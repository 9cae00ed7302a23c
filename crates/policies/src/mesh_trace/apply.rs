use prost::{Message, Name};
use url::{Position, Url};
use ursa_envoy::{
    Hole, pack,
    pb::envoy::{
        config::trace::v3::{
            DatadogConfig, OpenTelemetryConfig, ZipkinConfig, tracing, zipkin_config::CollectorEndpointVersion,
        },
        r#type::tracing::v3::{
            CustomTag,
            custom_tag::{Header, Literal, Type},
        },
    },
    stamped,
};
use ursa_translate::{
    envoy::{build, hcm::http_connection_manager::Tracing},
    plan::{ListenerPlan, Origin},
    policy::{Context, Inbound, Local, Outbound, Policy, PortRole, ProxyPlan, Sections},
};

use super::{BackendType, Conf, MeshTrace, Tag, Zipkin, ZipkinApi, parse_url};
use crate::{
    lower::percent,
    telemetry::{self, Collector, Signal, remote_cluster},
};

const ORIGIN: Origin = Origin::Policy("mesh-trace");

/// The backend in force, resolved.
enum Tracer<'a> {
    Zipkin(&'a Zipkin),
    Datadog { url: &'a str, split_service: bool },
    OpenTelemetry(Collector),
}

impl Policy for MeshTrace {
    type Conf = Conf;
    type RuleConf = Conf;

    const ORDER: u16 = 700;

    fn sections(&self) -> Sections<Self> {
        Sections::new(self.target_ref.as_ref()).default(&self.default)
    }

    fn outbound_listener(cx: &Outbound<'_>, plan: &mut ListenerPlan) {
        if !cx.destination.is_external() {
            trace(cx, &format!("_OUTBOUND_{}", cx.destination.service), plan);
        }
    }

    fn inbound(cx: &Inbound<'_>, plan: &mut ListenerPlan) {
        trace(cx, if cx.role == PortRole::Service { "_INBOUND" } else { "" }, plan);
    }

    fn proxy(cx: &Local<'_>, plan: &mut ProxyPlan) {
        let Some(conf) = cx.default::<Self>() else { return };
        let Some(tracer) = Tracer::of(cx, &conf) else { return };
        let name = tracer.cluster(cx);
        let at = |url| {
            let (url, host, port) = parse_url(url)?;
            Some(remote_cluster(cx, &name, ORIGIN, (&host, port), url.scheme() == "https"))
        };
        match tracer {
            Tracer::Zipkin(zipkin) => plan.clusters.extend(at(&zipkin.url)),
            Tracer::Datadog { url, .. } => plan.clusters.extend(at(url)),
            Tracer::OpenTelemetry(collector) => {
                plan.clusters.push(collector.cluster(cx, &name, ORIGIN));
                collector.relay(cx, Signal::Traces, None, plan);
            }
        }
    }
}

/// `part` follows the service's name where each direction and destination is reported apart.
fn trace(cx: &Context<'_>, part: &str, plan: &mut ListenerPlan) {
    let Some(conf) = cx.default::<MeshTrace>() else { return };
    let Some(provider) = Tracer::of(cx, &conf).and_then(|tracer| tracer.provider(cx, part)) else { return };
    let (sampling, tags) = (conf.sampling.clone().unwrap_or_default(), conf.tags.as_deref().unwrap_or_default());
    let standard = telemetry::attributes(cx).filter(|(name, _)| tags.iter().all(|tag| tag.name != *name));
    let standard = standard.map(|(name, value)| Tag { name: name.into(), literal: Some(value.into()), header: None });
    let tracing = Tracing {
        overall_sampling: percent(sampling.overall.as_ref()),
        client_sampling: percent(sampling.client.as_ref()),
        random_sampling: percent(sampling.random.as_ref()),
        custom_tags: tags.iter().cloned().chain(standard).map(custom_tag).collect(),
        provider: Some(provider),
        spawn_upstream_span: build::boolean(false),
        ..Default::default()
    };
    plan.http().for_each(|http| http.manager.tracing = Some(tracing.clone()));
}

fn custom_tag(Tag { name, literal, header }: Tag) -> CustomTag {
    let source = match header {
        Some(header) => Type::RequestHeader(Header {
            name: header.name.into(),
            default_value: header.default.unwrap_or_default().into(),
        }),
        None => Type::Literal(Literal { value: literal.unwrap_or_default().into() }),
    };
    CustomTag { tag: name.into(), r#type: Some(source) }
}

impl<'a> Tracer<'a> {
    fn of(cx: &Context<'_>, conf: &'a Conf) -> Option<Self> {
        let backend = conf.backends.as_ref()?.first()?;
        match backend.r#type {
            BackendType::Zipkin => backend.zipkin.as_ref().map(Self::Zipkin),
            BackendType::Datadog => {
                backend.datadog.as_ref().map(|each| Self::Datadog { url: &each.url, split_service: each.split_service })
            }
            BackendType::OpenTelemetry => {
                let collector = backend.open_telemetry.as_ref()?;
                Collector::find(cx, &collector.endpoint, collector.backend_ref.as_ref()).map(Self::OpenTelemetry)
            }
        }
    }

    fn cluster(&self, cx: &Context<'_>) -> String {
        let (short, legacy, collector) = match self {
            Self::Zipkin(zipkin) => ("zipkin", "zipkin", zipkin.url.as_str()),
            Self::Datadog { url, .. } => ("datadog", "datadog", *url),
            Self::OpenTelemetry(collector) => ("otel", "opentelemetry", collector.name.as_str()),
        };
        let unified = telemetry::system_name(&format!("meshtrace_{short}"), collector);
        cx.scope.name(unified, format_args!("meshtrace:{legacy}"))
    }

    fn provider(&self, cx: &Context<'_>, part: &str) -> Option<tracing::Http> {
        let (collector_cluster, service_name) = (self.cluster(cx), stamped(Hole::Service));
        Some(match self {
            Self::Zipkin(zipkin) => {
                provider("zipkin", &zipkin_config(zipkin, &parse_url(&zipkin.url)?.0, collector_cluster))
            }
            Self::Datadog { split_service, .. } => {
                let service_name = service_name + if *split_service { part } else { "" };
                provider("datadog", &DatadogConfig { collector_cluster, service_name, ..Default::default() })
            }
            Self::OpenTelemetry(collector) => {
                let config = OpenTelemetryConfig {
                    grpc_service: collector.grpc_service(&collector_cluster),
                    http_service: collector.http_service(&collector_cluster, Signal::Traces),
                    service_name,
                    ..Default::default()
                };
                provider("opentelemetry", &config)
            }
        })
    }
}

fn zipkin_config(zipkin: &Zipkin, url: &Url, collector_cluster: String) -> ZipkinConfig {
    let version = match zipkin.api_version {
        ZipkinApi::Json => CollectorEndpointVersion::HttpJson,
        ZipkinApi::Proto => CollectorEndpointVersion::HttpProto,
    };
    ZipkinConfig {
        collector_cluster,
        collector_hostname: url[Position::BeforeHost..Position::AfterPort].into(),
        collector_endpoint: url[Position::BeforePath..Position::AfterQuery].into(),
        collector_endpoint_version: version.into(),
        trace_id_128bit: zipkin.long_trace_ids,
        shared_span_context: build::boolean(zipkin.shared_span_context),
        ..Default::default()
    }
}

fn provider<M: Message + Name>(name: &str, config: &M) -> tracing::Http {
    let config_type = Some(tracing::http::ConfigType::TypedConfig(pack(config)));
    tracing::Http { name: format!("envoy.tracers.{name}"), config_type }
}
