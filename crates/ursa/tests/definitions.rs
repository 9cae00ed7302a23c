//! Keeps the chart's custom resource definitions equal to what the kinds say. `UPDATE_EXPECT=1` writes them.
#![cfg(test)]

#[test]
fn the_charts_definitions_are_current() {
    for definition in ursa_k8s::crd::definitions(&ursa::registry()) {
        let plural = definition["spec"]["names"]["plural"].as_str().unwrap();
        let path = format!("{}/../../deploy/helm/ursa/crds/{plural}.yaml", env!("CARGO_MANIFEST_DIR"));
        let yaml = serde_saphyr::to_string(&definition).unwrap();
        expect_test::expect_file![path]
            .assert_eq(&format!("# Generated from the kind's descriptor. Do not edit.\n{yaml}"));
    }
}
