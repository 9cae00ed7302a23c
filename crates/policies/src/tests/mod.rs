//! Tests of translation as a whole, which need real policies.

mod analysis;
mod diff;
mod explain;
mod identity;
mod incremental;
mod inspection;
mod names;
mod proxyless;
mod reach;
mod reference;
mod stability;
mod subsets;
mod work;
mod zones;
