//! Calls about the cursors that the home keeps for named readers.

use std::sync::Arc;

use sheaf_proto::daemon::*;

use crate::{convert, error::Error, home::Home};

pub(crate) async fn advance_reader(
    home: Arc<Home>,
    request: AdvanceReaderRequest,
) -> Result<AdvanceReaderResponse, Error> {
    let client = home.client().await?;
    client.advance_reader(&request.name, request.cursor).await?;
    Ok(AdvanceReaderResponse {})
}

pub(crate) async fn list_readers(
    home: Arc<Home>,
    _: ListReadersRequest,
) -> Result<ListReadersResponse, Error> {
    let readers = home.client().await?.readers().await?;
    let readers = readers.into_iter().map(convert::reader).collect();
    Ok(ListReadersResponse { readers })
}

pub(crate) async fn forget_reader(
    home: Arc<Home>,
    request: ForgetReaderRequest,
) -> Result<ForgetReaderResponse, Error> {
    home.client().await?.forget_reader(&request.name).await?;
    Ok(ForgetReaderResponse {})
}
