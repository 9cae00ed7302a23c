//! A rotation on a store that writes one object at a time.

use anyhow::{Result, ensure};
use serde_json::json;
use ursa_e2e::{Cluster, ControlPlane, eventually, identified};
use ursa_model::Blob;

#[tokio::test(flavor = "multi_thread")]
async fn a_zone_follows_the_rotation_of_its_generated_authority() -> Result<()> {
    let cluster = Cluster::start().await?;
    cluster.install_definitions()?;
    let mut global = ControlPlane::global()?;
    global.start().await?;
    let mut zone = global.zone("east").await?;
    cluster.host(&mut zone)?;
    zone.start().await?;
    global.apply(identified::MESH)?;
    let signer = async || {
        let secret = zone.get("/meshes/shop/secrets/all-root-ca").await?;
        Ok(String::from_utf8(serde_json::from_value::<Blob>(secret["data"].clone())?.to_vec())?)
    };
    let first = eventually(signer).await?;

    global.says("rotate ca --mesh=shop --identity=all --pause=200ms --wait=1m", "", 0, "no rotation left")?;
    let last = signer().await?;
    assert_ne!(last, first);
    eventually(async || {
        let trust = zone.get("/meshes/shop/meshtrusts").await?["items"][0].take();
        ensure!(trust["spec"]["caBundles"] == json!([{"type": "Pem", "pem": {"value": last}}]), "{trust}");
        ensure!(trust["status"]["rotation"].is_null(), "{trust}");
        ensure!(!zone.get_text("/meshes/shop/secrets").await?.contains("next-authority"));
        Ok(())
    })
    .await
}
