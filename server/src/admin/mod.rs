//! The API by which an operator manages invites and accounts.

mod accounts;
mod door;
mod invites;
mod listener;
pub(crate) mod operations;

use std::sync::Arc;

pub(crate) use door::AdminConfig;
pub(crate) use listener::serve;
use sheaf_proto::admin::{admin_service_server::AdminService, *};
use tonic::{Request, Response, Status};

use crate::{
    core::{Core, failure::Outcome},
    host::Advertised,
};

/// The relay's implementation of `AdminService`. Whoever has one is the operator.
#[derive(Clone)]
pub(crate) struct Admin {
    pub(crate) core: Arc<Core>,
    pub(crate) advertised: Advertised,
}

macro_rules! route {
    ($($area:ident::$call:ident($request:ty) -> $response:ty;)*) => {
        #[async_trait::async_trait]
        impl AdminService for Admin {
            $(async fn $call(&self, call: Request<$request>) -> Result<Response<$response>, Status> {
                let answer: Outcome<_> = $area::$call(self, call.into_inner()).await;
                Ok(Response::new(answer?))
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
}

fn page_size(asked: u32) -> usize {
    match asked {
        0 => 100,
        _ => asked.min(1_000) as usize,
    }
}

/// Cuts `size + 1` items down to a page, and gives the token of the next if there is one.
fn end_page<T>(items: &mut Vec<T>, size: usize, token: impl Fn(&T) -> String) -> String {
    let more = items.len() > size;
    items.truncate(size);
    items.last().filter(|_| more).map(token).unwrap_or_default()
}
