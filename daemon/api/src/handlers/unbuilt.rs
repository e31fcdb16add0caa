//! Calls that are declared, and refused until they are built.

use crate::{error::Error, home::Home};
use sheaf_proto::daemon::*;
use std::sync::Arc;

pub(crate) async fn back_up(
    _: Arc<Home>,
    _: BackUpRequest,
) -> Result<crate::call::Replies<BackUpResponse>, Error> {
    Err(Error::UnknownMethod("BackUp".into()))
}

pub(crate) async fn export(
    _: Arc<Home>,
    _: ExportRequest,
) -> Result<crate::call::Replies<ExportResponse>, Error> {
    Err(Error::UnknownMethod("Export".into()))
}

pub(crate) async fn restore(
    _: crate::home::TransferLease,
    _: crate::call::Requests<RestoreRequest>,
) -> Result<RestoreResponse, Error> {
    Err(Error::UnknownMethod("Restore".into()))
}
