//! `ursactl envoy-files`: a proxy's configuration as files, for Envoy's filesystem subscriptions.

mod mirror;

use std::path::PathBuf;

use anyhow::Result;
use clap::{Arg, ArgAction, value_parser};
use serde_json::{Value, json};
use ursa_envoy::ResourceType;

use self::mirror::Mirror;
use crate::{
    bootstrap, envoy,
    run::{self, write_private},
    settings::{self, FlagSet, Flags, Settings, Sources},
    zone::{Zone, plainly},
};

const DIRECTORY: &str = "dir";
const WATCH: &str = "watch";
const BOOTSTRAP: &str = "bootstrap.json";
/// The flags of `ursa-dp run` that say which proxy this is, and how to reach its zone.
const SHARED_FLAGS: [&str; 11] = [
    "cp-address",
    "ca-cert-file",
    "skip-verify",
    "name",
    "mesh",
    "proxy-type",
    "dataplane",
    "dataplane-file",
    "dataplane-var",
    "dataplane-token",
    "dataplane-token-file",
];

pub type Options = Flags<Files>;

pub struct Files;

impl FlagSet for Files {
    fn flags() -> impl Iterator<Item = Arg> {
        let directory = Arg::new(DIRECTORY).long(DIRECTORY).required(true).value_parser(value_parser!(PathBuf));
        let own = [
            directory.value_name("DIRECTORY").help("Where the files go. Start Envoy with its bootstrap.json"),
            Arg::new(WATCH).long(WATCH).action(ArgAction::SetTrue).help("Keep the files current until stopped"),
        ];
        own.into_iter().chain(settings::run_flags().filter(|flag| SHARED_FLAGS.contains(&flag.get_id().as_str())))
    }
}

pub fn main(options: &Options) -> Result<()> {
    let flags = &options.matches;
    let mut settings = Settings::load(&Sources::new(flags, crate::environment())?)?;
    settings.serve_nothing();
    settings.features.retain(|feature| !feature.starts_with("feature-xds-"));
    let watch = flags.get_flag(WATCH);
    if !watch {
        settings.control_plane.retry_for = std::time::Duration::ZERO;
    }
    let (directory, _) = run::work_dir(flags.get_one::<PathBuf>(DIRECTORY).map(PathBuf::as_path))?;
    crate::run_logged(settings, async |settings| {
        let write = write(&settings, directory, watch);
        if watch { run::until_stopped(write).await } else { write.await }
    })
}

async fn write(settings: &Settings, directory: PathBuf, watch: bool) -> Result<()> {
    let fetched = bootstrap::fetch(settings, &envoy::Version::default(), &directory).await?;
    let bootstrap: Value = serde_saphyr::from_str(&fetched)?;
    let zone = Zone::reach(settings, &bootstrap).await?;
    let mut mirror = Mirror::new(directory.clone());
    let mut unwritten = Some(format!("{:#}\n", reading_files(bootstrap, &mirror)));
    let mut follow = async |mut stream| {
        mirror.start(&mut stream);
        while watch || unwritten.is_some() {
            mirror.take(stream.next().await?, &mut stream)?;
            if let Some(text) = unwritten.take_if(|_| mirror.is_complete()) {
                write_private(&directory.join(BOOTSTRAP), &text)?;
                println!("Start Envoy with: envoy --config-path {}", directory.join(BOOTSTRAP).display());
            }
        }
        Ok(())
    };
    if watch {
        zone.keep_following(follow).await
    } else {
        async { follow(zone.open().await?).await }.await.map_err(plainly)
    }
}

/// Takes out all that leads to the zone, the token included.
fn reading_files(mut bootstrap: Value, mirror: &Mirror) -> Value {
    let source = |of| json!({"pathConfigSource": {"path": mirror.path(of, "")}, "resourceApiVersion": "V3"});
    bootstrap["dynamicResources"] =
        json!({"cdsConfig": source(ResourceType::Cluster), "ldsConfig": source(ResourceType::Listener)});
    bootstrap.as_object_mut().map(|fields| fields.remove("hdsConfig"));
    if let Some(Value::Array(clusters)) = bootstrap.pointer_mut("/staticResources/clusters") {
        clusters.retain(|cluster| !matches!(cluster["name"].as_str(), Some("ads_cluster" | "system_ads")));
    }
    bootstrap
}
