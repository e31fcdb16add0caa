//! The ways in which a relay is let in by NATS.

use std::{
    fs::{self, File},
    process::{Command, Stdio},
};

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD as BASE64};
use nkeys::KeyPair;
use serde_json::{Value, json};
use sheaf_load::{
    processes::{Service, complaint},
    stage::{found, say},
    steps::{eventually, reconnect},
};
use sheaf_relay::TestPostgres;

use crate::{
    certificates::certify,
    rig::{NATS, RELAYS, Rig},
};

/// What `issuer` says of `subject`, as NATS's operator mode wants it.
fn jwt(issuer: &KeyPair, subject: &KeyPair, mut nats: Value) -> String {
    nats["version"] = 2.into();
    let (iss, sub) = (issuer.public_key(), subject.public_key());
    let claims = json!({ "iat": 1, "iss": iss, "sub": sub, "name": "test", "nats": nats });
    let parts = [json!({ "typ": "JWT", "alg": "ed25519-nkey" }), claims];
    let signed = parts.map(|it| BASE64.encode(it.to_string())).join(".");
    let signature = issuer.sign(signed.as_bytes()).unwrap();
    format!("{signed}.{}", BASE64.encode(signature))
}

/// A server's settings for `user`, and that user's credentials file.
fn operator_mode(user: &KeyPair) -> (String, String) {
    let (operator, account) = (KeyPair::new_operator(), KeyPair::new_account());
    let limits = json!({ "conn": -1, "subs": -1, "data": -1, "payload": -1 });
    let settings = format!(
        "operator: {}\nresolver: MEMORY\nresolver_preload: {{ {}: {} }}",
        jwt(&operator, &operator, json!({ "type": "operator" })),
        account.public_key(),
        jwt(
            &operator,
            &account,
            json!({ "type": "account", "limits": limits })
        ),
    );
    let claims = json!({ "type": "user", "subs": -1, "data": -1, "payload": -1 });
    // As an editor on Windows would save it.
    let file = format!(
        "\u{feff}-----BEGIN NATS USER JWT-----\r\n{} \r\n------END NATS USER JWT------\r\n\r\n\
         -----BEGIN USER NKEY SEED-----\r\n{}\r\n------END USER NKEY SEED------",
        jwt(&account, user, claims),
        user.seed().unwrap(),
    );
    (settings, file)
}

#[tokio::test(flavor = "multi_thread")]
async fn an_nkey_a_credentials_file_and_a_client_certificate_each_let_relays_in() {
    let Some(rig) = Rig::new() else { return };
    let program = TestPostgres::find("nats-server", Some("/usr/sbin".into())).unwrap();
    let (user, folder) = (KeyPair::new_user(), rig.path(""));
    let (seed, (operator, credentials)) = (user.seed().unwrap(), operator_mode(&user));
    fs::write(rig.path("user.nk"), format!("{seed}\n")).unwrap();
    fs::write(rig.path("user.creds"), credentials).unwrap();
    certify(&folder, "localhost");
    certify(&folder, "relay");
    let tls = "tls { cert_file: localhost.pem, key_file: localhost.key, ca_file: authority.pem";
    let nkey = format!(
        "authorization {{ users: [{{ nkey: {} }}] }}",
        user.public_key()
    );
    let mut members = None;
    for (settings, scheme, flags) in [
        (nkey, "nats", "credentials-file=user.nk"),
        (
            format!("{operator}\n{tls} }}"),
            "tls",
            "credentials-file=user.creds",
        ),
        (
            format!("{tls}, verify: true }}"),
            "nats",
            "ca=authority.pem certificate=relay.pem key=relay.key",
        ),
    ] {
        let port = TestPostgres::free_port();
        let settings = format!("listen: \"127.0.0.1:{port}\"\n{settings}");
        fs::write(rig.path("nats.conf"), settings).unwrap();
        let mut nats = tokio::process::Command::new(&program);
        nats.args(["-c", "nats.conf"]).current_dir(&folder);
        let _nats = nats
            .stderr(Stdio::null())
            .kill_on_drop(true)
            .spawn()
            .unwrap();
        let relays: [_; RELAYS] = std::array::from_fn(|index| {
            let mut relay = rig.serve(index);
            relay.args(flags.split(' ').map(|it| format!("--cluster-nats-{it}")));
            relay.env(NATS, format!("{scheme}://localhost:{port}"));
            relay
                .env("SSL_CERT_FILE", "authority.pem")
                .current_dir(&folder);
            Service::start(relay.stderr(File::create(rig.path(&format!("{index}.log"))).unwrap()))
        });
        if members.is_none() {
            let [alice, bob, _] = rig.one_at_each().await;
            members = Some((found(&alice, &[&bob]).await, alice, bob));
        }
        let (group, alice, _) = members.as_ref().unwrap();
        reconnect(&[alice]).await;
        eventually(flags, async || {
            say(alice, *group, "hello").await;
            let metrics = rig.get(1, "/metrics");
            let heard = metrics
                .lines()
                .find(|it| it.starts_with("sheaf_wake_ups_total") && it.contains("received"));
            !heard.unwrap().ends_with(" 0")
        })
        .await;
        drop(relays);
        assert!(
            !fs::read_to_string(rig.path("0.log"))
                .unwrap()
                .contains(&seed)
        );
    }

    let refusal = |mut relay: Command, text: &str| {
        complaint(relay.env("SHEAF_RELAY_CLUSTER_NATS_CREDENTIALS", text))
    };
    assert!(refusal(rig.serve(0), &seed).contains("keep one"));
    for text in [&seed[..40], &KeyPair::new_account().seed().unwrap()] {
        let said = refusal(rig.serve(0), text);
        assert!(
            said.contains("is neither") && !said.contains(text),
            "{said}"
        );
    }
}
