//! Calls about other accounts.

use sheaf_proto::daemon::*;

use super::input;
use crate::{Error, convert, home::Home};

pub(super) async fn set_blocked(
    home: &Home,
    request: SetBlockedRequest,
) -> Result<SetBlockedResponse, Error> {
    let client = home.request_client().await?;
    if request.blocked {
        client.block(&request.name).await?;
    } else {
        client.unblock(&request.name).await?;
    }
    Ok(SetBlockedResponse {})
}

pub(super) async fn list_blocked(
    home: &Home,
    _: ListBlockedRequest,
) -> Result<ListBlockedResponse, Error> {
    let names = home.client().await?.blocked().await?;
    Ok(ListBlockedResponse { names })
}

pub(super) async fn list_contacts(
    home: &Home,
    request: ListContactsRequest,
) -> Result<ListContactsResponse, Error> {
    let contacts = home.client().await?.contacts(&request.name).await?;
    let contacts = contacts.into_iter().map(convert::contact).collect();
    Ok(ListContactsResponse { contacts })
}

pub(super) async fn trust_contact(
    home: &Home,
    request: TrustContactRequest,
) -> Result<TrustContactResponse, Error> {
    let client = home.client().await?;
    let account = input::account(&request.account)?;
    client.trust(&request.name, account).await?;
    Ok(TrustContactResponse {})
}

pub(super) async fn distrust_contact(
    home: &Home,
    request: DistrustContactRequest,
) -> Result<DistrustContactResponse, Error> {
    let client = home.client().await?;
    let account = input::account(&request.account)?;
    client.distrust(&request.name, account).await?;
    Ok(DistrustContactResponse {})
}
