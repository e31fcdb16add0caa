//! The keys of all settings, and how each is spelled as a variable and as a flag.

use std::{ffi::OsString, sync::LazyLock};

use clap::{Arg, ArgAction, CommandFactory, builder::ValueParser, value_parser};

use super::options::{Options, SECRETS};
use crate::core::limits::Limits;

pub(super) struct Key {
    /// As in the file, such as `log.level`.
    pub(super) name: String,
    pub(super) variable: String,
    pub(super) flag: String,
    pub(super) kind: Kind,
}

pub(super) enum Kind {
    /// A field of [`Options`].
    Option(Box<Arg>),
    /// It is never shown, and has no flag.
    Secret,
    /// The path of a file that holds a secret. The fields are one of [`SECRETS`].
    SecretFile(&'static str, &'static str),
    Limit(&'static str),
}

pub(super) const PREFIX: &str = "SHEAF_RELAY_";
pub(super) const CONFIG_FLAG: &str = "config";
pub(super) const CONFIG_VARIABLE: &str = "SHEAF_RELAY_CONFIG";

/// The keys that commands other than `serve` show in their help.
const SHOWN_ALWAYS: [&str; 2] = ["data", "backup.key_file"];

pub(super) static KEYS: LazyLock<Vec<Key>> = LazyLock::new(|| {
    let mut keys = Vec::new();
    let mut add = |name: String, kind| {
        keys.push(Key {
            variable: format!("{PREFIX}{}", name.replace('.', "_").to_ascii_uppercase()),
            flag: name.replace(['.', '_'], "-"),
            name,
            kind,
        })
    };
    for arg in Options::command().get_arguments() {
        let name = arg.get_id().as_str().replacen('_', ".", 1);
        add(name, Kind::Option(arg.clone().into()));
    }
    for (key, help) in SECRETS {
        add(key.into(), Kind::Secret);
        add(format!("{key}_file"), Kind::SecretFile(key, help));
    }
    for key in Limits::KEYS {
        add(format!("limits.{key}"), Kind::Limit(key));
    }
    keys
});

/// The flags of every command. Unless `shows_all`, its help leaves out those for serving. They take
/// any text, so that a bad value gets the same error from a flag as from the file.
pub(crate) fn flags(shows_all: bool) -> impl Iterator<Item = Arg> {
    let config = Arg::new(CONFIG_FLAG).long(CONFIG_FLAG).value_name("FILE").help(
        "A TOML file of settings. Its key `name` in `[section]` is also the flag --section-name \
         and the variable SHEAF_RELAY_SECTION_NAME; so is each key in `[limits]`",
    );
    let rest = KEYS.iter().filter_map(move |key| {
        let arg = Arg::new(&*key.flag).long(&*key.flag).value_name("FILE");
        let arg = match &key.kind {
            Kind::Option(arg) => Arg::clone(arg).id(&*key.flag),
            Kind::Secret => return None,
            Kind::SecretFile(_, help) => arg.help(format!("{help}, in a file")),
            Kind::Limit(_) => return Some(arg.value_name("N").hide(true)),
        };
        let action = key.is_list().then_some(ArgAction::Append);
        Some(
            arg.action(action)
                .hide(!shows_all && !SHOWN_ALWAYS.contains(&&*key.name)),
        )
    });
    std::iter::once(config).chain(rest).map(|arg| {
        let arg = arg.value_parser(value_parser!(OsString));
        arg.global(true).help_heading("Settings")
    })
}

impl Key {
    /// The key that this one gives a value to.
    pub(super) fn target(&self) -> &str {
        match self.kind {
            Kind::SecretFile(key, _) => key,
            _ => &self.name,
        }
    }

    pub(super) fn is_list(&self) -> bool {
        matches!(
            &*self.name,
            "advertise"
                | "balancers"
                | "cluster.nats"
                | "web.advertise"
                | "web.balancers"
                | "web.origins"
                | "web.proxies"
        )
    }

    pub(super) fn is_path(&self) -> bool {
        match &self.kind {
            Kind::Option(arg) => {
                arg.get_value_parser().type_id() == ValueParser::path_buf().type_id()
            }
            kind => matches!(kind, Kind::SecretFile(..)),
        }
    }
}
