//! The TOML file. No message quotes a line of it, since a line can hold a secret.

use std::{ffi::OsString, path::Path};

use toml::de::{DeTable, DeValue};

use super::keys::{KEYS, Key};
use crate::support::small_file;

/// A key, its value as a variable would give it, and the line that it is on.
type Entry = (&'static Key, OsString, String);

pub(super) fn read(path: &Path) -> Result<Vec<Entry>, String> {
    let text = small_file::read(path).map_err(|cause| format!("{path:?}: {cause}"))?;
    let file = File { path, text: &text };
    let table = DeTable::parse(&text).map_err(|error| file.syntax(&error))?;
    let mut given = Vec::new();
    file.table("", table.get_ref(), &mut given)?;
    Ok(given)
}

struct File<'a> {
    path: &'a Path,
    text: &'a str,
}

impl File<'_> {
    fn table(&self, prefix: &str, table: &DeTable, out: &mut Vec<Entry>) -> Result<(), String> {
        for (name, value) in table {
            let source = self.place(name.span().start);
            let name = format!("{prefix}{}", name.get_ref());
            let section = format!("{name}.");
            if let DeValue::Table(table) = value.get_ref()
                && KEYS.iter().any(|key| key.name.starts_with(&section))
            {
                self.table(&section, table, out)?;
                continue;
            }
            let Some(key) = KEYS.iter().find(|key| key.name == name) else {
                return Err(format!("{source}: {}", unknown(&name)));
            };
            let text = match value.get_ref() {
                DeValue::Array(items) if key.is_list() => {
                    let items = items.iter().map(|item| item.get_ref().as_str());
                    let items = items.collect::<Option<Vec<_>>>();
                    items.map(|items| items.join(","))
                }
                value => scalar(value),
            };
            let text = text.ok_or_else(|| format!("{source}: {name} must be {}", form(key)))?;
            out.push((key, text.into(), source));
        }
        Ok(())
    }

    fn syntax(&self, error: &toml::de::Error) -> String {
        let start = error.span().map_or(0, |span| span.start);
        let line = self.text.lines().nth(self.line(start)).unwrap_or_default();
        let word = line.split(['=', ':']).next().unwrap_or_default().trim();
        let suffix = format!(".{word}");
        let known = |key: &Key| key.name == word || key.name.ends_with(&suffix);
        let (place, problem) = (self.place(start), error.message());
        match KEYS.iter().any(known) {
            true => format!("{place}: {word} is not valid TOML: {problem}"),
            false => format!("{place}: this is not valid TOML: {problem}"),
        }
    }

    fn place(&self, offset: usize) -> String {
        format!("{:?}, line {}", self.path, self.line(offset) + 1)
    }

    fn line(&self, offset: usize) -> usize {
        let before = self.text.bytes().take(offset);
        before.filter(|&byte| byte == b'\n').count()
    }
}

/// A value as a variable would give it.
fn scalar(value: &DeValue) -> Option<String> {
    match value {
        DeValue::String(text) => Some(text.to_string()),
        DeValue::Boolean(truth) => Some(truth.to_string()),
        DeValue::Integer(digits) => i128::from_str_radix(digits.as_str(), digits.radix())
            .ok()
            .map(|number| number.to_string()),
        _ => None,
    }
}

fn form(key: &Key) -> &'static str {
    match key.name.starts_with("limits.") {
        true => "a whole number",
        false if key.is_list() => "a string or a list of strings",
        false => "a string",
    }
}

/// Says that `name` is no key, and where a key of that name goes or which keys there are.
fn unknown(name: &str) -> String {
    let last = |name: &str| name.rsplit('.').next().unwrap_or_default().to_owned();
    let wanted = last(name).to_ascii_lowercase().replace('-', "_");
    let section = name.rsplit_once('.').map_or("", |(section, _)| section);
    let parts = |key: &'static Key| key.name.rsplit_once('.').unwrap_or(("", &key.name));
    let all = || KEYS.iter().map(parts);
    let hint = match all().find(|&(_, key)| key == wanted) {
        Some(("", key)) => format!("{key} goes before the first section"),
        Some((section, key)) => format!("{key} goes in [{section}]"),
        None => {
            let here = all().filter(|&(within, _)| within == section || section.is_empty());
            let mut known = Vec::new();
            for (within, key) in here {
                let item = match within == section {
                    true => key.to_owned(),
                    false => format!("[{within}]"),
                };
                if !known.contains(&item) {
                    known.push(item);
                }
            }
            format!("known here are {}", known.join(", "))
        }
    };
    format!("{name:?} is no setting; {hint}")
}
