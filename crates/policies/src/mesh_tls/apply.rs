use ursa_translate::{
    envoy::tls::{CommonTlsContext, TlsParameters},
    mtls::tls_parameters,
    plan::{ClusterPlan, ListenerPlan, Origin},
    policy::{Inbound, Outbound, Policy, PortRole, Sections},
};

use super::{Cipher, Conf, MeshTls, Mode};

impl Policy for MeshTls {
    type Conf = Conf;
    type RuleConf = Conf;

    const ORDER: u16 = 300;

    fn sections(&self) -> Sections<Self> {
        let confs = self.from.iter().map(|entry| &entry.default).chain(self.rules.iter().map(|rule| &rule.default));
        let for_clients = confs.map(|conf| Conf { mode: None, ..conf.clone() }).filter(|conf| *conf != Conf::default());
        Sections::new(self.target_ref.as_ref()).from(&self.from).rules(&self.rules).implied(for_clients)
    }

    fn outbound_cluster(cx: &Outbound<'_>, plan: &mut ClusterPlan) {
        // The TLS that an egress starts is the external service's, not the mesh's.
        if let Some((conf, tls)) = cx.default::<Self>().zip(plan.tls.as_mut())
            && plan.origin != Origin::Egress
        {
            restrict(&conf, &mut tls.common_tls_context);
        }
    }

    fn inbound(cx: &Inbound<'_>, plan: &mut ListenerPlan) {
        let Some(conf) = cx.conf::<Self>() else { return };
        for tls in plan.chains.iter_mut().filter_map(|chain| chain.tls.as_mut()) {
            restrict(&conf, &mut tls.common_tls_context);
        }
        if let Some(mode) = conf.mode.filter(|_| cx.role == PortRole::Service) {
            plan.set_permissive(mode == Mode::Permissive);
        }
    }
}

fn restrict(conf: &Conf, context: &mut Option<CommonTlsContext>) {
    let listed = conf.tls_ciphers.as_deref().unwrap_or_default();
    let parameters = TlsParameters {
        cipher_suites: listed.iter().chain(&Cipher::stand_ins(listed)).map(ToString::to_string).collect(),
        ..conf.tls_version.as_ref().map(tls_parameters).unwrap_or_default()
    };
    if parameters != TlsParameters::default() {
        context.get_or_insert_default().tls_params = Some(parameters);
    }
}
