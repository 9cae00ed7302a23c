//! A zone in memory: tests write YAML into it, and read Envoy's JSON out.

use std::{
    collections::BTreeMap,
    sync::{Arc, LazyLock},
};

use serde_json::Value;
use ursa_envoy::{
    ResourceType,
    json::{Spelling, bytes_to_value},
};
use ursa_model::{Body, Dataplane, Key, Registry, Resource, Spec, core_kinds, read::Decoder};
use ursa_translate::{Hashed, Installation, Node, Proxy, Purpose, Translation, World};

/// The mesh `demo` with mutual TLS, in which `web` calls `api` over HTTP and `db` over TCP.
pub const DEMO: &str = "
type: Mesh
name: demo
mtls: {enabledBackend: ca, backends: [{name: ca, type: builtin}]}
---
type: Dataplane
mesh: demo
name: web
labels: {app: web}
networking:
  address: 127.0.0.1
  inbound: [{port: 80, tags: {kuma.io/service: web, kuma.io/protocol: http, rack: a}}]
  outbound: [{port: 1001, tags: {kuma.io/service: api}}, {port: 1002, tags: {kuma.io/service: db}}]
---
type: Dataplane
mesh: demo
name: api
labels: {app: api}
networking:
  address: 127.0.0.2
  inbound: [{port: 80, name: main, tags: {kuma.io/service: api, kuma.io/protocol: http, rack: a, version: v1}}]
---
type: Dataplane
mesh: demo
name: db
labels: {app: db}
networking: {address: 127.0.0.3, inbound: [{port: 5432, tags: {kuma.io/service: db}}]}
";

/// The zone `east`.
pub struct Zone {
    pub world: World,
    pub stored: BTreeMap<Key, Arc<Resource>>,
    /// What proxies say of themselves.
    pub node: Node,
}

impl Zone {
    pub fn empty() -> Self {
        let installation = Installation { zone: "east".into(), internal_networks: Vec::new(), policies: crate::all() };
        Self { world: World::new(installation), stored: BTreeMap::new(), node: Node::default() }
    }

    pub fn demo() -> Self {
        Self::empty().with(DEMO)
    }

    /// Creates or replaces the documents, which must be valid.
    #[must_use]
    pub fn with(mut self, yaml: &str) -> Self {
        read(yaml).into_iter().for_each(|resource| self.put(resource));
        self
    }

    /// Adds a resource of the mesh `demo`, given its spec.
    #[must_use]
    pub fn policy(self, kind: &str, name: &str, spec: &str) -> Self {
        self.with(&document(kind, name, spec))
    }

    /// Gives a resource of the mesh `demo` the status that a controller would.
    #[must_use]
    pub fn status<S: Spec>(mut self, name: &str, yaml: &str) -> Self {
        let status = Body::new(serde_saphyr::from_str::<S::Status>(yaml).unwrap());
        self.put(Resource { status: Some(status), ..(*self.stored[&Key::of::<S>("demo", name)]).clone() });
        self
    }

    pub fn put(&mut self, resource: Resource) {
        let new = Arc::new(resource);
        let old = self.stored.insert(new.key.clone(), new.clone());
        self.world.apply(old.as_ref(), Some(&new));
    }

    pub fn delete(&mut self, key: &Key) {
        self.world.apply(self.stored.remove(key).as_ref(), None);
    }

    pub fn query(&self, key: Key, purpose: Purpose) -> Proxy {
        Proxy { key, node: Hashed::new(self.node.clone()), purpose }
    }

    /// A Dataplane of the mesh `demo`, with its routes inline.
    pub fn proxy(&mut self, name: &str) -> Shown {
        self.show(Key::of::<Dataplane>("demo", name), Purpose::Show)
    }

    pub fn show(&mut self, key: Key, purpose: Purpose) -> Shown {
        let query = self.query(key, purpose);
        Shown(self.world.engine.inspect(|view| (*view.get(&query)).clone()).expect("the proxy exists"))
    }
}

static DECODER: LazyLock<Decoder> =
    LazyLock::new(|| Decoder::new(Registry::new(core_kinds().into_iter().chain(crate::kinds()))));

pub fn document(kind: &str, name: &str, spec: &str) -> String {
    format!("type: {kind}\nmesh: demo\nname: {name}\nspec:\n  {}", spec.replace('\n', "\n  "))
}

/// The reasons why a spec is refused, a line each.
pub fn refusal(kind: &str, spec: &str) -> String {
    let faults = DECODER.read(document(kind, "refused", spec).as_bytes(), &Default::default()).unwrap_err();
    faults.iter().map(|fault| fault.reason.clone() + "\n").collect()
}

pub fn read(yaml: &str) -> Vec<Resource> {
    let documents =
        DECODER.read(yaml.as_bytes(), &Default::default()).unwrap_or_else(|faults| panic!("{faults:?} in {yaml}"));
    documents.into_iter().map(|document| document.resource).collect()
}

pub struct Shown(pub Translation);

impl Shown {
    pub fn names(&self, of: ResourceType) -> Vec<String> {
        self.0.config.resources(of).iter().map(|resource| resource.name().to_string()).collect()
    }

    pub fn get(&self, of: ResourceType, name: &str) -> Value {
        let found = self.0.config.resources(of).get(name);
        let resource = found.unwrap_or_else(|| panic!("no {of:?} {name} among {:?}", self.names(of)));
        bytes_to_value(of.type_url(), &resource.render(&self.0.config.caller), Spelling::CamelCase).unwrap()
    }

    pub fn listener(&self, name: &str) -> Value {
        self.get(ResourceType::Listener, name)
    }

    pub fn cluster(&self, name: &str) -> Value {
        self.get(ResourceType::Cluster, name)
    }

    pub fn endpoints(&self, name: &str) -> Value {
        self.get(ResourceType::Endpoints, name)
    }
}

/// Every value of a field at any depth, a line each, as JSON without quotes.
pub fn pick(within: &Value, field: &str) -> String {
    match within {
        Value::Array(items) => items.iter().map(|item| pick(item, field)).collect(),
        Value::Object(fields) => {
            let line = |(name, value): (&String, &Value)| {
                if name == field { format!("{}\n", value.to_string().replace('"', "")) } else { pick(value, field) }
            };
            fields.iter().map(line).collect()
        }
        _ => String::new(),
    }
}
