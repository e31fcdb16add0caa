//! The rows of reports.

use async_trait::async_trait;
use prost::Message;

use super::{
    Postgres,
    database::{Params, bound, id as id_in, number, required},
};
use crate::storage::{Filing, Report, ReportId, ReportLimits, ReportStore, Stored};

#[async_trait]
impl ReportStore for Postgres {
    async fn file_report(
        &self,
        id: ReportId,
        report: Report,
        evidence: Vec<u8>,
        limits: ReportLimits,
    ) -> Stored<Filing> {
        // The key is the one after that of migrations.
        let lock = "SELECT pg_advisory_xact_lock(1399350625, 1)";
        let mut transaction = self.database.begin_with(lock).await?;
        let sql = "SELECT id FROM reports WHERE reporter = $1";
        let own = transaction.query(sql, &[&report.reporter]).await?;
        let own = Stored::<Vec<ReportId>>::from_iter(own.iter().map(|row| id_in(row, "id")))?;
        let sql = "SELECT count(*) AS total FROM reports";
        let total = transaction.query(sql, &[]).await?.pop();
        let total = total.map_or(Ok(0), |row| number(&row, "total"))?;
        let filing = limits.judge(id, &own, total);
        if filing == Filing::Stored {
            let sql = "INSERT INTO reports VALUES ($1, $2, $3, $4)";
            let record = report.encode_to_vec();
            let params: Params = &[&&id[..], &report.reporter, &record, &evidence];
            transaction.execute(sql, params).await?;
        }
        transaction.commit().await.map(|()| filing)
    }

    async fn report(&self, id: ReportId) -> Stored<Option<(Report, Vec<u8>)>> {
        let sql = "SELECT record, evidence FROM reports WHERE id = $1";
        let row = self.database.row(sql, &[&&id[..]]).await?;
        row.map(|row| Ok((required(&row, "record")?, row.try_get("evidence")?)))
            .transpose()
    }

    async fn reports_after(&self, id: Option<ReportId>, limit: usize) -> Stored<Vec<Report>> {
        let sql = "SELECT record FROM reports WHERE id > $1 ORDER BY id LIMIT $2";
        let (after, limit) = (id.map_or(Vec::new(), Vec::from), bound(limit as u64));
        let rows = self.database.query(sql, &[&after, &limit]).await?;
        rows.iter().map(|row| required(row, "record")).collect()
    }

    async fn delete_report(&self, id: ReportId) -> Stored<bool> {
        let sql = "DELETE FROM reports WHERE id = $1";
        Ok(self.database.execute(sql, &[&&id[..]]).await? > 0)
    }
}
