//! The keys, and how each is spelled as a variable and as a flag.

use std::{ffi::OsString, sync::LazyLock};

use clap::{Arg, ArgAction, value_parser};

use super::table::{Set, Setting, TABLE};
use crate::Limits;

pub(super) struct Key {
    pub(super) name: String,
    pub(super) variable: String,
    pub(super) flag: String,
    pub(super) role: Role,
}

#[derive(Clone, Copy)]
pub(super) enum Role {
    Value(&'static Setting),
    /// The path of a file that holds a secret setting's value.
    File(&'static Setting),
    Limit(&'static str),
}

pub(super) const PREFIX: &str = "SHEAF_RELAY_";
pub(super) const CONFIG_FLAG: &str = "config";
pub(super) const CONFIG_VARIABLE: &str = "SHEAF_RELAY_CONFIG";

pub(super) static KEYS: LazyLock<Vec<Key>> = LazyLock::new(|| keys(TABLE));

pub(super) fn keys(table: &'static [Setting]) -> Vec<Key> {
    let values = table.iter().map(|it| (it.key.into(), Role::Value(it)));
    let secrets = table.iter().filter(|it| it.secret);
    let files = secrets.map(|it| (format!("{}_file", it.key), Role::File(it)));
    let limits = Limits::keys().map(|key| (format!("limits.{key}"), Role::Limit(key)));
    let key = |(name, role): (String, Role)| Key {
        variable: format!("{PREFIX}{}", name.replace('.', "_").to_ascii_uppercase()),
        flag: name.replace(['.', '_'], "-"),
        name,
        role,
    };
    values.chain(files).chain(limits).map(key).collect()
}

/// The flags of every command. Unless `shows_all`, its help leaves out those for serving.
pub(crate) fn flags(shows_all: bool) -> Vec<Arg> {
    let flag = |name: &'static str| {
        let arg = Arg::new(name).long(name).global(true);
        let arg = arg.value_parser(value_parser!(OsString));
        arg.help_heading("Settings")
    };
    let config = flag(CONFIG_FLAG).value_name("FILE").help(
        "A TOML file of settings. Its key `name` in `[section]` is also the flag --section-name \
         and the variable SHEAF_RELAY_SECTION_NAME; so is each key in `[limits]`",
    );
    let rest = KEYS.iter().filter(|key| !key.is_secret()).map(|key| {
        let arg = flag(&key.flag).hide(!shows_all && key.name != "data");
        let arg = match key.role {
            Role::Value(it) => arg.value_name(it.value).help(it.help),
            Role::File(it) => arg
                .value_name("FILE")
                .help(format!("{}, in a file", it.help)),
            Role::Limit(_) => arg.value_name("N").hide(true),
        };
        match key.is_list() {
            true => arg.action(ArgAction::Append),
            false => arg,
        }
    });
    std::iter::once(config).chain(rest).collect()
}

impl Key {
    /// The key that this one gives a value to.
    pub(super) fn target(&self) -> &str {
        match self.role {
            Role::File(setting) => setting.key,
            _ => &self.name,
        }
    }

    pub(super) fn is_secret(&self) -> bool {
        matches!(self.role, Role::Value(setting) if setting.secret)
    }

    pub(super) fn is_list(&self) -> bool {
        matches!(self.role, Role::Value(it) if matches!(it.set, Set::List(_)))
    }

    pub(super) fn is_path(&self) -> bool {
        match self.role {
            Role::Value(setting) => matches!(setting.set, Set::Path(_)),
            Role::File(_) => true,
            Role::Limit(_) => false,
        }
    }
}
