use sheaf_proto::limits;

use super::*;

sheaf_proto::on_every_suite!(
    a_message_opens_once_and_only_as_it_was_sent,
    a_member_cannot_send_in_anothers_name,
    a_run_of_messages_is_authentic_only_up_to_a_forgery_or_a_repeat,
    withheld_messages_are_counted_within_and_across_epochs,
    a_joiner_notices_that_the_first_message_of_an_older_member_was_withheld,
    a_repeated_counter_drops_nothing_and_a_repeated_key_repeats_no_nonce,
    a_sender_stops_at_the_end_of_its_chain,
    padding_hides_exact_lengths_and_keeps_the_longest_text_in_bounds,
);

/// Seals a message, which its sender then reads back.
fn send(room: &mut Room, by: usize) -> wire::SealedMessage {
    let sealed = room.seal(by, "hello");
    let sender = &mut room.members[by];
    sender.group.open_as(&sender.me, &sealed).unwrap();
    sealed
}

fn a_message_opens_once_and_only_as_it_was_sent() {
    let mut room = Room::new(2, 3, 0);
    let sealed = send(&mut room, 0);
    let reader = &mut room.members[1].group;
    let changes: [fn(&mut wire::SealedMessage); 8] = [
        |it| it.epoch += 1,
        |it| it.sender = 2,
        |it| it.sender = u32::MAX,
        |it| it.generation += 1,
        |it| it.generation = limits::GENERATIONS,
        |it| it.id[0] ^= 1,
        |it| it.ciphertext[20] ^= 1,
        |it| it.ciphertext.clear(),
    ];
    let before = reader.clone();
    for change in changes {
        let mut changed = sealed.clone();
        change(&mut changed);
        assert_eq!(reader.open(&changed).err(), Some(Unreadable));
        assert!(reader.changed_rows(Some(&before)).is_empty());
    }
    assert_eq!(reader.open(&sealed).unwrap().skipped, 0);
    assert_eq!(reader.open(&sealed).err(), Some(Unreadable));
}

fn a_member_cannot_send_in_anothers_name() {
    let mut room = Room::new(2, 3, 0);
    // Every member can derive every sender's keys.
    room.members[2].group.leaf = 0;
    let forged = room.seal(2, "I resign");
    assert_eq!(room.members[1].group.open(&forged).err(), Some(Unreadable));
    // Neither the one named nor the forger, whose key knows the signature, takes it.
    for at in [0, 2] {
        let reader = &mut room.members[at];
        let opened = reader.group.open_as(&reader.me, &forged);
        assert_eq!(opened.err(), Some(Unreadable));
    }
    let real = send(&mut room, 0);
    assert!(room.members[1].group.open(&real).is_ok());
}

fn a_run_of_messages_is_authentic_only_up_to_a_forgery_or_a_repeat() {
    let mut room = Room::new(2, 3, 0);
    let own = room.seal(1, "own");
    let real = Vec::from_iter((0..20).map(|_| send(&mut room, 0)));
    room.members[0].group.leaf = 2;
    let forged = room.seal(0, "I resign");
    let reader = &room.members[1];
    for (at, odd) in [(0, &forged), (9, &forged), (20, &forged), (9, &real[3])] {
        let run = [
            std::slice::from_ref(&own),
            &real[..at],
            std::slice::from_ref(odd),
            &real[at..],
        ]
        .concat();
        assert_eq!(reader.group.authenticate(&reader.me, &run).len(), 1 + at);
    }
}

fn withheld_messages_are_counted_within_and_across_epochs() {
    let mut room = Room::new(2, 2, 0);
    let [_, _, third, _] = [(); 4].map(|()| send(&mut room, 0));
    assert_eq!(room.members[1].group.open(&third).unwrap().skipped, 2);
    room.run(1, vec![], vec![]);
    let fifth = send(&mut room, 0);
    assert_eq!(room.members[1].group.open(&fifth).unwrap().skipped, 1);

    let guests = room.guests(1);
    room.run(0, vec![], guests);
    let sixth = send(&mut room, 0);
    assert_eq!(
        room.members[2].group.open(&sixth).unwrap().skipped,
        0,
        "a joiner has missed nothing"
    );
}

fn a_joiner_notices_that_the_first_message_of_an_older_member_was_withheld() {
    let mut room = Room::new(2, 2, 0);
    let guests = room.guests(1);
    room.run(0, vec![], guests);
    send(&mut room, 0);
    room.run(1, vec![], vec![]);
    let second = send(&mut room, 0);
    assert_eq!(room.members[2].group.open(&second).unwrap().skipped, 1);
}

fn a_repeated_counter_drops_nothing_and_a_repeated_key_repeats_no_nonce() {
    let mut room = Room::new(2, 2, 0);
    let (first, again) = (room.seal(0, "hello"), room.seal(0, "hello"));
    assert_eq!(first.generation, again.generation);
    assert_ne!(first.ciphertext[..12], again.ciphertext[..12]);

    // The sender never read its message back, as if it had been restored from a backup.
    room.members[1].group.open(&first).unwrap();
    room.run(1, vec![], vec![]);
    let repeated = send(&mut room, 0);
    assert_eq!(room.members[1].group.open(&repeated).unwrap().skipped, 0);
}

fn a_sender_stops_at_the_end_of_its_chain() {
    let mut room = Room::new(2, 2, 0);
    let chains = &mut room.members[0].group.chains;
    let (_, erasure) = chains.find(0, limits::GENERATIONS - 2).unwrap();
    chains.erase(erasure);
    let last = send(&mut room, 0);
    assert!(!room.members[0].group.can_seal());
    assert!(room.members[1].group.open(&last).is_ok());
    room.run(0, vec![], vec![]);
    assert!(room.members[0].group.can_seal());
}

fn padding_hides_exact_lengths_and_keeps_the_longest_text_in_bounds() {
    let mut room = Room::new(2, 2, 0);
    let mut sizes: Vec<_> = (1..=100)
        .map(|len| room.seal(0, &"x".repeat(len)).ciphertext.len())
        .collect();
    sizes.dedup();
    assert!(sizes.len() <= 5, "{sizes:?}");
    assert!(
        room.seal(0, &"x".repeat(limits::TEXT_BYTES))
            .ciphertext
            .len()
            <= limits::MESSAGE_BYTES
    );
}
