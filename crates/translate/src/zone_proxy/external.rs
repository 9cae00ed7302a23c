//! MeshExternalServices on an egress, which ends mesh TLS and starts the service's own.

use ursa_engine::{Query, View};
use ursa_envoy::ResourceType;
use ursa_model::{
    Labels, MeshExternalService, Str, Typed,
    common::DataSource,
    external_service::{SanMatchType, Tls, Verification, VerificationMode},
    label,
};

use super::relay::Audience;
use crate::{
    ClientCertificate, Fault, Node, Unfit, Withheld,
    envoy::{
        build, core,
        tls::{
            CertificateValidationContext, CommonTlsContext, TlsCertificate, UpstreamTlsContext,
            common_tls_context::ValidationContextType, subject_alt_name_matcher::SanType,
        },
    },
    mtls::{CertificateRequest, certificates, san, tls_parameters},
    plan::{
        ChainPlan, ClusterPlan, Endpoint, ListenerPlan, Locality, Origin, RoutePlan, Terminal, matchers, rewrite_host,
    },
    policy::{Context, Outbound},
    service::{EGRESS_SERVICE, Target},
    world::{all, read_source},
};

/// Returns the certificates that the new chains need.
pub(super) fn add(
    view: &View<'_>,
    audience: &Audience,
    node: &Node,
    listener: &mut ListenerPlan,
    withheld: &mut Vec<Withheld>,
) -> Vec<CertificateRequest> {
    let mut certificates = Vec::new();
    for scope in audience.scopes(view) {
        let Some(mtls) = &scope.mtls else { continue };
        let before = listener.chains.len();
        for service in all::<MeshExternalService>(view, &scope.mesh.name) {
            let Some(cx) = Outbound::new(view, &scope, &Target::port(service.resource().kri())) else { continue };
            let (name, sni) = (cx.destination.cluster(scope.unified_names), cx.destination.sni(&scope.mesh.name));
            // Namesakes from a zone and from global have one server name, and Envoy refuses two chains for it.
            let taken = listener.chains[before..].iter().any(|chain| chain.server_name() == Some(&sni));
            let Some((mut chain, cluster, unfit)) = passage(&cx, node, &service, &name).filter(|_| !taken) else {
                continue;
            };
            chain.tls = Some(mtls.server());
            let mut one = ListenerPlan {
                chains: vec![chain.for_server_name(&sni)],
                clusters: vec![cluster],
                ..listener.without_chains()
            };
            cx.policies().for_each(|policy| (policy.egress)(&cx, &mut one));
            listener.chains.append(&mut one.chains);
            listener.clusters.append(&mut one.clusters);
            withheld.extend(unfit);
        }
        if listener.chains.len() > before {
            certificates.extend(mtls.request(view, vec![Labels::from([(label::SERVICE, EGRESS_SERVICE)])], None));
        }
    }
    certificates
}

/// The chain and the cluster that lead to a service. `None` if it has no endpoints, if it belongs to another zone, or
/// if its TLS material is missing or is not PEM: it must never be called with fewer checks than were asked for.
///
/// With a client key that does not fit, the cluster is withheld: a rotation of two Secrets passes through that state.
pub(crate) fn passage(
    cx: &Context<'_>,
    node: &Node,
    service: &Typed<MeshExternalService>,
    name: &str,
) -> Option<(ChainPlan, ClusterPlan, Option<Withheld>)> {
    let listed = service.endpoints.as_ref().filter(|endpoints| !endpoints.is_empty())?;
    if service.labels().get(label::ZONE).is_some_and(|zone| *zone != cx.installation.zone) {
        return None;
    }
    let endpoints = listed.iter().map(|each| {
        let priority = each.priority.unwrap_or(0);
        let locality = Locality { sub_zone: format!("priority-{priority}").into(), priority, ..Locality::default() };
        Endpoint {
            tags: service.labels().clone(),
            weight: 1,
            locality,
            ..Endpoint::at(each.address.clone(), each.port)
        }
    });
    let protocol = service.r#match.protocol;
    let mut cluster = ClusterPlan::fixed(
        name,
        Origin::Egress,
        endpoints.collect(),
        cx.scope.ipv6 && listed.iter().any(|each| each.address.contains(':')),
    )
    .speaking(protocol);
    let mut withheld = None;
    if let Some(tls) = service.tls.as_ref().filter(|tls| tls.enabled) {
        let hosts: Vec<&Str> = listed.iter().map(|each| &each.address).collect();
        let presented = tls.verification.as_ref().and_then(|given| Presented::of(&cx.scope.mesh.name, given));
        let presented = presented.map(|query| cx.view.get(&query));
        let own = match presented.as_deref() {
            None => None,
            Some(Ok(own)) => Some(own),
            Some(Err(Unfit::NotPem)) => return None,
            Some(Err(unfit)) => {
                let message = format!("spec.tls.verification.clientKey {}", unfit.reason());
                let fault = Fault { culprit: service.key().clone(), message };
                withheld = Some(Withheld { resource: (ResourceType::Cluster, name.into()), fault });
                None
            }
        };
        cluster.tls = Some(origination(cx, node, tls, &hosts, own)?);
    }

    let mut chain = if protocol.is_http() {
        let mut http = cx.http_plan(name, name, name);
        http.routes.push(RoutePlan::forward("/", &[(name, 1)]).with_action(|action| {
            action.timeout = build::seconds(0);
            rewrite_host(action);
        }));
        ChainPlan::from(http)
    } else {
        ChainPlan::new(Terminal::tcp(name, &[(name, 1)]))
    };
    chain.chain.name = name.into();
    Some((chain, cluster, withheld))
}

fn origination(
    cx: &Context<'_>,
    node: &Node,
    tls: &Tls,
    hosts: &[&Str],
    own: Option<&ClientCertificate>,
) -> Option<UpstreamTlsContext> {
    let verification = tls.verification.clone().unwrap_or_default();
    let read = |source: &DataSource| read_source(cx.view, &cx.scope.mesh.name, source);
    let load = |source: &DataSource| build::inline_bytes(certificates(&read(source)?)?);
    let first_name = hosts.first().copied().filter(|host| host.parse::<std::net::IpAddr>().is_err());
    let sni = verification.server_name.as_ref().filter(|name| !name.is_empty()).or(first_name);
    let mut context = CommonTlsContext { tls_params: tls.version.as_ref().map(tls_parameters), ..Default::default() };

    if let Some(ClientCertificate { chain, key }) = own {
        let [certificate_chain, private_key] = [chain, key].map(|pem| build::inline_bytes(pem.as_bytes()));
        context.tls_certificates.push(TlsCertificate { certificate_chain, private_key, ..Default::default() });
    }
    if matches!(verification.mode, VerificationMode::Secured | VerificationMode::SkipSan) {
        let trusted_ca = match &verification.ca_cert {
            Some(source) => load(source)?,
            None if node.system_ca_path.is_empty() => return None,
            None => core::DataSource {
                specifier: Some(core::data_source::Specifier::Filename(node.system_ca_path.to_string())),
                ..Default::default()
            },
        };
        let own_names =
            sni.map_or(hosts.to_vec(), |sni| vec![sni]).into_iter().map(|name| matchers::exact(name.as_str()));
        let listed = verification.subject_alt_names.iter().flatten().map(|each| match each.r#type {
            SanMatchType::Exact => matchers::exact(each.value.as_str()),
            SanMatchType::Prefix => matchers::prefix(each.value.as_str()),
        });
        let names = own_names.chain(listed).filter(|_| verification.mode == VerificationMode::Secured);
        let sans =
            names.flat_map(|name| [SanType::Dns, SanType::IpAddress, SanType::Uri].map(|of| san(of, name.clone())));
        context.validation_context_type =
            Some(ValidationContextType::ValidationContext(CertificateValidationContext {
                trusted_ca: Some(trusted_ca),
                match_typed_subject_alt_names: sans.collect(),
                ..Default::default()
            }));
    }
    Some(UpstreamTlsContext {
        common_tls_context: Some(context),
        sni: sni.map(Str::to_string).unwrap_or_default(),
        allow_renegotiation: tls.allow_renegotiation,
        ..Default::default()
    })
}

/// The certificate that a service is called with. It is a query, as checking an RSA key is slow.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Presented {
    mesh: Str,
    chain: DataSource,
    key: DataSource,
}

impl Presented {
    fn of(mesh: &Str, given: &Verification) -> Option<Self> {
        let (chain, key) = given.client_cert.clone().zip(given.client_key.clone())?;
        (given.mode != VerificationMode::SkipAll).then(|| Self { mesh: mesh.clone(), chain, key })
    }
}

impl Query for Presented {
    type Output = Result<ClientCertificate, Unfit>;

    fn compute(&self, view: &View<'_>) -> Self::Output {
        let read = |source| read_source(view, &self.mesh, source).ok_or(Unfit::NotPem);
        ClientCertificate::load(&read(&self.chain)?, &read(&self.key)?)
    }
}
