//! Random operations on narrow trees, from seeds.

use std::collections::BTreeSet;

use rand::RngExt;
use sheaf_proto::{DeviceId, Hash, NoticeKind, Request, Revocation};

use super::*;
use sheaf_proto::Leaf;

use crate::{group::state::Secrets, store::Record};

sheaf_proto::on_every_suite!(the_invariant_holds_everybody_agrees_and_joiners_accept,);

/// What the runs have been through, so that the test cannot pass by doing little.
#[derive(Debug, Default)]
struct Seen {
    growths: u32,
    sheds: u32,
    reused_leaves: u32,
    unmerged_recipients: u32,
    blanking_repairs: u32,
    plain_repairs: u32,
    /// Members that had to open several renewals with one commit.
    renewal_chains: u32,
    deepest: u8,
}

fn the_invariant_holds_everybody_agrees_and_joiners_accept() {
    let mut seen = Seen::default();
    // The tree's logic is the same in every suite, so only the default one gets a long run.
    let default = sheaf_proto::testing::realm("test").suite().name() == "mm768";
    for seed in 0..if default { 18 } else { 2 } {
        println!("seed {seed}");
        run(seed, &mut seen);
    }
    println!("{seen:?}");
    let Seen {
        growths,
        sheds,
        reused_leaves,
        unmerged_recipients,
        blanking_repairs,
        plain_repairs,
        renewal_chains,
        deepest,
    } = seen;
    let counts = [
        growths,
        sheds,
        reused_leaves,
        unmerged_recipients,
        blanking_repairs,
        plain_repairs,
        renewal_chains,
    ];
    assert!(growths > 0 && blanking_repairs + plain_repairs > 0);
    assert!(!default || counts.iter().all(|&count| count >= 10) && deepest >= 4);
}

fn run(seed: u64, seen: &mut Seen) {
    let mut room = Room::new(2 + seed as u32 % 3, 1, seed);
    let mut knowers: BTreeMap<Hash, BTreeSet<DeviceId>> = BTreeMap::new();
    let (mut used_leaves, mut rows, mut saved) = (BTreeSet::from([0]), BTreeMap::new(), None);
    for step in 0..60 {
        let sound = renew_some(&mut room);
        check_storage(&room.members[0].group, &mut saved, &mut rows);
        let (before, growing) = (room.state.clone(), step % 30 < 12);
        let (by, operations, guests) = choose(&mut room, growing);
        let commit = room.make(by, operations, &guests);
        let all_open = sound && room.closed().is_empty();
        let victims: Vec<_> = match room.rng.random_ratio(1, 8) {
            true => (0..room.members.len())
                .filter(|_| room.rng.random())
                .collect(),
            false => Vec::new(),
        };
        room.append(&commit, guests, &victims);

        let (state, core) = (room.state.clone(), commit.verified.core());
        PublicState::verify_for_joiner(state.realm(), state.parts(), &commit.header).unwrap();
        if all_open && victims.is_empty() {
            room.assert_one_epoch();
            check_message(&mut room);
        }
        check_invariant(&room, &mut knowers);
        check_storage(&room.members[0].group, &mut saved, &mut rows);

        seen.growths += u32::from(state.tree().depth() > before.tree().depth());
        seen.sheds += u32::from(state.tree().depth() < before.tree().depth());
        seen.deepest = seen.deepest.max(state.tree().depth());
        for leaf in &commit.verified.changes().added {
            seen.reused_leaves += u32::from(!used_leaves.insert(leaf.index()));
        }
        let is_unmerged = |leaf: &&Leaf| {
            let own_share = core.path.is_some()
                && state.tree().recipient_for(core.sender, leaf.index()) == Some(leaf.position());
            let mut above = state
                .tree()
                .path(leaf.index())
                .filter_map(|at| state.tree().node(at));
            own_share && above.any(|node| node.is_unmerged(leaf)) && leaf.joined() < state.epoch()
        };
        seen.unmerged_recipients += state.tree().leaves().filter(is_unmerged).count() as u32;
        let opens_several = |leaf: &&Leaf| {
            commit
                .verified
                .renewers()
                .above(state.realm(), leaf.index())
                .len()
                > 1
        };
        seen.renewal_chains += state.tree().leaves().filter(opens_several).count() as u32;
        seen.blanking_repairs += u32::from(core.repair.as_ref().is_some_and(|it| it.blanks));
        seen.plain_repairs += u32::from(core.repair.as_ref().is_some_and(|it| !it.blanks));
    }
    // Each device that is still locked out needs one repair at most.
    for index in room.closed() {
        if !room.members[index].group.is_open() {
            room.run(index, vec![], vec![]);
        }
    }
    room.assert_one_epoch();
}

/// Says whether all of the renewals are honest.
fn renew_some(room: &mut Room) -> bool {
    let mut sound = true;
    for _ in 0..room.rng.random_range(0..5) {
        let by = room.rng.random_range(0..room.members.len());
        if room.members[by].group.should_renew(NOW) {
            let honest = !room.rng.random_ratio(1, 30);
            sound &= honest;
            if honest {
                room.renew(by)
            } else {
                room.bad_renewal(by)
            }
        }
    }
    sound
}

fn choose(room: &mut Room, growing: bool) -> (usize, Vec<Kind>, Vec<Guest>) {
    let (size, state) = (room.members.len(), room.state.clone());
    let closed = room.closed();
    let is_admin = |member: &Member| state.is_admin(member.me.certificate.account());
    let by = match room.rng.random_range(0..4) {
        _ if !closed.is_empty() && room.rng.random_ratio(2, 3) => closed[0],
        0 | 1 => room.members.iter().position(is_admin).unwrap(),
        _ => room.rng.random_range(0..size),
    };
    let admin = is_admin(&room.members[by]);
    let mut operations = Vec::new();
    for (index, member) in room
        .members
        .iter()
        .enumerate()
        .filter(|(index, _)| *index != by)
    {
        if !room.rng.random_ratio(if growing { 1 } else { 6 }, 30) {
            continue;
        }
        let (leaf, signer) = (member.group.leaf().unwrap(), &member.me.signer);
        let request = match room.rng.random_range(0..3) {
            0 if admin => {
                operations.push(room.removal(index));
                continue;
            }
            1 => Request::Revocation(Revocation::issue(
                state.realm(),
                &*member.account,
                signer.public_key(),
            )),
            _ => Request::verify(&state, &NoticeKind::Leave.sign(&state, leaf, &**signer)).unwrap(),
        };
        operations.extend(request.operation(&state).unwrap().kind);
    }
    let adds = if admin {
        room.rng.random_range(0..if growing { 6 } else { 2 })
    } else {
        0
    };
    (by, operations, room.guests(adds))
}

/// A node's secret is known only to devices whose leaves are now below it, counting every secret
/// that any device has ever held. And a device holds no key that the tree has lost.
fn check_invariant(room: &Room, knowers: &mut BTreeMap<Hash, BTreeSet<DeviceId>>) {
    let (tree, realm) = (room.state.tree(), room.state.realm());
    for Member { me, group, .. } in &room.members {
        for key in &group.secrets.path {
            assert!(key.is_in(tree));
            if knowers
                .entry(key.hash)
                .or_default()
                .insert(me.certificate.device())
            {
                let public = realm.scheme(KeyKind::Tree).public_key(&key.seed);
                assert_eq!(public, room.keys[&key.position]);
            }
        }
    }
    for (position, _) in tree.nodes() {
        let below = tree
            .leaves()
            .filter(|leaf| tree.path(leaf.index()).any(|at| at == position));
        let below: BTreeSet<_> = below.map(|leaf| leaf.certificate().device()).collect();
        assert!(
            knowers[tree.key_hash(position).unwrap()].is_subset(&below),
            "{position:?}"
        );
    }
    assert!(
        room.removed
            .iter()
            .all(|member| member.group.secrets == Secrets::default())
    );
}

fn check_message(room: &mut Room) {
    let by = room.rng.random_range(0..room.members.len());
    let (sealed, sender) = (
        room.seal(by, "hello"),
        room.members[by].me.certificate.clone(),
    );
    for member in &mut room.members {
        assert_eq!(member.group.open(&sealed).unwrap().sender, sender);
    }
}

/// Storing only what changed gives the same rows as storing all, and they give the same group.
fn check_storage(group: &Group, saved: &mut Option<Group>, rows: &mut BTreeMap<Vec<u8>, Record>) {
    for row in group.changed_rows(saved.replace(group.clone()).as_ref()) {
        match row.record {
            Some(record) => rows.insert(row.key, record),
            None => rows.remove(&row.key),
        };
    }
    let all: BTreeSet<_> = group
        .changed_rows(None)
        .into_iter()
        .map(|row| row.key)
        .collect();
    assert!(rows.keys().eq(&all));
    let loaded = Group::from_rows(
        group.public.realm(),
        group.leaf,
        rows.clone().into_iter().collect(),
    )
    .unwrap();
    assert_eq!(
        (loaded.public.context(), loaded.public.tag()),
        (group.public.context(), group.public.tag())
    );
    assert!(loaded.secrets == group.secrets && loaded.chains.0 == group.chains.0);
    assert_eq!(loaded.counters, group.counters);
}
