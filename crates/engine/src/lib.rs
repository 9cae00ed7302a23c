//! Incremental computation with recorded reads.
