//! The client's calls about groups.

use futures_util::{StreamExt, TryFutureExt, stream};
use sheaf_core::{Completion, Device, GroupChange, Role, check_key, check_limit, parse_name};
use sheaf_proto::{Name, Reason, limits, wire};

use super::handle::Client;
use crate::{Created, Direct, Error, Exported, GroupId, GroupInfo, Outcome, Skipped, Update};

/// Names that the relay is asked about at once.
const LOOKUPS: usize = 4;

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
        Device::check_title(title)?;
        let mut names = parse_names(names)?;
        names.retain(|name| name.as_str() != self.profile().name);
        let key = Some(key.to_owned()).filter(|key| !key.is_empty());
        let repeated = match key.clone() {
            Some(key) => {
                self.shared
                    .read(move |it| Ok(it.has_group_with_key(&key)))
                    .await?
            }
            None => false,
        };
        if !repeated {
            self.check_accounts(&names).await?;
        }
        let (title, asked) = (title.to_owned(), names.clone());
        let create = move |it: &mut Device| it.create_group(&title, &asked, key.as_deref());
        let (id, completions) = self.shared.request(create).await?;
        let skipped = match completions {
            Outcome::Done(_) if repeated => {
                Outcome::Done(self.shared.read(move |it| it.not_added(id, &names)).await?)
            }
            completions => completions.map(skipped),
        };
        Ok(Created { id, skipped })
    }

    /// The direct conversation with an account. If there is none, this starts one; if the other
    /// account has left it, this invites that account again.
    pub async fn direct(&self, name: &str) -> Result<Direct, Error> {
        let peer = parse_name(name)?;
        let wanted = peer.clone();
        let known = self.shared.read(move |it| Ok(it.find_direct(&wanted)));
        if known.await?.is_none() {
            self.check_accounts(std::slice::from_ref(&peer)).await?;
        }
        let (id, completions) = self.shared.request(move |it| it.open_direct(&peer)).await?;
        let started = match completions.map(|all| skipped(all).pop()) {
            Outcome::Done(Some(skipped)) => Outcome::Done(skipped.into_result()?),
            other => other.map(drop),
        };
        Ok(Direct { id, started })
    }

    /// Changes a group's title, description or disappearing time. For admins, and for both sides of
    /// a direct conversation, which has only the last.
    pub async fn update_group(&self, group: GroupId, update: Update) -> Result<Outcome<()>, Error> {
        self.change(group, GroupChange::Update(update)).await
    }

    /// Adds accounts with all their devices, and returns those that could not be added.
    /// For an account that is a member, this adds the devices that are missing.
    pub async fn add(
        &self,
        group: GroupId,
        names: &[impl AsRef<str>],
    ) -> Result<Outcome<Vec<Skipped>>, Error> {
        let names = parse_names(some(names)?)?;
        let ((), completions) = self
            .shared
            .request(move |it| it.change_group(group, GroupChange::Add(names)))
            .await?;
        Ok(completions.map(skipped))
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
        self.change(group, GroupChange::SetAnyoneMayAdd(may)).await
    }

    /// Names the member, or nobody, that takes over if no admin can act. Its device makes it an admin
    /// once every admin is deleted or has no device, and carries the group on if no admin has done so a
    /// week after a restore of the relay. Nobody can check that, so trust an heir as you would an admin.
    pub async fn name_heir(
        &self,
        group: GroupId,
        member: Option<&str>,
    ) -> Result<Outcome<()>, Error> {
        self.change(group, GroupChange::NameHeir(member.map(str::to_owned)))
            .await
    }

    /// Founds a new group with the settings and the members of one that has no admin left. Any member
    /// can, and is then the admin. The others get it as a request, and the old group keeps its history.
    pub async fn refound_group(&self, group: GroupId) -> Result<Created, Error> {
        let (id, completions) = self.shared.request(move |it| it.refound(group)).await?;
        let skipped = completions.map(skipped);
        Ok(Created { id, skipped })
    }

    /// Replaces this device's keys now. It does so by itself at least weekly.
    pub async fn rotate(&self, group: GroupId) -> Result<Outcome<()>, Error> {
        self.change(group, GroupChange::Rotate).await
    }

    /// Asks the other members to remove this account. The history stays.
    pub async fn leave(&self, group: GroupId) -> Result<Outcome<()>, Error> {
        self.change(group, GroupChange::Leave).await
    }

    /// Accepts the invitation to a group, so that it is no longer a [request](crate::Status::Request)
    /// on any of the account's devices. If there are others, it waits until the relay has that or is
    /// out of reach.
    pub async fn accept(&self, group: GroupId) -> Result<(), Error> {
        let accepted = self.shared.write(move |it| it.accept_invitation(group));
        if accepted.await? {
            // It is accepted here either way, and the others are told once the relay is back.
            let _ = self.sync().await;
        }
        Ok(())
    }

    /// Turns an invitation down: the account leaves, and the group is no longer listed. It does not
    /// wait for the relay. If another of the account's devices turns out to have accepted, that stands.
    pub async fn decline(&self, group: GroupId) -> Result<(), Error> {
        self.shared.queue(move |it| it.decline(group)).await
    }

    /// Declines an account's open and future invitations on all this account's devices, and leaves the
    /// direct conversation with it. Its messages in other groups still arrive.
    pub async fn block(&self, name: &str) -> Result<(), Error> {
        let name = parse_name(name)?;
        self.shared
            .queue(move |it| it.set_blocked(&name, true))
            .await
    }

    /// Lets an account invite this one again.
    pub async fn unblock(&self, name: &str) -> Result<(), Error> {
        let name = parse_name(name)?;
        self.shared
            .queue(move |it| it.set_blocked(&name, false))
            .await
    }

    /// The names of the blocked accounts, in order.
    pub async fn blocked(&self) -> Result<Vec<String>, Error> {
        self.shared.read(|device| device.blocked()).await
    }

    /// Derives a secret that all members share until the roster or a key next changes, for calls
    /// and the like. Labels have 1 to 255 bytes, and different ones give unrelated secrets.
    pub async fn export_secret(&self, group: GroupId, label: &str) -> Result<Exported, Error> {
        let label = label.to_owned();
        self.shared
            .read(move |it| it.export_secret(group, &label))
            .await
    }

    /// One group. This needs no relay.
    pub async fn group(&self, group: GroupId) -> Result<GroupInfo, Error> {
        self.shared
            .read(move |device| device.group_info(group))
            .await
    }

    /// Every group that this device is or was in and has not declined, by id. This needs no relay.
    pub async fn groups(&self) -> Result<Vec<GroupInfo>, Error> {
        self.shared.read(|device| device.group_infos()).await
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
        self.change(group, GroupChange::SetRole(members, role))
            .await
    }

    async fn change(&self, group: GroupId, change: GroupChange) -> Result<Outcome<()>, Error> {
        self.ask(move |device| device.change_group(group, change))
            .await
    }

    /// Stores requests, and waits until they have taken effect or are stuck.
    pub(super) fn ask(
        &self,
        store: impl FnOnce(&mut Device) -> Result<(), Error> + Send + 'static,
    ) -> impl Future<Output = Result<Outcome<()>, Error>> {
        self.shared.request(store).map_ok(without_completions)
    }

    /// Passes if the relay cannot say. The add then reports the names that it does not know.
    async fn check_accounts(&self, names: &[Name]) -> Result<(), Error> {
        let requests = Vec::from_iter(names.iter().map(|it| wire::GetAccountRequest {
            name: it.to_string(),
        }));
        let look_up = |request: wire::GetAccountRequest| async move {
            (
                self.shared.call(|it| it.get_account(request.clone())).await,
                request.name,
            )
        };
        let mut answers = stream::iter(requests).map(look_up).buffered(LOOKUPS);
        while let Some((Ok(answer), name)) = answers.next().await {
            if answer.is_err_and(|it| it.reason == Reason::UnknownAccount) {
                return Err(Error::UnknownAccount(name));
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

fn skipped(completions: Vec<Completion>) -> Vec<Skipped> {
    completions.into_iter().flat_map(|it| it.skipped).collect()
}

fn without_completions(((), outcome): ((), Outcome<Vec<Completion>>)) -> Outcome<()> {
    outcome.map(drop)
}
