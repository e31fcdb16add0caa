//! The memory, CPU time and sockets that a process uses, read from Linux's `/proc`.

use std::{fs, time::Duration};

use anyhow::{Context, Result};

/// The unit of `/proc`'s times, whatever the kernel's own tick is.
const TICK: Duration = Duration::from_millis(10);

#[derive(Clone, Copy)]
pub(super) struct Usage {
    /// Bytes of resident memory now.
    pub(super) resident: u64,
    /// The most bytes of resident memory so far.
    pub(super) peak: u64,
    /// User and system time.
    pub(super) cpu: Duration,
    pub(super) sockets: usize,
}

impl Usage {
    pub(super) fn of(process: u32) -> Result<Self> {
        Self::read(&format!("/proc/{process}"))
            .with_context(|| format!("/proc does not tell what process {process} uses"))
    }

    fn read(folder: &str) -> Option<Self> {
        let status = fs::read_to_string(format!("{folder}/status")).ok()?;
        let bytes = |key: &str| {
            let line = status.lines().find_map(|it| it.strip_prefix(key))?;
            Some(line.trim_end_matches("kB").trim().parse::<u64>().ok()? << 10)
        };
        // The second field is the program's name, which may hold anything.
        let stat = fs::read_to_string(format!("{folder}/stat")).ok()?;
        let fields = Vec::from_iter(stat.rsplit_once(')')?.1.split_whitespace());
        let ticks = |field: usize| fields.get(field - 3)?.parse::<u32>().ok();
        let files = fs::read_dir(format!("{folder}/fd")).ok()?;
        let files = files.filter_map(|it| fs::read_link(it.ok()?.path()).ok());
        let sockets = files.filter(|it| it.to_string_lossy().starts_with("socket:"));
        Some(Self {
            resident: bytes("VmRSS:")?,
            peak: bytes("VmHWM:")?,
            cpu: TICK * (ticks(14)? + ticks(15)?),
            sockets: sockets.count(),
        })
    }
}
