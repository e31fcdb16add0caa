//! One measured number, and its target if it has one.

use std::{fmt, time::Duration};

use serde_json::{Value, json};

pub(crate) struct Figure {
    pub(super) name: &'static str,
    pub(super) unit: Unit,
    pub(super) value: f64,
    target: Option<Target>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Unit {
    Bytes,
    Mebibytes,
    Milliseconds,
    Latency,
    Microseconds,
    MegabytesPerSecond,
    Count,
    Ratio,
}

#[derive(Clone, Copy)]
enum Target {
    AtLeast(f64),
    AtMost(f64),
    Under(f64),
}

impl Figure {
    pub(crate) fn bytes(name: &'static str, bytes: f64) -> Self {
        Self::new(name, Unit::Bytes, bytes.round())
    }

    pub(crate) fn memory(name: &'static str, bytes: u64) -> Self {
        Self::new(name, Unit::Mebibytes, bytes as f64 / f64::from(1 << 20))
    }

    pub(crate) fn count(name: &'static str, count: f64) -> Self {
        Self::new(name, Unit::Count, count.round())
    }

    pub(crate) fn ratio(name: &'static str, ratio: f64) -> Self {
        Self::new(name, Unit::Ratio, ratio)
    }

    pub(crate) fn time(name: &'static str, time: Duration) -> Self {
        Self::new(name, Unit::Milliseconds, time.as_micros() as f64 / 1e3)
    }

    pub(crate) fn microseconds(name: &'static str, time: Duration) -> Self {
        Self::new(name, Unit::Microseconds, time.as_nanos() as f64 / 1e3)
    }

    /// A time in milliseconds that may be a small fraction of one, or that there is none of.
    pub(crate) fn latency(name: &'static str, time: Option<Duration>) -> Self {
        let value = time.map_or(f64::NAN, |it| it.as_micros() as f64 / 1e3);
        Self::new(name, Unit::Latency, value)
    }

    /// A speed in megabytes (10^6 bytes) a second.
    pub(crate) fn speed(name: &'static str, megabytes: f64) -> Self {
        Self::new(name, Unit::MegabytesPerSecond, megabytes)
    }

    pub(crate) fn at_most(self, bound: f64) -> Self {
        let target = Some(Target::AtMost(bound));
        Self { target, ..self }
    }

    pub(crate) fn at_least(self, bound: f64) -> Self {
        let target = Some(Target::AtLeast(bound));
        Self { target, ..self }
    }

    pub(crate) fn under(self, bound: f64) -> Self {
        let target = Some(Target::Under(bound));
        Self { target, ..self }
    }

    fn new(name: &'static str, unit: Unit, value: f64) -> Self {
        Self {
            name,
            unit,
            value,
            target: None,
        }
    }

    pub(super) fn misses(&self) -> bool {
        let meets = |target| match target {
            Target::AtLeast(bound) => self.value >= bound,
            Target::AtMost(bound) => self.value <= bound,
            Target::Under(bound) => self.value < bound,
        };
        !self.target.is_none_or(meets)
    }

    pub(super) fn heading(&self) -> String {
        format!("{}{}", self.name, self.unit.suffixes().0)
    }

    pub(super) fn json(&self) -> Vec<(String, Value)> {
        let name = self.name.replace(' ', "_").to_lowercase();
        let value = match self.unit {
            Unit::Bytes | Unit::Count => (self.value as u64).into(),
            _ => self.value.into(),
        };
        let target = |target: Target| {
            let outcome = json!({ "target": target.to_string(), "met": !self.misses() });
            (format!("{name}_target"), outcome)
        };
        let mut fields = vec![(format!("{name}{}", self.unit.suffixes().1), value)];
        fields.extend(self.target.map(target));
        fields
    }
}

impl Unit {
    /// What follows a figure's name in a table's heading, and in a JSON key.
    fn suffixes(self) -> (&'static str, &'static str) {
        match self {
            Self::Bytes => (", B", "_bytes"),
            Self::Mebibytes => (", MiB", "_mib"),
            Self::Milliseconds | Self::Latency => (", ms", "_ms"),
            Self::Microseconds => (", us", "_us"),
            Self::MegabytesPerSecond => (", MB/s", "_mb_per_second"),
            Self::Count | Self::Ratio => ("", ""),
        }
    }
}

impl fmt::Display for Figure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.unit {
            Unit::Bytes | Unit::Count => f.write_str(&thousands(self.value as u64))?,
            Unit::Mebibytes | Unit::Milliseconds | Unit::MegabytesPerSecond => {
                write!(f, "{:.1}", self.value)?
            }
            Unit::Latency if self.value.is_nan() => {}
            Unit::Latency | Unit::Microseconds | Unit::Ratio => write!(f, "{:.2}", self.value)?,
        }
        let verdict = if self.misses() { "MISSED" } else { "met" };
        self.target
            .map_or(Ok(()), |target| write!(f, " ({target}: {verdict})"))
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::AtLeast(bound) => write!(f, "at least {bound}"),
            Self::AtMost(bound) => write!(f, "at most {bound}"),
            Self::Under(bound) => write!(f, "under {bound}"),
        }
    }
}

/// Writes a number with commas, such as `300,000`.
pub(crate) fn thousands(number: u64) -> String {
    match number / 1_000 {
        0 => number.to_string(),
        high => format!("{},{:03}", thousands(high), number % 1_000),
    }
}
