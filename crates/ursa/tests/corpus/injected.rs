//! The command lines and variables that Kuma's injector gives its containers, given to our programs.

use std::process::Command;

use serde_json::Value;

use crate::{Tally, files};

const FOLDER: &str = "kubernetes/injection";

/// All that the program prints. `last` keeps it from acting.
fn run(program: &str, container: &Value, last: &[&str]) -> String {
    let list = |field: &str| container[field].as_array().cloned().unwrap_or_default();
    let words = list("command").into_iter().skip(1).chain(list("args"));
    let mut command = Command::new(program);
    command.env_clear().args(words.map(|word| word.as_str().unwrap().to_owned())).args(last);
    for variable in list("env") {
        command.env(variable["name"].as_str().unwrap(), variable["value"].as_str().unwrap_or("downward"));
    }
    let output = command.output().unwrap();
    String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
}

#[test]
fn our_programs_take_what_kuma_injects() {
    let token = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&token, "token").unwrap();
    let token = format!("--dataplane-token-file={}", token.path().display());
    let mut tally = Tally::new("injected");
    for case in files::cases(FOLDER, ".golden.yaml") {
        let spec = &files::document(&format!("{FOLDER}/{case}.golden.yaml"))["spec"];
        for container in ["initContainers", "containers"].into_iter().filter_map(|list| spec[list].as_array()).flatten()
        {
            let name = container["name"].as_str().unwrap();
            let (said, expected) = match name {
                "kuma-init" | "kuma-validation" => {
                    let last = ["--kuma-dp-user=5678", "--dry-run"];
                    (run(env!("CARGO_BIN_EXE_ursactl"), container, &last), "# iptables-restore")
                }
                // Looking for Envoy is the first thing after the settings, and a warning about those would come before.
                "kuma-sidecar" => {
                    let last = ["--cp-address=https://localhost:1", &token, "--binary-path=no-envoy"];
                    (run(env!("CARGO_BIN_EXE_ursa-dp"), container, &last), "Error: there is no no-envoy")
                }
                _ => continue,
            };
            tally.record(&format!("{case}/{name}"), said.starts_with(expected).then_some(()).ok_or(said));
        }
    }
    tally.finish(170);
}
