//! A hostile inviter shows a joiner a state of its own making, under a header that it signs.

use super::*;
use crate::wire::state_part::Kind as Part;

crate::on_every_suite!(
    the_state_is_the_one_that_the_header_signs,
    s1_no_leaf_gets_a_key_or_a_name_from_the_inviter,
    s2_s3_no_device_or_key_is_there_twice,
    s4_no_epoch_lies_in_the_future,
    s5_the_inviter_cannot_plant_a_key_in_a_node_that_it_is_not_below,
    s5_a_node_does_not_outlast_a_leaf_that_knows_its_secret,
    s6_a_node_is_not_older_than_an_update_below_it,
    s7_nodes_lie_between_a_leaf_and_the_root_and_nothing_comes_twice,
    s8_the_admins_are_members_and_no_member_is_revoked,
);

/// Eight members in a binary tree; the last five have committed, and the first is the inviter.
fn sample() -> (Vec<Person>, PublicState) {
    let (people, state) = group(2, 8);
    let state = people[3..]
        .iter()
        .fold(state, |state, person| person.commit(&state, vec![]));
    (people, state)
}

pub(super) fn show(
    inviter: &Person,
    state: &PublicState,
    forge: impl FnOnce(&mut Vec<Part>),
) -> Result<(), Violation> {
    let mut parts = state.parts().filter_map(|part| part.kind).collect();
    forge(&mut parts);
    let parts = || {
        parts.iter().map(|kind| wire::StatePart {
            kind: Some(kind.clone()),
        })
    };
    let hash = PublicState::restore(state.realm(), parts()).map_or([0; 32], |it| it.hash);
    let core = wire::Core {
        epoch: state.epoch(),
        ..inviter.core(state, vec![])
    };
    let header = inviter.sign(&core, hash, state.tag);
    PublicState::verify_for_joiner(state.realm(), parts(), &header).map(drop)
}

fn refusal(forge: impl FnOnce(&mut Vec<Part>)) -> Violation {
    let (people, state) = sample();
    show(&people[0], &state, |_| {}).unwrap();
    show(&people[0], &state, forge).unwrap_err()
}

pub(super) fn leaf(parts: &mut [Part], index: u32) -> &mut wire::Leaf {
    let found = parts.iter_mut().find_map(|part| match part {
        Part::Leaf(leaf) if leaf.index == index => Some(leaf),
        _ => None,
    });
    found.unwrap()
}

pub(super) fn node(parts: &mut [Part], level: u8, index: u32) -> &mut wire::Node {
    let found = parts.iter_mut().find_map(|part| match part {
        Part::Node(node) if node.position == u32::from(Position { level, index }) => Some(node),
        _ => None,
    });
    found.unwrap()
}

fn roles(parts: &mut [Part]) -> &mut wire::Roles {
    parts
        .iter_mut()
        .find_map(|part| {
            if let Part::Roles(it) = part {
                Some(it)
            } else {
                None
            }
        })
        .unwrap()
}

fn outsider(index: u32, joined: u64) -> wire::Leaf {
    let package = KeyPackage::verify(&realm(2), &Person::new("spy").package(NOW)).unwrap();
    Leaf::from_package(index, joined, package).to_wire()
}

fn the_state_is_the_one_that_the_header_signs() {
    let (people, state) = sample();
    let header = people[0].header(&state, vec![]);
    let next = state.verify(&header).unwrap().state().clone();
    let check = |state: &PublicState, header| {
        PublicState::verify_for_joiner(&realm(2), state.parts(), header).err()
    };
    assert_eq!(check(&next, &header), None);
    assert_eq!(check(&state, &header), Some(Violation::WrongEpoch));
    assert_eq!(check(&sample().1, &header), Some(Violation::WrongGroup));
    assert_eq!(
        check(&people[1].commit(&state, vec![]), &header),
        Some(Violation::StateHash)
    );
    assert_eq!(
        check(
            &PublicState {
                tag: [1; 32],
                ..next.clone()
            },
            &header
        ),
        Some(Violation::StateHash)
    );
    let unsigned = wire::Header {
        signature: vec![0; 64],
        ..header.clone()
    };
    assert_eq!(check(&next, &unsigned), Some(Violation::HeaderSignature));
}

fn s1_no_leaf_gets_a_key_or_a_name_from_the_inviter() {
    for index in [1, 7] {
        assert_eq!(
            refusal(|parts| leaf(parts, index).key_hash[0] ^= 1),
            Violation::LeafSignature
        );
        let renamed = refusal(|parts| {
            leaf(parts, index)
                .certificate
                .as_mut()
                .unwrap()
                .name
                .push('x')
        });
        assert_eq!(renamed, Violation::CertificateSignature);
    }
    assert_eq!(
        refusal(|parts| leaf(parts, 7).joined = 0),
        Violation::LeafSignature
    );
    let moved = refusal(|parts| {
        leaf(parts, 7).index = 8;
    });
    assert_eq!(moved, Violation::LeafSignature);
}

fn s2_s3_no_device_or_key_is_there_twice() {
    let twice = refusal(|parts| {
        let copy = wire::Leaf {
            index: 8,
            key_hash: vec![1; 32],
            ..leaf(parts, 1).clone()
        };
        parts.push(Part::Leaf(copy));
    });
    assert_eq!(twice, Violation::DuplicateDevice);
    assert_eq!(
        refusal(|it| node(it, 1, 3).key_hash = leaf(it, 0).key_hash.clone()),
        Violation::DuplicateKey
    );
}

/// A leaf that joined in the future would be unmerged for ever, and a node set then never stale.
fn s4_no_epoch_lies_in_the_future() {
    assert_eq!(
        refusal(|parts| leaf(parts, 1).joined = 99),
        Violation::EpochOrder
    );
    assert_eq!(
        refusal(|parts| node(parts, 1, 3).epoch = 99),
        Violation::EpochOrder
    );
    let signed_later = refusal(|parts| {
        let Some(wire::leaf::Terms::Path(terms)) = &mut leaf(parts, 7).terms else {
            panic!()
        };
        terms.epoch = 99;
    });
    assert_eq!(signed_later, Violation::EpochOrder);
}

fn s5_the_inviter_cannot_plant_a_key_in_a_node_that_it_is_not_below() {
    assert_eq!(
        refusal(|parts| node(parts, 2, 1).key_hash[0] ^= 1),
        Violation::Attestation
    );
    assert_eq!(
        refusal(|parts| node(parts, 2, 1).setter = 3),
        Violation::Attestation
    );
    assert_eq!(
        refusal(|parts| node(parts, 2, 1).setter = 6),
        Violation::Attestation
    );
    assert_eq!(
        refusal(|parts| node(parts, 1, 1).epoch += 1),
        Violation::Attestation
    );
}

/// Leaf 2 was sent the secret of the node above it, so that node must go when the leaf does.
fn s5_a_node_does_not_outlast_a_leaf_that_knows_its_secret() {
    let hidden =
        refusal(|parts| parts.retain(|part| !matches!(part, Part::Leaf(it) if it.index == 2)));
    assert_eq!(hidden, Violation::Attestation);
    for joined in [1, 6] {
        assert_eq!(
            refusal(|parts| *leaf(parts, 2) = outsider(2, joined)),
            Violation::Attestation
        );
    }
}

/// The old nodes' secrets may have been stolen from the leaf that has since been updated.
fn s6_a_node_is_not_older_than_an_update_below_it() {
    let (people, old) = sample();
    let new = people[6].commit(&old, vec![]);
    let stale = show(&people[0], &new, |parts| {
        let old_parts = &mut Vec::from_iter(old.parts().filter_map(|part| part.kind));
        for (level, index) in [(1, 3), (2, 1)] {
            *node(parts, level, index) = node(old_parts, level, index).clone();
        }
    });
    assert_eq!(stale, Err(Violation::StaleNode));
}

fn s7_nodes_lie_between_a_leaf_and_the_root_and_nothing_comes_twice() {
    for (level, index) in [(0, 9), (0, 1), (3, 0), (4, 0), (255, 0), (1, 4), (1, 2)] {
        let misplaced =
            refusal(|parts| node(parts, 1, 3).position = Position { level, index }.into());
        assert_eq!(misplaced, Violation::TreeShape, "{level} {index}");
    }
    assert_eq!(
        refusal(|parts| parts.push(Part::Leaf(outsider(1, 1)))),
        Violation::TreeShape
    );
    assert_eq!(
        refusal(|parts| parts.push(Part::Leaf(outsider(u32::MAX, 1)))),
        Violation::TreeShape
    );
    assert_eq!(
        refusal(|parts| parts.push(parts[0].clone())),
        Violation::TreeShape
    );
    assert_eq!(
        refusal(|parts| parts.push(parts[1].clone())),
        Violation::TreeShape
    );
}

fn s8_the_admins_are_members_and_no_member_is_revoked() {
    assert_eq!(
        refusal(|parts| roles(parts).admins.clear()),
        Violation::Admins
    );
    assert_eq!(
        refusal(|parts| roles(parts).admins.push(vec![1; 32])),
        Violation::Admins
    );
    let (people, state) = sample();
    let revoked = show(&people[0], &state, |it| {
        roles(it)
            .revoked
            .push(people[1].certificate.device().to_vec())
    });
    assert_eq!(revoked, Err(Violation::Revoked));
}

/// The most that a state can weigh: every leaf carries attestations.
#[test]
fn the_state_of_1000_members_who_have_all_committed_is_under_400_kb() {
    let (people, state) = group(16, 1_000);
    let full = people
        .iter()
        .fold(state, |state, person| person.commit(&state, vec![]));
    let bytes = wire::StateParts {
        parts: full.parts().collect(),
    }
    .encoded_len();
    println!("{bytes} bytes");
    assert!(bytes <= 400_000, "{bytes}");

    let next = people[500].commit(&full, vec![]);
    assert_eq!(
        next.changed_slots(Some(&full)).len(),
        4,
        "an update stores the head and one path"
    );
}
