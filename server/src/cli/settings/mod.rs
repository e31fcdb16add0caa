//! The program's settings. A flag beats a variable, which beats the file.
//!
//! clap declares, parses and documents them (`options`). This module gathers the values and notes
//! where each comes from, so that an error can name the line, variable or flag.

mod file;
mod keys;
mod options;
#[cfg(test)]
mod tests;

use std::{
    collections::BTreeMap,
    error::Error as _,
    ffi::{OsStr, OsString},
    num::IntErrorKind,
    os::unix::ffi::{OsStrExt, OsStringExt},
    path::{Path, PathBuf},
};

use clap::{ArgMatches, Parser, parser::ValueSource};
pub(crate) use keys::flags;
use keys::{CONFIG_FLAG, CONFIG_VARIABLE, KEYS, Key, Kind, PREFIX};
pub(crate) use options::LogFormat;
use options::{NEEDS, Options, set_secret};
use sheaf_proto::path::{expand_home, resolve};
use tracing::Level;
use zeroize::Zeroizing;

use crate::{
    config::{Config, PushFormat},
    support::small_file,
};

pub(crate) struct Settings {
    pub(crate) config: Config,
    pub(crate) log_format: LogFormat,
    pub(crate) log_level: Level,
    /// For each key that is set, its value as it may be shown, and where it comes from.
    pub(crate) given: BTreeMap<String, (String, String)>,
    pub(crate) unknown_variables: Vec<String>,
}

type Variables = BTreeMap<OsString, OsString>;

/// A value, and the line, variable or flag that gives it.
struct Given {
    key: &'static Key,
    value: Zeroizing<Vec<u8>>,
    source: String,
}

impl Settings {
    pub(crate) fn load(flags: &ArgMatches, variables: &Variables) -> Result<Self, String> {
        let chosen = gather(flags, variables)?;
        let (mut config, mut arguments, mut shown) = (Config::new(""), Vec::new(), BTreeMap::new());
        for Given { key, value, source } in chosen.values() {
            let value = OsStr::from_bytes(value);
            let outcome = set(&mut config, &mut arguments, key, value);
            outcome.map_err(|problem| format!("{source}: {} {problem}", key.name))?;
            let value = match key.kind {
                Kind::Secret => "(secret)".into(),
                _ => format!("{value:?}"),
            };
            shown.insert(key.name.clone(), (value, source.clone()));
        }
        for (key, other) in NEEDS {
            if let (Some(given), None) = (chosen.get(key), chosen.get(other)) {
                return Err(format!("{}: {key} needs {other} as well", given.source));
            }
        }
        let options = Options::try_parse_from(arguments).map_err(|why| why.to_string())?;
        let (log_format, log_level) = (options.log_format, options.log_level);
        options.apply(&mut config);
        // A Matrix gateway checks no signature.
        if let Some(Given { source, .. }) = chosen.get("push.url")
            && config.push.secret.is_none()
            && config.push.format == PushFormat::Sheaf
        {
            return Err(format!("{source}: push.url needs push.secret as well"));
        }

        let known =
            |name: &str| name == CONFIG_VARIABLE || KEYS.iter().any(|it| it.variable == name);
        let names = variables.keys().map(|name| name.display().to_string());
        let unknown = names.filter(|name| name.starts_with(PREFIX) && !known(name));
        Ok(Self {
            config,
            log_format,
            log_level,
            given: shown,
            unknown_variables: unknown.collect(),
        })
    }
}

/// The value that counts for each key.
fn gather(
    flags: &ArgMatches,
    variables: &Variables,
) -> Result<BTreeMap<&'static str, Given>, String> {
    // Compose and systemd pass on a variable that is not set as an empty one.
    let variable = |name: &str| variables.get(OsStr::new(name)).filter(|it| !it.is_empty());
    let (mut from_file, mut from_variables, mut from_flags) = (vec![], vec![], vec![]);
    let mut path = PathBuf::new();
    if let Some(given) = flags.get_one(CONFIG_FLAG).or(variable(CONFIG_VARIABLE)) {
        path = expand_home(given).map_err(|cause| format!("{given:?}: {cause}"))?;
        from_file = file::read(&path)?;
    }
    for key in KEYS.iter() {
        if let Some(value) = variable(&key.variable) {
            from_variables.push((key, value.clone(), key.variable.clone()));
        }
        if let Ok(Some(values)) = flags.try_get_raw(&key.flag)
            && flags.value_source(&key.flag) == Some(ValueSource::CommandLine)
        {
            let value = Vec::from_iter(values).join(OsStr::new(","));
            from_flags.push((key, value, format!("--{}", key.flag)));
        }
    }
    let (mut chosen, here) = (BTreeMap::new(), Path::new(""));
    let beside_file = path.parent().unwrap_or(here);
    for (layer, folder) in [
        (from_file, beside_file),
        (from_variables, here),
        (from_flags, here),
    ] {
        let mut own = BTreeMap::new();
        for (key, mut value, source) in layer {
            if key.is_path() && !value.is_empty() {
                let unusable = |cause| format!("{source}: {} cannot be used: {cause}", key.name);
                value = resolve(folder, value.as_ref()).map_err(unusable)?.into();
            }
            let (target, value) = (key.target(), Zeroizing::new(value.into_vec()));
            if let Some(Given { source: other, .. }) = own.get(target) {
                return Err(format!("{source}: {target} is also set by {other}"));
            }
            own.insert(target, Given { key, value, source });
        }
        chosen.extend(own);
    }
    Ok(chosen)
}

/// Sets a secret or a limit in `config`, or checks an option and adds it to `arguments`.
fn set(
    config: &mut Config,
    arguments: &mut Vec<OsString>,
    key: &Key,
    value: &OsStr,
) -> Result<(), String> {
    let text = || value.to_str().map(str::trim).ok_or("is not in UTF-8");
    match key.kind {
        _ if value.is_empty() => Err("is empty".into()),
        Kind::Option(_) => {
            let mut argument = OsString::from(format!("--{}=", key.flag));
            argument.push(if key.is_path() {
                value
            } else {
                text()?.as_ref()
            });
            // It is parsed alone first, so that an error is known to be about this key.
            let problem = |why: clap::Error| why.source().unwrap_or(&why).to_string();
            Options::try_parse_from([&argument]).map_err(problem)?;
            arguments.push(argument);
            Ok(())
        }
        Kind::Secret => Ok(set_secret(config, &key.name, text()?)?),
        Kind::SecretFile(secret, _) => {
            // The path is left out, since it may be the secret itself, under the wrong key.
            let text = small_file::read(value.as_ref());
            let outcome = match text
                .map_err(|cause| format!("cannot be read: {cause}"))?
                .trim()
            {
                "" => Err("is empty"),
                text => set_secret(config, secret, text),
            };
            outcome.map_err(|problem| format!("names a file whose text {problem}"))
        }
        Kind::Limit(limit) => {
            let number = text()?.replace('_', "").parse::<u64>();
            let number = number.map_err(|why| match why.kind() {
                IntErrorKind::PosOverflow => "is too large",
                _ => "must be a whole number, at least 1",
            })?;
            config.limits.set(limit, number)
        }
    }
}
