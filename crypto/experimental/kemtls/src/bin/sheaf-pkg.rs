//! The private key generator of KEMTLS-IBE.

use std::fmt::Display;
use std::fs::{self, File, OpenOptions};
use std::io::{self, Read, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::Parser;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName};
use sheaf_kemtls::{MasterSecretKey, ServerKey};
use zeroize::Zeroizing;

const MAX_FILE_BYTES: usize = 1 << 20;

/// Experimental: the private key generator of KEMTLS-IBE.
///
/// It does not run in constant time, so keep it on a machine of its own. It overwrites no file.
#[derive(Parser)]
#[command(name = "sheaf-pkg", version)]
enum Command {
    /// Make a master key, and print its fingerprint
    Setup {
        /// Where to write the master secret key
        #[arg(long, value_name = "FILE")]
        master: PathBuf,
        /// Where to write the master public key, which clients need
        #[arg(long, value_name = "FILE")]
        public: PathBuf,
    },
    /// Extract a server's identity key, and print the master key's fingerprint
    ///
    /// Make sure by other means that the certificate is the server's: a quantum attacker can forge
    /// one. The same name and certificate key always give the same identity key.
    Extract {
        /// The master secret key
        #[arg(long, value_name = "FILE")]
        master: PathBuf,
        /// The server's P-256 certificate in DER, or its chain in PEM
        #[arg(long, value_name = "FILE")]
        certificate: PathBuf,
        /// The host name or IP address that clients check
        #[arg(long, value_parser = |text: &str| ServerName::try_from(text.to_owned()))]
        name: ServerName<'static>,
        /// Where to write the identity key
        #[arg(long, value_name = "FILE")]
        output: PathBuf,
    },
}

fn main() -> ExitCode {
    let printed = run(Command::parse()).and_then(|master| {
        let fingerprint = hex::encode(master.public_key().fingerprint());
        writeln!(io::stdout(), "{fingerprint}").map_err(|why| format!("cannot print: {why}"))
    });
    printed.map_or_else(
        |problem| {
            eprintln!("error: {problem}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}

fn run(command: Command) -> Result<MasterSecretKey, String> {
    match command {
        Command::Setup { master, public } => {
            let key = MasterSecretKey::generate(&mut rand::rng());
            create(&master, &key.to_bytes(), 0o600)?;
            create(&public, key.public_key().as_bytes(), 0o644).inspect_err(|_| {
                let _ = fs::remove_file(&master);
            })?;
            Ok(key)
        }
        Command::Extract {
            master,
            certificate,
            name,
            output,
        } => {
            let leaf = first_certificate(&read(&certificate)?).map_err(about(&certificate))?;
            let key = MasterSecretKey::from_bytes(&read(&master)?).map_err(about(&master))?;
            let extracted = ServerKey::extract(&key, &name, &leaf).map_err(about(&certificate))?;
            create(&output, &extracted.to_bytes(), 0o600)?;
            Ok(key)
        }
    }
}

fn first_certificate(bytes: &[u8]) -> Result<CertificateDer<'static>, &'static str> {
    // A certificate in DER is a SEQUENCE with a length of one or two bytes.
    if let [0x30, 0x81 | 0x82, ..] = bytes {
        return Ok(bytes.to_vec().into());
    }
    CertificateDer::from_pem_slice(bytes.strip_prefix(b"\xef\xbb\xbf").unwrap_or(bytes))
        .map_err(|_| "this holds no certificate in PEM or DER")
}

fn read(path: &Path) -> Result<Zeroizing<Vec<u8>>, String> {
    let mut bytes = Zeroizing::new(Vec::with_capacity(MAX_FILE_BYTES + 1));
    File::open(path)
        .and_then(|file| file.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut bytes))
        .map_err(about(path))?;
    (bytes.len() <= MAX_FILE_BYTES)
        .then_some(bytes)
        .ok_or_else(|| about(path)("this is larger than 1 MiB"))
}

/// Writes a new file, whole or not at all.
fn create(path: &Path, bytes: &[u8], mode: u32) -> Result<(), String> {
    let mut options = OpenOptions::new();
    let opened = options.write(true).create_new(true).mode(mode).open(path);
    let mut file = opened.map_err(about(path))?;
    (file.write_all(bytes).and_then(|()| file.sync_all())).map_err(|why| {
        let _ = fs::remove_file(path);
        about(path)(why)
    })
}

fn about<E: Display>(path: &Path) -> impl Fn(E) -> String {
    move |why| format!("{}: {why}", path.display())
}
