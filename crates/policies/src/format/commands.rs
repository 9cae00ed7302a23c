//! The commands that Envoy has, by what may follow their names.

use serde_json::Value;
use ursa_model::syntax;

use super::{Command, cel};

const PLAIN: &str = "ACCESS_LOG_TYPE BYTES_RECEIVED BYTES_RETRANSMITTED BYTES_SENT CONNECTION_ID \
    CONNECTION_TERMINATION_DETAILS CUSTOM_FLAGS DOWNSTREAM_DETECTED_CLOSE_TYPE DOWNSTREAM_DIRECT_LOCAL_ADDRESS \
    DOWNSTREAM_DIRECT_LOCAL_ADDRESS_WITHOUT_PORT DOWNSTREAM_DIRECT_LOCAL_PORT DOWNSTREAM_DIRECT_REMOTE_ADDRESS \
    DOWNSTREAM_DIRECT_REMOTE_ADDRESS_WITHOUT_PORT DOWNSTREAM_DIRECT_REMOTE_PORT DOWNSTREAM_HANDSHAKE_DURATION \
    DOWNSTREAM_LOCAL_ADDRESS DOWNSTREAM_LOCAL_ADDRESS_WITHOUT_PORT DOWNSTREAM_LOCAL_CLOSE_REASON \
    DOWNSTREAM_LOCAL_EMAIL_SAN DOWNSTREAM_LOCAL_OTHERNAME_SAN DOWNSTREAM_LOCAL_PORT DOWNSTREAM_LOCAL_SUBJECT \
    DOWNSTREAM_PEER_CHAIN_FINGERPRINTS_1 DOWNSTREAM_PEER_CHAIN_FINGERPRINTS_256 DOWNSTREAM_PEER_CHAIN_SERIALS \
    DOWNSTREAM_PEER_EMAIL_SAN DOWNSTREAM_PEER_FINGERPRINT_1 DOWNSTREAM_PEER_FINGERPRINT_256 \
    DOWNSTREAM_PEER_OTHERNAME_SAN DOWNSTREAM_PEER_SERIAL DURATION FILTER_CHAIN_NAME GRPC_STATUS_NUMBER HOSTNAME \
    LOCAL_REPLY_BODY PACKETS_RETRANSMITTED PROTOCOL REQUEST_DURATION REQUEST_HEADERS_BYTES \
    REQUEST_TX_DURATION RESPONSE_CODE RESPONSE_DURATION RESPONSE_FLAGS RESPONSE_FLAGS_LONG RESPONSE_HEADERS_BYTES \
    RESPONSE_TRAILERS_BYTES RESPONSE_TX_DURATION ROUNDTRIP_DURATION ROUTE_NAME SPAN_ID STREAM_ID \
    TLS_JA3_FINGERPRINT TLS_JA4_FINGERPRINT TRACE_ID UNIQUE_ID UPSTREAM_CLUSTER UPSTREAM_CLUSTER_RAW \
    UPSTREAM_CONNECTION_ID UPSTREAM_CONNECTION_IDS_ATTEMPTED UPSTREAM_CONNECTION_POOL_READY_DURATION \
    UPSTREAM_DETECTED_CLOSE_TYPE UPSTREAM_HOST UPSTREAM_HOSTS_ATTEMPTED UPSTREAM_HOSTS_ATTEMPTED_WITHOUT_PORT \
    UPSTREAM_HOST_NAME UPSTREAM_HOST_NAMES_ATTEMPTED UPSTREAM_HOST_NAMES_ATTEMPTED_WITHOUT_PORT \
    UPSTREAM_HOST_NAME_WITHOUT_PORT UPSTREAM_LOCAL_ADDRESS UPSTREAM_LOCAL_ADDRESS_WITHOUT_PORT \
    UPSTREAM_LOCAL_CLOSE_REASON UPSTREAM_LOCAL_PORT UPSTREAM_PROTOCOL UPSTREAM_REQUEST_ATTEMPT_COUNT \
    VIRTUAL_CLUSTER_NAME DOWNSTREAM_DIRECT_LOCAL_ADDRESS_ENDPOINT_ID DOWNSTREAM_LOCAL_ADDRESS_ENDPOINT_ID \
    DOWNSTREAM_PEER_ISSUER_FINGERPRINT_256 DOWNSTREAM_PEER_ISSUER_SERIAL UPSTREAM_REMOTE_ADDRESS_ENDPOINT_ID";

/// These follow `DOWNSTREAM_` or `UPSTREAM_`.
const PLAIN_ON_EITHER_SIDE: &str = "DECOMPRESSED_HEADER_BYTES_RECEIVED DECOMPRESSED_HEADER_BYTES_SENT \
    HEADER_BYTES_RECEIVED HEADER_BYTES_SENT LOCAL_DNS_SAN LOCAL_IP_SAN LOCAL_URI_SAN PEER_CERT PEER_DNS_SAN \
    PEER_IP_SAN PEER_ISSUER PEER_SUBJECT PEER_URI_SAN REMOTE_ADDRESS REMOTE_ADDRESS_WITHOUT_PORT REMOTE_PORT \
    TLS_CIPHER TLS_SESSION_ID TLS_VERSION TRANSPORT_FAILURE_REASON WIRE_BYTES_RECEIVED WIRE_BYTES_SENT";

const TIMES: &str = "START_TIME START_TIME_LOCAL EMIT_TIME EMIT_TIME_LOCAL DOWNSTREAM_PEER_CERT_V_START \
    DOWNSTREAM_PEER_CERT_V_END UPSTREAM_PEER_CERT_V_START UPSTREAM_PEER_CERT_V_END";
const HEADERS: &str = "REQ RESP TRAILER REQUEST_HEADER RESPONSE_HEADER RESPONSE_TRAILER STREAM_INFO_REQ";
const WITH_ARGUMENT_AND_LENGTH: &str =
    "CEL COALESCE ENVIRONMENT FILTER_STATE QUERY_PARAM TYPED_CEL UPSTREAM_FILTER_STATE";
const WITH_ARGUMENT: &str = "CLUSTER_METADATA COMMON_DURATION DYNAMIC_METADATA METADATA UPSTREAM_METADATA";
const WITH_OPTION: &str = "GRPC_STATUS PATH QUERY_PARAMS REQUESTED_SERVER_NAME RESPONSE_CODE_DETAILS";

/// Those of the above that the oldest supported Envoy lacks.
const RECENT: &str = "COALESCE DOWNSTREAM_DETECTED_CLOSE_TYPE DOWNSTREAM_DIRECT_LOCAL_ADDRESS_ENDPOINT_ID \
    DOWNSTREAM_LOCAL_ADDRESS_ENDPOINT_ID DOWNSTREAM_LOCAL_CLOSE_REASON DOWNSTREAM_PEER_ISSUER_FINGERPRINT_256 \
    DOWNSTREAM_PEER_ISSUER_SERIAL QUERY_PARAMS REQUEST_HEADER RESPONSE_HEADER RESPONSE_TRAILER SPAN_ID \
    UPSTREAM_CONNECTION_IDS_ATTEMPTED UPSTREAM_DETECTED_CLOSE_TYPE UPSTREAM_HOSTS_ATTEMPTED \
    UPSTREAM_HOSTS_ATTEMPTED_WITHOUT_PORT UPSTREAM_HOST_NAMES_ATTEMPTED UPSTREAM_HOST_NAMES_ATTEMPTED_WITHOUT_PORT \
    UPSTREAM_LOCAL_CLOSE_REASON UPSTREAM_REMOTE_ADDRESS_ENDPOINT_ID";

fn words(list: &'static str) -> impl Iterator<Item = &'static str> {
    list.split_whitespace()
}

impl Command<'_> {
    /// Why Envoy would refuse it.
    pub fn fault(&self) -> Option<String> {
        let name = self.name;
        let is_in = |list| words(list).any(|word| word == name);
        let side = name.strip_prefix("DOWNSTREAM_").or(name.strip_prefix("UPSTREAM_"));
        let argument = self.argument.unwrap_or_default();
        let (fits, form) = if is_in(PLAIN) || words(PLAIN_ON_EITHER_SIDE).any(|word| Some(word) == side) {
            let is_mask =
                name.ends_with("ADDRESS_WITHOUT_PORT") && argument.parse::<u8>().is_ok_and(|bits| bits <= 128);
            (self.is_bare() || (is_mask && self.length.is_none()), "with nothing after its name")
        } else if is_in(TIMES) {
            (self.length.is_none() && !breaks_line(argument), "alone, or with a one-line time format in brackets")
        } else if is_in(HEADERS) {
            let names: Vec<_> = argument.split('?').map(|each| each.trim_start_matches(':').to_lowercase()).collect();
            (
                names.len() <= 2 && names.iter().all(|each| syntax::is_header_name(each)),
                "with (HEADER) or (FIRST?SECOND)",
            )
        } else if is_in(WITH_ARGUMENT_AND_LENGTH) {
            (!argument.is_empty(), "with an argument in brackets")
        } else if is_in(WITH_ARGUMENT) {
            (!argument.is_empty() && self.length.is_none(), "with an argument in brackets, and no length")
        } else if is_in(WITH_OPTION) {
            (self.length.is_none(), "with no length")
        } else {
            let known = [PLAIN, TIMES, HEADERS, WITH_ARGUMENT_AND_LENGTH, WITH_ARGUMENT, WITH_OPTION];
            let advice = syntax::nearest(&name.replace('_', " "), known.into_iter().flat_map(words));
            let advice = advice.map_or("write %% for a percent sign".into(), |meant| format!("did you mean {meant}?"));
            return Some(format!("%{name}% is not a command of Envoy's; {advice}"));
        };
        let fits = fits && self.length.is_none_or(|length| length.parse::<u32>().is_ok());
        if fits && !argument.is_empty() && !takes(name, argument) {
            return Some(format!("%{name}% does not take ({argument})"));
        }
        if !fits {
            return Some(format!("%{name}% must be written {form}"));
        }
        let inner = match name {
            "CEL" | "TYPED_CEL" => cel::fault(argument),
            "COALESCE" => operators_fault(argument),
            _ => None,
        };
        inner.map(|fault| format!("in %{name}%, {fault}"))
    }

    /// Whether its argument is a program, which nobody would write as plain text.
    pub fn is_expression(&self) -> bool {
        matches!(self.name, "CEL" | "TYPED_CEL" | "COALESCE") && self.argument.is_some()
    }

    /// Why Envoy may refuse it, although it has no fault.
    pub fn doubt(&self) -> Option<String> {
        let name = self.name;
        let is_recent = words(RECENT).any(|word| word == name);
        is_recent.then(|| format!("%{name}% is unknown to Envoy 1.36, which refuses a listener that uses it"))
    }
}

/// The argument of `%COALESCE%` lists other commands.
fn operators_fault(argument: &str) -> Option<String> {
    let json: Value = serde_json::from_str(argument).unwrap_or_default();
    let Some(operators) = json["operators"].as_array().filter(|operators| !operators.is_empty()) else {
        return Some(r#"the argument must be JSON, such as {"operators": ["PROTOCOL"]}"#.into());
    };
    operators.iter().find_map(|operator| {
        let (argument, length) = (operator.get("param"), operator.get("max_length").map(Value::to_string));
        match operator.as_str().or(operator["command"].as_str()) {
            Some("COALESCE") => Some("the operators must be one flat list".into()),
            Some(name) if argument.is_none_or(Value::is_string) => {
                Command { name, argument: argument.and_then(Value::as_str), length: length.as_deref() }.fault()
            }
            _ => Some(r#"an operator must be a name, or like {"command": "REQ", "param": "host"}"#.into()),
        }
    })
}

/// For the commands whose arguments are made of fixed words.
fn takes(name: &str, argument: &str) -> bool {
    let parts: Vec<&str> = argument.split(':').collect();
    match (name, &parts[..]) {
        ("GRPC_STATUS", parts) => matches!(parts, ["CAMEL_STRING" | "SNAKE_STRING" | "NUMBER"]),
        ("QUERY_PARAMS", parts) => matches!(parts, ["ORIG" | "DECODED"]),
        ("PATH", parts) => matches!(parts, ["WQ" | "NQ"] | ["WQ" | "NQ", "ORIG" | "PATH" | "ORIG_OR_PATH"]),
        ("COMMON_DURATION", parts) => matches!(parts, [_, _] | [_, _, "ms" | "us" | "ns"]),
        ("REQUESTED_SERVER_NAME", [source, host @ ..]) => {
            ["SNI_ONLY", "SNI_FIRST", "HOST_FIRST"].contains(source)
                && matches!(host, [] | ["ORIG_OR_HOST" | "HOST" | "ORIG"])
        }
        ("FILTER_STATE" | "UPSTREAM_FILTER_STATE", [key, form @ ..]) => {
            !key.is_empty() && matches!(form, [] | ["PLAIN" | "TYPED"] | ["FIELD", _])
        }
        ("METADATA", [source, ..]) => {
            words("DYNAMIC CLUSTER ROUTE UPSTREAM_HOST LISTENER LISTENER_FILTER_CHAIN VIRTUAL_HOST")
                .any(|word| word == *source)
        }
        _ => true,
    }
}

/// Whether a time format has `%n`, in any of its spellings.
fn breaks_line(format: &str) -> bool {
    let modifier = |c: char| c.is_ascii_digit() || "-_^#EO".contains(c);
    format.split('%').skip(1).any(|rest| rest.trim_start_matches(modifier).starts_with('n'))
}
