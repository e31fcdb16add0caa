//! Attacks on the key schedule, on welcomes and on repairs.

use prost::Message;
use sheaf_crypto::{
    SecretBytes,
    suite::{Block, BlockShape},
};
use sheaf_proto::{Draft, Violation, header_message};

use super::*;
use crate::group::{
    path::Path,
    schedule::{EpochSecrets, joiner_secret},
};

sheaf_proto::on_every_suite!(
    the_welcome_of_an_add_that_lost_a_race_does_not_open_the_epoch_that_won,
    an_inviter_cannot_put_a_joiner_into_the_real_epoch_under_a_false_roster,
    a_fellow_joiner_cannot_change_the_profile,
    w1_a_welcome_is_only_for_those_whom_its_commit_adds,
    a_device_that_has_lost_its_key_package_joins_by_a_repair,
    a_path_secret_that_does_not_give_the_keys_in_the_tree_opens_nothing,
    one_repair_undoes_one_bad_commit_for_everybody,
    a_provoked_repair_gives_nothing_to_an_old_repair_key_and_a_stolen_leaf,
    a_commit_that_the_relay_refused_is_still_followed_if_it_turns_up,
    a_relay_that_drops_commits_cannot_make_a_device_believe_in_a_clone,
    a_rejected_commit_changes_nothing,
);

fn welcome_plaintext(commit: &Accepted, guest: &Guest) -> SecretBytes {
    let state = commit.verified.state();
    let scheme = state.realm().scheme(KeyKind::Welcome);
    scheme
        .decrypt(
            &guest.secrets.welcome,
            &commit.welcome_share(guest),
            &state.context(),
        )
        .unwrap()
}

fn joiner_in(plaintext: &SecretBytes) -> Secret {
    Secret::from_slice(&plaintext.expose()[..32]).unwrap()
}

/// Two adds without a path start from one init secret and have the same commit secret.
fn the_welcome_of_an_add_that_lost_a_race_does_not_open_the_epoch_that_won() {
    let mut room = Room::new(2, 2, 0);
    let (loser, winner) = (room.guests(1), room.guests(1));
    let lost = room.make(0, vec![], &loser);
    room.run(0, vec![], winner);
    room.assert_one_epoch();

    let joiner = joiner_in(&welcome_plaintext(&lost, &loser[0]));
    assert!(EpochSecrets::confirmed(&joiner, lost.verified.state()).is_some());
    assert!(EpochSecrets::confirmed(&joiner, &room.state).is_none());
}

/// The inviter shows a state without one of the members, and sends the real epoch's secret and tag.
fn an_inviter_cannot_put_a_joiner_into_the_real_epoch_under_a_false_roster() {
    let mut room = Room::new(4, 3, 0);
    let guests = room.guests(1);
    let real = room.make(0, vec![], &guests);
    let mut shown = room.make(0, vec![room.removal(2)], &guests);
    let (inviter, guest) = (&room.members[0].me, &guests[0]);

    let (real_plaintext, shown_plaintext) = (
        welcome_plaintext(&real, guest),
        welcome_plaintext(&shown, guest),
    );
    let message = [
        &real_plaintext.expose()[..32],
        &shown_plaintext.expose()[32..],
    ]
    .concat();
    let block = Block {
        message: &message,
        keys: vec![&guest.bundle.welcome_key[..]],
    };
    let (scheme, context) = (
        inviter.realm.scheme(KeyKind::Welcome),
        shown.verified.state().context(),
    );
    shown.body.welcome = scheme.encrypt(&[block], &context, &mut room.rng).unwrap();
    shown.header.tag = real.header.tag.clone();
    shown.header.signature = inviter.signer.sign(&header_message(
        &inviter.realm,
        &inviter.certificate,
        &shown.header,
    ));
    shown.verified = room.state.verify(&shown.header).unwrap();

    let welcome = shown.verify_welcome(&guest.me).unwrap();
    assert!(
        !welcome
            .join(Some(&guest.secrets), &shown.welcome_share(guest))
            .group
            .is_open()
    );
}

fn a_fellow_joiner_cannot_change_the_profile() {
    let mut room = Room::new(4, 1, 0);
    let guests = room.guests(2);
    let commit = room.make(0, vec![], &guests);
    let state = commit.verified.state();
    let mut plaintext = welcome_plaintext(&commit, &guests[0]).expose().to_vec();
    let mut join = |plaintext: &[u8]| {
        let block = Block {
            message: plaintext,
            keys: vec![&guests[1].bundle.welcome_key[..]],
        };
        let share = state.realm().scheme(KeyKind::Welcome).encrypt(
            &[block],
            &state.context(),
            &mut room.rng,
        );
        commit
            .verify_welcome(&guests[1].me)
            .unwrap()
            .join(Some(&guests[1].secrets), &share.unwrap())
            .profile
    };
    assert!(join(&plaintext).is_some());
    let title = plaintext.windows(5).position(|it| it == b"title").unwrap();
    plaintext[title] = b'T';
    assert_eq!(join(&plaintext), None);
}

fn w1_a_welcome_is_only_for_those_whom_its_commit_adds() {
    let mut room = Room::new(2, 2, 0);
    let guests = room.guests(2);
    let commit = room.make(0, vec![], &guests[..1]);
    for uninvited in [&guests[1].me, &room.members[1].me] {
        assert_eq!(
            commit.verify_welcome(uninvited).err(),
            Some(Violation::NotInvited)
        );
    }
}

fn a_device_that_has_lost_its_key_package_joins_by_a_repair() {
    let mut room = Room::new(2, 3, 0);
    let guest = room.guests(1).remove(0);
    let commit = room.make(0, vec![], std::slice::from_ref(&guest));
    room.append(&commit, vec![], &[]);
    let Joined { group, .. } = commit
        .verify_welcome(&guest.me)
        .unwrap()
        .join(None, &commit.welcome_share(&guest));
    room.members.push(Member {
        me: guest.me,
        account: guest.account,
        group,
    });
    assert_eq!(room.closed(), [3]);
    room.run(3, vec![], vec![]);
    room.assert_one_epoch();
}

fn a_path_secret_that_does_not_give_the_keys_in_the_tree_opens_nothing() {
    let mut room = Room::new(2, 4, 0);
    let commit = room.run(0, vec![], vec![]);
    let (realm, context) = (room.state.realm(), room.state.context());
    let open = |share: &[u8]| {
        Path::open(
            &room.state,
            (0, 1),
            &room.members[1].group.secrets.path,
            share,
            &context,
        )
    };
    assert!(open(&commit.share(1)).is_some());
    let block = Block {
        message: &[7; 32],
        keys: vec![&room.keys[&Position::from(1)][..]],
    };
    let scheme = realm.scheme(KeyKind::Tree);
    let batch = scheme
        .encrypt(&[block], &context, &mut rand::rng())
        .unwrap();
    let shape = BlockShape {
        recipients: 1,
        message_len: 32,
    };
    let share = scheme.extract(&batch, &[shape], 0).unwrap();
    let leaf_key = &room.members[1].group.secrets.path[0];
    assert!(scheme.decrypt(&leaf_key.seed, &share, &context).is_ok() && open(&share).is_none());
}

fn one_repair_undoes_one_bad_commit_for_everybody() {
    let mut room = Room::new(2, 8, 0);
    room.bad_update(0, &[1, 2, 3, 6]);
    assert_eq!(room.closed(), [1, 2, 3, 6]);
    // From the other half of the tree, so that its path does not replace the bad nodes.
    room.run(6, vec![], vec![]);
    room.assert_one_epoch();
    room.run(7, vec![], vec![]);
    room.assert_one_epoch();
}

/// The relay provokes a repair, holds the repair key that a removed device knew, and later steals
/// one leaf key, which gives it the repair's commit secret.
fn a_provoked_repair_gives_nothing_to_an_old_repair_key_and_a_stolen_leaf() {
    let mut room = Room::new(4, 4, 0);
    let (_, known_to_removed) = room.members[3].group.secrets.repair.clone().unwrap();
    let removal = room.make(0, vec![room.removal(3)], &[]);
    room.append(&removal, vec![], &[1]);
    room.run(0, vec![], vec![]);
    let (before, (_, current)) = (
        room.state.clone(),
        room.members[2].group.secrets.repair.clone().unwrap(),
    );
    let commit = room.run(1, vec![], vec![]);
    room.assert_one_epoch();

    let (realm, context) = (before.realm(), room.state.context());
    let stolen = &room.members[2].group.secrets.path[0].seed;
    let commit_secret = realm
        .scheme(KeyKind::Tree)
        .decrypt(stolen, &commit.share(2), &context)
        .unwrap();
    let opens = |init: &Secret| {
        let joiner = joiner_secret(init, &joiner_in(&commit_secret), &context);
        EpochSecrets::confirmed(&joiner, &room.state).is_some()
    };
    let repair = wire::Core::decode(&*commit.header.core)
        .unwrap()
        .repair
        .unwrap();
    let inits = |key: &Secret| -> Vec<Secret> {
        let (scheme, shape) = (
            realm.scheme(KeyKind::Repair),
            [Draft::repair_shape(repair.blanks)],
        );
        let shares = (0..2).flat_map(|index| scheme.extract(&repair.ciphertext, &shape, index));
        shares
            .flat_map(|it| scheme.decrypt(key, &it, &before.repair_context(1)))
            .map(|it| joiner_in(&it))
            .collect()
    };
    assert!(
        opens(&inits(&current)[0]),
        "with the key that members have erased, the attack would work"
    );
    assert!(!opens(&Secret::zero()));
    assert!(inits(&known_to_removed).is_empty());
    assert!(
        room.members
            .iter()
            .all(|it| it.group.secrets.repair.as_ref().unwrap().0 == room.state.epoch())
    );
}

fn a_commit_that_the_relay_refused_is_still_followed_if_it_turns_up() {
    let mut room = Room::new(2, 3, 0);
    let backup = room.members[1].group.clone();
    let refused = room.make(1, vec![], &[]);
    room.make(1, vec![], &[]);
    let rows = room.members[1]
        .group
        .changed_rows(None)
        .into_iter()
        .map(|it| (it.key, it.record.unwrap()));
    room.members[1].group = Group::from_rows(room.state.realm(), 1, rows.collect()).unwrap();
    room.append(&refused, vec![], &[]);
    room.assert_one_epoch();
    assert!(room.members[1].group.secrets.own_commits.is_empty());

    let mut restored = backup;
    assert_eq!(
        restored
            .receive_commit(&refused.header, &[], &[])
            .unwrap()
            .author,
        Author::Duplicate
    );
    assert!(!restored.is_open());
}

fn a_relay_that_drops_commits_cannot_make_a_device_believe_in_a_clone() {
    let mut room = Room::new(2, 2, 0);
    let first = room.make(1, vec![], &[]);
    for _ in 0..commit::OWN_COMMITS {
        room.make(1, vec![], &[]);
    }
    let group = &mut room.members[1].group;
    assert_eq!(group.secrets.own_commits.len(), commit::OWN_COMMITS);
    let applied = group.receive_commit(&first.header, &[], &[]).unwrap();
    assert_eq!((applied.author, group.is_open()), (Author::Me(None), false));
}

fn a_rejected_commit_changes_nothing() {
    let mut room = Room::new(2, 3, 0);
    room.make(1, vec![], &[]);
    let mut commit = room.make(0, vec![], &[]);
    commit.header.tag[0] ^= 1;
    let (before, group) = (room.members[1].group.clone(), &mut room.members[1].group);
    assert_eq!(
        group
            .receive_commit(&commit.header, &commit.share(1), &[])
            .err(),
        Some(Violation::HeaderSignature)
    );
    assert!(group.changed_rows(Some(&before)).is_empty());
}
