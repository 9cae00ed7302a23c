//! Finds the host's iptables, and has it apply scripts.

use std::{
    io::{Write, stdout},
    path::PathBuf,
    process::Command,
};

use anyhow::{Context, Result, anyhow};

use super::{
    config::Manner,
    host::{locate, output},
    plan::{Chain, Family, Table},
    script::script,
};

/// One of the kernel's two rule sets, nftables or legacy, for one family.
pub struct Backend<'a> {
    save: PathBuf,
    restore: PathBuf,
    manner: &'a Manner,
}

impl<'a> Backend<'a> {
    /// Those that work, with the one to install in first. Two sets of NAT rules do not see each other, so that is the
    /// one that the host uses most.
    pub fn find(family: Family, manner: &'a Manner) -> Result<Vec<Self>> {
        let program = family.program();
        let backend = |mode: &str| {
            let path = |job| {
                let given = manner.executables.iter().rfind(|given| given.name == format!("{program}-{job}"));
                given.map(|given| given.path.clone()).or_else(|| locate(&format!("{program}{mode}-{job}")))
            };
            Some(Self { save: path("save")?, restore: path("restore")?, manner })
        };
        let chosen = manner.executables.iter().any(|given| given.name.starts_with(&format!("{program}-")));
        let mut installed: Vec<Self> =
            ["-nft", "-legacy"].into_iter().filter(|_| !chosen).filter_map(backend).collect();
        if installed.is_empty() {
            installed.extend(backend(""));
        }
        let (mut working, mut failure) = (Vec::new(), anyhow!("there is no {program}-restore; install iptables"));
        for backend in installed {
            match backend.saved() {
                Ok(saved) => working.push((saved.lines().filter(|line| line.starts_with("-A ")).count(), backend)),
                Err(error) => failure = error,
            }
        }
        working.sort_by_key(|(rules, _)| std::cmp::Reverse(*rules));
        if working.is_empty() { Err(failure) } else { Ok(working.into_iter().map(|(_, it)| it).collect()) }
    }

    /// Makes `planned` the only rules of ours. Returns whether any were or are there.
    pub fn converge(&self, planned: &[Chain]) -> Result<bool> {
        let mut any = false;
        for table in Table::ALL {
            // The raw table only spares a rare DNS query a second try, and some kernels lack it.
            let optional = table == Table::Raw && !planned.is_empty();
            let mut outcome = self.apply(table, planned);
            for _ in 0..self.manner.retries {
                let Some(error) = outcome.as_ref().err().filter(|_| !optional) else { break };
                eprintln!("Warning: {error:#}; trying again");
                std::thread::sleep(self.manner.retry_pause);
                outcome = self.apply(table, planned);
            }
            match outcome {
                Err(error) if optional => eprintln!("Warning: DNS queries get no conntrack zone: {error:#}"),
                outcome => any |= outcome?,
            }
        }
        Ok(any)
    }

    fn apply(&self, table: Table, planned: &[Chain]) -> Result<bool> {
        let Some(script) = script(table, &self.saved()?, planned) else { return Ok(false) };
        if self.manner.verbose || self.manner.dry_run {
            write!(stdout(), "# {} --noflush\n{script}", self.restore.display())?;
        }
        if !self.manner.dry_run {
            let wait = (self.manner.lock_seconds > 0).then(|| format!("--wait={}", self.manner.lock_seconds));
            output(Command::new(&self.restore).arg("--noflush").args(wait), &script)
                .with_context(|| format!("cannot change the {} table", table.name()))?;
        }
        Ok(true)
    }

    fn saved(&self) -> Result<String> {
        output(&mut Command::new(&self.save), "").context("cannot read the rules, which takes NET_ADMIN and NET_RAW")
    }
}
