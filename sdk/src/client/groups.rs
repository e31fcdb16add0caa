//! The client's calls about groups.

use sheaf_proto::{Name, Reason, limits, wire};

use super::{
    Client,
    rpc::{Failure, Rpc},
};
use crate::{
    Created, Direct, Distrust, Error, Exported, GroupId, GroupInfo, Outcome, SkipReason, Skipped,
    Update,
    device::{Action, Device, Receipt, Role, Settings, parse_name},
    error::check_limit,
    message::check_key,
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
        self.create_group_with_key(title, names, "").await
    }

    /// As [`Self::create_group`], and safe to repeat: with the idempotency key of an earlier call,
    /// also after a restart, it makes nothing and gives that group. With another title or other
    /// names it gives [`Error::KeyReused`]. A key has at most 255 bytes; empty means none.
    pub async fn create_group_with_key(
        &self,
        title: &str,
        names: &[impl AsRef<str>],
        key: &str,
    ) -> Result<Created, Error> {
        check_key(key)?;
        let settings = Settings::titled(title)?;
        let mut names = parse_names(names)?;
        names.retain(|name| name.as_str() != self.profile().name);
        let key = Some(key.to_owned()).filter(|key| !key.is_empty());
        let repeated = match key.clone() {
            Some(key) => {
                self.shared
                    .with(move |it| Ok(it.has_group_with_key(&key)))
                    .await?
            }
            None => false,
        };
        if !repeated {
            self.check_accounts(&names).await?;
        }
        let asked = names.clone();
        let create = move |it: &mut Device| it.create_group(settings, &asked, key.as_deref());
        let (id, receipts) = self.shared.request(create).await?;
        let skipped = match receipts {
            Outcome::Done(_) if repeated => {
                Outcome::Done(self.shared.with(move |it| it.not_added(id, &names)).await?)
            }
            receipts => receipts.map(skipped),
        };
        Ok(Created { id, skipped })
    }

    /// The direct conversation with an account. If there is none, this starts one; if the other
    /// account has left it, this invites that account again.
    pub async fn direct(&self, name: &str) -> Result<Direct, Error> {
        let peer = parse_name(name)?;
        let wanted = peer.clone();
        let known = self.shared.with(move |it| Ok(it.find_direct(&wanted)));
        if known.await?.is_none() {
            self.check_accounts(std::slice::from_ref(&peer)).await?;
        }
        let (id, receipts) = self.shared.request(move |it| it.open_direct(&peer)).await?;
        let started = match receipts.map(|all| skipped(all).pop()) {
            Outcome::Done(Some(Skipped { name, reason })) => match reason {
                SkipReason::AlreadyMember => Outcome::Done(()),
                SkipReason::UnknownAccount => return Err(Error::UnknownAccount(name)),
                SkipReason::KeyChanged => {
                    let reason = Distrust::KeyChanged;
                    return Err(Error::Untrusted { name, reason });
                }
                SkipReason::NoKeyPackage | SkipReason::UpgradeNeeded => {
                    return Err(Error::Relay(format!("cannot reach {name:?}: {reason}")));
                }
            },
            other => other.map(drop),
        };
        Ok(Direct { id, started })
    }

    /// Changes a group's title, description or disappearing time. For admins, and for both sides of
    /// a direct conversation, which has only the last.
    pub async fn update_group(&self, group: GroupId, update: Update) -> Result<Outcome<()>, Error> {
        self.ask(move |it| it.update_group(group, update)).await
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

    /// Accepts the invitation to a group, so that it is no longer a [request](crate::Status::Request)
    /// on any of the account's devices. If there are others, it waits until the relay has that or is
    /// out of reach.
    pub async fn accept(&self, group: GroupId) -> Result<(), Error> {
        let accepted = self.shared.with(move |it| it.accept_invitation(group));
        if accepted.await? {
            // It is accepted here either way, and the others are told once the relay is back.
            let _ = self.sync().await;
        }
        Ok(())
    }

    /// Turns an invitation down: the account leaves, and the group is no longer listed. It does not
    /// wait for the relay. If another of the account's devices turns out to have accepted, that stands.
    pub async fn decline(&self, group: GroupId) -> Result<(), Error> {
        self.queue(move |it| it.decline(group)).await
    }

    /// Declines an account's open and future invitations on this device, and leaves the direct
    /// conversation with it. Its messages in other groups still arrive.
    pub async fn block(&self, name: &str) -> Result<(), Error> {
        let name = parse_name(name)?;
        self.queue(move |it| it.set_blocked(&name, true)).await
    }

    /// Lets an account invite this one again.
    pub async fn unblock(&self, name: &str) -> Result<(), Error> {
        let name = parse_name(name)?;
        self.shared
            .with(move |it| it.set_blocked(&name, false))
            .await
    }

    /// The names of the blocked accounts, in order.
    pub async fn blocked(&self) -> Result<Vec<String>, Error> {
        self.shared.with(|device| device.blocked()).await
    }

    /// Derives a secret that all members share until the roster or a key next changes, for calls
    /// and the like. Labels have 1 to 255 bytes, and different ones give unrelated secrets.
    pub async fn export_secret(&self, group: GroupId, label: &str) -> Result<Exported, Error> {
        let label = label.to_owned();
        self.shared
            .with(move |it| it.export_secret(group, &label))
            .await
    }

    /// One group. This needs no relay.
    pub async fn group(&self, group: GroupId) -> Result<GroupInfo, Error> {
        self.shared
            .with(move |device| device.group_info(group))
            .await
    }

    /// Every group that this device is or was in and has not declined, by id. This needs no relay.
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
        self.ask(move |device| {
            let accounts = device.resolve_members(group, &members)?;
            device.request(group, Action::SetRole { accounts, role })
        })
        .await
    }

    async fn act(&self, group: GroupId, action: Action) -> Result<Outcome<()>, Error> {
        self.ask(move |device| device.request(group, action)).await
    }

    /// Stores requests, and waits until they have taken effect or are stuck.
    pub(super) async fn ask(
        &self,
        store: impl FnOnce(&mut Device) -> Result<(), Error> + Send + 'static,
    ) -> Result<Outcome<()>, Error> {
        Ok(self.shared.request(store).await?.1.map(drop))
    }

    /// Stores requests, and leaves them to the driver.
    pub(super) async fn queue(
        &self,
        store: impl FnOnce(&mut Device) -> Result<(), Error> + Send + 'static,
    ) -> Result<(), Error> {
        self.shared.with(store).await?;
        self.shared.wake();
        Ok(())
    }

    /// Passes if the relay cannot say; the add then reports the names that it does not know.
    async fn check_accounts(&self, names: &[Name]) -> Result<(), Error> {
        if names.is_empty() {
            return Ok(());
        }
        let Ok(mut link) = Rpc::log_in(&self.shared).await else {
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
