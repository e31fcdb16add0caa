//! `sheaf-pkg`, as an operator runs it.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use base64::prelude::*;
use sheaf_kemtls::{MasterPublicKey, Server, ServerKey};

fn run(folder: &Path, arguments: &str) -> Result<String, String> {
    let mut command = Command::new(env!("CARGO_BIN_EXE_sheaf-pkg"));
    let output = command
        .current_dir(folder)
        .args(arguments.split(' '))
        .output()
        .unwrap();
    match output.status.code() {
        Some(0) => Ok(String::from_utf8(output.stdout).unwrap()),
        Some(1) => Err(String::from_utf8(output.stderr).unwrap()),
        _ => panic!("{output:?}"),
    }
}

#[test]
fn sets_up_extracts_and_overwrites_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let (run, path) = (
        |it: &str| run(folder.path(), it),
        |it| folder.path().join(it),
    );
    let read = |name| fs::read(path(name)).unwrap();
    let key = rcgen::KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256).unwrap();
    let params = rcgen::CertificateParams::new(["relay.example".to_owned()]).unwrap();
    let certificate = params.self_signed(&key).unwrap();
    let encoded = BASE64_STANDARD.encode(certificate.der());
    let pem = format!(
        "\u{feff}-----BEGIN CERTIFICATE-----\r\n{encoded}\r\n-----END CERTIFICATE-----\r\n"
    );
    fs::write(path("site.pem"), pem).unwrap();
    fs::write(path("site.der"), certificate.der()).unwrap();

    let printed = run("setup --master master --public public").unwrap();
    let public = MasterPublicKey::from_bytes(&read("public")).unwrap();
    assert_eq!(printed.trim(), hex::encode(public.fingerprint()));
    let extract = |master, certificate, name, output| {
        format!(
            "extract --master {master} --certificate {certificate} --name {name} --output {output}"
        )
    };
    assert_eq!(
        run(&extract("master", "site.pem", "relay.example", "first")).unwrap(),
        printed
    );
    run(&extract("master", "site.der", "relay.example", "second")).unwrap();
    assert_eq!(read("first"), read("second"));
    for secret in ["master", "first"] {
        assert_eq!(
            fs::metadata(path(secret)).unwrap().permissions().mode() & 0o077,
            0
        );
    }
    let key = key.serialize_der().try_into().unwrap();
    let identity_key = ServerKey::from_bytes(&read("first")).unwrap();
    Server::new(vec![certificate.into()], &key, identity_key).unwrap();

    let before = [read("master"), read("public")];
    for (arguments, cause) in [
        (
            "setup --master master --public new".into(),
            "master: File exists",
        ),
        (
            "setup --master new --public public".into(),
            "public: File exists",
        ),
        (
            extract("public", "site.pem", "relay.example", "new"),
            "not a master secret key",
        ),
        (
            extract("master", "public", "relay.example", "new"),
            "no certificate",
        ),
        (
            extract("master", "absent", "relay.example", "new"),
            "absent: No such file",
        ),
        (
            extract("master", "site.pem", "other.example", "new"),
            "not valid for name",
        ),
    ] {
        let said = run(&arguments).unwrap_err();
        assert!(said.contains(cause), "{said}");
        assert!(!path("new").exists());
    }
    assert_eq!([read("master"), read("public")], before);
}
