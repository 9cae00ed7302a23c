use ursa_model::{Labels, Str, label};
use ursa_translate::{
    envoy::cluster::cluster::common_lb_config::{LocalityConfigSpecifier, LocalityWeightedLbConfig},
    plan::{ClusterPlan, EndpointsPlan, ListenerPlan},
    policy::{Outbound, Policy, Sections},
};

use super::{Conf, LocalZone, MeshLoadBalancingStrategy, TopologyMode, algorithm, locality, topology};

impl Policy for MeshLoadBalancingStrategy {
    type Conf = Conf;
    type RuleConf = Conf;

    const ORDER: u16 = 400;

    fn sections(&self) -> Sections<Self> {
        let keys = self.to.iter().filter_map(|entry| local_zone(&entry.default)).flat_map(caller_keys);
        Sections::new(self.target_ref.as_ref()).to(&self.to).caller_keys(keys)
    }

    fn outbound_listener(cx: &Outbound<'_>, plan: &mut ListenerPlan) {
        let conf = cx.conf::<Self>().unwrap_or_default();
        for route in plan.http().flat_map(|http| &mut http.routes) {
            let own = cx.route_conf::<Self>(route).map(|conf| algorithm::hash_policies(&conf));
            if let Some(action) = route.action() {
                action.hash_policy =
                    own.filter(|own| !own.is_empty()).unwrap_or_else(|| algorithm::hash_policies(&conf));
            }
        }
    }

    fn outbound_cluster(cx: &Outbound<'_>, plan: &mut ClusterPlan) {
        let Some(conf) = merged(cx) else { return };
        if let Some(balancer) = &conf.load_balancer {
            algorithm::set(balancer, &mut plan.cluster);
        }
        if !cx.destination.is_external() && conf.locality_awareness.as_ref().is_some_and(locality::is_weighted) {
            plan.cluster.common_lb_config.get_or_insert_default().locality_config_specifier =
                Some(LocalityConfigSpecifier::LocalityWeightedLbConfig(LocalityWeightedLbConfig {}));
        }
    }

    fn endpoints(cx: &Outbound<'_>, caller: &Labels, plan: &mut EndpointsPlan) {
        if let Some(conf) = merged(cx).filter(|_| !cx.destination.is_external()) {
            locality::arrange(cx, &conf.locality_awareness.unwrap_or_default(), caller, plan);
        }
    }

    fn egress(cx: &Outbound<'_>, plan: &mut ListenerPlan) {
        Self::outbound_listener(cx, plan);
        plan.clusters.iter_mut().for_each(|cluster| Self::outbound_cluster(cx, cluster));
    }
}

/// Affinity tags and a topology exclude each other, so of the two the one with the higher precedence stays.
fn merged(cx: &Outbound<'_>) -> Option<Conf> {
    let mut conf = cx.conf::<MeshLoadBalancingStrategy>()?;
    let zones = cx.entries::<MeshLoadBalancingStrategy>().filter_map(|(_, conf)| local_zone(conf));
    let last = zones.filter(|zone| zone.topology.is_some() || zone.affinity_tags.is_some()).last();
    if let (Some(last), Some(zone)) = (last, conf.locality_awareness.as_mut().and_then(|each| each.local_zone.as_mut()))
    {
        if last.topology.is_some() {
            zone.affinity_tags = None;
        } else {
            zone.topology = None;
        }
    }
    Some(conf)
}

fn local_zone(conf: &Conf) -> Option<&LocalZone> {
    conf.locality_awareness.as_ref()?.local_zone.as_ref()
}

fn caller_keys(zone: &LocalZone) -> Vec<Str> {
    let mut keys: Vec<Str> = zone.affinity_tags.iter().flatten().map(|tag| tag.key.clone()).collect();
    if let Some(topology) = &zone.topology {
        keys.push(topology::key(topology));
        if topology.mode == Some(TopologyMode::Balanced) {
            keys.extend([label::SERVICE, label::WORKLOAD].map(Str::from));
        }
    }
    keys
}
