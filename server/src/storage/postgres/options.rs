//! Reads a connection string in either of libpq's forms, with the options that the driver lacks.

use std::{collections::BTreeMap, error::Error as _};

use percent_encoding::percent_decode_str;
use tokio_postgres::Config;
use zeroize::Zeroizing;

use crate::error::Error;

/// The options that the relay acts on itself, by name.
pub(super) type Own = BTreeMap<&'static str, String>;

const OWN: [&str; 5] = ["sslmode", "sslrootcert", "sslcert", "sslkey", "pgbouncer"];

/// These ask for what the relay does anyway.
const IMPLIED: [&str; 6] = [
    "client_encoding=utf8",
    "gssencmode=disable",
    "gssencmode=prefer",
    "sslcompression=0",
    "sslsni=1",
    "target_session_attrs=primary",
];

pub(super) fn parse(text: &str) -> Result<(Config, Own), Error> {
    let text = text.trim();
    let is_url = text.starts_with("postgres://") || text.starts_with("postgresql://");
    let (mut rest, options) = if is_url {
        // A password may hold a question mark.
        // An option may hold an `@`, but comes after the slash before the database.
        let after_scheme = text.find("//").map_or(0, |it| it + 2);
        let is_in_option = |at: &usize| {
            text[after_scheme..*at]
                .split_once('/')
                .is_some_and(|it| it.1.contains('?'))
        };
        let host = text.find('@').filter(|it| !is_in_option(it)).unwrap_or(0);
        let end = text[host..].find('?').map_or(text.len(), |it| host + it);
        let options = text[end..].trim_start_matches('?').split('&');
        (format!("{}?", &text[..end]), Vec::from_iter(options))
    } else {
        (String::new(), words(text))
    };
    rest.reserve(text.len() + 1);
    let (mut rest, mut own) = (Zeroizing::new(rest), Own::new());
    for option in options.into_iter().filter(|it| !it.is_empty()) {
        let (name, value) = option.split_once('=').unwrap_or_default();
        if let Some(name) = OWN.into_iter().find(|&it| it == name.trim()) {
            let value = match is_url {
                true => percent_decode_str(value).decode_utf8_lossy().into(),
                false => unquote(value.trim_start()),
            };
            own.insert(name, value);
        } else if !IMPLIED.iter().any(|it| it.eq_ignore_ascii_case(option)) {
            for (at, part) in option.split('@').enumerate() {
                let separator = if is_url { "%40" } else { "@" };
                rest.extend([if at > 0 { separator } else { "" }, part]);
            }
            rest.push(if is_url { '&' } else { ' ' });
        }
    }
    let config = rest.parse().map_err(|error: tokio_postgres::Error| {
        // Its other messages quote the text, which may be the password.
        let why = error.source().map(ToString::to_string).unwrap_or_default();
        let is_name = |it: &&str| {
            let plain = |it: char| it.is_ascii_alphabetic() || "_-`".contains(it);
            it.chars().all(plain) && text.matches('@').count() <= 1
        };
        match why.strip_prefix("unknown option ").filter(is_name) {
            Some(name) => Error::Config(format!(
                "cluster.postgres has the option {name}, which is not supported; leave it out"
            )),
            None if why.starts_with("invalid value for option") => malformed(&why),
            None => malformed("its scheme, its syntax or an option is unknown"),
        }
    })?;
    Ok((config, own))
}

/// Splits `a=1 b = 'x y'` into its options.
fn words(text: &str) -> Vec<&str> {
    let (mut quoted, mut escaped, mut in_name, mut in_value) = (false, false, true, false);
    let ends_option = |it: char| {
        if in_name {
            in_name = it != '=';
        } else if it.is_whitespace() && !quoted && !escaped {
            in_name = std::mem::take(&mut in_value);
            return in_name;
        } else {
            quoted ^= it == '\'' && !escaped && (quoted || !in_value);
            (escaped, in_value) = (it == '\\' && !escaped, true);
        }
        false
    };
    text.split(ends_option).map(str::trim_start).collect()
}

fn unquote(value: &str) -> String {
    let inner = value
        .strip_prefix('\'')
        .and_then(|it| it.strip_suffix('\''));
    let mut characters = inner.unwrap_or(value).chars();
    std::iter::from_fn(|| match characters.next()? {
        '\\' => characters.next(),
        other => Some(other),
    })
    .collect()
}

/// The error leaves out the URL, which holds a password.
pub(super) fn malformed(why: &str) -> Error {
    Error::Config(format!(
        "cluster.postgres must be of the form postgres://USER:PASSWORD@HOST:PORT/DATABASE: {why}"
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_forms_give_the_same() {
        for text in [
            "postgresql://me:a?%20sslkey=b@db/it?sslrootcert=%2Fit's%20ca&gssencmode=disable&sslmode=verify-ca\n",
            r"user=me password='a? sslkey=b'  sslrootcert = '/it\'s ca' host=db sslmode=verify-ca dbname=it",
        ] {
            let (config, own) = parse(text).unwrap();
            assert_eq!(config.get_password(), Some(&b"a? sslkey=b"[..]));
            assert_eq!(config.get_dbname(), Some("it"));
            let expected = [("sslmode", "verify-ca"), ("sslrootcert", "/it's ca")];
            assert_eq!(own, expected.map(|(name, it)| (name, it.into())).into());
        }
    }

    #[test]
    fn an_at_sign_in_an_option_does_not_end_credentials() {
        let (config, own) =
            parse("postgres://db/sheaf?sslmode=require&user=me@server&password=S").unwrap();
        assert_eq!(
            (config.get_user(), &*own["sslmode"]),
            (Some("me@server"), "require")
        );
        assert_eq!(
            config.get_hosts(),
            [tokio_postgres::config::Host::Tcp("db".into())]
        );
    }
}
