//! Constructors for the small messages that all Envoy configuration is made of. Those that return an `Option`
//! always give `Some`, as the fields they fill are optional.

use prost::{Message, Name};

use crate::{
    pack,
    pb::{
        envoy::config::core::v3::{
            Address, AggregatedConfigSource, ApiVersion, ConfigSource, DataSource, SocketAddress, TransportSocket,
            address, config_source::ConfigSourceSpecifier, data_source::Specifier, socket_address::PortSpecifier,
            transport_socket,
        },
        google::protobuf::{BoolValue, Duration, Struct, UInt32Value, UInt64Value, Value, value::Kind},
    },
};

pub fn socket_address(host: impl Into<String>, port: impl Into<u32>) -> Option<Address> {
    let socket = SocketAddress {
        address: host.into(),
        port_specifier: Some(PortSpecifier::PortValue(port.into())),
        ..Default::default()
    };
    Some(Address { address: Some(address::Address::SocketAddress(socket)) })
}

pub fn duration(duration: std::time::Duration) -> Option<Duration> {
    // The longest duration that protobuf allows, 10,000 years.
    const MAX_SECONDS: u64 = 315_576_000_000;
    Some(Duration { seconds: duration.as_secs().min(MAX_SECONDS) as i64, nanos: duration.subsec_nanos() as i32 })
}

pub fn seconds(seconds: u64) -> Option<Duration> {
    duration(std::time::Duration::from_secs(seconds))
}

pub fn boolean(value: bool) -> Option<BoolValue> {
    Some(BoolValue { value })
}

pub fn uint32(value: u32) -> Option<UInt32Value> {
    Some(UInt32Value { value })
}

pub fn uint64(value: u64) -> Option<UInt64Value> {
    Some(UInt64Value { value })
}

pub fn inline_bytes(bytes: impl Into<Vec<u8>>) -> Option<DataSource> {
    Some(DataSource { specifier: Some(Specifier::InlineBytes(bytes.into())), ..Default::default() })
}

pub fn inline_string(text: impl Into<String>) -> Option<DataSource> {
    Some(DataSource { specifier: Some(Specifier::InlineString(text.into())), ..Default::default() })
}

/// Says that a resource comes over the aggregated stream.
pub fn ads() -> Option<ConfigSource> {
    Some(ConfigSource {
        config_source_specifier: Some(ConfigSourceSpecifier::Ads(AggregatedConfigSource {})),
        resource_api_version: ApiVersion::V3.into(),
        ..Default::default()
    })
}

/// Wraps an upstream or downstream TLS context.
pub fn tls_socket<M: Message + Name>(context: &M) -> Option<TransportSocket> {
    Some(TransportSocket {
        name: "envoy.transport_sockets.tls".into(),
        config_type: Some(transport_socket::ConfigType::TypedConfig(pack(context))),
    })
}

/// A `Struct` of strings.
pub fn string_struct(pairs: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>) -> Struct {
    value_struct(pairs.into_iter().map(|(key, value)| (key, string_value(value))))
}

pub fn value_struct(pairs: impl IntoIterator<Item = (impl Into<String>, Value)>) -> Struct {
    Struct { fields: pairs.into_iter().map(|(key, value)| (key.into(), value)).collect() }
}

pub fn string_value(text: impl Into<String>) -> Value {
    Value { kind: Some(Kind::StringValue(text.into())) }
}

pub fn struct_value(fields: Struct) -> Value {
    Value { kind: Some(Kind::StructValue(fields)) }
}
