//! Several messages in one `Submit`.

use sheaf_proto::{
    Reason,
    limits::{BATCH_BYTES, BATCH_MESSAGES},
    wire::{self, follow_response::Kind, submit_request},
};

use crate::{
    connect::Served,
    support::{Answer, Device, Group, call, entry, refused},
};

fn messages(group: &Group, count: usize) -> Vec<wire::SubmitRequest> {
    (0..count).map(|_| group.message(10)).collect()
}

/// Gives the first message's place, and how many others have followed it.
pub(crate) async fn submit(by: &Device, messages: &[wire::SubmitRequest]) -> Answer<(u64, u32)> {
    let next = |it: &wire::SubmitRequest| wire::NextMessage {
        id: it.id.clone(),
        message: match it.kind.clone() {
            Some(submit_request::Kind::Message(message)) => Some(message),
            _ => None,
        },
    };
    let request = wire::SubmitRequest {
        more: messages[1..].iter().map(next).collect(),
        ..messages[0].clone()
    };
    let answer = call!(by, submit, request).await?;
    Ok((answer.seq, answer.more))
}

async fn assert_log(reader: &Device, group: &Group, messages: &[wire::SubmitRequest]) {
    let expected: Vec<Kind> = (2..)
        .zip(messages)
        .map(|(seq, it)| entry(seq, it))
        .collect();
    assert_eq!(reader.read(group.at(group.start)).await, expected);
}

#[tokio::test]
async fn a_batch_is_appended_in_order_and_stops_at_a_message_that_is_known() {
    let relay = Served::new().await;
    let alice = relay.api.user("alice").await;
    let group = alice.found().await;
    let all = messages(&group, 6);
    assert_eq!(submit(&alice, &all[..3]).await.unwrap(), (2, 2));
    // Each has a receipt of its own, and nothing follows a repeat.
    assert_eq!(submit(&alice, &all[..5]).await.unwrap(), (2, 0));
    assert_eq!(submit(&alice, &all[2..5]).await.unwrap(), (4, 0));
    let mixed = [3, 1, 4].map(|it| all[it].clone());
    assert_eq!(submit(&alice, &mixed).await.unwrap(), (5, 0));
    let twice = [4, 5, 5].map(|it| all[it].clone());
    assert_eq!(submit(&alice, &twice).await.unwrap(), (6, 1));
    assert_log(&alice, &group, &all).await;
}

#[tokio::test]
async fn nothing_follows_a_message_that_is_refused() {
    let relay = Served::new().await;
    let alice = relay.api.user("alice").await;
    let spoilers: [fn(&mut wire::SealedMessage); 3] =
        [|it| it.epoch += 1, |it| it.sender += 1, |it| it.id.clear()];
    for spoil in spoilers {
        let group = alice.found().await;
        let mut all = messages(&group, 4);
        let Some(submit_request::Kind::Message(third)) = &mut all[2].kind else {
            unreachable!()
        };
        spoil(third);
        assert_eq!(submit(&alice, &all).await.unwrap(), (2, 1));
        assert!(submit(&alice, &all[2..]).await.is_err());
        let mut log = alice.read(group.at(group.start)).await;
        log.retain(|it| (2..).zip(&all).any(|(seq, sent)| *it == entry(seq, sent)));
        assert_eq!(log, [entry(2, &all[0]), entry(3, &all[1])]);
    }
}

#[tokio::test]
async fn a_batch_has_limits_on_its_messages_and_its_bytes() {
    let relay = Served::new().await;
    let alice = relay.api.user("alice").await;
    let group = alice.found().await;
    let many = messages(&group, BATCH_MESSAGES + 1);
    let large = [(); 7].map(|()| group.message(BATCH_BYTES / 5));
    for (batch, limit) in [(&many[..], BATCH_MESSAGES), (&large[..], BATCH_BYTES)] {
        let refusal = refused(submit(&alice, batch).await, Reason::Limit);
        assert!(refusal.message.contains(&limit.to_string()), "{refusal}");
    }
    let most = &many[..BATCH_MESSAGES];
    assert_eq!(submit(&alice, most).await.unwrap(), (2, 255));
    assert_log(&alice, &group, most).await;
}
