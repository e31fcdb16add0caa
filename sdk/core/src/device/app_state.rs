//! An app's private state, and the names of devices. Both are [choices](crate::choices).

use std::collections::BTreeMap;

use sheaf_proto::wire::choice::Kind;

use super::state::Device;
use crate::{
    DeviceId, Error, EventKind, check_limit, choices,
    conversations::{check_state_key, own_group_id},
    people,
    records::event::StoredEvent,
};

/// Bytes of all keys and values together.
const STATE_BYTES: usize = 1 << 20;

impl Device {
    /// The state that an app keeps on all this account's devices.
    pub fn account_state(&self) -> Result<BTreeMap<String, Vec<u8>>, Error> {
        let all = choices::like(&self.tx.vault, &Kind::State(Vec::new()))?;
        let entries = all.into_iter().filter_map(|it| match it.kind {
            Some(Kind::State(value)) if !value.is_empty() => Some((it.name, value)),
            _ => None,
        });
        Ok(entries.collect())
    }

    /// Sets keys of that state, and removes those whose value is empty.
    pub fn set_account_state(
        &mut self,
        mut changes: BTreeMap<String, Vec<u8>>,
    ) -> Result<(), Error> {
        let mut state = self.account_state()?;
        let size = |state: &BTreeMap<String, Vec<u8>>| {
            let entries = state.iter().filter(|it| !it.1.is_empty());
            entries
                .map(|(key, value)| key.len() + value.len())
                .sum::<usize>()
        };
        for (key, value) in &changes {
            check_state_key(key)?;
            check_limit(value.len(), choices::VALUE_BYTES, "bytes of a value")?;
        }
        changes.retain(|key, value| state.get(key).map_or(&[][..], Vec::as_slice) != &value[..]);
        // Two devices can pass the limit between them, and must then be able to shrink the state.
        let limit = STATE_BYTES.max(size(&state));
        state.extend(changes.clone());
        check_limit(size(&state), limit, "bytes of state")?;
        let keys = Vec::from_iter(changes.keys().cloned());
        self.choose_all(
            changes
                .into_iter()
                .map(|(key, value)| (key, Kind::State(value))),
        )?;
        if !keys.is_empty() {
            self.announce_account(keys);
        }
        Ok(())
    }

    /// Names a device of this account. An empty name removes it.
    pub fn name_device(&mut self, device: DeviceId, name: &str) -> Result<(), Error> {
        let name = people::line(name, "device's name")?;
        if name != self.device_name(device)? {
            self.choose(&device.to_string(), Kind::DeviceName(name))?;
            self.announce_account(Vec::new());
        }
        Ok(())
    }

    /// Empty if it has none.
    pub fn device_name(&self, device: DeviceId) -> Result<String, Error> {
        let slot = Kind::DeviceName(String::new());
        Ok(
            match choices::get(&self.tx.vault, &device.to_string(), &slot)?.and_then(|it| it.kind) {
                Some(Kind::DeviceName(name)) => name,
                _ => String::new(),
            },
        )
    }

    /// The event belongs to no conversation, and so has an id that none can have.
    pub(super) fn announce_account(&mut self, state: Vec<String>) {
        let event = StoredEvent {
            conversation: own_group_id([0; 16].into()),
            seq: 0,
            time: self.tx.now(),
            what: EventKind::AccountChanged { state }.into(),
        };
        self.history.push_event(&mut self.tx.vault, &event);
    }
}
