//! Linking a further device, and every way in which that can stop short.

mod middleman;

use sheaf_load::{
    raw::Raw,
    stage::{Stage, agree, found, say, sync},
    steps::{eventually, hear, link as recover, member},
};
use sheaf_sdk::{Client, DeviceId, Error, GroupId, LinkOffer, Message, Options, Pairing, Status};
use tokio::task::JoinHandle;

use crate::{
    attachments::{read, share},
    support::store::Failing,
    valve::{Then, Valve},
};

/// Brings both sides to where they show their codes.
async fn meet(offer: LinkOffer, home: impl Into<Options>) -> (Pairing<DeviceId>, Pairing<Client>) {
    let link = offer.link().to_owned();
    let (old, new) = tokio::join!(offer.joined(), Client::join_link(home, &link));
    let (old, new) = (old.unwrap(), new.unwrap());
    assert_eq!(old.code(), new.code());
    (old, new)
}

pub(crate) async fn complete(offer: LinkOffer, home: impl Into<Options>) -> Client {
    let (old, new) = meet(offer, home).await;
    let (id, client) = tokio::join!(old.confirm(), new.confirm());
    let client = client.unwrap();
    assert_eq!(id, Ok(client.profile().device));
    client
}

pub(crate) async fn offer(client: &Client) -> LinkOffer {
    client.offer_link(None).await.unwrap()
}

fn failure<T: std::fmt::Debug>(result: Result<T, Error>) -> String {
    match result {
        Err(Error::Link(text)) => text,
        other => panic!("no failed link: {other:?}"),
    }
}

/// What two devices of an account must agree on.
async fn timeline(client: &Client, group: GroupId) -> Vec<Message> {
    let mut messages = client.messages(group, None, 1_000).await.unwrap().messages;
    messages.iter_mut().for_each(|it| it.position = 0);
    messages
}

async fn devices_in(client: &Client, group: GroupId, name: &str) -> usize {
    member(client, group, name).await.devices.len()
}

/// Waits until the relay lists only the client's own device, and `revoked` revocations.
async fn is_alone(client: &Client, revoked: usize) {
    let raw = Raw::of(client).await;
    eventually("the account has one device", async || {
        let account = raw.account(&client.profile().name).await.unwrap();
        (account.devices.len(), account.revocations.len()) == (1, revoked)
    })
    .await;
}

#[tokio::test]
async fn a_linked_device_gets_the_groups_and_their_history_until_it_is_revoked() {
    let stage = Stage::start().await;
    let [alice, phone] = stage.in_memory(["alice", "bob"]).await;
    let groups = [
        found(&alice, &[&phone]).await,
        found(&phone, &[&alice]).await,
    ];
    // More than one page.
    for letter in ["a", "b", "c", "d"] {
        say(&alice, groups[0], &letter.repeat(200_000)).await;
    }
    let file = share(&phone, groups[1], b"from before").await;
    sync(&[&alice]).await;
    let reacted = alice.react(groups[1], file, "👍").await;
    reacted.unwrap().done().unwrap();

    let laptop = complete(offer(&phone).await, stage.path("laptop")).await;
    assert_eq!(laptop.profile().account, phone.profile().account);
    assert!(laptop.recovery_phrase().await.unwrap().is_none());
    assert_eq!(laptop.groups().await.unwrap().len(), 2);
    for (group, earlier) in groups.into_iter().zip([4, 1]) {
        say(&laptop, group, "from the laptop").await;
        agree(&[&alice, &phone, &laptop], group).await;
        let messages = timeline(&laptop, group).await;
        assert_eq!(messages.len(), earlier + 1);
        assert!(messages == timeline(&phone, group).await);
    }
    assert_eq!(
        read(&laptop, groups[1], file).await.unwrap(),
        b"from before"
    );

    laptop.close().await.unwrap();
    let laptop = Client::open(stage.path("laptop")).await.unwrap();
    let listed = laptop.devices().await.unwrap();
    let own = Vec::from_iter(listed.iter().filter(|it| it.this_device).map(|it| it.id));
    assert_eq!(
        (listed.len(), &own[..]),
        (2, &[laptop.profile().device][..])
    );
    assert!(listed.iter().all(|it| it.registered > 0));

    phone.revoke_device(own[0], None).await.unwrap();
    assert_eq!(laptop.sync().await, Err(Error::Revoked));
    for group in groups {
        agree(&[&phone, &alice], group).await;
        assert_eq!(devices_in(&alice, group, "bob").await, 1);
    }
}

#[tokio::test]
async fn an_archive_undoes_no_erasure_on_a_linked_device() {
    let stage = Stage::start().await;
    let [alice, phone] = stage.in_memory(["alice", "bob"]).await;
    let group = found(&alice, &[&phone]).await;
    let unwanted = alice.send(group, "unwanted").await.unwrap().id;
    say(&alice, group, "kept").await;
    sync(&[&phone]).await;
    let passphrase = || sheaf_sdk::Passphrase::new("open sesame").unwrap();
    let (mut archive, mut bytes) = (phone.back_up(passphrase(), true).await.unwrap(), Vec::new());
    while let Some(piece) = archive.next().await.unwrap() {
        bytes.extend(piece);
    }
    phone.delete_for_me(group, &[unwanted]).await.unwrap();

    let laptop = complete(offer(&phone).await, Options::in_memory()).await;
    let restored = laptop.restore(passphrase(), &bytes[..]).await.unwrap();
    assert_eq!(
        (restored.messages, timeline(&laptop, group).await.len()),
        (0, 1)
    );
}

#[tokio::test]
async fn a_linked_device_gets_preferences_mentions_and_silent_messages() {
    let stage = Stage::start().await;
    let [alice, phone] = stage.in_memory(["alice", "bob"]).await;
    let group = found(&alice, &[&phone]).await;
    let [mention, vote] = ["look", "a vote"].map(sheaf_sdk::Draft::text);
    alice
        .send(group, mention.mention("bob").unwrap())
        .await
        .unwrap();
    let vote = alice.send(group, vote.silent()).await.unwrap().id;
    sync(&[&phone]).await;
    let archived = [sheaf_sdk::Preference::Archived(true)];
    phone.set_preferences(group, &archived).await.unwrap();

    let laptop = complete(offer(&phone).await, stage.path("laptop")).await;
    let row = laptop
        .conversations(true, None, 1)
        .await
        .unwrap()
        .conversations
        .remove(0);
    assert_eq!((row.group.unread, row.group.mentions), (1, 1));
    assert_eq!(row.last_message.unwrap().text, "look");
    assert!(laptop.message(group, vote).await.unwrap().silent);
}

#[tokio::test]
async fn a_linked_device_gets_the_groups_that_were_left_and_can_be_invited_back() {
    let stage = Stage::start().await;
    let [alice, phone] = stage.in_memory(["alice", "bob"]).await;
    let groups = [
        found(&alice, &[&phone]).await,
        found(&alice, &[&phone]).await,
    ];
    for group in groups {
        say(&phone, group, "while it lasted").await;
    }
    phone.leave(groups[0]).await.unwrap();
    alice.remove(groups[1], &["bob"]).await.unwrap();
    sync(&[&alice, &phone]).await;

    complete(offer(&phone).await, stage.path("laptop"))
        .await
        .close()
        .await
        .unwrap();
    let laptop = Client::open(stage.path("laptop")).await.unwrap();
    for (group, status) in groups.into_iter().zip([Status::Left, Status::Removed]) {
        let (known, shown) = (
            phone.group(group).await.unwrap(),
            laptop.group(group).await.unwrap(),
        );
        assert_eq!(
            (shown.status, shown.title, shown.members),
            (status, known.title, known.members)
        );
        assert_eq!(timeline(&laptop, group).await[0].text, "while it lasted");
    }
    alice.add(groups[0], &["bob"]).await.unwrap();
    agree(&[&alice, &phone, &laptop], groups[0]).await;
}

#[tokio::test]
async fn a_device_that_is_linked_after_a_new_key_is_trusted_and_knows_that_key() {
    let stage = Stage::start().await;
    let [alice, phone] = stage.in_memory(["alice", "bob"]).await;
    let group = found(&alice, &[&phone]).await;
    sync(&[&phone]).await;
    let old = phone.recovery_phrase().await.unwrap();
    let new = phone.replace_account_key(&[], None).await.unwrap();
    let laptop = complete(offer(&phone).await, stage.path("laptop")).await;
    agree(&[&alice, &phone, &laptop], group).await;
    say(&alice, group, "to both").await;

    let refused = laptop
        .revoke_device(phone.profile().device, old)
        .await
        .unwrap_err();
    assert!(
        refused.to_string().contains("has been replaced"),
        "{refused}"
    );
    laptop
        .revoke_device(phone.profile().device, Some(new.clone()))
        .await
        .unwrap();
    agree(&[&alice, &laptop], group).await;
    assert_eq!(devices_in(&alice, group, "bob").await, 1);
    laptop.delete_account(Some(new)).await.unwrap();
    sync(&[&alice]).await;
    assert_eq!(alice.group(group).await.unwrap().members.len(), 1);
}

#[tokio::test]
async fn what_is_said_during_a_link_arrives_once() {
    let stage = Stage::start().await;
    let [alice, phone] = stage.in_memory(["alice", "bob"]).await;
    let group = found(&alice, &[&phone]).await;
    let linking = complete(offer(&phone).await, Options::in_memory());
    let (linking, mut said) = (tokio::spawn(linking), Vec::new());
    while !linking.is_finished() && said.len() < 500 {
        said.push(said.len().to_string());
        say(&alice, group, said.last().unwrap()).await;
    }
    let laptop = linking.await.unwrap();
    sync(&[&laptop]).await;
    let messages = timeline(&laptop, group).await.into_iter();
    assert_eq!(Vec::from_iter(messages.map(|it| it.text)), said);
}

#[tokio::test]
async fn a_device_recovered_from_the_phrase_is_added_by_the_other_members() {
    let stage = Stage::start().await;
    let [alice, lost] = stage.in_memory(["alice", "bob"]).await;
    let group = found(&alice, &[&lost]).await;
    let phrase = lost.recovery_phrase().await.unwrap().unwrap();
    lost.close().await.unwrap();
    let recovered = Client::recover(Options::in_memory(), "bob", stage.invite(), phrase);
    let recovered = recovered.await.unwrap();
    // This one may overtake the news of the device, which is added all the same.
    say(&alice, group, "is anybody there?").await;
    let added = async || recovered.group(group).await.is_ok();
    eventually("the device is in the group", added).await;
    say(&alice, group, "welcome back").await;
    hear(&recovered, "welcome back").await;
}

#[tokio::test]
async fn a_device_without_the_accounts_key_links_others_with_the_phrase() {
    let stage = Stage::start().await;
    let [alice, phone] = stage.in_memory(["alice", "bob"]).await;
    let laptop = complete(offer(&phone).await, Options::in_memory()).await;
    assert_eq!(
        laptop.offer_link(None).await.err(),
        Some(Error::NeedsPhrase)
    );
    let wrong = laptop.offer_link(alice.recovery_phrase().await.unwrap());
    assert!(matches!(wrong.await, Err(Error::Invalid(_))));
    let right = laptop.offer_link(phone.recovery_phrase().await.unwrap());
    complete(right.await.unwrap(), Options::in_memory()).await;
    assert_eq!(phone.devices().await.unwrap().len(), 3);
}

#[tokio::test]
async fn a_refusal_on_either_side_certifies_nothing_and_stores_nothing() {
    let stage = Stage::start().await;
    let [phone] = stage.in_memory(["bob"]).await;
    let (old, new) = meet(offer(&phone).await, stage.path("laptop")).await;
    let confirmed = tokio::spawn(new.confirm());
    sync(&[&phone]).await;
    drop(old);
    assert!(failure(confirmed.await.unwrap()).contains("nothing was linked"));

    let (old, new) = meet(offer(&phone).await, stage.path("laptop")).await;
    drop(new);
    assert!(failure(old.confirm().await).contains("nothing was linked"));
    assert!(!stage.path("laptop").exists());
    is_alone(&phone, 0).await;
}

#[tokio::test]
async fn a_link_survives_pasting_and_mistakes_and_works_once() {
    let stage = Stage::start().await;
    let (phone, alice) = (stage.on_disk("bob").await, stage.on_disk("alice").await);
    alice.close().await.unwrap();
    let offer = offer(&phone).await;
    let link = offer.link().to_owned();
    let token = stage.invite().split('/').nth(3).unwrap();
    assert!(!link.contains(token));

    for bad in [
        "",
        stage.invite(),
        &link[..link.len() - 5],
        &link[..40],
        &link.repeat(99),
    ] {
        let joined = Client::join_link(Options::in_memory(), bad).await;
        assert!(matches!(joined, Err(Error::Invalid(_))), "{joined:?}");
    }
    let taken = Client::join_link(stage.path("alice"), &link).await;
    assert!(matches!(taken, Err(Error::AlreadyRegistered(_))));

    let pasted = format!("\u{feff} <{}\r\n  {}>\n", &link[..7], &link[7..]);
    let (old, new) = tokio::join!(
        offer.joined(),
        Client::join_link(Options::in_memory(), &pasted)
    );
    let (old, new) = (old.unwrap(), new.unwrap());
    assert_eq!(old.code(), new.code());
    let digits = old.code().replace(|c: char| c.is_ascii_digit(), "0");
    assert_eq!(digits, "0000 0000");
    let again = Client::join_link(Options::in_memory(), &link).await;
    assert!(failure(again).contains("has been used"));
}

/// Starts a link whose new device stops once it is registered.
async fn stall(
    phone: &Client,
    home: impl Into<Options>,
    then: Then,
) -> (
    JoinHandle<Result<DeviceId, Error>>,
    JoinHandle<Result<Client, Error>>,
) {
    let valve = Valve::new(phone, "/StockKeyPackages").await;
    valve.shut_after(0, then);
    let (old, new) = meet(offer(phone).await, valve.fit(home)).await;
    let sides = (tokio::spawn(old.confirm()), tokio::spawn(new.confirm()));
    valve.has_stopped_a_call().await;
    sides
}

#[tokio::test]
async fn a_link_that_breaks_off_revokes_the_device_and_leaves_a_home_to_try_again() {
    let stage = Stage::start().await;
    let (phone, home) = (stage.on_disk("bob").await, stage.path("laptop"));
    let group = found(&phone, &[]).await;
    say(&phone, group, "earlier").await;

    let (old, new) = stall(&phone, &home, Then::Fail).await;
    assert!(failure(old.await.unwrap()).contains("has been revoked"));
    assert!(failure(new.await.unwrap()).contains("start again"));
    assert_eq!(Client::open(&home).await.err(), Some(Error::NotRegistered));
    is_alone(&phone, 1).await;

    // Both sides give up without a word.
    let (old, new) = stall(&phone, &home, Then::Hang).await;
    old.abort();
    is_alone(&phone, 2).await;
    new.abort();
    assert!(new.await.unwrap_err().is_cancelled());
    assert_eq!(Client::open(&home).await.err(), Some(Error::NotRegistered));

    let laptop = complete(offer(&phone).await, &home).await;
    assert_eq!(
        timeline(&laptop, group).await,
        timeline(&phone, group).await
    );
    assert_eq!(devices_in(&laptop, group, "bob").await, 2);
}

#[tokio::test]
async fn a_device_that_stops_in_mid_link_revokes_the_other_when_it_next_opens() {
    let stage = Stage::start().await;
    let phone = stage.on_disk("bob").await;
    let (_old, new) = stall(&phone, stage.path("laptop"), Then::Hang).await;
    assert_eq!(phone.devices().await.unwrap().len(), 2);
    phone.close().await.unwrap();
    new.abort();
    assert!(new.await.unwrap_err().is_cancelled());

    let phone = Client::open(stage.path("bob")).await.unwrap();
    is_alone(&phone, 1).await;
    // The home does not keep the key that has been revoked.
    recover(&stage, &phone, "laptop").await;
    assert_eq!(phone.devices().await.unwrap().len(), 2);
}

#[tokio::test]
async fn a_device_that_cannot_store_the_revocation_does_not_claim_it() {
    let stage = Stage::start().await;
    let disk = sheaf_sdk::testing::database(&stage.path("bob")).unwrap();
    let store = Failing::new(&disk);
    let home = Options::in_database(store.clone());
    let phone = stage.register(home, "bob").await;
    let (old, new) = stall(&phone, Options::in_memory(), Then::Hang).await;
    store.fail_after(0, false);
    new.abort();
    let said = failure(old.await.unwrap());
    assert!(said.contains("if it is listed"), "{said}");

    store.recover();
    is_alone(&phone, 1).await;
}

#[tokio::test]
async fn a_link_fails_whole_if_the_device_cannot_be_added_to_the_groups() {
    let stage = Stage::start().await;
    let [alice] = stage.in_memory(["alice"]).await;
    let valve = Valve::new(&alice, "/SubmitCommit").await;
    let phone = stage.register(valve.fit(Options::in_memory()), "bob").await;
    let group = found(&alice, &[&phone]).await;
    valve.shut_after(0, Then::Fail);
    let (old, new) = meet(offer(&phone).await, Options::in_memory()).await;
    let (old, new) = tokio::join!(old.confirm(), new.confirm());
    assert!(failure(old).contains("has been revoked"));
    assert!(failure(new).contains("not linked"));

    valve.open();
    is_alone(&phone, 1).await;
    say(&alice, group, "to one device").await;
    assert_eq!(devices_in(&alice, group, "bob").await, 1);
}
