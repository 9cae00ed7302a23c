//! The store's contract, its snapshots and the memory store.
