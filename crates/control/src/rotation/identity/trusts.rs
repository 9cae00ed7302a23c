//! What a rotation does to a MeshTrust. It goes by single certificates, as two chains may end in the same root.

use ursa_identity::certificates_pem;
use ursa_model::{
    MeshTrust, Str,
    identity::{CaBundle, CaBundleType, Handover, InlineText},
};

/// From `signer`, and from whatever an `earlier` rotation was replacing or had added, to `next`.
pub(crate) fn handover(id: &Str, next: &str, signer: &str, earlier: Option<&Handover>) -> Handover {
    let (kept, mut retired) = (certificates(next), Vec::new());
    let earlier = earlier.into_iter().flat_map(|it| [it.retired.as_str(), it.next.as_str()]);
    for certificate in earlier.chain([signer]).flat_map(certificates) {
        if !kept.contains(&certificate) && !retired.contains(&certificate) {
            retired.push(certificate);
        }
    }
    Handover { id: id.clone(), next: next.into(), retired: retired.concat() }
}

/// Whether `trust` lists a certificate that is going, and so will refuse the proxies unless it gets the next.
pub(crate) fn depends_on(trust: &MeshTrust, handover: &Handover) -> bool {
    let listed = listed(trust);
    certificates(&handover.retired).iter().any(|retired| listed.contains(retired))
}

pub(crate) fn lists(trust: &MeshTrust, pem: &str) -> bool {
    let listed = listed(trust);
    certificates(pem).iter().all(|certificate| listed.contains(certificate))
}

pub(crate) fn add(trust: &mut MeshTrust, pem: &str) {
    if !lists(trust, pem) {
        trust.ca_bundles.push(CaBundle { r#type: CaBundleType::Pem, pem: Some(InlineText { value: pem.into() }) });
    }
}

/// Leaves a bundle as it was written unless it holds one of `pem`.
pub(crate) fn remove(trust: &mut MeshTrust, pem: &str) {
    let going = certificates(pem);
    trust.ca_bundles.retain_mut(|bundle| {
        let Some(text) = &mut bundle.pem else { return true };
        let (gone, kept): (Vec<_>, Vec<_>) = certificates(&text.value).into_iter().partition(|it| going.contains(it));
        if !gone.is_empty() {
            text.value = kept.concat();
        }
        gone.is_empty() || !kept.is_empty()
    });
}

fn listed(trust: &MeshTrust) -> Vec<String> {
    trust.ca_bundles.iter().filter_map(|bundle| bundle.pem.as_ref()).flat_map(|pem| certificates(&pem.value)).collect()
}

fn certificates(pem: &str) -> Vec<String> {
    let canonical = certificates_pem(pem.as_bytes()).unwrap_or_default();
    canonical.split_inclusive("-----END CERTIFICATE-----\n").map(String::from).collect()
}
