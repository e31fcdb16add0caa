//! The interfaces through which the API's calls are timed.

use std::path::PathBuf;

/// The browser comes last, since it becomes a further device of the account.
const LANGUAGES: [&str; 5] = ["python", "typescript", "go", "kotlin", "browser"];

/// An interface.
#[derive(Clone)]
pub(super) enum Program {
    Sdk,
    CommandLine(PathBuf),
    Language(&'static str, PathBuf),
}

/// Reads `LANGUAGE=PROGRAM`.
pub(super) fn parse_program(text: &str) -> Result<Program, String> {
    let (name, path) = text.split_once('=').ok_or("it has no '='")?;
    let name = LANGUAGES.into_iter().find(|it| *it == name);
    let name = name.ok_or_else(|| format!("the languages are {}", LANGUAGES.join(", ")))?;
    Ok(Program::Language(name, path.into()))
}

impl Program {
    /// Rust, the command line at this path and `clients`, in the order of their turns.
    pub(super) fn all(command_line: PathBuf, clients: &[Self]) -> Vec<Self> {
        let mut all = [&[Self::Sdk, Self::CommandLine(command_line)], clients].concat();
        all.sort_by_key(|program| LANGUAGES.iter().position(|it| *it == program.name()));
        all
    }

    pub(super) fn name(&self) -> &'static str {
        match self {
            Self::Sdk => "rust",
            Self::CommandLine(_) => "command line",
            Self::Language(name, _) => name,
        }
    }
}
