//! From the process's arguments to a command.
//!
//! Invariant: a flag beats its variable, which beats the `--config` file, which beats the default.

use clap::error::ErrorKind;
use clap::{CommandFactory, FromArgMatches, Parser};

use crate::commands::{Arguments, Command};
use crate::config_file;

pub(crate) fn parse() -> Result<Command, clap::Error> {
    let command = Arguments::try_parse()?.command;
    let Some(path) = command.config_file() else { return Ok(command) };
    let values = config_file::read(path).map_err(|error| {
        let message = format!("{}: {error:#}\n", path.display());
        clap::Error::raw(ErrorKind::InvalidValue, message)
    })?;

    // The file's values become the flags' defaults, so clap lets flags and variables override them.
    let parser = Arguments::command().mut_subcommands(|command| {
        command.mut_args(|flag| match values.get(flag.get_id()) {
            Some(value) => flag.default_value(value),
            None => flag,
        })
    });
    Ok(Arguments::from_arg_matches(&parser.try_get_matches()?)?.command)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_commands_are_well_formed() {
        Arguments::command().debug_assert();
    }
}
