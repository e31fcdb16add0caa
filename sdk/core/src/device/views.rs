//! Groups as apps see them.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use sheaf_proto::{Name, Request};

use super::state::Device;
use crate::{
    AccountId, Error, GroupId, GroupInfo, Member, MemberDevice, conversations::is_own_group,
    history::History, images, membership::Membership,
};

impl Device {
    /// Every conversation that is not declined, by id.
    pub fn group_infos(&self) -> Result<Vec<GroupInfo>, Error> {
        let ids = self.listed_ids().into_iter();
        ids.map(|id| self.group_info(id)).collect()
    }

    pub(super) fn listed_ids(&self) -> BTreeSet<GroupId> {
        let ids = self
            .conversations
            .ids_where(|it| !it.is_declined())
            .into_iter();
        let ids = ids.filter(|id| {
            !is_own_group(*id)
                && !self
                    .conversations
                    .current(*id)
                    .is_ok_and(Membership::was_refused)
        });
        ids.map(|id| self.shown_id(id)).collect()
    }

    /// One conversation.
    pub fn group_info(&self, id: GroupId) -> Result<GroupInfo, Error> {
        let lead = self.lead(id)?;
        let (conversation, membership) = (
            self.conversations.get(lead)?,
            self.conversations.current(lead)?,
        );
        let (settings, public) = (
            conversation.settings.clone().unwrap_or_default(),
            membership.public(),
        );
        let (lifetime, mut unread, mut active_at, mut queued) =
            (self.conversations.lifetime(lead)?, 0, 0, 0);
        let mut mentions = 0;
        for part in self.conversations.parts(id)? {
            let activity = History::activity(&self.tx.vault, part)?;
            (unread, active_at) = (unread + activity.unread, activity.at.max(active_at));
            mentions += activity.mentions;
            queued += self.outbox.requested(part);
        }
        let (members, extras) = (self.members(membership), settings.extras.0);
        // An impostor under the peer's name gets no say in how the conversation is shown.
        let peer = members
            .iter()
            .find(|it| Some(&it.name) == settings.peer.as_ref() && it.distrust.is_none());
        let title = settings.peer.clone().unwrap_or(settings.title);
        Ok(GroupInfo {
            id: self.shown_id(id),
            version: 1 + u32::from(public.has_rules_2()),
            display_name: peer.map_or(&title, |it| &it.display_name).clone(),
            image: peer.map_or(extras.image.as_ref().map(images::id), |it| {
                it.avatar.clone()
            }),
            title,
            state: extras.state,
            shares_history: extras.shares_history,
            join_requests: self.awaiting_approval(membership).count(),
            description: settings.description,
            direct: settings.peer,
            disappear_after: (lifetime > 0).then(|| Duration::from_secs(lifetime)),
            unread,
            mentions,
            preferences: self.preferences(lead)?,
            invited_by: conversation.invited_by.clone(),
            active_at,
            epoch: public.epoch(),
            authenticator: membership.group.authenticator(),
            status: self.conversations.status(membership),
            anyone_may_add: public.policy().anyone_may_add,
            heir: (public.heir())
                .and_then(|it| public.name_of(it))
                .map(str::to_owned),
            members,
            queued,
        })
    }

    /// Finds members by name or by account id, and those who have yet to reach a successor.
    pub(super) fn resolve_members(
        &self,
        id: GroupId,
        typed: &[String],
    ) -> Result<BTreeSet<AccountId>, Error> {
        let lead = self.lead(id)?;
        let public = self.conversations.current(lead)?.public();
        let stragglers = self
            .conversations
            .get(lead)?
            .stragglers
            .iter()
            .map(|it| (it.account, it.name.as_str()));
        let mut by_name: BTreeMap<&str, BTreeSet<AccountId>> = BTreeMap::new();
        for (account, name) in public.names().chain(stragglers) {
            by_name.entry(name).or_default().insert(account);
        }
        let resolve = |typed: &String| {
            if let Some(account) = typed.trim().parse().ok().filter(|it| public.is_member(*it)) {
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

    /// By name.
    fn members(&self, membership: &Membership) -> Vec<Member> {
        let public = membership.public();
        let leavers: BTreeSet<_> = membership
            .requests
            .iter()
            .filter_map(Request::leaver)
            .collect();
        let member = |name: &str, account| Member {
            name: name.to_owned(),
            display_name: self.label(account, name),
            avatar: self.people.avatar(account),
            account,
            admin: public.is_admin(account),
            leaving: leavers.contains(&account),
            distrust: None,
            devices: Vec::new(),
        };
        let absent = public
            .absent()
            .map(|(account, it)| ((it.name.as_str(), account), member(&it.name, account)));
        let mut members = BTreeMap::from_iter(absent);
        for leaf in public.tree().leaves() {
            let (certificate, account) = (leaf.certificate(), leaf.certificate().account());
            let member = members
                .entry((certificate.name(), account))
                .or_insert_with(|| member(certificate.name(), account));
            let blocked = membership.progress.blocked.get(&certificate.device());
            member.distrust = member
                .distrust
                .or(blocked.map(|(_, reason)| (*reason).into()));
            member.devices.push(MemberDevice {
                id: certificate.device(),
                updated: public.last_update(leaf),
            });
        }
        members.into_values().collect()
    }
}
