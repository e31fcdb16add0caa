//! `sheaf profile`: display names and avatars.

use std::cmp::Reverse;

use serde_json::json;
use sheaf_proto::daemon::{Distrust, GetImageRequest, Member, Profile, UpdateProfileRequest};

use super::contact::canonical;
use crate::{
    args::{ProfileCommand, ProfileSettings, SavePlace},
    failure::Failure,
    files::Sink,
    input,
    output::Output,
    session::{Api, Session, Wait},
    show::{self, field},
    terminal::{BOLD, Line},
};

pub(super) async fn run(
    command: ProfileCommand,
    session: &mut Session,
    output: &Output,
) -> Result<(), Failure> {
    match command {
        ProfileCommand::Show { name } => print(&find(name, session).await?, output),
        ProfileCommand::Set(settings) => print(&set(settings, session).await?, output),
        ProfileCommand::SaveAvatar { name, place } => {
            let Member { name, avatar, .. } = find(Some(name), session).await?;
            let none = || Failure::new(format_args!("{} has no avatar", show::name(&name)));
            save_image(avatar.ok_or_else(none)?, &name, &place, session, output).await
        }
    }
}

/// In a folder, the file is called `stem` with the extension of its type.
pub(super) async fn save_image(
    id: String,
    stem: &str,
    place: &SavePlace,
    session: &mut Session,
    output: &Output,
) -> Result<(), Failure> {
    let request = GetImageRequest { id: id.clone() };
    let image = session.ask(Api::get_image, request).await?.image;
    let image = image.unwrap_or_default();
    let name = format!("{stem}.{}", image.media_type.trim_start_matches("image/"));
    let mut sink = Sink::open(&place.path, &name, place.force, output)?;
    sink.write(&image.data)?;
    sink.finish(json!({ "id": id, "media_type": image.media_type }))
        .await
}

async fn set(settings: ProfileSettings, session: &mut Session) -> Result<Member, Failure> {
    input::check_stdin(settings.name.as_deref(), &[&settings.avatar])?;
    let request = UpdateProfileRequest {
        display_name: settings.name.map(input::text).transpose()?,
        avatar: input::image(settings.avatar.as_deref(), settings.no_avatar)?,
    };
    session.catch_up(Wait::Briefly).await?;
    let profile = session.ask(Api::update_profile, request).await?.profile;
    session.flush("the others learn of it later").await?;
    Ok(as_member(profile.unwrap_or_default()))
}

/// An account as the likeliest conversation knows it. A profile reaches only the conversations that
/// its owner has accepted, so the search goes on past one that has none.
async fn find(name: Option<String>, session: &mut Session) -> Result<Member, Failure> {
    session.catch_up_to_show(Wait::Fully).await?;
    let own = session.profile().await?;
    let Some(name) = name.map(canonical).filter(|it| *it != own.name) else {
        return Ok(as_member(own));
    };
    let mut groups = session.groups().await?;
    groups.retain(|it| it.direct.as_ref().is_none_or(|peer| *peer == name));
    groups.sort_by_key(|it| {
        (
            show::group::is_over(it),
            it.direct.is_none(),
            Reverse(it.active_at),
        )
    });
    let mut bare = None;
    for group in groups {
        let mut members = session.group(group.id).await?.1.into_iter();
        let is_meant = |it: &Member| it.name == name && it.distrust() == Distrust::Unspecified;
        match members.find(is_meant) {
            Some(it) if it.avatar.is_some() || it.display_name != name => return Ok(it),
            found => bare = bare.or(found),
        }
    }
    bare.ok_or_else(|| {
        let problem = format!(
            "you share no conversation with a trusted {}",
            show::name(&name)
        );
        Failure::new(problem).hint("only the members of an account's conversations get its profile")
    })
}

fn as_member(profile: Profile) -> Member {
    Member {
        display_name: Some(profile.display_name)
            .filter(|it| !it.is_empty())
            .unwrap_or(profile.name.clone()),
        name: profile.name,
        account: profile.account,
        avatar: profile.avatar,
        ..Member::default()
    }
}

fn print(who: &Member, output: &Output) -> Result<(), Failure> {
    let value = json!({
        "name": who.name, "account": who.account,
        "display_name": who.display_name, "avatar": who.avatar,
    });
    let avatar = match who.avatar {
        Some(_) => "yes; see `sheaf profile save-avatar`",
        None => "none",
    };
    let lines = [
        Line::styled(BOLD, show::person(&who.name, &who.display_name)),
        field("avatar", avatar),
    ];
    output.result(&value, lines)
}
