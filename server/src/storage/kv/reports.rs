//! The rows of reports.

use async_trait::async_trait;

use super::{
    KeyValue,
    layout::{Table, decode, field, get, parsed, put, rows},
};
use crate::storage::{Filing, Report, ReportId, ReportLimits, ReportStore, Stored};

#[async_trait]
impl ReportStore for KeyValue {
    async fn file_report(
        &self,
        id: ReportId,
        report: Report,
        evidence: Vec<u8>,
        limits: ReportLimits,
    ) -> Stored<Filing> {
        let _lock = self.reports.lock().await;
        self.write(move |store, batch| {
            let own = Table::Reporter.range(&[&report.reporter]);
            let own = parsed(store, own, |key, _| field(key, 33)).collect::<Stored<Vec<_>>>()?;
            let mut all = rows(store, Table::Reporter.range(&[]));
            let total = all.try_fold(0, |count, row| row.map(|_| count + 1))?;
            let filing = limits.judge(id, &own, total);
            if filing == Filing::Stored {
                put(batch, Table::Report.key(&[&id]), &report);
                batch.put(Table::Evidence.key(&[&id]), evidence);
                batch.put(Table::Reporter.key(&[&report.reporter, &id]), Vec::new());
            }
            Ok(filing)
        })
        .await
    }

    async fn report(&self, id: ReportId) -> Stored<Option<(Report, Vec<u8>)>> {
        self.read(move |store| {
            let report = get(store, &Table::Report.key(&[&id]))?;
            Ok(report.zip(store.get(&Table::Evidence.key(&[&id]))?))
        })
        .await
    }

    async fn reports_after(&self, id: Option<ReportId>, limit: usize) -> Stored<Vec<Report>> {
        self.list(Table::Report.after(id), limit, |_, row| decode(row))
            .await
    }

    async fn delete_report(&self, id: ReportId) -> Stored<bool> {
        let _lock = self.reports.lock().await;
        self.write(move |store, batch| {
            let Some(report) = get::<Report>(store, &Table::Report.key(&[&id]))? else {
                return Ok(false);
            };
            batch.use_reserve();
            batch.delete(Table::Report.key(&[&id]));
            batch.delete(Table::Evidence.key(&[&id]));
            batch.delete(Table::Reporter.key(&[&report.reporter, &id]));
            Ok(true)
        })
        .await
    }
}
