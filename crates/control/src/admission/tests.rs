use serde_json::{Value, json};
use ursa_model::{Registry, ZoneIngress, core_kinds, label, read::Decoder};

use super::*;

async fn admission(role: Role) -> Admission {
    Admission::new(Store::memory(Registry::new(core_kinds())).await.unwrap(), role)
}

fn request(documents: impl IntoIterator<Item = Value>) -> Request {
    let decoder = Decoder::new(Registry::new(core_kinds()));
    let resources = documents.into_iter().map(|document| (decoder.decode(document).unwrap().resource, None)).collect();
    Request { resources, ..Request::default() }
}

fn blamed<T: std::fmt::Debug>(result: Result<T, Error>) -> Vec<(usize, String)> {
    let Err(Error::Invalid(errors)) = result else { panic!("not refused: {result:?}") };
    errors.into_iter().map(|(index, error)| (index, error.field)).collect()
}

fn secure_mesh() -> Value {
    json!({"type": "Mesh", "name": "m", "mtls": {"enabledBackend": "ca", "backends": [{"name": "ca", "type": "builtin"}]}})
}

fn dataplane(mesh: &str, service: &str) -> Value {
    let networking = json!({"address": "10.0.0.1", "inbound": [{"port": 80, "tags": {"kuma.io/service": service}}]});
    json!({"type": "Dataplane", "mesh": mesh, "name": service, "networking": networking})
}

#[tokio::test]
async fn a_mesh_comes_with_its_keys_in_one_commit_and_supplied_ones_win() {
    let first = admission(Role::Global).await;
    let applied = first.apply(request([secure_mesh()])).await.unwrap();
    let secrets: Vec<_> = first.store.snapshot().list(Secret::kind()).cloned().collect();
    assert_eq!((applied.revision, secrets.len()), (1, 3));
    assert_eq!(blamed(first.delete(&secrets[2].key, None, None).await), [(0, "name".into())]);

    let second = admission(Role::Global).await;
    let exported = secrets.iter().map(|secret| serde_json::from_str(&secret.to_document().unwrap()).unwrap());
    second.apply(request(exported.chain([secure_mesh()]))).await.unwrap();
    let copied = second.store.snapshot();
    assert!(secrets.iter().all(|secret| copied.get(&secret.key).unwrap().same_content(secret)));

    second.delete(&Key::global::<Mesh>("m"), None, None).await.unwrap();
    assert_eq!(second.store.snapshot().iter().count(), 0);
}

#[tokio::test]
async fn one_bad_resource_keeps_the_whole_request_out() {
    let zone = admission(Role::Lone("east".into())).await;
    let restricted = json!({"dataplaneProxy": {"restrictions": [{"tags": {"kuma.io/service": "db"}}]}});
    let mesh = json!({"type": "Mesh", "name": "m", "constraints": restricted});
    let result = zone.apply(request([dataplane("m", "web"), mesh, dataplane("m", "db"), dataplane("x", "web")])).await;
    assert_eq!(blamed(result), [(2, "networking.inbound[0].tags".into()), (3, "mesh".into())]);
    assert_eq!(zone.store.snapshot().revision(), 0);
}

#[tokio::test]
async fn applying_again_changes_nothing_and_a_dry_run_only_says_what_would() {
    let zone = admission(Role::Lone("east".into())).await;
    let documents = || request([json!({"type": "Mesh", "name": "m"}), dataplane("m", "web")]);
    let outcomes = |applied: Applied| applied.results.into_iter().map(|(outcome, _)| outcome).collect::<Vec<_>>();
    assert_eq!(outcomes(zone.apply(Request { dry_run: true, ..documents() }).await.unwrap()), [Outcome::Created; 2]);
    assert_eq!(outcomes(zone.apply(documents()).await.unwrap()), [Outcome::Created; 2]);
    assert_eq!(outcomes(zone.apply(documents()).await.unwrap()), [Outcome::Unchanged; 2]);

    let stored = zone.store.snapshot().typed::<Dataplane>("m", "web").unwrap();
    assert!(stored.labels().has(label::ZONE, "east") && stored.networking.inbound[0].tags.has(label::ZONE, "east"));
    assert_eq!(blamed(zone.delete(&Key::global::<Mesh>("m"), None, None).await), [(0, "mesh".into())]);
}

#[tokio::test]
async fn a_zone_cannot_touch_what_global_sent_and_an_ingress_keeps_its_services() {
    let zone = admission(Role::Federated("east".into())).await;
    assert_eq!(blamed(zone.apply(request([secure_mesh()])).await), [(0, "type".into())]);
    let copy = Resource::new("", "key", ursa_model::GlobalSecret::new("a"));
    zone.store.put(copy.clone().with_labels([(label::ORIGIN, label::ORIGIN_GLOBAL)])).await.unwrap();
    assert_eq!(blamed(zone.delete(&copy.key, None, None).await), blamed(zone.put(copy).await));

    let mut ingress = json!({"type": "ZoneIngress", "name": "in", "networking": {"address": "10.0.0.1", "port": 1}});
    let bare = request([ingress.clone()]);
    ingress["availableServices"] = json!([{"mesh": "m", "tags": {"kuma.io/service": "web"}}]);
    zone.apply(request([ingress])).await.unwrap();
    zone.apply(bare).await.unwrap();
    assert_eq!(zone.store.snapshot().typed::<ZoneIngress>("", "in").unwrap().available_services.len(), 1);
}

#[tokio::test]
async fn a_reference_that_leads_nowhere_is_a_warning() {
    let zone = admission(Role::Lone("east".into())).await;
    let spec = json!({"ports": [{"port": 80}]});
    let service = json!({"type": "MeshService", "mesh": "m", "name": "db", "labels": {"team": "red"}, "spec": spec});
    let targets = [
        json!({"kind": "MeshService", "name": "db", "port": 80}),
        json!({"kind": "MeshService", "labels": {"team": "red"}, "port": 80}),
        json!({"kind": "MeshService", "name": "dc", "port": 80}),
        json!({"kind": "MeshService", "name": "db", "port": 81}),
        json!({"kind": "MeshExternalService", "labels": {"team": "red"}, "port": 80}),
    ];
    let mut proxy = dataplane("m", "web");
    proxy["networking"]["outbound"] =
        (1..).zip(targets).map(|(port, to)| json!({"port": port, "backendRef": to})).collect();
    let applied = zone.apply(request([proxy, service, json!({"type": "Mesh", "name": "m"})])).await.unwrap();
    let warned: Vec<_> =
        applied.results[0].1.iter().map(|warning| warning.field.replace("networking.outbound", "")).collect();
    assert_eq!(warned, ["[2].backendRef.name", "[3].backendRef.port", "[4].backendRef.labels"]);
}

#[tokio::test]
async fn a_provided_authority_must_be_there_and_fit_its_key() {
    let global = admission(Role::Global).await;
    let [ca, other] = [0, 1].map(|_| ursa_identity::generate_admin_ca(ursa_model::Timestamp::now()).unwrap());
    let secret =
        |name, pem: &str| json!({"type": "Secret", "mesh": "m", "name": name, "data": ursa_model::Blob::new(pem)});
    let backend =
        json!({"name": "ca", "type": "provided", "conf": {"cert": {"secret": "cert"}, "key": {"secret": "key"}}});
    let mesh = || json!({"type": "Mesh", "name": "m", "mtls": {"enabledBackend": "ca", "backends": [backend]}});
    let with_key = |key| request([mesh(), secret("cert", &ca.cert_pem), secret("key", key)]);
    let without_key = request([mesh(), secret("cert", &ca.cert_pem)]);
    assert_eq!(blamed(global.apply(without_key).await), [(0, "mtls.backends[0].conf.key".into())]);
    assert_eq!(blamed(global.apply(with_key(&other.key_pem)).await), [(0, "mtls.backends[0].conf".into())]);
    global.apply(with_key(&ca.key_pem)).await.unwrap();
}

#[tokio::test]
async fn a_service_applied_again_keeps_what_the_controller_found() {
    let zone = admission(Role::Lone("east".into())).await;
    let service = |spec| {
        request([
            json!({"type": "Mesh", "name": "m"}),
            json!({"type": "MeshService", "mesh": "m", "name": "db", "spec": spec}),
        ])
    };
    zone.apply(service(json!({"state": "Available", "identities": [{"type": "ServiceTag", "value": "db"}]})))
        .await
        .unwrap();
    assert_eq!(zone.apply(service(json!({}))).await.unwrap().results[1].0, Outcome::Unchanged);
}

#[tokio::test]
async fn what_needs_more_of_its_mesh_is_a_warning() {
    let listener = |kind, port| json!({"type": kind, "address": "10.0.0.1", "port": port, "name": format!("p{port}")});
    let networking =
        json!({"address": "10.0.0.1", "listeners": [listener("ZoneIngress", 1), listener("ZoneEgress", 2)]});
    let gate = json!({"type": "Dataplane", "mesh": "m", "name": "gate", "networking": networking});
    let (spire, extension) =
        (json!({"type": "Spire", "spire": {}}), json!({"type": "Extension", "extension": {"name": "x"}}));
    for (mode, provider, labels, expected) in [
        ("Exclusive", &spire, json!({}), ""),
        ("Everywhere", &spire, json!({}), "networking.listeners[0] networking.listeners[1] spec"),
        ("Exclusive", &extension, json!({"app": "other"}), "networking.listeners[1] spec.provider.type"),
    ] {
        let mesh = json!({"type": "Mesh", "name": "m", "meshServices": {"mode": mode}});
        let spec = json!({"selector": {"dataplane": {"matchLabels": labels}}, "provider": provider});
        let identity = json!({"type": "MeshIdentity", "mesh": "m", "name": "id", "spec": spec});
        let zone = admission(Role::Lone("east".into())).await;
        let applied = zone.apply(request([mesh, gate.clone(), identity])).await.unwrap();
        let warned: Vec<_> = applied.results.iter().flat_map(|each| &each.1).map(|each| each.field.as_str()).collect();
        assert_eq!(warned.join(" "), expected);
    }
}

#[tokio::test]
async fn what_an_external_service_cannot_use_is_a_warning() {
    let pair = ursa_identity::generate_admin_ca(ursa_model::Timestamp::now()).unwrap();
    let verification = json!({"caCert": {"secret": "absent"}, "clientCert": {"inlineString": pair.cert_pem}, "clientKey": {"inlineString": "junk"}});
    let spec = json!({"match": {"port": 443}, "endpoints": [{"address": "127.0.0.9", "port": 443}], "tls": {"enabled": true, "verification": verification}});
    let extended = json!({"match": {"port": 443}, "extension": {"type": "lambda", "config": {}}});
    let service = |name, spec| json!({"type": "MeshExternalService", "mesh": "m", "name": name, "spec": spec});
    let documents = [json!({"type": "Mesh", "name": "m"}), service("a", spec), service("b", extended)];
    let applied = admission(Role::Global).await.apply(request(documents)).await.unwrap();
    let warned: Vec<_> = applied.results.iter().flat_map(|each| &each.1).map(|each| each.field.as_str()).collect();
    assert_eq!(warned, ["spec.tls.verification.caCert", "spec.tls.verification.clientKey", "spec.extension"]);
}

#[tokio::test]
async fn a_client_key_must_fit_its_certificate_once_both_are_known() {
    let [own, other] =
        [(); 2].map(|()| ursa_identity::self_signed_server(&["a.test"], ursa_model::Timestamp::now()).unwrap());
    let service = |mode: &str, key: Value| {
        let verification = json!({"mode": mode, "clientCert": {"inlineString": own.cert_pem}, "clientKey": key});
        let spec = json!({"match": {"port": 443}, "tls": {"enabled": true, "verification": verification}});
        json!({"type": "MeshExternalService", "mesh": "m", "name": "pay", "spec": spec})
    };
    let secret = |pem: &str| json!({"type": "Secret", "mesh": "m", "name": "key", "data": ursa_model::Blob::new(pem)});
    let global = admission(Role::Global).await;
    let by_secret = service("Secured", json!({"secret": "key"}));
    global.apply(request([json!({"type": "Mesh", "name": "m"}), by_secret.clone()])).await.unwrap();
    global.apply(request([secret(&other.key_pem)])).await.unwrap();

    let encrypted = own.key_pem.lines().next().unwrap().replace("BEGIN", "BEGIN ENCRYPTED");
    let encrypted = format!("{encrypted}\nMAA=\n{}\n", encrypted.replace("BEGIN", "END"));
    let inline = [&other.key_pem, &encrypted].map(|key| service("Secured", json!({"inlineString": key})));
    for refused in inline.into_iter().chain([by_secret.clone()]) {
        assert_eq!(blamed(global.apply(request([refused])).await), [(0, "spec.tls.verification.clientKey".into())]);
    }
    global.apply(request([service("SkipAll", json!({"secret": "key"}))])).await.unwrap();
    global.apply(request([by_secret, secret(&own.key_pem)])).await.unwrap();
}

#[tokio::test]
async fn a_reference_is_followed_to_what_the_store_holds_at_the_time() {
    let zone = admission(Role::Lone("east".into())).await;
    let warnings = async |backend: Value| {
        let mut caller = dataplane("m", "web");
        caller["networking"]["outbound"] = json!([{"port": 1, "backendRef": backend}]);
        let applied = zone.apply(request([caller])).await.unwrap();
        applied
            .results
            .iter()
            .flat_map(|(_, warnings)| warnings)
            .map(|it| it.reason.clone())
            .collect::<Vec<_>>()
            .join("\n")
    };
    let named = |name: &str, port: u16| json!({"kind": "MeshService", "name": name, "port": port});
    let labelled = |key: &str, value: &str| json!({"kind": "MeshService", "labels": {key: value}, "port": 80});
    let spec = json!({"ports": [{"port": 80}]});
    let service = json!({"type": "MeshService", "mesh": "m", "name": "orders", "labels": {"team": "a"}, "spec": spec});
    zone.apply(request([json!({"type": "Mesh", "name": "m"})])).await.unwrap();
    assert!(warnings(named("orders", 80)).await.contains("known yet"));

    zone.apply(request([service, dataplane("m", "tagged")])).await.unwrap();
    for known in
        [named("orders", 80), named("tagged", 80), labelled("team", "a"), labelled(label::DISPLAY_NAME, "orders")]
    {
        assert_eq!(warnings(known).await, "");
    }
    assert!(warnings(named("order", 80)).await.contains("did you mean orders?"));
    assert!(warnings(named("orders", 81)).await.contains("no port 81"));
    assert!(warnings(labelled("team", "b")).await.contains("with these labels"));

    zone.delete(&Key::of::<ursa_model::MeshService>("m", "orders"), None, None).await.unwrap();
    zone.delete(&Key::of::<Dataplane>("m", "tagged"), None, None).await.unwrap();
    for gone in ["orders", "tagged"] {
        assert!(warnings(named(gone, 80)).await.contains("known yet"));
    }
}

#[tokio::test]
async fn deletions_share_the_commit_and_are_judged_on_what_it_leaves() {
    let zone = admission(Role::Lone("east".into())).await;
    zone.apply(request([secure_mesh(), dataplane("m", "web")])).await.unwrap();
    let deleting = |keys: &[Key], documents: Vec<Value>| Request {
        deletions: keys.iter().map(|key| (key.clone(), None)).collect(),
        ..request(documents)
    };
    let (mesh, web) = (Key::global::<Mesh>("m"), Key::of::<Dataplane>("m", "web"));
    let ca = [Key::of::<Secret>("m", ursa_identity::secret_names::builtin_ca_cert("m", "ca"))];
    assert_eq!(blamed(zone.apply(deleting(&ca, vec![dataplane("m", "db")])).await), [(1, "name".into())]);
    assert_eq!(blamed(zone.apply(deleting(std::slice::from_ref(&mesh), vec![])).await), [(0, "mesh".into())]);

    let plain = deleting(&ca, vec![json!({"type": "Mesh", "name": "m"})]);
    let rehearsed = zone.apply(Request { dry_run: true, ..plain.clone() }).await.unwrap();
    assert_eq!((rehearsed.changes.len(), rehearsed.results[1].0), (2, Outcome::Deleted));
    let applied = zone.apply(plain).await.unwrap();
    assert_eq!((applied.revision, applied.results), (2, rehearsed.results));
    zone.apply(deleting(&[mesh, web], vec![])).await.unwrap();
    assert_eq!(zone.store.snapshot().iter().count(), 0);
}

#[tokio::test]
async fn a_repeated_write_stands_for_its_commit_whatever_a_controller_wrote_since() {
    let zone = admission(Role::Lone("east".into())).await;
    zone.apply(request([json!({"type": "Mesh", "name": "m"})])).await.unwrap();
    let service = json!({"type": "MeshService", "mesh": "m", "name": "web", "spec": {"ports": [{"port": 80}]}});
    let write = async || zone.apply(Request { author: Some("ada".into()), ..request([service.clone()]) }).await;
    let revision = write().await.unwrap().revision;

    let stored = zone.store.snapshot().get(&Key::of::<ursa_model::MeshService>("m", "web")).cloned().unwrap();
    let status = ursa_model::Body::new(<ursa_model::MeshService as Spec>::Status::default());
    zone.store.put(Resource { status: Some(status), ..Resource::clone(&stored) }).await.unwrap();
    assert_eq!((zone.store.snapshot().revision(), write().await.unwrap().revision), (revision + 1, revision));
}

#[tokio::test]
async fn a_list_of_revocations_that_was_not_encoded_is_a_warning() {
    let global = admission(Role::Global).await;
    for (data, warnings) in [("7c9e6679-7425-40de-944b-e07fc1f90ae7", 1), ("N2M5ZTY2Nzk=", 0)] {
        let list = json!({"type": "GlobalSecret", "name": "user-token-revocations", "data": data});
        assert_eq!(global.apply(request([list])).await.unwrap().results[0].1.len(), warnings, "{data}");
    }
}
