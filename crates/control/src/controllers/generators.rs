//! The HostnameGenerators that a control plane starts with.

use ursa_model::{
    HostnameGenerator, Labels, Resource, Str,
    common::LabelSelector,
    hostname_generator::Selector,
    label::{ENV, ORIGIN, ORIGIN_GLOBAL, ORIGIN_ZONE},
};

const HEADLESS: &str = "k8s.kuma.io/is-headless-service";
const POD_NAME: &str = r#"{{ label "statefulset.kubernetes.io/pod-name" }}.{{ label "k8s.kuma.io/service-name" }}"#;

/// Global's name what zones receive from it, and a zone's name what is written there.
pub fn default_generators(is_global: bool) -> Vec<Resource> {
    let origin = if is_global { ORIGIN_GLOBAL } else { ORIGIN_ZONE };
    let having = |more: &[(&str, &str)]| {
        let match_labels = Labels::from_iter(more.iter().copied()).with(ORIGIN, origin);
        Some(LabelSelector { match_labels: Some(match_labels) })
    };
    let services = |more: &[(&str, &str)]| Selector { mesh_service: having(more), ..Selector::default() };
    let external = Selector { mesh_external_service: having(&[]), ..Selector::default() };
    let generator = |name: &str, selector, host: &str| {
        let template = Str::from(format!("{host}.mesh.local"));
        Resource::new("", name, HostnameGenerator { selector, template, extension: None })
    };
    if !is_global {
        let own = [
            generator("local-mesh-external-service", external, "{{ .DisplayName }}.extsvc"),
            generator("local-universal-mesh-service", services(&[]), "{{ .DisplayName }}.svc"),
        ];
        return own.map(|generator| generator.with_labels([(ORIGIN, ORIGIN_ZONE)])).into();
    }
    let multi_zone = Selector { mesh_multi_zone_service: having(&[]), ..Selector::default() };
    let kubernetes = |headless| services(&[(ENV, "kubernetes"), (HEADLESS, headless)]);
    let in_namespace = |name: &str| format!("{name}.{}", "{{ .Namespace }}.svc.{{ .Zone }}");
    vec![
        generator("synced-mesh-multi-zone-service", multi_zone, "{{ .DisplayName }}.mzsvc"),
        generator("synced-mesh-external-service", external, "{{ .DisplayName }}.extsvc"),
        generator(
            "synced-universal-mesh-service",
            services(&[(ENV, "universal")]),
            "{{ .DisplayName }}.svc.{{ .Zone }}",
        ),
        generator("synced-kube-mesh-service", kubernetes("false"), &in_namespace("{{ .DisplayName }}")),
        generator("synced-headless-kube-mesh-service", kubernetes("true"), &in_namespace(POD_NAME)),
    ]
}
