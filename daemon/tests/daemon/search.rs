//! Finding messages by their words.

use futures_util::future::join_all;

use super::{
    attachments::{requests, upload},
    *,
};

/// The texts that are found in a group, or with an empty id in all.
pub(crate) async fn found(api: &mut Api, group: &str, query: &str) -> Vec<String> {
    let page = ok!(api.search_messages(SearchMessagesRequest {
        group: group,
        query: query
    }));
    page.messages.into_iter().map(|it| it.text).collect()
}

/// Sends many texts at once, so in no particular order.
pub(crate) async fn send_all(api: &Api, group: &str, texts: impl Iterator<Item = String>) {
    let sends = texts.map(|text| async move { send(&mut api.clone(), group, &text).await });
    join_all(sends).await;
}

#[tokio::test]
async fn words_are_found_in_any_script_and_case_and_by_their_start() {
    let world = World::new().await;
    let (_daemons, mut alice, mut bob, group) = world.pair().await;
    let cases: [(&str, &[&str], &[&str]); 9] = [
        (
            "Café in der STRASSE",
            &["cafe", "straße CAFÉ", "“stra”,", "Cafe\u{301}\n"],
            &["afe", "cafe tea"],
        ),
        (
            "明天在北京用iPhone开会",
            &["北京", "京", "会", "在北京 iph", "iphone开"],
            &["京北", "北京开会"],
        ),
        ("大阪でｶﾞｲﾄﾞを探す", &["ガイド", "探す"], &["カイト"]),
        ("พรุ่งนี้ไปกินข้าวกัน", &["กินข้าว"], &["ข่าว"]),
        ("Мой ёжик", &["МОЙ ЕЖ"], &["мои"]),
        ("أَهْلاً وسهلاً", &["اهلا"], &["مرحبا"]),
        ("नमस्ते दुनिया", &["नमस्ते", "दुनि"], &["दिन"]),
        (
            "don’t use C++ 3.14 👍🏽 :)",
            &["don't", "c++", "3.14", "👍", ":)"],
            &["c#", "14.3"],
        ),
        (
            "donaudampfschifffahrtsgesellschaft",
            &["donaudampfschifffahrtsgesell"],
            &["donaudampfschifffahrtsgesang"],
        ),
    ];
    for (text, ..) in cases {
        send(&mut alice, &group, text).await;
    }
    let long = String::from_iter((0..5_000).map(|it| format!("w{it} ")));
    send(&mut alice, &group, &long).await;
    let file = upload(&mut alice, requests(&group, "Tax_Report.pdf", b"x")).await;
    sync(&mut bob).await;
    for (text, hits, misses) in cases {
        for query in hits {
            assert_eq!(found(&mut bob, "", query).await, [text], "{query}");
        }
        for query in misses {
            assert_eq!(found(&mut bob, "", query).await, [""; 0], "{query}");
        }
    }
    assert_eq!(found(&mut bob, &group, "w4999 w0").await, [long]);
    let page = ok!(bob.search_messages(SearchMessagesRequest {
        query: "report.PDF tax"
    }));
    assert_eq!(
        page.messages,
        [get(&mut bob, &group, &file.unwrap().id).await]
    );

    for (query, reason) in [
        (" \u{200b}", Reason::Invalid),
        (&"x".repeat(1_025), Reason::Limit),
    ] {
        assert_eq!(
            no!(bob.search_messages(SearchMessagesRequest { query: query })),
            reason
        );
    }
    assert_eq!(
        no!(bob.search_messages(SearchMessagesRequest {
            group: "0".repeat(32),
            query: "x"
        })),
        Reason::UnknownGroup
    );
}

#[tokio::test]
async fn pages_follow_edits_and_deletions_and_leave_out_what_is_not_shown() {
    let world = World::new().await;
    let ([_first, second], mut alice, mut bob, group) = world.pair().await;
    let (group, other) = (&group, &create(&mut alice, "other", &["bob"]).await);
    let edited = &send(&mut alice, group, "apple slip").await.id;
    let deleted = &send(&mut alice, group, "apple regret").await.id;
    ok!(alice.send_message(SendMessageRequest {
        group: group,
        text: "apple vote",
        silent: true
    }));
    send_all(&alice, group, (0..140).map(|it| format!("pear {it}"))).await;
    send(&mut alice, other, "apple elsewhere").await;
    sync(&mut bob).await;
    // Stopping stores the first segment's index.
    stop(second).await;
    let (_second, mut bob) = serve(&world.home("bob")).await;

    let apples = ["apple elsewhere", "apple regret", "apple slip"];
    assert_eq!(found(&mut bob, "", "apple").await, apples);
    assert_eq!(found(&mut bob, group, "apple").await, apples[1..]);
    let (mut pears, mut before) = (Vec::new(), None);
    for last in [false, true] {
        let page = ok!(bob.search_messages(SearchMessagesRequest {
            query: "pear",
            before: before,
            limit: 70_u32
        }));
        assert_eq!(page.older.is_none(), last);
        pears.extend(page.messages);
        before = page.older;
    }
    pears.reverse();
    let listed = ok!(bob.list_messages(ListMessagesRequest {
        group: group,
        limit: 140_u32
    }));
    assert_eq!(pears, listed.messages);

    ok!(alice.edit_message(EditMessageRequest {
        group: group,
        message: edited,
        text: "apple pie"
    }));
    ok!(alice.delete_message(DeleteMessageRequest {
        group: group,
        message: deleted
    }));
    sync(&mut bob).await;
    ok!(bob.decline_group(DeclineGroupRequest { group: other }));
    assert_eq!(found(&mut bob, "", "apple").await, ["apple pie"]);
    assert_eq!(found(&mut bob, "", "slip").await, [""; 0]);
}

#[tokio::test]
async fn a_linked_device_finds_what_it_was_handed() {
    let world = World::new().await;
    let (_daemons, mut alice, _bob, group) = world.pair().await;
    send(&mut alice, &group, "before the link").await;
    let (_daemon, mut new) = serve(&world.home("laptop")).await;
    let (offering, joining, code) = super::linking::meet(&mut alice, &mut new).await;
    for device in [&mut new, &mut alice] {
        ok!(device.confirm_link(ConfirmLinkRequest {
            code: &code,
            matches: true
        }));
    }
    all(offering).await.unwrap();
    all(joining).await.unwrap();
    sync(&mut new).await;
    assert_eq!(found(&mut new, "", "link").await, ["before the link"]);
}
