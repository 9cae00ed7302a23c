//! Follows a stream as Envoy would, and writes what it is sent. Envoy refuses a resource that names a missing file,
//! so clusters and listeners are written, and accepted, only once all that they refer to is there.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
};

use anyhow::{Context, Result};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use ursa_envoy::{
    ResourceType, json,
    pb::envoy::{
        config::core::v3::{PathConfigSource, config_source::ConfigSourceSpecifier},
        service::discovery::v3::DiscoveryResponse,
    },
    redirect, wire,
};
use xxhash_rust::xxh3::xxh3_64;

use crate::{run::write_private, zone::Stream};

/// In the order of writing. One file holds all of each.
const LISTED: [ResourceType; 2] = [ResourceType::Cluster, ResourceType::Listener];
/// Envoy takes one of these from a file.
const NAMED: [ResourceType; 3] = [ResourceType::Endpoints, ResourceType::Route, ResourceType::Secret];
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');
const LONGEST_NAME: usize = 200;

type References = BTreeSet<(ResourceType, String)>;

pub struct Mirror {
    directory: PathBuf,
    waiting: BTreeMap<ResourceType, (DiscoveryResponse, References)>,
    /// What the written clusters and listeners refer to.
    written: BTreeMap<ResourceType, References>,
    /// The named resources that have files.
    saved: References,
    /// What this stream is subscribed to.
    asked: References,
    asked_for_listeners: bool,
}

impl Mirror {
    pub fn new(directory: PathBuf) -> Self {
        let (waiting, written, saved, asked) = Default::default();
        Self { directory, waiting, written, saved, asked, asked_for_listeners: false }
    }

    pub fn start(&mut self, stream: &mut Stream) {
        (self.waiting, self.asked, self.asked_for_listeners) = Default::default();
        if self.is_complete() {
            stream.resume();
        }
        stream.ask(ResourceType::Cluster, Vec::new(), "");
        // Certificates are renewed even while the zone holds the rest back.
        self.resubscribe(stream);
    }

    pub fn is_complete(&self) -> bool {
        self.written.len() == LISTED.len()
    }

    pub fn path(&self, of: ResourceType, name: &str) -> String {
        let mut name = utf8_percent_encode(name, ESCAPED).to_string();
        if name.len() > LONGEST_NAME {
            name = format!("{}-{:016x}", &name[..LONGEST_NAME], xxh3_64(name.as_bytes()));
        }
        let file = match of {
            ResourceType::Cluster => "clusters.json".into(),
            ResourceType::Listener => "listeners.json".into(),
            ResourceType::Endpoints => format!("endpoints-{name}.json"),
            ResourceType::Route => format!("route-{name}.json"),
            ResourceType::Secret => format!("secret-{name}.json"),
        };
        self.directory.join(file).display().to_string()
    }

    pub fn take(&mut self, mut response: DiscoveryResponse, stream: &mut Stream) -> Result<()> {
        let of = ResourceType::from_type_url(&response.type_url).context("the zone sent an unknown type")?;
        if LISTED.contains(&of) {
            let references = self.point_at_files(of, &mut response);
            self.waiting.insert(of, (response, references));
        } else {
            for resource in response.resources {
                let name = String::from_utf8_lossy(wire::payload(&resource.value, 1)).into_owned();
                let version_info = format!("{:016x}", xxh3_64(&resource.value));
                self.write(
                    of,
                    &name,
                    DiscoveryResponse { version_info, resources: vec![resource], ..Default::default() },
                )?;
                self.saved.insert((of, name));
            }
            stream.ask(of, names(&self.asked, of), &response.nonce);
        }
        self.write_what_is_ready(stream)?;
        self.resubscribe(stream);
        Ok(())
    }

    fn point_at_files(&self, of: ResourceType, response: &mut DiscoveryResponse) -> References {
        let mut references = References::new();
        for resource in &mut response.resources {
            resource.value = redirect(of, &resource.value, |of, name| {
                references.insert((of, name.to_owned()));
                let source = PathConfigSource { path: self.path(of, name), ..Default::default() };
                ConfigSourceSpecifier::PathConfigSource(source)
            });
        }
        references
    }

    fn write_what_is_ready(&mut self, stream: &mut Stream) -> Result<()> {
        let ready: Vec<_> = self.waiting.extract_if(.., |_, (_, needs)| needs.is_subset(&self.saved)).collect();
        for (of, (mut response, references)) in ready {
            let nonce = std::mem::take(&mut response.nonce);
            self.write(of, "", response)?;
            self.written.insert(of, references);
            stream.ask(of, Vec::new(), &nonce);
            if !std::mem::replace(&mut self.asked_for_listeners, true) {
                stream.ask(ResourceType::Listener, Vec::new(), "");
            }
        }
        Ok(())
    }

    /// Asks for what is referred to, and removes the files of what no longer is.
    fn resubscribe(&mut self, stream: &mut Stream) {
        let referrers = self.written.values().chain(self.waiting.values().map(|(_, references)| references));
        let wanted: References = referrers.flatten().cloned().collect();
        for of in NAMED.into_iter().filter(|&of| names(&wanted, of) != names(&self.asked, of)) {
            stream.ask(of, names(&wanted, of), "");
        }
        for (of, name) in self.saved.difference(&wanted) {
            // One that is left behind does no harm.
            _ = std::fs::remove_file(self.path(*of, name));
        }
        self.saved.retain(|saved| wanted.contains(saved));
        self.asked = wanted;
    }

    fn write(&self, of: ResourceType, name: &str, response: DiscoveryResponse) -> Result<()> {
        let (path, text) = (self.path(of, name), format!("{:#}\n", json::to_value(&response)?));
        if std::fs::read_to_string(&path).is_ok_and(|present| present == text) {
            return Ok(());
        }
        write_private(path.as_ref(), &text)
    }
}

fn names(references: &References, of: ResourceType) -> Vec<String> {
    references.iter().filter(|(kind, _)| *kind == of).map(|(_, name)| name.clone()).collect()
}
