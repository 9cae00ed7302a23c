//! Tests of translation as a whole, which need real policies.

mod identity;
mod incremental;
mod reach;
mod work;
