use ursa_model::{Registry, core_kinds};

use super::*;

const HOUR: Duration = Duration::from_secs(3600);

async fn tokens() -> (Store, Tokens) {
    let store = Store::memory(Registry::new(core_kinds())).await.unwrap();
    (store.clone(), Tokens::new(store))
}

#[tokio::test]
async fn the_newest_key_signs_and_older_ones_verify_until_removed() {
    let (store, tokens) = tokens().await;
    let claims = DataplaneClaims { mesh: "demo".into(), ..Default::default() };
    assert!(matches!(tokens.issue_dataplane(&claims, HOUR), Err(Error::NoSigningKey(_))));
    let key = |serial| {
        let name = format!("dataplane-token-signing-key-demo-{serial}");
        Resource::new("demo", name, Secret::new(SigningKey::generate_pem().unwrap()))
    };
    let verify = |mesh, token: &str| tokens.verify::<DataplaneClaims>(Realm::Mesh(mesh), token).map(|it| it.claims);
    store.put(key(9)).await.unwrap();
    let old = tokens.issue_dataplane(&claims, HOUR).unwrap();
    store.put(key(10)).await.unwrap();
    assert_eq!(token::key_id(&tokens.issue_dataplane(&claims, HOUR).unwrap()).unwrap(), "10");
    assert_eq!(verify("demo", &old).unwrap(), claims);
    assert!(matches!(verify("other", &old), Err(Error::UnknownKey)));
    assert!(matches!(tokens.verify_user(&old), Err(Error::UnknownKey)));

    let id = tokens.verify::<DataplaneClaims>(Realm::Mesh("demo"), &old).unwrap().id;
    let name = "dataplane-token-revocations-demo";
    for list in [Resource::new("demo", name, Secret::new(&id)), Resource::new("", name, GlobalSecret::new(&id))] {
        store.put(list.clone()).await.unwrap();
        assert!(matches!(verify("demo", &old), Err(Error::Revoked)));
        store.delete(list.key).await.unwrap();
    }
    store.put(key(9)).await.unwrap();
    assert!(matches!(verify("demo", &old), Err(Error::Invalid(Invalid::Signature))));
}

#[tokio::test]
async fn a_zone_verifies_with_the_public_key_alone_and_cannot_issue() {
    let ((global_store, global), (zone_store, zone)) = (tokens().await, tokens().await);
    let private = SigningKey::generate_pem().unwrap();
    let public = SigningKey::load(private.as_bytes()).unwrap().public_pem();
    global_store.put(Resource::new("", "zone-token-signing-key-1", GlobalSecret::new(private))).await.unwrap();
    zone_store.put(Resource::new("", "zone-token-signing-public-key-1", GlobalSecret::new(public))).await.unwrap();
    let claims = ZoneClaims { zone: "east".into(), scope: vec!["ingress".into()] };
    let token = global.issue_zone(&claims, HOUR).unwrap();
    assert_eq!(zone.verify_zone(&token).unwrap(), claims);
    assert!(matches!(zone.issue_zone(&claims, HOUR), Err(Error::NoSigningKey(_))));
}

#[tokio::test]
async fn a_zone_that_has_missed_new_keys_takes_their_tokens_by_the_old_one() {
    let ((global_store, global), (zone_store, zone)) = (tokens().await, tokens().await);
    let keys = [1, 2, 3].map(|serial| {
        let name = format!("dataplane-token-signing-key-demo-{serial}");
        Resource::new("demo", name, Secret::new(SigningKey::generate_pem().unwrap()))
    });
    for key in &keys {
        global_store.put(key.clone()).await.unwrap();
    }
    zone_store.put(keys[0].clone()).await.unwrap();
    let issue = |name: &str| {
        let claims = DataplaneClaims { mesh: "demo".into(), name: name.into(), ..Default::default() };
        global.issue_dataplane(&claims, HOUR).unwrap()
    };
    let (realm, token, other) = (Realm::Mesh("demo"), issue("web"), issue("db"));
    let verify = |token: &str| zone.verify::<DataplaneClaims>(realm, token);
    let admitted = verify(&token).unwrap();
    assert_eq!((admitted.claims.name.as_str(), admitted.key_id.as_str()), ("web", "1"));
    let part = |token: &str, index| token.split('.').nth(index).unwrap().to_owned();
    let spliced = [part(&token, 0), part(&other, 1), part(&other, 2)].join(".");
    assert!(matches!(verify(&spliced), Err(Error::Invalid(Invalid::Signature))));

    zone_store.put(keys[2].clone()).await.unwrap();
    zone_store.delete(keys[0].key.clone()).await.unwrap();
    assert!(realm.check_again(&zone_store.snapshot(), &admitted).is_err(), "the new key has not vouched for it");
    assert_eq!(verify(&token).unwrap().key_id, "3");
}
