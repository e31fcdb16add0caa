//! Reports.

use futures_util::future::join_all;

use super::Handles;
use crate::storage::*;

const LIMITS: ReportLimits = ReportLimits { each: 3, total: 5 };

pub(super) async fn racing_reports_are_stored_once_and_within_the_limits(handles: Handles) {
    let [storage, other] = &handles;
    let file = async |reporter: u8, time: u8, subject: u8| {
        let (id, mut report) = (report_id(time.into(), &[subject; 32]), Report::default());
        (report.reporter, report.summary.id) = (vec![reporter; 32], hex::encode(id));
        let filed = handles[usize::from(time % 2)].file_report(id, report, id.to_vec(), LIMITS);
        filed.await.unwrap()
    };
    for (reporter, start, step, stored, rest) in [
        (1, 100, 0, 1, Filing::Known),
        (2, 50, 1, 3, Filing::ReporterFull),
        (3, 0, 1, 1, Filing::Full),
    ] {
        let racers = (0..8).map(|it| file(reporter, start + it, start + step * it));
        let mut filings = join_all(racers).await;
        filings.retain(|it| *it != Filing::Stored);
        assert_eq!(filings, vec![rest; 8 - stored]);
    }

    let all = other.reports_after(None, 10).await.unwrap();
    assert_eq!(
        Vec::from_iter(all.iter().map(|it| it.reporter[0])),
        [3, 2, 2, 2, 1]
    );
    let id: ReportId = hex::decode(&all[1].summary.id).unwrap().try_into().unwrap();
    assert_eq!(other.reports_after(Some(id), 2).await.unwrap(), all[2..4]);
    assert_eq!(
        other.report(id).await.unwrap(),
        Some((all[1].clone(), id.to_vec()))
    );
    assert!(storage.delete_report(id).await.unwrap());
    assert!(!other.delete_report(id).await.unwrap());
    assert_eq!(other.report(id).await.unwrap(), None);
    assert_eq!(file(2, 200, 200).await, Filing::Stored);
}
