//! Shell completion. The shell's script calls the program back, so names come from the control plane as it is now.

use std::{ffi::OsStr, time::Duration};

use anyhow::{Context, Result};
use clap::{Arg, ArgMatches, Command, FromArgMatches};
use clap_complete::{ArgValueCompleter, CompleteEnv, CompletionCandidate, Shell, env::Shells};
use ursa_model::{Dataplane, Kind, Mesh, Registry, Scope, Spec, Zone, label};

use crate::{
    GlobalOptions,
    session::Session,
    target::{self, Item},
};

const VARIABLE: &str = "URSACTL_COMPLETE";
/// A key press must not hang on a control plane that is away.
const ANSWER_WITHIN: Duration = Duration::from_secs(2);
const MOST_NAMES: usize = 1000;

/// What a shell must load.
pub fn script(shell: Shell) -> Result<Vec<u8>> {
    let (mut script, shells) = (Vec::new(), Shells::builtins());
    let completer = shells.completer(&shell.to_string()).with_context(|| format!("{shell} has no completion"))?;
    completer.write_registration(VARIABLE, "ursactl", "ursactl", "ursactl", &mut script)?;
    Ok(script)
}

/// If a shell is asking, prints the candidates and ends the program.
pub fn answer_the_shell(command: fn() -> Command, registry: &Registry) {
    CompleteEnv::with_factory(|| with_candidates(command(), &Line { command, registry: registry.clone() }))
        .var(VARIABLE)
        .complete();
}

fn with_candidates(command: Command, line: &Line) -> Command {
    let takes_kind = command.get_positionals().any(|argument| argument.get_id() == "kind");
    let complete = |argument: Arg| {
        let wanted = match argument.get_id().as_str() {
            "kind" if takes_kind => Wanted::Kinds,
            "name" if takes_kind => Wanted::OfTypedKind,
            "mesh" => Wanted::Names(Mesh::kind()),
            "zone" => Wanted::Names(Zone::kind()),
            "from" if takes_a_proxy(&argument) => Wanted::Names(Dataplane::kind()),
            _ => return argument,
        };
        let line = line.clone();
        argument.add(ArgValueCompleter::new(move |typed: &OsStr| line.candidates(wanted, &typed.to_string_lossy())))
    };
    command.mut_args(complete).mut_subcommands(|child| with_candidates(child, line))
}

fn takes_a_proxy(argument: &Arg) -> bool {
    argument.get_value_names().is_some_and(|names| names.iter().any(|name| name == "PROXY"))
}

#[derive(Clone, Copy)]
enum Wanted {
    Kinds,
    Names(Kind),
    OfTypedKind,
}

/// The command line that is being typed.
#[derive(Clone)]
struct Line {
    command: fn() -> Command,
    registry: Registry,
}

impl Line {
    fn candidates(&self, wanted: Wanted, typed: &str) -> Vec<CompletionCandidate> {
        let kinds = self.registry.kinds().filter(|kind| !kind.internal);
        let mut words: Vec<String> = match wanted {
            Wanted::Kinds => kinds.flat_map(|kind| [kind.plural.to_owned(), kind.name.to_lowercase()]).collect(),
            Wanted::Names(kind) => self.names(Some(kind), typed).unwrap_or_default(),
            Wanted::OfTypedKind => self.names(None, typed).unwrap_or_default(),
        };
        // A name comes from the server, and must stay one plain word in the shell.
        let is_plain = |word: &str| word.chars().all(|it| it.is_ascii_alphanumeric() || "-._".contains(it));
        words.retain(|word| word.starts_with(typed) && is_plain(word));
        words.sort();
        words.dedup();
        words.into_iter().map(CompletionCandidate::new).collect()
    }

    fn names(&self, kind: Option<Kind>, typed: &str) -> Option<Vec<String>> {
        let words = std::env::args_os().skip_while(|word| word != "--").skip(1);
        let all = (self.command)().ignore_errors(true).try_get_matches_from(words).ok()?;
        let own = std::iter::successors(Some(&all), |outer| Some(outer.subcommand()?.1)).last()?;
        let given = |matches: &ArgMatches, id| matches.try_get_one::<String>(id).ok().flatten().cloned();
        let kind = kind.or_else(|| target::kind(&self.registry, &given(own, "kind")?).ok())?;

        let global = GlobalOptions { api_timeout: ANSWER_WITHIN, ..GlobalOptions::from_arg_matches(&all).ok()? };
        let session = Session::new(global, self.registry.clone());
        let mesh =
            if kind.scope == Scope::Mesh { session.mesh(given(own, "mesh").as_deref()).ok()? } else { "".into() };
        let query = [("name", typed.to_owned())];
        let page = session.client().ok()?.page(&target::list_path(kind, &mesh), &query, MOST_NAMES, 0).ok()?;
        let name = |item: &Item| item.labels.get(label::DISPLAY_NAME).unwrap_or(&item.name).to_string();
        Some(page.parse().ok()?.iter().map(name).collect())
    }
}
