//! Renewals, honest and hostile. `random` mixes them with everything else.

use sheaf_proto::Violation;

use super::*;

sheaf_proto::on_every_suite!(
    a_member_opens_one_share_a_level_however_many_have_renewed,
    messages_and_backlogs_that_were_sealed_before_a_renewal_still_open,
    one_repair_undoes_bad_renewals_for_everybody_and_each_victim_names_one,
    only_a_renewal_that_the_device_never_made_is_a_duplicate,
);

fn a_member_opens_one_share_a_level_however_many_have_renewed() {
    let mut room = Room::new(3, 27, 0);
    let (epoch, context) = (room.state.epoch(), room.state.context());
    (0..27).for_each(|by| room.renew(by));
    assert_eq!((room.state.epoch(), room.state.context()), (epoch, context));
    let guests = room.guests(1);
    let commit = room.run(0, vec![], guests);
    room.assert_one_epoch();
    assert!(commit.verified.core().path.is_some());
    let opened = |leaf| commit.verified.renewers().above(room.state.realm(), leaf);
    // The commit has replaced the nodes of 0 to 2, and the upper node of 3 to 8.
    let expected = [&[][..], &[5], &[11, 17], &[17], &[17], &[]];
    assert_eq!([1, 3, 9, 11, 15, 17].map(opened), expected);
}

fn messages_and_backlogs_that_were_sealed_before_a_renewal_still_open() {
    let mut room = Room::new(2, 4, 0);
    let seal_backlog = |room: &mut Room| {
        room.with_keys(0, |member, keys, rng| {
            let leaf = member.group.public.tree().leaf(1).unwrap();
            member
                .group
                .seal_backlog(&wire::Backlog::default(), &[leaf], keys, rng)
        })
    };
    let (message, before) = (room.seal(0, "hello"), seal_backlog(&mut room));
    room.renew(1);
    room.renew(0);
    let after = seal_backlog(&mut room);
    let reader = &mut room.members[1].group;
    assert!(reader.open(&message).is_ok());
    assert!(
        [before, after]
            .iter()
            .all(|it| reader.open_backlog(0, it).is_some())
    );

    room.run(3, vec![], vec![]);
    let held = &room.members[1].group.secrets.path;
    assert!(held.iter().all(|key| key.is_in(room.state.tree())));
}

fn one_repair_undoes_bad_renewals_for_everybody_and_each_victim_names_one() {
    let mut room = Room::new(2, 16, 0);
    room.bad_renewal(0);
    room.bad_renewal(4);
    // This honest one is encrypted to a node that nobody else can open.
    room.renew(6);
    let commit = room.make(15, vec![], &[]);
    let blamed = |member: usize| {
        let (mut group, leaf) = (room.members[member].group.clone(), member as u32);
        let shares = room.renewal_shares(&commit, leaf);
        let applied = group.receive_commit(&commit.header, &commit.share(leaf), &shares);
        let named = applied.unwrap().bad_renewer?;
        room.members
            .iter()
            .position(|it| it.me.certificate == named)
    };
    assert_eq!(
        [1, 3, 5, 7, 9].map(blamed),
        [Some(0), Some(0), Some(4), None, None]
    );
    room.append(&commit, vec![], &[]);
    assert_eq!(room.closed(), [1, 2, 3, 5]);

    // So is this one, which comes before the repair.
    room.renew(7);
    room.run(1, vec![], vec![]);
    room.assert_one_epoch();
    room.run(9, vec![], vec![]);
    room.assert_one_epoch();
}

fn only_a_renewal_that_the_device_never_made_is_a_duplicate() {
    let mut room = Room::new(2, 4, 0);
    let mut backup = room.members[1].group.clone();
    let (first, body) = room.make_renewal(1);
    let (second, _) = room.make_renewal(1);
    let rows = room.members[1].group.changed_rows(None).into_iter();
    let rows = rows
        .filter_map(|row| Some((row.key, row.record?)))
        .collect();
    room.members[1].group = Group::from_rows(room.state.realm(), 1, rows).unwrap();
    room.append_renewal(&first, body);
    assert_eq!(backup.receive_renewal(&first), Ok(Author::Duplicate));
    assert!(room.members[1].group.has_leaf_key() && !backup.has_leaf_key());
    assert_eq!(
        backup.receive_renewal(&second),
        Err(Violation::RenewedTwice)
    );
    room.run(0, vec![], vec![]);
    room.assert_one_epoch();
}
