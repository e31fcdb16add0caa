//! Calls about the cursors that the home keeps for named readers.

use sheaf_proto::daemon::*;

use crate::{Error, convert, home::Home};

pub(super) async fn advance_reader(
    home: &Home,
    request: AdvanceReaderRequest,
) -> Result<AdvanceReaderResponse, Error> {
    let client = home.client().await?;
    client.advance_reader(&request.name, request.cursor).await?;
    Ok(AdvanceReaderResponse {})
}

pub(super) async fn list_readers(
    home: &Home,
    _: ListReadersRequest,
) -> Result<ListReadersResponse, Error> {
    let readers = home.client().await?.readers().await?;
    let readers = readers.into_iter().map(convert::reader).collect();
    Ok(ListReadersResponse { readers })
}

pub(super) async fn forget_reader(
    home: &Home,
    request: ForgetReaderRequest,
) -> Result<ForgetReaderResponse, Error> {
    home.client().await?.forget_reader(&request.name).await?;
    Ok(ForgetReaderResponse {})
}
