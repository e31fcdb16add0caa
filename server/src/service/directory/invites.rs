//! What the store knows of invites. A token is valid by its MAC; its record can only end it.

use sheaf_proto::{Reason, admin::InviteStatus};

use crate::{
    core::{
        Core,
        credentials::Terms,
        failure::{Outcome, refuse, retrying},
    },
    storage::{
        Invite, InviteId, Swap, Update,
        journal::{Decision, InviteRevocation},
    },
};

impl Invite {
    pub(crate) fn status(&self, now: u64) -> InviteStatus {
        if self.revoked {
            InviteStatus::Revoked
        } else if self.uses.is_some_and(|uses| self.used >= uses) {
            InviteStatus::UsedUp
        } else if self.expires.is_some_and(|time| now >= time) {
            InviteStatus::Expired
        } else {
            InviteStatus::Open
        }
    }

    pub(crate) fn copy_terms(&mut self, terms: &Terms) {
        (self.uses, self.expires) = (Some(terms.uses), terms.expires);
        self.name.clone_from(&terms.name);
    }
}

impl Core {
    /// Changes an invite's record, which is made if need be, and gives it.
    pub(crate) async fn edit_invite(
        &self,
        id: InviteId,
        edit: impl Fn(&mut Invite),
    ) -> Outcome<Invite> {
        retrying(|| async {
            let _locks = self.locks.lock([&id[..]]).await;
            let old = self.storage.invite(id).await?;
            let mut new = old.clone().unwrap_or_default();
            edit(&mut new);
            let invite = Some(Swap::new(id, old, new.clone()));
            self.storage
                .update(Update {
                    invite,
                    ..Update::default()
                })
                .await?;
            Ok(new)
        })
        .await
    }

    /// Revokes an invite, and gives its record. `terms` are those of its token, if that was shown.
    pub(crate) async fn revoke_invite(
        &self,
        id: InviteId,
        terms: Option<Terms>,
    ) -> Outcome<Invite> {
        let record = self.edit_invite(id, |it| {
            it.revoked = true;
            terms.iter().for_each(|terms| it.copy_terms(terms));
        });
        let record = record.await?;
        let (uses, expires) = (record.uses, record.expires);
        let decision = Decision::InviteRevocation(InviteRevocation { uses, expires });
        self.note_decision(&id, decision).await?;
        Ok(record)
    }

    /// The write that takes one use of an invite for an account with this name.
    pub(super) async fn use_invite(
        &self,
        terms: Option<&Terms>,
        name: &str,
    ) -> Outcome<Swap<InviteId, Invite>> {
        let terms = terms.ok_or_else(|| {
            refuse(
                Reason::BadInvite,
                "a new account needs an invite from this relay; this one is cut short, mistyped \
                 or for another relay",
            )
        })?;
        let old = self.storage.invite(terms.id).await?;
        let mut new = old.clone().unwrap_or_default();
        new.copy_terms(terms);
        let problem = match new.status(self.now()) {
            InviteStatus::Open if !terms.name.is_empty() && terms.name != name => {
                let message = format!("this invite is for the name {}, not {name}", terms.name);
                return Err(refuse(Reason::BadInvite, message));
            }
            InviteStatus::Open => {
                new.used += 1;
                return Ok(Swap::new(terms.id, old, new));
            }
            InviteStatus::UsedUp => "is used up",
            InviteStatus::Expired => "has expired",
            InviteStatus::Revoked | InviteStatus::Unspecified => "has been revoked",
        };
        Err(refuse(
            Reason::BadInvite,
            format!("the invite {problem}; ask for another"),
        ))
    }
}
