//! A multizone service-mesh control plane.
