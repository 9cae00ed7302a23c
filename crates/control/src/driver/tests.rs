use std::future;

use serde_json::json;
use ursa_envoy::{Caller, Holding, ResourceType};
use ursa_model::{Dataplane, Mesh, Registry, Resource, Secret, Spec, Timestamp, core_kinds, status::Lag};
use ursa_store::{Commit, Snapshot, history::Topic, journal::Trace};
use ursa_translate::{World, envoy::endpoint::ClusterLoadAssignment};

use super::{certificates::Signer, served::Served, worker::Outcome, *};

fn resource<S: Spec>(mesh: &str, name: &str, spec: serde_json::Value) -> Resource {
    Resource::new::<S>(mesh, name, serde_json::from_value(spec).unwrap())
}

fn dataplane(name: &str, address: &str) -> Resource {
    let (inbound, outbound) =
        (json!({"port": 80, "tags": {"kuma.io/service": name}}), json!({"port": 1, "tags": {"kuma.io/service": "db"}}));
    resource::<Dataplane>(
        "demo",
        name,
        json!({"networking": {"address": address, "inbound": [inbound], "outbound": [outbound]}}),
    )
}

async fn store_with_web(mesh: serde_json::Value) -> Store {
    let store = Store::memory(Registry::new(core_kinds())).await.unwrap();
    store.put(resource::<Mesh>("", "demo", mesh)).await.unwrap();
    store.put(dataplane("web", "127.0.0.2")).await.unwrap();
    store
}

fn attach_web(driver: &Driver) -> Attachment {
    driver.attach(Key::of::<Dataplane>("demo", "web"), Node::default())
}

async fn wait_for_instances_of_db(attachment: &mut Attachment, count: usize) {
    let instances = |config: &ProxyConfig| {
        let assignment: ClusterLoadAssignment = config.endpoints.get("db").unwrap().decode(&Caller::default()).unwrap();
        assignment.endpoints.iter().map(|locality| locality.lb_endpoints.len()).sum::<usize>()
    };
    attachment
        .config
        .wait_for(|config| config.as_deref().is_some_and(|config| instances(config) == count))
        .await
        .unwrap();
}

#[tokio::test]
async fn nothing_is_served_before_the_store_is_complete() {
    let store = store_with_web(json!({})).await;
    let (complete, completed) = oneshot::channel();
    let driver = Driver::start(&store, Installation::default(), async { completed.await.unwrap() }).unwrap();
    let mut web = attach_web(&driver);
    store.put(dataplane("db", "localhost")).await.unwrap();
    assert!(!driver.is_ready() && web.config.borrow().is_none());

    complete.send(()).unwrap();
    web.config.changed().await.unwrap();
    let first = web.config.borrow().clone().unwrap();
    let assignment: ClusterLoadAssignment = first.endpoints.get("db").unwrap().decode(&first.caller).unwrap();
    assert_eq!(assignment.endpoints.len(), 1, "the host name was resolved first");
    assert!(driver.is_ready());
}

#[tokio::test]
async fn a_proxy_keeps_its_configuration_when_its_resource_goes_and_outlives_an_older_stream() {
    let store = store_with_web(json!({})).await;
    let driver = Driver::start(&store, Installation::default(), future::ready(())).unwrap();
    let (older, mut newer) = (attach_web(&driver), attach_web(&driver));
    drop(older);
    store.put(dataplane("db", "127.0.0.3")).await.unwrap();
    wait_for_instances_of_db(&mut newer, 1).await;

    store.delete(Key::of::<Dataplane>("demo", "web")).await.unwrap();
    assert_eq!(driver.show(Key::of::<Dataplane>("demo", "web"), false).await.unwrap(), None);
    assert!(!newer.config.has_changed().unwrap());
}

#[tokio::test]
async fn a_proxy_whose_resource_comes_back_is_behind_on_what_changed_meanwhile() {
    let store = store_with_web(json!({})).await;
    let driver = Driver::start(&store, Installation::default(), future::ready(())).unwrap();
    let mut web = attach_web(&driver);
    web.config.changed().await.unwrap();
    store.delete(Key::of::<Dataplane>("demo", "web")).await.unwrap();
    let missed = store.put(dataplane("db", "127.0.0.3")).await.unwrap().revision;
    driver.caught_up().await;
    store.put(dataplane("web", "127.0.0.2")).await.unwrap();
    assert_eq!(lag(&driver, missed, Steps::default()).await, Some(Lag::Unanswered));
}

async fn lag(driver: &Driver, revision: u64, steps: Steps) -> Option<Lag> {
    let brief = Brief { revisions: Trace::at(revision).revisions, steps, ..Brief::default() };
    let Survey { trails, sought } = driver.survey(brief).await.unwrap();
    trails[0].lag(&sought, false)
}

/// A proxy that has accepted its first configuration, and lacks one commit to both `db` and `sibling`.
struct Lagging {
    store: Store,
    driver: Driver,
    web: Attachment,
}

impl Lagging {
    async fn new() -> Self {
        let store = store_with_web(json!({})).await;
        let driver = Driver::in_task(&store, Installation::default(), future::ready(()));
        let mut this = Self { web: attach_web(&driver), store, driver };
        this.web.config.changed().await.unwrap();
        this.accept_all();
        this.apply([dataplane("db", "127.0.0.3"), dataplane("sibling", "127.0.0.9")]).await;
        this.driver.caught_up().await;
        this
    }

    fn accept_all(&self) {
        let (trail, serial) = (self.web.trail.borrow().clone(), self.web.config.borrow().as_ref().unwrap().serial);
        trail.unwrap().holds(0, ResourceType::ALL.map(|of| Holding::whole(of, serial)).into());
    }

    async fn apply<const N: usize>(&self, resources: [Resource; N]) -> u64 {
        let mut commit = Commit::new();
        resources.into_iter().for_each(|resource| _ = commit.by("ann").put(resource));
        self.store.commit(commit).await.unwrap().revision
    }

    async fn lag(&self, revision: u64) -> Option<Lag> {
        let edits = self.store.edits(Topic::Commit(revision)).await.unwrap();
        lag(&self.driver, revision, Steps::of(edits.iter().map(|edit| &edit.change))).await
    }
}

/// It differs from [`dataplane`] in nothing that a caller is told.
fn calling_nobody(name: &str, address: &str) -> Resource {
    let usual = dataplane(name, address);
    Resource { spec: usual.spec.clone().edited(|it: &mut Dataplane| it.networking.outbound.clear()), ..usual }
}

#[tokio::test]
async fn a_change_that_is_undone_wholly_or_partly_before_it_is_translated_waits_for_whoever_lacks_the_one_before() {
    for undoing in [dataplane, calling_nobody] {
        for (name, address, expected) in [("db", "127.0.0.3", Some(Lag::Unanswered)), ("other", "127.0.0.8", None)] {
            let proxy = Lagging::new().await;
            proxy.apply([dataplane("other", "127.0.0.8")]).await;
            proxy.driver.caught_up().await;
            // Commits that arrive together are published together.
            let pair = tokio::join!(proxy.apply([dataplane(name, "127.0.0.4")]), proxy.apply([undoing(name, address)]));
            for revision in [pair.0, pair.1] {
                assert_eq!(lag(&proxy.driver, revision, Steps::default()).await, None, "translation saw no change");
                assert_eq!(proxy.lag(revision).await, expected);
            }
            proxy.accept_all();
            proxy.apply([dataplane(name, "127.0.0.5")]).await;
            assert_eq!(proxy.lag(pair.0).await, None, "a later change does not count");
        }
    }
}

#[tokio::test]
async fn a_harmless_change_waits_only_for_whoever_surely_lacks_an_earlier_one_to_the_same_resource() {
    let proxy = Lagging::new().await;
    let (harmless, _) =
        tokio::join!(proxy.apply([calling_nobody("db", "127.0.0.3")]), proxy.apply([dataplane("other", "127.0.0.8")]));
    assert_eq!(proxy.lag(harmless).await, None, "it may be the sibling that web lacks");

    proxy.accept_all();
    proxy.apply([dataplane("db", "127.0.0.5")]).await;
    proxy.driver.caught_up().await;
    let harmless = proxy.apply([calling_nobody("db", "127.0.0.5")]).await;
    assert_eq!(proxy.lag(harmless).await, Some(Lag::Unanswered), "it is db that web lacks");
}

async fn store_with_brief_certificates() -> Store {
    let backend = json!({"name": "ca", "type": "builtin", "dpCert": {"rotation": {"expiration": "3s"}}});
    let store = store_with_web(json!({"mtls": {"enabledBackend": "ca", "backends": [backend]}})).await;
    let ca = ursa_identity::generate_mesh_ca("demo", 2048, Timestamp::now(), ursa_identity::CA_LIFETIME).unwrap();
    store.put(Resource::new("demo", "demo.ca-builtin-cert-ca", Secret::new(ca.cert_pem))).await.unwrap();
    store.put(Resource::new("demo", "demo.ca-builtin-key-ca", Secret::new(ca.key_pem))).await.unwrap();
    store
}

#[tokio::test]
async fn a_certificate_is_renewed_before_it_expires() {
    let store = store_with_brief_certificates().await;
    let driver = Driver::start(&store, Installation::default(), future::ready(())).unwrap();

    let mut web = attach_web(&driver);
    let first = web.config.wait_for(Option::is_some).await.unwrap().clone().unwrap();
    let names: Vec<_> = first.secrets.iter().map(|secret| secret.name().as_str()).collect();
    assert_eq!(names, ["identity_cert:secret:demo", "mesh_ca:secret:demo"]);

    web.config.changed().await.unwrap();
    let second = web.config.borrow().clone().unwrap();
    assert_eq!(second.secrets.changed_since(&first.secrets), ["identity_cert:secret:demo"]);
    assert_eq!((&second.listeners, &second.clusters), (&first.listeners, &first.clusters));
    assert_eq!(web.certificate.borrow().as_ref().unwrap().backend, "ca");
}

#[tokio::test]
async fn a_deleted_proxy_gets_no_certificate_until_it_is_back() {
    /// Takes a step, and counts the certificates that it asks for.
    async fn signed(served: &mut Served, step: impl FnOnce(&mut Served, &Signer)) -> usize {
        let ((report, mut outcomes), mut count) = (mpsc::unbounded_channel(), 0);
        step(served, &Signer::new(report));
        while let Some(Outcome::Issued(_, issued)) = outcomes.recv().await {
            served.issued(*issued);
            count += 1;
        }
        count
    }
    let (snapshot, mut world) = (store_with_brief_certificates().await.snapshot(), World::new(Installation::default()));
    for change in snapshot.changes_since(&Snapshot::default()) {
        world.apply(None, change.new.as_ref());
    }
    world.engine.settle();
    let (key, node) = (Key::of::<Dataplane>("demo", "web"), Hashed::new(Node::default()));
    let proxy = Proxy { key, node, purpose: Purpose::Serve };
    let served = &mut Served::new(proxy.clone(), world.engine.watch(&proxy), Bell::default());
    let translation = world.engine.value(&served.watch);
    let exist =
        |served: &mut Served, signer: &Signer| served.translated(translation.clone(), &Cause::default(), signer);
    let renew = |served: &mut Served, signer: &Signer| served.renew(served.renewal().unwrap(), signer);

    assert_eq!(signed(served, exist).await, 1);
    assert_eq!(signed(served, |served, signer| served.translated(Arc::new(None), &Cause::default(), signer)).await, 0);
    assert_eq!(signed(served, renew).await, 0);
    assert_eq!(signed(served, exist).await, 1);
    assert_eq!(signed(served, renew).await, 1);
}
