use ursa_kds::hashed_name;
use ursa_model::{Dataplane, DataplaneInsight, Key, Mesh, MeshInsight, Zone, ZoneIngress, label};

use super::*;

fn ingress(name: &str, zone: &str) -> Resource {
    let labels = [(label::ORIGIN, "zone"), (label::ZONE, zone), (label::DISPLAY_NAME, "in")];
    Resource::new("", name, ZoneIngress::default()).with_labels(labels)
}

#[test]
fn a_control_plane_takes_only_its_own_resources() {
    let (original, copy) = ([ingress("in", "east")], [ingress(&hashed_name("", "in", "east", ""), "east")]);
    let takers =
        |resources: &[Resource]| [None, Some("east"), Some("west")].map(|it| plan::check_origin(resources, it).is_ok());
    assert_eq!((takers(&original), takers(&copy)), ([false, true, false], [true, false, false]));
}

#[test]
fn each_resource_gets_the_owner_that_deletes_it() {
    let owners = |resources: &[Resource], zone| {
        let owned = plan::with_owners(resources.to_vec(), zone).into_iter();
        owned.map(|it| it.owner.as_ref().map_or(String::new(), Key::to_string)).collect::<Vec<_>>()
    };
    assert_eq!(owners(&[Resource::new("", "east", Zone::default()), ingress("in", "east")], None), ["", "Zone east"]);
    let in_zone = [
        Resource::new("", "m", Mesh::default()).with_labels([(label::ORIGIN, "global")]),
        Resource::new("m", "web", Dataplane::default()),
        Resource::new("m", "web", DataplaneInsight::default()),
        Resource::new("m", "gone", DataplaneInsight::default()),
        Resource::new("", "m", MeshInsight::default()),
    ];
    assert_eq!(owners(&in_zone, Some("east")), ["", "Mesh m", "Dataplane m/web"]);
}

#[test]
fn a_resource_keeps_the_time_of_its_creation() {
    let (created, empty) =
        (ursa_model::Timestamp::from_second(1000).unwrap(), ursa_store::Snapshot::from_iter::<[Resource; 0]>([]));
    let mesh = Resource { created, ..Resource::new("", "m", Mesh::default()) };
    let after = empty.preview(plan::mirror(std::slice::from_ref(&mesh), &empty)).unwrap();
    assert_eq!(after.get(&mesh.key).unwrap().created, created);
}
