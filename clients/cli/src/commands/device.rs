//! `sheaf device`: listing, linking, recovering, naming and revoking devices.

use std::collections::BTreeSet;

use serde_json::json;
use sheaf_proto::daemon::{
    Device, Group, ListDevicesRequest, NameDeviceRequest, Reason, RevokeDeviceRequest,
};

use super::{
    account::{self, with_phrase},
    link,
    outcome::{OTHER_DEVICES, announce, conclude},
};
use crate::{
    args::DeviceCommand,
    failure::{Exit, Failure},
    input,
    output::Output,
    session::{Api, Session, Wait},
    show::{quoted, time},
};

pub(super) async fn run(
    command: DeviceCommand,
    session: &mut Session,
    output: &Output,
) -> Result<Exit, Failure> {
    let done = match command {
        DeviceCommand::Link { link } if link.is_empty() => link::offer(session, output).await,
        DeviceCommand::Link { link } => link::join(link.concat(), session, output).await,
        DeviceCommand::Recover(registration) => {
            account::init(registration, true, session, output).await
        }
        DeviceCommand::List => list(session).await?.iter().try_for_each(|it| {
            let value = json!({
                "id": it.id, "this_device": it.this_device, "registered": it.registered,
                "name": it.name,
            });
            output.result(&value, [describe(it)])
        }),
        DeviceCommand::Name { name, device } => set_name(name, device, session, output).await,
        DeviceCommand::Revoke { device, yes } => {
            return revoke(&device, yes, session, output).await;
        }
    };
    done.map(|()| Exit::Success)
}

pub(super) async fn list(session: &mut Session) -> Result<Vec<Device>, Failure> {
    session.catch_up(Wait::Briefly).await?;
    let mut devices = session
        .ask(Api::list_devices, ListDevicesRequest {})
        .await?
        .devices;
    devices.sort_by_key(|it| it.registered);
    Ok(devices)
}

fn is_meant(device: &Device, typed: &str) -> bool {
    let prefix = sheaf_proto::text::bare(typed);
    !prefix.is_empty() && device.id.starts_with(&prefix)
}

/// The one device whose id starts with what was typed.
pub(super) fn find<'a>(devices: &'a [Device], typed: &str) -> Result<&'a Device, Failure> {
    let fitting = Vec::from_iter(devices.iter().filter(|it| is_meant(it, typed)));
    let how_many = match fitting[..] {
        [device] => return Ok(device),
        [] => "no",
        _ => "more than one",
    };
    let problem = format!(
        "{how_many} device of this account starts with {}",
        quoted(typed)
    );
    Err(Failure::new(problem)
        .details(fitting.into_iter().map(describe))
        .hint("`sheaf device list` shows their ids"))
}

/// As [`find`], among the devices that the relay lists or, without it, that the groups have.
async fn look_up(typed: &str, session: &mut Session) -> Result<Device, Failure> {
    let devices = match list(session).await {
        Err(offline) if offline.reason == Reason::Offline => {
            let known = in_groups(session).await?;
            let is_known = known.iter().any(|it| is_meant(it, typed));
            is_known.then_some(known).ok_or(offline)?
        }
        listed => listed?,
    };
    find(&devices, typed).cloned()
}

async fn set_name(
    name: String,
    typed: Option<String>,
    session: &mut Session,
    output: &Output,
) -> Result<(), Failure> {
    let device = match typed {
        Some(typed) => look_up(&typed, session).await?.id,
        None => session.profile().await?.device,
    };
    let value = json!({ "id": device, "name": name });
    let line = match name.as_str() {
        "" => format!("The device {device:.12} has no name."),
        _ => format!("The device {device:.12} is {}.", quoted(&name)),
    };
    session
        .ask(Api::name_device, NameDeviceRequest { device, name })
        .await?;
    session.flush(OTHER_DEVICES).await?;
    output.result(&value, [line])
}

async fn revoke(
    typed: &str,
    yes: bool,
    session: &mut Session,
    output: &Output,
) -> Result<Exit, Failure> {
    let Device {
        id, this_device, ..
    } = &look_up(typed, session).await?;
    if *this_device && !yes {
        return Err(
            Failure::new("that is this very device, and revoking cannot be undone")
                .hint("add --yes if you mean it"),
        );
    }
    let call = async |recovery_phrase| {
        let request = RevokeDeviceRequest {
            device: id.clone(),
            recovery_phrase,
        };
        session.ask(Api::revoke_device, request).await
    };
    let queued = with_phrase(input::recovery_phrase, call).await?.queued;
    let (exit, done) = (
        announce(queued.as_ref(), "the revocation"),
        queued.is_none(),
    );
    let value = json!({ "id": id, "revoked": done });
    conclude(exit, output, &value, done.then(|| format!("Revoked {id}.")))
}

/// The account's devices that its groups have, which needs no relay.
async fn in_groups(session: &mut Session) -> Result<Vec<Device>, Failure> {
    let (own, mut ids) = (session.profile().await?, BTreeSet::new());
    for Group { id: group, .. } in session.groups().await? {
        let members = session.group(group).await?.1.into_iter();
        let devices = members
            .filter(|it| it.account == own.account)
            .flat_map(|it| it.devices);
        ids.extend(devices.map(|it| it.id));
    }
    let device = |id| Device {
        name: String::new(),
        this_device: id == own.device,
        id,
        registered: 0,
    };
    Ok(ids.into_iter().map(device).collect())
}

pub(super) fn describe(device: &Device) -> String {
    let remark = if device.this_device {
        "  (this device)"
    } else {
        ""
    };
    let name = match device.name.as_str() {
        "" => String::new(),
        name => format!("  {}", quoted(name)),
    };
    match device.registered {
        0 => format!("{}{remark}{name}", device.id),
        since => format!("{}  since {}{remark}{name}", device.id, time(since)),
    }
}
