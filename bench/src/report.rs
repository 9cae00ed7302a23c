//! The results, as JSON, a table and a chart.

use std::{fmt::Write, fs, path::Path};

use anyhow::{Context, Result};
use clap::ValueEnum;
use serde::Serialize;

use crate::{
    Variant, Workload,
    chart::{self, Pair},
    figure::{Figure, Figures, rounded},
};

/// The figures of which less is better, and that a comparison is about.
const COMPARED: [Figure; 9] = [
    Figure::Connect,
    Figure::MeshPolicy,
    Figure::ServicePolicy,
    Figure::NewService,
    Figure::Churn,
    Figure::ChurnCpu,
    Figure::IdleCpu,
    Figure::ZoneMemory,
    Figure::GlobalMemory,
];

#[derive(Serialize)]
pub struct Report {
    /// What each control plane gives as its version.
    pub subject: String,
    pub peer: Option<String>,
    pub cores: usize,
    pub outcomes: Vec<Outcome>,
}

#[derive(Serialize)]
pub struct Outcome {
    pub workload: Workload,
    pub variant: Variant,
    pub subject: Figures,
    pub peer: Option<Figures>,
}

impl Report {
    pub fn save(&self, folder: &Path) -> Result<()> {
        let json = serde_json::to_string_pretty(self)?;
        let chart = chart::draw(&self.subject, self.peer.as_deref(), &self.pairs());
        fs::create_dir_all(folder)
            .and_then(|()| fs::write(folder.join("results.json"), json))
            .and_then(|()| fs::write(folder.join("chart.svg"), chart))
            .with_context(|| format!("cannot write to {}", folder.display()))
    }

    /// In Markdown.
    pub fn table(&self) -> String {
        let peer = self.peer.as_deref().unwrap_or("Peer");
        let mut table = format!("| Workload | xDS | Figure | {} | {peer} | Times better |\n", self.subject);
        table.push_str("|---|---|---|---|---|---|\n");
        for outcome in &self.outcomes {
            let (workload, variant) = (name(&outcome.workload), name(&outcome.variant));
            for (&figure, &own) in &outcome.subject.0 {
                let peer = outcome.peer_figure(figure);
                let ratio = peer.filter(|_| own > 0.0 && COMPARED.contains(&figure)).map(|peer| rounded(peer / own));
                let (peer, ratio) = (peer.map(|peer| figure.show(peer)).unwrap_or_default(), ratio.unwrap_or_default());
                let (title, own) = (figure.title(), figure.show(own));
                _ = writeln!(table, "| {workload} | {variant} | {title} | {own} | {peer} | {ratio} |");
            }
        }
        table
    }

    /// The compared figures of the first variant.
    fn pairs(&self) -> Vec<Pair> {
        let first = self.outcomes.first().map(|outcome| outcome.variant);
        let charted =
            |each: &&Outcome| Some(each.variant) == first && matches!(each.workload, Workload::Scoped | Workload::Full);
        let pair = |outcome: &Outcome, figure: Figure| {
            let title = format!("{}: {}", name(&outcome.workload), figure.title());
            Some(Pair { title, figure, subject: *outcome.subject.0.get(&figure)?, peer: outcome.peer_figure(figure) })
        };
        let outcomes = self.outcomes.iter().filter(charted);
        outcomes.flat_map(|outcome| COMPARED.into_iter().filter_map(move |figure| pair(outcome, figure))).collect()
    }
}

impl Outcome {
    fn peer_figure(&self, figure: Figure) -> Option<f64> {
        self.peer.as_ref()?.0.get(&figure).copied()
    }
}

pub fn name(value: &impl ValueEnum) -> String {
    value.to_possible_value().map(|value| value.get_name().to_owned()).unwrap_or_default()
}
