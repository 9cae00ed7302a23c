//! Answers the REST API's questions about what applies to what, with translation's own rules.

use std::sync::Arc;

use serde_json::to_string;
use ursa_api::ports::{self, Question};
use ursa_model::{Dataplane, HostnameGenerator, Key, Mesh, Resource, Spec, Str, Typed, service::Selector};
use ursa_policies::mesh_metric::{self, MeshMetric, Prometheus, TlsMode};
use ursa_store::Snapshot;
use ursa_translate::{
    Installation,
    inspect::{Inspector, policies_selecting, selected_by},
    service,
};

pub struct Matching(pub Installation);

impl Matching {
    fn policies_in<'a>(&self, snapshot: &'a Snapshot, mesh: &str) -> Vec<&'a Arc<Resource>> {
        self.0.policies.iter().flat_map(|policy| snapshot.list_in(policy.kind, mesh)).collect()
    }
}

impl ports::Matching for Matching {
    fn ask(
        &self,
        snapshot: &Snapshot,
        dataplane: &Arc<Resource>,
        question: &Question,
    ) -> Option<serde_json::Result<String>> {
        let mesh = &dataplane.key.mesh;
        let resources = Inspector::kinds(&self.0).flat_map(|kind| snapshot.list_in(kind, mesh));
        let resources = resources.chain(snapshot.get(&Key::global::<Mesh>(mesh.clone())));
        let mut inspector = Inspector::new(self.0.clone(), Typed::new(dataplane)?, resources);
        Some(match question {
            Question::Rules => to_string(&inspector.rules()),
            Question::Attachments => to_string(&inspector.attachments()),
            Question::Layout => to_string(&inspector.layout()),
            Question::ProxyPolicies => to_string(&inspector.proxy_policies()),
            Question::InboundPolicies(inbound) => to_string(&inspector.inbound_policies(&inbound.section)?),
            Question::OutboundPolicies { outbound, route } => {
                to_string(&inspector.outbound_policies(outbound, route.as_deref()))
            }
            Question::Routes(outbound) => to_string(&inspector.routes(outbound)),
        })
    }

    fn policies(&self, snapshot: &Snapshot, dataplane: &Arc<Resource>) -> Vec<Arc<Resource>> {
        let policies = self.policies_in(snapshot, &dataplane.key.mesh);
        Typed::new(dataplane).map(|dataplane| policies_selecting(&self.0, &dataplane, &policies)).unwrap_or_default()
    }

    fn selected(&self, snapshot: &Snapshot, policy: &Arc<Resource>) -> Vec<Arc<Resource>> {
        let mesh = &policy.key.mesh;
        selected_by(&self.0, policy, &self.policies_in(snapshot, mesh), snapshot.list_in(Dataplane::kind(), mesh))
    }

    fn serves(&self, selector: &Selector, dataplane: &Resource) -> bool {
        service::selects(selector, dataplane)
    }

    fn hostname(&self, generator: &HostnameGenerator, service: &Resource, zone: &Str) -> Option<Str> {
        service::hostname(generator, service, zone)?.ok()
    }

    fn metrics_pages(&self, snapshot: &Snapshot, mesh: &str) -> Vec<ports::MetricsPage> {
        let policies: Vec<_> = snapshot.list_in(MeshMetric::kind(), mesh).collect();
        let pages = mesh_metric::pages(&self.0, &policies, snapshot.all_in(mesh)).into_iter();
        let describe = |(dataplane, Prometheus { client_id, port, path, tls })| {
            let has_tls = tls.is_some_and(|tls| tls.mode != TlsMode::Disabled);
            ports::MetricsPage { dataplane, client_id, port, path, has_tls }
        };
        pages.map(describe).collect()
    }
}
