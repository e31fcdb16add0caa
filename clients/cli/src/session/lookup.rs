//! Which group or message a person means.

use sheaf_proto::{
    Name,
    daemon::{
        GetGroupRequest, GetMessageRequest, Group, ListGroupsRequest, ListMessagesRequest, Member,
        Message, OpenDirectRequest, Reason, ResolveGroupRequest,
    },
    text,
};

use super::{Api, Session, Wait};
use crate::{failure::Failure, show};

/// Digits of a whole message id.
const ID_DIGITS: usize = 32;
/// The shortest prefix of an id that is accepted. A shorter one is more likely a count or a typo,
/// and could match a message by chance.
const FEWEST_DIGITS: usize = 4;
/// The largest page that the daemon gives.
const PAGE: u32 = 1_000;
const CANDIDATES_SHOWN: usize = 10;

impl Session {
    /// Catches up before a request, and finds the group that it is for.
    pub(crate) async fn target(&mut self, query: &str) -> Result<Group, Failure> {
        let behind = self.catch_up(Wait::Briefly).await?.is_some();
        match self.resolve(query).await {
            // The relay may only be slow, and have an invitation to this very group.
            Err(failure) if behind && failure.reason == Reason::UnknownGroup => {
                self.catch_up_to_show(Wait::Fully).await?;
                self.resolve(query).await
            }
            found => found,
        }
    }

    pub(crate) async fn resolve(&mut self, query: &str) -> Result<Group, Failure> {
        let request = ResolveGroupRequest {
            query: query.into(),
        };
        Ok(self
            .ask(Api::resolve_group, request)
            .await?
            .group
            .unwrap_or_default())
    }

    /// A group's id or, without a query, the empty one that stands for all groups.
    pub(crate) async fn one_or_all(&mut self, query: Option<&str>) -> Result<String, Failure> {
        Ok(match query {
            Some(query) => self.resolve(query).await?.id,
            None => String::new(),
        })
    }

    /// As [`Self::target`], but `@name` starts the direct conversation if there is none. Gives the id.
    pub(crate) async fn conversation(&mut self, query: &str) -> Result<String, Failure> {
        let addressed = query.trim_start().starts_with(['@', '＠']);
        let Some(name) = query.parse::<Name>().ok().filter(|_| addressed) else {
            return Ok(self.target(query).await?.id);
        };
        self.catch_up(Wait::Briefly).await?;
        let request = OpenDirectRequest {
            name: name.to_string(),
        };
        let failure = match self.ask(Api::open_direct, request).await {
            Err(failure) if failure.reason == Reason::UnknownAccount => failure,
            opened => return Ok(opened?.group),
        };
        let is_titled =
            |it: &Group| it.title.starts_with('@') && it.title.parse().as_ref() == Ok(&name);
        Err(match self.groups().await?.into_iter().find(is_titled) {
            Some(group) => failure.hint(format_args!(
                "@ always means an account; for the group with this title, give its id, {}",
                group.id
            )),
            None => failure,
        })
    }

    pub(crate) async fn groups(&mut self) -> Result<Vec<Group>, Failure> {
        let listed = self.gather(Api::list_groups, ListGroupsRequest {}).await?;
        Ok(listed.into_iter().filter_map(|it| it.group).collect())
    }

    pub(crate) async fn group(&mut self, group: String) -> Result<(Group, Vec<Member>), Failure> {
        let mut pages = self
            .gather(Api::get_group, GetGroupRequest { group })
            .await?;
        let group = pages.first_mut().and_then(|page| page.group.take());
        let members = pages.into_iter().flat_map(|page| page.members);
        Ok((group.unwrap_or_default(), members.collect()))
    }

    /// The message of a group that has this id, or the only one whose id starts so.
    pub(crate) async fn message(&mut self, group: &str, typed: &str) -> Result<Message, Failure> {
        let id = self.message_id(group, typed).await?;
        let request = GetMessageRequest {
            group: group.into(),
            message: id,
        };
        let found = self.ask(Api::get_message, request).await?;
        Ok(found.message.unwrap_or_default())
    }

    /// Resolves a typed id or prefix. A whole id is accepted even if this device does not have that
    /// message.
    pub(crate) async fn message_id(&mut self, group: &str, typed: &str) -> Result<String, Failure> {
        let start = id_start(typed)?;
        if start.len() == ID_DIGITS {
            return Ok(start);
        }
        let mut request = ListMessagesRequest {
            group: group.into(),
            before: None,
            limit: PAGE,
        };
        // Search the whole history and do not stop at the first match, because a sender can craft
        // an id that starts like an older one.
        let mut fitting = Vec::new();
        loop {
            let page = self.ask(Api::list_messages, request.clone()).await?;
            fitting.extend(
                page.messages
                    .into_iter()
                    .filter(|it| it.id.starts_with(&start)),
            );
            request.before = page.older;
            if page.older.is_none() || fitting.len() >= CANDIDATES_SHOWN {
                return only(&start, fitting);
            }
        }
    }
}

fn id_start(typed: &str) -> Result<String, Failure> {
    let start = text::bare(typed);
    let is_hex = start.bytes().all(|it| it.is_ascii_hexdigit());
    if is_hex && (FEWEST_DIGITS..=ID_DIGITS).contains(&start.len()) {
        return Ok(start);
    }
    let problem = format!(
        "{} names no message: give the first {FEWEST_DIGITS} to {ID_DIGITS} hexadecimal digits of its id",
        show::quoted(typed)
    );
    Err(Failure::because(Reason::UnknownMessage, problem))
}

fn only(start: &str, mut fitting: Vec<Message>) -> Result<String, Failure> {
    match fitting.len() {
        0 => Err(Failure::because(
            Reason::UnknownMessage,
            format_args!("no message here has an id that starts with {start}"),
        )),
        1 => Ok(fitting.remove(0).id),
        _ => Err(Failure::new(format_args!(
            "several messages have an id that starts with {start}"
        ))
        .details(
            fitting
                .iter()
                .take(CANDIDATES_SHOWN)
                .map(show::message::candidate),
        )
        .hint("give more of the id")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_id_is_taken_as_it_is_pasted_but_a_count_is_not_one() {
        assert_eq!(id_start(" #1A2b\r\n").unwrap(), "1a2b");
        for typed in ["", "1", "1a2", "last", "1a2b 3", &"a".repeat(33)] {
            assert!(id_start(typed).is_err(), "{typed:?}");
        }
    }

    #[test]
    fn a_start_that_two_ids_share_names_neither() {
        let messages = ["abcd01", "abcd02"].map(|id| Message {
            id: id.into(),
            ..Message::default()
        });
        assert_eq!(only("abcd", messages[..1].into()).unwrap(), "abcd01");
        let failure = only("abcd", messages.into()).unwrap_err();
        assert!(failure.message.starts_with("several messages"));
    }
}
