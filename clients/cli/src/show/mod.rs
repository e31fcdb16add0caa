//! The API's answers in words and as JSON. [`crate::terminal`] escapes them afterwards.

pub(crate) mod contact;
pub(crate) mod duration;
pub(crate) mod event;
pub(crate) mod group;
pub(crate) mod invite;
pub(crate) mod list;
pub(crate) mod message;

use jiff::{Timestamp, tz::TimeZone};
use sheaf_proto::{Name, daemon::Distrust, text::loose};

use crate::terminal::{DIM, Line, PLAIN};

/// A longer list of names is cut short for people. The JSON has them all.
const NAMES_SHOWN: usize = 10;

/// A name that no honest relay would register is quoted, so that it cannot read as a sentence or
/// hide a character.
pub(crate) fn name(name: &str) -> String {
    match name.parse::<Name>() {
        Ok(valid) if valid.as_str() == name => name.to_owned(),
        _ => format!("\"{}\"", name.escape_default()),
    }
}

/// As in "Alice Smith (@alice)", or only the account's name if it has chosen no other.
pub(crate) fn person(account: &str, display_name: &str) -> String {
    match chosen_name(account, display_name) {
        Some(chosen) => format!("{chosen} (@{})", name(account)),
        None => name(account),
    }
}

/// A display name, to show beside the account's name. One that has more than a name's punctuation is
/// quoted, so that it cannot read as a notice or as somebody's message.
pub(crate) fn chosen_name(account: &str, display_name: &str) -> Option<String> {
    // The daemon adds this to a name that could pass for another account.
    let own = display_name.strip_suffix(&format!(" (@{account})"));
    let chosen = Vec::from_iter(own.unwrap_or(display_name).split_whitespace()).join(" ");
    let form = loose(&chosen);
    let is_plain = form.starts_with(char::is_alphanumeric)
        && !form.contains(|c: char| c.is_ascii_punctuation() && !".,'-_".contains(c));
    match chosen {
        _ if chosen.is_empty() || chosen == account => None,
        _ if is_plain => Some(chosen),
        _ => Some(quoted(&chosen)),
    }
}

pub(crate) fn names(all: &[String]) -> String {
    let mut shown: Vec<String> = all.iter().take(NAMES_SHOWN).map(|it| name(it)).collect();
    if all.len() > NAMES_SHOWN {
        shown.push(count((all.len() - NAMES_SHOWN) as u64, "other"));
    }
    match shown.split_last() {
        Some((last, rest)) if !rest.is_empty() => format!("{} and {last}", rest.join(", ")),
        _ => shown.concat(),
    }
}

/// Quotes `text`, escaping its own quotation marks so that it cannot appear to end early.
pub(crate) fn quoted(text: &str) -> String {
    format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\""))
}

/// As in "1 member" and "1,000 members".
pub(crate) fn count(count: u64, noun: &str) -> String {
    format!(
        "{} {noun}{}",
        thousands(count),
        if count == 1 { "" } else { "s" }
    )
}

pub(crate) fn thousands(number: u64) -> String {
    match number {
        ..1_000 => number.to_string(),
        _ => format!("{},{:03}", thousands(number / 1_000), number % 1_000),
    }
}

/// As in "999 bytes" and "1.5 MB".
pub(crate) fn bytes(size: u64) -> String {
    match size {
        ..1_000 => count(size, "byte"),
        1_000..999_950 => format!("{:.1} kB", size as f64 / 1e3),
        999_950..999_950_000 => format!("{:.1} MB", size as f64 / 1e6),
        _ => format!("{:.1} GB", size as f64 / 1e9),
    }
}

/// Seconds since 1970.
pub(crate) fn now() -> u64 {
    u64::try_from(Timestamp::now().as_second()).unwrap_or_default()
}

pub(crate) fn field(label: &str, value: impl Into<String>) -> Line {
    Line::styled(DIM, format!("  {label:<15}")).then(PLAIN, value)
}

/// Formats a time in the local zone. The result is 16 characters wide, whatever the sender's clock
/// claims.
pub(crate) fn time(seconds: u64) -> String {
    let instant = i64::try_from(seconds)
        .ok()
        .and_then(|it| Timestamp::from_second(it).ok());
    let local = instant.map(|it| it.to_zoned_datetime(TimeZone::system()));
    local.map_or("????-??-?? ??:??".into(), |it| {
        it.strftime("%Y-%m-%d %H:%M").to_string()
    })
}

/// An enum's value as JSON spells it: `GROUP_STATUS_ROLLED_BACK` is `rolled_back`.
fn tag(proto_name: &str, prefix: &str) -> String {
    proto_name.trim_start_matches(prefix).to_ascii_lowercase()
}

fn distrust_tag(distrust: Distrust) -> Option<String> {
    (distrust != Distrust::Unspecified).then(|| tag(distrust.as_str_name(), "DISTRUST_"))
}

pub(crate) fn distrust(distrust: Distrust) -> &'static str {
    match distrust {
        Distrust::KeyChanged => "this name, or one like it, was first seen with another key",
        Distrust::DeceptiveName => "the name has characters that could deceive",
        Distrust::WasRemoved => "removed before the relay was rolled back",
        Distrust::Outsider => "a third account has no place in a direct conversation",
        Distrust::Withdrawn => "you have withdrawn your trust in this key",
        Distrust::Replaced => "the account's key was replaced from an unknown device, or twice",
        Distrust::NotLogged => "the relay's log of keys does not list this key under the name",
        Distrust::Unspecified | Distrust::Other => "the reason is unknown to this release",
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_deceptive_name_is_quoted() {
        assert_eq!(name("zoë"), "zoë");
        assert_eq!(name("alice: \"hi\""), r#""alice: \"hi\"""#);
        assert_eq!(name("\u{430}lice"), r#""\u{430}lice""#);
        assert_eq!(name("Alice"), "\"Alice\"");
    }

    #[test]
    fn a_display_name_neither_hides_the_account_nor_reads_as_a_sentence() {
        for (display_name, shown) in [
            ("", "eve"),
            ("eve", "eve"),
            ("Ève O’Neil-Ng, Jr.", "Ève O’Neil-Ng, Jr. (@eve)"),
            ("Bob (@eve)", "Bob (@eve)"),
            ("bob  \u{3000}  x", "bob x (@eve)"),
            ("Bob (@bob)", r#""Bob (@bob)" (@eve)"#),
            ("bob： pay", r#""bob： pay" (@eve)"#),
            ("* bob left", r#""* bob left" (@eve)"#),
        ] {
            assert_eq!(person("eve", display_name), shown);
        }
    }

    #[test]
    fn lists_read_as_english() {
        let list = |length| {
            names(
                &(0..length)
                    .map(|it: u32| it.to_string())
                    .collect::<Vec<_>>(),
            )
        };
        assert_eq!([list(1), list(2), list(3)], ["0", "0 and 1", "0, 1 and 2"]);
        assert!(list(1_015).ends_with("8, 9 and 1,005 others"));
    }

    #[test]
    fn a_size_has_at_most_three_digits_before_the_point() {
        let shown = [1, 999, 1_000, 999_949, 999_950, 4 << 30].map(bytes);
        assert_eq!(
            shown,
            [
                "1 byte",
                "999 bytes",
                "1.0 kB",
                "999.9 kB",
                "1.0 MB",
                "4.3 GB"
            ]
        );
    }

    #[test]
    fn any_time_has_the_same_width() {
        for seconds in [0, 1_800_000_000, 253_402_207_200, i64::MAX as u64, u64::MAX] {
            assert_eq!(time(seconds).len(), 16);
        }
    }
}
