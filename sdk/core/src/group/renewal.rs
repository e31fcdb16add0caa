//! Making renewals, following them, and opening them with the commit that covers them.

use sheaf_crypto::rand_core::CryptoRng;
use sheaf_proto::{Certificate, Verified, Violation, wire};

use super::{Author, CommitError, Group, Identity, PublicKeys, commit::remember, path::Path};
use crate::clock::HOUR;

/// Seconds after which a commit must cover a renewal. Until then the old keys still open messages.
pub const COVER_WITHIN: u64 = 12 * HOUR;

impl Group {
    /// Whether a leaf that is due gets a renewal now, and not a commit. It does while the last commit
    /// is recent, so a group with few updates never has one.
    pub fn should_renew(&self, now: u64) -> bool {
        let recent = now < self.public.time().saturating_add(COVER_WITHIN);
        recent && self.is_open() && self.public.renewer(self.leaf).is_ok()
    }

    /// Makes a renewal and remembers its secrets; store the group before sending it. The group stays
    /// as it is until [`Self::receive_renewal`] is given one from the log.
    pub fn renew(
        &mut self,
        me: &Identity,
        keys: &PublicKeys,
        now: u64,
        rng: &mut dyn CryptoRng,
    ) -> Result<wire::RenewalSubmission, CommitError> {
        let (state, realm) = (&self.public, &me.realm);
        state.renewer(self.leaf)?;
        let recipients = keys.of_recipients(state.tree(), state.renewal_recipients(self.leaf));
        let recipients = recipients.map_err(CommitError::NeedKeys)?;
        let path = Path::generate(realm, state.tree(), self.leaf, rng);
        let (header, renewed) = state.sign_renewal(
            (self.leaf, now.max(state.time())),
            &path.key_hashes(),
            |message| me.signer.sign(message),
        )?;
        let context = state.renewal_context(renewed.leaf());
        let body = wire::RenewalBody {
            ciphertext: path.seal(realm, recipients, &context, rng)?,
            path_keys: path.public_keys,
        };
        self.secrets.forgot_commits |= remember(&mut self.secrets.own_renewals, path.keys);
        Ok(wire::RenewalSubmission {
            group: state.group().to_vec(),
            epoch: state.epoch(),
            renewals: state.renewals(),
            header: Some(header),
            body: Some(body),
        })
    }

    /// Moves on by the next renewal of the log. An invalid one changes nothing.
    pub fn receive_renewal(&mut self, header: &wire::Renewal) -> Result<Author, Violation> {
        self.public = self.public.verify_renewal(header)?.state().clone();
        let (tree, secrets) = (self.public.tree(), &mut self.secrets);
        let (_, own_renewals, forgot) = secrets.take_attempts();
        (secrets.path).retain(|key| key.position.level() == 0 || key.is_in(tree));
        if header.sender != self.leaf {
            return Ok(Author::Other);
        }
        let own = (own_renewals.into_iter()).find(|keys| keys.iter().all(|key| key.is_in(tree)));
        let is_own = own.is_some() || forgot;
        secrets.path.extend(own.into_iter().flatten());
        Ok(if is_own {
            Author::Me(None)
        } else {
            Author::Duplicate
        })
    }

    /// Takes the keys of the nodes that a commit's renewals hold above this device. If a share is
    /// there and does not open, it gives that renewal's sender.
    pub(super) fn open_renewals(
        &mut self,
        commit: &Verified,
        shares: &[Vec<u8>],
    ) -> Option<Certificate> {
        let (state, holds) = (commit.state(), &mut self.secrets.path);
        let renewers = commit.renewers().above(state.realm(), self.leaf);
        for (sender, share) in renewers.into_iter().zip(shares) {
            // If the device lacks the key that the share is for, the fault lies elsewhere.
            let recipient = state.tree().recipient_for(sender, self.leaf)?;
            holds.iter().find(|key| key.position == recipient)?;
            let leaf = state.tree().leaf(sender)?;
            let context = state.renewal_context(leaf);
            match Path::open(state, (sender, self.leaf), holds, share, &context) {
                Some(path) => holds.extend(path.keys),
                None => return Some(leaf.certificate().clone()),
            }
        }
        None
    }
}
