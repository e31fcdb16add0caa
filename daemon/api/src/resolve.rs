//! Finds the group that a person means by an id, the start of one, a title or "@name".

use std::cmp::Reverse;

use sheaf_proto::{
    Name,
    daemon::{Group, GroupStatus},
    text,
};

use crate::error::Error;

/// From this length on, a text that is one group's title and the start of another's id is ambiguous.
///
/// Founders choose both, so it may be a trap: Mallory could found a group whose id starts with
/// "cafe", to catch what Alice sends to her group "cafe". A shorter text means the title, since a
/// group called "a" would otherwise clash by chance with one id in 16.
const DELIBERATE_PREFIX: usize = 4;

pub(crate) fn resolve(query: &str, groups: &[Group]) -> Result<Group, Error> {
    let loose = text::loose(query);
    if loose.is_empty() {
        return Err(sheaf_sdk::Error::Invalid("no group is given".into()).into());
    }
    if let Some(group) = groups.iter().find(|group| group.id == loose) {
        return Ok(group.clone());
    }
    // No title can stand in for an account, since founders choose titles.
    if loose.starts_with('@')
        && !text::plain(query).contains(char::is_whitespace)
        && let Ok(name) = loose.parse::<Name>()
    {
        let with = |it: &&Group| it.direct.as_deref() == Some(name.as_str());
        let direct = current(groups.iter().filter(with));
        return direct.ok_or_else(|| Error::UnknownDirect(name.to_string()));
    }
    let exact = groups.iter().any(|group| group.title == query);
    let titled = |it: &Group| {
        if exact {
            it.title == query
        } else {
            text::loose(&it.title) == loose
        }
    };
    let by_prefix = loose.len() >= DELIBERATE_PREFIX || !groups.iter().any(titled);
    let fits = |group: &&Group| titled(group) || by_prefix && group.id.starts_with(&loose);
    let mut candidates: Vec<Group> = groups.iter().filter(fits).cloned().collect();
    if candidates
        .iter()
        .all(|it| it.direct.is_some() && titled(it))
        && let Some(direct) = current(candidates.iter())
    {
        return Ok(direct);
    }
    // A group that is over is found by its title only while no current group has that title.
    if candidates
        .iter()
        .any(|it| titled(it) && it.direct.is_none() && !is_over(it))
    {
        candidates.retain(|it| !(titled(it) && it.direct.is_none() && is_over(it)));
    }
    match candidates.len() {
        0 => Err(Error::UnknownGroup(query.into())),
        1 => Ok(candidates.remove(0)),
        _ => Err(Error::AmbiguousGroup {
            query: query.into(),
            candidates,
        }),
    }
}

/// Picks among the direct conversations with one account: the one that still reaches it, or else the
/// latest. If both sides started one at the same time, both pick the lower id, as `OpenDirect` does.
fn current<'a>(directs: impl Iterator<Item = &'a Group>) -> Option<Group> {
    let rank = |it: &&'a Group| {
        let reaches = it.member_count > 1 || it.queued_requests > 0;
        let over = !reaches || is_over(it);
        (over.then_some(Reverse(it.active_at)), &it.id)
    };
    directs.min_by_key(rank).cloned()
}

fn is_over(group: &Group) -> bool {
    use GroupStatus::{Cloned, Left, Removed};
    matches!(group.status(), Left | Removed | Cloned)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The ids of the groups that fit.
    fn found(query: &str, groups: &[(&str, &str)]) -> Vec<String> {
        let group = |&(id, title): &(&str, &str)| Group {
            id: id.into(),
            title: title.into(),
            ..Group::default()
        };
        match resolve(query, &groups.iter().map(group).collect::<Vec<_>>()) {
            Ok(group) => vec![group.id],
            Err(Error::AmbiguousGroup { candidates, .. }) => {
                candidates.into_iter().map(|group| group.id).collect()
            }
            Err(_) => Vec::new(),
        }
    }

    #[test]
    fn an_id_or_its_start_names_a_group() {
        let groups = [("ab12cd", "one"), ("ab34ef", "ab12cd")];
        assert_eq!(
            found("ab12cd", &groups),
            ["ab12cd"],
            "no title can take a whole id's place"
        );
        assert_eq!(found(" AB3", &groups), ["ab34ef"]);
        assert_eq!(found("ab", &groups), ["ab12cd", "ab34ef"]);
        assert!(found("12", &groups).is_empty());
    }

    #[test]
    fn a_title_is_found_as_people_type_it() {
        let groups = [("11", "Café Straße"), ("22", "Café")];
        for typed in [
            "Café Straße",
            " cafe\u{301}  STRASSE\n",
            "caféstraße",
            "Ｃafé\u{a0}Straße",
        ] {
            assert_eq!(found(typed, &groups), ["11"], "{typed:?}");
        }
        assert!(found("Caf", &groups).is_empty());
    }

    #[test]
    fn spelling_tells_titles_apart_only_when_it_is_exact() {
        let groups = [("11", "Team"), ("22", "team"), ("33", "x"), ("44", "x")];
        assert_eq!(found("team", &groups), ["22"]);
        assert_eq!(found("TEAM", &groups), ["11", "22"]);
        assert_eq!(found("x", &groups), ["33", "44"]);
    }

    #[test]
    fn a_title_that_starts_another_id_wins_only_if_it_is_short() {
        let groups = [("cafe00", "one"), ("11", "cafe"), ("22", "c")];
        assert_eq!(found("cafe", &groups), ["cafe00", "11"]);
        assert_eq!(found("c", &groups), ["22"]);
    }

    #[test]
    fn a_name_means_the_direct_conversation_that_still_reaches_it() {
        let direct = |id: &str, member_count, active_at| Group {
            id: id.into(),
            title: "zoë".into(),
            direct: Some("zoë".into()),
            member_count,
            active_at,
            ..Group::default()
        };
        let groups = [
            direct("11", 1, 5),
            direct("22", 1, 9),
            direct("44", 2, 7),
            direct("33", 2, 1),
        ];
        for typed in [" @ZOE\u{308}", "＠zoë", "Zoë"] {
            assert_eq!(resolve(typed, &groups).unwrap().id, "33");
            assert_eq!(resolve(typed, &groups[..2]).unwrap().id, "22");
        }
        for typed in ["@zoë", "\u{200e}@zo\u{200d}ë"] {
            assert!(found(typed, &[("11", "@zoë")]).is_empty());
        }
        assert_eq!(found("@ the pub!", &[("11", "@ the pub!")]), ["11"]);
    }

    #[test]
    fn a_blank_names_no_group_not_even_an_untitled_one() {
        assert!(found(" ", &[("11", "")]).is_empty());
    }
}
