//! Every setting of the redirection. The names are Kuma's.

use crate::settings::table::{Setting, settings};

settings! {
    USER = "TRANSPARENT_PROXY_KUMA_DP_USER", "kuma-dp-user", "kumaDPUser", "",
        "The name or number of the user that runs ursa-dp; by default 5678, ursa-dp or kuma-dp, if there is one";
    IP_FAMILY = "TRANSPARENT_PROXY_IP_FAMILY_MODE", "ip-family-mode", "ipFamilyMode", "dualstack",
        "dualstack, or ipv4 to leave IPv6 alone";
    INBOUND = "TRANSPARENT_PROXY_REDIRECT_INBOUND_ENABLED", "redirect-inbound", "redirect.inbound.enabled", "true",
        "Redirect connections to this host. Turn it off for a gateway";
    INBOUND_PORT = "TRANSPARENT_PROXY_REDIRECT_INBOUND_PORT", "redirect-inbound-port", "redirect.inbound.port", "15006",
        "Where Envoy takes them";
    INBOUND_ONLY = "TRANSPARENT_PROXY_REDIRECT_INBOUND_INCLUDE_PORTS", "include-inbound-ports",
        "redirect.inbound.includePorts", "[]",
        "Redirect only those to these ports";
    INBOUND_PORTS = "TRANSPARENT_PROXY_REDIRECT_INBOUND_EXCLUDE_PORTS", "exclude-inbound-ports",
        "redirect.inbound.excludePorts", "[]",
        "Leave alone those to these ports, such as 22,9000-9010";
    INBOUND_PEERS = "TRANSPARENT_PROXY_REDIRECT_INBOUND_EXCLUDE_PORTS_FOR_IPS", "exclude-inbound-ips",
        "redirect.inbound.excludePortsForIPs", "[]",
        "Leave alone those from these addresses or networks";
    INBOUND_FIRST = "TRANSPARENT_PROXY_REDIRECT_INBOUND_INSERT_REDIRECT_INSTEAD_OF_APPEND",
        "redirect-inbound-insert-instead-of-append", "redirect.inbound.insertRedirectInsteadOfAppend", "false",
        "Redirect them before the host's other rules see them";
    OUTBOUND = "TRANSPARENT_PROXY_REDIRECT_OUTBOUND_ENABLED", "redirect-outbound", "redirect.outbound.enabled", "true",
        "Redirect connections from this host";
    OUTBOUND_PORT = "TRANSPARENT_PROXY_REDIRECT_OUTBOUND_PORT", "redirect-outbound-port", "redirect.outbound.port",
        "15001", "Where Envoy takes them";
    OUTBOUND_ONLY = "TRANSPARENT_PROXY_REDIRECT_OUTBOUND_INCLUDE_PORTS", "include-outbound-ports",
        "redirect.outbound.includePorts", "[]",
        "Redirect only those to these ports";
    OUTBOUND_PORTS = "TRANSPARENT_PROXY_REDIRECT_OUTBOUND_EXCLUDE_PORTS", "exclude-outbound-ports",
        "redirect.outbound.excludePorts", "[]",
        "Leave alone those to these ports";
    OUTBOUND_PEERS = "TRANSPARENT_PROXY_REDIRECT_OUTBOUND_EXCLUDE_PORTS_FOR_IPS", "exclude-outbound-ips",
        "redirect.outbound.excludePortsForIPs", "[]",
        "Leave alone those to these addresses or networks, and DNS queries to them";
    OUTBOUND_USERS = "TRANSPARENT_PROXY_REDIRECT_OUTBOUND_EXCLUDE_PORTS_FOR_UIDS", "exclude-outbound-ports-for-uids",
        "redirect.outbound.excludePortsForUIDs", "[]",
        "Leave alone some users' traffic, as [[PROTOCOL:]PORTS:]UIDS, such as 1000 or udp:53:100-110";
    OUTBOUND_FIRST = "TRANSPARENT_PROXY_REDIRECT_OUTBOUND_INSERT_REDIRECT_INSTEAD_OF_APPEND",
        "redirect-outbound-insert-instead-of-append", "redirect.outbound.insertRedirectInsteadOfAppend", "false",
        "Redirect them before the host's other rules see them";
    DNS = "TRANSPARENT_PROXY_REDIRECT_DNS_ENABLED", "redirect-dns", "redirect.dns.enabled", "false",
        "Redirect DNS queries to the servers in resolv.conf";
    ALL_DNS = "TRANSPARENT_PROXY_REDIRECT_DNS_CAPTURE_ALL", "redirect-all-dns-traffic", "redirect.dns.captureAll",
        "false", "Redirect DNS queries to any server";
    DNS_PORT = "TRANSPARENT_PROXY_REDIRECT_DNS_PORT", "redirect-dns-port", "redirect.dns.port", "15053",
        "Where ursa-dp takes them";
    RESOLV_CONF = "TRANSPARENT_PROXY_REDIRECT_DNS_RESOLV_CONFIG_PATH", "", "redirect.dns.resolvConfigPath",
        "/etc/resolv.conf", "The file that lists the host's name servers";
    ONE_ZONE = "TRANSPARENT_PROXY_REDIRECT_DNS_SKIP_CONNTRACK_ZONE_SPLIT", "skip-dns-conntrack-zone-split",
        "redirect.dns.skipConntrackZoneSplit", "false",
        "Track redirected queries along with all others, though one in a while is then lost";
    NETWORKS = "TRANSPARENT_PROXY_REDIRECT_VNET_NETWORKS", "vnet", "redirect.vnet.networks", "[]",
        "Treat what comes from these networks as this host's own, such as docker0:172.17.0.0/16 or br+:172.18.0.0/16";
    DROP_INVALID = "TRANSPARENT_PROXY_DROP_INVALID_PACKETS", "drop-invalid-packets", "dropInvalidPackets", "false",
        "Drop packets that fit no connection, which would otherwise get past the proxy and reset one";
    LOG = "TRANSPARENT_PROXY_LOG_ENABLED", "iptables-logs", "log.enabled", "false",
        "Have the kernel log each connection that the rules see";
    LOG_LEVEL = "TRANSPARENT_PROXY_LOG_LEVEL", "", "log.level", "7", "The level of those lines, from 0 to 7";
    EXECUTABLES = "TRANSPARENT_PROXY_IPTABLES_EXECUTABLES", "iptables-executables", "iptablesExecutables", "[]",
        "The programs to use, such as iptables-save:PATH,iptables-restore:PATH; likewise for ip6tables";
    WAIT = "TRANSPARENT_PROXY_WAIT", "wait", "wait", "5", "How many seconds to wait for iptables' lock";
    RETRIES = "TRANSPARENT_PROXY_RETRY_MAX_RETRIES", "max-retries", "retry.maxRetries", "4",
        "How often to try again if iptables fails";
    RETRY_PAUSE = "TRANSPARENT_PROXY_RETRY_SLEEP_BETWEEN_RETRIES", "sleep-between-retries",
        "retry.sleepBetweenRetries", "2s", "The pause before each of those tries";
    DRY_RUN = "TRANSPARENT_PROXY_DRY_RUN", "dry-run", "dryRun", "false", "Print the rules, and change nothing";
    VERBOSE = "TRANSPARENT_PROXY_VERBOSE", "verbose", "verbose", "false", "Print the rules as they are applied";
    FIREWALLD = "TRANSPARENT_PROXY_STORE_FIREWALLD", "store-firewalld", "storeFirewalld", "false", "";
    EBPF = "TRANSPARENT_PROXY_EBPF_ENABLED", "ebpf-enabled", "ebpf.enabled", "false", "";
    _EBPF_IP = "TRANSPARENT_PROXY_EBPF_INSTANCE_IP", "ebpf-instance-ip", "ebpf.instanceIP", "", "";
    _EBPF_IP_VARIABLE = "TRANSPARENT_PROXY_EBPF_INSTANCE_IP_ENV_VAR_NAME", "", "ebpf.instanceIPEnvVarName", "", "";
    _EBPF_FS = "TRANSPARENT_PROXY_EBPF_BPFFS_PATH", "ebpf-bpffs-path", "ebpf.bpffsPath", "", "";
    _EBPF_CGROUP = "TRANSPARENT_PROXY_EBPF_CGROUP_PATH", "ebpf-cgroup-path", "ebpf.cgroupPath", "", "";
    _EBPF_PROGRAMS = "TRANSPARENT_PROXY_EBPF_PROGRAM_SOURCE_PATH", "ebpf-programs-source-path",
        "ebpf.programsSourcePath", "", "";
    _EBPF_INTERFACE = "TRANSPARENT_PROXY_EBPF_TC_ATTACH_IFACE", "ebpf-tc-attach-iface", "ebpf.tcAttachIface", "", "";
    _INBOUND_USERS = "TRANSPARENT_PROXY_REDIRECT_INBOUND_EXCLUDE_PORTS_FOR_UIDS", "",
        "redirect.inbound.excludePortsForUIDs", "[]", "";
    _NO_COMMENTS = "TRANSPARENT_PROXY_COMMENTS_DISABLED", "disable-comments", "comments.disabled", "false", "";
    _WAIT_INTERVAL = "TRANSPARENT_PROXY_WAIT_INTERVAL", "wait-interval", "waitInterval", "", "";
    _CNI = "TRANSPARENT_PROXY_CNI_MODE", "", "cniMode", "false", "";
}
