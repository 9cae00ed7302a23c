//! Regenerates `descriptors/envoy.binpb` from the descriptor set that envoy-types ships but does not export.

use std::{env, error::Error, fs};

use prost::Message;
use prost_reflect::prost_types::{
    DescriptorProto, FieldDescriptorProto, FileDescriptorProto,
    field_descriptor_proto::{Label, Type},
};
use ursa_envoy::wire::{fields, put_field};

/// In `FileDescriptorSet`.
const FILE: u32 = 1;
/// In `FileDescriptorProto`.
const SOURCE_CODE_INFO: u32 = 9;

fn main() -> Result<(), Box<dyn Error>> {
    let source = env::args_os().nth(1).ok_or("usage: descriptors <envoy-types>/src/generated/types.bin")?;
    let mut set = Vec::new();
    // Decoding a file would drop its custom options, which hold Envoy's limits on values.
    for file in fields(&fs::read(source)?) {
        let kept = fields(file.payload).filter(|field| field.number != SOURCE_CODE_INFO);
        put_field(&mut set, file.number, &kept.map(|field| field.raw).collect::<Vec<_>>().concat());
    }
    for package in ["xds.type.v3", "udpa.type.v1"] {
        put_field(&mut set, FILE, &typed_struct(package).encode_to_vec());
    }
    fs::write(concat!(env!("CARGO_MANIFEST_DIR"), "/descriptors/envoy.binpb"), set)?;
    Ok(())
}

/// The wrapper in which a patch can configure an extension of any type. That set lacks it.
fn typed_struct(package: &str) -> FileDescriptorProto {
    let field = |name: &str, number, r#type: Type, type_name: Option<&str>| FieldDescriptorProto {
        name: Some(name.into()),
        number: Some(number),
        label: Some(Label::Optional.into()),
        r#type: Some(r#type.into()),
        type_name: type_name.map(Into::into),
        ..Default::default()
    };
    let field = vec![
        field("type_url", 1, Type::String, None),
        field("value", 2, Type::Message, Some(".google.protobuf.Struct")),
    ];
    FileDescriptorProto {
        name: Some(format!("{}/typed_struct.proto", package.replace('.', "/"))),
        package: Some(package.into()),
        dependency: vec!["google/protobuf/struct.proto".into()],
        message_type: vec![DescriptorProto { name: Some("TypedStruct".into()), field, ..Default::default() }],
        syntax: Some("proto3".into()),
        ..Default::default()
    }
}
