//! The SQLite and Postgres stores.
