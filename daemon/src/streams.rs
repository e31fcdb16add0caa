//! Answers that grow with a group or a history, in pieces.

use std::{iter, sync::Arc};

use futures_util::Stream;
use prost::Message;
use sheaf_proto::daemon::{GetGroupResponse, Group, Member};
use sheaf_sdk::{Client, Error, Event, GroupId};

use crate::home::Home;

/// A page ends with the member that takes it past this. A member that had all of a group's devices
/// would still leave it under gRPC's 4 MiB.
const PAGE_BYTES: usize = 64 << 10;

pub(crate) fn roster(
    group: Group,
    mut members: impl Iterator<Item = Member>,
) -> impl Iterator<Item = GetGroupResponse> {
    let mut group = Some(group);
    iter::from_fn(move || {
        let mut page = GetGroupResponse {
            group: group.take(),
            members: Vec::new(),
        };
        let mut bytes = 0;
        while bytes < PAGE_BYTES
            && let Some(member) = members.next()
        {
            bytes += member.encoded_len();
            page.members.push(member);
        }
        (page.group.is_some() || !page.members.is_empty()).then_some(page)
    })
}

/// It reads from the store only as fast as the caller takes events, so nothing piles up.
pub(crate) fn events(
    home: Arc<Home>,
    client: Client,
    group: GroupId,
    mut after: u64,
    follow: bool,
) -> impl Stream<Item = Result<Event, Error>> {
    async_stream::try_stream! {
        loop {
            let page = home.until_stopping(client.history(group, after)).await??;
            let Some(last) = page.last() else { break };
            after = last.cursor;
            for event in page {
                yield event;
            }
        }
        if follow {
            let mut events = client.events(after);
            loop {
                let event = home.until_stopping(events.next()).await??;
                if event.group == group {
                    yield event;
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use sheaf_proto::{daemon::MemberDevice, limits};

    use super::*;

    fn member(number: usize, devices: usize) -> Member {
        let device = MemberDevice {
            id: "d".repeat(64),
            updated: Some(u64::MAX),
        };
        Member {
            name: format!("{number:064}"),
            account: "a".repeat(64),
            devices: vec![device; devices],
            ..Member::default()
        }
    }

    #[test]
    fn the_largest_rosters_fit_grpc_and_lose_nobody() {
        let most = limits::GROUP_DEVICES as usize;
        for (accounts, devices) in [(0, 0), (1, 1), (most, 1), (1, most)] {
            let members: Vec<_> = (0..accounts)
                .map(|number| member(number, devices))
                .collect();
            let pages: Vec<_> = roster(Group::default(), members.iter().cloned()).collect();
            assert!(pages.iter().all(|page| page.encoded_len() < 4 << 20));
            assert!(pages[0].group.is_some() && pages[1..].iter().all(|page| page.group.is_none()));
            assert!(pages.into_iter().flat_map(|page| page.members).eq(members));
        }
    }
}
