//! `sheaf device`: listing, linking, recovering and revoking devices.

use serde_json::json;
use sheaf_proto::daemon::{Device, ListDevicesRequest, RevokeDeviceRequest};

use super::{
    account::{self, with_phrase},
    link,
};
use crate::{
    args::DeviceCommand,
    failure::Failure,
    input,
    output::Output,
    session::{Api, Session, Wait},
    show::{quoted, time},
};

pub(super) async fn run(
    command: DeviceCommand,
    session: &mut Session,
    output: &Output,
) -> Result<(), Failure> {
    match command {
        DeviceCommand::Link { link } if link.is_empty() => link::offer(session, output).await,
        DeviceCommand::Link { link } => link::join(link.concat(), session, output).await,
        DeviceCommand::Recover(registration) => {
            account::init(registration, true, session, output).await
        }
        DeviceCommand::List => list(session).await?.iter().try_for_each(|it| {
            let value =
                json!({ "id": it.id, "this_device": it.this_device, "registered": it.registered });
            output.result(&value, [describe(it)])
        }),
        DeviceCommand::Revoke { device, yes } => revoke(&device, yes, session, output).await,
    }
}

async fn list(session: &mut Session) -> Result<Vec<Device>, Failure> {
    session.catch_up(Wait::Briefly).await?;
    let mut devices = session
        .ask(Api::list_devices, ListDevicesRequest {})
        .await?
        .devices;
    devices.sort_by_key(|it| it.registered);
    Ok(devices)
}

async fn revoke(
    typed: &str,
    yes: bool,
    session: &mut Session,
    output: &Output,
) -> Result<(), Failure> {
    let prefix = sheaf_proto::text::bare(typed);
    let mut devices = list(session).await?;
    devices.retain(|it| !prefix.is_empty() && it.id.starts_with(&prefix));
    let [
        Device {
            id, this_device, ..
        },
    ] = devices.as_slice()
    else {
        let how_many = if devices.is_empty() {
            "no"
        } else {
            "more than one"
        };
        let problem = format!(
            "{how_many} device of this account starts with {}",
            quoted(typed)
        );
        return Err(Failure::new(problem)
            .details(devices.iter().map(describe))
            .hint("`sheaf device list` shows their ids"));
    };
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
    with_phrase(input::recovery_phrase, call).await?;
    output.result(
        &json!({ "id": id, "revoked": true }),
        [format!("Revoked {id}.")],
    )
}

fn describe(device: &Device) -> String {
    let remark = if device.this_device {
        "  (this device)"
    } else {
        ""
    };
    format!("{}  since {}{remark}", device.id, time(device.registered))
}
