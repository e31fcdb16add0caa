//! Calls about other accounts.

use std::sync::Arc;

use sheaf_proto::daemon::*;

use crate::{
    convert,
    error::Error,
    home::{Home, Lease},
    input,
};

pub(crate) async fn set_blocked(
    client: Lease,
    request: SetBlockedRequest,
) -> Result<SetBlockedResponse, Error> {
    if request.blocked {
        client.block(&request.name).await?;
    } else {
        client.unblock(&request.name).await?;
    }
    Ok(SetBlockedResponse {})
}

pub(crate) async fn list_blocked(
    home: Arc<Home>,
    _: ListBlockedRequest,
) -> Result<ListBlockedResponse, Error> {
    let names = home.client().await?.blocked().await?;
    Ok(ListBlockedResponse { names })
}

pub(crate) async fn list_contacts(
    home: Arc<Home>,
    request: ListContactsRequest,
) -> Result<ListContactsResponse, Error> {
    let contacts = home.client().await?.contacts(&request.name).await?;
    let contacts = contacts.into_iter().map(convert::contact).collect();
    Ok(ListContactsResponse { contacts })
}

pub(crate) async fn trust_contact(
    home: Arc<Home>,
    request: TrustContactRequest,
) -> Result<TrustContactResponse, Error> {
    let client = home.client().await?;
    let account = input::account(&request.account)?;
    client.trust(&request.name, account).await?;
    Ok(TrustContactResponse {})
}

pub(crate) async fn distrust_contact(
    home: Arc<Home>,
    request: DistrustContactRequest,
) -> Result<DistrustContactResponse, Error> {
    let client = home.client().await?;
    let account = input::account(&request.account)?;
    client.distrust(&request.name, account).await?;
    Ok(DistrustContactResponse {})
}
