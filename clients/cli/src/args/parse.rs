//! Parses the arguments. Message texts and pieces of links may start with a dash, so they have to
//! be told apart from options.

use std::{env, ffi::OsString};

use clap::{Command, CommandFactory, Error, FromArgMatches, error::ErrorKind};
use sheaf_daemon::HomeArgs;

use super::command::Args;

/// The process's arguments. It exits if they are wrong or ask for help.
pub(crate) fn parse() -> Args {
    parse_from(env::args_os().collect()).unwrap_or_else(|error| error.exit())
}

/// A text may start with a dash, as "-1 from me" does. If clap simply allowed that, it would also
/// send a mistyped `--jsno` as a message. So the arguments are checked a second time, with no value
/// allowed to start with a dash, after disguising those that do not look like an option.
fn parse_from(mut arguments: Vec<OsString>) -> Result<Args, Error> {
    rejoin_link(&mut arguments);
    let strict = without_dashed_values(Args::command());
    let wants_help = match strict.try_get_matches_from(arguments.iter().map(disguise)) {
        Err(error) if error.use_stderr() => return Err(error),
        checked => checked.is_err(),
    };
    let mut command = HomeArgs::expand_paths(Args::command());
    let matches = command.try_get_matches_from_mut(arguments)?;
    if wants_help {
        // Such as "-help", which starts like -h.
        let problem = "an option is misspelt; to give it as a text, put -- before it";
        return Err(command.error(ErrorKind::UnknownArgument, problem));
    }
    Args::from_arg_matches(&matches)
}

fn without_dashed_values(command: Command) -> Command {
    command
        .mut_args(|arg| arg.allow_hyphen_values(false))
        .mut_subcommands(without_dashed_values)
}

fn disguise(argument: &OsString) -> OsString {
    match argument.to_str() {
        Some(text) if text.starts_with('-') && text != "--" && !is_like_option(text) => {
            format!(" {text}").into()
        }
        _ => argument.clone(),
    }
}

/// Whether `argument` is one or two dashes and a word, perhaps with a value.
fn is_like_option(argument: &str) -> bool {
    let name = argument.split('=').next().unwrap_or_default();
    let word = name.strip_prefix("--").or(name.strip_prefix('-'));
    word.is_some_and(|word| {
        word.starts_with(|c: char| c.is_ascii_alphabetic())
            && word
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || matches!(c, '-' | '_'))
    })
}

/// The shell splits an invite or a link that was pasted with a line break, and mail programs like
/// to break lines at a dash. This joins such a piece to the argument before it, so that it is not
/// taken for an option.
fn rejoin_link(arguments: &mut Vec<OsString>) {
    let (mut takes_link, mut in_link) = (false, false);
    for argument in std::mem::take(arguments) {
        let text = argument.to_string_lossy();
        let is_long = |name: &str| name.bytes().all(|it| it.is_ascii_lowercase() || it == b'-');
        let name = text.split('=').next().unwrap_or_default();
        let is_option = name == "-h" || name.strip_prefix("--").is_some_and(is_long);
        in_link &= !is_option;
        match arguments.last_mut() {
            Some(link) if in_link && text.starts_with('-') => link.push(argument),
            _ => {
                in_link |= takes_link && text.contains("://");
                takes_link |= matches!(&*text, "init" | "recover" | "link" | "join" | "revoke");
                arguments.push(argument);
            }
        }
    }
}
