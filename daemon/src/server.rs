//! HTTP connections, and the gRPC services on them.

use std::{
    convert::Infallible,
    io,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use hyper::{
    Request,
    body::Incoming,
    server::conn::{http1, http2},
    service::service_fn,
};
use hyper_util::{
    rt::{TokioExecutor, TokioIo, TokioTimer},
    service::TowerToHyperService,
};
use sheaf_proto::daemon::DESCRIPTORS;
use tokio::{
    net::{TcpListener, TcpStream, UnixListener, UnixStream},
    task::JoinSet,
    time,
};
use tonic::{Status, service::Routes};
use tonic_health::{ServingStatus, server::HealthReporter};
use tower::ServiceExt;

use crate::{
    grpc::{SERVICE_NAME, Service},
    homes::MOST_HOMES,
    socket,
    tcp::Token,
    web::Site,
};

/// How many connections one listener serves at once. Further ones wait for a place.
const CONNECTIONS: usize = 256;
/// How many calls one connection carries at once, for the daemon's own home.
const STREAMS: u32 = 256;
/// How long a TCP connection may hold a place without having shown the token.
const PROBATION: Duration = Duration::from_secs(10);
/// A TCP connection that is silent for this long is probed, and has as long again to answer.
const KEEP_ALIVE: Duration = Duration::from_secs(60);
/// What a web connection may buffer, and so the most that a request's headers may have.
const WEB_BUFFER_BYTES: usize = 64 << 10;

/// Accepts until the daemon stops, and ends when the last connection does.
pub(crate) async fn serve(
    service: Service,
    unix: UnixListener,
    tcp: Option<(TcpListener, Token)>,
    web: Option<(TcpListener, Arc<Site>)>,
) {
    let (health, health_service) = tonic_health::server::health_reporter();
    health
        .set_service_status(SERVICE_NAME, ServingStatus::Serving)
        .await;
    let common = with_reflection(Routes::new(health_service));
    let routes = common.clone().add_service(service.clone()).prepare();
    // A page's credential is for the daemon's own home alone.
    let own = Service {
        homes: None,
        ..service.clone()
    };
    let web_routes = common.add_service(own).prepare();
    // One connection can follow the events of every home, and make a call to each meanwhile.
    let streams = STREAMS + service.homes.as_ref().map_or(0, |_| 2 * MOST_HOMES);

    // Each listener has its own places, so that strangers on TCP cannot lock the owner out.
    let (mut local, mut remote, mut browsers) = (JoinSet::new(), JoinSet::new(), JoinSet::new());
    loop {
        let accepted = tokio::select! {
            () = service.own.stopping() => break,
            Some(_) = local.join_next() => continue,
            Some(_) = remote.join_next() => continue,
            Some(_) = browsers.join_next() => continue,
            accepted = unix.accept(), if local.len() < CONNECTIONS => {
                accepted.map(|(stream, _)| local.spawn(serve_unix(stream, routes.clone(), streams)))
            }
            Some(accepted) = accept(tcp.as_ref()), if remote.len() < CONNECTIONS => {
                let routes = routes.clone();
                accepted.map(|(stream, token)| remote.spawn(serve_tcp(stream, token, routes, streams)))
            }
            Some(accepted) = accept(web.as_ref()), if browsers.len() < CONNECTIONS => {
                let routes = web_routes.clone();
                accepted.map(|(stream, site)| browsers.spawn(serve_web(stream, site, routes)))
            }
        };
        if let Err(error) = accepted {
            // The process is most likely out of descriptors, which trying again at once does not cure.
            tracing::warn!(%error, "cannot accept a connection");
            time::sleep(Duration::from_millis(100)).await;
        }
    }
    drop((unix, tcp, web));
    report_stopping(health).await;
    for mut connections in [local, remote, browsers] {
        while connections.join_next().await.is_some() {}
    }
}

fn with_reflection(routes: Routes) -> Routes {
    let reflection = || {
        let known = [
            DESCRIPTORS,
            tonic_health::pb::FILE_DESCRIPTOR_SET,
            tonic_reflection::pb::v1::FILE_DESCRIPTOR_SET,
            tonic_reflection::pb::v1alpha::FILE_DESCRIPTOR_SET,
        ];
        let builder =
            tonic_reflection::server::Builder::configure().include_reflection_service(false);
        known.into_iter().fold(builder, |it, set| {
            it.register_encoded_file_descriptor_set(set)
        })
    };
    let built_in = "the descriptors are compiled in";
    routes
        .add_service(reflection().build_v1().expect(built_in))
        .add_service(reflection().build_v1alpha().expect(built_in))
}

async fn report_stopping(mut health: HealthReporter) {
    for service in ["", SERVICE_NAME] {
        health
            .set_service_status(service, ServingStatus::NotServing)
            .await;
        // Clearing ends the streams of those who watch. Later checks still get an answer.
        health.clear_service_status(service).await;
        health
            .set_service_status(service, ServingStatus::NotServing)
            .await;
    }
}

async fn accept<T: Clone>(tcp: Option<&(TcpListener, T)>) -> Option<io::Result<(TcpStream, T)>> {
    let (listener, guard) = tcp?;
    Some(listener.accept().await.map(|(stream, _)| {
        // If this fails, calls are only slower.
        let _ = stream.set_nodelay(true);
        (stream, guard.clone())
    }))
}

async fn serve_unix(stream: UnixStream, routes: Routes, streams: u32) {
    if !socket::may_call(&stream) {
        return tracing::warn!("refused a connection from another user");
    }
    let service = TowerToHyperService::new(routes);
    ended(
        http(streams)
            .serve_connection(TokioIo::new(stream), service)
            .await,
    );
}

async fn serve_tcp(stream: TcpStream, token: Token, routes: Routes, streams: u32) {
    let proven = AtomicBool::new(false);
    let guarded = service_fn(|request: Request<Incoming>| {
        let (checked, routes) = (token.check(request.headers()), routes.clone());
        proven.fetch_or(checked.is_ok(), Relaxed);
        async move {
            match checked {
                Ok(()) => routes.oneshot(request).await,
                Err(error) => Ok::<_, Infallible>(Status::from(error).into_http()),
            }
        }
    });
    let connection = http(streams)
        .timer(TokioTimer::new())
        .keep_alive_interval(KEEP_ALIVE)
        .keep_alive_timeout(KEEP_ALIVE)
        .serve_connection(TokioIo::new(stream), guarded);
    on_probation(connection, &proven).await;
}

/// Serves HTTP/1.1, because browsers speak HTTP/2 only over TLS.
async fn serve_web(stream: TcpStream, site: Arc<Site>, routes: Routes) {
    let proven = AtomicBool::new(false);
    let service = service_fn(|request| {
        let answer = site.answer(request, routes.clone(), &proven);
        async { Ok::<_, Infallible>(answer.await) }
    });
    let connection = http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(KEEP_ALIVE)
        .max_buf_size(WEB_BUFFER_BYTES)
        .serve_connection(TokioIo::new(stream), service);
    on_probation(connection, &proven).await;
}

async fn on_probation(connection: impl Future<Output = hyper::Result<()>>, proven: &AtomicBool) {
    let unproven = async {
        time::sleep(PROBATION).await;
        !proven.load(Relaxed)
    };
    tokio::select! {
        result = connection => ended(result),
        true = unproven => tracing::debug!("closed a connection that never showed the token"),
    }
}

fn http(streams: u32) -> http2::Builder<TokioExecutor> {
    let mut http = http2::Builder::new(TokioExecutor::new());
    // An upload that waits fills its call's window of 1 MiB, and must leave room for other calls.
    http.max_concurrent_streams(streams)
        .initial_connection_window_size(16 << 20);
    http
}

fn ended(result: hyper::Result<()>) {
    if let Err(error) = result {
        tracing::debug!(%error, "a connection broke off");
    }
}
