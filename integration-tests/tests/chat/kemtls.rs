//! Chat over KEMTLS-IBE, set up with the commands that docs/papers.md gives.

use std::{fs, process::Output};

use rustls::pki_types::{CertificateDer, pem::PemObject};
use sheaf_kemtls::{Form, MasterPublicKey, MasterSecretKey};
use sheaf_load::{
    processes::binary,
    stage::{Stage, found, say, sync, texts},
};
use sheaf_sdk::{Client, Options};

fn run(stage: &Stage, line: &str) -> Output {
    let mut words = line.split_whitespace();
    let mut command = binary(words.next().unwrap());
    command.args(words).current_dir(stage.path(""));
    command.output().unwrap()
}

#[track_caller]
fn assert_fails(output: Output, cause: &str) {
    let said = String::from_utf8(output.stderr).unwrap();
    assert!(!output.status.success() && said.contains(cause), "{said}");
}

fn over(form: Form) -> Options {
    Options::in_memory().kemtls(form)
}

async fn assert_refused(invite: &str, form: Form, cause: &str) {
    let error = Client::register(over(form), "eve", invite)
        .await
        .unwrap_err();
    assert!(error.to_string().contains(cause), "{error}");
}

#[tokio::test]
async fn clients_chat_in_every_form_and_refuse_a_wrong_relay() {
    const CERTIFY: &str = "sheaf-relay certify --data relay --kemtls-folder keys";
    let mut stage = Stage::start().await;
    for line in [
        "sheaf-pkg setup --master master.key --public master.pub",
        CERTIFY,
        "sheaf-pkg extract --master master.key --certificate keys/certificate.pem \
         --name relay.sheaf.invalid --output keys/identity.key",
    ] {
        let output = run(&stage, line);
        assert!(output.status.success(), "{output:?}");
    }
    assert_fails(run(&stage, CERTIFY), "already exists");
    let master = MasterPublicKey::from_bytes(&fs::read(stage.path("master.pub")).unwrap()).unwrap();
    let certificate = |path| CertificateDer::from_pem_file(path).unwrap();
    let (plain, mpk, pdk) = (
        Form::Plain(master.clone()),
        Form::Mpk(Some(*master.fingerprint())),
        Form::Pdk(
            master.clone(),
            certificate(stage.path("keys/certificate.pem")),
        ),
    );

    // The relay has only TLS so far, and the client does not fall back to it.
    assert_refused(stage.invite(), plain.clone(), "does not follow KEMTLS").await;
    stage.stop_relay().await;
    stage.config.kemtls = Some(stage.path("keys"));
    stage.start_relay().await;

    let alice = stage.register(over(plain.clone()), "alice").await;
    let bob = stage.register(over(mpk), "bob").await;
    let carol = stage.register(over(pdk), "carol").await;
    let [over_tls] = stage.in_memory(["dave"]).await;
    let everybody = [&alice, &bob, &carol, &over_tls];
    let group = found(&alice, &everybody[1..]).await;
    // The third spans several records.
    let said = [
        "plain".into(),
        "mpk".into(),
        "pdk".repeat(15_000),
        "tls".into(),
    ];
    for (client, text) in everybody.iter().zip(&said) {
        client.accept(group).await.unwrap();
        say(client, group, text).await;
    }
    sync(&everybody).await;
    for client in everybody {
        assert!(texts(client, group).await == said);
    }

    let other = MasterSecretKey::generate(&mut rand::rng());
    let other_master = Form::Plain(other.public_key().clone());
    assert_refused(stage.invite(), other_master, "another master key").await;
    let (here, _) = stage.invite().rsplit_once('/').unwrap();
    let other_authority = format!("{here}/{}", "A".repeat(43));
    assert_refused(&other_authority, plain, "does not fit the invite").await;
    run(
        &stage,
        "sheaf-relay certify --data relay --kemtls-folder new",
    );
    let other_key = Form::Pdk(master, certificate(stage.path("new/certificate.pem")));
    assert_refused(stage.invite(), other_key, "refused the KEMTLS handshake").await;

    let serve = "sheaf-relay serve --data other --listen 127.0.0.1:0 \
                 --operations-listen off --kemtls-folder new";
    assert_fails(run(&stage, serve), "identity.key");
    fs::copy(
        stage.path("keys/identity.key"),
        stage.path("new/identity.key"),
    )
    .unwrap();
    assert_fails(run(&stage, serve), "another certificate's key");
}
