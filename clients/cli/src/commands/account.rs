//! The commands about this home and its account.

use serde_json::{Value, json};
use sheaf_daemon::Typed;
use sheaf_proto::daemon::{
    DeleteAccountRequest, ForgetRecoveryPhraseRequest, GetRecoveryPhraseRequest, GetStatusRequest,
    InitRequest, Profile, Protection, Reason, SetPassphraseRequest,
};

use crate::{
    args::{AccountCommand, PassphraseCommand, Registration},
    failure::Failure,
    input,
    output::Output,
    session::{Api, Session, Wait},
    show::{field, person},
    terminal::{BOLD, Line, tell},
};

pub(super) async fn init(
    Registration { name, invite }: Registration,
    recover: bool,
    session: &mut Session,
    output: &Output,
) -> Result<(), Failure> {
    let recovery_phrase = recover
        .then(input::recovery_phrase)
        .transpose()?
        .map(for_daemon);
    let passphrase = session.allow_new_home().map(for_daemon);
    let request = InitRequest {
        name,
        invite: invite.concat(),
        recovery_phrase,
        passphrase,
    };
    let profile = session
        .ask(Api::init, request)
        .await
        .map_err(doubt_address)?
        .profile
        .unwrap_or_default();
    let Profile { name, realm, .. } = &profile;
    let home = session.home();
    let next = if recover {
        "This device enters each of your groups once a member of it is online, without the history."
    } else {
        "Write down the words from `sheaf account phrase`: only they can recover the account."
    };
    let registered = format!("Registered as {name} on {realm}, with the keys in {home}.");
    let lock = match protection(session).await? {
        Protection::Keyring => Some(
            "This machine's keyring locks them. Before you move them, run `sheaf passphrase set`.",
        ),
        Protection::None => {
            Some("No keyring locks them. To lock them, run `sheaf passphrase set`.")
        }
        _ => None,
    };
    let lines = [Some(registered.as_str()), lock, Some(next)];
    output.result(&profile_json(&profile, &home), lines.into_iter().flatten())
}

pub(super) async fn whoami(session: &mut Session, output: &Output) -> Result<(), Failure> {
    if let Some(failure) = session.catch_up(Wait::Briefly).await? {
        tell("note", &failure.message);
    }
    let (profile, home) = (session.profile().await?, session.home());
    let lines = [
        Line::styled(BOLD, person(&profile.name, &profile.display_name)),
        field("account", &profile.account),
        field("device", &profile.device),
        field("realm", &profile.realm),
        field("suite", &profile.suite),
        field("home", &home),
    ];
    output.result(&profile_json(&profile, &home), lines)
}

pub(super) async fn status(session: &mut Session, output: &Output) -> Result<(), Failure> {
    let problem = session.catch_up(Wait::Briefly).await?.map(|it| it.message);
    let status = session.ask(Api::get_status, GetStatusRequest {}).await?;
    let (protection, protected_by) = describe(status.protection());
    let value = json!({
        "version": status.version, "sheafd": !status.temporary,
        "online": status.online, "problem": problem, "cursor": status.cursor,
        "protection": protection, "retention": status.retention,
    });
    let relay = if status.online {
        "connected"
    } else {
        "not connected"
    };
    let daemon = if status.temporary {
        "not running"
    } else {
        "running"
    };
    let lines = [
        field("relay", relay),
        field("sheafd", daemon),
        field("lock", protected_by),
        field("history", super::erase::keeping(status.retention)),
        field("version", status.version),
    ];
    output.result(
        &value,
        lines
            .into_iter()
            .chain(problem.map(|it| field("problem", it))),
    )
}

pub(super) async fn run(
    command: AccountCommand,
    session: &mut Session,
    output: &Output,
) -> Result<(), Failure> {
    session.catch_up(Wait::Briefly).await?;
    match command {
        AccountCommand::Phrase => {
            let held = session
                .ask(Api::get_recovery_phrase, GetRecoveryPhraseRequest {})
                .await?;
            let phrase = held.recovery_phrase.ok_or_else(|| {
                Failure::new("this device does not hold the recovery phrase").hint(
                    "only the device that made the phrase does, until it is told to forget it",
                )
            })?;
            output.result(&json!({ "phrase": phrase }), [phrase])
        }
        AccountCommand::ForgetPhrase { yes: false } => Err(Failure::new(
            "without the phrase, a lost device can be neither revoked nor replaced",
        )
        .hint("write down the words from `sheaf account phrase`, then add --yes")),
        AccountCommand::ForgetPhrase { yes: true } => {
            session
                .ask(Api::forget_recovery_phrase, ForgetRecoveryPhraseRequest {})
                .await?;
            let line = "This device no longer holds the recovery phrase.";
            output.result(&json!({ "phrase": null }), [line])
        }
        AccountCommand::ReplaceKey { keep, yes } => {
            super::account_key::replace(&keep, yes, session, output).await
        }
        AccountCommand::State(args) => super::state::of_account(args, session, output).await,
        AccountCommand::Delete { yes: false, .. } => Err(Failure::new(
            "deleting an account cannot be undone, and its name cannot be used again",
        )
        .hint("add --yes if you mean it")),
        AccountCommand::Delete { name, yes: true } => {
            let call = async |recovery_phrase| {
                let request = DeleteAccountRequest {
                    name: name.clone(),
                    recovery_phrase,
                };
                session.ask(Api::delete_account, request).await
            };
            with_phrase(input::recovery_phrase, call).await?;
            let (name, home) = (session.profile().await?.name, session.home());
            let line = format!(
                "Deleted {name}. Its history stays in {home} until you run `sheaf home delete`."
            );
            output.result(&json!({ "name": name, "deleted": true }), [line])
        }
    }
}

pub(super) async fn passphrase(
    command: PassphraseCommand,
    session: &mut Session,
    output: &Output,
) -> Result<(), Failure> {
    // Open the home first, so that the old passphrase is asked for before the new one.
    session.catch_up(Wait::Briefly).await?;
    let passphrase = match command {
        PassphraseCommand::Set => Some(input::new_passphrase("New passphrase: ")?),
        PassphraseCommand::Remove => None,
    };
    let locked = passphrase.is_some();
    let request = SetPassphraseRequest {
        remove: !locked,
        passphrase: passphrase.map(for_daemon),
    };
    session.submit(Api::set_passphrase, request).await?;
    let line = if locked {
        "The home is locked."
    } else if matches!(protection(session).await, Ok(Protection::Keyring)) {
        "The home has no passphrase. Its key is in the system's keyring."
    } else {
        "The home has no passphrase."
    };
    output.result(&json!({ "locked": locked }), [line])
}

async fn protection(session: &mut Session) -> Result<Protection, Failure> {
    let status = session.ask(Api::get_status, GetStatusRequest {}).await?;
    Ok(status.protection())
}

/// Its name for programs, and words for people.
fn describe(protection: Protection) -> (Option<&'static str>, &'static str) {
    match protection {
        Protection::None => (
            Some("none"),
            "none: whoever reads the home has its keys; see `sheaf passphrase set`",
        ),
        Protection::Passphrase => (Some("passphrase"), "a passphrase"),
        Protection::AppKey => (Some("app_key"), "a key that its app keeps"),
        Protection::Keyring => (Some("keyring"), "a key in the system's keyring"),
        Protection::Unspecified => (None, "unknown"),
    }
}

/// Makes a call that needs the account's key. If this device lacks the key, it asks for the
/// recovery phrase and calls again.
pub(super) async fn with_phrase<T>(
    ask: fn() -> Result<Typed, Failure>,
    mut call: impl AsyncFnMut(Option<String>) -> Result<T, Failure>,
) -> Result<T, Failure> {
    match call(None).await {
        Err(failure) if failure.reason == Reason::NeedsPhrase => {
            let phrase = ask()?;
            if phrase.expose().trim().is_empty() {
                return Err(failure.hint("type it at the prompt, or pipe it to stdin"));
            }
            call(Some(for_daemon(phrase))).await
        }
        result => result,
    }
}

/// Improves the hint when the relay cannot be reached through a new invite or link. A bad paste is
/// then as likely as a network fault.
pub(super) fn doubt_address(failure: Failure) -> Failure {
    if failure.reason != Reason::Offline {
        return failure;
    }
    failure.hint(
        "copy the whole invite or link again, and check the network and that the relay is running",
    )
}

pub(super) fn for_daemon(secret: Typed) -> String {
    secret.expose().to_owned()
}

pub(super) fn profile_json(profile: &Profile, home: &str) -> Value {
    json!({
        "name": profile.name, "account": profile.account, "device": profile.device,
        "realm": profile.realm, "suite": profile.suite, "home": home,
        "display_name": profile.display_name, "avatar": profile.avatar,
    })
}
