//! Listening, TLS and serving HTTP, for every server and client.
