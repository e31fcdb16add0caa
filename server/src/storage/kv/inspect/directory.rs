//! Checks accounts, devices, key packages and the log of keys.

use sheaf_proto::{Certificate, KeyHistory, Revocation, wire};

use super::{Check, Table};
use crate::storage::{Account, AccountStatus, Chain, Device, Stock, Stored};

impl Check<'_> {
    pub(super) fn directory(&mut self) -> Stored<()> {
        self.each(Table::Account, "account", Self::account)?;
        self.each(Table::Name, "name", |this, name, id| {
            this.subject = format!("name {:?}", String::from_utf8_lossy(name));
            if let Some(account) =
                this.need::<Account>("its account", &Table::Account.key(&[id]))?
            {
                this.expect(
                    account.name.as_bytes() == name,
                    "its account has another name",
                );
            }
            Ok(())
        })?;
        let mut chain = Chain::default();
        self.each(
            Table::KeyLog,
            "head of the log of keys",
            |this, _, value| {
                if let Some(head) = this.decode("its row", value) {
                    this.valid("it", chain.push(this.realm, head));
                }
                Ok(())
            },
        )?;
        self.each(Table::Device, "device", Self::device)?;
        self.each(Table::Stock, "device", |this, device, value| {
            let stock = this.decode::<Stock>("its list of key packages", value);
            for offer in stock.iter().flat_map(Stock::offers) {
                let key = Table::Bundle.key(&[device, &offer.hash]);
                this.need::<wire::KeyBundle>("a key package", &key)?;
            }
            Ok(())
        })
    }

    fn account(&mut self, id: &[u8], value: &[u8]) -> Stored<()> {
        let Some(account) = self.decode::<Account>("its row", value) else {
            return Ok(());
        };
        if account.is_placeholder() && account.devices.is_empty() && account.status_serial > 0 {
            return Ok(());
        }
        if account.is_deleted() {
            let listed = self.store.get(&Table::Deleting.key(&[id]))?.is_some();
            let unfinished = account.status() == AccountStatus::Deleting;
            self.expect(
                listed == unfinished,
                "the list of unfinished deletions is wrong about it",
            );
            return Ok(());
        }
        self.report.accounts += 1;
        self.subject = format!("account {:?}", account.name);
        let named = self
            .store
            .get(&Table::Name.key(&[account.name.as_bytes()]))?;
        self.expect(named.as_deref() == Some(id), "its name does not lead to it");
        for wire in &account.devices {
            let verified = Certificate::verify(self.realm, wire);
            let Some(certificate) = self.valid("a device's certificate", verified) else {
                continue;
            };
            let own = certificate.account().as_bytes() == id && certificate.name() == account.name;
            self.expect(own, "it lists a device of another account");
            let key = Table::Device.of_device(certificate.device());
            if let Some(device) = self.need::<Device>("a device", &key)? {
                let same = device.certificate.as_ref() == Some(wire);
                self.expect(same, "it lists a device that is revoked or differs");
                self.expect(
                    device.status == account.status,
                    "it and a device differ on its suspension",
                );
            }
        }
        for wire in &account.revocations {
            self.valid("a revocation", Revocation::verify(self.realm, wire));
        }
        for branch in &account.keys {
            self.valid(
                "a key history",
                KeyHistory::verify(self.realm, &branch.history),
            );
        }
        Ok(())
    }

    /// A device that can log in must be on its account's list, or it could not be revoked.
    fn device(&mut self, id: &[u8], value: &[u8]) -> Stored<()> {
        let device = self.decode::<Device>("its row", value);
        let Some(wire) = device.and_then(|it| it.certificate) else {
            return Ok(());
        };
        let parsed = Certificate::unverified(self.realm, wire);
        let Some(certificate) = self.valid("its certificate", parsed) else {
            return Ok(());
        };
        let own = certificate.device().as_bytes() == id;
        self.expect(own, "it has another device's certificate");
        let key = Table::Account.key(&[certificate.account().as_bytes()]);
        if let Some(account) = self.need::<Account>("its account", &key)? {
            let listed = account.devices.contains(certificate.as_wire());
            self.expect(listed, "its account does not list it");
        }
        Ok(())
    }
}
