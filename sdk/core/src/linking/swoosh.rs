//! **Experimental.** The key that two devices of one account share by Swoosh and X25519, and its
//! mixing into a link's cipher. There is no I/O here.
//!
//! A crafted Swoosh key can draw out the secret half, so [`Half::mix`] computes with none before it
//! has traced that key to the account's own.

use std::sync::Arc;

use sheaf_crypto::{Secret, SecretBytes, kdf};
use sheaf_proto::{Certificate, wire::link_message::SwooshKey};
use sheaf_swoosh::{PublicKey, Role, SecretKey};
use x25519_dalek::StaticSecret;

use super::handshake::{Cipher, unexpected};
use crate::{DeviceId, Error, group::Identity};

/// A device's lasting keys for one side of a link. The existing device is on the left.
pub struct Half {
    me: Arc<Identity>,
    role: Role,
    lattice: SecretKey,
    scalar: StaticSecret,
}

impl Half {
    /// This expands Swoosh's matrix, which takes too long for an async task.
    pub fn new(me: Arc<Identity>, seed: &Secret, role: Role) -> Self {
        Self {
            lattice: SecretKey::from_seed(me.realm.name(), role, seed),
            scalar: (*kdf(seed.expose(), "link-x25519", &[]).expose()).into(),
            me,
            role,
        }
    }

    /// The public keys, signed for this link alone.
    pub fn public(&self, cipher: &Cipher) -> SwooshKey {
        let mut key = SwooshKey {
            certificate: Some(self.me.certificate.as_wire().clone()),
            lattice: self.lattice.public_key().as_bytes().to_vec(),
            point: self.point().to_vec(),
            signature: Vec::new(),
        };
        let message = self.statement(cipher, &self.me.certificate, &key);
        key.signature = self.me.signer.sign(&message);
        key
    }

    /// Makes all later frames depend on the key that this device shares with the owner of `peer`,
    /// which must be another device of the account, and the `expected` one if there is one.
    pub fn mix(
        &self,
        cipher: &mut Cipher,
        peer: &SwooshKey,
        expected: Option<DeviceId>,
    ) -> Result<(), Error> {
        let owner = self.owner(cipher, peer, expected).ok_or_else(|| {
            Error::Link("the other device's Swoosh key is not certified by this account".into())
        })?;
        let own = self.me.certificate.device();
        let lattice = PublicKey::parse_trusted(self.role.opposite(), &peer.lattice)
            .and_then(|it| (self.lattice).shared_key(own.as_bytes(), owner.as_bytes(), &it))
            .map_err(|why| Error::Link(format!("the other device's key is unusable: {why}")))?;
        let point = <[u8; 32]>::try_from(&peer.point[..]).map_err(|_| unexpected())?;
        let product = self.scalar.diffie_hellman(&point.into());
        if !product.was_contributory() {
            return Err(unexpected());
        }
        let mut points = [self.point(), point];
        if self.role == Role::Right {
            points.reverse();
        }
        for (key, _) in [&mut cipher.sending, &mut cipher.receiving] {
            let input = SecretBytes::concat(&[key.expose(), lattice.expose(), product.as_bytes()]);
            *key = kdf(input.expose(), "link-swoosh", points.as_flattened());
        }
        Ok(())
    }

    fn owner(
        &self,
        cipher: &Cipher,
        key: &SwooshKey,
        expected: Option<DeviceId>,
    ) -> Option<DeviceId> {
        let (realm, own) = (&self.me.realm, &self.me.certificate);
        let owner = Certificate::verify(realm, key.certificate.as_ref()?).ok()?;
        let device = owner.device();
        let trusted = owner.account() == own.account()
            && device != own.device()
            && expected.is_none_or(|it| it == device)
            && owner.signed(realm, &self.statement(cipher, &owner, key), &key.signature);
        trusted.then_some(device)
    }

    fn statement(&self, cipher: &Cipher, owner: &Certificate, key: &SwooshKey) -> Vec<u8> {
        let encoder = self.me.realm.encode("link-swoosh-key");
        let encoder = encoder.array(&cipher.binding).array(owner.hash());
        encoder.bytes(&key.lattice).bytes(&key.point).finish()
    }

    fn point(&self) -> [u8; 32] {
        x25519_dalek::PublicKey::from(&self.scalar).to_bytes()
    }
}

#[cfg(test)]
mod tests {
    use sheaf_proto::Realm;

    use super::*;

    /// The new device expects no particular other one, so only the account ties the two.
    #[test]
    fn a_well_signed_key_counts_only_from_another_device_of_the_account() {
        let realm = Realm::new("test", "mm768").unwrap();
        let seed = |byte| Secret::from_slice(&[byte; 32]).unwrap();
        let identity = |account, device| {
            let [account, signer] =
                [account, device].map(|it| realm.suite().signatures().signer(&seed(it)));
            let certificate = Certificate::issue(
                &realm,
                &"alice".parse().unwrap(),
                &*account,
                signer.public_key(),
            );
            let realm = realm.clone();
            Arc::new(Identity {
                realm,
                certificate,
                signer,
            })
        };
        let new = Half::new(identity(1, 2), &seed(2), Role::Right);
        let mut other = Half::new(identity(1, 3), &seed(3), Role::Left);
        for (account, device, accepted) in [(1, 3, true), (4, 3, false), (1, 2, false)] {
            other.me = identity(account, device);
            let mut cipher = Cipher {
                sending: (seed(5), 0),
                receiving: (seed(6), 0),
                binding: [7; 32],
                extensions: 0,
            };
            let key = other.public(&cipher);
            assert_eq!(new.mix(&mut cipher, &key, None).is_ok(), accepted);
        }
    }
}
