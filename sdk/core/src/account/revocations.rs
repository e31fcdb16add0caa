//! Which devices the account has revoked, and those that it is linking and may have to.

use sheaf_proto::{Certificate, KeyHistory, Revocation};

use super::{
    keys::Authority,
    registration::{Account, parse_name},
};
use crate::{DeviceId, Error, RecoveryPhrase, records::wire::Wire, transaction::Transaction};

impl Account {
    pub(crate) fn revocations(&self) -> &[Revocation] {
        &self.revocations
    }

    /// Whether a signature says that this device is revoked. The relay's word does not count.
    pub(crate) fn is_revoked(&self) -> bool {
        self.has_revoked(self.me.certificate.device())
    }

    pub(crate) fn has_revoked(&self, device: DeviceId) -> bool {
        self.revocations.iter().any(|it| it.device() == device)
    }

    /// Signs and keeps the revocation of a device, whose certificate is needed unless it is this one.
    pub(crate) fn revoke(
        &mut self,
        tx: &mut Transaction,
        (device, certificate): (DeviceId, Option<Certificate>),
        phrase: Option<RecoveryPhrase>,
    ) -> Result<Revocation, Error> {
        let mut known = self.revocations.iter();
        if let Some(earlier) = known.find(|it| it.device() == device && it.is_by_account()) {
            return Ok(earlier.clone());
        } else if device == self.me.certificate.device() {
            return self.revoke_self(tx, phrase, false);
        }
        let certificate = certificate
            .ok_or_else(|| Error::Invalid(format!("the account has no device {device}")))?;
        let (keys, key) = (
            self.authority(tx, phrase)?.keys,
            &certificate.as_wire().device_key,
        );
        let revocation = keys.revoke(&self.me.realm, key);
        self.keep_revocation(tx, &revocation);
        Ok(revocation)
    }

    /// Signs and keeps this device's own revocation. The account signs too if its key is at hand,
    /// for the groups that keep version 1's rules.
    pub(crate) fn revoke_self(
        &mut self,
        tx: &mut Transaction,
        phrase: Option<RecoveryPhrase>,
        copied: bool,
    ) -> Result<Revocation, Error> {
        let me = &self.me;
        let revocation = Revocation::by_device(&me.realm, &me.certificate, &*me.signer, copied);
        self.countersign(tx, revocation, phrase)
    }

    /// Keeps a device's own revocation, with the account's signature if its key is at hand.
    pub(crate) fn countersign(
        &mut self,
        tx: &mut Transaction,
        revocation: Revocation,
        phrase: Option<RecoveryPhrase>,
    ) -> Result<Revocation, Error> {
        let revocation = match self.authority(tx, phrase) {
            Ok(it) => revocation.countersigned(&self.me.realm, &*it.keys.first),
            Err(Error::NeedsPhrase) => revocation,
            Err(error) => return Err(error),
        };
        self.keep_revocation(tx, &revocation);
        Ok(revocation)
    }

    /// Keeps a revocation if it is of this account, so that no relay can hide it from our groups.
    pub(crate) fn keep_revocation(&mut self, tx: &mut Transaction, revocation: &Revocation) {
        let own = revocation.account() == self.me.certificate.account();
        let is_other = |known: &Revocation| known.device() != revocation.device();
        let adds_to = |known: &Revocation| revocation.is_by_account() && !known.is_by_account();
        if own
            && !self.overrules(revocation)
            && self
                .revocations
                .iter()
                .all(|it| is_other(it) || adds_to(it))
        {
            self.revocations.retain(is_other);
            self.revocations.push(revocation.clone());
            self.save_revocations(tx);
        }
    }

    /// Whether a revocation is only by a key that has been replaced, of a device that has stayed.
    pub(crate) fn overrules(&self, revocation: &Revocation) -> bool {
        (self.history()).is_some_and(|it| it.overrules(&self.me.realm, revocation))
    }

    pub(super) fn save_revocations(&mut self, tx: &mut Transaction) {
        let all = self.revocations.iter();
        self.registration.revocations = all.map(|it| Wire(it.as_wire().clone())).collect();
        self.save(tx);
    }

    /// Certifies a new device, and keeps its revocation ready until [`Self::end_link`].
    pub(crate) fn begin_link(
        &mut self,
        tx: &mut Transaction,
        Authority { keys, mut history }: Authority,
        device_key: &[u8],
    ) -> Result<(Certificate, Option<KeyHistory>, Revocation), Error> {
        let (realm, own) = (&self.me.realm, &self.me.certificate);
        let certificate =
            Certificate::issue(realm, &parse_name(own.name())?, &*keys.first, device_key);
        if Certificate::verify(realm, certificate.as_wire()).is_err()
            || certificate.device() == own.device()
        {
            return Err(Error::Link("the new device sent an unusable key".into()));
        }
        let revocation = keys.revoke(realm, device_key);
        if let Some(history) = &mut history {
            keys.endorse(realm, history, certificate.device());
            self.note_history(tx, history);
        }
        self.registration
            .unfinished
            .push(Wire(revocation.as_wire().clone()));
        self.save(tx);
        Ok((certificate, history, revocation))
    }

    pub(crate) fn end_link(&mut self, tx: &mut Transaction, revocation: &Revocation) {
        self.registration
            .unfinished
            .retain(|it| it.0 != *revocation.as_wire());
        self.save(tx);
    }
}
