//! Groups as apps see them.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use sheaf_proto::{Name, Request};

use super::{
    Device,
    seat::{Seat, Standing},
};
use crate::{AccountId, Error, GroupId, GroupInfo, Member, MemberDevice, Status};

impl Device {
    pub(crate) fn group_infos(&self) -> Result<Vec<GroupInfo>, Error> {
        let listed = self.conversations.iter().filter(|(_, it)| !it.declined);
        let ids = listed.map(|(id, _)| *id);
        let ids = ids.filter(|id| !self.current_seat(*id).is_ok_and(Seat::was_refused));
        let shown = BTreeSet::from_iter(ids.map(|id| self.shown_id(id)));
        shown.into_iter().map(|id| self.group_info(id)).collect()
    }

    pub(crate) fn group_info(&self, id: GroupId) -> Result<GroupInfo, Error> {
        let lead = self.lead(id)?;
        let (conversation, seat) = (self.conversation(lead)?, self.current_seat(lead)?);
        let state = seat.state();
        let leavers: BTreeSet<_> = seat.requests.iter().filter_map(Request::leaver).collect();
        let member = |name: &str, account| Member {
            name: name.to_owned(),
            account,
            admin: state.is_admin(account),
            leaving: leavers.contains(&account),
            distrust: None,
            devices: Vec::new(),
        };
        let absent = state.absent();
        let mut members = BTreeMap::from_iter(
            absent.map(|(account, it)| ((it.name.as_str(), account), member(&it.name, account))),
        );
        for leaf in state.tree().leaves() {
            let (certificate, account) = (leaf.certificate(), leaf.certificate().account());
            let member = members
                .entry((certificate.name(), account))
                .or_insert_with(|| member(certificate.name(), account));
            let blocked = seat.notes.blocked.get(&certificate.device());
            member.distrust = member.distrust.or(blocked.map(|(_, reason)| *reason));
            member.devices.push(MemberDevice {
                id: certificate.device(),
                updated: leaf.updated(),
            });
        }
        let settings = conversation.settings.clone().unwrap_or_default();
        let (lifetime, mut unread, mut active_at, mut queued) = (self.lifetime(lead)?, 0, 0, 0);
        for part in self.parts(id)? {
            let (activity, outbox) = (self.activity(part)?, &self.conversation(part)?.outbox);
            (unread, active_at) = (unread + activity.unread, activity.at.max(active_at));
            queued += outbox.values().filter(|it| !it.action.is_quiet()).count();
        }
        Ok(GroupInfo {
            id: self.shown_id(id),
            version: 1 + u32::from(state.has_rules_2()),
            title: settings.peer.clone().unwrap_or(settings.title),
            description: settings.description,
            direct: settings.peer,
            disappear_after: (lifetime > 0).then(|| Duration::from_secs(lifetime)),
            unread,
            invited_by: conversation.invited_by.clone(),
            active_at,
            epoch: state.epoch(),
            authenticator: seat.group.authenticator(),
            status: self.status(seat),
            anyone_may_add: state.policy().anyone_may_add,
            members: members.into_values().collect(),
            queued,
        })
    }

    /// Finds members by name or by account id, and those who have yet to reach a successor.
    pub(crate) fn resolve_members(
        &self,
        id: GroupId,
        typed: &[String],
    ) -> Result<BTreeSet<AccountId>, Error> {
        let lead = self.lead(id)?;
        let state = self.current_seat(lead)?.state();
        let stragglers = self.conversation(lead)?.stragglers.iter();
        let stragglers = stragglers.map(|it| (it.account, it.name.as_str()));
        let mut by_name: BTreeMap<&str, BTreeSet<AccountId>> = BTreeMap::new();
        for (account, name) in state.names().chain(stragglers) {
            by_name.entry(name).or_default().insert(account);
        }
        let resolve = |typed: &String| {
            if let Some(account) = typed.trim().parse().ok().filter(|it| state.is_member(*it)) {
                return Ok(account);
            }
            let name = typed
                .parse::<Name>()
                .map_or_else(|_| typed.clone(), |name| name.to_string());
            let accounts =
                Vec::from_iter(by_name.get(name.as_str()).into_iter().flatten().copied());
            match accounts[..] {
                [] => Err(Error::NotMember(name.chars().take(80).collect())),
                [account] => Ok(account),
                _ => Err(Error::Invalid(format!(
                    "several members are named {name:?}; give one of the account ids {accounts:?}"
                ))),
            }
        };
        typed.iter().map(resolve).collect()
    }

    pub(super) fn status(&self, seat: &Seat) -> Status {
        let conversation = self.conversations.get(&seat.notes.conversation);
        let accepted = conversation.is_some_and(|it| it.accepted);
        match seat.notes.standing {
            _ if conversation.is_some_and(|it| it.declined) => Status::Declined,
            Standing::Leaving | Standing::Left => Status::Left,
            Standing::Removed => Status::Removed,
            Standing::Cloned => Status::Cloned,
            Standing::Superseded { .. } | Standing::Retired => Status::RolledBack,
            Standing::Member if seat.notes.rolled_back => Status::RolledBack,
            Standing::Member if !seat.group.is_open() => Status::Repairing,
            Standing::Member if accepted => Status::Active,
            Standing::Member => Status::Request,
        }
    }
}
