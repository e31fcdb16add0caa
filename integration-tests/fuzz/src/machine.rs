//! The state machine: the input chooses who does what, and what is done to it on the way.
//!
//! A step is four bytes: the action, who takes it, whom it is about, and the mischief.
//! [`Table::judge`] and [`Table::deliver`] hold the invariants that every commit is held to.

use prost::Message;
use rand::{SeedableRng, rngs::StdRng};
use sheaf_proto::{RENEWALS, wire};
use sheaf_sdk::testing::{Group, Proposal};

use crate::{
    mutate,
    table::{CAST, DEVICES, TABLE, Table, unrelated_repair_key},
};

crate::declare! {
    state_machine, 900, [
        // The tree grows a level, everybody talks, and it sheds the level again.
        [2, 0, 4, 0, 2, 1, 5, 0, 0, 4, 0, 0, 10, 5, 0, 0, 6, 1, 5, 0, 5, 2, 4, 0],
        // A share goes missing twice, and is repaired.
        [0, 0, 1, 1, 10, 2, 0, 0, 0, 1, 0, 0, 4, 0, 2, 0, 0, 1, 3, 1, 0, 3, 0, 0],
        // Roles change, and the last admin leaves.
        [7, 0, 1, 0, 8, 1, 0, 0, 9, 1, 0, 0, 2, 3, 4, 0, 5, 4, 1, 0, 1, 2, 0, 0],
        // Three renew, one of them talks, and an add covers them. The joiner renews too.
        [200, 1, 0, 0, 200, 2, 0, 0, 200, 3, 0, 0, 10, 2, 0, 0, 2, 0, 4, 0, 200, 4, 0, 0],
    ];
}

const STEPS: usize = 16;

/// Accepts an input if it has steps, and all of them took effect.
fn state_machine(input: &[u8]) -> bool {
    let mut table = TABLE.clone();
    let steps = input.as_chunks().0.iter().take(STEPS);
    let effects = Vec::from_iter(steps.map(|step| take_step(&mut table, *step).is_some()));
    assert_heals(&mut table);
    !effects.is_empty() && !effects.contains(&false)
}

fn take_step(table: &mut Table, step: [u8; 4]) -> Option<()> {
    let [action, actor, subject, mischief] = step;
    let (actor, subject) = (usize::from(actor) % DEVICES, usize::from(subject) % DEVICES);
    let mut rng = StdRng::seed_from_u64(u32::from_le_bytes(step).into());
    if action >= 200 {
        return renew(table, actor, (mischief % 4 > 1).then_some(&mut rng));
    } else if action % 12 >= 10 {
        return talk(table, actor, (mischief % 4 > 1).then_some(&mut rng));
    }
    let proposal = table.proposal(action % 12, subject);
    let mut commit = table.commit(actor, &proposal)?;
    let (header, body) = (commit.header.as_mut()?, commit.body.as_mut()?);
    match mischief % 8 {
        0 | 1 | 7 => {
            let victim = (mischief % 8 == 1).then_some(subject);
            assert!(table.deliver(&commit, victim), "an honest commit is valid");
            assert!(table.machines[actor].as_ref().is_some_and(Group::is_open));
            return Some(());
        }
        2 => *header = Message::decode(&mutate(&header.encode_to_vec(), &mut rng)[..]).ok()?,
        3 => *body = Message::decode(&mutate(&body.encode_to_vec(), &mut rng)[..]).ok()?,
        4 | 5 => {
            *header = table.sign_core(&mutate(&header.core, &mut rng));
            body.repair_key = unrelated_repair_key();
        }
        // The commit is lost, and its maker remembers it.
        _ => return None,
    }
    table.deliver(&commit, None).then_some(())
}

/// Turns renewals on first, if they are off.
fn renew(table: &mut Table, sender: usize, mischief: Option<&mut StdRng>) -> Option<()> {
    if let features @ 1.. = RENEWALS & !table.state.features() {
        let commit = table.commit(
            sender,
            &Proposal {
                features,
                ..Proposal::default()
            },
        )?;
        assert!(table.deliver(&commit, None));
    }
    let mut renewal = table.renewal(sender)?;
    if let Some(rng) = mischief {
        renewal = Message::decode(&mutate(&renewal.encode_to_vec(), rng)[..]).ok()?;
    }
    table.deliver_renewal(renewal)
}

/// Everybody for whom the epoch is open reads a message, unless it was altered.
fn talk(table: &mut Table, sender: usize, mischief: Option<&mut StdRng>) -> Option<()> {
    let (content, mut rng) = (
        wire::Content {
            time: 1,
            ..wire::Content::default()
        },
        table.rng(),
    );
    let machine = table.machines[sender].as_ref()?;
    let sealed = machine.seal(&CAST[sender], [1; 16].into(), &content, &mut rng)?;
    let delivered = match mischief {
        Some(rng) => Message::decode(&mutate(&sealed.encode_to_vec(), rng)[..]).ok()?,
        None => sealed.clone(),
    };
    let signed = |it: &wire::SealedMessage| wire::SealedMessage {
        quiet: false,
        ..it.clone()
    };
    for machine in table.machines.iter_mut().flatten() {
        let before = machine.clone();
        match machine.open(&delivered) {
            Ok(opened) => {
                assert!(
                    signed(&delivered) == signed(&sealed)
                        && opened.sender == CAST[sender].certificate
                );
                assert_eq!(opened.content, content.encode_to_vec());
            }
            Err(_) => {
                assert!(delivered != sealed || !machine.is_open());
                assert!(machine.changed_rows(Some(&before)).is_empty());
            }
        }
    }
    (delivered == sealed).then_some(())
}

/// Whatever has happened, the epoch is open to all once each closed member has repaired once.
fn assert_heals(table: &mut Table) {
    let mut repaired = [false; DEVICES];
    let is_closed = |it: &Option<Group>| it.as_ref().is_some_and(|it| !it.is_open());
    while let Some(device) = table.machines.iter().position(is_closed) {
        assert!(
            !std::mem::replace(&mut repaired[device], true),
            "{device} repairs twice"
        );
        let commit = table.commit(device, &Default::default()).unwrap();
        assert!(table.deliver(&commit, None));
    }
}
