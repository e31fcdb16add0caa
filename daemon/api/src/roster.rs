//! A group's members, in pages that fit gRPC.

use std::iter;

use prost::Message;
use sheaf_proto::daemon::{GetGroupResponse, Group, Member};

/// A page ends with the member that takes it past this. A member that had all of a group's devices
/// would still leave it under gRPC's 4 MiB.
const PAGE_BYTES: usize = 64 << 10;

pub(crate) fn pages(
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
            let pages: Vec<_> = pages(Group::default(), members.iter().cloned()).collect();
            assert!(pages.iter().all(|page| page.encoded_len() < 4 << 20));
            assert!(pages[0].group.is_some() && pages[1..].iter().all(|page| page.group.is_none()));
            assert!(pages.into_iter().flat_map(|page| page.members).eq(members));
        }
    }
}
