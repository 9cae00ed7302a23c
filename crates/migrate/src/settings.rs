//! What a live Kuma's own settings say about the move.

use serde_json::Value;

use crate::{Finding, Severity};

/// `config` is the answer to `GET /config`.
pub fn review_settings(config: &Value) -> Vec<Finding> {
    let is = |pointer: &str, value: Value| config.pointer(pointer) == Some(&value);
    let (is_global, on_kubernetes) = (is("/mode", "global".into()), is("/store/type", "kubernetes".into()));
    let injector = |setting: &str| on_kubernetes && is(&format!("/runtime/kubernetes/injector/{setting}"), true.into());
    let differences = [
        (
            is_global,
            "Global lets only zones with a token join, and a Kuma zone sends none",
            "List each Kuma zone and its addresses in URSA_MULTIZONE_GLOBAL_KDS_AUTH_EXEMPT, as in east=10.1.0.0/16",
        ),
        (
            is_global && on_kubernetes,
            "Global cannot keep its resources in Kubernetes",
            "Give it a Postgres, and fill that with `ursa-cp migrate import --from-api`",
        ),
        (
            is("/apiServer/readOnly", false.into()),
            "Callers without a token can read, but not write",
            "Give your tools user tokens, or set URSA_API_SERVER_AUTHN_ANONYMOUS=write",
        ),
        (
            !is_global && (injector("cniEnabled") || injector("ebpf/enabled")),
            "There is no CNI plugin or eBPF, so new pods get an init container that needs NET_ADMIN",
            "Let the mesh's namespaces run it",
        ),
        (
            !is_global && is("/experimental/useTagFirstVirtualOutboundModel", true.into()),
            "Virtual addresses that are kept in the tag-first form are not carried over",
            "Turn off KUMA_EXPERIMENTAL_USE_TAG_FIRST_VIRTUAL_OUTBOUND_MODEL first",
        ),
        (
            !is_global && is("/experimental/autoReachableServices", true.into()),
            "Permissions do not narrow what a proxy is sent, so each gets every service",
            "List reachableBackends or reachableServices where that is too much",
        ),
        (
            !is_global && !on_kubernetes && is("/experimental/deltaXds", true.into()),
            "The default of delta xDS also acts on proxies outside Kubernetes, as they restart",
            "Unset KUMA_EXPERIMENTAL_DELTA_XDS to keep them as they are",
        ),
    ];
    let found = differences.into_iter().filter(|(applies, ..)| *applies);
    found.map(|(_, problem, fix)| Finding::general(Severity::Differs, problem, fix)).collect()
}
