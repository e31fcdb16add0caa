//! The limits that an operator sets.

use serde::{Deserialize, Serialize};
use sheaf_proto::limits as protocol;

use crate::error::Error;

/// Declares [`Limits`] from a list of each limit's type, default and upper bound.
macro_rules! limits {
    ($($(#[$doc:meta])* $key:ident: $type:ty = $default:expr $(, at most $most:expr)?;)*) => {
        /// What a relay allows, and how long it keeps it. Each is at least 1.
        #[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
        #[serde(default, deny_unknown_fields)]
        #[non_exhaustive]
        pub struct Limits {
            $($(#[$doc])* pub $key: $type,)*
        }

        impl Default for Limits {
            fn default() -> Self {
                Self { $($key: $default,)* }
            }
        }

        impl Limits {
            /// The names of the fields.
            pub(crate) const KEYS: &[&str] = &[$(stringify!($key)),*];

            /// Sets the field with the name `key`, or says what `value` must be.
            pub(crate) fn set(&mut self, key: &str, value: u64) -> Result<(), String> {
                match key {
                    $(stringify!($key) => {
                        within(value, <$type>::MAX$(.min($most))? as u64)?;
                        self.$key = value as $type;
                    })*
                    _ => return Err("is no limit".into()),
                }
                Ok(())
            }

            pub(crate) fn check(&self) -> Result<(), Error> {
                for (key, value) in [$((stringify!($key), self.$key as u64)),*] {
                    let outcome = Self::default().set(key, value);
                    outcome.map_err(|problem| Error::Config(format!("{key} {problem}")))?;
                }
                Ok(())
            }
        }
    };
}

// The upper bounds are the protocol's, or keep a response within gRPC's 4 MiB.
limits! {
    /// Days for which messages and ciphertexts are kept.
    retention_days: u32 = 90;
    /// Days for which messages are kept that a member may not have fetched, while there is room.
    unfetched_days: u32 = 365;
    /// Bytes of a message's ciphertext.
    message_bytes: usize = protocol::MESSAGE_BYTES, at most protocol::MESSAGE_BYTES;
    /// Devices in a group.
    devices_per_group: u32 = protocol::GROUP_DEVICES, at most protocol::GROUP_DEVICES;
    /// Devices of an account that are not revoked.
    devices_per_account: usize = 32, at most 256;
    /// Revocations of an account. Past it, the account can only revoke its registered devices.
    revocations_per_account: usize = 1_024, at most 4_096;
    /// Groups that a device is in at a time.
    groups_per_device: u32 = 10_000, at most 50_000;
    /// One-time key packages that a device has in stock.
    key_packages_per_device: usize = 256, at most 1_024;
    /// One-time key packages of one device that one account gets in an hour.
    claims_per_hour: u32 = 10;
    /// Repairs by one device in one group in an hour, not counting those that remove somebody.
    repairs_per_hour: u32 = 30;
    /// Calls by one device in a second. Ten seconds' worth may come at once.
    requests_per_second: u32 = 1_000;
    /// Calls without a token from one address in a second. Ten seconds' worth may come at once.
    open_requests_per_second: u32 = 1_000;
    /// `Follow` streams of one device.
    streams_per_device: usize = 16;
    /// Open connections.
    connections: usize = 50_000;
    /// Open connections from one address.
    connections_per_address: usize = 20_000;
    /// Bytes stored for one group, past which it takes no messages and no new members.
    stored_bytes_per_group: u64 = 4 << 30;
    /// Bytes stored for all groups, past which none takes messages or members, and none is founded.
    stored_bytes: u64 = 64 << 30;
    /// Other commits by one device in one group in an hour, while storage is past a limit.
    commits_per_hour_when_full: u32 = 30;
    /// Bytes of a blob.
    blob_bytes: u64 = 2 << 30;
    /// Bytes of one account's blobs, each counted in full from its first piece.
    blob_bytes_per_account: u64 = 8 << 30;
    /// Blobs of one account.
    blobs_per_account: u64 = 100_000;
    /// Bytes of all blobs, each counted in full from its first piece.
    stored_blob_bytes: u64 = 64 << 30;
    /// Hours without a new piece after which an unfinished blob is deleted.
    stalled_upload_hours: u32 = 24;
    /// Copies of blobs that one account makes in an hour.
    copies_per_hour: u32 = 1_000;
    /// Signals by one device in one group in a second. Ten seconds' worth may come at once.
    signals_per_second: u32 = 10;
    /// Knocks that one account appends in an hour.
    knocks_per_hour: u32 = 60;
    /// Reports by one account in an hour.
    reports_per_hour: u32 = 60;
    /// Reports by one account that the operator has not dismissed.
    reports_per_account: u64 = 100, at most 10_000;
    /// Reports that the operator has not dismissed.
    reports: u64 = 10_000, at most 100_000;
    /// Open pipes of one account.
    pipes_per_account: usize = 4;
    /// Open pipes.
    pipes: usize = 256;
}

impl Limits {
    /// Lowers the counts that the realm's suite has no room for.
    pub(crate) fn within(mut self, most: sheaf_proto::Capacity) -> Self {
        self.devices_per_group = self.devices_per_group.min(most.group_devices);
        self.devices_per_account = self.devices_per_account.min(most.account_devices);
        self.revocations_per_account = self.revocations_per_account.min(most.account_revocations);
        self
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
