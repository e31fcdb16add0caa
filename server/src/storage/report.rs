//! What is stored about a report. The protobuf tags are part of the stored format.

use prost::Message;
use sheaf_proto::{Hash, admin};

/// When the report came, and then a hash of its reporter and its message. So ids sort by time.
pub(crate) type ReportId = [u8; 16];

const TIME_BYTES: usize = 5;

pub(crate) fn report_id(time: u64, subject: &Hash) -> ReportId {
    let mut id = ReportId::default();
    let (start, rest) = id.split_at_mut(TIME_BYTES);
    start.copy_from_slice(&time.to_be_bytes()[8 - TIME_BYTES..]);
    rest.copy_from_slice(&subject[..rest.len()]);
    id
}

/// A report without its evidence, which is large and so is stored apart.
#[derive(Clone, PartialEq, Message)]
pub(crate) struct Report {
    /// An account's id.
    #[prost(bytes = "vec", tag = "1")]
    pub(crate) reporter: Vec<u8>,
    /// As it is listed.
    #[prost(message, required, tag = "2")]
    pub(crate) summary: admin::Report,
}

/// How many reports may be stored.
#[derive(Clone, Copy)]
pub(crate) struct ReportLimits {
    pub(crate) each: u64,
    pub(crate) total: u64,
}

/// What has become of a report.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Filing {
    Stored,
    /// Its reporter has reported the message before.
    Known,
    ReporterFull,
    Full,
}

impl ReportLimits {
    /// What is to become of a report beside its reporter's `own`, and `total` in all.
    pub(super) fn judge(self, id: ReportId, own: &[ReportId], total: u64) -> Filing {
        if own.iter().any(|it| it[TIME_BYTES..] == id[TIME_BYTES..]) {
            Filing::Known
        } else if own.len() as u64 >= self.each {
            Filing::ReporterFull
        } else if total >= self.total {
            Filing::Full
        } else {
            Filing::Stored
        }
    }
}
