//! Certificates from an authority of a test's own.

use std::{path::Path, process::Command};

use sheaf_load::processes::succeeded;

/// Writes `NAME.pem` and `NAME.key` for the host `name`, and `authority.pem` unless it is there.
pub(crate) fn certify(folder: &Path, name: &str) {
    let openssl = |file: &str, more: &str| {
        let line = format!(
            "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 \
             -subj /CN={file} -keyout {file}.key -out {file}.pem {more}"
        );
        let mut command = Command::new("openssl");
        succeeded(command.current_dir(folder).args(line.split_whitespace()));
    };
    if !folder.join("authority.pem").exists() {
        openssl("authority", "");
    }
    let leaf = format!(
        "-CA authority.pem -CAkey authority.key -addext basicConstraints=critical,CA:FALSE \
         -addext subjectAltName=DNS:{name}"
    );
    openssl(name, &leaf);
}
