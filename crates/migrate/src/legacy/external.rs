//! ExternalService. Those that share a `kuma.io/service` become the endpoints of one MeshExternalService.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use ursa_model::{Labels, Str, label};

use super::{Context, Equivalent, Outcome, field, legacy, selection::dns_label};
use crate::Entry;

legacy! {
    struct Networking {
        address: String,
        tls: Tls,
        // Spelt so that it reads disableHostDNSEntry.
        disable_host_d_n_s_entry: bool,
    }
    struct Tls {
        enabled: bool,
        ca_cert: Option<Value>,
        client_cert: Option<Value>,
        client_key: Option<Value>,
        allow_renegotiation: bool,
        server_name: Option<String>,
        skip_hostname_verification: bool,
    }
}

struct External {
    service: Str,
    tags: Labels,
    host: String,
    port: u16,
    tls: Tls,
}

impl External {
    fn read(entry: &Entry) -> Result<Self, String> {
        let (tags, networking): (Labels, Networking) = (field(entry, "tags")?, field(entry, "networking")?);
        let service = tags.get(label::SERVICE).ok_or("it has no kuma.io/service tag")?.clone();
        let address = networking.address.rsplit_once(':').and_then(|(host, port)| Some((host, port.parse().ok()?)));
        let (host, port) = address.ok_or("its address has no port")?;
        Ok(Self { service, tags, host: host.trim_matches(['[', ']']).to_owned(), port, tls: networking.tls })
    }
}

/// By service, the name and the port of its MeshExternalService.
pub(super) fn successors(entries: &[&Entry]) -> BTreeMap<Str, (String, u16)> {
    let mut successors: BTreeMap<Str, (String, u16)> = BTreeMap::new();
    for External { service, port, .. } in entries.iter().filter_map(|entry| External::read(entry).ok()) {
        let stem = dns_label(&service, 56);
        let mut names = std::iter::once(stem.clone()).chain((2..).map(|number| format!("{stem}-{number}")));
        let name = names.find(|name| successors.values().all(|(taken, _)| taken != name)).unwrap_or_default();
        successors.entry(service).or_insert((name, port));
    }
    successors
}

pub(super) fn convert(context: &Context<'_>, entries: &[&Entry]) -> Vec<Outcome> {
    let all: Vec<External> = entries.iter().filter_map(|entry| External::read(entry).ok()).collect();
    let convert = |entry: &&Entry| {
        let (own, mut equivalent) = (External::read(entry)?, Equivalent::default());
        let (name, port) = context.external.get(&own.service).ok_or("it has no service")?;
        let members: Vec<&External> = all.iter().filter(|it| it.service == own.service).collect();
        let protocol = own.tags.get(label::PROTOCOL);
        if members.iter().any(|it| it.tls != own.tls || it.tags.get(label::PROTOCOL) != protocol) {
            return Err(format!("the ExternalServices of {} differ in their TLS or protocol", own.service));
        }
        note_differences(context, &own, name, *port, &mut equivalent);
        let verification = json!({
            "mode": if own.tls.skip_hostname_verification { "SkipSAN" } else { "Secured" },
            "serverName": own.tls.server_name,
            "caCert": own.tls.ca_cert,
            "clientCert": own.tls.client_cert,
            "clientKey": own.tls.client_key,
        });
        let tls =
            json!({"enabled": true, "allowRenegotiation": own.tls.allow_renegotiation, "verification": verification});
        let spec = json!({
            "match": {"type": "HostnameGenerator", "port": port, "protocol": protocol.filter(|it| *it != "kafka")},
            "endpoints": members.iter().map(|it| json!({"address": it.host, "port": it.port})).collect::<Value>(),
            "tls": own.tls.enabled.then_some(tls),
        });
        equivalent.add("MeshExternalService", name, spec);
        Ok(equivalent)
    };
    entries.iter().map(convert).collect()
}

fn note_differences(context: &Context<'_>, own: &External, name: &str, port: u16, equivalent: &mut Equivalent) {
    equivalent.note(
        format!(
            "It is called at {name}.extsvc.mesh.local:{port}, and no longer at {}.mesh or {}",
            own.service, own.host
        ),
        "Change its callers or add a HostnameGenerator, and turn outbounds that name its tag into backendRefs",
    );
    equivalent.note(
        "Its traffic goes through a zone egress, and TrafficPermissions no longer say who may call it",
        "Run an egress in each zone that calls it, and restrict its callers there",
    );
    if context.mesh.enabled_ca().is_none() {
        equivalent.note("A MeshExternalService gets no traffic in a mesh without mTLS", "Turn on mTLS first");
    }
    if own.tags.iter().any(|(key, _)| key != label::SERVICE && key != label::PROTOCOL) {
        let problem =
            "Its other tags are dropped, so no route can pick among its endpoints, and every zone calls it itself";
        equivalent.note(problem, "Write one MeshExternalService for each subset, in the zone that is to reach it");
    }
    if own.tls.enabled && own.tls.ca_cert.is_none() {
        let problem = "Its certificate is checked against the system CAs of the egress";
        equivalent.note(problem, "Give it a caCert, if a private CA signed that");
    }
}
