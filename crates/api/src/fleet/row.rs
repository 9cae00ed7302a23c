use ursa_model::{
    Dataplane, DataplaneInsight, Kind, Labels, Resource, Spec, Str, Timestamp, ZoneEgress, ZoneEgressInsight,
    ZoneIngress, ZoneIngressInsight, choices,
    dataplane::ListenerType,
    insight::{MtlsInsight, Subscription, subscriptions},
    label, records,
};

use crate::call::Call;

records! {
    pub struct ProxyRow {
        #[always]
        #[serde(rename = "type")]
        pub kind: Str,
        pub mesh: Str,
        #[always]
        pub name: Str,
        #[always]
        pub display_name: Str,
        pub namespace: Str,
        #[always]
        pub zone: Str,
        #[always]
        pub role: Role,
        pub address: Str,
        /// Its `kuma.io/service` values, or else its workload.
        pub services: Vec<Str>,
        #[always]
        pub online: bool,
        /// When it connected or, if it is offline, when it left. Absent if it has never connected.
        pub since: Option<Timestamp>,
        /// A rejection keeps it on old configuration.
        pub rejecting: bool,
        pub launcher_version: Str,
        pub envoy_version: Str,
        pub certificate_expiry: Option<Timestamp>,
        /// It is connected, and its certificate should have been renewed by now.
        pub expiring: bool,
    }
}

choices! {
    pub enum Role {
        Sidecar = "sidecar",
        Gateway = "gateway",
        Ingress = "ingress",
        Egress = "egress",
    }
}

pub(super) struct Member<'a> {
    proxy: &'a Resource,
    insight: Option<&'a Resource>,
    /// `None` on global.
    here: Option<&'a Str>,
}

impl<'a> Member<'a> {
    /// Those that the caller may read, without a zone's copies of other zones' ingresses.
    pub fn all(call: &'a Call, mesh: Option<&'a str>) -> impl Iterator<Item = Self> {
        let kinds = [
            (Dataplane::kind(), DataplaneInsight::kind(), mesh),
            (ZoneIngress::kind(), ZoneIngressInsight::kind(), None),
            (ZoneEgress::kind(), ZoneEgressInsight::kind(), None),
        ];
        let all = kinds.into_iter().flat_map(move |(kind, insights, mesh)| Self::of_kind(call, kind, insights, mesh));
        all.filter(|it| it.here.is_none() || !it.proxy.labels.has(label::ORIGIN, label::ORIGIN_GLOBAL))
    }

    /// Both lists are in the same order, which spares a search for each insight.
    fn of_kind(call: &'a Call, kind: Kind, insights: Kind, mesh: Option<&'a str>) -> impl Iterator<Item = Self> {
        let mut insights = call.snapshot.entries(insights, mesh).peekable();
        call.snapshot.entries(kind, mesh).filter(move |(key, _)| call.may_read(key)).map(move |(key, proxy)| {
            let place = (&key.mesh, &key.name);
            while insights.next_if(|(it, _)| (&it.mesh, &it.name) < place).is_some() {}
            let insight = insights.next_if(|(it, _)| (&it.mesh, &it.name) == place).map(|(_, it)| &**it);
            Self { proxy, insight, here: call.api.settings.zone.as_ref() }
        })
    }

    pub fn zone(&self) -> &'a str {
        self.here.or_else(|| self.proxy.labels.get(label::ZONE)).map_or("", Str::as_str)
    }

    pub fn role(&self) -> Role {
        let Some(dataplane) = self.proxy.spec::<Dataplane>() else {
            return if self.proxy.key.kind.is::<ZoneIngress>() { Role::Ingress } else { Role::Egress };
        };
        match dataplane.networking.listeners.first().map(|listener| listener.r#type) {
            Some(ListenerType::ZoneIngress) => Role::Ingress,
            Some(ListenerType::ZoneEgress) => Role::Egress,
            _ if dataplane.is_gateway() => Role::Gateway,
            _ => Role::Sidecar,
        }
    }

    /// Its open connection, or else the last that it had.
    fn connection(&self) -> Option<&'a Subscription> {
        subscriptions(self.insight?).iter().max_by_key(|it| (it.is_open(), it.connect_time))
    }

    pub fn is_online(&self) -> bool {
        self.connection().is_some_and(Subscription::is_open)
    }

    pub fn is_rejecting(&self) -> bool {
        self.connection().is_some_and(|it| it.is_open() && !it.rejections.is_empty())
    }

    /// The launcher's and Envoy's.
    pub fn versions(&self) -> [&'a str; 2] {
        self.connection()
            .map_or(["", ""], |it| [it.version.kuma_dp.version.as_str(), it.version.envoy.version.as_str()])
    }

    fn certificate(&self) -> Option<&'a MtlsInsight> {
        self.insight?.spec::<DataplaneInsight>()?.mtls.as_ref()
    }

    pub fn certificate_expiry(&self) -> Option<Timestamp> {
        self.certificate()?.certificate_expiration_time
    }

    pub fn is_expiring(&self, now: Timestamp) -> bool {
        self.is_online() && self.certificate().is_some_and(|it| it.is_overdue(now))
    }

    fn address(&self) -> Option<&'a Str> {
        (self.proxy.spec::<Dataplane>().map(|it| &it.networking.address))
            .or_else(|| self.proxy.spec::<ZoneIngress>().map(|it| &it.networking.address))
            .or_else(|| self.proxy.spec::<ZoneEgress>().map(|it| &it.networking.address))
    }

    /// What a search looks through.
    pub fn texts(&self) -> impl Iterator<Item = &'a Str> + use<'a> {
        let tags = self.proxy.spec::<Dataplane>().into_iter().flat_map(Dataplane::tag_sets).flat_map(Labels::iter);
        let values = tags.chain(self.proxy.labels.iter()).map(|(_, value)| value);
        [&self.proxy.key.name].into_iter().chain(self.address()).chain(values)
    }

    pub fn row(&self, now: Timestamp) -> ProxyRow {
        let Resource { key, labels, .. } = self.proxy;
        let mut services: Vec<Str> =
            self.proxy.spec::<Dataplane>().into_iter().flat_map(Dataplane::services).cloned().collect();
        services.sort();
        services.dedup();
        if services.is_empty() {
            services.extend(labels.get(label::WORKLOAD).cloned());
        }
        let [launcher_version, envoy_version] = self.versions().map(Str::new);
        ProxyRow {
            kind: Str::new_static(key.kind.name),
            mesh: key.mesh.clone(),
            name: key.name.clone(),
            display_name: self.proxy.display_name().clone(),
            namespace: labels.value(label::NAMESPACE),
            zone: self.zone().into(),
            role: self.role(),
            address: self.address().cloned().unwrap_or_default(),
            services,
            online: self.is_online(),
            since: self.connection().and_then(|it| it.disconnect_time.or(it.connect_time)),
            rejecting: self.is_rejecting(),
            launcher_version,
            envoy_version,
            certificate_expiry: self.certificate_expiry(),
            expiring: self.is_expiring(now),
        }
    }
}
