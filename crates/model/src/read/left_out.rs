/// Kuma's kinds that are not supported: name, REST path and what to use instead.
const LEFT_OUT: [(&str, &str, &str); 17] = [
    ("CircuitBreaker", "circuit-breakers", "MeshCircuitBreaker"),
    ("ExternalService", "external-services", "MeshExternalService"),
    ("FaultInjection", "fault-injections", "MeshFaultInjection"),
    ("HealthCheck", "health-checks", "MeshHealthCheck"),
    ("MeshGateway", "meshgateways", GATEWAY),
    ("MeshGatewayConfig", "meshgatewayconfigs", GATEWAY),
    ("MeshGatewayInstance", "meshgatewayinstances", GATEWAY),
    ("MeshGatewayRoute", "meshgatewayroutes", GATEWAY),
    ("ProxyTemplate", "proxytemplates", "MeshProxyPatch"),
    ("RateLimit", "rate-limits", "MeshRateLimit"),
    ("Retry", "retries", "MeshRetry"),
    ("Timeout", "timeouts", "MeshTimeout"),
    ("TrafficLog", "traffic-logs", "MeshAccessLog"),
    ("TrafficPermission", "traffic-permissions", "MeshTrafficPermission"),
    ("TrafficRoute", "traffic-routes", "MeshHTTPRoute or MeshTCPRoute"),
    ("TrafficTrace", "traffic-traces", "MeshTrace"),
    ("VirtualOutbound", "virtual-outbounds", "HostnameGenerator"),
];

const GATEWAY: &str = "a delegated gateway";

/// The kinds that are left out, and that a Kuma global sends to its zones.
pub fn left_out_and_synced() -> impl Iterator<Item = &'static str> {
    LEFT_OUT.iter().map(|(name, ..)| *name).filter(|name| !["MeshGatewayConfig", "MeshGatewayInstance"].contains(name))
}

/// If `word` is the name or the plural of a kind that is left out, a sentence that names its replacement.
pub fn replacement_for(word: &str) -> Option<String> {
    let is_word = |name: &str| name.replace('-', "").eq_ignore_ascii_case(&word.replace('-', ""));
    let (name, _, replacement) = LEFT_OUT.iter().find(|(name, plural, _)| is_word(name) || is_word(plural))?;
    Some(format!("{name} is not supported; use {replacement} instead"))
}
