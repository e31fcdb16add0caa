//! The options that `sheafd` and `sheaf` share.

use std::{
    any::TypeId,
    env,
    fs::File,
    io::{self, IsTerminal},
    path::PathBuf,
    time::Duration,
};

use clap::{
    Command,
    builder::{PathBufValueParser, TypedValueParser},
};
use sheaf_proto::{daemon::Reason, path::expand_home};
use sheaf_sdk::Passphrase;
use zeroize::Zeroizing;

use crate::{Config, Error, Typed, prompt, read_secret};

/// Which home to open, and how.
#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "Global options")]
pub struct HomeArgs {
    /// The folder with this device's keys and history [default: ~/.local/share/sheaf]
    #[arg(
        long,
        global = true,
        env = "SHEAF_HOME",
        hide_env_values = true,
        value_name = "DIR"
    )]
    home: Option<PathBuf>,

    /// Read the home's passphrase from FILE, instead of SHEAF_PASSPHRASE or a prompt
    #[arg(long, global = true, value_name = "FILE")]
    passphrase_file: Option<PathBuf>,

    /// How long the relay may stay silent before it counts as out of reach [default: 20]
    #[arg(long, global = true, value_name = "SECONDS")]
    #[arg(value_parser = clap::value_parser!(u64).range(1..=3_600))]
    timeout: Option<u64>,
}

impl HomeArgs {
    /// Makes `~` the user's home folder in every path that a program takes. No shell expands it in
    /// `--home=~/chat`, or in a variable from a unit or an `.env` file.
    pub fn expand_paths(program: Command) -> Command {
        let program = program.mut_args(|arg| {
            if arg.get_value_parser().type_id() == TypeId::of::<PathBuf>() {
                arg.value_parser(PathBufValueParser::new().try_map(expand_home))
            } else {
                arg
            }
        });
        program.mut_subcommands(Self::expand_paths)
    }

    /// What the options and the environment ask for.
    pub fn config(&self) -> Result<Config, Error> {
        let mut config = Config::new(
            self.home
                .clone()
                .or_else(default_home)
                .ok_or(Error::NoHome)?,
        );
        config.timeout = self.timeout.map(Duration::from_secs);
        Ok(config)
    }

    /// The passphrase from the file or from `SHEAF_PASSPHRASE`. Ask only once: the file may be a pipe.
    pub fn passphrase(&self) -> Result<Option<Typed>, Error> {
        if let Some(path) = &self.passphrase_file {
            let file = File::open(path).map_err(Error::io("read", path.clone()))?;
            return read_secret(file, path).map(Some);
        }
        match env::var("SHEAF_PASSPHRASE") {
            Ok(text) if !text.is_empty() => Ok(Some(Typed(Zeroizing::new(text)))),
            Err(env::VarError::NotUnicode(_)) => {
                Err(sheaf_sdk::Error::Passphrase("in SHEAF_PASSPHRASE is not UTF-8".into()).into())
            }
            _ => Ok(None),
        }
    }
}

impl Config {
    /// Sets the passphrase.
    pub fn unlock_with(&mut self, typed: &Typed) -> Result<(), Error> {
        self.passphrase = Some(Passphrase::new(typed.expose())?);
        Ok(())
    }

    /// Asks for the passphrase if starting failed for want of one and somebody is there to type it.
    /// Any other `error` is handed back. It blocks.
    pub fn unlock_after(&mut self, error: Error) -> Result<(), Error> {
        let attended = io::stdin().is_terminal() || io::stderr().is_terminal();
        if error.reason() != Reason::Passphrase || self.passphrase.is_some() || !attended {
            return Err(error);
        }
        self.unlock_with(&prompt("Passphrase: ")?)
    }
}

fn default_home() -> Option<PathBuf> {
    let xdg = env::var_os("XDG_DATA_HOME")
        .map(PathBuf::from)
        .filter(|it| it.is_absolute());
    Some(
        xdg.or_else(|| Some(env::home_dir()?.join(".local/share")))?
            .join("sheaf"),
    )
}
