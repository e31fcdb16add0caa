//! Lengths of time, as people write and read them.

use super::count;

/// Longest first: seconds, the name, and its short forms.
const UNITS: [(u64, &str, &[&str]); 5] = [
    (7 * 86_400, "week", &["w", "wk", "wks"]),
    (86_400, "day", &["d"]),
    (3_600, "hour", &["h", "hr", "hrs"]),
    (60, "minute", &["m", "min", "mins"]),
    (1, "second", &["s", "sec", "secs"]),
];
const EXAMPLES: &str = "write it like 30s, 5m, 1h30m, \"2 days\", 1w or off";

/// As in "1 hour 30 minutes". Weeks appear only if nothing is left over.
pub(crate) fn words(seconds: u64) -> String {
    let (mut rest, mut parts) = (seconds, Vec::new());
    for (length, unit, _) in UNITS {
        if rest >= length && (unit != "week" || rest.is_multiple_of(length)) {
            parts.push(count(rest / length, unit));
            rest %= length;
        }
    }
    parts.join(" ")
}

/// Parses a length of time into seconds. "off" gives 0.
pub(crate) fn parse(typed: &str) -> Result<u64, String> {
    let mut rest = typed.trim();
    if ["off", "never", "0"]
        .iter()
        .any(|it| rest.eq_ignore_ascii_case(it))
    {
        return Ok(0);
    }
    let mut seconds = 0.0;
    loop {
        let (number, tail) = split(rest, |c| c.is_ascii_digit() || c == '.');
        let (unit, tail) = split(tail, char::is_alphabetic);
        let number: f64 = number.parse().map_err(|_| EXAMPLES)?;
        seconds += number * length(unit)? as f64;
        rest = tail.trim_start_matches(',').trim_start();
        if rest.is_empty() {
            break;
        }
    }
    if seconds > 0.0 && seconds < 1.0 {
        return Err("the shortest time is 1 second".into());
    }
    // A value that overflows saturates. The daemon then refuses it, and names the limit.
    Ok(seconds.round() as u64)
}

fn split(text: &str, belongs: impl Fn(char) -> bool) -> (&str, &str) {
    let (head, tail) = text.split_at(text.find(|c| !belongs(c)).unwrap_or(text.len()));
    (head, tail.trim_start())
}

fn length(typed: &str) -> Result<u64, String> {
    let unit = typed.to_lowercase();
    let singular = unit.strip_suffix('s').unwrap_or(&unit);
    let fits =
        |(_, name, short): &&(u64, &str, &[&str])| *name == singular || short.contains(&&*unit);
    match (UNITS.iter().find(fits), singular) {
        _ if typed == "M" => Err("M could mean minutes or months; write min, or give days".into()),
        (Some((length, ..)), _) => Ok(*length),
        (_, "") => Err(format!("a number needs a unit; {EXAMPLES}")),
        (_, "mo" | "month" | "y" | "yr" | "year") => {
            Err("months and years differ in length; give days, such as 30d".into())
        }
        _ => Err(format!("{typed} is no unit of time; {EXAMPLES}")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ordinary_spellings_are_understood() {
        for typed in ["90m", "1h30m", " 1 Hour, 30 mins\r\n", "1.5H", "5400 s"] {
            assert_eq!(parse(typed), Ok(5_400), "{typed:?}");
        }
        for typed in ["off", "Never", "0", "0s"] {
            assert_eq!(parse(typed), Ok(0), "{typed:?}");
        }
    }

    #[test]
    fn what_is_unclear_is_refused_with_its_cause() {
        for (typed, cause) in [
            ("30", "needs a unit"),
            ("1h30", "needs a unit"),
            ("1M", "minutes or months"),
            ("2 months", "give days"),
            ("500ms", "ms is no unit"),
            ("0.2s", "shortest"),
            ("-1h", "write it like"),
            ("", "write it like"),
        ] {
            assert!(parse(typed).unwrap_err().contains(cause), "{typed:?}");
        }
    }

    #[test]
    fn what_is_shown_can_be_typed() {
        assert_eq!(
            [words(1_209_600), words(691_260)],
            ["2 weeks", "8 days 1 minute"]
        );
        for seconds in [1, 59, 3_661, 604_800, 366 * 86_400] {
            assert_eq!(parse(&words(seconds)), Ok(seconds));
        }
    }
}
