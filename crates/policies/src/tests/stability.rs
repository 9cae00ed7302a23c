//! Bytes that must not change, since Envoy drains or breaks a listener when they do.

use std::collections::BTreeSet;

use ursa_envoy::ResourceType;
use ursa_model::{Dataplane, Key};
use ursa_translate::Purpose;

use crate::fixture::{DEMO, Zone, pick, read};

/// Each zone has hash tables with seeds of their own, as separate processes would.
#[test]
fn the_order_in_which_resources_arrive_changes_no_byte() {
    let timeout = |index| {
        format!(
            "{{type: MeshTimeout, mesh: demo, name: t{index}, spec: {{to: [{{targetRef: {{kind: Mesh}}, default: {{idleTimeout: {index}s}}}}]}}}}"
        )
    };
    let instance = |index| {
        format!(
            "{{type: Dataplane, mesh: demo, name: api-{index}, networking: {{address: 127.0.1.{index},
              inbound: [{{port: 80, tags: {{kuma.io/service: api, kuma.io/protocol: http, a: x{index}, b: y, c: z}}}}]}}}}"
        )
    };
    let documents = Vec::from_iter((1..6).flat_map(|index| [timeout(index), instance(index)]).chain([DEMO.to_owned()]));
    let (mut resources, mut random) = (read(&documents.join("\n---\n")), fastrand::Rng::with_seed(19));
    let build = |_| {
        random.shuffle(&mut resources);
        let mut zone = Zone::empty();
        resources.iter().for_each(|resource| zone.put(resource.clone()));
        let config = zone.show(Key::of::<Dataplane>("demo", "web"), Purpose::Serve).0.config;
        let all = ResourceType::ALL.into_iter().flat_map(|of| config.resources(of).iter());
        BTreeSet::from_iter(all.map(|it| (it.name().to_string(), it.hash(), it.render(&config.caller))))
    };
    let distinct = BTreeSet::from_iter((0..10).map(build));
    assert!(distinct.len() == 1 && distinct.iter().all(|built| built.len() > 5));
}

/// Envoy makes a new provider for a secret whose source has changed, and never feeds it. Do not update this.
#[test]
fn the_source_of_every_secret_is_the_same_in_every_release() {
    let web = Zone::demo().show(Key::of::<Dataplane>("demo", "web"), Purpose::Serve);
    for of in [ResourceType::Listener, ResourceType::Cluster] {
        let sources: String = web.names(of).iter().map(|name| pick(&web.get(of, name), "sdsConfig")).collect();
        assert_eq!(BTreeSet::from_iter(sources.lines()), ["{ads:{},resourceApiVersion:V3}"].into());
    }
}
