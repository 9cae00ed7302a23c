//! What a control plane in a pod keeps in Kubernetes, whatever its store: its certificate, and the admin's token.

use std::{convert::Infallible, fs, io::Write};

use anyhow::{Context, Result};
use ursa_identity::{Authority, CA_LIFETIME, San, secret_names::ADMIN_USER_TOKEN};
use ursa_k8s::install::{SecretData, settle_secret};
use ursa_model::{GlobalSecret, Timestamp};

use super::{Core, kubernetes};
use crate::settings::Settings;

const CA_CERT: &str = "ca.crt";
const CA_KEY: &str = "ca.key";
const CERT: &str = "tls.crt";
const KEY: &str = "tls.key";

/// If the settings name a Secret for it, makes the certificate there the general one.
pub(super) async fn adopt_certificate(mut settings: Settings) -> Result<Settings> {
    let Some(name) = settings.certificate_secret.clone().filter(|_| settings.tls_cert_file.is_none()) else {
        return Ok(settings);
    };
    let (client, names) = (kubernetes::client().await?, names(&settings));
    let data = settle_secret(&client, &settings.system_namespace, &name, |data| certified(data, &names)).await;
    let data = data.with_context(|| format!("the Secret {name} is damaged; delete it to get a new certificate"))?;

    let folder = settings.work_dir()?;
    let write = |key: &str| -> Result<_> {
        fs::create_dir_all(&folder)?;
        let mut file = tempfile::NamedTempFile::new_in(&folder)?;
        file.write_all(data.get(key).map_or(&[], Vec::as_slice))?;
        file.persist(folder.join(key))?;
        Ok(Some(folder.join(key)))
    };
    let written = || anyhow::Ok((write(CERT)?, write(KEY)?, write(CA_CERT)?));
    (settings.tls_cert_file, settings.tls_key_file, settings.ca_file) =
        written().with_context(|| format!("cannot keep a certificate in {}", folder.display()))?;
    Ok(settings)
}

fn names(settings: &Settings) -> Vec<San> {
    let service = format!("{}.{}", settings.service_name, settings.system_namespace);
    let in_cluster = ["", ".svc", ".svc.cluster.local"].map(|domain| format!("{service}{domain}"));
    // A port that is forwarded has the last two.
    let all = in_cluster.iter().chain(&settings.tls_names).map(String::as_str).chain(["localhost", "127.0.0.1"]);
    all.map(San::host).collect()
}

/// The CA is made once, so that whoever trusts it is never cut off. The certificate is made again only to add a name.
fn certified(mut data: SecretData, names: &[San]) -> Result<SecretData> {
    let now = Timestamp::now();
    if !data.contains_key(CA_CERT) {
        let root = ursa_identity::self_signed_server(&[""; 0], now)?;
        data = [(CA_CERT.into(), root.cert_pem.into()), (CA_KEY.into(), root.key_pem.into())].into();
    }
    let present = data.get(CERT).filter(|_| data.contains_key(KEY));
    let present = present.and_then(|pem| ursa_identity::subject_names(pem).ok()).unwrap_or_default();
    if !names.iter().all(|name| present.contains(name)) {
        let part = |key| data.get(key).with_context(|| format!("it has no {key}"));
        let issued = Authority::load(part(CA_CERT)?, part(CA_KEY)?)?.issue(names, now, CA_LIFETIME)?;
        data.extend([(CERT.into(), issued.cert_pem.into()), (KEY.into(), issued.key_pem.into())]);
    }
    Ok(data)
}

/// With loopback not trusted, a token that is only in the database could never be fetched.
pub(super) async fn share_admin_token(Core { settings, store, tasks, .. }: &Core) -> Result<()> {
    let Some(name) = settings.admin_token_secret.clone() else { return Ok(()) };
    let (client, namespace) = (kubernetes::client().await?, settings.system_namespace.clone());
    let share = async move |token: Option<Vec<u8>>| {
        let Some(token) = token else { return };
        let content = |_| Ok::<_, Infallible>([("value".into(), token.clone())].into());
        let Ok(_) = settle_secret(&client, &namespace, &name, content).await;
    };
    let token = |snapshot: &ursa_store::Snapshot| {
        snapshot.typed::<GlobalSecret>("", ADMIN_USER_TOKEN).map(|secret| secret.data.to_vec())
    };
    let (mut snapshots, mut shared) = (store.watch(), token(&store.snapshot()));
    share.clone()(shared.clone()).await;
    tasks.drop_on_stop(async move {
        while let Ok(latest) = snapshots.wait_for(|now| token(now) != shared).await.map(|now| token(&now)) {
            shared = latest;
            share.clone()(shared.clone()).await;
        }
    });
    Ok(())
}

#[test]
fn a_certificate_changes_only_to_gain_a_name_and_keeps_its_ca() -> Result<()> {
    let [zone, public] = ["zone.mesh.svc", "192.0.2.7"].map(San::host);
    let first = certified(SecretData::new(), std::slice::from_ref(&zone))?;
    assert!(certified(first.clone(), std::slice::from_ref(&zone))? == first);

    let both = [zone, public];
    let second = certified(first.clone(), &both)?;
    assert_eq!(ursa_identity::subject_names(&second[CERT])?, both);
    assert!(second[CA_CERT] == first[CA_CERT]);
    assert!(certified(second.clone(), &both[..1])? == second, "a replica that is being replaced undoes nothing");
    Ok(())
}
