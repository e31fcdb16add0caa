//! Invite links, and those who ask to join by them.

use serde_json::{Value, json};
use sheaf_proto::daemon::{InviteLink, JoinRequest};

use super::{count, message::short, name, time};
use crate::terminal::{BOLD, DIM, Line, PLAIN};

pub(crate) fn json(group: &str, link: &InviteLink) -> Value {
    json!({
        "id": link.id,
        "group": group,
        "url": link.url,
        "by": link.by,
        "expires": link.expires,
        "uses_left": link.uses_left,
        "needs_approval": link.needs_approval,
    })
}

pub(crate) fn lines(link: &InviteLink) -> Vec<Line> {
    let about = format!("by {}; {}", name(&link.by), terms(link));
    let first = Line::styled(DIM, format!("{}  ", short(&link.id))).then(PLAIN, about);
    let url = link.url.iter().map(|it| Line::from(format!("  {it}")));
    [first].into_iter().chain(url).collect()
}

/// Whom a link lets in, and for how long.
pub(crate) fn terms(link: &InviteLink) -> String {
    let whom = match link.uses_left {
        Some(left) => count(left.into(), "more account"),
        None => "anybody who has it".into(),
    };
    let approval = match link.needs_approval {
        true => " with an admin's approval",
        false => "",
    };
    let end = link.expires.map_or("it is revoked".into(), time);
    format!("it lets in {whom}{approval} until {end}")
}

pub(crate) fn request_json(group: &str, request: &JoinRequest) -> Value {
    json!({
        "group": group, "name": request.name, "account": request.account, "link": request.link,
    })
}

pub(crate) fn request_line(request: &JoinRequest) -> Line {
    Line::styled(BOLD, name(&request.name))
        .then(DIM, format!("  by the link {}", short(&request.link)))
}
