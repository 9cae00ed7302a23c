//! Lets `ursactl`, whose command line is derived, have commands whose flags come from a table.

use std::marker::PhantomData;

use clap::{Arg, ArgMatches, Args, Command, FromArgMatches};

pub trait FlagSet {
    fn flags() -> impl Iterator<Item = Arg>;
}

pub struct Flags<Set> {
    pub(crate) matches: ArgMatches,
    set: PhantomData<Set>,
}

impl<Set: FlagSet> Args for Flags<Set> {
    fn augment_args(command: Command) -> Command {
        command.args(Set::flags())
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl<Set> FromArgMatches for Flags<Set> {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        Ok(Self { matches: matches.clone(), set: PhantomData })
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        self.matches = matches.clone();
        Ok(())
    }
}
