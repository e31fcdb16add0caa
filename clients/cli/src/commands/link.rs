//! `device link`, on the device that has the account and on the new one.

use std::io::{self, IsTerminal};

use serde_json::json;
use sheaf_proto::{
    daemon::{
        ConfirmLinkRequest, JoinLinkRequest, OfferLinkRequest, Reason,
        join_link_response::Step as JoinStep, offer_link_response::Step as OfferStep,
    },
    text,
};
use tonic::{Response, Status, Streaming};

use super::account::{doubt_address, for_daemon, profile_json, with_phrase};
use crate::{
    failure::Failure,
    input,
    output::Output,
    session::{Api, Session, Wait},
    terminal::{BOLD, Line, status, tell},
};

pub(super) async fn offer(session: &mut Session, output: &Output) -> Result<(), Failure> {
    // Catch up first, so that the new device gets an up-to-date history.
    session.catch_up(Wait::Briefly).await?;
    let start = async |recovery_phrase| {
        let call = async |api: &mut Api, request| opened(api.offer_link(request).await?).await;
        session
            .ask(call, OfferLinkRequest { recovery_phrase })
            .await
    };
    let (mut next, mut steps) = with_phrase(input::recovery_phrase_lines, start).await?;
    let device = loop {
        next = match next.ok_or_else(broken_off)?.step {
            Some(OfferStep::Link(link)) => {
                let lines = [
                    "Run this on the new device within 10 minutes, and keep this command running:"
                        .into(),
                    Line::default(),
                    Line::styled(BOLD, format!("  sheaf device link {link}")),
                    Line::default(),
                ];
                output.result(&json!({ "step": "link", "link": link }), lines)?;
                steps.message().await?
            }
            Some(OfferStep::Code(code)) => confirm(code, &mut steps, session, output).await?,
            Some(OfferStep::Linked(device)) => break device,
            None => steps.message().await?,
        };
    };
    session
        .flush("the new device is added to your groups later")
        .await?;
    let line = format!("Linked the device {device}.");
    output.result(&json!({ "step": "linked", "device": device }), [line])
}

pub(super) async fn join(
    link: String,
    session: &mut Session,
    output: &Output,
) -> Result<(), Failure> {
    let passphrase = session.allow_new_home().map(for_daemon);
    let call = async |api: &mut Api, request| opened(api.join_link(request).await?).await;
    let (mut next, mut steps) = session
        .ask(call, JoinLinkRequest { link, passphrase })
        .await
        .map_err(doubt_address)?;
    let profile = loop {
        next = match next.ok_or_else(broken_off)?.step {
            Some(JoinStep::Code(code)) => confirm(code, &mut steps, session, output).await?,
            Some(JoinStep::Linked(profile)) => break profile,
            None => steps.message().await?,
        };
    };
    session.flush("this device catches up later").await?;
    let home = session.home();
    let mut value = profile_json(&profile, &home);
    value["step"] = "linked".into();
    let line = format!(
        "This is now a device of {}, with the keys in {home}.",
        profile.name
    );
    output.result(&value, [line])
}

/// Waits for a stream's first item and returns it with the stream, because a refusal may arrive in
/// its place.
async fn opened<T>(
    response: Response<Streaming<T>>,
) -> Result<Response<(Option<T>, Streaming<T>)>, Status> {
    let mut steps = response.into_inner();
    Ok(Response::new((steps.message().await?, steps)))
}

/// Shows the code, passes on the user's verdict, and returns the step after it.
async fn confirm<T>(
    code: String,
    steps: &mut Streaming<T>,
    session: &mut Session,
    output: &Output,
) -> Result<Option<T>, Failure> {
    let line = Line::from("The code is ").then(BOLD, &code);
    output.result(&json!({ "step": "code", "code": code }), [line])?;
    let verdict = tokio::select! {
        verdict = ask_about(&code) => verdict,
        // Before this side has confirmed, the stream can only end.
        ended = steps.message() => {
            if io::stdin().is_terminal() {
                tell("", "");
            }
            return Err(ended.err().map_or_else(broken_off, Failure::from));
        }
    };
    let request = ConfirmLinkRequest {
        code,
        matches: verdict.is_ok(),
    };
    let confirmed = session.ask(Api::confirm_link, request).await;
    if let Err(refusal) = verdict {
        // The stream ends once the other device has been told.
        let _ = steps.message().await;
        return Err(refusal);
    }
    confirmed?;
    status("waiting for the other device, and moving the history");
    Ok(steps.message().await?)
}

async fn ask_about(code: &str) -> Result<(), Failure> {
    let refused = |why| Failure::because(Reason::Link, format_args!("nothing was linked: {why}"));
    loop {
        let question = "Is the other device yours, and does it show the same code? [y/n]";
        let Some(answer) = input::answer(question).await else {
            return Err(refused("stdin ended before the code was confirmed")
                .hint("a script writes the other device's code to stdin, on a line of its own"));
        };
        match judge(&answer, code) {
            Some(true) => return Ok(()),
            Some(false) => {
                return Err(refused(
                    "the codes differ, so somebody else may have used the link",
                ));
            }
            None if io::stdin().is_terminal() => {}
            None => return Err(refused("the answer on stdin is not yes, no or a code")),
        }
    }
}

/// Whether the user's answer says that the codes match. `None` if it is not yes, no or a code.
fn judge(answer: &str, code: &str) -> Option<bool> {
    let digits = |it| text::digit_groups(it).concat();
    match text::bare(answer).as_str() {
        "y" | "yes" => Some(true),
        "n" | "no" => Some(false),
        other if other.is_empty() || other.contains(char::is_alphabetic) => None,
        _ => Some(digits(answer) == digits(code)),
    }
}

fn broken_off() -> Failure {
    Failure::because(Reason::Link, "the link was broken off")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_yes_or_the_same_code_confirms() {
        for (answers, verdict) in [
            (
                &[
                    "y\n",
                    " YES\r\n",
                    "1234 5678",
                    "12345678\n",
                    "1234-5678",
                    "Yes.",
                    "“1234\u{200b} 5678”.",
                ][..],
                Some(true),
            ),
            (&["n", "No", "1234 5679", "1234"], Some(false)),
            (&["", "\n", "yesterday", "code 1234 5678"], None),
        ] {
            for answer in answers {
                assert_eq!(judge(answer, "1234 5678"), verdict, "{answer:?}");
            }
        }
    }
}
