use std::time::Duration;

use jiff::Timestamp;
use rustls::pki_types::{CertificateDer, pem::PemObject};
use serde_json::json;
use x509_parser::parse_x509_certificate;

use crate::{token::*, *};

const HOUR: Duration = Duration::from_secs(3600);
const NOW: Timestamp = Timestamp::constant(1_800_000_000, 0);

fn load(ca: &Certified) -> Result<Authority, Error> {
    Authority::load(ca.bundle().as_bytes(), ca.bundle().as_bytes())
}

#[test]
fn rsa_and_ec_authorities_issue_workload_certificates() {
    let rsa = generate_mesh_ca("demo", DEFAULT_RSA_BITS, NOW, CA_LIFETIME).unwrap();
    assert!(rsa.key_pem.starts_with("-----BEGIN RSA PRIVATE KEY-----\n"));
    for ca in [rsa, self_signed_server(&["localhost"], NOW).unwrap()] {
        let authority = load(&ca).unwrap();
        assert_eq!(authority.cert_pem(), ca.cert_pem);
        let names = workload_sans("demo", [("team", "é b"), ("kuma.io/service", "web")]);
        let leaf = authority.issue(&names, NOW, HOUR).unwrap();
        let expected = ["spiffe://demo/web", "kuma://kuma.io/service/web", "kuma://team/%C3%A9%20b"];
        assert_eq!(subject_names(leaf.cert_pem.as_bytes()).unwrap(), expected.map(|uri| San::Uri(uri.into())));

        let der = |pem: &str| CertificateDer::from_pem_slice(pem.as_bytes()).unwrap();
        let (root, issued) = (der(&ca.cert_pem), der(&leaf.cert_pem));
        let (root, issued) = (parse_x509_certificate(&root).unwrap().1, parse_x509_certificate(&issued).unwrap().1);
        assert_eq!(issued.issuer().as_raw(), root.subject().as_raw());
        assert_eq!(issued.validity().not_after.timestamp(), (NOW + HOUR).as_second());
        assert!(matches!(load(&leaf), Err(Error::NotAnAuthority)));
    }
}

#[test]
fn a_faulty_authority_is_refused_with_the_reason() {
    let [one, other] = [(); 2].map(|()| self_signed_server(&["localhost"], NOW).unwrap());
    let (cert, key) = (one.cert_pem.as_bytes(), one.key_pem.as_bytes());
    assert!(matches!(Authority::load(cert, other.key_pem.as_bytes()), Err(Error::KeyMismatch)));
    assert!(matches!(Authority::load(cert, b"junk"), Err(Error::BadPrivateKey)));
    assert!(matches!(Authority::load(b"junk", key), Err(Error::NoCertificate)));
    assert!(matches!(load(&one).unwrap().issue(&[], NOW, Duration::MAX), Err(Error::Lifetime)));
    assert!(matches!(VerifyingKey::load(key), Err(Error::BadRsaKey)));
}

#[test]
fn a_token_verifies_with_its_own_key_and_in_its_own_time() {
    let pem = SigningKey::generate_pem().unwrap();
    let key = SigningKey::load(pem.as_bytes()).unwrap();
    let claims = ZoneClaims { zone: "east".into(), scope: vec!["cp".into()] };
    let token = issue(&claims, (&key, "7"), None, NOW, HOUR).unwrap();
    assert_eq!(key_id(&token).unwrap(), "7");

    let bare = pem::parse(&pem).unwrap().into_contents();
    for secret in [pem.as_bytes(), key.public_pem().as_bytes(), &bare] {
        let key = VerifyingKey::load(secret).unwrap();
        let at = |now| verify::<ZoneClaims>(&token, &key, now).map(|token| token.claims);
        assert_eq!(at(NOW), Ok(claims.clone()));
        assert_eq!(at(NOW + HOUR), Err(Invalid::Expired));
        assert_eq!(at(NOW - HOUR), Err(Invalid::NotYetValid));
    }
    let stranger = VerifyingKey::load(SigningKey::generate_pem().unwrap().as_bytes()).unwrap();
    assert_eq!(verify::<ZoneClaims>(&token, &stranger, NOW), Err(Invalid::Signature));
    assert_eq!(verify::<ZoneClaims>("not-a-token", &stranger, NOW), Err(Invalid::Malformed));
}

#[test]
fn claims_are_capitalised_and_may_be_null() {
    let written = json!({"Name": "web", "Mesh": "demo", "Tags": null, "Type": "", "exp": 5, "jti": "id"});
    let token: Token<DataplaneClaims> = serde_json::from_value(written).unwrap();
    assert_eq!((token.claims.name.as_str(), token.expires, token.id.as_str()), ("web", Some(5), "id"));
}

#[test]
fn revocation_lists_are_read_as_people_write_them() {
    for list in ["a,b\n", "b, a", "a\r\nb\r\n", "\u{feff}B"] {
        assert!(is_revoked(list.as_bytes(), "b"), "{list:?}");
    }
    assert!(!is_revoked(b"ab,", "b"));
    assert!(!is_revoked(b"ab,", ""));
}
