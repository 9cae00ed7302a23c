//! Writes the reference page from the definitions of the commands.

use std::fmt::Write;

use clap::{Command, CommandFactory, Subcommand};

use crate::Cli;

/// The help of every command, as Markdown.
pub fn reference<Extra: Subcommand>() -> String {
    let mut page = "# `ursactl`\n\n<!-- Generated from the commands' definitions in crates/cli. -->\n".to_owned();
    describe("ursactl", Cli::<Extra>::command(), &mut page);
    page
}

fn describe(path: &str, command: Command, page: &mut String) {
    let children: Vec<Command> = command.get_subcommands().filter(|child| !child.is_hide_set()).cloned().collect();
    let command = command.bin_name(path).term_width(110).disable_help_flag(true).disable_help_subcommand(true);
    let help = command.mut_args(|arg| arg.hide_env_values(true)).render_help().to_string();
    let help: Vec<&str> = help.trim_end().lines().map(str::trim_end).collect();
    _ = write!(page, "\n## `{path}`\n\n```text\n{}\n```\n", help.join("\n"));
    for child in children {
        describe(&format!("{path} {}", child.get_name()), child, page);
    }
}
