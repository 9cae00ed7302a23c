//! Runs a real Kuma in place of Ursa, on the same ports and with the same settings.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use rcgen::{BasicConstraints, CertificateParams, IsCa, KeyPair};

use crate::{ControlPlane, binary};

/// Kuma's timers, shortened, and the one server that has no port of its own here.
const BRISK: [(&str, &str); 6] = [
    ("KUMA_STORE_CACHE_EXPIRATION_TIME", "200ms"),
    ("KUMA_XDS_SERVER_DATAPLANE_STATUS_FLUSH_INTERVAL", "1s"),
    ("KUMA_MULTIZONE_GLOBAL_KDS_ZONE_INSIGHT_FLUSH_INTERVAL", "1s"),
    ("KUMA_GENERAL_RESILIENT_COMPONENT_BASE_BACKOFF", "500ms"),
    ("KUMA_GENERAL_RESILIENT_COMPONENT_MAX_BACKOFF", "2s"),
    ("KUMA_MONITORING_ASSIGNMENT_SERVER_ENABLED", "false"),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Make {
    Kuma,
    Ursa,
}

/// One of Kuma's programs. It is given only where there is no network, since Kuma reports to its makers.
pub fn kuma_program(name: &str) -> Result<PathBuf> {
    let folder =
        std::env::var_os("KUMA_BIN").context("KUMA_BIN must name a folder with kuma-cp, kuma-dp and kumactl")?;
    let path = Path::new(&folder).join(name);
    ensure!(path.is_file(), "{} does not exist", path.display());
    let routes = fs::read_to_string("/proc/net/route")?;
    ensure!(routes.lines().count() <= 1, "Kuma runs only in a network namespace of its own; use `make test-kuma`");
    Ok(path)
}

impl ControlPlane {
    /// Chooses the program for its next start. Both serve with one certificate.
    pub fn run_as(&mut self, make: Make) -> Result<()> {
        let (certificate, key) = (PathBuf::from(self.certificate()), self.process.home().join("server.key"));
        if !key.exists() {
            let (pair, mut params) = (
                KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256)?,
                CertificateParams::new(["localhost".into(), "127.0.0.1".into()])?,
            );
            params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
            fs::create_dir_all(certificate.parent().context("no folder")?)?;
            fs::write(&certificate, params.self_signed(&pair)?.pem())?;
            fs::write(&key, pair.serialize_pem())?;
        }
        self.process
            .set("URSA_GENERAL_TLS_CERT_FILE", certificate.display())
            .set("URSA_GENERAL_TLS_KEY_FILE", key.display());
        BRISK.iter().for_each(|(variable, value)| _ = self.process.set(variable, value));
        self.process.program = if make == Make::Kuma { kuma_program("kuma-cp")? } else { binary("ursa-cp")? };
        Ok(())
    }

    /// Runs `ursa-cp migrate` with its settings, whatever runs now. Returns all that it printed, or fails with that.
    pub fn run_migrate(&self, arguments: &[&str]) -> Result<String> {
        let mut command = std::process::Command::new(binary("ursa-cp")?);
        command.env_clear().env("HOME", self.process.home()).envs(&self.process.env).arg("migrate").args(arguments);
        let output = command.output()?;
        let said = String::from_utf8([output.stderr, output.stdout].concat())?;
        ensure!(output.status.success(), "{said}");
        Ok(said)
    }
}
