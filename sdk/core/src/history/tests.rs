use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering::Relaxed},
};

use sheaf_proto::wire;

use super::History;
use crate::{
    GroupId,
    records::{
        event::{StoredEvent, What},
        history::StoredMessage,
        wire::Wire,
    },
    transaction::Transaction,
};

fn message(number: u8, lifetime: u64) -> StoredMessage {
    let post = wire::Post {
        text: "hello".into(),
        lifetime,
        ..Default::default()
    };
    StoredMessage {
        id: [number; 16].into(),
        sender: "bob".into(),
        account: [2; 32].into(),
        trusted: true,
        time: 0,
        edited: false,
        resent: false,
        post: Some(Wire(post)),
        event: None,
        expires: None,
        failure: None,
        part: None,
        received: None,
        received_own: None,
        shared: false,
        evidence: None,
        position: 0,
    }
}

#[test]
fn reading_deleting_and_disappearing_each_take_from_the_unread_once() {
    let (time, group) = (Arc::new(AtomicU64::new(0)), GroupId::from([1; 16]));
    let tx = &mut Transaction::in_memory(time.clone());
    let mut history = History::load(&tx.vault, [1; 32].into(), "alice").unwrap();
    for number in 1..=6 {
        history
            .post(
                tx,
                group,
                number.into(),
                message(number, u64::from(number % 2) * 60),
            )
            .unwrap();
    }
    let unread = |tx: &Transaction| History::activity(&tx.vault, group).unwrap().unread;
    history.read_up_to(&mut tx.vault, group, 2).unwrap();
    assert_eq!(unread(tx), 4);
    history
        .blank(tx, group, History::message_at(&tx.vault, 3).unwrap())
        .unwrap();
    assert_eq!(unread(tx), 3);
    let what = What::Edited([5; 16].into());
    history.push_event(
        &mut tx.vault,
        &StoredEvent {
            conversation: group,
            seq: 7,
            time: 0,
            what,
        },
    );

    assert_eq!(history.until_expiry(tx), Some(60));
    time.store(60, Relaxed);
    assert_eq!(history.expire(tx).unwrap().len(), 3);
    assert_eq!((unread(tx), history.until_expiry(tx)), (2, None));
    let events = History::events_in(&tx.vault, &[group], 0, 10).unwrap();
    assert_eq!(Vec::from_iter(events.iter().map(|it| it.0)), [2, 4, 6]);
    assert_eq!(
        History::positions_before(&tx.vault, group, u64::MAX, 10).unwrap(),
        [6, 4, 2]
    );
}
