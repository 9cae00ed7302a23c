//! The engine's inputs, and the lookups over them. No lookup scans a namespace.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use ursa_engine::{Engine, Input, View};
use ursa_model::{Labels, Str, mesh::MeshServicesMode};

use super::{
    Settings,
    objects::{Id, Meta, Node, Object, Pod, Service, Slice, Sort},
};

impl Input for Id {
    type Value = Option<Object>;
}

/// How a mesh uses MeshServices; nothing if there is no such mesh.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct ModeOf(pub Str);

impl Input for ModeOf {
    type Value = Option<MeshServicesMode>;
}

/// Names of objects, each under the name of the object that put it there.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Shelf {
    /// A namespace's Services, under one pair of their selector.
    Selecting(Str, Option<(Str, Str)>),
    /// The Services whose slices list a pod.
    Listing(Id),
    SlicesOf(Id),
    Nodes,
}

impl Input for Shelf {
    type Value = BTreeMap<Str, Str>;
}

/// Puts `new` in the place of `old`. A shelf that ends up the same dirties nobody.
pub(crate) fn refile(engine: &mut Engine, settings: &Settings, id: &Id, old: Option<&Object>, new: Option<&Object>) {
    engine.set(id, new.cloned());
    let [old, new] = [old, new].map(|side| side.map(|object| shelves(settings, object)).unwrap_or_default());
    for shelf in old.keys().filter(|shelf| !new.contains_key(shelf)) {
        engine.update(shelf, |names| names.remove(&id.name).is_some());
    }
    for (shelf, name) in new.iter().filter(|(shelf, name)| old.get(shelf) != Some(name)) {
        engine.update(shelf, |names| names.insert(id.name.clone(), name.clone()).as_ref() != Some(name));
    }
}

fn shelves(settings: &Settings, object: &Object) -> BTreeMap<Shelf, Str> {
    let Meta { namespace, name, labels, .. } = object.metadata();
    match object {
        Object::Service(service) if !service.spec.selector.is_empty() => {
            let needed = needed_by(settings, service);
            // The labels that Helm gives a whole release narrow down the least.
            let is_wide =
                |key: &str| ["/instance", "/part-of", "/managed-by", "release"].iter().any(|it| key.ends_with(it));
            let pair =
                needed.iter().min_by_key(|(key, _)| is_wide(key)).map(|(key, value)| (key.clone(), value.clone()));
            [(Shelf::Selecting(namespace.clone(), pair), name.clone())].into()
        }
        Object::Slice(slice) => {
            let service = labels.value("kubernetes.io/service-name");
            let listed =
                slice.pods().map(|(pod, _)| (Shelf::Listing(Sort::Pod.named(namespace, pod)), service.clone()));
            listed.chain([(Shelf::SlicesOf(Sort::Service.named(namespace, &service)), name.clone())]).collect()
        }
        Object::Node(_) => [(Shelf::Nodes, name.clone())].into(),
        _ => BTreeMap::new(),
    }
}

fn needed_by(settings: &Settings, service: &Service) -> Labels {
    service.spec.selector.filtered(|key, _| !settings.ignored_selector_labels.iter().any(|ignored| ignored == key))
}

macro_rules! getters {
    ($($name:ident: $sort:ident => $variant:ident,)*) => {$(
        pub(super) fn $name(view: &View<'_>, namespace: &str, name: &str) -> Option<Arc<$variant>> {
            match &*view.read(&Sort::$sort.named(namespace, name)) {
                Some(Object::$variant(object)) => Some(object.clone()),
                _ => None,
            }
        }
    )*};
}

getters! {
    pod: Pod => Pod,
    service: Service => Service,
    slice: EndpointSlice => Slice,
    node: Node => Node,
}

pub(super) fn metadata(view: &View<'_>, id: &Id) -> Option<Meta> {
    Option::as_ref(&view.read(id)).map(|object| object.metadata().clone())
}

pub(super) fn namespace_of(view: &View<'_>, object: &Meta) -> Meta {
    metadata(view, &Sort::Namespace.named("", &object.namespace)).unwrap_or_default()
}

/// An object's mesh, with its mode if it exists.
pub(super) fn mesh_of(view: &View<'_>, object: &Meta) -> (Str, Option<MeshServicesMode>) {
    let mesh = object.mesh().or_else(|| namespace_of(view, object).mesh()).unwrap_or("default".into());
    (mesh.clone(), *view.read(&ModeOf(mesh)))
}

/// By name, so that inbounds come in the same order in every zone.
pub(super) fn services_of(view: &View<'_>, settings: &Settings, pod: &Pod) -> Vec<Arc<Service>> {
    let Meta { namespace, name, labels, .. } = &pod.metadata;
    let pairs = labels.iter().map(|(key, value)| Some((key.clone(), value.clone()))).chain([None]);
    let selecting = pairs.map(|pair| Shelf::Selecting(namespace.clone(), pair));
    let listing = view.read(&Shelf::Listing(Sort::Pod.named(namespace, name)));
    let mut names: BTreeSet<Str> = listing.values().cloned().collect();
    selecting.for_each(|shelf| names.extend(view.read(&shelf).values().cloned()));
    let services = names.iter().filter_map(|name| service(view, namespace, name));
    services.filter(|service| !service.is_ignored() && labels.includes(&needed_by(settings, service))).collect()
}

pub(super) fn slices_of(view: &View<'_>, service: &Service) -> Vec<Arc<Slice>> {
    let Meta { namespace, name, .. } = &service.metadata;
    let names = view.read(&Shelf::SlicesOf(Sort::Service.named(namespace, name)));
    names.values().filter_map(|name| slice(view, namespace, name)).collect()
}

/// The first answer, in the order of the nodes' names.
pub(super) fn find_in_nodes<T>(view: &View<'_>, ask: impl Fn(&Node) -> Option<T>) -> Option<T> {
    view.read(&Shelf::Nodes).values().find_map(|name| ask(&*node(view, "", name)?))
}
