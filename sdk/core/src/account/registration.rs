//! Who this device is.

use std::sync::Arc;

use sheaf_crypto::{Secret, kdf};
use sheaf_proto::{Certificate, Invite, KeyHistory, Name, Realm, Revocation};

use super::keys::{Authority, Histories};
use crate::{
    Error, Profile, RecoveryPhrase,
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
    pub(super) registration: Registration,
    /// Those of this account's devices.
    pub(super) revocations: Vec<Revocation>,
    pub(super) histories: Histories,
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
        let histories = Histories::load(&realm, &registration.histories).ok_or_else(damaged)?;
        let me = Arc::new(Identity {
            realm,
            certificate,
            signer,
        });
        Ok(Some(Self {
            me,
            registration,
            revocations,
            histories,
        }))
    }

    /// Stores an identity to register, unless the home already has this one. Without a phrase it is
    /// the first device of a new account.
    pub(crate) fn enrol(
        tx: &mut Transaction,
        (realm, invite): (&Realm, &Invite),
        name: &Name,
        recovery: Option<(RecoveryPhrase, Option<KeyHistory>)>,
    ) -> Result<(), Error> {
        let recovered = recovery.map(|(phrase, history)| Authority::of(realm, &phrase, history));
        let recovered = recovered.transpose()?;
        if let Some(known) = Self::load(tx)? {
            let (stored, registration) = (known.me.certificate.as_wire(), &known.registration);
            let same_key = match &recovered {
                Some(it) => {
                    let current = known.history().map(KeyHistory::id);
                    it.keys.first.public_key() == stored.account_key
                        && (registration.registered
                            || current == it.history.as_ref().map(KeyHistory::id))
                }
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
        let Authority { keys, mut history } = match recovered {
            Some(recovered) => recovered,
            None => {
                let phrase = RecoveryPhrase(Secret::random(&mut tx.env.rng));
                secrets.push(phrase.0.clone());
                Authority::of(realm, &phrase, None)?
            }
        };
        let certificate = Certificate::issue(realm, name, &*keys.first, device.public_key());
        if let Some(history) = &mut history {
            keys.endorse(realm, history, certificate.device());
        }
        Self::establish(tx, (realm, invite), (secrets, &certificate, history), false)
    }

    /// Stores an identity that the relay does not know yet.
    pub(crate) fn establish(
        tx: &mut Transaction,
        (realm, invite): (&Realm, &Invite),
        (secrets, certificate, history): (Vec<Secret>, &Certificate, Option<KeyHistory>),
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
            histories: Histories::adopting(history).to_record(),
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

    pub(super) fn save(&self, tx: &mut Transaction) {
        tx.vault.save(Table::Account.key(&[]), &self.registration);
    }
}

/// Seeds and tokens.
impl Account {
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

/// The seed of the device's key, and then the recovery phrase if the device keeps it.
pub(super) fn keys(tx: &Transaction) -> Result<Vec<Secret>, Error> {
    Ok(tx
        .vault
        .get(&Table::Identity.key(&[]))?
        .unwrap_or_default()
        .secrets)
}
