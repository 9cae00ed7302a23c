//! Envoy messages with stable bytes, and sets of them that proxies share.
