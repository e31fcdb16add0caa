//! `sheaf-relay report`.

use std::{fs::File, io::Write, os::unix::fs::OpenOptionsExt, path::PathBuf};

use sheaf_proto::admin::*;

use crate::{
    Error,
    cli::{
        client,
        client::Api,
        common::{Outcome, date, path, say},
        settings::Settings,
    },
};

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// List the reports, oldest first.
    List,
    /// Show a report and all that its message says.
    Show {
        id: String,
        /// Also write the proof of its sender, an encoded sheaf.v1.Evidence, to this new file.
        #[arg(long, value_name = "FILE", value_parser = path())]
        evidence: Option<PathBuf>,
    },
    /// Delete a report.
    Dismiss { id: String },
}

pub(super) async fn run(args: Args, settings: Settings) -> Outcome {
    let work = async |mut api: Api| match args.command {
        Command::List => list(api).await,
        Command::Show { id, evidence } => {
            let found = api.get_report(GetReportRequest { id }).await?.into_inner();
            if let Some(path) = evidence {
                let file = (File::options().write(true).create_new(true).mode(0o600)).open(&path);
                let written = file.and_then(|mut it| it.write_all(&found.evidence));
                written.map_err(|cause| Error::file(&path, cause))?;
            }
            show(&found.report.unwrap_or_default())
        }
        Command::Dismiss { id } => {
            api.dismiss_report(DismissReportRequest { id }).await?;
            say("Dismissed.")
        }
    };
    client::with(&settings.config, work).await
}

async fn list(mut api: Api) -> Outcome {
    let mut request = ListReportsRequest::default();
    say(
        "ID                                REPORTED           REPORTER          SENDER            REASON, TEXT",
    )?;
    loop {
        let page = api.list_reports(request.clone()).await?.into_inner();
        for it in &page.reports {
            let [reporter, sender] = [&it.reporter, &it.sender].map(|it| escaped(it));
            let [reason, text] = [&it.reason, &it.text].map(|it| escaped(it));
            let (reported, more) = (date(it.reported), if it.text_is_cut { "..." } else { "" });
            say(format!(
                "{}  {reported}  {reporter:16}  {sender:16}  \"{reason}\", \"{text}\"{more}",
                it.id
            ))?;
        }
        if page.next_page_token.is_empty() {
            return Ok(());
        }
        request.page_token = page.next_page_token;
    }
}

fn show(report: &Report) -> Outcome {
    let account = |name, id| format!("{} ({id})", escaped(name));
    let quoted = |text| format!("\"{}\"", escaped(text));
    let kind = match report.kind() {
        ReportKind::Post => "post",
        ReportKind::Edit => "edit",
        ReportKind::Reaction => "reaction",
        ReportKind::Other | ReportKind::Unspecified => "other",
    };
    let mut lines = vec![
        ("id", report.id.clone()),
        ("reported", date(report.reported)),
        ("reporter", account(&report.reporter, &report.reporter_id)),
        ("reason", quoted(&report.reason)),
        ("sender", account(&report.sender, &report.sender_id)),
        ("group", report.group.clone()),
        (
            "sent",
            format!("{} by the sender's clock", date(report.sent)),
        ),
        ("kind", kind.into()),
        ("text", quoted(&report.text)),
    ];
    if let Some(file) = &report.attachment {
        let (name, media_type) = (quoted(&file.name), quoted(&file.media_type));
        lines.push(("file", format!("{name}, {media_type}, {} bytes", file.size)));
    }
    if !report.custom_type.is_empty() {
        lines.push(("custom", quoted(&report.custom_type)));
    }
    (lines.iter()).try_for_each(|(label, value)| say(format!("{label:9} {value}")))
}

/// A user's text on one line, with nothing in it that a terminal would act on or hide.
fn escaped(text: &str) -> String {
    // An apostrophe needs no escape between double quotes.
    let parts = text.split('\'').map(|it| it.escape_debug().to_string());
    Vec::from_iter(parts).join("'")
}
