//! The admin API's calls about invites.

use sheaf_proto::{Name, Reason, admin::*};

use super::{Admin, end_page, page_size, page_start, parse_id};
use crate::{
    core::{
        Core,
        credentials::Terms,
        failure::{Outcome, invalid, refuse},
    },
    realm::invites::INVITE_LIFETIME,
    storage,
    storage::InviteId,
};

const NOTE_BYTES: usize = 256;
const LONGEST_LIFETIME: u64 = 100 * 365 * 24 * 60 * 60;

pub(super) async fn issue_invite(
    admin: &Admin,
    request: IssueInviteRequest,
) -> Outcome<IssueInviteResponse> {
    let IssueInviteRequest {
        uses,
        lifetime,
        note,
        name,
    } = request;
    if !name.is_empty() && uses.is_some_and(|it| it != 1) {
        return Err(invalid("an invite that fixes a name has 1 use"));
    }
    if uses == Some(0) {
        return Err(invalid("an invite needs at least 1 use"));
    }
    if lifetime.is_some_and(|it| !(1..=LONGEST_LIFETIME).contains(&it)) {
        return Err(invalid(
            "an invite's lifetime is from 1 second to 100 years",
        ));
    }
    if note.len() > NOTE_BYTES || note.contains(char::is_control) {
        return Err(invalid(format!(
            "an invite's note is one line of at most {NOTE_BYTES} bytes"
        )));
    }
    let (core, now) = (&admin.core, admin.core.now());
    let terms = Terms {
        id: rand::random(),
        uses: uses.unwrap_or(1),
        expires: Some(now + lifetime.unwrap_or(INVITE_LIFETIME)),
        name: free_name(core, &name).await?,
    };
    let url = admin.advertised.invite(core.invite_key.token_for(&terms));
    let url = url.map_err(|why| invalid(why.to_string()))?.to_string();
    let record = core.edit_invite(terms.id, |it| {
        it.copy_terms(&terms);
        (it.issued, it.note) = (Some(now), note.clone());
    });
    let invite = Some(describe(terms.id, record.await?, now));
    tracing::info!(
        invite = hex::encode(terms.id),
        uses = terms.uses,
        "an invite was issued"
    );
    Ok(IssueInviteResponse { invite, url })
}

pub(super) async fn list_invites(
    admin: &Admin,
    request: ListInvitesRequest,
) -> Outcome<ListInvitesResponse> {
    let after = page_start(&request.page_token, "ListInvites")?;
    let (size, now) = (page_size(request.page_size), admin.core.now());
    let found = admin.core.storage.invites_after(after, size + 1).await?;
    let mut invites = Vec::from_iter(found.into_iter().map(|(id, it)| describe(id, it, now)));
    let next_page_token = end_page(&mut invites, size, |it| it.id.clone());
    Ok(ListInvitesResponse {
        invites,
        next_page_token,
    })
}

pub(super) async fn revoke_invite(
    admin: &Admin,
    request: RevokeInviteRequest,
) -> Outcome<RevokeInviteResponse> {
    let core = &admin.core;
    let (id, terms) = match parse_id(request.invite.trim()) {
        // An unknown id is refused, or a mistyped one would seem to have revoked something.
        Some(id) if core.storage.invite(id).await?.is_none() => {
            return Err(refuse(
                Reason::Gone,
                "no invite has this id; revoke one that is not listed by its URL",
            ));
        }
        Some(id) => (id, None),
        None => {
            let url = request.invite.parse::<sheaf_proto::Invite>();
            let url =
                url.map_err(|why| invalid(format!("that is no invite's id or URL: {why}")))?;
            let terms = core.invite_key.check(url.token());
            let terms =
                terms.ok_or_else(|| refuse(Reason::Gone, "the invite is not from this relay"))?;
            (terms.id, Some(terms))
        }
    };
    let record = core.revoke_invite(id, terms);
    let invite = Some(describe(id, record.await?, core.now()));
    tracing::info!(invite = hex::encode(id), "an invite was revoked");
    Ok(RevokeInviteResponse { invite })
}

/// The canonical form of a name that an account could take now, or nothing for nothing.
async fn free_name(core: &Core, typed: &str) -> Outcome<String> {
    if typed.is_empty() {
        return Ok(String::new());
    }
    let name = (typed.parse::<Name>()).map_err(|why| invalid(why.to_string()))?;
    let skeleton = core.skeleton_of(name.as_str());
    if core.storage.skeleton_taken(skeleton).await? {
        let message = format!("the name {name}, or one that looks like it, is taken");
        return Err(invalid(message));
    }
    Ok(name.to_string())
}

fn describe(id: InviteId, record: storage::Invite, now: u64) -> Invite {
    Invite {
        id: hex::encode(id),
        status: record.status(now).into(),
        uses: record.uses.unwrap_or_default(),
        used: record.used,
        expires: record.expires,
        issued: record.issued,
        note: record.note,
        name: record.name,
    }
}
