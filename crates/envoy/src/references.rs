//! Clusters and listeners name ADS as the source of their endpoints, routes and secrets. For a proxy that has no
//! aggregated stream, this points them elsewhere.

use prost::{Message, Name};

use crate::{
    ResourceType,
    pb::envoy::{
        config::{
            cluster::v3::cluster::EdsClusterConfig,
            core::v3::{ConfigSource, config_source::ConfigSourceSpecifier},
        },
        extensions::{filters::network::http_connection_manager::v3::Rds, transport_sockets::tls::v3::SdsSecretConfig},
    },
    schema::{Content, MAX_DEPTH, Shape},
    wire::{fields, payload, put_field},
};

/// Rewrites an encoded resource so that each one that it asks ADS for comes from `source(type, name)`.
pub fn redirect(
    of: ResourceType,
    resource: &[u8],
    source: impl FnMut(ResourceType, &str) -> ConfigSourceSpecifier,
) -> Vec<u8> {
    let Some(shape) = Shape::named(of.type_url()) else { return resource.to_vec() };
    let holders = [EdsClusterConfig::full_name(), Rds::full_name(), SdsSecretConfig::full_name()];
    let name = str::from_utf8(payload(resource, 1)).unwrap_or_default();
    Pass { name, holders: holders.map(|name| Shape::named(&name)), source }.message(shape, resource, 0)
}

struct Pass<'a, F> {
    /// The resource's own name, which is also that of a cluster's endpoints.
    name: &'a str,
    /// The messages that refer to endpoints, routes and secrets.
    holders: [Option<Shape>; 3],
    source: F,
}

impl<F: FnMut(ResourceType, &str) -> ConfigSourceSpecifier> Pass<'_, F> {
    fn message(&mut self, shape: Shape, message: &[u8], depth: usize) -> Vec<u8> {
        if let Some(rewritten) = self.holder(shape, message) {
            return rewritten;
        }
        let mut out = Vec::with_capacity(message.len());
        for field in fields(message) {
            match shape.content(field.number, message).filter(|_| depth < MAX_DEPTH) {
                Some(Content::Message(inner) | Content::MapEntry(inner)) => {
                    put_field(&mut out, field.number, &self.message(inner, field.payload, depth + 1));
                }
                Some(Content::Text) | None => out.extend_from_slice(field.raw),
            }
        }
        out
    }

    fn holder(&mut self, shape: Shape, message: &[u8]) -> Option<Vec<u8>> {
        match self.holders.map(|holder| holder == Some(shape)) {
            [true, _, _] => {
                let mut eds = EdsClusterConfig::decode(message).ok()?;
                let name = if eds.service_name.is_empty() { self.name } else { &eds.service_name };
                self.point(&mut eds.eds_config, ResourceType::Endpoints, name)?;
                Some(eds.encode_to_vec())
            }
            [_, true, _] => {
                let mut rds = Rds::decode(message).ok()?;
                self.point(&mut rds.config_source, ResourceType::Route, &rds.route_config_name)?;
                Some(rds.encode_to_vec())
            }
            [_, _, true] => {
                let mut sds = SdsSecretConfig::decode(message).ok()?;
                self.point(&mut sds.sds_config, ResourceType::Secret, &sds.name)?;
                Some(sds.encode_to_vec())
            }
            _ => None,
        }
    }

    /// `None` if the source is not ADS, and so stays.
    fn point(&mut self, source: &mut Option<ConfigSource>, of: ResourceType, name: &str) -> Option<()> {
        let specifier = source.as_mut()?.config_source_specifier.as_mut()?;
        matches!(specifier, ConfigSourceSpecifier::Ads(_)).then(|| *specifier = (self.source)(of, name))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::{
        json,
        pb::envoy::config::{cluster::v3::Cluster, core::v3::PathConfigSource},
    };

    #[test]
    fn only_references_to_ads_are_redirected_however_deep_they_lie() {
        let cluster = |endpoints: Value, identity: Value| {
            let secrets = json!([
                {"name": "identity", "sdsConfig": identity},
                {"name": "mounted", "sdsConfig": {"pathConfigSource": {"path": "/mounted"}}},
            ]);
            let tls = json!({
                "@type": "type.googleapis.com/envoy.extensions.transport_sockets.tls.v3.UpstreamTlsContext",
                "commonTlsContext": {"tlsCertificateSdsSecretConfigs": secrets},
            });
            let eds = json!({"edsConfig": endpoints});
            let cluster = json!({"name": "web", "edsClusterConfig": eds, "transportSocket": {"typedConfig": tls}});
            json::from_value::<Cluster>(&cluster).unwrap()
        };
        let ads = || json!({"ads": {}, "resourceApiVersion": "V3"});
        let file = |path| json!({"pathConfigSource": {"path": path}, "resourceApiVersion": "V3"});
        let redirected = redirect(ResourceType::Cluster, &cluster(ads(), ads()).encode_to_vec(), |of, name| {
            let path = format!("{of:?}/{name}");
            ConfigSourceSpecifier::PathConfigSource(PathConfigSource { path, ..Default::default() })
        });
        let expected = cluster(file("Endpoints/web"), file("Secret/identity"));
        assert_eq!(
            json::to_value(&Cluster::decode(&*redirected).unwrap()).unwrap(),
            json::to_value(&expected).unwrap()
        );
    }
}
