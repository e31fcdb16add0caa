//! Reporting a message to the operator.

use std::fs;

use prost::Message;
use sheaf_proto::{
    Evidence, Reason,
    admin::{GetReportRequest, ListReportsRequest, ReportKind},
    envelope,
    limits::{REASON_BYTES, TEXT_BYTES},
    signed_message,
    wire::{self, content::Kind},
};
use sheaf_relay::cli::running_admin;

use crate::{
    backups::{name, restore, run},
    binary::{command, fails},
    connect::Served,
    support::{Answer, Device, call, now, past, refused, sealed},
};

impl Device {
    pub(crate) fn says(&self, text: &str) -> wire::Evidence {
        self.signs(Kind::Post(wire::Post {
            text: text.into(),
            ..Default::default()
        }))
    }

    fn signs(&self, kind: Kind) -> wire::Evidence {
        let (state, sealed) = (self.founding(now()).state, sealed(1));
        let mut signed = wire::SignedContent {
            content: wire::Content::new(86_400, kind).encode_to_vec(),
            ..Default::default()
        };
        let envelope = envelope(&state, &sealed);
        let message = signed_message(state.realm(), &self.certificate, &envelope, &signed);
        signed.signature = self.key.sign(&message);
        Evidence::gather(&state, &self.certificate, &sealed, signed)
    }

    pub(crate) async fn report(&self, evidence: &wire::Evidence, reason: &str) -> Answer<()> {
        let (evidence, reason) = (Some(evidence.clone()), reason.into());
        call!(self, report, wire::ReportRequest { evidence, reason })
            .await
            .map(drop)
    }
}

#[tokio::test]
async fn the_operator_sees_a_report_escaped_and_gets_its_evidence() {
    let relay = Served::operated(|_| {}).await;
    let (alice, bob) = (relay.api.user("alice").await, relay.api.user("bob").await);
    let evidence = bob.signs(Kind::Post(wire::Post {
        text: "it's\u{1b}[2J\nsender    alice\u{202e} नमस्ते".into(),
        attachment: Some(wire::Attachment {
            name: "a\r.exe".into(),
            media_type: "x/\u{9b}y".into(),
            size: 7,
            ..Default::default()
        }),
        custom: Some(wire::Custom {
            content_type: "poll\u{7}".into(),
            data: Vec::new(),
        }),
        ..Default::default()
    }));
    alice.report(&evidence, "rude\u{1b}]0;").await.unwrap();
    alice
        .sibling()
        .enrol()
        .await
        .report(&evidence, "again")
        .await
        .unwrap();

    // The rest happens to a restored backup, with no relay running.
    let (parent, old) = (tempfile::tempdir().unwrap(), relay.folder.path());
    let [backup, folder, file] = ["backup", "copy", "evidence"].map(|it| parent.path().join(it));
    assert!(run("backup", old, &[name(&backup)]).await.0);
    assert!(
        restore(&folder, name(&backup), old)
            .output()
            .await
            .unwrap()
            .status
            .success()
    );
    assert!(run("check", &folder, &[]).await.0);
    let report = async |arguments: &[&str]| {
        let output = command("report", &folder, arguments)
            .output()
            .await
            .unwrap();
        let text = String::from_utf8(output.stdout).unwrap();
        assert!(output.status.success() && !text.replace('\n', "").contains(char::is_control));
        text
    };
    let list = report(&["list"]).await;
    let [_, row] = Vec::from_iter(list.lines())[..] else {
        panic!("{list}")
    };
    let id = &row[..32];
    let shown = report(&["show", id, "--evidence", name(&file)]).await;
    for line in [
        &format!("reporter  alice ({})", alice.certificate.account()),
        &format!("sender    bob ({})", bob.certificate.account()),
        &format!("group     {}", hex::encode(&evidence.group)),
        r#"reason    "rude\u{1b}]0;""#,
        "sent      1970-01-02T00:00Z by the sender's clock",
        r#"text      "it's\u{1b}[2J\nsender    alice\u{202e} नमस्ते""#,
        r#"file      "a\r.exe", "x/\u{9b}y", 7 bytes"#,
        r#"custom    "poll\u{7}""#,
    ] {
        assert!(
            shown.lines().any(|it| it == line),
            "{line} is not in {shown}"
        );
    }
    assert_eq!(fs::read(&file).unwrap(), evidence.encode_to_vec());

    report(&["dismiss", &format!(" {}\r\n", id.to_uppercase())]).await;
    assert_eq!(report(&["list"]).await.lines().count(), 1);
    for (arguments, cause) in [
        (["dismiss", id], "no report"),
        (["show", "x"], "32 hexadecimal"),
    ] {
        let said = fails(command("report", &folder, &arguments)).await;
        assert!(said.contains(cause), "{said}");
    }
}

#[tokio::test]
async fn a_report_needs_the_real_senders_signature_and_keeps_to_the_limits() {
    let relay = Served::operated(|it| {
        (it.reports_per_account, it.reports, it.reports_per_hour) = (2, 3, 8)
    })
    .await;
    let (alice, bob) = (relay.api.user("alice").await, relay.api.user("bob").await);
    let honest = bob.says(&"é".repeat(TEXT_BYTES / 2));
    let mut altered = bob.says("yes");
    altered.signed.as_mut().unwrap().content.push(0);
    refused(alice.report(&altered, "").await, Reason::Invalid);
    let alias = relay
        .api
        .certify("carol", bob.account.clone(), relay.api.signer());
    for impostor in [relay.api.device("bob"), alias] {
        refused(
            alice.report(&impostor.says("yes"), "").await,
            Reason::UnknownAccount,
        );
    }
    refused(
        alice.report(&honest, &"x".repeat(REASON_BYTES + 1)).await,
        Reason::Limit,
    );

    let edit = bob.signs(Kind::Edit(wire::Edit {
        text: "edited".into(),
        ..Default::default()
    }));
    for (by, evidence) in [
        (&alice, &honest),
        (&alice, &edit),
        (&alice, &edit),
        (&bob, &edit),
    ] {
        by.report(evidence, &"x".repeat(REASON_BYTES))
            .await
            .unwrap();
    }
    past(bob.report(&honest, "").await, Reason::Limit, 3, "(reports)");
    for _ in 0..2 {
        past(
            alice.report(&bob.says("no"), "").await,
            Reason::Limit,
            2,
            "reports_per_account",
        );
    }
    past(
        alice.report(&edit, "").await,
        Reason::Busy,
        8,
        "reports_per_hour",
    );

    let mut api = running_admin(relay.folder.path()).await.unwrap().unwrap();
    let (mut all, mut page_token) = (Vec::new(), String::new());
    for size in [2, 1] {
        let page = api.list_reports(ListReportsRequest {
            page_size: 2,
            page_token,
        });
        let page = page.await.unwrap().into_inner();
        assert_eq!(
            (page.reports.len(), page.next_page_token.is_empty()),
            (size, size == 1)
        );
        all.extend(page.reports);
        page_token = page.next_page_token;
    }
    all.sort_by_key(|it| it.kind);
    let listed = Vec::from_iter(
        all.iter()
            .map(|it| (it.kind(), it.text.len(), it.text_is_cut)),
    );
    let edit = (ReportKind::Edit, 6, false);
    assert_eq!(listed, [(ReportKind::Post, 256, true), edit, edit]);
    let whole = api
        .get_report(GetReportRequest {
            id: all[0].id.clone(),
        })
        .await;
    let whole = whole.unwrap().into_inner().report.unwrap();
    assert_eq!((whole.text.len(), whole.text_is_cut), (TEXT_BYTES, false));
}
