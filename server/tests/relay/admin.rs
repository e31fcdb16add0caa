//! The settings of the admin API and of push, and the API over TLS.

use std::fs;

use rustls::pki_types::{CertificateDer, pem::PemObject};
use sheaf_proto::admin::{
    BackUpRequest, ListAccountsRequest, admin_service_client::AdminServiceClient,
    folder_service_client::FolderServiceClient,
};
use tonic::{Code, Request};

use crate::{
    binary::{command, fails},
    connect::channel,
    operations::Logged,
};

const TOKEN: &str = "0123456789abcdef0123456789abcdef";

fn with_token<T>(message: T) -> Request<T> {
    let mut request = Request::new(message);
    let bearer = format!("Bearer {TOKEN}").parse().unwrap();
    request.metadata_mut().insert("authorization", bearer);
    request
}

#[tokio::test]
async fn the_api_over_tls_has_the_relays_certificate_and_needs_the_token() {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, TOKEN).unwrap();
    let path = file.path().to_str().unwrap();
    let relay = Logged::start(&[
        "--admin-listen=127.0.0.1:0",
        "--admin-tls=on",
        "--admin-token-file",
        path,
    ]);
    let event = relay.event("serving the admin API").await;
    let address = event["address"].as_str().unwrap().parse().unwrap();
    let channel = channel(address, &relay.folder, None).await;
    let mut api = AdminServiceClient::new(channel.clone());
    let refusal = api.list_accounts(ListAccountsRequest::default()).await;
    assert_eq!(refusal.unwrap_err().code(), Code::Unauthenticated);
    api.list_accounts(with_token(ListAccountsRequest::default()))
        .await
        .unwrap();
    let printed = command("authority", &relay.folder, &[]).output().await;
    let authority = CertificateDer::from_pem_slice(&printed.unwrap().stdout).unwrap();
    assert_eq!(
        *authority,
        fs::read(relay.folder.join("authority.der")).unwrap()
    );
    // The token must not be enough to get the realm's keys.
    let refusal = FolderServiceClient::new(channel)
        .back_up(with_token(BackUpRequest {}))
        .await;
    assert_eq!(refusal.err().unwrap().code(), Code::Unimplemented);
    relay.never_logged(&[TOKEN.as_bytes()]).await;
}

#[tokio::test]
async fn weak_or_half_settings_are_refused_without_being_quoted() {
    let folder = tempfile::tempdir().unwrap();
    for (name, value, why) in [
        ("ADMIN_LISTEN", "127.0.0.1:0", "admin.token"),
        ("ADMIN_TOKEN", "hunter2", "32 to 1,024"),
        ("PUSH_URL", "http://127.0.0.1/hunter2", "push.secret"),
        ("PUSH_URL", "ftp://127.0.0.1/hunter2", "https://"),
        ("PUSH_URL", "http://me:hunter2@127.0.0.1/", "no user name"),
        ("PUSH_AUTHORIZATION", "Bearer hunter2\nx: y", "one line"),
        ("PUSH_FORMAT", "apns", "sheaf or matrix"),
        ("PUSH_INTERVAL_SECONDS", "0", "from 1 to"),
    ] {
        let mut settings = command("settings", folder.path(), &[]);
        settings.env(format!("SHEAF_RELAY_{name}"), value);
        let said = fails(settings).await;
        assert!(said.contains(why) && !said.contains("hunter2"), "{said}");
    }
    let said = fails(command("account", folder.path(), &["list"])).await;
    assert!(said.contains("holds no relay"), "{said}");
}
