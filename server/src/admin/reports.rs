//! The admin API's calls about reports.

use prost::Message;
use sheaf_proto::{Reason, admin::*, text, wire};

use super::{Admin, end_page, page_size, page_start, parse_id};
use crate::{
    core::failure::{Failure, Outcome, invalid, refuse},
    service::reports::with_content,
    storage::{ReportId, StorageError},
};

pub(super) async fn list_reports(
    Admin { core, .. }: &Admin,
    request: ListReportsRequest,
) -> Outcome<ListReportsResponse> {
    let after = page_start(&request.page_token, "ListReports")?;
    let size = page_size(request.page_size);
    let found = core.storage.reports_after(after, size + 1).await?;
    let mut reports = Vec::from_iter(found.into_iter().map(|it| it.summary));
    let next_page_token = end_page(&mut reports, size, |it| it.id.clone());
    Ok(ListReportsResponse {
        reports,
        next_page_token,
    })
}

pub(super) async fn get_report(
    Admin { core, .. }: &Admin,
    request: GetReportRequest,
) -> Outcome<GetReportResponse> {
    let found = core.storage.report(id_of(&request.id)?).await?;
    let (record, evidence) = found.ok_or_else(unknown)?;
    let decoded = wire::Evidence::decode(&*evidence).map_err(StorageError::damaged)?;
    let content = decoded.signed.unwrap_or_default().content;
    let report = Some(with_content(record.summary, &content));
    Ok(GetReportResponse { report, evidence })
}

pub(super) async fn dismiss_report(
    Admin { core, .. }: &Admin,
    request: DismissReportRequest,
) -> Outcome<DismissReportResponse> {
    let id = id_of(&request.id)?;
    if !core.storage.delete_report(id).await? {
        return Err(unknown());
    }
    tracing::info!(report = hex::encode(id), "a report was dismissed");
    Ok(DismissReportResponse {})
}

fn id_of(pasted: &str) -> Outcome<ReportId> {
    parse_id(&text::bare(pasted)).ok_or_else(|| invalid("a report's id has 32 hexadecimal digits"))
}

fn unknown() -> Failure {
    refuse(Reason::Gone, "no report has this id")
}
