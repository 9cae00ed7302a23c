use serde_json::{Map, Value};
use ursa_envoy::{
    ProxyConfig, ResourceType,
    json::{Error, Spelling, bytes_to_value},
};

/// A proxy's resources, by type URL and then name. A type of which it has none is left out.
pub fn config_json(config: &ProxyConfig) -> Result<Value, Error> {
    let mut types = Map::new();
    for of in ResourceType::ALL {
        let mut resources = Map::new();
        for resource in config.resources(of).iter() {
            let json = bytes_to_value(of.type_url(), &resource.render(&config.caller), Spelling::CamelCase)?;
            resources.insert(resource.name().to_string(), json);
        }
        types.extend((!resources.is_empty()).then(|| (of.type_url().to_owned(), resources.into())));
    }
    Ok(types.into())
}
