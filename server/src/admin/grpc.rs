//! The admin API over HTTP/2, whatever carries its connections.

use std::{convert::Infallible, pin::pin, time::Duration};

use futures_util::FutureExt;
use hyper::{body::Incoming, server::conn::http2, service::service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use sheaf_proto::admin::{
    admin_service_server::{AdminService, AdminServiceServer},
    *,
};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    time::timeout,
};
use tonic::{Request, Response, Status, body::Body};
use tower::ServiceExt;

use super::{Admin, accounts, invites, reports};
use crate::support::tasks::Tasks;

const CALLS_PER_CONNECTION: u32 = 32;
const REQUEST_BYTES: usize = 16 << 10;
const CALL_TIMEOUT: Duration = Duration::from_secs(60);
const KEEPALIVE_INTERVAL: Duration = Duration::from_secs(60);

/// Serves one connection, until its peer goes or the relay closes.
pub(crate) async fn serve<F>(
    tasks: Tasks,
    stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    respond: impl Fn(http::Request<Incoming>) -> F,
) where
    F: Future<Output = http::Response<Body>> + Send + 'static,
{
    let service = service_fn(move |request| respond(request).map(Ok::<_, Infallible>));
    let connection = http2::Builder::new(tasks.clone())
        .timer(TokioTimer::new())
        .keep_alive_interval(KEEPALIVE_INTERVAL)
        .max_concurrent_streams(CALLS_PER_CONNECTION)
        .serve_connection(TokioIo::new(stream), service);
    let mut connection = pin!(connection);
    let outcome = tokio::select! {
        outcome = connection.as_mut() => outcome,
        () = tasks.closing().cancelled() => {
            connection.as_mut().graceful_shutdown();
            connection.await
        }
    };
    if let Err(error) = outcome {
        tracing::debug!(%error, "a connection to the admin API failed");
    }
}

impl Admin {
    /// Answers one call of `AdminService`. The caller must be known to be the operator.
    pub(crate) async fn respond(self, request: http::Request<Incoming>) -> http::Response<Body> {
        let api = AdminServiceServer::new(self).max_decoding_message_size(REQUEST_BYTES);
        match timeout(CALL_TIMEOUT, api.oneshot(request)).await {
            Ok(Ok(response)) => response,
            Err(_) => Status::deadline_exceeded("the call took too long").into_http(),
        }
    }
}

macro_rules! route {
    ($($area:ident::$call:ident($request:ty) -> $response:ty;)*) => {
        #[async_trait::async_trait]
        impl AdminService for Admin {
            $(async fn $call(&self, call: Request<$request>) -> Result<Response<$response>, Status> {
                Ok(Response::new($area::$call(self, call.into_inner()).await?))
            })*
        }
    };
}

route! {
    invites::issue_invite(IssueInviteRequest) -> IssueInviteResponse;
    invites::list_invites(ListInvitesRequest) -> ListInvitesResponse;
    invites::revoke_invite(RevokeInviteRequest) -> RevokeInviteResponse;

    accounts::list_accounts(ListAccountsRequest) -> ListAccountsResponse;
    accounts::get_account(GetAccountRequest) -> GetAccountResponse;
    accounts::suspend_account(SuspendAccountRequest) -> SuspendAccountResponse;
    accounts::resume_account(ResumeAccountRequest) -> ResumeAccountResponse;
    accounts::delete_account(DeleteAccountRequest) -> DeleteAccountResponse;

    reports::list_reports(ListReportsRequest) -> ListReportsResponse;
    reports::get_report(GetReportRequest) -> GetReportResponse;
    reports::dismiss_report(DismissReportRequest) -> DismissReportResponse;
}
