//! The account's key, its phrase, and replacing the two.

use std::collections::BTreeSet;

use sheaf_crypto::{Secret, aead};
use sheaf_proto::{AccountKeys, KeyHistory, Realm, limits, wire};

use super::registration::{Account, keys};
use crate::{
    AccountId, DeviceId, Error, RecoveryPhrase,
    records::{self, wire::Wire},
    store::{Record, Table},
    transaction::Transaction,
};

/// What a recovery phrase lets a device sign for its account.
pub struct Authority {
    /// The keys.
    pub keys: AccountKeys,
    /// How the phrase's key has replaced the first, if it is another.
    pub history: Option<KeyHistory>,
}

/// As [`records::account::Histories`].
#[derive(Default)]
pub(super) struct Histories {
    adopted: Option<KeyHistory>,
    proposed: Option<KeyHistory>,
    offered: Vec<KeyHistory>,
    refused: bool,
}

impl Authority {
    /// The phrase must be that of the history's last key.
    pub(super) fn of(
        realm: &Realm,
        phrase: &RecoveryPhrase,
        history: Option<KeyHistory>,
    ) -> Result<Self, Error> {
        let steps = match history.as_ref().map(|it| steps_to(realm, phrase, it)) {
            None => &[][..],
            Some(Some((steps, true))) => steps,
            Some(Some(_)) => return Err(replaced()),
            Some(None) => return Err(foreign()),
        };
        let (keys, _) = unlock(realm, phrase, steps)?;
        if (history.as_ref()).is_some_and(|it| it.as_wire().account_key != keys.first.public_key())
        {
            return Err(foreign());
        }
        Ok(Self { keys, history })
    }
}

impl Histories {
    pub(super) fn adopting(adopted: Option<KeyHistory>) -> Self {
        Self {
            adopted,
            ..Self::default()
        }
    }

    pub(super) fn load(realm: &Realm, stored: &records::account::Histories) -> Option<Self> {
        let verify = |it: &Wire<wire::KeyHistory>| KeyHistory::verify(realm, &it.0);
        Some(Self {
            adopted: stored.adopted.as_ref().map(verify).transpose().ok()?,
            proposed: stored.proposed.as_ref().map(verify).transpose().ok()?,
            offered: Result::from_iter(stored.offered.iter().map(verify)).ok()?,
            refused: stored.refused,
        })
    }

    pub(super) fn to_record(&self) -> records::account::Histories {
        let stored = |it: &KeyHistory| Wire(it.as_wire().clone());
        records::account::Histories {
            adopted: self.adopted.as_ref().map(stored),
            proposed: self.proposed.as_ref().map(stored),
            offered: self.offered.iter().map(stored).collect(),
            refused: self.refused,
        }
    }

    fn heard_of(&self) -> impl Iterator<Item = &KeyHistory> {
        self.adopted.iter().chain(&self.offered)
    }
}

/// The phrase.
impl Account {
    pub(crate) fn recovery_phrase(tx: &Transaction) -> Result<Option<RecoveryPhrase>, Error> {
        Ok(keys(tx)?.into_iter().nth(1).map(RecoveryPhrase))
    }

    pub(crate) fn keep_phrase(
        tx: &mut Transaction,
        phrase: Option<RecoveryPhrase>,
    ) -> Result<(), Error> {
        let secrets = keys(tx)?.into_iter().take(1).chain(phrase.map(|it| it.0));
        tx.vault
            .put(Table::Identity.key(&[]), Record::secrets(secrets.collect()));
        Ok(())
    }

    /// The account's keys, from the phrase that is given or else from the one that this device keeps.
    pub(crate) fn authority(
        &self,
        tx: &Transaction,
        phrase: Option<RecoveryPhrase>,
    ) -> Result<Authority, Error> {
        let (phrase, realm) = (given_or_kept(tx, phrase)?, &self.me.realm);
        let key = phrase.public_key(realm);
        // Whoever types the phrase of a key that this device has only heard of knows that it is good.
        let typed = self.histories.offered.iter().find(|it| it.key() == key);
        let authority = Authority::of(realm, &phrase, typed.or(self.history()).cloned())?;
        self.check_own(&authority.keys).map(|()| authority)
    }

    fn check_own(&self, keys: &AccountKeys) -> Result<(), Error> {
        let is_own = keys.first.public_key() == self.me.certificate.as_wire().account_key;
        is_own.then_some(()).ok_or_else(foreign)
    }
}

/// Replacements.
impl Account {
    /// The history that this device goes by.
    pub(crate) fn history(&self) -> Option<&KeyHistory> {
        self.histories.adopted.as_ref()
    }

    /// The id of the key that this device goes by.
    pub(crate) fn key_id(&self) -> AccountId {
        (self.history()).map_or(self.me.certificate.account(), KeyHistory::id)
    }

    /// Whether a relay that was restored may lack something of this account, or have a key that this
    /// device does not know it has taken.
    pub(crate) fn has_news_for_relay(&self) -> bool {
        !self.revocations.is_empty() || self.history().or(self.proposed()).is_some()
    }

    pub(crate) fn has_heard_of(&self, key: AccountId) -> bool {
        key == self.me.certificate.account()
            || self.histories.heard_of().any(|it| it.ids().contains(&key))
    }

    /// The history that this device has made, unless the relay has refused it.
    pub(crate) fn proposed(&self) -> Option<&KeyHistory> {
        (self.histories.proposed.as_ref()).filter(|_| !self.histories.refused)
    }

    /// Whether this device has made a history's last key, and has its phrase waiting.
    pub(crate) fn has_made(&self, history: &KeyHistory) -> bool {
        (self.histories.proposed.as_ref()).is_some_and(|it| it.id() == history.id())
    }

    /// A history with this last key that the device could go by.
    pub(crate) fn offered(&self, key: AccountId) -> Option<&KeyHistory> {
        let mut all = self.histories.offered.iter();
        all.find(|it| it.id() == key && it.endorsement(self.me.certificate.device()).is_some())
    }

    /// Makes a new key, and stores it before anybody hears of it. If the relay may have got an earlier
    /// one, it gives that again.
    pub(crate) fn propose(
        &mut self,
        tx: &mut Transaction,
        mut kept: BTreeSet<DeviceId>,
        phrase: Option<RecoveryPhrase>,
    ) -> Result<KeyHistory, Error> {
        kept.insert(self.me.certificate.device());
        if let Some(earlier) = self.proposed() {
            let earlier_kept = BTreeSet::from_iter(earlier.endorsed());
            if earlier_kept != kept {
                let ids = Vec::from_iter(earlier_kept.iter().map(ToString::to_string)).join(", ");
                return Err(Error::Invalid(format!(
                    "the relay may have taken an earlier attempt, which keeps the devices {ids}; repeat that one"
                )));
            }
            return Ok(earlier.clone());
        }
        let (phrase, me) = (given_or_kept(tx, phrase)?, self.me.clone());
        let (realm, mut known) = (&me.realm, self.histories.heard_of());
        // With the phrase of a key that has been replaced, this is an objection.
        let steps = known.find_map(|it| steps_to(realm, &phrase, it));
        let steps = steps.map_or(Vec::new(), |it| it.0.to_vec());
        drop(known);
        let (keys, seed) = unlock(realm, &phrase, &steps)?;
        self.check_own(&keys)?;
        // The call is a repeat, and the device has read of its own new key meanwhile.
        let is_later = |it: &&KeyHistory| it.as_wire().replacements.len() > steps.len();
        if let Some(own) = self.history().filter(is_later)
            && Self::recovery_phrase(tx)?.is_some()
        {
            return Ok(own.clone());
        }
        if (self.revocations.iter()).any(|it| it.is_by_device() && kept.contains(&it.device())) {
            let problem = "a device that has revoked itself cannot stay with the account";
            return Err(Error::Invalid(problem.into()));
        }
        let next =
            next_phrase(tx)?.unwrap_or_else(|| RecoveryPhrase(Secret::random(&mut tx.env.rng)));
        let sealed = aead::seal(
            &next.sealing_key(realm),
            &[],
            seed.expose(),
            &mut tx.env.rng,
        );
        let history = keys.replace(
            realm,
            &steps,
            (&*next.signer(realm), sealed),
            (&*me.signer, &kept),
        );
        let history = history.map_err(|it| Error::Limit(it.to_string()))?;
        tx.vault
            .put(Table::NextPhrase.key(&[]), Record::secrets(vec![next.0]));
        (self.histories.proposed, self.histories.refused) = (Some(history.clone()), false);
        self.save_histories(tx);
        Ok(history)
    }

    /// Lets the next attempt differ. The phrase stays, and serves for that one too: a relay could refuse
    /// a key and pass it on all the same, and nobody would have the account's phrase then.
    pub(crate) fn withdraw_proposal(&mut self, tx: &mut Transaction) {
        self.histories.refused = true;
        self.save_histories(tx);
    }

    /// Remembers a history of this account, or its endorsements if it is known.
    pub(crate) fn note_history(&mut self, tx: &mut Transaction, history: &KeyHistory) {
        let Histories {
            adopted, offered, ..
        } = &mut self.histories;
        let gone = |device| self.revocations.iter().any(|it| it.device() == device);
        match (adopted.iter_mut().chain(offered.iter_mut())).find(|it| it.includes(history)) {
            Some(known) => known.merge(history, gone),
            None => offered.push(history.clone()),
        }
        offered.drain(..offered.len().saturating_sub(limits::RIVAL_KEYS));
        self.save_histories(tx);
    }

    /// Goes by this history from now on. Unless it is this device's own, the phrase that the device
    /// has kept is no longer the account's.
    pub(crate) fn adopt(&mut self, tx: &mut Transaction, history: KeyHistory) -> Result<(), Error> {
        let mut phrase = None;
        if self.has_made(&history) {
            (phrase, self.histories.proposed) = (next_phrase(tx)?, None);
            tx.vault.delete(Table::NextPhrase.key(&[]));
        }
        Self::keep_phrase(tx, phrase)?;
        self.revocations
            .retain(|it| !history.overrules(&self.me.realm, it));
        self.save_revocations(tx);
        let Histories {
            adopted, offered, ..
        } = &mut self.histories;
        offered.extend(adopted.take());
        offered.retain(|it| !history.includes(it));
        *adopted = Some(history);
        self.save_histories(tx);
        Ok(())
    }

    fn save_histories(&mut self, tx: &mut Transaction) {
        self.registration.histories = self.histories.to_record();
        self.save(tx);
    }
}

/// That of the key which the device has proposed.
fn next_phrase(tx: &Transaction) -> Result<Option<RecoveryPhrase>, Error> {
    let stored = tx.vault.get(&Table::NextPhrase.key(&[]))?;
    Ok((stored.and_then(|mut it| it.secrets.pop())).map(RecoveryPhrase))
}

fn given_or_kept(tx: &Transaction, given: Option<RecoveryPhrase>) -> Result<RecoveryPhrase, Error> {
    (given.or(Account::recovery_phrase(tx)?)).ok_or(Error::NeedsPhrase)
}

/// The replacements that have led to a phrase's key, and whether they are all that the history has.
fn steps_to<'a>(
    realm: &Realm,
    phrase: &RecoveryPhrase,
    history: &'a KeyHistory,
) -> Option<(&'a [wire::Replacement], bool)> {
    let (key, wire) = (phrase.public_key(realm), history.as_wire());
    let later = wire.replacements.iter().map(|it| &it.key);
    let count = ([&wire.account_key].into_iter().chain(later)).position(|it| *it == key)?;
    Some((
        &wire.replacements[..count],
        count == wire.replacements.len(),
    ))
}

/// The keys of the phrase that these replacements have led to, and the seed of the first.
fn unlock(
    realm: &Realm,
    phrase: &RecoveryPhrase,
    steps: &[wire::Replacement],
) -> Result<(AccountKeys, Secret), Error> {
    let open = |it: &wire::Replacement| {
        let seed = aead::open(&phrase.sealing_key(realm), &[], &it.sealed_seed).ok()?;
        Secret::from_slice(seed.expose()).ok()
    };
    let seed = steps.last().map_or(Some(phrase.seed(realm)), open);
    let seed = seed.ok_or_else(foreign)?;
    let keys = AccountKeys {
        first: realm.suite().signatures().signer(&seed),
        current: steps.last().map(|_| phrase.signer(realm)),
    };
    Ok((keys, seed))
}

fn foreign() -> Error {
    Error::Invalid("that is the recovery phrase of another account".into())
}

fn replaced() -> Error {
    Error::Invalid("that recovery phrase has been replaced; give the account's new one".into())
}
