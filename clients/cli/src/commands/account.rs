//! The commands about this home and its account.

use serde_json::{Value, json};
use sheaf_daemon::Typed;
use sheaf_proto::daemon::{
    ForgetRecoveryPhraseRequest, GetRecoveryPhraseRequest, InitRequest, ListDevicesRequest,
    Profile, Reason, RevokeDeviceRequest, SetPassphraseRequest,
};

use crate::{
    Failure,
    args::{AccountCommand, DeviceCommand, PassphraseCommand},
    input,
    output::{BOLD, Line, Output, tell},
    session::{Api, Session, Wait},
    show::{field, quoted},
};

pub(super) async fn init(
    name: String,
    invite: String,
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
        invite,
        recovery_phrase,
        passphrase,
    };
    let profile = session
        .ask(Api::init, request)
        .await?
        .profile
        .unwrap_or_default();
    let Profile { name, realm, .. } = &profile;
    let home = session.home();
    let next = if recover {
        format!("This device enters a group once a member runs `sheaf group add GROUP {name}`.")
    } else {
        "Write down the words from `sheaf account phrase`: only they can recover the account."
            .into()
    };
    let registered = format!("Registered as {name} on {realm}, with the keys in {home}.");
    output.result(&profile_json(&profile, &home), [registered, next])
}

pub(super) async fn whoami(session: &mut Session, output: &Output) -> Result<(), Failure> {
    if let Some(failure) = session.catch_up(Wait::Briefly).await? {
        tell("note", &failure.message);
    }
    let (profile, home) = (session.profile().await?, session.home());
    let lines = [
        Line::styled(BOLD, &profile.name),
        field("account", &profile.account),
        field("device", &profile.device),
        field("realm", &profile.realm),
        field("suite", &profile.suite),
        field("home", &home),
    ];
    output.result(&profile_json(&profile, &home), lines)
}

pub(super) async fn device(
    command: DeviceCommand,
    session: &mut Session,
    output: &Output,
) -> Result<(), Failure> {
    session.catch_up(Wait::Briefly).await?;
    let this = session.profile().await?.device;
    let mut devices = session
        .ask(Api::list_devices, ListDevicesRequest {})
        .await?
        .devices;
    let DeviceCommand::Revoke { device: typed, yes } = command else {
        return devices.iter().try_for_each(|id| {
            let line = if *id == this {
                format!("{id}  (this device)")
            } else {
                id.clone()
            };
            output.result(&json!({ "id": id, "this_device": *id == this }), [line])
        });
    };
    let prefix = typed.trim().to_ascii_lowercase();
    devices.retain(|id| !prefix.is_empty() && id.starts_with(&prefix));
    let [device] = devices.as_slice() else {
        let how_many = if devices.is_empty() {
            "no"
        } else {
            "more than one"
        };
        let problem = format!(
            "{how_many} device of this account starts with {}",
            quoted(&typed)
        );
        return Err(Failure::new(problem).hint("`sheaf device list` shows their ids"));
    };
    if *device == this && !yes {
        return Err(
            Failure::new("that is this very device, and revoking cannot be undone")
                .hint("add --yes if you mean it"),
        );
    }
    let mut request = RevokeDeviceRequest {
        device: device.clone(),
        recovery_phrase: None,
    };
    if let Err(failure) = session.ask(Api::revoke_device, request.clone()).await {
        if failure.reason != Reason::NeedsPhrase {
            return Err(failure);
        }
        let phrase = input::recovery_phrase()?;
        if phrase.expose().is_empty() {
            return Err(failure.hint("type it at the prompt, or pipe it to stdin"));
        }
        request.recovery_phrase = Some(for_daemon(phrase));
        session.ask(Api::revoke_device, request).await?;
    }
    output.result(
        &json!({ "id": device, "revoked": true }),
        [format!("Revoked {device}.")],
    )
}

pub(super) async fn phrase(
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
                Failure::new("this device does not hold the recovery phrase")
                    .hint("only an account's first device does, until it is told to forget it")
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
    }
}

pub(super) async fn passphrase(
    command: PassphraseCommand,
    session: &mut Session,
    output: &Output,
) -> Result<(), Failure> {
    // First, so that the old passphrase is asked for before the new one.
    session.catch_up(Wait::Briefly).await?;
    let (passphrase, line) = match command {
        PassphraseCommand::Set => (Some(input::new_passphrase()?), "The home is locked."),
        PassphraseCommand::Remove => (None, "The home has no passphrase."),
    };
    let value = json!({ "locked": passphrase.is_some() });
    let request = SetPassphraseRequest {
        passphrase: passphrase.map(for_daemon),
    };
    session.submit(Api::set_passphrase, request).await?;
    output.result(&value, [line])
}

fn for_daemon(secret: Typed) -> String {
    secret.expose().to_owned()
}

fn profile_json(profile: &Profile, home: &str) -> Value {
    let Profile {
        name,
        account,
        device,
        realm,
        suite,
    } = profile;
    json!({
        "name": name, "account": account, "device": device,
        "realm": realm, "suite": suite, "home": home,
    })
}
