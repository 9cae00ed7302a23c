//! The planner with the real admission and kinds, over a store in memory.

mod pods;
mod routes;

use serde_json::{Value, json};
use ursa_k8s::{
    convert::objects::{Object, Sort},
    reconcile::Planner,
};
use ursa_model::{Mesh, Resource, Timestamp};
use ursa_store::Store;

struct Zone {
    store: Store,
    planner: Planner,
    /// Each as the object's name and the message.
    faults: Vec<String>,
    /// The last status that each route was given.
    status: Option<Value>,
}

impl Zone {
    /// It has the meshes `tags`, `both` and `services`, each with a namespace of that name.
    async fn new() -> Self {
        let store = Store::memory(crate::registry()).await.unwrap();
        let mut zone = Self::over(store);
        for (name, mode) in [("tags", "Disabled"), ("both", "Everywhere"), ("services", "Exclusive")] {
            zone.set_mesh(name, json!({"meshServices": {"mode": mode}})).await;
            let labels = json!({"kuma.io/mesh": name, "kuma.io/sidecar-injection": "enabled"});
            zone.put(&json!({"kind": "Namespace", "metadata": {"name": name, "labels": labels}}));
        }
        zone
    }

    fn over(store: Store) -> Self {
        let variables = [("URSA_MULTIZONE_ZONE_NAME".into(), "east".into())].into();
        Self { planner: crate::planner(&variables, store.clone()).unwrap(), store, faults: Vec::new(), status: None }
    }

    async fn set_mesh(&self, name: &str, spec: Value) {
        self.store.put(Resource::new("", name, serde_json::from_value::<Mesh>(spec).unwrap())).await.unwrap();
    }

    fn put(&mut self, object: &Value) {
        let sort = Sort::ALL.into_iter().find(|sort| object["kind"] == sort.api_resource().kind).unwrap();
        self.planner.put(sort, Object::read(sort, object.clone()).unwrap());
    }

    /// Puts the objects, and writes until there is nothing left to write. Returns the number of writes.
    async fn apply(&mut self, objects: &[&Value]) -> usize {
        objects.iter().for_each(|object| self.put(object));
        let mut written = 0;
        for _ in 0..4 {
            let plan = self.planner.plan(&self.store.snapshot());
            self.faults.extend(plan.notices.iter().map(|it| format!("{}: {}", it.about.name, it.fault.message)));
            if let Some((_, status)) = plan.statuses.last() {
                self.status = Some(status.patch(Timestamp::UNIX_EPOCH)["status"].clone());
            }
            if plan.writes.is_empty() {
                return written;
            }
            written += plan.writes.len();
            for write in plan.writes {
                self.store.commit(write.commit).await.unwrap();
            }
        }
        panic!("it does not settle");
    }

    /// Null if there is none.
    fn get(&self, kind: &str, mesh: &str, name: &str) -> Value {
        let key = ursa_model::Key::new(self.store.registry().by_name(kind).unwrap(), mesh, name);
        self.store.snapshot().get(&key).map_or(Value::Null, |found| {
            let status = found.status.as_ref().map(|status| status.to_value().unwrap());
            json!({"labels": found.labels, "spec": found.spec.to_value().unwrap(), "status": status})
        })
    }

    fn was_told(&mut self, object: &str, words: &str) -> bool {
        std::mem::take(&mut self.faults).iter().any(|fault| fault.starts_with(object) && fault.contains(words))
    }
}

fn pod(namespace: &str, name: &str, app: &str, ip: &str) -> Value {
    json!({
        "kind": "Pod",
        "metadata": {
            "name": name, "namespace": namespace, "uid": name, "labels": {"app": app},
            "annotations": {"kuma.io/sidecar-injected": "true"},
        },
        "spec": {"nodeName": "node", "serviceAccountName": app, "containers": [{"name": "app"}]},
        "status": {"podIP": ip, "conditions": [{"type": "Ready", "status": "True"}]},
    })
}

fn service(namespace: &str, name: &str, ip: &str) -> Value {
    json!({
        "kind": "Service", "metadata": {"name": name, "namespace": namespace, "uid": name},
        "spec": {"clusterIP": ip, "selector": {"app": name}, "ports": [{"port": 80, "targetPort": 8080, "appProtocol": "http"}]},
    })
}

/// A copy with one field set.
fn with(object: &Value, path: &[&str], value: Value) -> Value {
    let mut object = object.clone();
    *path.iter().fold(&mut object, |parent, field| &mut parent[*field]) = value;
    object
}
