//! The operations that apply, watch, stage and take back changes.

use schemars::JsonSchema;
use serde_json::json;
use ursa_model::{Kind, ServiceInsight, history::CommitPage, rollout::Rollout};

use super::{
    Paths, body, gives_revision,
    schemas::{self, page_of, reference, schema_of, text},
};

impl Paths {
    pub(super) fn add_changes(&mut self) {
        let apply =
            self.add("post", "/_apply", "Write every document, or none", crate::apply::PARAMETERS, schemas::applied());
        apply["requestBody"] = body("application/yaml", text());
        gives_revision(apply);

        self.add("get", "/_history", "The latest commits", &["size", "before"], schema_of(CommitPage::json_schema));
        self.add("get", "/_history/{revision}", "What one commit did", &[], schemas::commit());
        let (path, summary) = ("/_history/{revision}/_rollback", "Undo all that one commit did");
        gives_revision(self.add("post", path, summary, &["force", "dryRun"], schemas::applied()));

        let rollout = || schema_of(Rollout::json_schema);
        self.add("get", "/_rollouts", "The staged rollouts", &["size", "offset"], page_of(rollout()));
        self.add("get", "/_rollouts/{id}", "One rollout", &["wait", "after"], rollout());
        self.add("post", "/_rollouts/{id}/_resume", "Let a paused rollout go on", &[], rollout());
        self.add("post", "/_rollouts/{id}/_abort", "Stop a rollout and revert it", &[], rollout());
    }

    /// `one` is the path of a resource.
    pub(super) fn add_history(&mut self, kind: Kind, one: &str) {
        let versions = page_of(schemas::version(reference(kind.name)));
        self.add("get", &format!("{one}/_history"), "Its versions, newest first", &["size", "offset"], versions);
        let (path, summary) = (format!("{one}/_rollback"), "Bring back an earlier version");
        gives_revision(self.add("post", &path, summary, &["to", "dryRun"], schemas::applied()));
    }

    /// Adds to the read at `path`.
    pub(super) fn add_watch(&mut self, kind: Kind, path: &str) {
        let read = &mut self.0[path]["get"];
        if let Some(parameters) = read["parameters"].as_array_mut().filter(|_| !kind.is::<ServiceInsight>()) {
            parameters.push(schemas::in_query("watch"));
            read["responses"]["200"]["content"]["text/event-stream"] = json!({"schema": schemas::event()});
        }
    }
}
