//! Storing a device's push token, and other changes to devices' records.

use sheaf_proto::{DeviceId, Violation, limits};

use crate::{
    core::{
        Core,
        failure::{Outcome, invalid, retrying},
    },
    storage::{Device, Swap, Update},
};

/// Devices in one read or write of the store, and in one request to the webhook.
pub(super) const BATCH: usize = 100;

impl Core {
    /// A token is kept with or without a webhook, which the operator may set up later.
    pub(crate) async fn set_push_token(
        &self,
        device: DeviceId,
        token: Option<String>,
    ) -> Outcome<()> {
        if let Some(token) = &token {
            Violation::check_limit(
                token.len(),
                limits::PUSH_TOKEN_BYTES,
                "bytes in a push token",
            )?;
            if token.is_empty() || token.contains(char::is_control) {
                return Err(invalid(
                    "the push token is empty or has a control character",
                ));
            }
        }
        let set = |_, record: &mut Device| {
            if record.certificate.is_some() {
                record.push_token.clone_from(&token);
                record.presence = record.presence.filter(|_| token.is_some());
            }
        };
        self.edit_devices(&[device], set).await.map(drop)
    }

    /// Changes the records of some devices in one write, and gives those that changed.
    pub(super) async fn edit_devices(
        &self,
        ids: &[DeviceId],
        edit: impl Fn(DeviceId, &mut Device),
    ) -> Outcome<Vec<(DeviceId, Device)>> {
        // No lock is taken, so that no commit waits for this.
        retrying(|| async {
            let records = self.storage.devices(ids.to_vec()).await?;
            let changed = |(&id, old): (&DeviceId, Option<Device>)| {
                let mut new = old.clone()?;
                edit(id, &mut new);
                (old.as_ref() != Some(&new)).then_some(Swap { id, old, new })
            };
            let devices = Vec::from_iter(ids.iter().zip(records).filter_map(changed));
            let changed = Vec::from_iter(devices.iter().map(|it| (it.id, it.new.clone())));
            if !devices.is_empty() {
                self.storage
                    .update(Update {
                        devices,
                        ..Update::default()
                    })
                    .await?;
            }
            Ok(changed)
        })
        .await
    }
}
