//! The client's calls about groups.

use sheaf_proto::{Name, Reason, limits, wire};

use super::{
    Client,
    link::{Failure, Link},
};
use crate::{
    Created, Error, GroupId, GroupInfo, Outcome, Sent, Skipped,
    device::{Action, Receipt, Role, parse_name},
    error::check_limit,
};

impl Client {
    /// Founds a group, with this account as its admin, and adds the accounts in `names`.
    ///
    /// If the relay says that one of them does not exist, nothing is made.
    pub async fn create_group(
        &self,
        title: &str,
        names: &[impl AsRef<str>],
    ) -> Result<Created, Error> {
        let title = title.trim().to_owned();
        if title.is_empty() {
            return Err(Error::Invalid("a group's title cannot be empty".into()));
        }
        check_limit(title.len(), limits::TITLE_BYTES, "bytes of title")?;
        let mut names = parse_names(names)?;
        names.retain(|name| name.as_str() != self.profile().name);
        self.check_accounts(&names).await?;
        let (id, receipts) = self
            .shared
            .request(move |it| it.create_group(title, &names))
            .await?;
        Ok(Created {
            id,
            skipped: receipts.map(skipped),
        })
    }

    /// Adds accounts with all their devices, and returns those that could not be added.
    /// For an account that is a member, this adds the devices that are missing.
    pub async fn add(
        &self,
        group: GroupId,
        names: &[impl AsRef<str>],
    ) -> Result<Outcome<Vec<Skipped>>, Error> {
        let names = parse_names(some(names)?)?;
        let ((), receipts) = self.shared.request(move |it| it.add(group, &names)).await?;
        Ok(receipts.map(skipped))
    }

    /// Removes accounts with all their devices. Each is given by its name or its account id.
    pub async fn remove(
        &self,
        group: GroupId,
        members: &[impl AsRef<str>],
    ) -> Result<Outcome<()>, Error> {
        self.set_role(group, members, Role::Removed).await
    }

    /// Makes members admins.
    pub async fn promote(
        &self,
        group: GroupId,
        members: &[impl AsRef<str>],
    ) -> Result<Outcome<()>, Error> {
        self.set_role(group, members, Role::Admin).await
    }

    /// Makes admins ordinary members. At least one admin must remain.
    pub async fn demote(
        &self,
        group: GroupId,
        members: &[impl AsRef<str>],
    ) -> Result<Outcome<()>, Error> {
        self.set_role(group, members, Role::Member).await
    }

    /// Says whether members who are not admins may add accounts. At first they may not.
    pub async fn set_anyone_may_add(
        &self,
        group: GroupId,
        may: bool,
    ) -> Result<Outcome<()>, Error> {
        self.act(
            group,
            Action::SetPolicy {
                anyone_may_add: may,
            },
        )
        .await
    }

    /// Replaces this device's keys now. It does so by itself at least weekly.
    pub async fn rotate(&self, group: GroupId) -> Result<Outcome<()>, Error> {
        self.act(group, Action::Rotate).await
    }

    /// Asks the other members to remove this account. The history stays.
    pub async fn leave(&self, group: GroupId) -> Result<Outcome<()>, Error> {
        self.act(group, Action::Leave).await
    }

    /// Accepts the invitation to a group, so that it is no longer a [request](crate::Status::Request).
    pub async fn accept(&self, group: GroupId) -> Result<(), Error> {
        self.shared.with(move |device| device.accept(group)).await
    }

    /// Sends 1 byte to 256 KiB of text, and waits until the relay has it or is out of reach.
    pub async fn send(&self, group: GroupId, text: &str) -> Result<Sent, Error> {
        if text.is_empty() {
            return Err(Error::Invalid("a message cannot be empty".into()));
        }
        check_limit(text.len(), limits::TEXT_BYTES, "bytes of text")?;
        let action = Action::Send {
            text: text.to_owned(),
        };
        let (id, receipts) = self
            .shared
            .request(move |it| it.request(group, action))
            .await?;
        Ok(Sent {
            id,
            seq: receipts.map(|all| all.first().map_or(0, |receipt| receipt.seq)),
        })
    }

    /// One group. This needs no relay.
    pub async fn group(&self, group: GroupId) -> Result<GroupInfo, Error> {
        self.shared
            .with(move |device| device.group_info(group))
            .await
    }

    /// Every group that this device is or was in, by id. This needs no relay.
    pub async fn groups(&self) -> Result<Vec<GroupInfo>, Error> {
        self.shared.with(|device| device.group_infos()).await
    }

    async fn set_role(
        &self,
        group: GroupId,
        members: &[impl AsRef<str>],
        role: Role,
    ) -> Result<Outcome<()>, Error> {
        check_limit(
            members.len(),
            limits::OPERATIONS / 2,
            "members in one request",
        )?;
        let members: Vec<String> = some(members)?.iter().map(|it| it.as_ref().into()).collect();
        let request = self.shared.request(move |device| {
            let accounts = device.resolve_members(group, &members)?;
            device.request(group, Action::SetRole { accounts, role })
        });
        Ok(request.await?.1.map(drop))
    }

    async fn act(&self, group: GroupId, action: Action) -> Result<Outcome<()>, Error> {
        Ok(self
            .shared
            .request(move |device| device.request(group, action))
            .await?
            .1
            .map(drop))
    }

    /// Passes if the relay cannot say; the add then reports the names that it does not know.
    async fn check_accounts(&self, names: &[Name]) -> Result<(), Error> {
        if names.is_empty() {
            return Ok(());
        }
        let Ok(mut link) = Link::log_in(&self.shared).await else {
            return Ok(());
        };
        for name in names {
            match link
                .get_account(wire::GetAccountRequest {
                    name: name.to_string(),
                })
                .await
            {
                Ok(_) => {}
                Err(Failure::Refused(refusal)) if refusal.reason == Reason::UnknownAccount => {
                    return Err(Error::UnknownAccount(name.to_string()));
                }
                Err(_) => break,
            }
        }
        Ok(())
    }
}

fn some<T>(names: &[T]) -> Result<&[T], Error> {
    if names.is_empty() {
        Err(Error::Invalid("no name is given".into()))
    } else {
        Ok(names)
    }
}

/// In the order given, each once.
fn parse_names(typed: &[impl AsRef<str>]) -> Result<Vec<Name>, Error> {
    check_limit(typed.len(), limits::GROUP_DEVICES as usize, "names")?;
    let mut names: Vec<Name> = typed
        .iter()
        .map(|name| parse_name(name.as_ref()))
        .collect::<Result<_, _>>()?;
    let mut seen = std::collections::BTreeSet::new();
    names.retain(|name| seen.insert(name.clone()));
    Ok(names)
}

fn skipped(receipts: Vec<Receipt>) -> Vec<Skipped> {
    receipts
        .into_iter()
        .flat_map(|receipt| receipt.skipped)
        .collect()
}
