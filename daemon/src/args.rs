//! The command line options of `sheafd`. `sheaf` shares those about the home.

use std::{
    any::TypeId,
    env,
    fs::File,
    io::{self, IsTerminal},
    net::{Ipv4Addr, SocketAddr},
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

use crate::{
    config::Config,
    error::Error,
    secret::{Typed, prompt, read_secret},
    tcp::{Tcp, random_token},
    web::{Web, WebPeer, WebUrl},
};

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

    /// Whether a home without a passphrase keeps its key in the system's keyring [default: on]
    #[arg(long, global = true, env = "SHEAF_KEYRING", hide_env_values = true)]
    #[arg(value_name = "on|off", value_parser = switch)]
    keyring: Option<bool>,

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
        config.keyring = self.keyring.unwrap_or(true);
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

/// The options of `sheafd` that ask for [`Tcp`] and [`Web`].
#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "TCP and the web chat")]
#[command(group = clap::ArgGroup::new("network").multiple(true))]
pub struct TcpArgs {
    /// Also serve on this address, such as 127.0.0.1:7420, to callers that have the token
    #[arg(long, value_name = "ADDR", value_parser = address, group = "network")]
    listen: Option<SocketAddr>,

    /// Serve the web chat, on 127.0.0.1:7430 unless an address is given
    #[arg(long, value_name = "ADDR", value_parser = address, group = "network")]
    #[arg(num_args = 0..=1, default_missing_value = "127.0.0.1:7430")]
    web: Option<SocketAddr>,

    /// Where browsers find the web chat, if a container, tunnel or proxy gives it another address
    #[arg(long, value_name = "URL", env = "SHEAF_WEB_URL", requires = "web")]
    web_url: Option<WebUrl>,

    /// Offer a switch to another daemon's web chat, which must have the same token
    #[arg(long = "web-peer", value_name = "NAME=URL", env = "SHEAF_WEB_PEERS")]
    #[arg(value_delimiter = ',', requires = "web")]
    pub web_peers: Vec<WebPeer>,

    /// Read the token from PATH, instead of SHEAF_TOKEN
    #[arg(long, value_name = "PATH", requires = "network")]
    token_file: Option<PathBuf>,

    /// Accept an address beyond loopback, though the token and all messages cross it unencrypted
    #[arg(long, requires = "network")]
    allow_plaintext: bool,
}

impl TcpArgs {
    /// Sets what the options and the environment ask for. Ask only once: the file may be a pipe.
    ///
    /// The web chat alone needs no token, since links open it. One is then made for this run.
    pub fn apply(&self, config: &mut Config) -> Result<(), Error> {
        if self.listen.is_none() && self.web.is_none() {
            return Ok(());
        }
        let token = match self.token()? {
            Some(token) => token,
            None if self.listen.is_none() => random_token(),
            None => {
                return Err(Error::Token(
                    "is missing: give --token-file PATH or SHEAF_TOKEN",
                ));
            }
        };
        let open = |address| Tcp::new(address, token.expose(), self.allow_plaintext);
        config.tcp = self.listen.map(open).transpose()?;
        let web = self.web.map(open).transpose()?;
        config.web = web.map(|tcp| Web::new(tcp, self.web_url.clone()));
        Ok(())
    }

    fn token(&self) -> Result<Option<Typed>, Error> {
        if let Some(path) = &self.token_file {
            let file = File::open(path).map_err(Error::io("read", path.clone()))?;
            return read_secret(file, path).map(Some);
        }
        match env::var("SHEAF_TOKEN") {
            Ok(text) if !text.is_empty() => Ok(Some(Typed(Zeroizing::new(text)))),
            Err(env::VarError::NotUnicode(_)) => Err(Error::Token("in SHEAF_TOKEN is not ASCII")),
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

/// An empty variable counts as one that is not set.
fn switch(typed: &str) -> Result<bool, &'static str> {
    match typed.trim().to_ascii_lowercase().as_str() {
        "on" | "" => Ok(true),
        "off" => Ok(false),
        _ => Err("give on or off"),
    }
}

fn address(typed: &str) -> Result<SocketAddr, &'static str> {
    let address = match typed.trim().split_once(':') {
        Some((host, port)) if host.eq_ignore_ascii_case("localhost") => port
            .parse()
            .ok()
            .map(|port| SocketAddr::new(Ipv4Addr::LOCALHOST.into(), port)),
        _ => typed.trim().parse().ok(),
    };
    address.ok_or("give an IP address or localhost with a port, such as 127.0.0.1:7420")
}
