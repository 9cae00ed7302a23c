use crate::fixture::{Zone, pick};

#[test]
fn an_unresolved_backend_fails_its_share_of_the_requests() {
    for (lost, served, expected) in
        [(1, 0, ["{status:500}\n", ""]), (1, 3, ["{status:500}\n", "{numerator:25}\n"]), (0, 3, ["", ""])]
    {
        let route = format!(
            "to: [{{targetRef: {{kind: MeshService, name: api}}, rules: [{{matches: [{{path: {{type: PathPrefix, value: /}}}}],
              default: {{backendRefs: [{{kind: MeshService, name: kuma.io/unresolved-backend, weight: {lost}}},
              {{kind: MeshService, name: api, weight: {served}}}]}}}}]}}]"
        );
        let listener =
            Zone::demo().policy("MeshHTTPRoute", "split", &route).proxy("web").listener("outbound:127.0.0.1:1001");
        assert_eq!(["directResponse", "defaultValue"].map(|field| pick(&listener, field)), expected);
    }
}
