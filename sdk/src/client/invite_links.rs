//! Links by which people join a group.

use sheaf_proto::Reason;

use super::handle::Client;
use crate::{Error, GroupId, InviteLink, JoinRequest, LinkTerms, Outcome};

/// A link that has just been made.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct CreatedLink {
    /// With its URL.
    pub link: InviteLink,
    /// It works once this is done.
    pub opened: Outcome<()>,
}

/// What has come of [`Client::join_group`] so far.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Joining {
    /// The id that the group has once this account is in it.
    pub group: GroupId,
    /// Whether it is in already.
    pub joined: bool,
    /// Whether an admin has to approve.
    pub needs_approval: bool,
}

impl Client {
    /// Makes a link by which any account of the realm can join. For admins. A group has at most 16.
    pub async fn create_invite_link(
        &self,
        group: GroupId,
        terms: LinkTerms,
    ) -> Result<CreatedLink, Error> {
        let (link, completions) = self
            .shared
            .request(move |it| it.create_link(group, terms))
            .await?;
        let opened = completions.map(drop);
        Ok(CreatedLink { link, opened })
    }

    /// The group's links that are not revoked, used up or expired. This needs no relay.
    pub async fn invite_links(&self, group: GroupId) -> Result<Vec<InviteLink>, Error> {
        self.shared.read(move |it| it.links(group)).await
    }

    /// Ends a link, which is given by its id or its URL, and the requests that came by it. For admins.
    pub async fn revoke_invite_link(
        &self,
        group: GroupId,
        link: &str,
    ) -> Result<Outcome<()>, Error> {
        let link = link.to_owned();
        self.ask(move |it| it.revoke_link(group, &link)).await
    }

    /// Asks to join a group by a link, and needs the relay for that. The group appears with
    /// [`EventKind::Joined`](crate::EventKind::Joined) once any member is online or, if the link needs
    /// that, once an admin has approved. The request lapses after 30 days.
    pub async fn join_group(&self, url: &str) -> Result<Joining, Error> {
        let url = zeroize::Zeroizing::new(url.to_owned());
        let knocking = self.shared.write(move |it| it.knock(&url)).await?;
        let (mut joined, mut needs_approval) = (true, false);
        if let Some(request) = knocking.request {
            self.check_relay_has("invite links").await?;
            match self.shared.call(|it| it.knock(request.clone())).await? {
                Ok(answer) => (joined, needs_approval) = (answer.member, answer.needs_approval),
                Err(refusal) => {
                    if refusal.reason == Reason::BadInvite {
                        self.shared
                            .write(move |it| {
                                it.forget_knock(&request);
                                Ok(())
                            })
                            .await?;
                    }
                    return Err(refusal.into());
                }
            }
        }
        Ok(Joining {
            group: knocking.group,
            joined,
            needs_approval,
        })
    }

    /// Who waits for approval, if this account is an admin. This needs no relay.
    pub async fn join_requests(&self, group: GroupId) -> Result<Vec<JoinRequest>, Error> {
        self.shared.read(move |it| it.join_requests(group)).await
    }

    /// Lets in an account that waits, or turns it down. It is given by its name or its id. For admins.
    pub async fn answer_join_request(
        &self,
        group: GroupId,
        name: &str,
        approve: bool,
    ) -> Result<Outcome<()>, Error> {
        let name = name.to_owned();
        let answered = self
            .shared
            .request(move |it| it.answer_join_request(group, &name, approve));
        match answered.await?.1 {
            Outcome::Done(all) => {
                let mut skipped = all.into_iter().flat_map(|it| it.skipped);
                skipped
                    .try_for_each(crate::Skipped::into_result)
                    .map(Outcome::Done)
            }
            Outcome::Queued(reason) => Ok(Outcome::Queued(reason)),
        }
    }
}
