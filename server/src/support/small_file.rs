//! Reads the files that an operator writes: settings, secrets and certificates.

use std::{fs::File, io, io::Read, path::Path};

use zeroize::Zeroizing;

const MOST_BYTES: usize = 1 << 20;

/// The text without a byte-order mark, and with plain line feeds.
pub(crate) fn read(path: &Path) -> io::Result<Zeroizing<String>> {
    let mut bytes = Zeroizing::new(Vec::with_capacity(16 << 10));
    let file = File::open(path)?;
    file.take(MOST_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    if bytes.len() > MOST_BYTES {
        return Err(io::Error::other("it is longer than 1 MiB"));
    }
    let text = str::from_utf8(&bytes).map_err(|_| io::Error::other("it is not text in UTF-8"))?;
    let text = text.trim_start_matches('\u{feff}');
    Ok(Zeroizing::new(text.replace("\r\n", "\n")))
}
