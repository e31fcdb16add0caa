//! `sheaf group`: creating, listing and changing groups.

use serde_json::json;
use sheaf_proto::daemon::{
    AcceptGroupRequest, AddMembersRequest, CreateGroupRequest, DeclineGroupRequest,
    ExportSecretRequest, Group, LeaveGroupRequest, Member, NameHeirRequest, Queued,
    RefoundGroupRequest, RemoveMembersRequest, RotateKeysRequest, SetAdminRequest,
    SetPolicyRequest, SkipReason, Skipped,
};

use super::{
    group_settings,
    outcome::{announce, conclude},
};
use crate::{
    args::{Adders, GroupCommand, Names},
    failure::{Exit, Failure},
    output::Output,
    session::{Api, Session, Wait},
    show::{self, count},
    terminal::tell,
};

/// The outcome of a request to change a group.
pub(super) struct Done {
    group: String,
    skipped: Vec<Skipped>,
    queued: Option<Queued>,
    say: Say,
}

/// Words for a request that was carried out, given the group's label and the group afterwards.
pub(super) type Say = fn(&str, &Group, &[Member]) -> String;

pub(super) async fn run(
    command: GroupCommand,
    session: &mut Session,
    output: &Output,
) -> Result<Exit, Failure> {
    let done = match command {
        GroupCommand::List => return list(session, output).await,
        GroupCommand::Show(target) => return show(&target.group, session, output).await,
        GroupCommand::ExportSecret { target, label } => {
            return export_secret(&target.group, label, session, output).await;
        }
        GroupCommand::SaveImage { target, place } => {
            return group_settings::save_image(&target.group, &place, session, output).await;
        }
        GroupCommand::State { target, state } => {
            return group_settings::state(&target.group, state, session, output).await;
        }
        GroupCommand::Set { target, settings } => {
            group_settings::set(&target.group, settings, session).await?
        }
        GroupCommand::Create { title, names, key } => {
            session.catch_up(Wait::Briefly).await?;
            let made = session
                .submit(
                    Api::create_group,
                    CreateGroupRequest {
                        title,
                        names,
                        idempotency_key: key.unwrap_or_default(),
                    },
                )
                .await?;
            Done::created(made.group, made.skipped, made.queued)
        }
        GroupCommand::Refound(target) => {
            let group = session.target(&target.group).await?.id;
            let made = session
                .submit(Api::refound_group, RefoundGroupRequest { group })
                .await?;
            Done::created(made.group, made.skipped, made.queued)
        }
        GroupCommand::Heir { target, name, .. } => {
            let group = session.target(&target.group).await?.id;
            let request = NameHeirRequest {
                group: group.clone(),
                member: name,
            };
            let queued = session.submit(Api::name_heir, request).await?.queued;
            Done::new(group, queued, |title, group, _| match &group.heir {
                Some(heir) => format!("The heir of {title} is {}.", show::name(heir)),
                None => format!("{title} has no heir."),
            })
        }
        GroupCommand::Add(Names { target, names }) => {
            let group = session.target(&target.group).await?.id;
            let request = AddMembersRequest {
                group: group.clone(),
                names,
            };
            let added = session.submit(Api::add_members, request).await?;
            Done {
                skipped: added.skipped,
                ..Done::new(group, added.queued, headcount)
            }
        }
        GroupCommand::Remove(Names { target, names }) => {
            let group = session.target(&target.group).await?.id;
            let request = RemoveMembersRequest {
                group: group.clone(),
                members: names,
            };
            Done::new(
                group,
                session.submit(Api::remove_members, request).await?.queued,
                headcount,
            )
        }
        GroupCommand::Promote(names) => set_admin(names, true, session).await?,
        GroupCommand::Demote(names) => set_admin(names, false, session).await?,
        GroupCommand::Policy { target, add } => {
            let group = session.target(&target.group).await?.id;
            let anyone_may_add = add == Adders::Anyone;
            let request = SetPolicyRequest {
                group: group.clone(),
                anyone_may_add: Some(anyone_may_add),
            };
            let queued = session.submit(Api::set_policy, request).await?.queued;
            Done::new(group, queued, |title, group, _| {
                format!("In {title}, {}.", show::group::policy(group.anyone_may_add))
            })
        }
        GroupCommand::Rotate(target) => {
            let group = session.target(&target.group).await?.id;
            let request = RotateKeysRequest {
                group: group.clone(),
            };
            let queued = session.submit(Api::rotate_keys, request).await?.queued;
            Done::new(group, queued, |title, group, _| {
                format!(
                    "This device has new keys in {title}, now at epoch {}.",
                    group.epoch
                )
            })
        }
        GroupCommand::Accept(target) => {
            let group = session.target(&target.group).await?.id;
            session
                .ask(
                    Api::accept_group,
                    AcceptGroupRequest {
                        group: group.clone(),
                    },
                )
                .await?;
            Done::new(group, None, |title, _, _| format!("Accepted {title}."))
        }
        GroupCommand::Decline(target) => {
            let group = session.target(&target.group).await?.id;
            let request = DeclineGroupRequest {
                group: group.clone(),
            };
            session.submit(Api::decline_group, request).await?;
            session.flush("the members learn of it later").await?;
            Done::new(group, None, |title, _, _| format!("Declined {title}."))
        }
        GroupCommand::Leave(target) => {
            let group = session.target(&target.group).await?.id;
            let request = LeaveGroupRequest {
                group: group.clone(),
            };
            let queued = session.submit(Api::leave_group, request).await?.queued;
            Done::new(group, queued, |title, _, _| {
                format!("Left {title}. Its history stays.")
            })
        }
    };
    done.report(session, output).await
}

impl Done {
    pub(super) fn new(group: String, queued: Option<Queued>, say: Say) -> Self {
        Self {
            group,
            skipped: Vec::new(),
            queued,
            say,
        }
    }

    fn created(group: String, skipped: Vec<Skipped>, queued: Option<Queued>) -> Self {
        let done = Self::new(group, queued, |title, group, _| {
            let members = count(group.member_count, "member");
            format!("Created {title} with {members}. Its id is {}.", group.id)
        });
        Self { skipped, ..done }
    }

    pub(super) async fn report(
        self,
        session: &mut Session,
        output: &Output,
    ) -> Result<Exit, Failure> {
        let mut exit = announce(self.queued.as_ref(), "the request");
        for skipped in &self.skipped {
            if skipped.reason() == SkipReason::AlreadyMember {
                tell(
                    "note",
                    &format!("{} is a member already", show::name(&skipped.name)),
                );
            } else {
                tell("error", &show::group::not_added(skipped));
                exit = Exit::Failure;
            }
        }
        for (reason, hint) in [
            (
                SkipReason::NoKeyPackage,
                "ask them to come online (`sheaf sync`), then add them again",
            ),
            (
                SkipReason::KeyChanged,
                "see `sheaf contact show NAME`, and add them again once you trust the key",
            ),
        ] {
            if self.skipped.iter().any(|it| it.reason() == reason) {
                tell("hint", hint);
            }
        }
        let (group, members) = session.group(self.group).await?;
        let mut value = show::group::json_with_members(&group, &members);
        value["queued"] = self.queued.is_some().into();
        value["skipped"] = self.skipped.iter().map(show::group::skipped_json).collect();
        let line = self
            .queued
            .is_none()
            .then(|| (self.say)(&show::group::label(&group), &group, &members));
        conclude(exit, output, &value, line)
    }
}

async fn set_admin(names: Names, admin: bool, session: &mut Session) -> Result<Done, Failure> {
    let group = session.target(&names.target.group).await?.id;
    let request = SetAdminRequest {
        group: group.clone(),
        members: names.names,
        admin,
    };
    let queued = session.submit(Api::set_admin, request).await?.queued;
    Ok(Done::new(group, queued, |title, _, members| {
        let admins = members
            .iter()
            .filter(|it| it.admin)
            .map(|it| it.name.clone());
        format!(
            "Admins of {title}: {}.",
            show::names(&admins.collect::<Vec<_>>())
        )
    }))
}

async fn export_secret(
    query: &str,
    label: String,
    session: &mut Session,
    output: &Output,
) -> Result<Exit, Failure> {
    session.catch_up_to_show(Wait::Fully).await?;
    let group = session.resolve(query).await?.id;
    let request = ExportSecretRequest {
        group: group.clone(),
        label,
    };
    let exported = session.ask(Api::export_secret, request).await?;
    let secret = hex::encode(exported.secret);
    let value = json!({ "group": group, "epoch": exported.epoch, "secret": secret });
    output.result(&value, [secret])?;
    Ok(Exit::Success)
}

fn headcount(title: &str, group: &Group, _: &[Member]) -> String {
    format!("{title} has {}.", count(group.member_count, "member"))
}

async fn list(session: &mut Session, output: &Output) -> Result<Exit, Failure> {
    session.catch_up_to_show(Wait::Fully).await?;
    let mut groups = session.groups().await?;
    groups.sort_by_cached_key(|group| group.title.to_lowercase());
    groups
        .iter()
        .try_for_each(|group| output.json(&show::group::json(group)))?;
    output.lines(show::group::table(&groups))?;
    Ok(Exit::Success)
}

async fn show(query: &str, session: &mut Session, output: &Output) -> Result<Exit, Failure> {
    session.catch_up_to_show(Wait::Fully).await?;
    let id = session.resolve(query).await?.id;
    let (group, members) = session.group(id).await?;
    let value = show::group::json_with_members(&group, &members);
    output.result(&value, show::group::details(&group, &members))?;
    Ok(Exit::Success)
}
