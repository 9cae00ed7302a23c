//! Drives translation, proxies' lifecycles and the controllers.
