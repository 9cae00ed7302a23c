use super::{Named, NotPreviewed, Party, Verdict};
use crate::Str;

records! {
    /// Which calls to draw.
    pub struct MapRequest {
        pub mesh: Str,
        /// Only those from or to the service with this name.
        pub service: Str,
        /// Only those from or to this zone.
        pub zone: Str,
        /// Those that are denied, too.
        pub denied: bool,
    }

    /// A mesh's services, and the calls that their proxies are set up to make.
    pub struct ServiceMap {
        #[always]
        pub services: Vec<MapService>,
        #[always]
        pub calls: Vec<MapCall>,
        /// There are more calls than these. Asking about one service gives fewer.
        pub truncated: bool,
        /// The zones whose callers are missing, and into which no call can be judged.
        #[always]
        pub not_mapped: Vec<NotPreviewed>,
    }

    /// A service in one zone, or a proxy that only makes calls.
    pub struct MapService {
        #[always]
        pub zone: Str,
        #[always]
        pub name: Str,
        /// How many proxies stand behind it.
        #[always]
        pub proxies: usize,
        /// It is outside the mesh, and this zone's egress leads to it.
        pub external: bool,
    }

    pub struct MapCall {
        #[always]
        pub from: Party,
        #[always]
        pub to: Party,
        /// A `kuma.io/service` or a KRI by which the caller reaches it, as `explain` takes them.
        #[always]
        pub called: Str,
        /// Allowed, denied, mixed if that depends on the proxies or ports, or unknown.
        #[always]
        pub verdict: Verdict,
        /// It leaves through an egress of the caller's zone.
        pub egress: bool,
        /// It enters through an ingress of the server's zone.
        pub ingress: bool,
        /// The permissions that decide.
        pub policies: Vec<Named>,
        #[always]
        pub reason: String,
    }
}
