//! The process's own metrics, under the names that Prometheus's libraries give them.

use std::fs;

use prometheus_client::{
    metrics::{counter::ConstCounter, gauge::ConstGauge},
    registry::Registry,
};

/// The unit of `/proc`'s times, whatever the kernel's own tick is.
const TICKS_PER_SECOND: f64 = 100.0;

/// Registers what `/proc` tells, which is nothing on other systems than Linux.
pub(super) fn register(registry: &mut Registry) {
    if let Some(bytes) = resident_bytes() {
        let help = "Resident memory of the process";
        registry.register(
            "process_resident_memory_bytes",
            help,
            ConstGauge::new(bytes),
        );
    }
    if let Some(seconds) = cpu_seconds() {
        let help = "User and system time of the process";
        registry.register("process_cpu_seconds", help, ConstCounter::new(seconds));
    }
}

fn resident_bytes() -> Option<u64> {
    let status = fs::read_to_string("/proc/self/status").ok()?;
    let line = status.lines().find_map(|it| it.strip_prefix("VmRSS:"))?;
    let kibibytes: u64 = line.split_whitespace().next()?.parse().ok()?;
    Some(kibibytes << 10)
}

fn cpu_seconds() -> Option<f64> {
    let stat = fs::read_to_string("/proc/self/stat").ok()?;
    // The second field is the program's name, which may hold anything. These are the 14th and 15th.
    let times = stat.rsplit_once(')')?.1.split_whitespace().skip(11).take(2);
    let ticks: Option<f64> = times.map(|it| it.parse::<f64>().ok()).sum();
    Some(ticks? / TICKS_PER_SECOND)
}
