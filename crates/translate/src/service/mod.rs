//! Destinations and their endpoints. A destination is a `kuma.io/service` tag, or one port of a service resource.

mod assignment;
mod census;
mod destination;
mod gates;
mod members;
mod peer;
mod reference;
mod resource;
mod selection;

pub(crate) use assignment::{Assignments, Cluster};
pub use census::Census;
pub use destination::{Addressable, Destination, Target};
pub(crate) use destination::{subset_name, tag_sni};
pub use gates::{LOST_INGRESSES, remote_gate};
pub use members::{Members, Via};
pub(crate) use members::{inbound_address, local_inbounds};
pub(crate) use peer::{EGRESS_SERVICE, secure};
pub(crate) use reference::{kubernetes_service, referenced, tags_of_backend};
pub use reference::{tags_match, tags_of};
pub(crate) use resource::{Service, service_kind, service_kinds};
pub use selection::{hostname, selects, virtual_addresses};
