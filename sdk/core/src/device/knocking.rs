//! A joiner's part in invite links: asking to be let in, and checking the welcome against the link.

use sheaf_proto::{Hash, Knock, wire};

use super::state::Device;
use crate::{
    Error, GroupId,
    account::key_packages,
    clock::DAY,
    invite_link::{LinkUrl, voucher_hash},
    membership::Membership,
    records::{conversation::Pinned, people::OwnKnock, wire::Wire},
    store::{Key, Table},
};

/// Seconds for which a knock waits for an answer.
const PATIENCE: u64 = 30 * DAY;

/// What joining by a link takes.
pub struct Knocking {
    /// The id that the conversation has, or will have.
    pub group: GroupId,
    /// For the relay. Absent if this device is in the group.
    pub request: Option<wire::KnockRequest>,
}

impl Device {
    /// Signs a key package with a link's key. The same link gives the same knock until that is too old.
    pub fn knock(&mut self, pasted: &str) -> Result<Knocking, Error> {
        let me = self.me.clone();
        let url = LinkUrl::parse(&me.realm, pasted)?;
        let known = self.conversations.membership(url.group);
        let group = known.map_or(url.group, |it| self.shown_id(it.conversation()));
        if known.is_some_and(Membership::is_member) {
            self.accept_invitation(group)?;
            return Ok(Knocking {
                group,
                request: None,
            });
        }
        let link = *url.id(&me.realm).as_bytes();
        let knock = match self
            .own_knock(url.group)?
            .filter(|it| it.0.link == link && self.tx.now() < it.1.package().expires())
        {
            Some((earlier, _)) => earlier.knock,
            None => {
                let bundle = key_packages::make_unlisted(&mut self.tx, &me, PATIENCE);
                let knock = Knock::sign(&me.realm, url.group, &*url.signer(&me.realm), bundle);
                Wire(
                    knock
                        .map_err(|_| Error::damaged("a key package"))?
                        .to_wire(),
                )
            }
        };
        let request = wire::KnockRequest {
            group: url.group.to_vec(),
            knock: Some(knock.0.clone()),
        };
        let own = OwnKnock {
            link,
            admin: url.admin,
            voucher: url.voucher,
            knock,
        };
        self.tx.vault.save(key(url.group), &own);
        Ok(Knocking {
            group,
            request: Some(request),
        })
    }

    /// The relay has refused this knock for good.
    pub fn forget_knock(&mut self, request: &wire::KnockRequest) {
        if let Ok(group) = GroupId::from_slice(&request.group) {
            self.tx.vault.delete(key(group));
        }
    }

    /// If this device has knocked at a group: whether the welcome is from the one that the link was made for.
    /// Anybody can give a group that id, but only that group's members have the voucher.
    pub(super) fn matches_link(
        &mut self,
        membership: &Membership,
        package: &Hash,
        pinned: Option<&Pinned>,
    ) -> Result<Option<bool>, Error> {
        let own = self.own_knock(membership.id())?;
        self.tx.vault.delete(key(membership.id()));
        let Some((own, knock)) = own else {
            return Ok(None);
        };
        let mut vouchers = pinned.iter().flat_map(|it| &it.settings.extras.0.vouchers);
        let is_vouched = vouchers.any(|it| voucher_hash(&it.secret) == own.voucher);
        let is_by_link = knock.package().leaf_key_hash() == package;
        Ok(
            match (is_vouched, membership.public().is_admin(own.admin)) {
                (true, true) => Some(true),
                // An admin can add the account by name, after the link's maker has gone or the knock has lapsed.
                _ if !is_by_link && (is_vouched || self.tx.now() >= knock.package().expires()) => {
                    None
                }
                _ => Some(false),
            },
        )
    }

    fn own_knock(&self, group: GroupId) -> Result<Option<(OwnKnock, Knock)>, Error> {
        let Some(own) = self.tx.vault.load::<OwnKnock>(&key(group))? else {
            return Ok(None);
        };
        let knock = Knock::verify(&self.me.realm, group, &own.knock.0);
        Ok(Some((own, knock.map_err(|_| Error::damaged("a knock"))?)))
    }
}

fn key(group: GroupId) -> Key {
    Table::Knocks.key(&[group.as_bytes()])
}
