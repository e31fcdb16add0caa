//! Who this device is, and which devices its account has revoked.

use std::sync::Arc;

use sheaf_crypto::{Secret, kdf, suite::Signer};
use sheaf_proto::{Certificate, Invite, Name, Realm, Revocation};

use crate::{
    DeviceId, Error, Profile, RecoveryPhrase,
    clock::HOUR,
    group::Identity,
    records::{
        account::{Registration, Token},
        wire::Wire,
    },
    store::{Record, Table},
    transaction::Transaction,
};

/// Seconds for which a login's token is used again. A relay accepts it for a day.
const TOKEN_LIFE: u64 = 23 * HOUR;

pub(crate) struct Account {
    pub(crate) me: Arc<Identity>,
    registration: Registration,
    /// Those of this account's devices.
    revocations: Vec<Revocation>,
}

/// Reads a name as a user typed it.
pub fn parse_name(typed: &str) -> Result<Name, Error> {
    typed.parse().map_err(|error| {
        let shown: String = typed.chars().take(80).collect();
        Error::Invalid(format!("{shown:?} is not a name: {error}"))
    })
}

/// Setting a home up.
impl Account {
    /// `None` if the home has no identity.
    pub(crate) fn load(tx: &Transaction) -> Result<Option<Self>, Error> {
        let Some(mut registration) = tx.vault.load::<Registration>(&Table::Account.key(&[]))?
        else {
            return Ok(None);
        };
        // No link outlasts the process that was making it.
        registration
            .revocations
            .append(&mut registration.unfinished);
        let damaged = || Error::damaged("its identity");
        let realm = Realm::new(&registration.realm, &registration.suite);
        let realm = (tx.env.realm)(realm.map_err(|error| Error::Storage(error.to_string()))?);
        let certificate =
            Certificate::verify(&realm, &registration.certificate.0).map_err(|_| damaged())?;
        let signer = realm
            .suite()
            .signatures()
            .signer(keys(tx)?.first().ok_or_else(damaged)?);
        let revocations = registration
            .revocations
            .iter()
            .map(|it| Revocation::verify(&realm, &it.0));
        let revocations = revocations
            .collect::<Result<_, _>>()
            .map_err(|_| damaged())?;
        let me = Arc::new(Identity {
            realm,
            certificate,
            signer,
        });
        Ok(Some(Self {
            me,
            registration,
            revocations,
        }))
    }

    /// Stores an identity to register, unless the home already has this one. Without a phrase it is
    /// the first device of a new account.
    pub(crate) fn enrol(
        tx: &mut Transaction,
        (realm, invite): (&Realm, &Invite),
        name: &Name,
        phrase: Option<RecoveryPhrase>,
    ) -> Result<(), Error> {
        let recovered = phrase.as_ref().map(|phrase| phrase.signer(realm));
        if let Some(known) = Self::load(tx)? {
            let (stored, registration) = (known.me.certificate.as_wire(), &known.registration);
            let same_key = match &recovered {
                Some(signer) => signer.public_key() == stored.account_key,
                None => registration.registered || keys(tx)?.len() > 1,
            };
            // A realm's name is public, so it takes the same authority to be the same realm.
            let same_realm = (&*registration.realm, &*registration.suite)
                == (realm.name(), realm.suite().name())
                && known
                    .invite()
                    .is_ok_and(|it| it.authority() == invite.authority());
            let resumable = registration.registered || !registration.linked;
            if resumable && same_key && same_realm && stored.name == name.as_str() {
                return Ok(());
            }
            known.check_replaceable()?;
            if registration.linked {
                tx.vault.clear(&mut tx.env.rng)?;
            }
        }

        let mut secrets = vec![Secret::random(&mut tx.env.rng)];
        let device = realm.suite().signatures().signer(&secrets[0]);
        let account_key = recovered.unwrap_or_else(|| {
            let phrase = RecoveryPhrase(Secret::random(&mut tx.env.rng));
            secrets.push(phrase.0.clone());
            phrase.signer(realm)
        });
        let certificate = Certificate::issue(realm, name, &*account_key, device.public_key());
        Self::establish(tx, (realm, invite), (secrets, &certificate), false)
    }

    /// Stores an identity that the relay does not know yet.
    pub(crate) fn establish(
        tx: &mut Transaction,
        (realm, invite): (&Realm, &Invite),
        (secrets, certificate): (Vec<Secret>, &Certificate),
        linked: bool,
    ) -> Result<(), Error> {
        let registration = Registration {
            realm: realm.name().to_owned(),
            suite: realm.suite().name().to_owned(),
            certificate: Wire(certificate.as_wire().clone()),
            invite: invite.to_string(),
            registered: false,
            revocations: Vec::new(),
            linked,
            unfinished: Vec::new(),
        };
        tx.vault
            .put(Table::Identity.key(&[]), Record::secrets(secrets));
        tx.vault.save(Table::Account.key(&[]), &registration);
        tx.commit()
    }

    /// Fails if the relay has confirmed this identity, so that no other may take its home.
    pub(crate) fn check_replaceable(&self) -> Result<(), Error> {
        let (name, realm) = (self.me.certificate.name(), &self.registration.realm);
        match self.is_registered() {
            true => Err(Error::AlreadyRegistered(format!(
                "{name} in the realm {realm}"
            ))),
            false => Ok(()),
        }
    }

    pub(crate) fn confirm_registration(&mut self, tx: &mut Transaction, invite: &Invite) {
        (self.registration.registered, self.registration.invite) = (true, invite.to_string());
        self.save(tx);
    }

    pub(crate) fn is_registered(&self) -> bool {
        self.registration.registered
    }

    pub(crate) fn invite(&self) -> Result<Invite, Error> {
        self.registration
            .invite
            .parse()
            .map_err(|_| Error::damaged("the relay's address"))
    }

    pub(crate) fn profile(&self) -> Profile {
        Profile {
            name: self.me.certificate.name().to_owned(),
            account: self.me.certificate.account(),
            device: self.me.certificate.device(),
            realm: self.registration.realm.clone(),
            suite: self.registration.suite.clone(),
        }
    }

    fn save(&self, tx: &mut Transaction) {
        tx.vault.save(Table::Account.key(&[]), &self.registration);
    }
}

/// Keys and tokens.
impl Account {
    pub(crate) fn recovery_phrase(tx: &Transaction) -> Result<Option<RecoveryPhrase>, Error> {
        Ok(keys(tx)?.into_iter().nth(1).map(RecoveryPhrase))
    }

    pub(crate) fn forget_recovery_phrase(tx: &mut Transaction) -> Result<(), Error> {
        let seed = keys(tx)?.into_iter().take(1).collect();
        tx.vault
            .put(Table::Identity.key(&[]), Record::secrets(seed));
        Ok(())
    }

    /// The account's key, from the phrase that is given or else from the one that this device keeps.
    pub(crate) fn key(
        &self,
        tx: &Transaction,
        phrase: Option<RecoveryPhrase>,
    ) -> Result<Box<dyn Signer>, Error> {
        let phrase = phrase
            .or(Self::recovery_phrase(tx)?)
            .ok_or(Error::NeedsPhrase)?;
        let signer = phrase.signer(&self.me.realm);
        if signer.public_key() != self.me.certificate.as_wire().account_key {
            return Err(Error::Invalid(
                "that is the recovery phrase of another account".into(),
            ));
        }
        Ok(signer)
    }

    /// The seed of the lasting keys that an extension of a link may need.
    pub(crate) fn link_seed(tx: &Transaction) -> Result<Secret, Error> {
        let seed = keys(tx)?
            .into_iter()
            .next()
            .ok_or(Error::damaged("the device's key"))?;
        Ok(kdf(seed.expose(), "link-seed", &[]))
    }

    /// The token of the last login, unless it is about to expire.
    pub(crate) fn token(tx: &Transaction) -> Result<Option<Vec<u8>>, Error> {
        let token = tx.vault.load::<Token>(&Table::Token.key(&[]))?;
        Ok(token
            .filter(|it| tx.now().abs_diff(it.issued) < TOKEN_LIFE)
            .map(|it| it.bytes))
    }

    pub(crate) fn keep_token(tx: &mut Transaction, bytes: Vec<u8>) {
        let token = Token {
            bytes,
            issued: tx.now(),
        };
        tx.vault.save(Table::Token.key(&[]), &token);
    }
}

/// Revocations.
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
        let (signer, key) = (self.key(tx, phrase)?, &certificate.as_wire().device_key);
        let revocation = Revocation::issue(&self.me.realm, &*signer, key);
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
        let revocation = match self.key(tx, phrase) {
            Ok(key) => revocation.countersigned(&self.me.realm, &*key),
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
            && self
                .revocations
                .iter()
                .all(|it| is_other(it) || adds_to(it))
        {
            self.revocations.retain(is_other);
            self.revocations.push(revocation.clone());
            let all = self.revocations.iter();
            self.registration.revocations = all.map(|it| Wire(it.as_wire().clone())).collect();
            self.save(tx);
        }
    }

    /// Certifies a new device, and keeps its revocation ready until [`Self::end_link`].
    pub(crate) fn begin_link(
        &mut self,
        tx: &mut Transaction,
        account_key: &dyn Signer,
        device_key: &[u8],
    ) -> Result<(Certificate, Revocation), Error> {
        let (realm, own) = (&self.me.realm, &self.me.certificate);
        let certificate =
            Certificate::issue(realm, &parse_name(own.name())?, account_key, device_key);
        if Certificate::verify(realm, certificate.as_wire()).is_err()
            || certificate.device() == own.device()
        {
            return Err(Error::Link("the new device sent an unusable key".into()));
        }
        let revocation = Revocation::issue(realm, account_key, device_key);
        self.registration
            .unfinished
            .push(Wire(revocation.as_wire().clone()));
        self.save(tx);
        Ok((certificate, revocation))
    }

    pub(crate) fn end_link(&mut self, tx: &mut Transaction, revocation: &Revocation) {
        self.registration
            .unfinished
            .retain(|it| it.0 != *revocation.as_wire());
        self.save(tx);
    }
}

/// The seed of the device's key, and then the recovery phrase if the device keeps it.
fn keys(tx: &Transaction) -> Result<Vec<Secret>, Error> {
    Ok(tx
        .vault
        .get(&Table::Identity.key(&[]))?
        .unwrap_or_default()
        .secrets)
}
