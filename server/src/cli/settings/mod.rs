//! The program's settings, from flags, variables and a file, in that order of precedence.

mod file;
mod keys;
mod table;
#[cfg(test)]
mod tests;

use std::{
    collections::BTreeMap,
    ffi::{OsStr, OsString},
    num::IntErrorKind,
    os::unix::ffi::{OsStrExt, OsStringExt},
    path::Path,
};

use clap::ArgMatches;
pub(crate) use keys::flags;
use keys::{CONFIG_FLAG, CONFIG_VARIABLE, KEYS, Key, PREFIX, Role};
use sheaf_proto::path::{expand_home, resolve};
use table::{NEEDS, Set, Setting};
use tracing::Level;
use zeroize::Zeroizing;

use crate::{Config, Error, admin::operations::Listen, support::small_file};

pub(crate) struct Settings {
    pub(crate) config: Config,
    pub(crate) log_format: LogFormat,
    pub(crate) log_level: Level,
    /// For each key that is set, its value as it may be shown, and where it comes from.
    pub(crate) given: BTreeMap<String, (String, String)>,
    pub(crate) unknown_variables: Vec<String>,
}

#[derive(Clone, Copy)]
pub(crate) enum LogFormat {
    Text,
    Json,
}

type Variables = BTreeMap<OsString, OsString>;

/// A value, and the line, variable or flag that gives it.
struct Given<'k> {
    key: &'k Key,
    value: Zeroizing<Vec<u8>>,
    source: String,
}

impl Settings {
    pub(crate) fn load(flags: &ArgMatches, variables: &Variables) -> Result<Self, Error> {
        Self::load_keys(&KEYS, flags, variables).map_err(Error::Config)
    }

    fn load_keys(keys: &[Key], flags: &ArgMatches, variables: &Variables) -> Result<Self, String> {
        // Compose and systemd pass on a variable that is not set as an empty one.
        let variable = |name: &str| variables.get(OsStr::new(name)).filter(|it| !it.is_empty());
        let path = flags.get_one(CONFIG_FLAG).or(variable(CONFIG_VARIABLE));
        let from_file = path.map(|path| {
            let path = expand_home(path).map_err(|cause| format!("{path:?}: {cause}"))?;
            file::read(&path, keys)
        });
        let here = Path::new("");
        let from_variables = keys.iter().filter_map(|key| {
            let value = variable(&key.variable)?.clone();
            Some(Given::new(key, value, key.variable.clone()).relative_to(here))
        });
        let from_flags = keys.iter().filter_map(|key| {
            let values: Vec<&OsStr> = flags.try_get_raw(&key.flag).ok()??.collect();
            let value = values.join(OsStr::new(","));
            Some(Given::new(key, value, format!("--{}", key.flag)).relative_to(here))
        });

        let mut chosen = BTreeMap::new();
        for layer in [
            from_file.transpose()?.unwrap_or_default(),
            from_variables.collect::<Result<_, _>>()?,
            from_flags.collect::<Result<_, _>>()?,
        ] {
            let mut own = BTreeMap::new();
            for given in layer {
                let (target, source) = (given.key.target(), given.source.clone());
                if let Some(Given { source: other, .. }) = own.insert(target, given) {
                    return Err(format!("{source}: {target} is also set by {other}"));
                }
            }
            chosen.extend(own);
        }

        let mut settings = Self::new();
        for given in chosen.values() {
            let Given { key, source, .. } = given;
            let outcome = settings.set(given);
            outcome.map_err(|problem| format!("{source}: {} {problem}", key.name))?;
            let shown = (given.shown(), source.clone());
            settings.given.insert(key.name.clone(), shown);
        }
        for (key, other) in NEEDS {
            if let (Some(given), None) = (chosen.get(key), chosen.get(other)) {
                return Err(format!("{}: {key} needs {other} as well", given.source));
            }
        }
        let known =
            |name: &str| name == CONFIG_VARIABLE || keys.iter().any(|it| it.variable == name);
        let names = variables
            .keys()
            .map(|name| name.to_string_lossy().into_owned());
        let unknown = names.filter(|name| name.starts_with(PREFIX) && !known(name));
        settings.unknown_variables = unknown.collect();
        Ok(settings)
    }

    fn new() -> Self {
        let mut config = Config::new("");
        config.operations = Listen::Default;
        Self {
            config,
            log_format: LogFormat::Text,
            log_level: Level::INFO,
            given: BTreeMap::new(),
            unknown_variables: Vec::new(),
        }
    }

    fn set(&mut self, given: &Given) -> Result<(), String> {
        let value = OsStr::from_bytes(&given.value);
        match given.key.role {
            Role::Value(setting) => self.set_value(setting, value),
            Role::File(setting) => {
                // The path is left out, since it may be the secret itself, under the wrong key.
                let text = small_file::read(Path::new(value));
                let text = text.map_err(|cause| format!("cannot be read: {cause}"))?;
                self.set_value(setting, OsStr::new(text.trim()))
                    .map_err(|problem| format!("names a file whose text {problem}"))
            }
            Role::Limit(key) => {
                let number = value
                    .to_string_lossy()
                    .trim()
                    .replace('_', "")
                    .parse::<u64>();
                let number = number.map_err(|why| match why.kind() {
                    IntErrorKind::PosOverflow => "is too large",
                    _ => "must be a whole number, at least 1",
                })?;
                self.config.limits.set(key, number)
            }
        }
    }

    fn set_value(&mut self, setting: &Setting, value: &OsStr) -> Result<(), String> {
        match setting.set {
            _ if value.is_empty() => Err("is empty".into()),
            Set::Text(set) | Set::List(set) => {
                set(self, value.to_str().ok_or("is not in UTF-8")?.trim())
            }
            Set::Path(set) => {
                set(self, value.into());
                Ok(())
            }
        }
    }
}

impl<'k> Given<'k> {
    fn new(key: &'k Key, value: OsString, source: String) -> Self {
        let value = Zeroizing::new(value.into_vec());
        Self { key, value, source }
    }

    /// Makes a path start at `folder`, or after `~` at the user's home folder.
    fn relative_to(self, folder: &Path) -> Result<Self, String> {
        if !self.key.is_path() || self.value.is_empty() {
            return Ok(self);
        }
        let Self { key, value, source } = self;
        match resolve(folder, OsStr::from_bytes(&value).as_ref()) {
            Ok(path) => Ok(Self::new(key, path.into(), source)),
            Err(cause) => Err(format!("{source}: {} cannot be used: {cause}", key.name)),
        }
    }

    fn shown(&self) -> String {
        match self.key.is_secret() {
            true => "(secret)".into(),
            false => format!("{:?}", OsStr::from_bytes(&self.value)),
        }
    }
}
