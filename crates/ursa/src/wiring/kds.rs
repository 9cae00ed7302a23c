use std::sync::Arc;

use anyhow::{Context, Result};
use async_trait::async_trait;
use serde_json::json;
use ursa_control::{
    envoy_admin::{EnvoyAdmin, Query},
    tokens::{Tokens, ZoneClaims},
};
use ursa_kds::{
    AdminQuery, Answerers,
    global::{self, Auth, AuthMode, Server},
    zone::{self, Dial, Token},
};
use ursa_model::{Key, Str};
use ursa_net::tls::{self, Trust};

use super::{Core, certificate};
use crate::settings::KdsAuth;

/// Starts global's server.
pub fn serve(core: &Core, replica_address: Str) -> Result<Server> {
    let (settings, server) = (&core.settings, server(core, replica_address));
    let identity = || certificate::for_port(settings, &settings.kds_cert_file, &settings.kds_key_file);
    let identity = settings.kds_tls_enabled.then(identity).transpose()?;
    core.tasks.serve("KDS", "", settings.kds_port, identity.as_ref(), server.router())?;
    Ok(server)
}

/// Global's server, running but on no port.
pub fn server(core: &Core, replica_address: Str) -> Server {
    let settings = &core.settings;
    let mode = match settings.kds_auth {
        KdsAuth::Token => AuthMode::Token,
        KdsAuth::TokenOrLoopback => AuthMode::TokenOrLoopback,
        KdsAuth::None => AuthMode::None,
    };
    let auth =
        Auth { mode, exemptions: settings.kds_auth_exempt.clone(), tokens: Arc::new(Verifier(core.tokens.clone())) };
    let server_settings = global::Settings {
        auth,
        insight_flush_interval: settings.zone_insight_flush_interval,
        health_check_interval: settings.zone_health_check_interval,
        drift_check_interval: settings.drift_check_interval.to_std(),
        replica_address,
    };
    let server = Server::new(core.store.clone(), server_settings, core.tasks.stop.clone());
    core.tasks.finish_on_stop(server.clone().run());
    server
}

/// Syncs with global whenever this instance leads, if the zone is federated. `over` stands in for the network.
pub fn dial(core: &Core, over: Option<Arc<dyn Dial>>, answerers: Answerers) -> Result<()> {
    let Some(client_settings) = client_settings(core, answerers)? else { return Ok(()) };
    let (store, admin) = (core.store.clone(), Proxies(core.envoy_admin.clone()));
    core.tasks.drop_on_stop(async move {
        let global = over.as_deref().unwrap_or(&client_settings);
        store.lead(|store| zone::run_over(global, store, &client_settings, &admin)).await;
    });
    Ok(())
}

/// How a zone reaches global, if it is federated.
pub fn client_settings(core: &Core, answerers: Answerers) -> Result<Option<zone::Settings>> {
    let settings = &core.settings;
    let Some(global) = settings.global_address.clone() else { return Ok(None) };
    let trust = Trust::new(settings.kds_root_ca_file.as_deref(), settings.kds_skip_verify)?;
    let inline_token = settings.kds_token.clone().map(|token| Token::Inline(token.0));
    let config = json!({
        "mode": settings.mode,
        "environment": settings.environment,
        "store": {"type": settings.store_type},
        "multizone": {"zone": {"name": *settings.zone_name, "globalAddress": global.to_string()}},
    });
    Ok(Some(zone::Settings {
        name: (*settings.zone_name).clone(),
        global,
        tls: Arc::new(tls::client_config(&trust, None).context("cannot trust global's CA")?),
        token: inline_token.or(settings.kds_token_file.clone().map(Token::File)),
        config: config.to_string(),
        first_backoff: settings.first_backoff,
        max_backoff: settings.max_backoff,
        drift_check_interval: settings.drift_check_interval.to_std(),
        answerers,
    }))
}

struct Verifier(Tokens);

#[async_trait]
impl global::ZoneTokens for Verifier {
    async fn verify(&self, token: &str) -> Result<ZoneClaims, String> {
        self.0.verify_zone(token).map_err(|error| error.to_string())
    }
}

struct Proxies(EnvoyAdmin);

#[async_trait]
impl ursa_kds::EnvoyAdmin for Proxies {
    async fn fetch(&self, proxy: &Key, query: AdminQuery) -> Result<Vec<u8>, String> {
        let query = match query {
            AdminQuery::ConfigDump { include_eds } => Query::ConfigDump { include_eds },
            AdminQuery::Stats { json, used_only } => Query::Stats { json, used_only },
            AdminQuery::Clusters { json } => Query::Clusters { json },
        };
        self.0.fetch(proxy, query).await.map_err(|error| error.to_string())
    }
}
