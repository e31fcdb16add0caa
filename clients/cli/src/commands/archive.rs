//! `backup`, `restore` and `export`: the whole history in one file.

use std::{
    mem,
    path::{Path, PathBuf},
};

use futures_util::StreamExt;
use serde_json::json;
use sheaf_daemon::Typed;
use sheaf_proto::daemon::{BackUpRequest, ExportRequest, Reason, RestoreRequest};

use super::account::for_daemon;
use crate::{
    failure::Failure,
    files::{Sink, Source},
    input::{self, DASH},
    output::Output,
    progress::Meter,
    session::{Api, Session, Wait},
    show::{self, count},
    terminal::{escape_json_text, tell},
};

const PASSPHRASE_HINT: &str =
    "the archive's passphrase comes from a prompt or stdin; --passphrase-file is for the home's";

pub(super) async fn back_up(
    place: &Path,
    without_files: bool,
    force: bool,
    session: &mut Session,
    output: &Output,
) -> Result<(), Failure> {
    session.catch_up_to_show(Wait::Fully).await?;
    let name = file_name("backup", session).await?;
    let mut sink = Sink::open(place, &name, force, output)?;
    let request = BackUpRequest {
        passphrase: given(input::new_passphrase("A passphrase for the archive: ")?)?,
        without_files,
    };
    let mut pieces = session
        .ask(Api::back_up, request)
        .await
        .map_err(about_archive)?;
    let meter = sink.meter();
    while let Some(piece) = pieces.message().await.map_err(unfinished)? {
        sink.write(&piece.data)?;
        meter.show("writing", sink.size(), None);
    }
    sink.finish(json!({})).await?;
    tell(
        "note",
        "to restore it you need its passphrase, and a device of this account or the recovery phrase",
    );
    Ok(())
}

pub(super) async fn restore(
    path: &Path,
    session: &mut Session,
    output: &Output,
) -> Result<(), Failure> {
    if path == DASH {
        return Err(Failure::new(
            "stdin is for the passphrase, so the archive cannot come from it",
        )
        .hint("give its path, which may be a named pipe"));
    }
    let source = Source::open(path, "give the file that `sheaf backup` wrote")?;
    session.catch_up(Wait::Briefly).await.map_err(|failure| match failure.reason {
        Reason::NotRegistered => failure.hint(
            "an archive has no keys, so run `sheaf device recover NAME INVITE` or `sheaf device link` first",
        ),
        _ => failure,
    })?;
    let passphrase = given(input::passphrase("The archive's passphrase: ")?)?;
    let meter = Meter::new();
    let call = async |api: &mut Api, mut passphrase: String| {
        let pieces = source.clone().pieces("restoring", meter.clone());
        let request = move |(data, _)| RestoreRequest {
            passphrase: mem::take(&mut passphrase),
            data,
        };
        api.restore(pieces.map(request)).await
    };
    let restored = session.ask(call, passphrase).await;
    let restored = restored.map_err(|it| source.error().unwrap_or(about_archive(it)))?;
    let line = format!(
        "Restored {}. The archive has {}.",
        count(restored.messages, "new message"),
        count(restored.conversations, "conversation")
    );
    let value = json!({ "conversations": restored.conversations, "messages": restored.messages });
    output.result(&value, [line])
}

pub(super) async fn export(
    query: Option<String>,
    place: Option<PathBuf>,
    force: bool,
    session: &mut Session,
    output: &Output,
) -> Result<(), Failure> {
    session.catch_up_to_show(Wait::Fully).await?;
    let group = session.one_or_all(query.as_deref()).await;
    let group = group.map_err(|failure| match failure.reason {
        Reason::UnknownGroup => failure
            .hint("`sheaf group list` shows your groups; a file to write goes after --output"),
        _ => failure,
    })?;
    let mut sink = match place.filter(|it| it != DASH) {
        Some(place) => Sink::open(&place, &file_name("json", session).await?, force, output)?,
        None => Sink::stdout(output),
    };
    let mut pieces = session.ask(Api::export, ExportRequest { group }).await?;
    let (meter, mut unwritten) = (sink.meter(), Vec::new());
    while let Some(piece) = pieces.message().await.map_err(unfinished)? {
        unwritten.extend(piece.data);
        sink.write(take_escaped(&mut unwritten).as_bytes())?;
        meter.show("writing", sink.size(), None);
    }
    if !unwritten.is_empty() {
        return Err(Failure::new("the daemon's document is not UTF-8"));
    }
    sink.finish(json!({})).await
}

/// Takes the whole characters from the start of some JSON, and makes them safe for a terminal.
fn take_escaped(json: &mut Vec<u8>) -> String {
    let whole = json.utf8_chunks().next().map_or("", |it| it.valid());
    let (length, escaped) = (whole.len(), escape_json_text(whole));
    json.drain(..length);
    escaped
}

/// What a file is called if the user gives only its folder.
async fn file_name(extension: &str, session: &mut Session) -> Result<String, Failure> {
    let (account, now) = (session.profile().await?.name, show::time(show::now()));
    Ok(format!("sheaf-{account}-{now:.10}.{extension}"))
}

fn given(passphrase: Typed) -> Result<String, Failure> {
    if passphrase.expose().trim().is_empty() {
        return Err(Failure::new("the archive's passphrase is empty").hint(PASSPHRASE_HINT));
    }
    Ok(for_daemon(passphrase))
}

fn about_archive(failure: Failure) -> Failure {
    match failure.reason {
        Reason::Passphrase => failure.hint(PASSPHRASE_HINT),
        _ => failure,
    }
}

fn unfinished(status: tonic::Status) -> Failure {
    match Failure::from(status) {
        failure if matches!(failure.reason, Reason::Unspecified | Reason::Stopping) => {
            failure.hint("it did not get to the end, so run the command again")
        }
        failure => about_archive(failure),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_character_is_escaped_wherever_a_piece_ends() {
        let document = "{\n\"山\u{202e}\u{9b}\"}".as_bytes();
        for length in 1..document.len() {
            let (mut unwritten, mut written) = (Vec::new(), String::new());
            for piece in document.chunks(length) {
                unwritten.extend(piece);
                written += &take_escaped(&mut unwritten);
            }
            assert_eq!(written, "{\n\"山\\u202e\\u009b\"}");
        }
    }
}
