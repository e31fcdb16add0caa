//! Health and reflection, and what is no call at all.

use futures_util::stream;
use prost::Message as _;
use tonic_health::pb::{
    HealthCheckRequest, health_check_response::ServingStatus, health_client::HealthClient,
};

use super::*;

const SERVICE: &str = "sheaf.daemon.v1.DaemonService";

#[tokio::test]
async fn health_is_serving_until_the_daemon_stops() {
    let home = tempfile::tempdir().unwrap();
    let (daemon, _) = serve(home.path()).await;
    let mut health = HealthClient::new(channel(&daemon).await);
    for service in ["", SERVICE] {
        let checked = ok!(health.check(HealthCheckRequest { service: service }));
        assert_eq!(checked.status(), ServingStatus::Serving);
    }
    let unknown = call!(health.check(HealthCheckRequest { service: "other" }));
    assert_eq!(unknown.unwrap_err().code(), tonic::Code::NotFound);

    let mut watch = ok!(health.watch(HealthCheckRequest { service: SERVICE }));
    assert_eq!(
        watch.message().await.unwrap().unwrap().status(),
        ServingStatus::Serving
    );
    stop(daemon).await;
    let rest = Vec::from_iter(all(watch).await.unwrap().iter().map(|it| it.status()));
    assert_eq!(rest, [ServingStatus::NotServing]);
}

macro_rules! reflection_test {
    ($test:ident, $version:ident) => {
        #[tokio::test]
        async fn $test() {
            use tonic_reflection::pb::$version::{
                ServerReflectionRequest, server_reflection_client::ServerReflectionClient,
                server_reflection_request::MessageRequest as Ask,
                server_reflection_response::MessageResponse as Answer,
            };

            let home = tempfile::tempdir().unwrap();
            let (daemon, _) = serve(home.path()).await;
            let mut client = ServerReflectionClient::new(channel(&daemon).await);
            let asks = [
                Ask::ListServices(String::new()),
                Ask::FileContainingSymbol(SERVICE.into()),
            ];
            let requests = asks.map(|ask| ServerReflectionRequest {
                host: String::new(),
                message_request: Some(ask),
            });
            let answers = client.server_reflection_info(stream::iter(requests)).await;
            let answers = all(answers.unwrap().into_inner()).await.unwrap();
            let answers = Vec::from_iter(answers.into_iter().flat_map(|it| it.message_response));
            let [
                Answer::ListServicesResponse(listed),
                Answer::FileDescriptorResponse(files),
            ] = &answers[..]
            else {
                panic!("{answers:?}");
            };
            let names = listed.service.iter().map(|it| &*it.name);
            check_reflected(names.collect(), &files.file_descriptor_proto[0]);
        }
    };
}

reflection_test!(reflection_v1_describes_the_api, v1);
reflection_test!(reflection_v1alpha_describes_the_api, v1alpha);

fn check_reflected(mut services: Vec<&str>, file: &[u8]) {
    services.sort_unstable();
    let standard = [
        "grpc.health.v1.Health",
        "grpc.reflection.v1.ServerReflection",
        "grpc.reflection.v1alpha.ServerReflection",
    ];
    assert_eq!(services, [&standard[..], &[SERVICE]].concat());
    let file = prost_types::FileDescriptorProto::decode(file).unwrap();
    assert!(
        file.service[0]
            .method
            .iter()
            .any(|it| it.name() == "ReadEvents")
    );
    let mut places = file.source_code_info.unwrap().location.into_iter();
    assert!(places.any(|it| it.leading_comments().contains("One device of one account")));
}

#[tokio::test]
async fn bytes_that_are_no_grpc_cost_only_their_own_connection() {
    use tokio::io::{AsyncReadExt, AsyncWriteExt};

    let world = World::new().await;
    let (daemon, mut api) = world.user("alice").await;
    let mut raw = tokio::net::UnixStream::connect(daemon.socket())
        .await
        .unwrap();
    raw.write_all(b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n")
        .await
        .unwrap();
    let _closed_or_reset = soon(raw.read_to_end(&mut Vec::new())).await;
    create(&mut api, "still here", &[]).await;
}
