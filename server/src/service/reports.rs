//! Reports: messages that their readers show to the operator, with proof of who sent them.

use std::sync::Arc;

use prost::Message;
use sheaf_proto::{
    Certificate, Evidence, Reason, Refusal, Violation,
    admin::{self, ReportKind, ReportedFile},
    limits,
    wire::{self, content::Kind},
};

use crate::{
    core::{
        Core,
        failure::{Outcome, limit_text, over_limit, refuse},
    },
    storage::{Filing, Report, ReportLimits, report_id},
};

/// How much of each text of a message a listed report has.
const LISTED_BYTES: usize = 256;

impl Core {
    pub(crate) async fn report(
        self: &Arc<Self>,
        caller: &Certificate,
        request: wire::ReportRequest,
    ) -> Outcome<()> {
        let wire::ReportRequest { evidence, reason } = request;
        Violation::check_limit(reason.len(), limits::REASON_BYTES, "bytes in a reason")?;
        let wire = evidence.ok_or(Violation::Malformed("evidence"))?;
        let (limit, what) = (self.limits.reports_per_hour, "reports an hour per account");
        let busy = |wait| Refusal::busy(limit_text(limit, what, "reports_per_hour"), wait);
        let (reporter, realm) = (caller.account(), self.realm.clone());
        self.directory.reports.take(reporter).map_err(busy)?;
        let verify = move || Evidence::verify(&realm, &wire).map(|it| (it, wire.encode_to_vec()));
        let (evidence, encoded) = self.compute.run(verify).await??;
        let sender = evidence.sender();
        // Anybody can make an account key and certify a device under any name.
        let account = self.storage.account(sender.account()).await?;
        if account.is_none_or(|it| it.name != sender.name()) {
            let message = format!("the sender is not this relay's account {:?}", sender.name());
            return Err(refuse(Reason::UnknownAccount, message));
        }
        let subject = self.realm.encode("report").array(reporter.as_bytes());
        let now = self.now();
        let id = report_id(now, &subject.array(evidence.hash()).hash());
        let about = admin::Report {
            id: hex::encode(id),
            reporter: caller.name().into(),
            reporter_id: reporter.to_string(),
            sender: sender.name().into(),
            sender_id: sender.account().to_string(),
            group: evidence.group().to_string(),
            reported: now,
            reason,
            ..Default::default()
        };
        let report = Report {
            reporter: reporter.to_vec(),
            summary: shortened(with_content(about, evidence.content())),
        };
        let (each, total) = (self.limits.reports_per_account, self.limits.reports);
        let (core, most) = (self.clone(), ReportLimits { each, total });
        // The store counts under a lock, which must be held until its write is done.
        let file = async move { core.storage.file_report(id, report, encoded, most).await };
        let full = |limit, what, key| Err(over_limit(limit, what, key));
        match self.tasks.complete(file).await?? {
            Filing::Stored => {
                tracing::info!(report = hex::encode(id), "a message was reported");
                Ok(())
            }
            Filing::Known => Ok(()),
            Filing::ReporterFull => full(each, "open reports per account", "reports_per_account"),
            Filing::Full => full(total, "open reports", "reports"),
        }
    }
}

/// A report with all that its message says. `content` may be anything that a sender has signed.
pub(crate) fn with_content(report: admin::Report, content: &[u8]) -> admin::Report {
    let content = wire::Content::decode(content).unwrap_or_default();
    let (kind, text, attachment, custom) = match content.kind {
        Some(Kind::Post(it)) => (ReportKind::Post, it.text, it.attachment, it.custom),
        Some(Kind::Edit(it)) => (ReportKind::Edit, it.text, it.attachment, it.custom),
        Some(Kind::Reaction(it)) => (ReportKind::Reaction, it.emoji, None, None),
        _ => (ReportKind::Other, String::new(), None, None),
    };
    admin::Report {
        sent: content.time,
        kind: kind.into(),
        text,
        text_is_cut: false,
        attachment: attachment.map(|it| ReportedFile {
            name: it.name,
            media_type: it.media_type,
            size: it.size,
        }),
        custom_type: custom.map(|it| it.content_type).unwrap_or_default(),
        ..report
    }
}

/// Cuts what the sender has chosen, so that any page of reports fits in a gRPC message.
fn shortened(mut report: admin::Report) -> admin::Report {
    report.text_is_cut = report.text.len() > LISTED_BYTES;
    let file = (report.attachment.iter_mut()).flat_map(|it| [&mut it.name, &mut it.media_type]);
    for text in file.chain([&mut report.text, &mut report.custom_type]) {
        text.truncate(text.floor_char_boundary(LISTED_BYTES));
    }
    report
}
