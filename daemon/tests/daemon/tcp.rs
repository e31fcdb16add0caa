//! Serving on TCP, to those who have the token.

use futures_util::stream;
use sheaf_daemon::Tcp;
use tokio::{io::AsyncReadExt, net::TcpStream};
use tonic::{Code, Request};
use tonic_health::pb::{HealthCheckRequest, health_client::HealthClient};
use tonic_reflection::pb::{v1, v1alpha};

use super::*;

const TOKEN: &str = "0123456789abcdef";

async fn dial(address: &str) -> Channel {
    let endpoint = Endpoint::from_shared(format!("http://{address}"));
    endpoint.unwrap().connect().await.unwrap()
}

/// Calls each of the services.
async fn call_all(channel: &Channel, authorization: Option<&str>) -> [Result<(), Status>; 4] {
    let sign = |mut request: Request<()>| {
        if let Some(value) = authorization {
            request
                .metadata_mut()
                .insert("authorization", value.parse().unwrap());
        }
        Ok(request)
    };
    let signed = || tonic::service::interceptor::InterceptedService::new(channel.clone(), sign);
    let mut new = v1::server_reflection_client::ServerReflectionClient::new(signed());
    let mut old = v1alpha::server_reflection_client::ServerReflectionClient::new(signed());
    [
        DaemonServiceClient::new(signed())
            .get_status(GetStatusRequest {})
            .await
            .map(drop),
        HealthClient::new(signed())
            .check(HealthCheckRequest::default())
            .await
            .map(drop),
        new.server_reflection_info(stream::empty()).await.map(drop),
        old.server_reflection_info(stream::empty()).await.map(drop),
    ]
}

#[tokio::test]
async fn every_service_needs_the_token_from_a_file_or_the_environment() {
    let folder = tempfile::tempdir().unwrap();
    let (home, file) = (folder.path().join("home"), folder.path().join("token"));
    std::fs::write(&file, format!("\u{feff}{TOKEN} \r\n")).unwrap();
    let (mut by_file, mut by_variable) = (sheafd(&home), sheafd(&home));
    by_file
        .args(["--listen", "localhost:0", "--token-file"])
        .arg(&file);
    by_variable
        .args(["--listen", "127.0.0.1:0"])
        .env("SHEAF_TOKEN", TOKEN);

    for mut command in [by_file, by_variable] {
        let (mut child, mut lines) = start(&mut command, &home).await;
        let line = soon(lines.next_line()).await.unwrap().unwrap();
        let channel = dial(line.strip_prefix("listening on ").unwrap()).await;
        let good = format!("Bearer {TOKEN}");
        for value in [&good, &good.to_lowercase()] {
            call_all(&channel, Some(value))
                .await
                .into_iter()
                .for_each(Result::unwrap);
        }
        let (longer, other) = (format!("{good}0"), good.replace('f', "F"));
        let wrong = [TOKEN, "Bearer ", &good[..good.len() - 1], &longer, &other];
        for value in wrong.map(Some).into_iter().chain([None]) {
            for refused in call_all(&channel, value).await {
                assert_eq!(refused.as_ref().unwrap_err().code(), Code::Unauthenticated);
                assert_eq!(reason(refused), Reason::Unauthenticated);
            }
        }
        assert_eq!(
            profile(&mut connect(&home).await).await,
            None,
            "the socket needs none"
        );
        child.kill().await.unwrap();
    }
}

#[tokio::test]
async fn an_unsafe_or_impossible_setup_is_refused_with_its_cause() {
    let home = tempfile::tempdir().unwrap();
    let own = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let taken = own.local_addr().unwrap().to_string();
    for (address, token, cause) in [
        ("127.0.0.1:0", "", "--token-file PATH or SHEAF_TOKEN"),
        ("127.0.0.1:0", &TOKEN[1..], "16 to 1,024 characters"),
        ("127.0.0.1:0", "sixteen or more letters", "no space"),
        (&taken, TOKEN, "cannot listen on 127.0.0.1"),
    ] {
        let mut command = sheafd(home.path());
        let error = refused(
            command
                .args(["--listen", address])
                .env("SHEAF_TOKEN", token),
        )
        .await;
        assert!(
            error.contains(cause) && (token.is_empty() || !error.contains(token)),
            "{error}"
        );
    }
}

#[test]
fn an_address_beyond_loopback_needs_consent() {
    let tcp = |address: &str, allow| Tcp::new(address.parse().unwrap(), TOKEN, allow);
    for address in ["0.0.0.0:1", "[::]:1", "192.0.2.1:1", "[::ffff:192.0.2.1]:1"] {
        assert!(
            tcp(address, false)
                .unwrap_err()
                .to_string()
                .contains("--allow-plaintext")
        );
        assert!(!format!("{:?}", tcp(address, true).unwrap()).contains(TOKEN));
    }
    for address in ["127.0.0.2:1", "[::1]:1", "[::ffff:127.0.0.1]:1"] {
        tcp(address, false).unwrap();
    }
}

#[tokio::test]
async fn a_connection_that_never_shows_the_token_loses_its_place() {
    let home = tempfile::tempdir().unwrap();
    let mut config = Config::new(home.path());
    config.tcp = Some(Tcp::new("127.0.0.1:0".parse().unwrap(), TOKEN, false).unwrap());
    let daemon = Daemon::start(config).await.unwrap();
    let address = daemon.tcp_address().unwrap().to_string();
    let mut request = Request::new(HealthCheckRequest::default());
    let value = format!("Bearer {TOKEN}").parse().unwrap();
    request.metadata_mut().insert("authorization", value);
    let watch = HealthClient::new(dial(&address).await).watch(request).await;

    let mut silent = TcpStream::connect(&address).await.unwrap();
    soon(silent.read_to_end(&mut Vec::new())).await.unwrap();
    stop(daemon).await;
    all(watch.unwrap().into_inner())
        .await
        .expect("the one that did show it lasted");
}
