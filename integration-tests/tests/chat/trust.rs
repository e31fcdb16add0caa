//! A name gets another key.

use std::time::Duration;

use sheaf_load::stage::{say, sync, texts};
use sheaf_sdk::{Client, Update};

use crate::operated::{Operated, sign_up};

async fn trusted(client: &Client) -> Vec<bool> {
    let keys = client.contacts("bob").await.unwrap();
    keys.iter().map(|it| it.trusted).collect()
}

#[tokio::test]
async fn one_key_is_trusted_and_anothers_conversation_stays_apart_until_it_is_that_one() {
    let relay = Operated::start("");
    let [alice, _bob] = relay.people(["alice", "bob"]).await;
    let first = alice.direct("bob").await.unwrap().id;
    say(&alice, first, "to the first").await;
    relay.run(&["account", "delete", "bob", "--yes", "--free-name"]);
    let other = sign_up("bob", &relay.run(&["invite"])).await.unwrap();
    let second = other.direct("alice").await.unwrap().id;
    say(&other, second, "from the second").await;
    let day = Update::default().disappear_after(Duration::from_hours(24));
    other.update_group(second, day).await.unwrap();
    other.leave(second).await.unwrap().done().unwrap();
    sync(&[&alice]).await;
    assert_eq!(alice.groups().await.unwrap().len(), 2);
    assert_eq!(alice.group(first).await.unwrap().disappear_after, None);
    assert_eq!(trusted(&alice).await, [true, false]);

    alice.trust("bob", other.profile().account).await.unwrap();
    assert_eq!(trusted(&alice).await, [false, true]);
    assert_eq!(alice.groups().await.unwrap().len(), 1);
    assert_eq!(
        texts(&alice, first).await,
        ["to the first", "from the second"]
    );
}
