//! What a user can ask of a group, and what is refused before it is stored.

use std::collections::BTreeSet;

use sheaf_proto::{
    Name, limits,
    wire::{self, content::Kind},
};

use crate::{
    AccountId, Error, GroupId, Role, Update,
    conversations::check_update,
    device::state::Device,
    membership::Membership,
    outbox::Priority,
    records::outbox::{Action, Addition},
};

/// A change to a group.
pub enum GroupChange {
    /// Adds accounts with all their devices.
    Add(Vec<Name>),
    /// Gives members another role. Each is given by its name or its account id.
    SetRole(Vec<String>, Role),
    /// Says whether members who are not admins may add.
    SetAnyoneMayAdd(bool),
    /// Changes the title, the description or the disappearing time.
    Update(Update),
    /// Says which member, by name or account id, takes over if no admin can act.
    NameHeir(Option<String>),
    /// Replaces this device's keys.
    Rotate,
    /// Asks the other members to remove this account.
    Leave,
}

impl Device {
    /// Stores a user's request, unless it is already clear that it cannot be carried out.
    pub fn change_group(&mut self, id: GroupId, change: GroupChange) -> Result<(), Error> {
        let action = match change {
            GroupChange::Add(names) => return self.add_to_part(self.lead(id)?, &names),
            GroupChange::SetRole(members, role) => Action::SetRole {
                accounts: self.resolve_members(id, &members)?,
                role,
            },
            GroupChange::SetAnyoneMayAdd(anyone_may_add) => Action::SetPolicy { anyone_may_add },
            GroupChange::Update(Update(update)) if update == wire::Update::default() => {
                return Err(Error::Invalid("nothing to change is given".into()));
            }
            GroupChange::Update(Update(update)) => {
                check_update(&update).map(|()| Action::send(self.tx.now(), Kind::Update(update)))?
            }
            GroupChange::NameHeir(member) => Action::NameHeir {
                heir: self.resolve_members(id, member.as_slice())?.pop_first(),
                quiet: false,
            },
            GroupChange::Rotate => Action::Rotate,
            GroupChange::Leave => Action::Leave,
        };
        let (lead, mut others) = (self.lead(id)?, self.conversations.live_parts(id)?);
        // Leaving and the disappearing time hold for every part of a direct conversation.
        others.retain(|it| *it != lead && (action.is_leave() || action.is_message()));
        others.retain(|it| self.check_request(*it, &action).is_ok());
        [lead]
            .into_iter()
            .chain(others)
            .try_for_each(|part| self.request(part, action.clone()))
    }

    pub(in crate::device) fn request(
        &mut self,
        part: GroupId,
        action: Action,
    ) -> Result<(), Error> {
        self.check_request(part, &action)?;
        if action.is_message() {
            self.accept(part)?;
        }
        self.enqueue(part, Priority::Ordinary, action);
        Ok(())
    }

    pub(in crate::device) fn add_to_part(
        &mut self,
        id: GroupId,
        names: &[Name],
    ) -> Result<(), Error> {
        self.check_request(id, &addition(names))?;
        self.enqueue_additions(id, names);
        Ok(())
    }

    pub(in crate::device) fn enqueue_additions(&mut self, id: GroupId, names: &[Name]) {
        for names in names.chunks(limits::CLAIM_NAMES) {
            self.enqueue(id, Priority::Ordinary, addition(names));
        }
    }

    pub(in crate::device) fn check_request(
        &self,
        id: GroupId,
        action: &Action,
    ) -> Result<(), Error> {
        let membership = self.conversations.current(id)?;
        if self.account.is_revoked() {
            return Err(Error::Revoked);
        }
        let is_in = membership.is_member() || membership.is_dormant();
        if !is_in || self.conversations.get(id)?.is_declined() {
            return Err(Error::Inactive(self.conversations.status(membership)));
        }
        self.outbox.check_room(id, action)?;
        if action.is_message() {
            membership.blocker().map_or(Ok(()), Err)?;
            return self.check_content(membership, u64::MAX, action);
        }
        self.check_direct(id, action)?;
        self.check_rights(membership, action)
    }

    /// Checks what may change while a message is queued, and would make every member ignore it.
    pub(super) fn check_content(
        &self,
        membership: &Membership,
        place: u64,
        action: &Action,
    ) -> Result<(), Error> {
        match action.kind() {
            Some(Kind::Update(update)) => {
                self.check_updater(membership, &self.me.certificate, update)
            }
            Some(Kind::Post(_)) => self.check_peer(membership, place),
            _ => Ok(()),
        }
    }

    fn check_direct(&self, id: GroupId, action: &Action) -> Result<(), Error> {
        let Some(peer) = self.conversations.peer(id) else {
            return Ok(());
        };
        let is_side = |name: &String| name == peer || name == self.me.certificate.name();
        let problem = match action {
            Action::Add(it) if !it.names.iter().all(is_side) => "two members",
            Action::SetRole { .. } if action.removes().is_none() => "no roles",
            Action::NameHeir { .. } => "no roles",
            Action::SetPolicy { .. } => "no policy",
            Action::OpenLink { .. } | Action::CloseLink(_) => "no invite links",
            _ => return Ok(()),
        };
        Err(Error::Invalid(format!(
            "a direct conversation has {problem}; create a group instead"
        )))
    }

    pub(super) fn check_rights(
        &self,
        membership: &Membership,
        action: &Action,
    ) -> Result<(), Error> {
        let (public, own) = (membership.public(), self.me.certificate.account());
        let needs_admin = match action {
            Action::Add(addition) if !public.is_admin(own) && !public.policy().anyone_may_add => {
                let names: BTreeSet<&str> = public.names().map(|(_, name)| name).collect();
                addition.names.iter().any(|it| !names.contains(it.as_str()))
            }
            Action::SetRole { .. }
            | Action::SetPolicy { .. }
            | Action::NameHeir { .. }
            | Action::OpenLink { .. }
            | Action::CloseLink(_) => true,
            _ => false,
        };
        if needs_admin && !public.is_admin(own) {
            return Err(Error::NotAdmin);
        }
        if matches!(action, Action::NameHeir { heir: Some(it), .. } if public.is_admin(*it)) {
            return Err(Error::Invalid("an admin cannot be the heir".into()));
        }
        let Action::SetRole { accounts, role } = action else {
            return Ok(());
        };
        let stays_admin = |it: AccountId| public.is_admin(it) && !accounts.contains(&it);
        let problem = match role {
            Role::Removed if accounts.contains(&own) => {
                "an account cannot remove itself; leave instead"
            }
            Role::Member
                if !public
                    .tree()
                    .leaves()
                    .any(|it| stays_admin(it.certificate().account())) =>
            {
                "a group needs an admin; promote another member first"
            }
            _ => return Ok(()),
        };
        Err(Error::Invalid(problem.into()))
    }
}

fn addition(names: &[Name]) -> Action {
    Action::Add(Addition::of_accounts(
        names.iter().map(Name::to_string).collect(),
    ))
}
