//! The limits that an operator sets.

use serde::{Deserialize, Serialize};
use sheaf_proto::limits as protocol;

use crate::error::Error;

/// What a relay allows, and how long it keeps it. Each is at least 1.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Limits {
    /// Days for which messages and ciphertexts are kept.
    pub retention_days: u32,
    /// Days for which messages are kept that a member may not have fetched, while there is room.
    pub unfetched_days: u32,
    /// Bytes of a message's ciphertext.
    pub message_bytes: usize,
    /// Devices in a group.
    pub devices_per_group: u32,
    /// Devices of an account that are not revoked.
    pub devices_per_account: usize,
    /// Revocations of an account. Past it, the account can only revoke its registered devices.
    pub revocations_per_account: usize,
    /// Groups that a device is in at a time.
    pub groups_per_device: u32,
    /// One-time key packages that a device has in stock.
    pub key_packages_per_device: usize,
    /// One-time key packages of one device that one account gets in an hour.
    pub claims_per_hour: u32,
    /// Repairs by one device in one group in an hour, not counting those that remove somebody.
    pub repairs_per_hour: u32,
    /// Calls by one device in a second. Ten seconds' worth may come at once.
    pub requests_per_second: u32,
    /// Calls without a token from one address in a second. Ten seconds' worth may come at once.
    pub open_requests_per_second: u32,
    /// `Follow` streams of one device.
    pub streams_per_device: usize,
    /// Open connections.
    pub connections: usize,
    /// Open connections from one address.
    pub connections_per_address: usize,
    /// Bytes stored for one group, past which it takes no messages and no new members.
    pub stored_bytes_per_group: u64,
    /// Bytes stored for all groups, past which none does, and none is founded.
    pub stored_bytes: u64,
    /// Other commits by one device in one group in an hour, while storage is past a limit.
    pub commits_per_hour_when_full: u32,
    /// Bytes of a blob.
    pub blob_bytes: u64,
    /// Bytes of one account's blobs, each counted in full from its first piece.
    pub blob_bytes_per_account: u64,
    /// Blobs of one account.
    pub blobs_per_account: u64,
    /// Bytes of all blobs, each counted in full from its first piece.
    pub stored_blob_bytes: u64,
    /// Hours without a new piece after which an unfinished blob is deleted.
    pub stalled_upload_hours: u32,
    /// Signals by one device in one group in a second. Ten seconds' worth may come at once.
    pub signals_per_second: u32,
    /// Open pipes of one account.
    pub pipes_per_account: usize,
    /// Open pipes.
    pub pipes: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            retention_days: 90,
            unfetched_days: 365,
            message_bytes: protocol::MESSAGE_BYTES,
            devices_per_group: protocol::GROUP_DEVICES,
            devices_per_account: 32,
            revocations_per_account: 1_024,
            groups_per_device: 10_000,
            key_packages_per_device: 256,
            claims_per_hour: 10,
            repairs_per_hour: 30,
            requests_per_second: 1_000,
            open_requests_per_second: 1_000,
            streams_per_device: 16,
            connections: 50_000,
            connections_per_address: 20_000,
            stored_bytes_per_group: 4 << 30,
            stored_bytes: 64 << 30,
            commits_per_hour_when_full: 30,
            blob_bytes: 2 << 30,
            blob_bytes_per_account: 8 << 30,
            blobs_per_account: 100_000,
            stored_blob_bytes: 64 << 30,
            stalled_upload_hours: 24,
            signals_per_second: 10,
            pipes_per_account: 4,
            pipes: 256,
        }
    }
}

impl Limits {
    /// The names of the fields.
    pub(crate) fn keys() -> impl Iterator<Item = &'static str> {
        Self::default().ranges().into_iter().map(|(key, ..)| key)
    }

    /// Sets the field with the name `key`, or says what `value` must be.
    pub(crate) fn set(&mut self, key: &str, value: u64) -> Result<(), String> {
        let range = self.ranges().into_iter().find(|range| range.0 == key);
        let (.., most) = range.ok_or("is no limit")?;
        within(value, most)?;
        let mut fields = serde_json::to_value(&*self).map_err(|why| why.to_string())?;
        fields[key] = value.into();
        *self = serde_json::from_value(fields).map_err(|why| why.to_string())?;
        Ok(())
    }

    /// Lowers the counts that the realm's suite has no room for.
    pub(crate) fn within(mut self, most: sheaf_proto::Capacity) -> Self {
        self.devices_per_group = self.devices_per_group.min(most.group_devices);
        self.devices_per_account = self.devices_per_account.min(most.account_devices);
        self.revocations_per_account = self.revocations_per_account.min(most.account_revocations);
        self
    }

    pub(crate) fn check(&self) -> Result<(), Error> {
        self.ranges()
            .into_iter()
            .try_for_each(|(key, value, most)| {
                within(value, most).map_err(|problem| Error::Config(format!("{key} {problem}")))
            })
    }

    /// Each field's name, value and upper bound.
    ///
    /// The upper bounds are the protocol's, or keep a response within gRPC's 4 MiB.
    fn ranges(&self) -> Vec<(&'static str, u64, u64)> {
        macro_rules! ranges {
            ($($key:ident <= $most:expr,)*) => {
                vec![$((stringify!($key), self.$key as u64, $most as u64)),*]
            };
        }
        ranges![
            retention_days <= u32::MAX,
            unfetched_days <= u32::MAX,
            message_bytes <= protocol::MESSAGE_BYTES,
            devices_per_group <= protocol::GROUP_DEVICES,
            devices_per_account <= 256,
            revocations_per_account <= 4_096,
            groups_per_device <= 50_000,
            key_packages_per_device <= 1_024,
            claims_per_hour <= u32::MAX,
            repairs_per_hour <= u32::MAX,
            requests_per_second <= u32::MAX,
            open_requests_per_second <= u32::MAX,
            streams_per_device <= usize::MAX,
            connections <= usize::MAX,
            connections_per_address <= usize::MAX,
            stored_bytes_per_group <= u64::MAX,
            stored_bytes <= u64::MAX,
            commits_per_hour_when_full <= u32::MAX,
            blob_bytes <= u64::MAX,
            blob_bytes_per_account <= u64::MAX,
            blobs_per_account <= u64::MAX,
            stored_blob_bytes <= u64::MAX,
            stalled_upload_hours <= u32::MAX,
            signals_per_second <= u32::MAX,
            pipes_per_account <= usize::MAX,
            pipes <= usize::MAX,
        ]
    }
}

fn within(value: u64, most: u64) -> Result<(), String> {
    match value {
        0 => Err("must be at least 1".into()),
        _ if value > most => Err(format!("must be at most {most}")),
        _ => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_key_has_a_range_and_is_documented_with_its_default() {
        let page = include_str!("../../../docs/relay.md").replace(',', "");
        for (key, default) in toml::Table::try_from(Limits::default()).unwrap() {
            assert_eq!(Limits::default().set(&key, 1), Ok(()), "{key}");
            assert!(Limits::default().set(&key, 0).is_err(), "{key}");
            assert!(page.contains(&format!("| `{key}` | {default} ")), "{key}");
        }
    }
}
